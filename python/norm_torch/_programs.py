"""The row program of each op, for the types and ranks of its operands.

Each function takes the op's operands and then its attributes, in the order of its schema. `saving`
asks for the statistics that the backward op reads, as the last results. A size among the
attributes may be a symbol, which becomes a dynamic size.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ._builder import Builder, Sizes, Value, clauses
from ._types import ArgumentError

ROUNDINGS = ("torch", "llama", "gemma")
QUANTIZED = (torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2, torch.int8)


def check_rounding(rounding: str) -> None:
    if rounding not in ROUNDINGS:
        raise ArgumentError(f"rounding must be one of {ROUNDINGS}, not {rounding!r}")


def _static(sizes: tuple[int, ...]) -> Sizes:
    return tuple(None if isinstance(size, torch.SymInt) else size for size in sizes)


@dataclass(frozen=True)
class Geometry:
    """How a norm divides its input."""

    sizes: Sizes  # Of the input.
    weight: Sizes
    statistics: Sizes
    clause: str

    @staticmethod
    def of(kind: str, rank: int, shape: tuple[int, ...], axis: int, groups: int) -> "Geometry":
        """The weight has `shape`, and starts at `axis`. Only group_norm has `groups`."""
        if not shape or any(size < 0 for size in shape) or not -rank <= axis < rank:
            raise ArgumentError(f"{kind} cannot normalize {list(shape)} in a tensor of rank {rank}")
        axis %= rank
        weight = _static(shape)
        sizes = (None,) * axis + weight + (None,) * (rank - axis - len(shape))
        if kind != "group_norm":
            return Geometry(sizes, weight, sizes[:axis], f"axes {list(range(axis, rank))}")
        if groups <= 0 or shape[0] % groups:
            raise ArgumentError(f"{shape[0]} channels cannot be divided into {groups} groups")
        return Geometry(sizes, weight, (None, groups), f"groups({groups}) channel_axis({axis})")


def _compute_type(*values: Value | None) -> torch.dtype:
    wide = any(value is not None and value.dtype == torch.float64 for value in values)
    return torch.float64 if wide else torch.float32


class _Forward:
    """Builds the part that the plain and the quantizing norms share."""

    def __init__(
        self,
        b: Builder,
        kind: str,
        geometry: Geometry,
        tensors: tuple[Tensor, Tensor | None, Tensor | None, Tensor | None],
        rounding: str,
        dtype: torch.dtype | None,
        saving: bool,
    ) -> None:
        check_rounding(rounding)
        if dtype is not None and not dtype.is_floating_point:
            raise ArgumentError(f"dtype must be a floating-point type, not {dtype}")
        x = b.tensor("input", tensors[0], geometry.sizes)
        residual = b.optional("residual", tensors[1], geometry.sizes)
        weight = b.optional("weight", tensors[2], geometry.weight)
        bias = b.optional("bias", tensors[3], geometry.weight)
        if weight and rounding == "gemma":
            weight = b.one_plus(weight)
        late_weight = weight if rounding == "llama" else None
        early_weight = None if late_weight else weight
        compute = _compute_type(x, residual, early_weight, bias)
        eps = b.argument("eps", compute, None)

        self.sum = b.binary("addf", x, residual) if residual else None
        self.source = source = self.sum or x
        names = ["rstd"] if kind == "rms_norm" else ["mean", "rstd"]
        self.statistics = {n: b.fresh(compute, geometry.statistics) for n in names if saving}
        y = b.fresh(x.dtype if late_weight else dtype or x.dtype, geometry.sizes)
        operands = clauses(weight=early_weight, bias=bias, eps=eps)
        op = f"norm.{kind} {source} {operands} {geometry.clause} : {source.type}"
        b.emit_named(op, y, self.statistics)
        if late_weight:
            y = b.binary("mulf", b.broadcast(late_weight, y), y)
        self.y = b.cast(y, dtype or y.dtype)


def normalize(
    kind: str,
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    shape: tuple[int, ...],
    axis: int,
    groups: int,
    rounding: str,
    dtype: torch.dtype | None,
    *,
    saving: bool,
    copying: bool = False,
) -> str:
    """With `copying` there is a sum even without a residual: a copy of the input."""
    b = Builder(kind if residual is None else f"add_{kind}")
    geometry = Geometry.of(kind, x.dim(), shape, axis, groups)
    norm = _Forward(b, kind, geometry, (x, residual, weight, bias), rounding, dtype, saving)
    return b.finish(output=norm.y, sum=norm.source if copying else norm.sum, **norm.statistics)


def check_quantization(
    scale: Tensor | None, shape: tuple[int, ...], dtype: torch.dtype, group: int, power_of_two: bool
) -> None:
    if dtype not in QUANTIZED:
        raise ArgumentError(f"dtype must be one of {QUANTIZED}, not {dtype}")
    if len(shape) != 1:
        raise ArgumentError(f"only the last dimension can be quantized, not {list(shape)}")
    if group < 0 or (group and shape[0] % group):
        raise ArgumentError(f"a row of {shape[0]} cannot be divided into groups of {group}")
    if scale is not None and (group or power_of_two):
        raise ArgumentError(
            "group_size and power_of_two describe a computed scale, not a given one"
        )


def rms_norm_quantize(
    x: Tensor,
    residual: Tensor | None,
    weight: Tensor | None,
    eps: float,
    scale: Tensor | None,
    shape: tuple[int, ...],
    rounding: str,
    dtype: torch.dtype,
    group: int,
    power_of_two: bool,
    *,
    saving: bool,
) -> str:
    check_quantization(scale, shape, dtype, group, power_of_two)
    b = Builder("rms_norm_fp8" if residual is None else "add_rms_norm_fp8")
    geometry = Geometry.of("rms_norm", x.dim(), shape, -1, 0)
    tensors = (x, residual, weight, None)
    norm = _Forward(b, "rms_norm", geometry, tensors, rounding, None, saving)
    given = b.optional("scale", scale, ())
    computed = {}
    if not given:
        per_row = _static((shape[0] // group,)) if group else ()
        computed["scale"] = b.fresh(torch.float32, geometry.statistics + per_row)
    options = [clauses(scale=given), f"group({group})" * bool(group), "power_of_two" * power_of_two]
    q = b.fresh(dtype, geometry.sizes)
    b.emit_named(f"norm.quantize {norm.y} {' '.join(options)} : {norm.y.type}", q, computed)
    return b.finish(output=q, sum=norm.sum, **computed, **norm.statistics)


def normalize_backward(
    kind: str,
    grad: Tensor,
    grad_sum: Tensor | None,
    x: Tensor,
    weight: Tensor | None,
    mean: Tensor | None,
    rstd: Tensor | None,
    shape: tuple[int, ...],
    axis: int,
    groups: int,
    rounding: str,
    input_dtype: torch.dtype | None,
    weight_dtype: torch.dtype | None,
    bias_dtype: torch.dtype | None,
    *,
    saving: bool,
) -> str:
    """Gives each gradient whose type is not None. Without `rstd`, it takes eps in its place."""
    b = Builder(f"{kind}_backward")
    geometry = Geometry.of(kind, x.dim(), shape, axis, groups)
    dy = b.tensor("grad", grad, geometry.sizes)
    around = b.optional("grad_sum", grad_sum, geometry.sizes)
    source = b.tensor("input", x, geometry.sizes)
    w = b.optional("weight", weight, geometry.weight)
    operands = clauses(
        weight=b.one_plus(w) if w and rounding == "gemma" else w,
        mean=b.optional("mean", mean, geometry.statistics),
        rstd=b.optional("rstd", rstd, geometry.statistics),
        eps=b.argument("eps", _compute_type(dy, source, w), None) if rstd is None else None,
    )
    wanted = {}
    if input_dtype:
        wanted["dx"] = b.fresh(_compute_type(source) if around else input_dtype, geometry.sizes)
    if weight_dtype:
        wanted["dw"] = b.fresh(weight_dtype, geometry.weight)
    if bias_dtype:
        wanted["db"] = b.fresh(bias_dtype, geometry.weight)
    op = f"norm.{kind}_backward {dy}, {source} {operands} {geometry.clause}"
    b.emit_named(f"{op} : {dy.type}, {source.type}", None, wanted)
    if around and input_dtype:
        wanted["dx"] = b.cast(b.binary("addf", wanted["dx"], around), input_dtype)
    return b.finish(**wanted)


def normalize_backward_afresh(
    kind: str,
    grad: Tensor,
    grad_sum: Tensor | None,
    x: Tensor,
    weight: Tensor | None,
    eps: float,
    *attributes: Any,
    saving: bool,
) -> str:
    """It computes the statistics again."""
    return normalize_backward(
        kind, grad, grad_sum, x, weight, None, None, *attributes, saving=saving
    )


def _axes(dim: int, rank: int) -> str:
    if not -rank <= dim < rank:
        raise IndexError(f"dimension {dim} is out of range for a tensor of rank {rank}")
    return f"axes [{dim % rank}]"


def softmax(kind: str, x: Tensor, dim: int, dtype: torch.dtype | None, *, saving: bool) -> str:
    b = Builder(kind)
    source = b.tensor("input", x, (None,) * x.dim())
    y = b.fresh(dtype or x.dtype, source.sizes)
    if not y.dtype.is_floating_point:
        raise ArgumentError(f"dtype must be a floating-point type, not {dtype}")
    if y.dtype != torch.float32 or x.dtype == torch.float64:
        source = b.cast(source, y.dtype)  # The op itself widens to f32.
    b.emit_named(f"norm.{kind} {source} {_axes(dim, x.dim())} : {source.type}", y, {})
    return b.finish(output=y)


def softmax_backward(
    kind: str, grad: Tensor, output: Tensor, dim: int, dtype: torch.dtype, *, saving: bool
) -> str:
    b = Builder(f"{kind}_backward")
    sizes = (None,) * output.dim()
    dy, y = b.tensor("grad", grad, sizes), b.tensor("output", output, sizes)
    dx = b.fresh(dtype, sizes)
    op = f"norm.{kind}_backward {dy}, {y} {_axes(dim, len(sizes))}"
    b.emit_named(f"{op} : {dy.type}, {y.type}", dx, {})
    return b.finish(dx=dx)
