"""The norms as functions. Those that torch.nn.functional has too take the same arguments."""

import functools
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, is_autocast_enabled
from torch.compiler import is_dynamo_compiling

from . import _formulas, _ops, _programs
from ._checks import not_a_tensor
from ._fuse import fuse
from ._layouts import is_channels_last
from ._library import wants_gradient, without_derivative
from ._sharded import is_sharded
from ._torch import AUTOCAST_WIDENS_RMS_NORM
from ._types import QUANTIZED_GRADIENT, ArgumentError

Rounding = Literal["torch", "llama", "gemma"]
Shape = int | Sequence[int]

_EPS_32 = torch.finfo(torch.float32).eps
_EPS_64 = torch.finfo(torch.float64).eps


def _tuple(shape: Shape) -> tuple[int, ...]:
    if isinstance(shape, (int, torch.SymInt)) or not isinstance(shape, Iterable):
        return (shape,)
    return tuple(shape)


_fused = functools.cache(fuse)


def _fallback(formula: Callable[..., Any], input: Tensor, *rest: Any) -> Any:
    """The shards of a DTensor still get kernels."""
    if not is_dynamo_compiling() and is_sharded(input):
        formula = _fused(formula)
    return formula(input, *rest)


def _rms_eps(input: Tensor) -> float:
    return _EPS_64 if getattr(input, "dtype", None) == torch.float64 else _EPS_32


def _autocast_type(input: Tensor, rounding: Rounding = "torch") -> torch.dtype | None:
    """Under autocast, the type of an op that it runs in float32. The kernel widens as it reads."""
    widens = isinstance(input, Tensor) and input.is_cuda and input.dtype != torch.float64
    return torch.float32 if widens and rounding == "torch" else None


def _autocast_weight(input: Tensor, weight: Tensor | None) -> Tensor | None:
    """Autocast saves a converted copy of a narrow weight, so the weight itself may change."""
    narrow = isinstance(weight, Tensor) and weight.is_cuda and weight.element_size() == 2
    return weight.clone() if weight is not None and narrow and wants_gradient([input]) else weight


