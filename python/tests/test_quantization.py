"""norm.quantize against code from elsewhere: torchao's quantizers, and PyTorch's fp8 product."""

import importlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
import torch
from support import DEVICE, needs_gpu
from torch import Tensor

import norm_torch
from peers import example, quantized

EXAMPLES = Path(__file__).parents[2] / "examples"
SWIZZLE = "tiles [[4, 32], [4]] order [[0, 3, 2, 1, 4]]"
BY_COLUMNS = "tiles [[4], []] order [[2], [0, 1]]"
GLOBAL_SCALE = 0.37
ELEMENTS = {
    "f8E4M3FN": torch.float8_e4m3fn,
    "f8E5M2": torch.float8_e5m2,
    "f4E2M1FN": torch.float4_e2m1fn_x2,
}


def torchao(module: str) -> ModuleType:
    pytest.importorskip("torchao")
    return importlib.import_module(f"torchao.prototype.mx_formats.{module}")


def quantize(
    x: Tensor, clauses: str, element: str, scale: str, layout: str = ""
) -> tuple[Tensor, Tensor]:
    """`scale` is the scales' shape and element type, which a `layout` then changes."""
    source = f"tensor<?x?x{'bf16' if x.dtype == torch.bfloat16 else 'f32'}>"
    q, s = f"tensor<?x?x{element}>", f"tensor<{scale}>"
    laid = f"tensor<{scale.removeprefix('?x')}>" if layout == SWIZZLE else s
    step = f"%laid = norm.swizzle %s {layout} : {s} -> {laid}" if layout else ""
    data, scales = norm_torch.compile(f"""
        func.func @f(%x: {source}) -> ({q}, {laid}) {{
          %g = arith.constant {GLOBAL_SCALE} : f32
          %q, %s = norm.quantize %x {clauses} : {source} -> {q} scale({s})
          {step}
          return %q, {"%laid" if layout else "%s"} : {q}, {laid}
        }}""")(x.to(DEVICE))
    return data, scales


