"""Builds the text of a row program from array expressions, with their gradients.

    def layer(x: Value, w: Value) -> Results:
        return [(x * x.mean(-1) + w).to(BF16)]

    write(layer, [Tensor((8, 64)), Tensor((64,))])

The ops are those that PyTorch's decompositions give: arithmetic is in f32 and is rounded to the
wider operand's type, every broadcast is written out, and nothing is shared or simplified.
"""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

Shape = tuple[int, ...]

BF16, F16, F32, FP8, I1, I64 = "bf16", "f16", "f32", "f8E4M3FN", "i1", "i64"
BYTES = {I1: 1, FP8: 1, BF16: 2, F16: 2, F32: 4, I64: 8}
APPROXIMATED = {"divf", "exp", "exp2", "log", "log2", "sqrt", "rsqrt"}


@dataclass(frozen=True)
class Tensor:
    shape: Shape
    element: str = BF16

    def __str__(self) -> str:
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{self.element}>"


@dataclass
class Program:
    afn: bool
    values: list[Value] = field(default_factory=list)
    ops: dict[str, str] = field(default_factory=dict)

    def add(self, shape: Iterable[int], element: str, text: str) -> Value:
        """In the text, @ stands for the result's type."""
        value = Value(self, f"%{len(self.values)}", Tensor(tuple(shape), element))
        self.ops[value.name] = text.replace("@", str(value.type))
        return value

    def fit(self, value: Value | float, shape: Shape, element: str = F32) -> Value:
        if isinstance(value, Value):
            return value.to(element).broadcast(shape)
        (bits,) = struct.unpack("I", struct.pack("f", value))
        return self.add(shape, element, f"arith.constant dense<0x{bits:08X}> : @")


Pull = Callable[["Value"], "Value"]


