"""Registers ops in torch.ops.norm, and refuses the gradients that norm cannot give."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._torch import Info, disable_dynamo, in_forward_mode, make_autograd_impl
from ._types import NormError

Grads = Sequence[Tensor | None]

LIBRARY = torch.library.Library("norm", "FRAGMENT")


def tensors_in(arguments: Iterable[Any]) -> list[Tensor]:
    lists = [a if isinstance(a, list) else [a] for a in arguments]
    return [item for items in lists for item in items if isinstance(item, Tensor)]


def wants_gradient(arguments: Iterable[Any]) -> bool:
    return torch.is_grad_enabled() and any(t.requires_grad for t in tensors_in(arguments))


def has_tangent(arguments: Iterable[Any]) -> bool:
    return in_forward_mode() and any(
        forward_ad.unpack_dual(t).tangent is not None for t in tensors_in(arguments)
    )


class Registered:
    """An op in the dispatcher. Unless a subclass says otherwise, each derivative is an error.

    torch.library.custom_op would drop forward-mode tangents without a word.
    """

    def __init__(self, name: str, schema: str) -> None:
        self.name = name
        LIBRARY.define(name + schema, tags=(torch.Tag.pt2_compliant_tag,))
        self.dispatch = getattr(torch.ops.norm, name).default
        self.record = make_autograd_impl(self.dispatch, Info(self.backward, self.setup_context))
        run = disable_dynamo(lambda *arguments: self.run(*arguments))
        LIBRARY.impl(name, run, "CompositeExplicitAutograd")
        LIBRARY.impl(name, self.autograd, "Autograd", with_keyset=True)
        torch.library.register_fake(self.dispatch, self.trace, lib=LIBRARY)

    def run(self, *arguments: Any) -> Any:
        raise NotImplementedError

    def trace(self, *arguments: Any) -> Any:
        """Gives results with the right sizes and strides, and any content."""
        raise NotImplementedError

    def explain(self, arguments: Sequence[Any]) -> str:
        """Why there is no derivative."""
        return f"norm::{self.name} has no derivative"

    def autograd(self, keys: Any, *arguments: Any) -> Any:
        if has_tangent(arguments):
            raise NormError(self.explain(arguments))
        return self.record(keys, *arguments)

    def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.set_materialize_grads(False)
        ctx.refuse = refusal(inputs, self.explain(inputs))

    def backward(self, ctx: Any, grads: Any) -> Any:
        return ctx.refuse([grads])


class _NoGradient(Registered):
    """Stands for a gradient. A traced graph then fails only if its backward pass is run."""

    def run(self, *arguments: Any) -> Tensor:
        raise NormError(arguments[-1])

    def trace(self, *arguments: Any) -> Tensor:
        grad, sizes, dtype, _ = arguments
        return grad.new_empty(sizes, dtype=dtype)


_NO_GRADIENT = _NoGradient(
    "no_gradient", "(Tensor grad, SymInt[] sizes, ScalarType dtype, str reason) -> Tensor"
)


def _outline(argument: Any) -> Any:
    """The sizes and type of a wanted gradient, or None; for a list of tensors, a list of those."""
    if isinstance(argument, list) and all(isinstance(item, Tensor) for item in argument):
        return [_outline(item) for item in argument]
    wanted = isinstance(argument, Tensor) and argument.requires_grad
    return (argument.shape, argument.dtype) if wanted else None


def refusal(arguments: Sequence[Any], reason: str) -> Callable[[Iterable[Any]], tuple[Any, ...]]:
    """A backward function for these arguments, which fails if it is given any gradient."""
    outlines = [_outline(argument) for argument in arguments]

    def refuse(outline: Any, grads: list[Tensor]) -> Any:
        if isinstance(outline, list):
            return [refuse(item, grads) for item in outline]
        return _NO_GRADIENT.dispatch(grads[0], *outline, reason) if outline and grads else None

    return lambda grads: tuple(refuse(outline, tensors_in(grads)) for outline in outlines)


def refused(outlines: Iterable[Any], grad: Tensor, reason: str) -> list[Tensor | None]:
    """For each (sizes, type) a gradient that is an error to compute, and None for each None."""
    return [each and _NO_GRADIENT.dispatch(grad, *each, reason) for each in outlines]


class _Refuse(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(value: Tensor, source: Tensor, reason: str) -> Tensor:
        return value.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
        ctx.set_materialize_grads(False)
        value, source, ctx.reason = inputs
        ctx.outlines = (value.shape, value.dtype), (source.shape, source.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> Grads:
        if grad is None:
            return None, None, None
        value, source = (_NO_GRADIENT.dispatch(grad, *each, ctx.reason) for each in ctx.outlines)
        return value, source, None


def without_derivative(value: Tensor, source: Tensor, reason: str) -> Tensor:
    """A copy of `value` that depends on `source`, and through which a derivative is an error."""
    return _Refuse.apply(value, source, reason)
