"""Errors for arguments of the wrong kind. They are looked for only off the fast path."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import is_tensor_like

# A kind, as an op's schema writes it, and a name.
Parameters = Sequence[tuple[str, str]]


def _is_integer(value: Any) -> bool:
    return isinstance(value, (numbers.Integral, torch.SymInt))


def _is_number(value: Any) -> bool:
    return isinstance(value, (numbers.Real, torch.SymInt, torch.SymFloat))


def _is_dense(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_nested


# The first two are for programs. PyTorch's own functions also take a tensor for a number.
_KINDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "dense": ("a dense tensor", _is_dense),
    "number": ("a number", _is_number),
    "Tensor": ("a tensor", is_tensor_like),
    "float": ("a number", lambda value: _is_number(value) or is_tensor_like(value)),
    "int": ("an integer", _is_integer),
    "SymInt[]": ("integers", lambda values: all(map(_is_integer, values))),
    "bool": ("a bool", lambda value: value in (False, True)),
    "str": ("a string", lambda value: isinstance(value, str)),
    "ScalarType": ("a torch.dtype", lambda value: isinstance(value, torch.dtype)),
}
# Where the functions' names differ from the schemas'.
_NAMES = {"shape": "normalized_shape", "groups": "num_groups", "group": "group_size"}


def parse(schema: str) -> Parameters:
    pairs = map(str.split, schema.split(","))
    return [(kind, _NAMES.get(name, name)) for kind, name in pairs]


def _describe(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        kind = "nested" if value.is_nested else str(value.layout).removeprefix("torch.")
        return f"a {kind} tensor"
    plain = value is None or isinstance(value, (numbers.Number, str, tuple))
    return f"{value!r:.60}" if plain else type(value).__name__


def check(parameters: Parameters, values: Sequence[Any]) -> None:
    for (kind, name), value in zip(parameters, values, strict=False):
        wanted, fits = _KINDS[kind.removesuffix("?")]
        if not (value is None and kind.endswith("?")) and not fits(value):
            raise TypeError(f"{name} must be {wanted}, not {_describe(value)}")


def not_a_tensor(name: str, value: Any) -> TypeError:
    return TypeError(f"{name} must be a tensor, not {_describe(value)}")