def uneven(rows: int, columns: int, block: int, octaves: int) -> Tensor:
    """Each block has a magnitude of its own, so that a misplaced scale shows."""
    sizes = torch.exp2((2 * torch.rand(rows, columns // block, 1) - 1) * octaves)
    return (torch.randn(rows, columns // block, block) * sizes).view(rows, columns)


def assert_same_bytes(ours: Tensor, theirs: Tensor) -> None:
    ours, theirs = (each.view(torch.uint8).cpu().flatten() for each in (ours, theirs))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize("rule", ["floor", "ceil", "even", "rceil"])
@pytest.mark.parametrize("element", ELEMENTS)
def test_mx_has_torchaos_bytes(element: str, rule: str) -> None:
    mx = torchao("mx_tensor")
    x = uneven(130, 192, 32, octaves=40).bfloat16()
    x[3, :32] = 0
    q, scales = quantize(x, f"group(32) rule({rule})", element, "?x?xf8E8M0FNU", SWIZZLE)
    mode = mx.ScaleCalculationMode[rule.upper()]
    their_scales, their_q = mx.to_mx(x, ELEMENTS[element], 32, mode, is_swizzled_scales=True)
    assert_same_bytes(scales, their_scales)
    assert_same_bytes(q, their_q)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("levels", [1, 2])
def test_nvfp4_has_torchaos_bytes(levels: int, dtype: torch.dtype) -> None:
    nvfp4, utils = torchao("nvfp4_tensor"), torchao("utils")
    x = uneven(130, 96, 16, octaves=12).to(dtype)
    x[3, :16] = 0
    clauses = "global_scale(%g : f32)" if levels == 2 else "floor(0.015625) order(reciprocal)"
    q, scales = quantize(x, f"group(16) {clauses}", "f4E2M1FN", "?x?xf8E4M3FN", SWIZZLE)
    second_level = torch.tensor(GLOBAL_SCALE) if levels == 2 else None
    their_scales, their_q = nvfp4.nvfp4_quantize(x, 16, second_level)
    assert_same_bytes(scales, utils.to_blocked(their_scales))
    assert_same_bytes(q, their_q)


def test_torchao_decodes_nvfp4_as_norm_does() -> None:
    nvfp4 = torchao("nvfp4_tensor")
    forth, back = (
        norm_torch.compile((EXAMPLES / f"{name}_nvfp4.mlir").read_text())
        for name in ("quantize", "dequantize")
    )
    x = uneven(130, 96, 16, octaves=3).bfloat16().to(DEVICE)
    multiplier = torch.tensor([64.0], device=DEVICE)
    q, scales = forth(x, multiplier)
    theirs = nvfp4.NVFP4Tensor(
        q.view(torch.uint8).cpu(),
        scales.cpu().view(64, 32),
        16,
        torch.bfloat16,
        torch.tensor(1 / 64),
        is_swizzled_scales=True,
    ).dequantize(torch.float32)
    assert torch.equal(back(q, scales, multiplier).cpu(), theirs.bfloat16())
    assert (theirs - x.cpu()).norm() < 0.12 * x.float().norm().item()


def test_random_rounding_is_unbiased() -> None:
    x = torch.tensor([0.1, 1.2, -2.25, 5.5], device=DEVICE).repeat(4096, 1)
    there_and_back = norm_torch.compile("""
        !x = tensor<?x4xf32>
        func.func @f(%x: !x, %seed: i64) -> !x {
          %q = norm.quantize %x scale(1.0) seed(%seed : i64) : !x -> tensor<?x4xf4E2M1FN>
          %y = norm.dequantize %q scale(1.0) : tensor<?x4xf4E2M1FN> -> !x
          return %y : !x
        }""")
    y = there_and_back(x, 7)
    assert [each.unique().tolist() for each in y.t()] == [[0, 0.5], [1, 1.5], [-3, -2], [4, 6]]
    assert ((y.mean(0) - x[0]).abs() < 4 * y.std(0) / 64).all()
    assert not torch.equal(y, there_and_back(x, 8))


@pytest.mark.parametrize(("formula", "kinds"), [each[:2] for each in quantized.EXAMPLES])
def test_the_benchmarks_formulas_are_the_examples(
    formula: Callable[..., Any], kinds: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(example, "DEVICE", "cpu")
    inputs = quantized.inputs(kinds, 128 if formula is quantized.quantize_dual else 5, 256)
    program = norm_torch.compile((EXAMPLES / f"{formula.__name__}.mlir").read_text())
    results = program(*(each.to(DEVICE) for each in inputs))
    for ours, theirs in zip(results, formula(*inputs), strict=True):
        if formula.__name__.startswith("quantize"):
            assert_same_bytes(ours, theirs)
        else:  # What comes before the quantization may round the other way.
            differs = ours.cpu().view(torch.uint8) != theirs.view(torch.uint8)
            assert differs.float().mean() < 0.01


# The clauses, the scales' type and their layout for each of torch._scaled_mm's kinds of scale.
SCALINGS = {
    "tensor": ("axes [0, 1]", "1x1xf32", ""),
    "row": ("", "?x1xf32", ""),
    "1x128": ("group(128)", "?x?xf32", BY_COLUMNS),
    "128x128": ("block [128, 128]", "?x?xf32", ""),
}


def fp8_operand(rows: int, scaling: str) -> tuple[Tensor, Tensor, Tensor]:
    """Data and scales with the strides that a left operand needs, and the values they stand for."""
    x = uneven(rows, 512, 128, octaves=1) * uneven_tiles(rows, 512)
    clauses, scale, layout = SCALINGS[scaling]
    q, scales = quantize(x, clauses, "f8E4M3FN", scale, layout)
    scales = scales.t() if layout else scales
    spread = scales.repeat_interleave(rows // scales.shape[0], 0)
    values = q.double() * spread.repeat_interleave(512 // scales.shape[1], 1)
    assert (values.cpu() - x).norm() < 0.04 * x.norm()
    return q, scales, values


def uneven_tiles(rows: int, columns: int) -> Tensor:
    return torch.kron(torch.exp2(3 * torch.rand(rows // 128, columns // 128)), torch.ones(128, 128))


@pytest.mark.parametrize(
    ("scaling", "shape", "strides"),
    [("row", (256, 1), (1, 1)), ("1x128", (256, 4), (1, 256)), ("128x128", (2, 4), (4, 1))],
)
def test_scales_have_the_strides_of_scaled_mm(
    scaling: str, shape: tuple[int, int], strides: tuple[int, int]
) -> None:
    _, scales, _ = fp8_operand(256, scaling)
    assert (scales.shape, scales.stride()) == (shape, strides)


@needs_gpu
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("tensor", "tensor"),
        ("row", "row"),
        ("1x128", "1x128"),
        ("1x128", "128x128"),
        ("128x128", "1x128"),
    ],
)
def test_scaled_mm_takes_our_operands(left: str, right: str) -> None:
    capability = torch.cuda.get_device_capability()
    if not torch.version.cuda or capability < (8, 9):
        pytest.skip("needs NVIDIA's fp8 products")
    version = tuple(map(int, torch.version.cuda.split(".")))
    if "128" in left and (capability[0] != 9 or version < (12, 9)):
        pytest.skip("PyTorch has these block scales only on sm_90, from CUDA 12.9 on")
    (a, a_scales, a_values), (b, b_scales, b_values) = (
        fp8_operand(256, left),
        fp8_operand(384, right),
    )
    product = torch._scaled_mm(a, b.t(), a_scales, b_scales.t(), out_dtype=torch.bfloat16)
    # A rounding to bfloat16, and as much again for the tensor cores' short sums.
    allowed = 2**-7 * (a_values.abs() @ b_values.abs().t())
    assert ((product - a_values @ b_values.t()).abs() <= allowed).all()
