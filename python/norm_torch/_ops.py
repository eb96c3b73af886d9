"""The norms' ops in torch.ops.norm, their gradients, and the way around the dispatcher.

A call that nothing traces or intercepts goes straight to C, which launches its kernel and records
its gradient. One that is traced goes through the registered op. Any other has no kernel, and its
caller computes it with PyTorch's own ops.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from . import _checks, _native, _op_formulas, _programs, _route
from ._layouts import Layout, keep_channels_last, like_input
from ._library import LIBRARY, Grads, Registered, has_tangent, refusal, wants_gradient
from ._native import shortcut
from ._runtime import Dispatch, Kernel, Operands, Table, is_batch_invariant
from ._source import Program
from ._torch import in_forward_mode
from ._types import QUANTIZED_GRADIENT, ArgumentError

Attributes = tuple[Any, ...]
Writer = Callable[..., str]
Formula = Callable[..., list[Tensor]]


FORMULAS: dict[Any, Formula] = {}  # For each op that has a gradient.


def _named(formula: Formula, name: str) -> Formula:
    """As a graph's node needs it."""

    def call(*arguments: Any) -> list[Tensor]:
        return formula(*arguments)

    call.__name__ = name
    return call


@functools.cache
def _parse(text: str) -> Program:
    return Program(text.encode(), "norm_torch")


class Form(NamedTuple):
    """What the results hold for the backward op."""

    saving: bool  # They end with statistics, which it reads.
    copying: bool  # The second is a copy of the input.


class Backward(NamedTuple):
    """How calls of one kind are differentiated. Positions are those of a Dispatch."""

    outputs: int  # How many of the first results have gradients.
    saved: tuple[int | None, ...]
    scalar: int | None
    compute: Callable[[Any, Grads], Grads]  # From `ctx` and the outputs' gradients, the operands'.


class _Tables(dict[Attributes, Table]):
    """A kernel's table for each value of an op's attributes, made at its first use."""

    def __init__(self, kinds: _checks.Parameters, make: Callable[[Attributes], Kernel]) -> None:
        self._kinds, self._make = kinds, make

    def __missing__(self, attributes: Attributes) -> Table:
        # 2.0 equals 2, so its table would also serve the calls that are right.
        _checks.check(self._kinds, attributes)
        return self.setdefault(attributes, self._make(attributes).table)


class Op(Registered):
    """An op without a gradient. Operands reach the kernel; attributes shape its program."""

    def __init__(self, name: str, operands: str, attributes: str, write: Writer) -> None:
        super().__init__(name, f"({operands}, {attributes}) -> Tensor[]")
        self._write = write
        self.operands, self._attributes = _checks.parse(operands), _checks.parse(attributes)
        self._direct = _Tables(self._attributes, self.make_direct_kernel)
        self._registered = _Tables(self._attributes, functools.partial(self._make_kernel, True))

    def layouts(self, attributes: Attributes) -> Mapping[str, Layout]:
        return {}

    def has_kernel(self, operands: Operands) -> bool:
        return _route.has_kernel(self.operands, operands)

    def can_dispatch(self, operands: Operands) -> bool:
        return _route.can_dispatch(self.operands, operands) and not wants_gradient(operands)

    def describe(
        self, attributes: Attributes, saving: bool, operands: Operands, **more: bool
    ) -> Program:
        return _parse(self._write(*operands, *attributes, saving=saving, **more))

    def _make_kernel(self, saving: bool, attributes: Attributes) -> Kernel:
        describe = functools.partial(self.describe, attributes, saving)
        return Kernel(describe, self.has_kernel, self.layouts(attributes))

    def make_direct_kernel(self, attributes: Attributes) -> Kernel:
        return self._make_kernel(False, attributes)

    def split(self, arguments: Sequence[Any]) -> tuple[Operands, Attributes]:
        values = tuple(tuple(a) if isinstance(a, list) else a for a in arguments)
        return values[: len(self.operands)], values[len(self.operands) :]

    def run(self, *arguments: Any) -> list[Tensor]:
        operands, attributes = self.split(arguments)
        results = _native.launch(self._registered[attributes], operands)
        return results or self.run_without_kernel(arguments)

    def run_without_kernel(self, arguments: Sequence[Any]) -> list[Tensor]:
        raise ArgumentError(f"norm::{self.name} has no kernel for this {arguments[0].device} call")

    def trace(self, *arguments: Any) -> list[Tensor]:
        operands, attributes = self.split(arguments)
        program = self.describe(attributes, True, operands)
        inputs = [operand for operand in operands if operand is not None]
        program.check(inputs)
        return program.make_results(inputs, self.layouts(attributes))

    def call(self, operands: Operands, attributes: Attributes) -> Sequence[Tensor] | None:
        """The results, which more for the backward op may follow; None if there is no kernel."""
        if not is_dynamo_compiling():
            if not in_forward_mode():
                results = shortcut(self._direct, attributes, operands)
                if results is not None:
                    return results
            results = _route.shortcut_under_default_device(self._direct, attributes, operands)
            if results is not None:
                return results
            if not torch.jit.is_tracing():  # It turns sizes into tensors.
                _checks.check([*self.operands, *self._attributes], operands + attributes)
        return self.dispatch(*operands, *attributes) if self.can_dispatch(operands) else None