def rms_norm(
    input: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    rounding: Rounding = "torch",
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Divides by the root mean square of the last dimensions, and multiplies by `weight`.

    `rounding` is "torch" to round once, at the end; "llama" to round to the input's type before
    the weight is applied; or "gemma" to multiply by 1 + weight and round once. `dtype` is the
    result's type.
    """
    shape = normalized_shape if type(normalized_shape) is tuple else _tuple(normalized_shape)
    if AUTOCAST_WIDENS_RMS_NORM and dtype is None and is_autocast_enabled():
        dtype, weight = _autocast_type(input, rounding), _autocast_weight(input, weight)
    results = _ops.RMS_NORM.call(
        (input, None, weight, None, _rms_eps(input) if eps is None else eps),
        (shape, -len(shape), 0, rounding, dtype),
    )
    if results is None:
        return _fallback(_formulas.rms_norm, input, shape, weight, eps, rounding, dtype)
    return results[0]


def add_rms_norm(
    input: Tensor,
    residual: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    rounding: Rounding = "torch",
    dtype: torch.dtype | None = None,
) -> tuple[Tensor, Tensor]:
    """Gives `rms_norm(input + residual)` and the sum. The sum has the wider of the two types."""
    shape = normalized_shape if type(normalized_shape) is tuple else _tuple(normalized_shape)
    if AUTOCAST_WIDENS_RMS_NORM and dtype is None and is_autocast_enabled():
        dtype = _autocast_type(input, rounding)
    results = _ops.RMS_NORM.call(
        (input, _given(residual), weight, None, _rms_eps(input) if eps is None else eps),
        (shape, -len(shape), 0, rounding, dtype),
    )
    if results is None:
        return _fallback(
            _formulas.add_rms_norm, input, residual, shape, weight, eps, rounding, dtype
        )
    return results[0], results[1]


def _given(residual: Tensor | None) -> Tensor:
    if residual is None:
        raise not_a_tensor("residual", residual)
    return residual


def layer_norm(
    input: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Gives the last dimensions mean 0 and variance 1, then applies `weight` and `bias`."""
    shape = normalized_shape if type(normalized_shape) is tuple else _tuple(normalized_shape)
    if dtype is None and is_autocast_enabled():
        dtype, weight = _autocast_type(input), _autocast_weight(input, weight)
    results = _ops.LAYER_NORM.call(
        (input, None, weight, bias, eps), (shape, -len(shape), 0, "torch", dtype)
    )
    if results is None:
        return _fallback(_formulas.layer_norm, input, shape, weight, bias, eps, dtype)
    return results[0]


def add_layer_norm(
    input: Tensor,
    residual: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    dtype: torch.dtype | None = None,
) -> tuple[Tensor, Tensor]:
    """Gives `layer_norm(input + residual)` and the sum. The sum has the wider of the two types."""
    shape = normalized_shape if type(normalized_shape) is tuple else _tuple(normalized_shape)
    if dtype is None and is_autocast_enabled():
        dtype = _autocast_type(input)
    results = _ops.LAYER_NORM.call(
        (input, _given(residual), weight, bias, eps), (shape, -len(shape), 0, "torch", dtype)
    )
    if results is None:
        return _fallback(_formulas.add_layer_norm, input, residual, shape, weight, bias, eps, dtype)
    return results[0], results[1]


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Normalizes each group of channels of each sample. Channels-last inputs stay so."""
    if not isinstance(input, Tensor):
        raise not_a_tensor("input", input)
    if input.dim() < 2:
        raise ArgumentError(f"group_norm needs samples and channels, but got {list(input.shape)}")
    if dtype is None and is_autocast_enabled():
        dtype, weight = _autocast_type(input), _autocast_weight(input, weight)
    channels_last = not (input.is_contiguous() or torch.jit.is_tracing()) and is_channels_last(
        input
    )
    results = _ops.GROUP_NORM.call(
        (input.movedim(1, -1) if channels_last else input, None, weight, bias, eps),
        ((input.shape[1],), -1 if channels_last else 1, num_groups, "torch", dtype),
    )
    if results is None:
        return _formulas.group_norm(input, num_groups, weight, bias, eps, dtype)
    return results[0].movedim(-1, 1) if channels_last else results[0]


def _implicit_dim(name: str, input: Tensor) -> int:
    if not isinstance(input, Tensor):
        raise not_a_tensor("input", input)
    dim = 0 if input.dim() in (0, 1, 3) else 1
    if not is_dynamo_compiling():
        message = f"Implicit dimension choice for {name} is deprecated. Pass dim={dim} to keep it."
        warnings.warn(message, stacklevel=4)
    return dim


def _softmax(op: _ops.Op, input: Tensor, dim: int | None, dtype: torch.dtype | None) -> Tensor:
    if dim is None:
        dim = _implicit_dim(op.name, input)
    if dtype is None and is_autocast_enabled():
        dtype = _autocast_type(input)
    results = op.call((input,), (dim, dtype))
    return (
        _fallback(getattr(_formulas, op.name), input, dim, dtype) if results is None else results[0]
    )


def softmax(input: Tensor, dim: int | None = None, *, dtype: torch.dtype | None = None) -> Tensor:
    """The softmax along `dim`. With `dtype`, it is as if the input were converted first."""
    return _softmax(_ops.SOFTMAX, input, dim, dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, *, dtype: torch.dtype | None = None
) -> Tensor:
    """The logarithm of `softmax`, computed without forming it."""
    return _softmax(_ops.LOG_SOFTMAX, input, dim, dtype)


def _quantize(
    input: Tensor,
    residual: Tensor | None,
    normalized_shape: Shape,
    weight: Tensor | None,
    eps: float | None,
    scale: Tensor | None,
    options: tuple[Rounding, torch.dtype, int, bool],
) -> tuple[Sequence[Tensor], Tensor]:
    """Gives the op's results, and the scale."""
    eps = _rms_eps(input) if eps is None else eps
    scalar = scale.squeeze() if isinstance(scale, Tensor) and scale.dim() else scale
    operands, shape = (input, residual, weight, eps, scalar), _tuple(normalized_shape)
    results = _ops.RMS_NORM_QUANTIZE.call(operands, (shape, *options))
    if results is None:
        _programs.check_quantization(scalar, shape, *options[1:])
        results = _formulas.rms_norm_quantize(*operands, shape, *options)
    if scale is None:
        return results, results[1 if residual is None else 2]
    if options[1] == torch.int8:  # Integers are outside autograd, so only the scale can object.
        for source in (input, residual, weight):
            if wants_gradient([source]):
                scale = without_derivative(scale, source, QUANTIZED_GRADIENT)
    return results, scale


def rms_norm_fp8(
    input: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    scale: Tensor | None = None,
    group_size: int | None = None,
    power_of_two: bool = False,
    rounding: Rounding = "torch",
    dtype: torch.dtype = torch.float8_e4m3fn,
) -> tuple[Tensor, Tensor]:
    """Gives `q` and `scale`, such that `q * scale` is close to `rms_norm(input)`.

    The float32 scale is computed for each row, or for each `group_size` elements of it, and with
    `power_of_two` is rounded up to one. Or it is given, as a tensor of one element.
    """
    options = (rounding, dtype, group_size or 0, power_of_two)
    results, scale = _quantize(input, None, normalized_shape, weight, eps, scale, options)
    return results[0], scale


def add_rms_norm_fp8(
    input: Tensor,
    residual: Tensor,
    normalized_shape: Shape,
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    scale: Tensor | None = None,
    group_size: int | None = None,
    power_of_two: bool = False,
    rounding: Rounding = "torch",
    dtype: torch.dtype = torch.float8_e4m3fn,
) -> tuple[Tensor, Tensor, Tensor]:
    """Gives the `q` and `scale` of `rms_norm_fp8(input + residual)`, and the sum."""
    options = (rounding, dtype, group_size or 0, power_of_two)
    residual = _given(residual)
    results, scale = _quantize(input, residual, normalized_shape, weight, eps, scale, options)
    return results[0], scale, results[1]


# torch.fx.symbolic_trace then records a module's call of one of these, instead of entering it.
for _name in ("rms_norm", "layer_norm", "group_norm", "softmax", "log_softmax"):
    torch.fx.wrap(_name)


def _script_as_formula(name: str) -> None:
    globals()[name].__prepare_scriptable__ = lambda: getattr(_formulas, name)


for _name in (
    "rms_norm",
    "add_rms_norm",
    "layer_norm",
    "add_layer_norm",
    "group_norm",
    "softmax",
    "log_softmax",
):
    _script_as_formula(_name)
