"""A user's own program as a function on tensors.

Two ops serve every program, and carry its text, so a graph that holds one runs in any process.
"""

import base64
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from . import _checks, _gradient
from ._library import LIBRARY, Registered, has_tangent, wants_gradient
from ._native import launch, shortcut
from ._route import shortcut_under_default_device
from ._runtime import Kernel, Operands, check_tune_seconds
from ._source import Program
from ._torch import in_forward_mode
from ._types import ArgumentError, NormError

_TEXT, _BASE64 = range(2)


class _Request(NamedTuple):
    """What `compile` was given. These are the last arguments of both ops."""

    encoding: int
    source: str
    function: str | None
    schedule: str | None
    tune_seconds: float | None


_SHARED = (
    "SymInt[] integers, float[] reals, "
    "int encoding, str source, str? function, str? schedule, float? tune_seconds"
)


class CompiledFunction:
    """Takes a program's arguments in order, and gives its one result or a tuple of them.

    A result that is written in place is the argument itself.
    """

    def __init__(self, request: _Request) -> None:
        encoded = request.encoding == _BASE64
        source = base64.b64decode(request.source) if encoded else request.source.encode()
        self._program = program = Program(source, "<source>", request.function)
        self._request: tuple[Any, ...] = tuple(request)
        self.name, self.signature = program.name, program.signature
        self._kinds = tuple(
            ("Tensor" if p.sizes is not None else "float" if p.dtype.is_floating_point else "int")
            for p in program.inputs
        )
        kernel = Kernel(lambda _: program, self._check, {}, request.schedule, request.tune_seconds)
        self._tables = {None: kernel.table}
        self._overwritten = tuple(p.overwrites for p in program.results if p.overwrites >= 0)

    def _sibling(self, source: str, suffix: str) -> "CompiledFunction":
        """The forward or the backward. Only the first has the schedule that was pinned."""
        request = _Request(*self._request)
        schedule = request.schedule if suffix == "forward" else None
        return _find(_TEXT, source, f"{self.name}_{suffix}", schedule, request.tune_seconds)

    def _check(self, arguments: Operands) -> bool:
        if len(arguments) != len(self._kinds):
            counts = f"expected {len(self._kinds)} arguments, but got {len(arguments)}"
            raise TypeError(f"{counts}, for {self.signature}")
        kinds = ["dense" if kind == "Tensor" else "number" for kind in self._kinds]
        _checks.check([(kinds[i], p.name) for i, p in enumerate(self._program.inputs)], arguments)
        if "Tensor" not in self._kinds:
            raise TypeError("no operand is a tensor, so the device is not known")
        return True

    def _split(self, arguments: Operands, without: Sequence[int]) -> list[list[Any]]:
        """The tensors, the integers and the reals."""
        lists: dict[str, list[Any]] = {"Tensor": [], "int": [], "float": []}
        for i, kind in enumerate(self._kinds):
            if i not in without:
                value = arguments[i]
                lists[kind].append(int(value) if isinstance(value, bool) else value)
        return list(lists.values())

    def _join(self, lists: Sequence[Sequence[Any]], known: dict[int, Tensor]) -> Operands:
        rest = dict(zip(("Tensor", "int", "float"), map(iter, lists), strict=True))
        return tuple(known[i] if i in known else next(rest[k]) for i, k in enumerate(self._kinds))

    def _launch(self, arguments: Operands, fresh: list[Tensor] | None = None) -> list[Tensor]:
        given = () if fresh is None else (fresh,)
        results = launch(self._tables[None], arguments, *given)
        assert results is not None, "a program has a plan for every tensor that has memory"
        return results

    def _dispatch(self, arguments: Operands) -> list[Tensor]:
        if self._overwritten and not wants_gradient(arguments):
            results = self._program.make_results(arguments, {})
            tensors, *numbers = self._split(arguments, self._overwritten)
            _PROGRAM_IN_PLACE.dispatch(tensors, results, *numbers, *self._request)
            return results
        results = _PROGRAM.dispatch(*self._split(arguments, ()), *self._request)
        # Through `copy_`, autograd learns what an overwritten tensor now depends on.
        return [
            results[i] if p.overwrites < 0 else arguments[p.overwrites].copy_(results[i])
            for i, p in enumerate(self._program.results)
        ]

    def __call__(self, *arguments: Any) -> Any:
        results = None
        if not is_dynamo_compiling():
            if not in_forward_mode():
                results = shortcut(self._tables, None, arguments)
            if results is None:
                self._check(arguments)
                results = shortcut_under_default_device(self._tables, None, arguments)
            if results is None and not torch.jit.is_tracing():
                self._program.check(arguments)
        if results is None:
            results = self._dispatch(arguments)
        else:
            for i in self._overwritten:
                torch.autograd.graph.increment_version(arguments[i])
        return results[0] if len(results) == 1 else tuple(results) or None

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, self._request

    def __repr__(self) -> str:
        return f"<norm_torch.CompiledFunction {self.name}{self.signature}>"