class DifferentiableOp(Op):
    """Its formula serves a graph that holds the op and is then moved or transformed."""

    def __init__(
        self, name: str, operands: str, attributes: str, write: Writer, formula: Formula
    ) -> None:
        super().__init__(name, operands, attributes, write)
        self._formula = formula
        FORMULAS[self.dispatch] = _named(formula, name)
        LIBRARY.impl(name, formula, "FuncTorchDynamicLayerFrontMode")

    def differentiate(
        self, operands: Operands, attributes: Attributes, needs: Sequence[bool], form: Form
    ) -> Backward:
        """No tensor may be kept."""
        raise NotImplementedError

    def copies_input(self, operands: Operands, attributes: Attributes) -> bool:
        """Whether the backward pass must outlast a change of the input, as PyTorch's would."""
        return False

    def can_dispatch(self, operands: Operands) -> bool:
        return _route.can_dispatch(self.operands, operands)

    def make_direct_kernel(self, attributes: Attributes) -> Kernel:
        return _RecordingKernel(self, attributes)

    def run_without_kernel(self, arguments: Sequence[Any]) -> list[Tensor]:
        pairs = zip(self.trace(*arguments), self._formula(*arguments), strict=True)
        return [result.copy_(value) for result, value in pairs]

    def autograd(self, keys: Any, *arguments: Any) -> list[Tensor]:
        if has_tangent(arguments):
            return self._formula(*arguments)
        if wants_gradient(arguments) and self.copies_input(*self.split(arguments)):
            arguments = (arguments[0].clone(), *arguments[1:])
        return self.record(keys, *arguments)

    def setup_context(self, ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
        operands, attributes = self.split(inputs)
        needs = [isinstance(operand, Tensor) and operand.requires_grad for operand in operands]
        # Checkpointing may repeat this call the short way, and needs the same tensors saved.
        x = operands[0]
        saving = _route.is_symbolic(x) or _saves(x.numel() > _native.SMALL_ELEMENTS)
        backward = self.differentiate(operands, attributes, needs, Form(saving, False))
        values = (*operands, *output)
        ctx.compute, ctx.attribute_count = backward.compute, len(attributes)
        ctx.scalar = None if backward.scalar is None else values[backward.scalar]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*(None if i is None else values[i] for i in backward.saved))
        ctx.mark_non_differentiable(*output[backward.outputs :])

    def backward(self, ctx: Any, grads: Grads) -> Grads:
        return (*ctx.compute(ctx, grads), *[None] * ctx.attribute_count)


def _saves(large: bool) -> bool:
    """For a small input, allocating statistics costs more than computing them again.

    The two ways may differ in the last bit, so batch invariance needs one way for all sizes.
    """
    return large or is_batch_invariant()


class _RecordingKernel(Kernel):
    def __init__(self, op: DifferentiableOp, attributes: Attributes) -> None:
        describe = functools.partial(op.describe, attributes, False)
        super().__init__(describe, op.has_kernel, op.layouts(attributes))
        self._op, self._attributes = op, attributes

    def dispatch_recording(
        self, device: torch.device, operands: Operands, needs: Sequence[bool], large: bool
    ) -> Dispatch:
        op, attributes = self._op, self._attributes
        form = Form(_saves(large), op.copies_input(operands, attributes))
        more = {"copying": True} if form.copying else {}
        function = self.bind(device, op.describe(attributes, form.saving, operands, **more))
        outputs, saved, scalar, compute = op.differentiate(operands, attributes, needs, form)
        apply = _make_apply(op.name, compute, [i for i, need in enumerate(needs) if need])
        return Dispatch(function, apply, saved, outputs, scalar)


