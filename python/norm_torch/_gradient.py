"""The derived backward of a user's program, and what a call keeps for it."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from . import _native
from ._library import refused
from ._runtime import Operands
from ._source import Program
from ._types import QUANTIZED_GRADIENT, CompileError

# The values of NormLinkKind.
_VALUE, _SIZES, _RESULT_GRADIENT, _ARGUMENT_GRADIENT = range(4)


class Function(Hashable, Protocol):
    """What is needed here of a CompiledFunction."""

    name: str
    _program: Program

    def _sibling(self, source: str, suffix: str) -> "Function": ...
    def __call__(self, *arguments: Any) -> Any: ...


class Derived(NamedTuple):
    forward: Function
    backward: Function
    # For each parameter of the backward: its kind, and a position among those of the forward.
    links: tuple[tuple[int, int], ...]

    def reads(self) -> set[int]:
        return {position for kind, position in self.links if kind == _VALUE}


@functools.cache
def _derive(function: Function, chosen: frozenset[int], saves_nothing: bool) -> Derived | str:
    """For the parameters at these positions; or why there is none."""
    program = function._program
    flags = bytes(i in chosen for i in range(len(program.inputs) + len(program.results)))
    try:
        source, links = _native.differentiate(program.handle, flags, saves_nothing)
    except CompileError as error:
        return f"the program {function.name} has no derivative: {error}"
    forward, backward = (function._sibling(source, suffix) for suffix in ("forward", "backward"))
    return Derived(forward, backward, tuple(links))


def _is_wide_float(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point and dtype.itemsize > 1


def _stand_in(model: Tensor, shape: Sequence[Any], dtype: torch.dtype) -> Tensor:
    return model.new_zeros((), dtype=dtype).expand(shape)


class _Record(torch.autograd.Function):
    """Its outputs include the saved statistics, so that a second derivative reaches the inputs."""

    @staticmethod
    def forward(ctx: Any, function: Function, launch: Any, *inputs: Any) -> tuple[Tensor, ...]:
        ctx.set_materialize_grads(False)
        ctx.wanted = frozenset(i for i, needs in enumerate(ctx.needs_input_grad[2:]) if needs)
        dtypes = enumerate((p.dtype for p in function._program.results), len(inputs))
        ctx.floats = frozenset(i for i, dtype in dtypes if _is_wide_float(dtype))
        derived = _derive(function, ctx.wanted | ctx.floats, False)
        ctx.derived = derived if isinstance(derived, Derived) else None
        # If only some results have a derivative, the backward finds out whether it needs others.
        ctx.function = ctx.derived.forward if ctx.derived else function
        values = (*inputs, *launch(ctx.function, inputs))
        overwritten = {p.overwrites for p in function._program.results}
        kept = ctx.derived.reads() if ctx.derived else set(range(len(inputs))) - overwritten
        # A pair of 4-bit elements cannot be repeated.
        kept |= {i for i, p in enumerate(function._program.inputs) if p.is_paired}
        ctx.kept = sorted(i for i in kept if isinstance(values[i], Tensor))
        ctx.save_for_backward(*(values[i] for i in ctx.kept))
        ctx.outlines = [(v.shape, v.dtype) if isinstance(v, Tensor) else v for v in values]
        return values[len(inputs) :]

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        count = len(ctx.outlines) - len(grads)
        brought = {i: grad for i, grad in enumerate(grads, count) if grad is not None}
        if not brought:
            return (None,) * (2 + count)
        values = {i: v for i, v in enumerate(ctx.outlines) if not isinstance(v, tuple)}
        values |= zip(ctx.kept, ctx.saved_tensors, strict=True)
        model = next(iter(brought.values()))
        derived = _choose(ctx, frozenset(brought), set(values))
        if isinstance(derived, str):
            outlines = [ctx.outlines[i] if i in ctx.wanted else None for i in range(count)]
            return None, None, *refused(outlines, model, derived)
        arguments, targets = [], []
        for kind, position in derived.links:
            known = brought if kind == _RESULT_GRADIENT else values
            if kind == _ARGUMENT_GRADIENT:
                targets.append(position)
            elif position in known:
                value = known[position]
                is_read = kind != _SIZES or not isinstance(value, Tensor)
                arguments.append(value if is_read else value.detach())
            else:
                arguments.append(_stand_in(model, *ctx.outlines[position]))
        results = derived.backward(*arguments)
        found = dict(zip(targets, results if len(targets) > 1 else [results], strict=True))
        return None, None, *(found.get(i) for i in range(count))


def _choose(ctx: Any, brought: frozenset[int], known: set[int]) -> Derived | str:
    """A backward for just the results that brought a gradient, which reads only what was kept."""
    if not all(_is_wide_float(ctx.outlines[i][1]) for i in brought):
        return QUANTIZED_GRADIENT
    if ctx.derived and brought == ctx.floats:
        return ctx.derived
    for saves_nothing in (False, True):
        derived = _derive(ctx.function, ctx.wanted | brought, saves_nothing)
        if isinstance(derived, str) or derived.reads() <= known:
            return derived
    if ctx.derived and brought <= ctx.floats:
        return ctx.derived  # The other results bring zeros.
    return f"this derivative of the program {ctx.function.name} needs an input that was not kept"


def record(
    function: Function, inputs: Operands, launch: Callable[[Any, Operands], list[Tensor]]
) -> list[Tensor]:
    """Runs a program's forward with `launch`, and gives autograd its backward."""
    return list(_Record.apply(function, launch, *inputs))[: len(function._program.results)]
