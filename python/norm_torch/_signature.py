"""Reads a program's signature, so that tracing can work out results from symbolic sizes."""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ._types import DTYPES, ArgumentError

_PARAMETER = re.compile(r"([\w.$]+)\s*:\s*(\w+)\s*(?:\[(.*?)\])?(?:\s*in\s+([\w.$]+))?")
_NAME = re.compile(r"\b[A-Za-z_]\w*")

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
}
# Every name gets a leading underscore, since a signature's may be Python's keywords.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "_cdiv": lambda a, b: (a + b - 1) // b,
    "_min": torch.sym_min,
    "_max": torch.sym_max,
    "_size": lambda tensor, dim: tensor.size(dim),
    "_stride": lambda tensor, dim: tensor.stride(dim),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    dtype: torch.dtype
    sizes: tuple[ast.expr, ...] | None  # None for a scalar.
    overwrites: str | None


def _parse_parameters(text: str) -> list[Parameter]:
    parameters = []
    for match in _PARAMETER.finditer(text):
        name, element, sizes, overwrites = match.groups()
        trees = None
        if sizes is not None:
            listed = ast.parse("[" + _NAME.sub(r"_\g<0>", sizes) + "]", mode="eval").body
            assert isinstance(listed, ast.List)
            trees = tuple(listed.elts)
        parameters.append(Parameter(name, DTYPES[element], trees, overwrites))
    return parameters


def _evaluate(tree: ast.expr, names: dict[str, Any]) -> Any:
    match tree:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return names[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand, names)
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](_evaluate(left, names), _evaluate(right, names))
        case ast.Call(ast.Name(name), operands) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*(_evaluate(operand, names) for operand in operands))
    raise ArgumentError(f"the size {ast.unparse(tree)} cannot be traced")


class Signature:
    def __init__(self, text: str) -> None:
        self.text = text
        inputs, _, results = text.partition("->")
        self.inputs = _parse_parameters(inputs)
        self.results = _parse_parameters(results)

    def _bind(self, inputs: Sequence[Any]) -> dict[str, Any]:
        names = {f"_{p.name}": value for p, value in zip(self.inputs, inputs, strict=True)}
        for parameter, value in zip(self.inputs, inputs, strict=True):
            if parameter.sizes is None:
                continue
            if value.dtype != parameter.dtype or value.dim() != len(parameter.sizes):
                raise ArgumentError(
                    f"{parameter.name} is {value.dtype} of rank {value.dim()}, "
                    f"which does not fit {self.text}"
                )
            for tree, size in zip(parameter.sizes, value.shape, strict=True):
                if isinstance(tree, ast.Name):
                    names.setdefault(tree.id, size)
        return names

    def empty_results(self, inputs: Sequence[Any]) -> list[torch.Tensor]:
        """The results that a call would allocate, which leaves out those written in place."""
        names = self._bind(inputs)
        model = next(value for value in inputs if isinstance(value, torch.Tensor))
        return [
            model.new_empty([_evaluate(size, names) for size in p.sizes or ()], dtype=p.dtype)
            for p in self.results
            if p.overwrites is None
        ]
