"""The examples with indices at the sizes of a 7B model, each as PyTorch users write it."""

import functools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from peers.example import DEVICE, Case, normal

WIDTH, VOCABULARY, HEADS, GROUPS, HEAD, POSITIONS, EXPERTS, TOP = (
    4096,
    32000,
    32,
    8,
    128,
    8192,
    256,
    8,
)
TOKENS = (1, 8, 64, 8192)


def _distinct(count: int, limit: int) -> Tensor:
    return torch.randperm(limit, device=DEVICE)[:count].clone()


def _cross_entropy(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    logs = logits.float().log_softmax(-1)
    is_label = torch.arange(logits.shape[1], device=DEVICE) == labels[:, None]
    gradient = torch.where(labels[:, None] != -100, logs.exp() - is_label.float(), 0)
    return F.nll_loss(logs, labels, reduction="none"), gradient.to(logits.dtype)


def _cross_entropy_in_place(logits: Tensor, labels: Tensor) -> Tensor:
    loss, gradient = _cross_entropy(logits, labels)
    logits.copy_(gradient)
    return loss


def _liger_cross_entropy(logits: Tensor, labels: Tensor) -> Any:
    from liger_kernel.transformers.functional import liger_cross_entropy

    return liger_cross_entropy(logits.detach().requires_grad_(), labels, reduction="none")


def cross_entropy(rows: int, classes: int, in_place: bool) -> Case:
    return Case(
        "cross_entropy" + "_in_place" * in_place,
        f"{rows}x{classes}",
        rows * (4 * classes + 12),
        lambda: [normal(rows, classes), torch.randint(classes, (rows,), device=DEVICE)],
        _cross_entropy_in_place if in_place else _cross_entropy,
        _liger_cross_entropy,
    )


def embedding(tokens: int) -> Case:
    return Case(
        "embedding_rms_norm",
        str(tokens),
        tokens * (4 * WIDTH + 8) + 2 * WIDTH,
        lambda: [normal(VOCABULARY, WIDTH), _distinct(tokens, VOCABULARY), normal(WIDTH)],
        lambda table, ids, w: F.rms_norm(F.embedding(ids, table), (WIDTH,), w, 1e-5),
    )


def combine(tokens: int) -> Case:
    def make() -> list[Tensor]:
        rows = _distinct(tokens * TOP, tokens * TOP).view(tokens, TOP).int()
        return [normal(tokens * TOP, WIDTH), rows, normal(tokens, TOP, dtype=torch.float32)]

    return Case(
        "moe_combine",
        str(tokens),
        tokens * (2 * (TOP + 1) * WIDTH + 8 * TOP),
        make,
        lambda outputs, rows, weights: (outputs[rows] * weights[..., None]).sum(1).bfloat16(),
    )


def _rotate(x: Tensor, angles: Tensor) -> Tensor:
    (a, b), (cos, sin) = x.float().chunk(2, -1), angles[:, None].chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).to(x.dtype)


def _rope_cache(*operands: Tensor) -> None:
    q, k, v, cos_sin, positions, slots, k_cache, v_cache = operands
    q.copy_(_rotate(q, cos_sin[positions]))
    k_cache[slots] = _rotate(k, cos_sin[positions])
    v_cache[slots] = v


def rope(tokens: int) -> Case:
    def make() -> list[Tensor]:
        heads = [normal(tokens, count, HEAD) for count in (HEADS, GROUPS, GROUPS)]
        angles = torch.rand(POSITIONS, HEAD // 2, device=DEVICE) * 6.28
        table = torch.cat([angles.cos(), angles.sin()], -1)
        places = [_distinct(tokens, POSITIONS), _distinct(tokens, 2 * POSITIONS)]
        return [*heads, table, *places, *(normal(2 * POSITIONS, GROUPS, HEAD) for _ in "kv")]

    moved = tokens * (4 * HEAD * (HEADS + 2 * GROUPS + 1) + 16)
    return Case("rope_cache", str(tokens), moved, make, _rope_cache)


def _dropout(x: Tensor, residual: Tensor, w: Tensor, b: Tensor, seed: Tensor) -> Any:
    total = F.dropout(x, 0.1) + residual
    return F.layer_norm(total, (WIDTH,), w, b), total


def dropout(tokens: int) -> Case:
    def make() -> list[Tensor]:
        seed = torch.randint(2**62, (1,), device=DEVICE)
        return [
            normal(tokens, WIDTH),
            normal(tokens, WIDTH),
            normal(WIDTH),
            normal(WIDTH),
            seed,
        ]

    return Case("dropout_add_layer_norm", str(tokens), (8 * tokens + 4) * WIDTH, make, _dropout)


def argmax(tokens: int) -> Case:
    moved = tokens * (2 * VOCABULARY + 8)
    return Case(
        "argmax", str(tokens), moved, lambda: [normal(tokens, VOCABULARY)], lambda x: x.argmax(-1)
    )


def _route(logits: Tensor) -> tuple[Tensor, Tensor]:
    weights, experts = logits.softmax(-1).topk(TOP)
    return weights / weights.sum(-1, keepdim=True), experts.int()


def _wide(rows: int, columns: int) -> list[Tensor]:
    return [normal(rows, columns, dtype=torch.float32)]


def router(tokens: int) -> Case:
    make = functools.partial(_wide, tokens, EXPERTS)
    return Case("moe_router", str(tokens), tokens * (4 * EXPERTS + 8 * TOP), make, _route)


def cumsum(rows: int, columns: int) -> Case:
    make = functools.partial(_wide, rows, columns)
    return Case("cumsum", f"{rows}x{columns}", 8 * rows * columns, make, lambda x: x.cumsum(-1))


CASES = {
    case.name: case
    for case in [
        *(cross_entropy(*s, p) for s in ((2048, 128256), (8192, 32000)) for p in (False, True)),
        *(make(t) for make in (embedding, combine, rope, dropout, argmax) for t in TOKENS),
        *(router(tokens) for tokens in (1, 64, 1024, 16384)),
        cumsum(8192, 4096),
        cumsum(64, 128256),
    ]
}
