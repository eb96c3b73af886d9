"""Gathers, scatters and random numbers. An index out of range fails an assert."""

from collections.abc import Sequence
from typing import Any

import torch

from .table import Kind, rule
from .views import extract
from .writer import BOOL, F32, I32, I64, Shape, Unsupported, Value, Writer

_COST = 8


def _check(index: Value) -> Value:
    if index.dtype not in (I64, I32):
        raise Unsupported("it indexes with a mask")
    return index


def _listed(values: Sequence[Value]) -> tuple[str, str]:
    return ", ".join(map(str, values)), ", ".join(value.type for value in values)


def _indexed_shape(x: Value, indices: Sequence[Value], axes: Sequence[int]) -> Shape:
    rest = [size for d, size in enumerate(x.shape) if d not in axes]
    return (*rest[: axes[0]], *indices[0].shape, *rest[axes[0] :])


def _gather(w: Writer, x: Value, indices: Sequence[Value], axes: list[int]) -> Value:
    names, types = _listed(indices)
    text = f"norm.gather {x}[{names}] axes {axes} : {x.type}, {types} -> @"
    return w.op(x.dtype, _indexed_shape(x, indices, axes), text)


def _scatter(w: Writer, x: Value, values: Value, indices: Sequence[Value], clauses: str) -> Value:
    names, types = _listed(indices)
    text = f"norm.scatter {values} into {x}[{names}] {clauses} : {values.type} into @, {types}"
    return w.op(x.dtype, x.shape, text)


def _wrap(
    w: Writer, x: Value, indices: Sequence[Value | None]
) -> tuple[Value, list[Value], list[int]]:
    """As in NumPy, negative indices count from the end, and axes that are apart come first."""
    axes = [d for d, index in enumerate(indices) if index is not None]
    given = [_check(index).to(I64) for index in indices if index is not None]
    wrapped = [w.where(i < 0, i + x.shape[d], i) for d, i in zip(axes, given, strict=True)]
    if axes[-1] - axes[0] >= len(axes):
        x = w.permute(x, axes + [d for d in range(x.rank) if d not in axes])
        axes = list(range(len(axes)))
    return x, w.align(*wrapped), axes


@rule("index.Tensor _unsafe_index.Tensor", Kind.INDEXED, _COST)
def _index(w: Writer, x: Value, indices: Sequence[Value | None]) -> Value:
    return _gather(w, *_wrap(w, x, indices))


@rule("embedding", Kind.INDEXED, _COST)
def _embedding(w: Writer, table: Value, indices: Value, *_: Any, **__: Any) -> Value:
    return _gather(w, table, [_check(indices)], [0])


def _axis(x: Value, dim: int) -> int:
    if not x.rank:
        raise Unsupported("it indexes a tensor of rank 0")
    return dim % x.rank


@rule("index_select", Kind.INDEXED, _COST)
def _index_select(w: Writer, x: Value, dim: int, index: Value) -> Value:
    return w.reshape(_gather(w, x, [_check(index)], [_axis(x, dim)]), w.shape)


def _crop(w: Writer, x: Value, index: Value, but: int = -1) -> Value:
    """PyTorch lets a tensor be larger than its indices."""
    if x.rank != index.rank:
        raise Unsupported("its indices have another rank")
    for d in range(x.rank):
        x = x if d == but else extract(w, x, d, 0, index.shape[d])
    return x


@rule("gather", Kind.INDEXED, _COST)
def _gather_along(w: Writer, x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value:
    dim = _axis(x, dim)
    x = _crop(w, x, _check(index), dim)
    text = f"norm.gather {x}[{index}] axes [{dim}] aligned : {x.type}, {index.type} -> @"
    return w.op(x.dtype, index.shape, text)


_FEW = 8


def _scatter_along(w: Writer, x: Value, dim: int, index: Value, source: Any, adds: bool) -> Value:
    dim = _axis(x, dim)
    if _crop(w, x, _check(index), dim) is not x:
        raise Unsupported("its indices cover only some rows")
    is_tensor = isinstance(source, Value) and not source.is_scalar
    values = (
        _crop(w, source, index) if is_tensor else w.broadcast(w.cast(source, x.dtype), index.shape)
    )
    count = index.shape[dim]
    if not isinstance(count, int) or count > _FEW:
        if adds:
            raise Unsupported("a scatter that adds many values would need atomics")
        return _scatter(w, x, values, [index], f"axes [{dim}] aligned")
    # Each element looks for itself among a few indices, so the result can be used at once.
    w.require((index >= 0) & (index < x.shape[dim]), "an index is out of range")
    positions = w.iota(x.shape, dim, index.dtype)
    for i in range(count):
        hit, value = positions.equals(extract(w, index, dim, i, 1)), extract(w, values, dim, i, 1)
        x = w.where(hit, (x.widen() + value.widen()).to(x.dtype) if adds else value, x)
    return x


rule("scatter.src scatter.value", Kind.INDEXED, _COST)(
    lambda w, x, d, i, v: _scatter_along(w, x, d, i, v, False)
)
rule("scatter_add", Kind.INDEXED, _COST)(lambda w, x, d, i, v: _scatter_along(w, x, d, i, v, True))


@rule("index_put _unsafe_index_put", Kind.INDEXED, _COST)
def _index_put(
    w: Writer, x: Value, indices: Sequence[Any], values: Value, accumulate: bool = False
) -> Value:
    if accumulate:
        raise Unsupported("a scatter that adds would need atomics")
    if len(indices) == 1 and indices[0].dtype == BOOL and not values.rank:
        mask = w.reshape(indices[0], indices[0].shape + (1,) * (x.rank - indices[0].rank))
        return w.where(mask, values.to(x.dtype), x)
    moved, wrapped, axes = _wrap(w, x, indices)
    shape = _indexed_shape(moved, wrapped, axes)
    if moved is not x or values.rank > len(shape):
        raise Unsupported("its indexed axes are apart, or its values have more dimensions")
    return _scatter(w, x, w.broadcast(values.to(x.dtype), shape), wrapped, f"axes {axes}")


@rule("index_copy", Kind.INDEXED, _COST)
def _index_copy(w: Writer, x: Value, dim: int, index: Value, source: Value) -> Value:
    axes = [_axis(x, dim)]
    source = w.reshape(source, _indexed_shape(x, [_check(index)], axes))
    return _scatter(w, x, source, [index], f"axes {axes}")


@rule("norm.traced_uniform", Kind.ELEMENTWISE, 30)
def _uniform(w: Writer, seed: Value, *_: Any) -> Value:
    like, like_type = w.like(w.shape)
    types = f"{seed.type}, {like_type}" if like else seed.type
    return w.op(F32, w.shape, f"norm.random {seed}{like} : {types} -> @")


@rule("prims.inductor_lookup_seed", Kind.VIEW, 0)
def _seed(w: Writer, seeds: Value, index: int) -> Value:
    return w.reshape(extract(w, seeds, 0, index, 1), ())


@rule("prims.inductor_random", Kind.ELEMENTWISE, 30)
def _inductor_random(w: Writer, size: Any, seed: Value, mode: str, **_: Any) -> Value:
    if mode != "rand" or w.result.dtype != torch.float32:
        raise Unsupported("norm draws only uniform numbers, in float32")
    return _uniform(w, w.reshape(seed, (1,)))
