"""Chooses the way of a call that C's shortcut did not take: the registered op, or the formula."""

import numbers
import sys
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from . import _torch
from ._checks import Parameters
from ._library import has_tangent
from ._native import shortcut
from ._runtime import Operands, Table, has_kernels
from ._types import ELEMENTS

_MAX_RANK = 8


def shortcut_under_default_device(
    tables: Mapping[Any, Table], key: object, operands: Operands
) -> list[Tensor] | None:
    """A default device is a function mode, but one that has no need to see norm's ops."""
    modes = _torch.function_modes()
    if not modes or _torch.in_forward_mode():
        return None
    if any(type(mode) is not _torch.DeviceContext for mode in modes):
        return None
    with _torch.without_torch_function():
        return shortcut(tables, key, operands)


def _fits(kind: str, value: Any, first: Tensor) -> bool:
    if value is None:
        return kind.endswith("?")
    if kind == "float":
        return isinstance(value, (numbers.Real, torch.SymFloat))
    return (
        isinstance(value, Tensor)
        and value.dtype.is_floating_point
        and value.dtype in ELEMENTS
        and value.dim() <= _MAX_RANK
        and value.device == first.device
    )


def has_kernel(parameters: Parameters, operands: Operands) -> bool:
    """Whether a norm has a kernel for these devices, types and ranks, the key of a dispatch."""
    first = operands[0]
    return (
        isinstance(first, Tensor)
        and first.dim() > 0
        and has_kernels(first.device)
        and all(_fits(kind, operands[i], first) for i, (kind, _) in enumerate(parameters))
    )


def is_symbolic(tensor: Tensor) -> bool:
    return isinstance(tensor, (_torch.FakeTensor, _torch.FunctionalTensor))


def _is_plain(tensor: Tensor) -> bool:
    """Whether it is strided memory, or stands for that, and gives no op a meaning of its own."""
    kind: Any = type(tensor)
    if tensor.layout != torch.strided or tensor.is_nested:
        return False
    if is_dynamo_compiling():
        return kind is Tensor or kind is torch.nn.Parameter
    return is_symbolic(tensor) or (
        (kind is Tensor or kind.__torch_function__ is torch.nn.Parameter.__torch_function__)
        and kind.__torch_dispatch__ is Tensor.__torch_dispatch__
        and _torch.has_storage(tensor)
    )


def _is_transformed(operands: Operands) -> bool:
    """Whether something is at work that knows only PyTorch's own ops."""
    if is_dynamo_compiling():
        return _torch.in_forward_mode() or _torch.is_functorch_active()
    return (
        _torch.is_functorch_active()
        or torch.jit.is_tracing()
        or ("torch.onnx" in sys.modules and torch.onnx.is_in_onnx_export())
        or has_tangent(operands)
    )


def can_dispatch(parameters: Parameters, operands: Operands) -> bool:
    return (
        not _is_transformed(operands)
        and has_kernel(parameters, operands)
        and all(_is_plain(operand) for operand in operands if isinstance(operand, Tensor))
    )
