"""Each program of the suite as the peers write it, with the arguments of norm's example."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

EPS = 1e-5
Form = Callable[..., Any]


@dataclass(frozen=True)
class Program:
    inputs: str  # A letter each: m is a matrix, w has a value a column, s has a float32 a row.
    bytes_per_element: int  # The least that must be read and written.
    formula: Form  # What torch.compile is given. On float64 inputs, it is the reference.
    eager: Form | None = None  # Where PyTorch has something better than the formula.
    liger: Form | None = None
    dtype: torch.dtype = torch.bfloat16


def widen(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def rms_norm(x: Tensor, w: Tensor) -> Tensor:
    wide = widen(x)
    return (wide * (wide.square().mean(-1, keepdim=True) + EPS).rsqrt() * widen(w)).to(x.dtype)


def add_rms_norm(x: Tensor, residual: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    total = x + residual
    return F.rms_norm(total, w.shape, w, EPS), total


def add_rms_norm_fp8(x: Tensor, residual: Tensor, w: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    y, total = add_rms_norm(x, residual, w)
    scale = widen(y).abs().amax(-1, keepdim=True).clamp(min=1e-12) / 448
    q = widen(y) / scale
    return q if x.dtype == torch.float64 else q.to(torch.float8_e4m3fn), scale, total


def rms_norm_backward(dy: Tensor, x: Tensor, w: Tensor, rstd: Tensor) -> tuple[Tensor, ...]:
    unit, scaled = widen(x) * rstd[:, None], widen(dy) * widen(w)
    dx = (scaled - unit * (scaled * unit).mean(-1, keepdim=True)) * rstd[:, None]
    return dx.to(x.dtype), (widen(dy) * unit).sum(0).to(w.dtype)


def layer_norm_backward(
    dy: Tensor, x: Tensor, w: Tensor, mean: Tensor, rstd: Tensor
) -> tuple[Tensor, ...]:
    unit, scaled = (widen(x) - mean[:, None]) * rstd[:, None], widen(dy) * widen(w)
    centered = scaled - scaled.mean(-1, keepdim=True)
    dx = (centered - unit * (scaled * unit).mean(-1, keepdim=True)) * rstd[:, None]
    return dx.to(x.dtype), (widen(dy) * unit).sum(0).to(w.dtype), widen(dy).sum(0).to(w.dtype)


def liger(name: str) -> Any:
    return importlib.import_module(f"liger_kernel.ops.{name}")


def liger_rms_norm_backward(dy: Tensor, x: Tensor, w: Tensor, rstd: Tensor) -> Any:
    ops = liger("rms_norm")
    block, warps = ops.calculate_settings(x.shape[1])
    gemma_casting = 1  # It computes in float32, as the others do.
    return ops.rms_norm_backward(dy, x, w, rstd, 0.0, gemma_casting, block, warps, False, None)


PROGRAMS = {
    "rms_norm": Program(
        "mw",
        4,
        rms_norm,
        lambda x, w: F.rms_norm(x, w.shape, w, EPS),
        lambda x, w: liger("rms_norm").rms_norm_forward(x, w, EPS, 0.0, "gemma", None)[0],
    ),
    "add_rms_norm": Program(
        "mmw",
        8,
        add_rms_norm,
        liger=lambda *inputs: liger("fused_add_rms_norm").fused_add_rms_norm_forward(
            *inputs, EPS, 0.0, "gemma"
        )[:2],
    ),
    "add_rms_norm_fp8": Program("mmw", 7, add_rms_norm_fp8),
    "layer_norm": Program(
        "mww",
        4,
        lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPS),
        liger=lambda x, w, b: liger("layer_norm").layer_norm_forward(x, w, b, EPS)[0],
    ),
    "rms_norm_backward": Program(
        "mmws",
        6,
        rms_norm_backward,
        lambda dy, x, w, rstd: torch.ops.aten._fused_rms_norm_backward(
            dy, x, w.shape, rstd[:, None], w, [True] * 2
        ),
        liger_rms_norm_backward,
    ),
    # These two backward functions take a bias only for its shape and type, so w stands in.
    "layer_norm_backward": Program(
        "mmwss",
        6,
        layer_norm_backward,
        lambda dy, x, w, mean, rstd: torch.ops.aten.native_layer_norm_backward(
            dy, x, w.shape, mean[:, None], rstd[:, None], w, w, [True] * 3
        ),
        lambda dy, x, w, *stats: liger("layer_norm").layer_norm_backward(dy, x, w, w, *stats),
    ),
    "softmax": Program(
        "m", 4, lambda x: x.softmax(-1), liger=lambda x: liger("softmax")._softmax_forward(x)[0]
    ),
    "sum": Program("m", 4, lambda x: x.sum(-1), dtype=torch.float32),
    "add4_sum": Program(
        "mmmm", 16, lambda a, b, c, d: (a + b + c + d).sum(-1), dtype=torch.float32
    ),
    "tanh_sum": Program("m", 4, lambda x: x.tanh().sum(-1), dtype=torch.float32),
    "exp_sum": Program("m", 4, lambda x: x.exp().sum(-1), dtype=torch.float32),
}
