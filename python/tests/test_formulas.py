"""The functions without a kernel give what they give with one, and no gradient goes missing."""

from collections.abc import Callable
from typing import Any

import pytest
import torch
from support import BACKEND, DEVICE, as_tuple, rand
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

import norm_torch as nt

BF16, F32, F64, INT8 = torch.bfloat16, torch.float32, torch.float64, torch.int8
Call = Callable[[Tensor, Tensor, Tensor], Any]

NORMS: dict[str, Call] = {
    "rms_norm": lambda x, r, w: nt.rms_norm(x, 16, w, dtype=F32),
    "llama": lambda x, r, w: nt.add_rms_norm(x, r, 16, w, rounding="llama"),
    "gemma": lambda x, r, w: nt.add_rms_norm(x, r, 16, w, rounding="gemma"),
    "add_rms_norm": lambda x, r, w: nt.add_rms_norm(x, r, (4, 16)),
    "layer_norm": lambda x, r, w: nt.layer_norm(x, 16, None, w),
    "add_layer_norm": lambda x, r, w: nt.add_layer_norm(x, r, 16, w, w),
    "group_norm": lambda x, r, w: nt.group_norm(x.transpose(1, 2), 4, w, w, dtype=F32),
    "softmax": lambda x, r, w: nt.softmax(x, 1, dtype=F32),
}
QUANTIZERS: dict[str, Call] = {
    "rows": lambda x, r, w: nt.rms_norm_fp8(x, 16, w),
    "groups": lambda x, r, w: nt.add_rms_norm_fp8(x, r, 16, w, group_size=4, power_of_two=True),
    "given": lambda x, r, w: nt.rms_norm_fp8(x, 16, w, scale=x.new_full([1], 2**-8).float()),
    "int8": lambda x, r, w: nt.rms_norm_fp8(x, 16, w, rounding="llama", dtype=INT8),
    "int8, given": lambda x, r, w: nt.rms_norm_fp8(x, 16, scale=x.new_full([], 2**-6), dtype=INT8),
}


def inputs(*types: torch.dtype) -> list[Tensor]:
    sizes = [(2, 4, 16), (2, 4, 16), (16,)]
    return [rand(*size, dtype=dtype, grad=True) for size, dtype in zip(sizes, types, strict=True)]


def on_the_cpu(call: Call) -> Call:
    def moved(*tensors: Tensor) -> Any:
        before = nt.configure(simulator=None)
        results = as_tuple(call(*(tensor.cpu() for tensor in tensors)))
        nt.configure(simulator=before.simulator)
        return tuple(result.to(DEVICE) for result in results)

    return moved


@pytest.mark.parametrize("name", NORMS | QUANTIZERS)
@pytest.mark.parametrize("types", [(BF16, F32, F32), (F32, BF16, BF16)])
def test_results(name: str, types: tuple[torch.dtype, ...]) -> None:
    call, tensors = (NORMS | QUANTIZERS)[name], inputs(*types)
    expected, graph = as_tuple(call(*tensors)), make_fx(call)(*(t.detach() for t in tensors))
    ways = [call] if "given" in name else [call, graph]  # A graph fixes its constants' device.
    for way in ways:
        for actual, value in zip(on_the_cpu(way)(*tensors), expected, strict=True):
            assert actual.dtype == value.dtype
            torch.testing.assert_close(actual.float(), value.float(), rtol=2**-7, atol=1e-5)


@pytest.mark.parametrize("name", ["llama", "gemma", "add_rms_norm", "add_layer_norm"])
def test_first_and_second_derivatives_agree_with_differences(name: str) -> None:
    tensors = inputs(F64, F64, F64)
    options = {"fast_mode": True, "check_batched_grad": True}
    assert torch.autograd.gradcheck(NORMS[name], tensors, check_forward_ad=True, **options)
    assert torch.autograd.gradgradcheck(NORMS[name], tensors, check_fwd_over_rev=True, **options)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
def test_functions_can_be_scripted() -> None:
    def norms(x: Tensor, r: Tensor, w: Tensor) -> Tensor:
        y, total = nt.add_rms_norm(x, r, 16, w, rounding="gemma")
        y = nt.add_layer_norm(nt.rms_norm(y, [4, 16]), total, (16,), w, eps=0.1)[0]
        return nt.log_softmax(nt.group_norm(y, 2), -1, dtype=torch.float64)

    tensors = inputs(F32, F32, F32)
    scripted = torch.jit.script(norms)
    torch.testing.assert_close(scripted(*tensors), norms(*tensors), rtol=1e-5, atol=1e-5)


def compiled(call: Call) -> Call:
    torch.compiler.reset()
    return torch.compile(call, fullgraph=True, backend=BACKEND)


@pytest.mark.parametrize("name", QUANTIZERS)
@pytest.mark.parametrize("wrap", [lambda call: call, on_the_cpu, compiled], ids=["", "cpu", "jit"])
def test_the_gradient_of_a_quantized_result_is_an_error(name: str, wrap: Any) -> None:
    x, r, w = inputs(F32, F32, F32)
    q, scale = wrap(QUANTIZERS[name])(x, r, w)[:2]
    results = [result for result in (q, scale) if result.requires_grad]
    assert len(results) == (1 if "given" in name or "int8" in name else 2)
    for result in results[: 1 if wrap is compiled else None]:
        with pytest.raises(nt.NormError, match="8 bits"):
            (result.float().sum() + x.sum()).backward(retain_graph=wrap is not compiled)


@pytest.mark.parametrize("name", ["rms_norm", "layer_norm", "softmax"])
def test_so_is_that_of_any_result_of_8_bits(name: str) -> None:
    y = getattr(nt, name)(rand(2, 1, grad=True), 1, dtype=torch.float8_e5m2)
    with pytest.raises(nt.NormError, match="8 bits"):
        y.float().sum().backward()


def test_so_are_other_derivatives() -> None:
    x = rand(2, 16)
    for derive in [torch.func.jacrev, torch.func.jacfwd]:
        with pytest.raises(RuntimeError, match=r"8 bits|jvp"):
            derive(lambda x: nt.rms_norm_fp8(x, 16)[0].float())(x)


@pytest.mark.parametrize("wrap", [lambda call: call, on_the_cpu], ids=["", "cpu"])
def test_the_sum_beside_a_quantized_result_has_its_gradient(wrap: Any) -> None:
    (x, r, w), dy = inputs(BF16, F32, F32), rand(2, 4, 16)
    dx, dr = torch.autograd.grad(wrap(QUANTIZERS["groups"])(x, r, w)[2], (x, r), dy)
    assert torch.equal(dx, dy.to(BF16)) and torch.equal(dr, dy)
