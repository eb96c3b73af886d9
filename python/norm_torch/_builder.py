"""Writes a row program as MLIR text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from ._types import ELEMENTS, ArgumentError

Sizes = tuple[int | None, ...]  # None is a dynamic size.


@dataclass(frozen=True)
class Value:
    name: str
    dtype: torch.dtype
    sizes: Sizes | None  # None for a scalar.

    def __str__(self) -> str:
        return f"%{self.name}"

    @property
    def type(self) -> str:
        if self.dtype not in ELEMENTS:
            raise ArgumentError(f"norm has no element type for {self.dtype}")
        if self.sizes is None:
            return ELEMENTS[self.dtype]
        sizes = "".join("?x" if size is None else f"{size}x" for size in self.sizes)
        return f"tensor<{sizes}{ELEMENTS[self.dtype]}>"


def clauses(**values: Value | None) -> str:
    """`weight(%w : type)` for each value that is there."""
    return " ".join(f"{key}({v} : {v.type})" for key, v in values.items() if v is not None)


class Builder:
    def __init__(self, name: str) -> None:
        self._name = name
        self._arguments: list[Value] = []
        self._lines: list[str] = []
        self._count = 0

    def argument(self, name: str, dtype: torch.dtype, sizes: Sizes | None) -> Value:
        self._arguments.append(Value(name, dtype, sizes))
        return self._arguments[-1]

    def tensor(self, name: str, tensor: torch.Tensor, sizes: Sizes) -> Value:
        if not isinstance(tensor, torch.Tensor) or not tensor.dtype.is_floating_point:
            found = getattr(tensor, "dtype", type(tensor).__name__)
            raise TypeError(f"{name} must be a floating-point tensor, not {found}")
        return self.argument(name, tensor.dtype, sizes)

    def optional(self, name: str, tensor: torch.Tensor | None, sizes: Sizes) -> Value | None:
        return None if tensor is None else self.tensor(name, tensor, sizes)

    def fresh(self, dtype: torch.dtype, sizes: Sizes | None) -> Value:
        self._count += 1
        return Value(f"v{self._count}", dtype, sizes)

    def emit(self, results: Sequence[Value], text: str) -> None:
        self._lines.append(f"  {', '.join(map(str, results))} = {text}")

    def emit_named(self, text: str, first: Value | None, named: dict[str, Value]) -> None:
        """Ends an op with `-> type mean(type) rstd(type)`."""
        results = [first] if first else []
        types = [v.type for v in results] + [f"{key}({v.type})" for key, v in named.items()]
        self.emit([*results, *named.values()], f"{text} -> {' '.join(types)}")

    def cast(self, value: Value, dtype: torch.dtype) -> Value:
        if value.dtype == dtype:
            return value
        if value.dtype.itemsize == dtype.itemsize:
            value = self.cast(value, torch.float32)
        result = self.fresh(dtype, value.sizes)
        op = "extf" if dtype.itemsize > value.dtype.itemsize else "truncf"
        self.emit([result], f"arith.{op} {value} : {value.type} to {result.type}")
        return result

    def binary(self, op: str, left: Value, right: Value) -> Value:
        """Computes in the promoted type, as PyTorch does."""
        dtype = torch.promote_types(left.dtype, right.dtype)
        left, right = self.cast(left, dtype), self.cast(right, dtype)
        result = self.fresh(dtype, left.sizes)
        self.emit([result], f"arith.{op} {left}, {right} : {result.type}")
        return result

    def broadcast(self, value: Value, like: Value) -> Value:
        result = self.fresh(value.dtype, like.sizes)
        types = f"{value.type}, {like.type} -> {result.type}"
        self.emit([result], f"norm.broadcast {value} like {like} : {types}")
        return result

    def one_plus(self, value: Value) -> Value:
        one = self.fresh(torch.promote_types(value.dtype, torch.float32), None)
        self.emit([one], f"arith.constant 1.0 : {one.type}")
        return self.binary("addf", self.broadcast(one, value), value)

    def finish(self, **results: Value | None) -> str:
        def named(value: Value) -> str:
            return f'{value.type} {{norm.name = "{value.name}"}}'

        present = {name: value for name, value in results.items() if value is not None}
        arguments = ", ".join(f"{value}: {named(value)}" for value in self._arguments)
        types = ", ".join(named(replace(value, name=name)) for name, value in present.items())
        values = ", ".join(map(str, present.values()))
        return "\n".join(
            [
                f"func.func @{self._name}({arguments})\n    -> ({types}) {{",
                *self._lines,
                f"  return {values} : {', '.join(value.type for value in present.values())}",
                "}\n",
            ]
        )