@functools.cache
def _find(*request: Any) -> CompiledFunction:
    return CompiledFunction(_Request(*request))


def _explain(arguments: Sequence[Any]) -> str:
    name = _find(*arguments[-len(_Request._fields) :]).name
    return f"the program {name} has no derivative in forward mode, or as norm::program_"


class _Program(Registered):
    """Gives every result in new memory, and changes no argument."""

    def __init__(self) -> None:
        super().__init__("program", f"(Tensor[] tensors, {_SHARED}) -> Tensor[]")
        torch.library.register_vmap(self.dispatch, self._map, lib=LIBRARY)

    def _prepare(self, arguments: Sequence[Any]) -> tuple[CompiledFunction, Operands]:
        function = _find(*arguments[3:])
        inputs = function._join(arguments[:3], {})
        copies = {i: inputs[i].clone() for i in function._overwritten}
        return function, tuple(copies.get(i, value) for i, value in enumerate(inputs))

    def run(self, *arguments: Any) -> list[Tensor]:
        function, inputs = self._prepare(arguments)
        return function._launch(inputs)

    def trace(self, *arguments: Any) -> list[Tensor]:
        function, inputs = self._prepare(arguments)
        function._program.check(inputs)
        return function._program.make_results(inputs, {})

    def explain(self, arguments: Sequence[Any]) -> str:
        return _explain(arguments)

    def autograd(self, keys: Any, *arguments: Any) -> Any:
        if not wants_gradient(arguments) or has_tangent(arguments):
            return super().autograd(keys, *arguments)

        def launch(function: CompiledFunction, inputs: Operands) -> list[Tensor]:
            return self.record(keys, *function._split(inputs, ()), *function._request)

        function = _find(*arguments[3:])
        return _gradient.record(function, function._join(arguments[:3], {}), launch)

    def _map(self, info: Any, dims: Sequence[Any], tensors: list[Tensor], *rest: Any) -> Any:
        """torch.vmap runs the program once for each entry of the batch."""
        if not info.batch_size:
            raise ArgumentError("torch.vmap cannot run a program on an empty batch")
        pairs = list(zip(tensors, dims[0], strict=True))
        calls = [
            self.dispatch([t if d is None else t.select(d, i) for t, d in pairs], *rest)
            for i in range(info.batch_size)
        ]
        results = [torch.stack(entries) for entries in zip(*calls, strict=True)]
        return results, [0] * len(results)


class _ProgramInPlace(Registered):
    """Fills `results`. The arguments that they overwrite are not among `tensors`."""

    def __init__(self) -> None:
        super().__init__("program_", f"(Tensor[] tensors, Tensor(a!)[] results, {_SHARED}) -> ()")

    def _prepare(self, arguments: Sequence[Any]) -> tuple[CompiledFunction, Operands, list[Tensor]]:
        tensors, results, integers, reals, *request = arguments
        function = _find(*request)
        pairs = list(zip(function._program.results, results, strict=True))
        overwritten = {p.overwrites: result for p, result in pairs if p.overwrites >= 0}
        fresh = [result for p, result in pairs if p.overwrites < 0]
        return function, function._join((tensors, integers, reals), overwritten), fresh

    def run(self, *arguments: Any) -> None:
        function, inputs, fresh = self._prepare(arguments)
        torch.autograd.graph.increment_version(function._launch(inputs, fresh))

    def trace(self, *arguments: Any) -> None:
        function, inputs, _ = self._prepare(arguments)
        function._program.check(inputs)

    def explain(self, arguments: Sequence[Any]) -> str:
        return _explain(arguments)

    def autograd(self, keys: Any, *arguments: Any) -> None:
        if wants_gradient(arguments):
            raise NormError(self.explain(arguments))
        super().autograd(keys, *arguments)


_PROGRAM = _Program()
_PROGRAM_IN_PLACE = _ProgramInPlace()


def compile(
    source: str | bytes,
    function: str | None = None,
    *,
    schedule: str | None = None,
    tune_seconds: float | None = None,
) -> CompiledFunction:
    """Turns MLIR text or bytecode, of row programs or tile kernels, into a function on tensors.

    The source is verified now, and kernels are compiled when calls need them. `function` chooses
    among several, and `schedule` pins fields, such as "kind=resident,threads=128". `tune_seconds`
    replaces that setting of `configure` for this function.
    """
    if not isinstance(source, (str, bytes)):
        raise TypeError(f"source must be MLIR text or bytecode, not {type(source).__name__}")
    if tune_seconds is not None:
        check_tune_seconds(tune_seconds)
        tune_seconds = float(tune_seconds)
    if isinstance(source, str):
        return _find(_TEXT, source, function, schedule, tune_seconds)
    return _find(_BASE64, base64.b64encode(source).decode(), function, schedule, tune_seconds)
