"""A parsed program, and the results that it would give for inputs whose sizes may be symbols."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _native
from ._layouts import Layout
from ._torch import check_with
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
    is_paired: bool  # One of PyTorch's elements holds two neighbours along the last dimension.

    def takes(self, dtype: torch.dtype) -> bool:
        signed = SIGNED.get(dtype, dtype)
        return signed == self.dtype or (self.is_paired and signed == torch.int8)

    def measure(self, tensor: Tensor, dim: int) -> Any:
        """The program's size of the tensor."""
        size = tensor.size(dim)
        return 2 * size if self.is_paired and dim == tensor.dim() - 1 else size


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
                values.append(self.inputs[left].measure(inputs[left], right))
            elif op == _SCALAR:
                values.append(inputs[left])
            else:
                values.append(_BINARY[op](values[left], values[right]))
        return values

    def _require(self, holds: Any, parameter: Parameter, tensor: Tensor) -> None:
        def describe() -> str:
            found = f"{tensor.dtype} of shape {list(tensor.shape)}"
            return f"'{parameter.name}' is {found}, which does not fit {self.signature}"

        check_with(ArgumentError, holds, describe)

    def check(self, inputs: Sequence[Any]) -> None:
        pairs = zip(self.inputs, inputs, strict=True)
        tensors = [(p, p.sizes, tensor) for p, tensor in pairs if p.sizes is not None]
        for parameter, steps, tensor in tensors:
            fits = parameter.takes(tensor.dtype) and tensor.dim() == len(steps)
            self._require(fits, parameter, tensor)
        values = self._take_steps(inputs)
        for parameter, steps, tensor in tensors:
            for dim, step in enumerate(steps):
                self._require(parameter.measure(tensor, dim) == values[step], parameter, tensor)

    def make_results(self, inputs: Sequence[Any], layouts: Mapping[str, Layout]) -> list[Tensor]:
        """Those that a launch would fill. One that is written in place is the input itself."""
        values = self._take_steps(inputs)
        first = next(value for value in inputs if isinstance(value, Tensor))

        def make(result: Parameter) -> Tensor:
            if result.overwrites >= 0:
                return inputs[result.overwrites]
            if result.name in layouts:
                return layouts[result.name](first, result.dtype)
            sizes = [values[step] for step in result.sizes or ()]
            if result.is_paired:
                sizes[-1] //= 2
            return first.new_empty(sizes, dtype=result.dtype)

        return [make(result) for result in self.results]
