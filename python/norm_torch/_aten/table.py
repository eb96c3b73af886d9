"""What the table holds for each op."""

import enum
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from .writer import Unsupported

Function = TypeVar("Function", bound=Callable[..., Any])


class Kind(enum.Enum):
    VIEW = enum.auto()  # It shares its operand's memory.
    FILL = enum.auto()  # It reads no tensor's elements.
    ELEMENTWISE = enum.auto()
    ROWS = enum.auto()  # It combines elements along some axes.
    INDEXED = enum.auto()


class Rule(NamedTuple):
    """`write` takes a Writer and the op's arguments, with Values for tensors.

    What it gives is then converted and broadcast to the op's result, or to each of them.
    """

    write: Callable[..., Any]
    kind: Kind
    cost: int
    signature: inspect.Signature

    def apply(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            self.signature.bind(*arguments, **keywords)
        except TypeError:
            raise Unsupported("norm lacks this form of the op") from None
        return self.write(*arguments, **keywords)


# By an op's name, such as "add" or "prims.iota", or by one overload's, such as "view.dtype".
TABLE: dict[str, Rule] = {}


def rule(names: str, kind: Kind, cost: int = 1) -> Callable[[Function], Function]:
    def register(write: Function) -> Function:
        TABLE.update(
            dict.fromkeys(names.split(), Rule(write, kind, cost, inspect.signature(write)))
        )
        return write

    return register


def find_rule(target: Any) -> Rule | None:
    name = str(target).removeprefix("aten.")
    return TABLE.get(name) or TABLE.get(name.rpartition(".")[0])
