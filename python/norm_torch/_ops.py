"""The custom ops in torch.ops.norm, their gradients, and the ways around the dispatcher.

A call takes the cheapest route that serves: straight to the kernel, through an autograd.Function,
or through the registered op when something traces or intercepts it. All three run the same program.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from . import _programs
from ._native import route
from ._runtime import Kernel, Operands, Program

Attributes = tuple[Any, ...]
Grads = Sequence[Tensor | None]

DIRECT, AUTOGRAD, DISPATCH = range(3)


def choose_route(operands: Operands) -> int:
    if is_compiling():
        return DISPATCH
    if forward_ad._current_level >= 0:
        _refuse_tangents(operands)
    return route(operands)


def _refuse_tangents(operands: Operands) -> None:
    for operand in operands:
        if isinstance(operand, Tensor) and forward_ad.unpack_dual(operand).tangent is not None:
            raise NotImplementedError("norm's ops have no forward-mode derivatives")


@functools.cache
def _parse(text: str) -> Program:
    return Program(text.encode(), "norm_torch")


class _Kernels(dict[Attributes, Kernel]):
    """An op's kernel for each value of its attributes, made at its first use."""

    def __init__(self, write: Callable[..., str], saving: bool) -> None:
        self._write = functools.partial(write, saving=saving)

    def __missing__(self, attributes: Attributes) -> Kernel:
        kernel = Kernel(lambda operands: _parse(self._write(*operands, *attributes)))
        return self.setdefault(attributes, kernel)


class Op:
    """An op without a gradient. Operands reach the kernel; attributes shape its program."""

    def __init__(self, name: str, operands: str, attributes: str, write: Callable[..., str]):
        self.name = name
        self._operand_count = operands.count(",") + 1
        self.plain = _Kernels(write, saving=False)
        self.saving = _Kernels(write, saving=True)
        self.definition = torch.library.custom_op(
            f"norm::{name}",
            self._run,
            mutates_args=(),
            schema=f"({operands}, {attributes}) -> Tensor[]",
        )
        self.definition.register_fake(self._trace)
        self.dispatch = getattr(torch.ops.norm, name).default

    def split(self, arguments: Sequence[Any]) -> tuple[Operands, Attributes]:
        values = tuple(tuple(a) if isinstance(a, list) else a for a in arguments)
        return values[: self._operand_count], values[self._operand_count :]

    def _run(self, *arguments: Any) -> list[Tensor]:
        operands, attributes = self.split(arguments)
        return self.saving[attributes].launch(operands)

    def _trace(self, *arguments: Any) -> list[Tensor]:
        operands, attributes = self.split(arguments)
        signature = self.saving[attributes].describe(operands).signature
        return signature.empty_results([operand for operand in operands if operand is not None])

    def call(self, operands: Operands, attributes: Attributes) -> Sequence[Tensor]:
        """The results, which statistics for the backward op may follow."""
        if choose_route(operands) == DIRECT:
            return self.plain[attributes].launch(operands)
        results: list[Tensor] = self.dispatch(*operands, *attributes)
        return results


class DifferentiableOp(Op):
    statistics = 0  # How many of the last results serve only the backward op.

    def __init__(self, name: str, operands: str, attributes: str, write: Callable[..., str]):
        super().__init__(name, operands, attributes, write)
        self.definition.register_autograd(self._backward, setup_context=self._setup_context)
        self._record = self._make_function()

    def save(self, ctx: Any, operands: Operands, results: Sequence[Tensor]) -> int:
        """Keeps what `differentiate` needs, and says how many of the results have gradients."""
        raise NotImplementedError

    def differentiate(self, ctx: Any, grads: Grads) -> Grads:
        """A gradient for each operand. `ctx.attributes` is set."""
        raise NotImplementedError

    def _setup_context(self, ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
        operands, ctx.attributes = self.split(inputs)
        ctx.mark_non_differentiable(*output[self.save(ctx, operands, output) :])

    def _backward(self, ctx: Any, grads: Grads) -> Grads:
        return (*self.differentiate(ctx, grads), *(None for _ in ctx.attributes))

    def _make_function(self) -> Callable[..., Sequence[Tensor]]:
        def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, ...]:
            operands = arguments[:-1]
            ctx.attributes = attributes = arguments[-1]
            results = self.saving[attributes].launch(operands)
            count = self.save(ctx, operands, results)
            del results[len(results) - self.statistics :]
            if count < len(results):
                ctx.mark_non_differentiable(*results[count:])
            return tuple(results)

        def backward(ctx: Any, *grads: Tensor | None) -> Grads:
            return (*self.differentiate(ctx, grads), None)

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        name = self.name.title().replace("_", "")
        function: Any = type(name, (torch.autograd.Function,), methods)
        # Function.apply's own Python layer serves only functorch, whose calls never come this way.
        base: Any = super(torch.autograd.Function, function)
        apply: Callable[..., Sequence[Tensor]] = base.apply
        return apply

    def call(self, operands: Operands, attributes: Attributes) -> Sequence[Tensor]:
        way = choose_route(operands)
        if way == DIRECT:
            return self.plain[attributes].launch(operands)
        if way == AUTOGRAD:
            return self._record(*operands, attributes)
        results: list[Tensor] = self.dispatch(*operands, *attributes)
        return results


