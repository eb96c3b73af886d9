"""A user's own program as a function on tensors."""

import hashlib
import re
import threading
from typing import Any

import torch
from torch import Tensor

from ._ops import DIRECT, choose_route
from ._runtime import Kernel, Program
from ._signature import Parameter


def _schema_type(index: int, parameter: Parameter, overwritten: bool) -> str:
    if parameter.sizes is not None:
        return f"Tensor(a{index}!)" if overwritten else "Tensor"
    return "float" if parameter.dtype.is_floating_point else "SymInt"


class CompiledFunction:
    """Takes a program's arguments in order, and gives its one result or a tuple of them.

    A result that is written in place is the argument itself.
    """

    def __init__(self, program: Program, schedule: str | None, digest: str) -> None:
        self.name = program.name
        self.signature = program.signature.text
        self._signature = program.signature
        self._kernel = Kernel(lambda operands: program, schedule)
        positions = {p.name: i for i, p in enumerate(self._signature.inputs)}
        self._sources = tuple(positions.get(p.overwrites or "") for p in self._signature.results)
        self._overwritten = tuple(i for i in self._sources if i is not None)
        self._op = self._register(re.sub(r"\W", "_", f"compiled_{self.name}_{digest}"))

    def _register(self, name: str) -> Any:
        inputs = ", ".join(
            f"{_schema_type(i, parameter, i in self._overwritten)} arg{i}"
            for i, parameter in enumerate(self._signature.inputs)
        )
        results = ", ".join("Tensor" for source in self._sources if source is None)
        definition = torch.library.custom_op(
            f"norm::{name}",
            self._run,
            mutates_args=[f"arg{i}" for i in self._overwritten],
            schema=f"({inputs}) -> ({results})",
        )
        definition.register_fake(self._trace)
        return getattr(torch.ops.norm, name).default

    @staticmethod
    def _pack(results: list[Tensor]) -> Any:
        if len(results) == 1:
            return results[0]
        return tuple(results) or None

    def _run(self, *arguments: Any) -> Any:
        results = zip(self._kernel.launch(arguments), self._sources, strict=True)
        return self._pack([result for result, source in results if source is None])

    def _trace(self, *arguments: Any) -> Any:
        return self._pack(self._signature.empty_results(arguments))

    def _dispatch(self, arguments: tuple[Any, ...]) -> list[Tensor]:
        if torch.is_grad_enabled() and any(arguments[i].requires_grad for i in self._overwritten):
            raise RuntimeError(f"{self.name} cannot overwrite a tensor that requires a gradient")
        packed = self._op(*arguments)
        fresh = [packed] if isinstance(packed, Tensor) else list(packed or ())
        return [fresh.pop(0) if i is None else arguments[i] for i in self._sources]

    def __call__(self, *arguments: Tensor | float) -> Any:
        if choose_route(arguments) != DIRECT:
            return self._pack(self._dispatch(arguments))
        results = self._kernel.launch(arguments)
        for i in self._overwritten:
            torch.autograd.graph.increment_version(torch.as_tensor(arguments[i]))
        return self._pack(results)

    def __repr__(self) -> str:
        return f"<norm_torch.CompiledFunction {self.name}{self.signature}>"


# An op's name can be registered only once, so equal requests share one function.
_compiled: dict[str, CompiledFunction] = {}
_lock = threading.Lock()


def compile(
    source: str | bytes, function: str | None = None, *, schedule: str | None = None
) -> CompiledFunction:
    """Turns MLIR text or bytecode, of row programs or tile kernels, into a function on tensors.

    The source is verified now, and kernels are compiled when calls need them. `function` chooses
    among several, and `schedule` pins fields, such as "kind=resident,threads=128".
    """
    if not isinstance(source, (str, bytes)):
        raise TypeError(f"source must be MLIR text or bytecode, not {type(source).__name__}")
    data = source.encode() if isinstance(source, str) else source
    digest = hashlib.sha256(repr((function, schedule)).encode() + data).hexdigest()[:16]
    with _lock:
        if digest not in _compiled:
            program = Program(data, "<source>", function)
            _compiled[digest] = CompiledFunction(program, schedule, digest)
        return _compiled[digest]