def _make_apply(
    name: str, compute: Callable[[Any, Grads], Grads], wanted: Sequence[int]
) -> Callable[..., Any]:
    """That of an autograd.Function which takes the wanted operands, and then one more argument."""

    def backward(ctx: Any, *grads: Tensor | None) -> Grads:
        computed = compute(ctx, grads)
        return (*[computed[i] for i in wanted], None)

    methods = {"forward": _native.forward, "backward": staticmethod(backward)}
    function: Any = type(name.title().replace("_", ""), (torch.autograd.Function,), methods)
    # Each call looks these up by a new string, which searches the bases one by one.
    for member in ("setup_context", "clear_saved_tensors_on_access"):
        if hasattr(function, member):
            setattr(function, member, getattr(function, member))
    # Function.apply's own Python layer serves only functorch, whose calls never come this way.
    base: Any = super(torch.autograd.Function, function)
    apply: Callable[..., Any] = base.apply
    return apply


def _refuse_outputs(operands: Operands, count: int) -> Backward:
    refuse = refusal(operands, QUANTIZED_GRADIENT)
    return Backward(count, (), None, lambda ctx, grads: refuse(grads))


def _has_8_bits(dtype: torch.dtype | None) -> bool:
    return dtype is not None and dtype.itemsize == 1


class _NormGradient:
    """The backward ops of one kind of norm: with saved statistics, and without."""

    def __init__(self, kind: str) -> None:
        operands = "Tensor grad, Tensor? grad_sum, Tensor input, Tensor? weight"
        attributes = (
            "SymInt[] shape, int axis, int groups, str rounding, ScalarType? input_dtype, "
            "ScalarType? weight_dtype, ScalarType? bias_dtype"
        )
        self._saved = Op(
            f"{kind}_backward",
            f"{operands}, Tensor? mean, Tensor rstd",
            attributes,
            functools.partial(_programs.normalize_backward, kind),
        )
        self._afresh = Op(
            f"{kind}_backward_afresh",
            f"{operands}, float eps",
            attributes,
            functools.partial(_programs.normalize_backward_afresh, kind),
        )
        self._formula: Formula = functools.partial(_op_formulas.normalize_backward_afresh, kind)

    def prepare(
        self, tensors: Sequence[Any], needs: Sequence[bool], form: Attributes, saving: bool
    ) -> Callable[[Any, Tensor | None, Tensor | None], Grads]:
        """`tensors` and `needs` are of the input, the residual, the weight and the bias.

        The function takes the context, and the gradients of the output and the sum.
        """
        x, residual, weight, bias = tensors
        needs_x, needs_residual, needs_weight, needs_bias = needs
        source = x.dtype if residual is None else torch.promote_types(x.dtype, residual.dtype)
        needs_source = needs_x or needs_residual
        attributes = (
            *form,
            source if needs_source else None,
            weight.dtype if needs_weight else None,
            bias.dtype if needs_bias else None,
        )
        op, formula = self._saved if saving else self._afresh, self._formula

        def compute(ctx: Any, grad: Tensor | None, grad_sum: Tensor | None) -> Grads:
            dx, dw, db = grad_sum, None, None
            if grad is not None:
                operands = (grad, grad_sum, *ctx.saved_tensors)
                results = op.call(operands if saving else (*operands, ctx.scalar), attributes)
                results = results or formula(*operands[:4], ctx.scalar, *attributes)
                dx = results[0]
                dw = results[int(needs_source)] if needs_weight else None
                db = results[-1] if needs_bias else None
            return dx if needs_x else None, dx if needs_residual else None, dw, db, None

        return compute