class _NormGradient:
    """The backward op of one kind of norm."""

    def __init__(self, kind: str) -> None:
        self._op = Op(
            f"{kind}_backward",
            "Tensor grad, Tensor? grad_sum, Tensor input, Tensor? weight, Tensor? mean, "
            "Tensor rstd",
            "int[] shape, int axis, int groups, str rounding, ScalarType? input_dtype, "
            "ScalarType? weight_dtype, ScalarType? bias_dtype",
            functools.partial(_programs.normalize_backward, kind),
        )

    def compute(
        self, ctx: Any, grad: Tensor | None, grads: Grads, saved: Sequence[Any], form: Attributes
    ) -> Grads:
        """Gives those of the input, the residual, the weight and the bias."""
        needs_x, needs_residual, needs_weight = ctx.needs_input_grad[:3]
        grad_sum = grads[1] if ctx.adds else None
        dx, dw, db = grad_sum, None, None
        if grad is not None:
            source, weight = saved[:2]
            types = (
                source.dtype if needs_x or needs_residual else None,
                weight.dtype if needs_weight else None,
                ctx.bias_type,
            )
            results = iter(self._op.call((grad, grad_sum, *saved), (*form, *types)))
            dx, dw, db = (next(results) if dtype else None for dtype in types)
        return dx if needs_x else None, dx if needs_residual else None, dw, db


def _note_needs(ctx: Any, residual: Tensor | None, bias: Tensor | None) -> None:
    ctx.set_materialize_grads(False)
    ctx.adds = residual is not None
    ctx.bias_type = bias.dtype if bias is not None and bias.requires_grad else None


class _Norm(DifferentiableOp):
    """Gives the output, the sum if there is a residual, the mean if it has one, and rstd."""

    def __init__(self, kind: str) -> None:
        super().__init__(
            kind,
            "Tensor input, Tensor? residual, Tensor? weight, Tensor? bias, float eps",
            "int[] shape, int axis, int groups, str rounding, ScalarType? dtype",
            functools.partial(_programs.normalize, kind),
        )
        self.gradient = _NormGradient(kind)
        self.statistics = 1 if kind == "rms_norm" else 2

    def save(self, ctx: Any, operands: Operands, results: Sequence[Tensor]) -> int:
        x, residual, weight, bias, _ = operands
        _note_needs(ctx, residual, bias)
        mean = results[-2] if self.statistics == 2 else None
        ctx.save_for_backward(x if residual is None else results[1], weight, mean, results[-1])
        return 1 if residual is None else 2

    def differentiate(self, ctx: Any, grads: Grads) -> Grads:
        form = ctx.attributes[:4]
        return (*self.gradient.compute(ctx, grads[0], grads, ctx.saved_tensors, form), None)


class _QuantizedNorm(DifferentiableOp):
    """Gives the output, the sum if there is a residual, the scale unless it is given, and rstd.

    The gradient passes straight through the rounding, with the scale as a constant.
    """

    statistics = 1

    def __init__(self) -> None:
        super().__init__(
            "rms_norm_quantize",
            "Tensor input, Tensor? residual, Tensor? weight, float eps, Tensor? scale",
            "int[] shape, str rounding, ScalarType dtype, int group, bool power_of_two",
            _programs.rms_norm_quantize,
        )

    def save(self, ctx: Any, operands: Operands, results: Sequence[Tensor]) -> int:
        x, residual, weight, _, scale = operands
        _note_needs(ctx, residual, None)
        source = x if residual is None else results[1]
        scale = results[-2] if scale is None else scale.detach()
        ctx.save_for_backward(source, weight, None, results[-1], scale)
        return 1 if residual is None else 2

    def differentiate(self, ctx: Any, grads: Grads) -> Grads:
        shape, rounding, dtype, group, _ = ctx.attributes
        *saved, scale = ctx.saved_tensors
        grad = grads[0] if dtype.is_floating_point else None
        if grad is not None:
            runs = grad.float().unflatten(-1, (-1, group)) if group else grad.float()
            grad = (runs / scale.unsqueeze(-1)).view(grad.shape)
        form = (shape, -1, 0, rounding)
        return (*RMS_NORM.gradient.compute(ctx, grad, grads, saved, form)[:3], None, None)


class _Softmax(DifferentiableOp):
    def __init__(self, kind: str) -> None:
        write = functools.partial(_programs.softmax, kind)
        super().__init__(kind, "Tensor input", "int dim, ScalarType? dtype", write)
        self._gradient = Op(
            f"{kind}_backward",
            "Tensor grad, Tensor output",
            "int dim, ScalarType dtype",
            functools.partial(_programs.softmax_backward, kind),
        )

    def save(self, ctx: Any, operands: Operands, results: Sequence[Tensor]) -> int:
        ctx.input_dtype = operands[0].dtype
        ctx.save_for_backward(results[0])
        return 1

    def differentiate(self, ctx: Any, grads: Grads) -> Grads:
        attributes = (ctx.attributes[0], ctx.input_dtype)
        return self._gradient.call((grads[0], *ctx.saved_tensors), attributes)


RMS_NORM = _Norm("rms_norm")
LAYER_NORM = _Norm("layer_norm")
GROUP_NORM = _Norm("group_norm")
RMS_NORM_QUANTIZE = _QuantizedNorm()
SOFTMAX = _Softmax("softmax")
LOG_SOFTMAX = _Softmax("log_softmax")
