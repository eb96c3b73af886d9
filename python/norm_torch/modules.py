"""Drop-in modules, and `swap`, which puts norm's kernels into an existing model."""

import functools
import types
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from . import _ops, functional
from ._programs import check_rounding
from .functional import Rounding, Shape


class RMSNorm(nn.RMSNorm):
    """torch.nn.RMSNorm, with a choice of rounding. With "gemma" the weight starts at 0."""

    __constants__ = (*nn.RMSNorm.__constants__, "rounding")
    rounding: Rounding = "torch"

    def __init__(
        self,
        normalized_shape: Shape,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        rounding: Rounding = "torch",
    ) -> None:
        check_rounding(rounding)
        shape = normalized_shape if isinstance(normalized_shape, int) else list(normalized_shape)
        super().__init__(shape, eps, elementwise_affine, device, dtype)
        self.rounding = rounding
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.weight is not None:
            nn.init.constant_(self.weight, 0.0 if self.rounding == "gemma" else 1.0)

    def forward(self, x: Tensor) -> Tensor:
        return functional.rms_norm(
            x, self.normalized_shape, self.weight, self.eps, rounding=self.rounding
        )


class LayerNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return functional.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class GroupNorm(nn.GroupNorm):
    def forward(self, input: Tensor) -> Tensor:
        return functional.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class Softmax(nn.Softmax):
    def forward(self, input: Tensor) -> Tensor:
        return functional.softmax(input, self.dim)


class LogSoftmax(nn.LogSoftmax):
    def forward(self, input: Tensor) -> Tensor:
        return functional.log_softmax(input, self.dim)


def _written_out_norm(x: Tensor, weight: Tensor, eps: float, rounding: Rounding) -> Tensor | None:
    """None if there is no kernel, as for a weight that the original would have broadcast."""
    if not isinstance(x, Tensor) or torch.jit.is_tracing():
        return None
    shape = tuple(weight.shape)
    if x.is_nested or x.shape[-1:] != shape:
        return None
    if rounding == "gemma" and x.requires_grad and torch.is_grad_enabled():
        weight = weight.clone()  # The original saves 1 + weight, so the weight itself may change.
    results = _ops.RMS_NORM.call((x, None, weight, None, eps), (shape, -1, 0, rounding, None))
    return None if results is None else results[0]


def _llama_forward(self: Any, hidden_states: Tensor) -> Tensor:
    if not torch.jit.is_scripting():
        y = _written_out_norm(hidden_states, self.weight, self.variance_epsilon, "llama")
        if y is not None:
            return y
    return self.original_forward(hidden_states)


def _gemma_forward(self: Any, x: Tensor) -> Tensor:
    if not torch.jit.is_scripting():
        y = _written_out_norm(x, self.weight, self.eps, "gemma")
        if y is not None:
            return y
    return self.original_forward(x)


_TORCH_CLASSES: dict[type, type] = {
    nn.RMSNorm: RMSNorm,
    nn.LayerNorm: LayerNorm,
    nn.GroupNorm: GroupNorm,
    nn.Softmax: Softmax,
    nn.LogSoftmax: LogSoftmax,
}
# Hugging Face's classes, by name. Families differ in ways that a name does not show, such as
# Qwen3Next's use of Gemma's form, so each one here is compared with its original in the tests.
_LLAMA_FAMILIES = "Llama Mistral Mixtral Qwen2 Qwen2Moe Qwen2VL Qwen2_5_VL Qwen3 Qwen3Moe"
_GEMMA_FAMILIES = "Gemma Gemma2 Gemma3 Qwen3Next Qwen3_5 Qwen3_5Moe"
_FORWARDS: dict[str, Callable[..., Tensor]] = {
    **{f"{family}RMSNorm": _llama_forward for family in _LLAMA_FAMILIES.split()},
    **{f"{family}RMSNorm": _gemma_forward for family in _GEMMA_FAMILIES.split()},
}


def _restore(original: type) -> Any:
    """Unpickles a module whose class `_subclass` made."""
    return object.__new__(_subclass(original))


def _renamed(method: types.FunctionType, name: str) -> types.FunctionType:
    """TorchScript tells methods apart by their own names."""
    return types.FunctionType(
        method.__code__, method.__globals__, name, method.__defaults__, method.__closure__
    )


@functools.cache
def _subclass(original: type) -> type:
    """It keeps the name, by which transformers finds norms to initialize or to spare from decay."""

    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        return _restore, (original,), self.__getstate__()

    members = {
        "forward": _FORWARDS[original.__name__],
        "original_forward": _renamed(vars(original)["forward"], "original_forward"),
        "__reduce_ex__": reduce,
        "__module__": __name__,
    }
    return type(original.__name__, (original,), members)


def _replacement(original: type) -> type | None:
    if original.__module__.startswith("transformers.") and original.__name__ in _FORWARDS:
        return _subclass(original)
    return _TORCH_CLASSES.get(original)


def swap(model: nn.Module) -> list[str]:
    """Makes the norms of `model` run norm's kernels, in place, and returns their names.

    Each becomes an instance of a subclass of its class, so parameters, hooks, optimizers and the
    state dict are as they were. Other subclasses of the known classes are left alone, since they
    may compute something else, and so is a module whose `forward` was replaced on the instance.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    names = []
    for name, module in model.named_modules():
        replacement = _replacement(type(module))
        if replacement is not None and "forward" not in vars(module):
            module.__class__ = replacement
            names.append(name)
    return names
