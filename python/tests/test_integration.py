"""The ops among PyTorch's other machinery."""

import importlib.metadata
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from support import DEVICE, assert_near, check, needs_gpu, rand
from torch import Tensor
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

import norm_torch as nt

# On the CPU, Inductor spends its time in a C++ compiler, and sees the same graph as aot_eager.
BACKEND = "inductor" if DEVICE == "cuda" else "aot_eager"


def block(x: Tensor, r: Tensor, w: Tensor) -> Tensor:
    y, total = nt.add_rms_norm(x, r, x.shape[-1:], w, 1e-5)
    return nt.softmax(nt.group_norm(nt.layer_norm(y, 16, w, w), 2) + total)


def reference_block(x: Tensor, r: Tensor, w: Tensor) -> Tensor:
    y = F.rms_norm(x + r, [16], w, 1e-5)
    return F.softmax(F.group_norm(F.layer_norm(y, [16], w, w), 2) + x + r, -1)


def block_inputs(rows: int = 4) -> list[Tensor]:
    return [rand(*shape, grad=True) for shape in [(rows, 16), (rows, 16), (16,)]]


def test_compile_without_graph_breaks() -> None:
    compiled = torch.compile(block, fullgraph=True, dynamic=True, backend=BACKEND)
    check(compiled, reference_block, *block_inputs(4))
    with torch.compiler.set_stance("fail_on_recompile"):
        check(compiled, reference_block, *block_inputs(7))


def test_compile_fp8() -> None:
    def quantize(x: Tensor) -> Any:
        return nt.add_rms_norm_fp8(x, x, 64, group_size=32)

    x = rand(3, 64)
    compiled = torch.compile(quantize, fullgraph=True, backend=BACKEND)
    for actual, expected in zip(compiled(x), quantize(x), strict=True):
        assert torch.equal(actual.float(), expected.float())


def test_registration() -> None:
    x, r, w = block_inputs()
    arguments = (x, r, w, w, 1e-5, [16], -1, 0, "torch", None)
    torch.library.opcheck(torch.ops.norm.layer_norm.default, arguments)


def test_tracers_see_the_ops() -> None:
    x, module = rand(4, 16), nt.LayerNorm(16, device=DEVICE)
    for graph in [make_fx(module)(x), torch.export.export(module, (x,)).module()]:
        assert "norm.layer_norm" in graph.code
        assert_near(graph(x + x * x), F.layer_norm(x + x * x, [16]))


def test_meta_tensors() -> None:
    q, scale = nt.rms_norm_fp8(torch.empty(5, 256, device="meta"), 256, group_size=128)
    assert q.is_meta and q.shape == (5, 256) and scale.shape == (5, 2)


def test_checkpointing() -> None:
    check(lambda *xs: checkpoint(block, *xs, use_reentrant=False), reference_block, *block_inputs())


def test_modes_without_gradients() -> None:
    for mode in [torch.no_grad, torch.inference_mode]:
        inputs = block_inputs()
        with mode():
            y = block(*inputs)
        assert not y.requires_grad
        assert_near(y, reference_block(*inputs).detach())


def test_changing_a_saved_input_is_noticed() -> None:
    x = rand(4, 16, grad=True) * 2
    y = nt.layer_norm(x, 16)
    x.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()


def test_other_derivatives_are_refused() -> None:
    x = rand(4, 16, grad=True)
    (dx,) = torch.autograd.grad(nt.layer_norm(x, 16).sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="layer_norm_backward"):
        dx.sum().backward()
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        nt.layer_norm(forward_ad.make_dual(x.detach(), rand(4, 16)), 16)


def test_calls_hold_no_references() -> None:
    x, w = rand(2, 16), rand(16)
    nt.rms_norm(x, 16, w)
    before = sys.getrefcount(x), sys.getrefcount(w)
    result = weakref.ref(nt.rms_norm(x, 16, w))
    assert result() is None and (sys.getrefcount(x), sys.getrefcount(w)) == before


def test_threads() -> None:
    inputs = [rand(3, 24) for _ in range(16)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(lambda x: nt.layer_norm(x, 24), inputs), strict=True):
            assert_near(y, F.layer_norm(x, [24]))


def test_batch_invariance() -> None:
    nt.configure(batch_invariant=True)
    x = rand(600, 1024)
    assert torch.equal(nt.layer_norm(x, 1024)[:1], nt.layer_norm(x[:1], 1024))


def test_tuning() -> None:
    nt.configure(tune_seconds=0.1)
    check(lambda x: nt.layer_norm(x, 16), lambda x: F.layer_norm(x, [16]), rand(4, 16, grad=True))


@pytest.mark.parametrize(
    "name, argument", [("rms_norm", [16]), ("layer_norm", [16]), ("group_norm", 2), ("softmax", 1)]
)
def test_autocast_gives_pytorchs_types(name: str, argument: Any) -> None:
    x = rand(4, 16, dtype=torch.bfloat16, grad=True)
    with torch.autocast(DEVICE, torch.bfloat16):
        ours, theirs = (getattr(module, name)(x, argument) for module in (nt, F))
    assert ours.dtype == theirs.dtype
    assert_near(ours, getattr(F, name)(x.double(), argument))
    assert torch.autograd.grad(ours.sum(), x)[0].dtype == x.dtype


@needs_gpu
def test_current_stream() -> None:
    x, stream = torch.zeros(4, 16, device=DEVICE), torch.cuda.Stream()
    values = rand(4, 16)
    nt.layer_norm(x, 16)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(100_000_000)
        y = nt.layer_norm(x.copy_(values), 16)
    stream.synchronize()
    assert_near(y, F.layer_norm(values, [16]))


@needs_gpu
@pytest.mark.parametrize("tune_seconds", [0, 0.1])
def test_graph_capture_compiles_and_replays(tune_seconds: float) -> None:
    nt.configure(tune_seconds=tune_seconds)
    x, w, dy = rand(4096, 520, grad=True), rand(520, grad=True), rand(4096, 520)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = nt.rms_norm(x, 520, w, 1e-5)
        grads = torch.autograd.grad(y, (x, w), dy)
    x.detach().normal_()
    graph.replay()
    wide = [t.detach().double().requires_grad_() for t in (x, w)]
    exact = F.rms_norm(wide[0], [520], wide[1], 1e-5)
    expected = (exact, *torch.autograd.grad(exact, wide, dy.double()))
    for actual, value in zip((y, *grads), expected, strict=True):
        assert_near(actual, value)


@needs_gpu
def test_compile_with_graphs() -> None:
    compiled = torch.compile(block, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        check(compiled, reference_block, *block_inputs())


def test_wheel() -> None:
    wheel = importlib.metadata.distribution("norm-torch")
    assert wheel.version == nt.__version__
    assert "Tag: cp310-abi3-" in (wheel.read_text("WHEEL") or "")
