"""What a function reads besides its arguments: globals, its closure, and the state of objects."""

import functools
import types
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ._torch import module_state

Reader = Callable[[], Any]
PLAIN = (type(None), bool, int, float, str, torch.dtype)
_MAX_ITEMS = 256


def _is_constant(value: Any) -> bool:
    return type(value) in PLAIN or (
        type(value) in (tuple, torch.Size) and all(map(_is_constant, value))
    )


def _names(code: types.CodeType) -> set[str]:
    inner = [_names(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    return set(code.co_names).union(*inner)


def _is_library(function: types.FunctionType) -> bool:
    return (function.__module__ or "").partition(".")[0] in ("torch", "norm_torch", "numpy")


class Surroundings:
    """Readers of the tensors, and of the values that a trace holds as constants."""

    def __init__(self, *roots: Any) -> None:
        self.tensors: list[Reader] = []
        self.constants: list[Reader] = []
        self._seen: set[int] = set()
        self._names: set[str] = set()
        for root in roots:
            self._enter(root)

    def _watch(self, read: Reader) -> None:
        try:
            value = read()
        except ValueError:  # A cell that is still empty.
            return
        if type(value) in (Tensor, nn.Parameter):
            self.tensors.append(read)
        elif _is_constant(value):
            self.constants.append(read)
        else:
            self.constants += [read] * isinstance(value, nn.Module)
            self._enter(value)

    def _watch_items(self, items: dict[Any, Any], names: Any) -> None:
        for name in names:
            self._watch(functools.partial(items.get, name))

    def _enter(self, value: Any) -> None:
        if id(value) in self._seen or isinstance(value, (type, types.ModuleType, Tensor)):
            return
        self._seen.add(id(value))
        if isinstance(value, types.MethodType):
            self._enter(value.__func__)
            self._enter(value.__self__)
        elif isinstance(value, functools.partial):
            for part in (value.func, *value.args, value.keywords):
                self._enter(part)
        elif isinstance(value, types.FunctionType):
            self._enter_function(value)
        elif isinstance(value, nn.Module):
            self._enter_module(value)
        elif isinstance(value, (list, tuple)) and len(value) <= _MAX_ITEMS:
            for i in range(len(value)):
                self._watch(lambda i=i: value[i] if i < len(value) else None)  # type: ignore[misc]
        elif isinstance(value, dict) and len(value) <= _MAX_ITEMS:
            self._watch_items(value, list(value))
        elif isinstance(state := getattr(value, "__dict__", None), dict):
            self._enter(state.get("__wrapped__") or getattr(type(value), "__call__", None))  # noqa: B004
            self._watch_items(state, [name for name in state if name in self._names])

    def _enter_function(self, function: types.FunctionType) -> None:
        if _is_library(function):
            return
        names = _names(function.__code__)
        self._names |= names
        self._watch_items(function.__globals__, sorted(names & function.__globals__.keys()))
        for cell in function.__closure__ or ():
            self._watch(functools.partial(getattr, cell, "cell_contents"))

    def _enter_module(self, module: nn.Module) -> None:
        self._enter(type(module).forward)
        self._watch_items(vars(module), [name for name in vars(module) if not name.startswith("_")])
        for items in module_state(module):
            self._watch_items(items, list(items))