class Value:
    def __init__(self, program: Program, name: str, type: Tensor) -> None:
        self.program, self.name, self.type = program, name, type
        self.shape, self.element = type.shape, type.element
        # For each operand, how its share of the gradient follows from this value's gradient.
        self.pulls: list[tuple[Value, Pull]] = []
        self.gradient: Value | None = None
        program.values.append(self)

    def derived(self, *pulls: tuple[Value | float, Pull]) -> Value:
        self.pulls = [(operand, pull) for operand, pull in pulls if isinstance(operand, Value)]
        return self

    def to(self, element: str) -> Value:
        if element == self.element:
            return self
        resize = "extf" if BYTES[element] > BYTES[self.element] else "truncf"
        text = f"arith.{'uitofp' if self.element == I1 else resize} {self.name} : {self.type} to @"
        return self.program.add(self.shape, element, text).derived((self, lambda g: g))

    def broadcast(self, shape: Shape) -> Value:
        if shape == self.shape:
            return self
        text = f"norm.broadcast {self.name} : {self.type} -> @"
        return self.program.add(shape, self.element, text).derived((self, lambda g: g))

    def reshape(self, *shape: int) -> Value:
        if shape == self.shape or not self.shape:
            return self.broadcast(shape)
        sizes = self.program.add([len(shape)], I64, f"arith.constant dense<{list(shape)}> : @")
        text = f"tensor.reshape {self.name}({sizes.name}) : ({self.type}, {sizes.type}) -> @"
        result = self.program.add(shape, self.element, text)
        return result.derived((self, lambda g: g.reshape(*self.shape)))

    def transpose(self, *order: int) -> Value:
        if list(order) == sorted(order):
            return self
        text = f"norm.transpose {self.name} permutation {list(order)} : {self.type} -> @"
        result = self.program.add([self.shape[axis] for axis in order], self.element, text)
        return result.derived((self, lambda g: g.transpose(*inverse(order))))

    def halves(self) -> tuple[Value, Value]:
        """Of the last axis."""
        shape = [*self.shape[:-1], self.shape[-1] // 2]
        rank = len(shape)

        def half(start: int) -> Value:
            place = f"{[0] * (rank - 1) + [start]} {shape} {[1] * rank}"
            text = f"tensor.extract_slice {self.name}{place} : {self.type} to @"
            return self.program.add(shape, self.element, text)

        low, high = half(0), half(shape[-1])
        return low.derived((self, lambda g: concat(g, high.gradient or g * 0))), high

    def reduce(self, kind: str, axes: Iterable[int], keep: bool = True) -> Value:
        reduced = sorted(axis % len(self.shape) for axis in axes)
        sizes = list(enumerate(self.shape))
        shape = [1 if d in reduced else size for d, size in sizes if keep or d not in reduced]
        wide = self.to(F32)
        text = f"norm.reduce {kind}({wide.name}) axes {reduced} : ({wide.type}) -> @"
        return self.program.add(shape, F32, text).to(self.element)

    def count(self, axes: Iterable[int]) -> int:
        return math.prod(self.shape[axis] for axis in axes)

    def sum(self, *axes: int) -> Value:
        return self.reduce("sum", axes).derived((self, lambda g: g.broadcast(self.shape)))

    def mean(self, *axes: int) -> Value:
        result = self.reduce("mean", axes)
        return result.derived((self, lambda g: g.broadcast(self.shape) / self.count(axes)))

    def __add__(self, other: Value | float) -> Value:
        return apply("arith.addf", self, other).derived((self, lambda g: g), (other, lambda g: g))

    def __sub__(self, other: Value | float) -> Value:
        return apply("arith.subf", self, other).derived((other, lambda g: -g), (self, lambda g: g))

    def __rsub__(self, other: float) -> Value:
        return apply("arith.subf", other, self).derived((self, lambda g: -g))

    def __mul__(self, other: Value | float) -> Value:
        result = apply("arith.mulf", self, other)
        return result.derived((other, lambda g: g * self), (self, lambda g: g * other))

    def __truediv__(self, other: Value | float) -> Value:
        result = apply("arith.divf", self, other)
        return result.derived((other, lambda g: -g * (result / other)), (self, lambda g: g / other))

    def __neg__(self) -> Value:
        return apply("arith.negf", self).derived((self, lambda g: -g))


Results = list[Value]
Layer = Callable[..., Results]


def inverse(order: Sequence[int]) -> Shape:
    return tuple(order.index(axis) for axis in range(len(order)))


def common_shape(values: Iterable[Value]) -> Shape:
    backwards = zip_longest(*(reversed(value.shape) for value in values), fillvalue=1)
    return tuple(max(sizes) for sizes in backwards)[::-1]


def apply(op: str, *operands: Value | float) -> Value:
    """An elementwise op on floats. No gradient passes it, unless the caller says how."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    program, shape = values[0].program, common_shape(values)
    names = ", ".join(program.fit(operand, shape).name for operand in operands)
    flags = " fastmath<afn>" if program.afn and op.split(".")[1] in APPROXIMATED else ""
    element = max((value.element for value in values), key=BYTES.__getitem__)
    return program.add(shape, F32, f"{op} {names}{flags} : @").to(element)


def compare(predicate: str, left: Value, right: Value | float) -> Value:
    """The predicate names its op too, as in "cmpf ole"."""
    shape = common_shape(value for value in (left, right) if isinstance(value, Value))
    a, b = (left.program.fit(value, shape, left.element) for value in (left, right))
    return left.program.add(shape, I1, f"arith.{predicate}, {a.name}, {b.name} : {a.type}")


def select(condition: Value, chosen: Value | float, other: Value | float) -> Value:
    a, b = (condition.program.fit(value, condition.shape) for value in (chosen, other))
    text = f"arith.select {condition.name}, {a.name}, {b.name} : {condition.type}, @"
    return condition.program.add(condition.shape, F32, text)


def concat(low: Value, high: Value) -> Value:
    """Joins two halves along the last axis."""
    operands = f"{low.name}, {high.name} : ({low.type}, {high.type})"
    text = f"tensor.concat dim({len(low.shape) - 1}) {operands} -> @"
    result = low.program.add([*low.shape[:-1], 2 * low.shape[-1]], low.element, text)
    return result.derived((low, lambda g: g.halves()[0]), (high, lambda g: g.halves()[1]))


def sum_to(gradient: Value, operand: Value) -> Value:
    """Undoes the broadcast and the promotion of an operand."""
    padded = (1,) * (len(gradient.shape) - len(operand.shape)) + operand.shape
    axes = [axis for axis, size in enumerate(padded) if size != gradient.shape[axis]]
    return (gradient.sum(*axes) if axes else gradient).reshape(*operand.shape).to(operand.element)


def backward(layer: Layer, count: int | None = None) -> Layer:
    """Takes the first result's gradient and the inputs, and gives those of `count` inputs."""

    def gradients(dy: Value, *inputs: Value) -> Results:
        layer(*inputs)[0].gradient = dy
        for value in dy.program.values[::-1]:
            for operand, pull in value.pulls:
                if value.gradient:
                    share = sum_to(pull(value.gradient), operand)
                    operand.gradient = operand.gradient + share if operand.gradient else share
        return [value.gradient for value in inputs[:count] if value.gradient]

    return gradients


def write(layer: Layer, inputs: Sequence[Tensor], afn: bool = True) -> str:
    program = Program(afn)
    arguments = [Value(program, f"%arg{index}", type) for index, type in enumerate(inputs)]
    results = layer(*arguments)
    types = ", ".join(str(result.type) for result in results)
    lines = [f"  return {', '.join(result.name for result in results)} : {types}", "}", ""]
    used = {result.name for result in results}
    for name, text in reversed(program.ops.items()):
        if name in used:
            used.update(re.findall(r"%\w+", text))
            lines.insert(0, f"  {name} = {text}")
    parameters = ", ".join(f"{value.name}: {value.type}" for value in arguments)
    return "\n".join([f"func.func @layer({parameters}) -> ({types}) {{", *lines])
