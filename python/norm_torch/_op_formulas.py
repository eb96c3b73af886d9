"""The ops in PyTorch's own ops. Each function takes what its namesake in _programs.py takes.

A graph that holds a registered op needs them where it has no kernel, and so does a backward pass
that is batched or differentiated in its turn.
"""

import math

import torch
from torch import Tensor

from . import _formulas


class _Rows:
    """A norm's input, widened, and with group_norm's channels split into their groups."""

    def __init__(
        self, kind: str, x: Tensor, eps: float, shape: tuple[int, ...], axis: int, groups: int
    ) -> None:
        axis %= x.dim()
        before, after = x.shape[:axis], x.shape[axis + len(shape) :]
        weighted = (groups, shape[0] // groups) if groups else shape
        self.sizes = (*before, *weighted, *after)
        self.weight_sizes = (*weighted, *[1] * len(after))
        kept = (0, axis) if groups else range(axis)
        self._dims = [d for d in range(len(self.sizes)) if d not in kept]
        self.statistic_sizes = [self.sizes[d] for d in kept]
        self.dtype = torch.float64 if x.dtype == torch.float64 else torch.float32
        x = self.split(x)
        self.mean = None if kind == "rms_norm" else self.average(x)
        centered = x if self.mean is None else x - self.mean
        self.rstd = torch.rsqrt(self.average(centered * centered) + eps)
        self.normalized = centered * self.rstd

    def split(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.dtype).reshape(self.sizes)

    def average(self, tensor: Tensor) -> Tensor:
        count = math.prod([self.sizes[d] for d in self._dims])
        return tensor.sum(self._dims, keepdim=True) / count

    def statistics(self) -> list[Tensor]:
        both = (self.mean, self.rstd)
        return [s.detach().reshape(self.statistic_sizes) for s in both if s is not None]


def normalize(
    kind: str,
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    shape: tuple[int, ...],
    axis: int,
    groups: int,
    rounding: str,
    dtype: torch.dtype | None,
) -> list[Tensor]:
    if kind == "group_norm":
        y = _formulas.group_norm(x.movedim(axis, 1), groups, weight, bias, eps, dtype)
        results = [y.movedim(1, axis).contiguous()]
    elif kind == "rms_norm" and residual is not None:
        results = [*_formulas.add_rms_norm(x, residual, shape, weight, eps, rounding, dtype)]
    elif kind == "rms_norm":
        results = [_formulas.rms_norm(x, shape, weight, eps, rounding, dtype)]
    elif residual is not None:
        results = [*_formulas.add_layer_norm(x, residual, shape, weight, bias, eps, dtype)]
    else:
        results = [_formulas.layer_norm(x, shape, weight, bias, eps, dtype)]
    source = x if residual is None else results[1]
    return results + _Rows(kind, source, eps, shape, axis, groups).statistics()


def rms_norm_quantize(
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor | None,
    eps: float,
    scale: Tensor | None,
    shape: tuple[int, ...],
    rounding: str,
    dtype: torch.dtype,
    group: int,
    power_of_two: bool,
) -> list[Tensor]:
    results = _formulas.rms_norm_quantize(
        x, residual, weight, eps, scale, shape, rounding, dtype, group, power_of_two
    )
    source = x if residual is None else results[1]
    return results + _Rows("rms_norm", source, eps, shape, -1, 0).statistics()


def normalize_backward_afresh(
    kind: str,
    grad: Tensor,
    grad_sum: Tensor | None,
    x: Tensor,
    weight: Tensor | None,
    eps: float,
    shape: tuple[int, ...],
    axis: int,
    groups: int,
    rounding: str,
    input_dtype: torch.dtype | None,
    weight_dtype: torch.dtype | None,
    bias_dtype: torch.dtype | None,
) -> list[Tensor]:
    rows = _Rows(kind, x, eps, shape, axis, groups)
    dy, results = rows.split(grad), []
    if input_dtype:
        dn = dy
        if weight is not None:
            factor = weight.to(rows.dtype).reshape(rows.weight_sizes)
            dn = dy * (1 + factor if rounding == "gemma" else factor)
        dx = dn - rows.normalized * rows.average(dn * rows.normalized)
        dx = dx if rows.mean is None else dx - rows.average(dn)
        dx = (dx * rows.rstd).reshape(x.shape)
        results.append((dx if grad_sum is None else dx + grad_sum).to(input_dtype))
    for dtype, terms in [(weight_dtype, dy * rows.normalized), (bias_dtype, dy)]:
        if dtype:
            results.append(terms.sum_to_size(rows.weight_sizes).reshape(shape).to(dtype))
    return results


def softmax(kind: str, x: Tensor, dim: int, dtype: torch.dtype | None) -> list[Tensor]:
    return [getattr(_formulas, kind)(x, dim, dtype)]


def softmax_backward(
    kind: str, grad: Tensor, output: Tensor, dim: int, dtype: torch.dtype
) -> list[Tensor]:
    wide = torch.float64 if output.dtype == torch.float64 else torch.float32
    dy, y = grad.to(wide), output.to(wide)
    if kind == "softmax":
        return [(y * (dy - (dy * y).sum(dim, keepdim=True))).to(dtype)]
    return [(dy - y.exp() * dy.sum(dim, keepdim=True)).to(dtype)]
