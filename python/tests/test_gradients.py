"""The gradients of norm_torch.compile's functions, against PyTorch's autograd in float64."""

import weakref
from pathlib import Path
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from support import DEVICE, assert_near, check, rand
from torch import Tensor

import norm_torch as nt

ROOT = Path(__file__).parents[2]
BF16 = torch.bfloat16
INF = float("inf")


def example(name: str) -> nt.CompiledFunction:
    return nt.compile((ROOT / "examples" / f"{name}.mlir").read_text())


def in_float32(name: str) -> nt.CompiledFunction:
    lines = (ROOT / "examples" / f"{name}.mlir").read_text().replace("bf16", "f32").splitlines()
    casts = [line.split() for line in lines if "arith.extf" in line or "arith.truncf" in line]
    same = {" ".join(c): f"{c[0]} = tensor.cast {' '.join(c[3:])}" for c in casts}
    return nt.compile("\n".join(same.get(line.strip(), line) for line in lines))


def rules(function: str) -> nt.CompiledFunction:
    return nt.compile((ROOT / "test/execution/rows/gradients.mlir").read_text(), function)


def inputs(*shapes: tuple[int, ...], dtype: torch.dtype = torch.float32) -> list[Tensor]:
    return [rand(*shape, dtype=dtype, grad=True) for shape in shapes]


def given(*rows: Any) -> list[Tensor]:
    return [torch.tensor(row, dtype=torch.float32, device=DEVICE).requires_grad_() for row in rows]


def rms_norm(x: Tensor, w: Tensor) -> Tensor:
    return F.rms_norm(x, w.shape, w, 1e-5)


def layer_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.layer_norm(x, w.shape, w, b, 1e-5)


def add_rms_norm(x: Tensor, residual: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    return rms_norm(x + residual, w), x + residual


ROWS, ROW = (5, 48), (48,)
NORMS: dict[str, tuple[Any, list[tuple[int, ...]]]] = {
    "rms_norm": (rms_norm, [ROWS, ROW]),
    "layer_norm": (layer_norm, [ROWS, ROW, ROW]),
    "softmax": (lambda x: x.softmax(-1), [ROWS]),
    "add_rms_norm": (add_rms_norm, [ROWS, ROWS, ROW]),
}


@pytest.mark.parametrize("prefix", ["", "written_"])
@pytest.mark.parametrize("name", NORMS)
def test_norms(name: str, prefix: str) -> None:
    reference, shapes = NORMS[name]
    check(in_float32(prefix + name), reference, *inputs(*shapes))


def test_gradients_are_rounded_once() -> None:
    check(example("written_layer_norm"), layer_norm, *inputs(ROWS, ROW, ROW, dtype=BF16))


@pytest.mark.parametrize("name", ["layer_norm", "written_rms_norm", "softmax", "add_rms_norm"])
def test_second_derivatives(name: str) -> None:
    reference, shapes = NORMS[name.removeprefix("written_")]
    weights = rand(*ROWS)

    def gradients(function: Any) -> Any:
        def of(*xs: Tensor) -> Any:
            y = function(*xs)
            y = y[0] if isinstance(y, tuple) else y
            return torch.autograd.grad((y * y * weights).sum(), xs, create_graph=True)

        return of

    check(gradients(in_float32(name)), gradients(reference), *inputs(*shapes))


def test_ties() -> None:
    def extremes(a: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, ...]:
        return a.amax(1), a.amin(1), b.max(1).values, c.prod(1)

    tied = [[2, 5, 5], [4, 4, 4]]
    check(rules("extremes"), extremes, *given(tied, tied, [[2, 0, 3], [0, 0, 3]]))


def test_kinks() -> None:
    def kinks(a: Tensor, b: Tensor, c: Tensor, d: Tensor, e: Tensor) -> tuple[Tensor, ...]:
        return torch.maximum(a, b), c.relu(), d.abs(), F.hardtanh(e)

    check(rules("kinks"), kinks, *given([1, 2, 3], [2, 2, 2], *[[-1, 0, 1]] * 3))


def test_far_from_zero() -> None:
    row = [[-INF, -200, -20, -1, 0, 1, 20, 200, INF]]
    check(rules("saturating"), lambda a, b: (a.sigmoid(), b.tanh()), *given(row, row))


def test_scans() -> None:
    def scans(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> tuple[Tensor, ...]:
        return a.cumsum(1), b.cumprod(1), c.cummax(1).values, d.logcumsumexp(1)

    a, d = inputs((2, 9), (2, 9))
    check(rules("scans"), scans, a, *given([[2, 3, 0, 4, 0, 5]], [[1, 3, 3, 2, 3, 4]]), d)


def test_cross_entropy_with_a_masked_logit_and_an_unused_result() -> None:
    labels, function = torch.tensor([3, -100, 0], device=DEVICE), in_float32("cross_entropy")
    x = rand(3, 40).index_fill(1, labels[:1] + 2, -INF).requires_grad_()
    check(
        lambda x: function(x, labels)[0], lambda x: F.cross_entropy(x, labels, reduction="none"), x
    )


def test_top_k() -> None:
    def router(x: Tensor) -> Tensor:
        best = x.softmax(-1).topk(8).values
        return best / best.sum(-1, keepdim=True)

    check(lambda x: example("moe_router")(x)[0], router, *inputs((3, 64)))


def test_in_place() -> None:
    check(lambda x: rules("square_in_place")(x * 1), lambda x: x * x, *inputs(ROWS))


def test_traced() -> None:
    function = in_float32("add_rms_norm")
    torch.compiler.reset()
    traced = torch.compile(
        lambda *xs: function(*xs), fullgraph=True, backend="aot_eager", dynamic=True
    )
    check(traced, add_rms_norm, *inputs(ROWS, ROWS, ROW))


def test_an_input_that_is_not_read_is_not_kept() -> None:
    (leaf,) = inputs(ROWS)
    x = leaf + 1
    y, reference = in_float32("softmax")(x), weakref.ref(x.untyped_storage())
    del x
    assert reference() is None
    y[0, 0].backward()
    assert leaf.grad is not None and leaf.grad[0, 0] > 0


def test_a_refusal_names_the_op_and_comes_only_where_it_matters() -> None:
    function, ids = in_float32("embedding_rms_norm"), torch.tensor([2, 2, 0], device=DEVICE)
    table, w = inputs((4, 48), ROW)
    y = function(table, ids, w)
    with pytest.raises(nt.NormError, match=r"'norm\.gather' needs a scatter that adds"):
        y.sum().backward()
    check(
        lambda w: function(table.detach(), ids, w),
        lambda w: rms_norm(table[ids].detach().to(w), w),
        w,
    )


def test_a_result_beside_a_quantized_one() -> None:
    x, residual, w = inputs(ROWS, ROWS, ROW, dtype=BF16)
    results = example("add_rms_norm_fp8")(x, residual, w)
    (total,) = (result for result in results if result.dtype == BF16)
    assert_near(torch.autograd.grad(total, x, residual, retain_graph=True)[0], residual)
    (scale,) = (result for result in results if result.dtype == torch.float32)
    with pytest.raises(nt.NormError, match=r"'norm\.quantize' has no gradient"):
        scale.sum().backward()
