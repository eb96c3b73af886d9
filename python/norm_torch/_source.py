"""A parsed program, and the results that it would give for inputs whose sizes may be symbols."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _native
from ._layouts import Layout
from ._types import SIGNED, ArgumentError

# The values of NormSizeOp.
_CONSTANT, _DIMENSION, _SCALAR = range(3)
_BINARY: dict[int, Callable[[Any, Any], Any]] = {
    3: operator.add,
    4: operator.sub,
    5: operator.mul,
    6: operator.floordiv,
    7: torch.sym_min,
    8: torch.sym_max,
}


class Parameter(NamedTuple):
    name: str
    dtype: torch.dtype
    sizes: tuple[int, ...] | None  # The step that gives each; None for a scalar.
    overwrites: int  # The position of an input, or -1.


class Program:
    """One function of an MLIR source, parsed and verified."""

    def __init__(self, source: bytes, source_name: str, function: str | None = None) -> None:
        self.handle, self.name, self.signature = _native.parse(source, source_name, function)
        fields, count, steps = _native.describe(self.handle)
        parameters = tuple(Parameter(*each) for each in fields)
        self.inputs, self.results, self._steps = parameters[:count], parameters[count:], (*steps,)

    def _take_steps(self, inputs: Sequence[Any]) -> list[Any]:
        values: list[Any] = []
        for op, left, right in self._steps:
            if op == _CONSTANT:
                values.append(left)
            elif op == _DIMENSION:
                values.append(inputs[left].size(right))
            elif op == _SCALAR:
                values.append(inputs[left])
            else:
                values.append(_BINARY[op](values[left], values[right]))
        return values

    def _require(self, holds: Any, parameter: Parameter, tensor: Tensor) -> None:
        def describe() -> str:
            found = f"{tensor.dtype} of shape {list(tensor.shape)}"
            return f"'{parameter.name}' is {found}, which does not fit {self.signature}"

        torch._check_with(ArgumentError, holds, describe)

    def check(self, inputs: Sequence[Any]) -> None:
        pairs = zip(self.inputs, inputs, strict=True)
        tensors = [(p, p.sizes, tensor) for p, tensor in pairs if p.sizes is not None]
        for parameter, steps, tensor in tensors:
            same_type = SIGNED.get(tensor.dtype, tensor.dtype) == parameter.dtype
            self._require(same_type and tensor.dim() == len(steps), parameter, tensor)
        values = self._take_steps(inputs)
        for parameter, steps, tensor in tensors:
            for step, size in zip(steps, tensor.shape, strict=True):
                self._require(size == values[step], parameter, tensor)

    def make_results(self, inputs: Sequence[Any], layouts: Mapping[str, Layout]) -> list[Tensor]:
        """Those that a launch would fill. One that is written in place is the input itself."""
        values = self._take_steps(inputs)
        first = next(value for value in inputs if isinstance(value, Tensor))

        def make(result: Parameter) -> Tensor:
            if result.overwrites >= 0:
                return inputs[result.overwrites]
            if result.name in layouts:
                return layouts[result.name](first, result.dtype)
            return first.new_empty(
                [values[step] for step in result.sizes or ()], dtype=result.dtype
            )

        return [make(result) for result in self.results]
