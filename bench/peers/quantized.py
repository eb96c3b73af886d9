"""The quantizing examples, each as PyTorch users write it.

Scales of f8E8M0FNU and pairs of fp4 are uint8. The formulas are for finite data only.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from peers.example import Case, normal

LARGE = ((8192, 7168), (4096, 14336))
FEW_ROWS = ((1, 7168), (8, 7168), (64, 7168))
FP8_MAX, FP4_MAX = 448.0, 6.0


def _blocks(x: Tensor, length: int) -> tuple[Tensor, Tensor]:
    blocks = x.float().unflatten(-1, (-1, length))
    return blocks, blocks.abs().amax(-1, keepdim=True)


def _fp8(x: Tensor) -> Tensor:
    return x.clamp(-FP8_MAX, FP8_MAX).to(torch.float8_e4m3fn)


def _fp4(x: Tensor) -> Tensor:
    size = x.abs()
    code = torch.where(size < 2, 2 * size, torch.where(size < 4, size + 2, size / 2 + 4))
    codes = code.round().clamp(max=7).int() | (x.view(torch.int32) >> 28) & 8
    return (codes[..., 0::2] | codes[..., 1::2] << 4).to(torch.uint8)


def _over_power(blocks: Tensor, exponent: Tensor) -> Tensor:
    return blocks * ((254 - exponent) << 23).view(torch.float32)


def _swizzle(scales: Tensor) -> Tensor:
    rows, columns = scales.shape
    padded = F.pad(scales.view(torch.uint8), (0, -columns % 4, 0, -rows % 128))
    return padded.view(-1, 4, 32, padded.shape[1] // 4, 4).permute(0, 3, 2, 1, 4).flatten()


def _rms_norm(x: Tensor, w: Tensor) -> Tensor:
    return F.rms_norm(x.float(), w.shape, w.float(), 1e-5).to(x.dtype)


def rms_norm_mxfp8(x: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
    blocks, amax = _blocks(_rms_norm(x, w), 32)
    exponent = ((amax * (1 / FP8_MAX)).view(torch.int32) + 0x7FFFFF) >> 23
    return _fp8(_over_power(blocks, exponent)).flatten(1), exponent[..., 0].to(torch.uint8)


def add_rms_norm_mxfp8_swizzled(x: Tensor, residual: Tensor, w: Tensor) -> tuple[Tensor, ...]:
    total = x + residual
    q, scales = rms_norm_mxfp8(total, w)
    return q, _swizzle(scales), total


def rms_norm_fp8_delayed(x: Tensor, w: Tensor, multiplier: Tensor) -> tuple[Tensor, Tensor]:
    y = _rms_norm(x, w).float()
    return _fp8(y * multiplier), y.abs().amax().view(1)


def quantize_mxfp4(x: Tensor) -> tuple[Tensor, Tensor]:
    blocks, amax = _blocks(x, 32)
    exponent = ((amax.view(torch.int32) >> 23) - 2).clamp(min=0)
    return _fp4(_over_power(blocks, exponent)).flatten(1), exponent[..., 0].to(torch.uint8)


def quantize_nvfp4(x: Tensor, multiplier: Tensor) -> tuple[Tensor, Tensor]:
    blocks, amax = _blocks(x, 16)
    scales = _fp8(multiplier * (amax * (1 / FP4_MAX)))
    wide = scales.float()
    factor = torch.where(wide == 0, 0.0, 1 / (wide * (1 / multiplier)))
    return _fp4(blocks * factor).flatten(1), _swizzle(scales[..., 0])


def _per_128(x: Tensor) -> tuple[Tensor, Tensor]:
    blocks, amax = _blocks(x, 128)
    scales = (amax / FP8_MAX).clamp(min=1 / (512 * FP8_MAX))
    return _fp8(blocks / scales).flatten(1).contiguous(), scales[..., 0].contiguous()


def quantize_dual(x: Tensor) -> tuple[Tensor, ...]:
    return *_per_128(x), *_per_128(x.t())


def silu_mul_fp8_deepgemm(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    blocks, amax = _blocks((F.silu(a.float()) * b).to(a.dtype), 128)
    scales = amax.clamp(min=1e-4) / FP8_MAX
    padded = F.pad(scales[..., 0], (0, 0, 0, -len(a) % 4))
    return _fp8(blocks * (1 / scales)).flatten(1), padded.t().contiguous()


def inputs(kinds: str, rows: int, columns: int) -> list[Tensor]:
    """For each letter a matrix, a weight, or a multiplier."""
    shapes = {"x": (rows, columns), "w": (columns,)}
    return [
        normal(*shapes[kind]) if kind in shapes else normal(1, dtype=torch.float32).abs() + 50
        for kind in kinds
    ]


# Each example's formula, its inputs, and the bytes that it writes for an element.
EXAMPLES: list[tuple[Callable[..., Any], str, float]] = [
    (rms_norm_mxfp8, "xw", 1 + 1 / 32),
    (rms_norm_fp8_delayed, "xwm", 1),
    (quantize_mxfp4, "x", 1 / 2 + 1 / 32),
    (quantize_nvfp4, "xm", 1 / 2 + 1 / 16),
    (quantize_dual, "x", 2 * (1 + 4 / 128)),
    (add_rms_norm_mxfp8_swizzled, "xxw", 3 + 1 / 32),
    (silu_mul_fp8_deepgemm, "xx", 1 + 4 / 128),
]


def _cases(formula: Callable[..., Any], kinds: str, written: float) -> list[Case]:
    # Blocks along the columns need 128 rows.
    few = ((128, 7168),) if formula is quantize_dual else FEW_ROWS
    return [
        Case(
            formula.__name__,
            f"{rows}x{columns}",
            math.ceil(columns * (rows * (2 * kinds.count("x") + written) + 2 * kinds.count("w"))),
            functools.partial(inputs, kinds, rows, columns),
            formula,
        )
        for rows, columns in (*LARGE, *few)
    ]


CASES = {case.name: case for example in EXAMPLES for case in _cases(*example)}
