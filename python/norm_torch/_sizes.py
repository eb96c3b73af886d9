"""The symbolic sizes of a graph, and nodes that compute them from its inputs."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node

from ._aten import Size, size_of

aten = torch.ops.aten
_QUERIES = (aten.sym_size.int, aten.sym_numel.default, aten.sym_stride.int)
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Max": torch.sym_max,
    "Min": torch.sym_min,
}


def value_of(node: Any) -> Any:
    """The fake tensor or the symbolic number that a node gave when it was traced."""
    return node.meta.get("val") if isinstance(node, Node) else node


def hint(size: Any) -> int:
    """Its value in the traced call. A size that depends on data has none."""
    return size if isinstance(size, int) else int(size.node.hint or 0)


def count_elements(value: Any) -> int:
    if isinstance(value, (tuple, list)):
        return max(map(count_elements, value), default=0)
    return math.prod(map(hint, value.shape)) if isinstance(value, Tensor) else 0


def order_of(tensor: Tensor) -> tuple[int, ...]:
    """Its dimensions, from the outermost in memory."""
    keys = [(-hint(s), hint(n) == 1) for s, n in zip(tensor.stride(), tensor.shape, strict=True)]
    return tuple(sorted(range(tensor.dim()), key=keys.__getitem__))


def is_dense(tensor: Tensor) -> bool:
    pairs = sorted((hint(s), hint(n)) for s, n in zip(tensor.stride(), tensor.shape, strict=True))
    span = 1
    for stride, size in pairs:
        if size > 1 and stride != span:
            return False
        span *= size
    return True


def _terms(size: Size) -> tuple[Callable[[Any, Any], Any] | None, Any]:
    if size.is_Pow and size.exp.is_Integer and size.exp > 0:
        return operator.mul, [size.base] * int(size.exp)
    return _OPERATORS.get(type(size).__name__), size.args


class Sizes:
    """New nodes go right behind the placeholders."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._made: set[Node] = set()
        self._nodes: dict[Size, Node] = {}
        self._dimensions: dict[Size, tuple[Node, int]] = {}
        for node in graph.find_nodes(op="placeholder"):
            self._last, value = node, value_of(node)
            if isinstance(value, torch.SymInt):
                self._nodes.setdefault(size_of(value), node)
            elif isinstance(value, Tensor) and not value.is_nested:
                for d, size in enumerate(value.shape):
                    self._dimensions.setdefault(size_of(size), (node, d))

    def knows(self, size: Size) -> bool:
        if (
            isinstance(size, int)
            or size.is_Integer
            or size in self._nodes
            or size in self._dimensions
        ):
            return True
        combine, terms = _terms(size)
        return combine is not None and all(map(self.knows, terms))

    def apply(self, function: Callable[..., Any], *operands: Any) -> Any:
        if not any(isinstance(operand, Node) for operand in operands):
            return function(*operands)
        with self._graph.inserting_after(self._last):
            self._last = self._graph.call_function(function, operands)
        self._made.add(self._last)
        values = list(map(value_of, operands))
        is_query = function is aten.sym_size.int
        self._last.meta["val"] = values[0].shape[values[1]] if is_query else function(*values)
        return self._last

    def made(self, node: Node) -> bool:
        return node in self._made

    def get(self, size: Size) -> Node | int:
        if isinstance(size, int) or size.is_Integer:
            return int(size)
        if size not in self._nodes:
            self._nodes[size] = self._compute(size)
        return self._nodes[size]

    def _compute(self, size: Size) -> Any:
        if size in self._dimensions:
            return self.apply(aten.sym_size.int, *self._dimensions[size])
        combine, terms = _terms(size)
        assert combine is not None, "only known sizes are asked for"
        return functools.reduce(functools.partial(self.apply, combine), list(map(self.get, terms)))

    def detach_queries(self) -> None:
        """Asking a tensor for its size would make that tensor real."""
        for node in list(self._graph.nodes):
            if node.target in _QUERIES and self.knows(size := size_of(value_of(node))):
                replace(node, self.get(size))


def replace(node: Node, new: Any) -> None:
    """In all its users, by a node or a constant."""

    def choose(operand: Node) -> Any:
        return new if operand is node else operand

    for user in list(node.users):
        user.args, user.kwargs = torch.fx.node.map_arg((user.args, user.kwargs), choose)
