"""Each function in PyTorch's own ops, for the calls that no kernel serves.

All but `rms_norm_quantize` are also what TorchScript compiles, so they keep to its language.
"""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.jit.annotations import BroadcastingList1

from ._library import without_derivative
from ._types import QUANTIZED_GRADIENT, ArgumentError


def _takes_as_they_are(input: Tensor, weight: Tensor | None, bias: Tensor | None) -> bool:
    """Whether PyTorch's layer and group norms take this mix of types, or know best why not."""
    if not input.is_floating_point() or (input.is_cuda and torch.is_autocast_enabled()):
        return True
    first = bias if weight is None else weight
    if first is None:
        return True
    if bias is not None and bias.dtype != first.dtype:
        return False
    widens = not input.is_cuda and input.element_size() == 2 and first.dtype == torch.float32
    return widens or first.dtype == input.dtype


def _widen(input: Tensor) -> Tensor:
    return input if input.element_size() >= 4 and input.is_floating_point() else input.float()


def _like(operand: Tensor | None, model: Tensor) -> Tensor | None:
    return None if operand is None else operand.to(model.dtype)


def _round(result: Tensor, input: Tensor, dtype: torch.dtype | None) -> Tensor:
    return result.to(input.dtype if dtype is None else dtype)


def _rms_norm_of(
    source: Tensor,
    input: Tensor,
    shape: list[int],
    weight: Tensor | None,
    eps: float | None,
    rounding: str,
    dtype: torch.dtype | None,
) -> Tensor:
    """Normalizes `source`, and rounds to the type of `input`."""
    if rounding not in ["torch", "llama", "gemma"]:
        raise ArgumentError(f"rounding must be torch, llama or gemma, not {rounding}")
    as_it_is = rounding == "torch" and dtype is None and source.dtype == input.dtype
    if as_it_is or not input.is_floating_point():
        return F.rms_norm(source, shape, weight, eps)
    wide = _widen(source)
    if rounding == "torch":
        return _round(F.rms_norm(wide, shape, _like(weight, wide), eps), input, dtype)
    y = torch.empty_like(wide).copy_(F.rms_norm(wide, shape, None, eps))
    if weight is None:
        return _round(y, input, dtype)
    if rounding == "gemma":
        return _round(y * (1.0 + _widen(weight)), input, dtype)
    y = y.to(input.dtype) * weight
    return _round(y, y, dtype)


def rms_norm(
    input: Tensor,
    normalized_shape: BroadcastingList1[int],
    weight: Tensor | None = None,
    eps: float | None = None,
    rounding: str = "torch",
    dtype: torch.dtype | None = None,
) -> Tensor:
    return _rms_norm_of(input, input, normalized_shape, weight, eps, rounding, dtype)


def add_rms_norm(
    input: Tensor,
    residual: Tensor,
    normalized_shape: BroadcastingList1[int],
    weight: Tensor | None = None,
    eps: float | None = None,
    rounding: str = "torch",
    dtype: torch.dtype | None = None,
) -> tuple[Tensor, Tensor]:
    total = input + residual
    return _rms_norm_of(total, input, normalized_shape, weight, eps, rounding, dtype), total


def layer_norm(
    input: Tensor,
    normalized_shape: BroadcastingList1[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    dtype: torch.dtype | None = None,
) -> Tensor:
    if dtype is None and _takes_as_they_are(input, weight, bias):
        return F.layer_norm(input, normalized_shape, weight, bias, eps)
    wide = _widen(input)
    y = F.layer_norm(wide, normalized_shape, _like(weight, wide), _like(bias, wide), eps)
    return _round(y, input, dtype)


def add_layer_norm(
    input: Tensor,
    residual: Tensor,
    normalized_shape: BroadcastingList1[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    dtype: torch.dtype | None = None,
) -> tuple[Tensor, Tensor]:
    total = input + residual
    if dtype is None and total.dtype != input.dtype:
        dtype = input.dtype
    return layer_norm(total, normalized_shape, weight, bias, eps, dtype), total


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    dtype: torch.dtype | None = None,
) -> Tensor:
    if dtype is None and _takes_as_they_are(input, weight, bias):
        return F.group_norm(input, num_groups, weight, bias, eps)
    wide = _widen(input)
    y = F.group_norm(wide, num_groups, _like(weight, wide), _like(bias, wide), eps)
    return _round(y, input, dtype)


def softmax(input: Tensor, dim: int | None = None, dtype: torch.dtype | None = None) -> Tensor:
    return F.softmax(input, dim, dtype=dtype)


def log_softmax(input: Tensor, dim: int | None = None, dtype: torch.dtype | None = None) -> Tensor:
    return F.log_softmax(input, dim, dtype=dtype)


def _compute_scale(runs: Tensor, largest: float, power_of_two: bool) -> Tensor:
    scale = (runs.abs().amax(-1) / largest).clamp(min=1 / (512 * largest)).float()
    if not power_of_two:
        return scale
    nearest = scale.log2().round().exp2()
    return torch.where(nearest < scale, 2 * nearest, nearest)


def rms_norm_quantize(
    input: Tensor,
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
    """Gives the output, the sum if there is a residual, and the scale unless it is given."""
    source = input if residual is None else input + residual
    rounded = None if rounding == "llama" else input.dtype
    y = _widen(_rms_norm_of(source, input, list(shape), weight, eps, rounding, rounded))
    runs = y.unflatten(-1, (-1, group)) if group else y
    limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    following = [] if residual is None else [source.contiguous()]
    if scale is None:
        scale = _compute_scale(runs.detach(), limits.max, power_of_two).contiguous()
        following.append(without_derivative(scale, y, QUANTIZED_GRADIENT))
    quotient = (runs / scale.unsqueeze(-1)).reshape(y.shape).contiguous()
    q = quotient.detach().clamp(limits.min, limits.max)
    if not dtype.is_floating_point:
        return [q.round().nan_to_num().to(dtype), *following]
    return [without_derivative(q.to(dtype), quotient, QUANTIZED_GRADIENT), *following]