class _Norm(DifferentiableOp):
    """Gives the output, the sum if there is a residual, the mean if it has one, and rstd."""

    def __init__(self, kind: str) -> None:
        super().__init__(
            kind,
            "Tensor input, Tensor? residual, Tensor? weight, Tensor? bias, float eps",
            "SymInt[] shape, int axis, int groups, str rounding, ScalarType? dtype",
            functools.partial(_programs.normalize, kind),
            functools.partial(_op_formulas.normalize, kind),
        )
        self._gradient = _NormGradient(kind)

    def layouts(self, attributes: Attributes) -> Mapping[str, Layout]:
        if self.name == "group_norm":  # Its caller has already moved the channels.
            return {}
        if self.name == "layer_norm":
            return {"sum": keep_channels_last}
        layout = keep_channels_last if attributes[3] == "torch" else like_input
        return {"output": layout, "sum": layout}

    def copies_input(self, operands: Operands, attributes: Attributes) -> bool:
        x, residual, weight = operands[:3]
        _, axis, _, rounding, dtype = attributes
        if residual is not None:
            return False
        if dtype not in (None, x.dtype):  # Autocast converts it.
            return True
        if self.name == "layer_norm":
            return False
        if not x.is_contiguous():
            return True
        if self.name == "group_norm":
            return axis != 1
        if rounding == "torch" and x.is_cuda and (weight is None or weight.dtype == x.dtype):
            return False
        # An RMS norm that is written out saves the input in float32, and only for its own gradient.
        return x.dtype != torch.float32 or not x.requires_grad

    def differentiate(
        self, operands: Operands, attributes: Attributes, needs: Sequence[bool], form: Form
    ) -> Backward:
        adds = operands[1] is not None or form.copying
        if _has_8_bits(attributes[4]):
            return _refuse_outputs(operands, 1 + adds)
        gradient = self._gradient.prepare(operands[:4], needs[:4], attributes[:4], form.saving)

        def compute(ctx: Any, grads: Grads) -> Grads:
            return gradient(ctx, grads[0], grads[1] if adds else None)

        x, eps, output = 0, 4, len(operands)
        weight = 2 if needs[0] or needs[1] else None
        source, following = (output + 1, output + 2) if adds else (x, output + 1)
        if not form.saving:
            return Backward(1 + adds, (source, weight), eps, compute)
        mean, rstd = (None, following) if self.name == "rms_norm" else (following, following + 1)
        return Backward(1 + adds, (source, weight, mean, rstd), eps, compute)


class _QuantizedNorm(DifferentiableOp):
    """Gives the output, the sum if there is a residual, the scale unless it is given, and rstd.

    Only the sum has a gradient.
    """

    def __init__(self) -> None:
        super().__init__(
            "rms_norm_quantize",
            "Tensor input, Tensor? residual, Tensor? weight, float eps, Tensor? scale",
            "SymInt[] shape, str rounding, ScalarType dtype, int group, bool power_of_two",
            _programs.rms_norm_quantize,
            _op_formulas.rms_norm_quantize,
        )

    def differentiate(
        self, operands: Operands, attributes: Attributes, needs: Sequence[bool], form: Form
    ) -> Backward:
        adds, computes_scale = operands[1] is not None, operands[4] is None
        refused = _refuse_outputs(operands, 1 + adds + computes_scale)
        if not adds:
            return refused

        def compute(ctx: Any, grads: Grads) -> Grads:
            others = (grads[0], *grads[2:])
            if any(grad is not None for grad in others):
                return refused.compute(ctx, others)
            return grads[1] if needs[0] else None, grads[1] if needs[1] else None, None, None, None

        return refused._replace(compute=compute)


class _Softmax(DifferentiableOp):
    def __init__(self, kind: str) -> None:
        super().__init__(
            kind,
            "Tensor input",
            "int dim, ScalarType? dtype",
            functools.partial(_programs.softmax, kind),
            functools.partial(_op_formulas.softmax, kind),
        )
        self._gradient = Op(
            f"{kind}_backward",
            "Tensor grad, Tensor output",
            "int dim, ScalarType dtype",
            functools.partial(_programs.softmax_backward, kind),
        )

    def differentiate(
        self, operands: Operands, attributes: Attributes, needs: Sequence[bool], form: Form
    ) -> Backward:
        if _has_8_bits(attributes[1]):
            return _refuse_outputs(operands, 1)
        op, rest = self._gradient, (attributes[0], operands[0].dtype)
        formula: Formula = functools.partial(_op_formulas.softmax_backward, self.name)

        def compute(ctx: Any, grads: Grads) -> Grads:
            if grads[0] is None:
                return [None]
            tensors = (grads[0], *ctx.saved_tensors)
            return op.call(tensors, rest) or formula(*tensors, *rest)

        return Backward(1, (len(operands),), None, compute)


RMS_NORM = _Norm("rms_norm")
LAYER_NORM = _Norm("layer_norm")
GROUP_NORM = _Norm("group_norm")
RMS_NORM_QUANTIZE = _QuantizedNorm()
SOFTMAX = _Softmax("softmax")
LOG_SOFTMAX = _Softmax("log_softmax")
