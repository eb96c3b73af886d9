"""The ops among PyTorch's other machinery."""

import importlib.metadata
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from support import BACKEND, DEVICE, assert_near, check, needs_gpu, rand
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

import norm_torch as nt


def block(x: Tensor, r: Tensor, w: Tensor) -> Tensor:
    y, total = nt.add_rms_norm(x, r, x.shape[-1:], w, 1e-5)
    return nt.softmax(nt.group_norm(nt.layer_norm(y, 16, w, w), 2) + total, -1)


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


def test_compile_with_any_width() -> None:
    def norms(module: Any, x: Tensor, w: Tensor) -> Tensor:
        y = module.layer_norm(module.rms_norm(x, x.shape[-1:], w, 1e-5) + x, w.shape, None, w)
        return module.softmax(module.group_norm(y, 2, w), -1)

    def both(x: Tensor, w: Tensor) -> Any:
        return norms(nt, x, w), nt.rms_norm_fp8(x.detach(), x.shape[-1], group_size=4)[1]

    compiled = torch.compile(both, fullgraph=True, dynamic=True, backend=BACKEND)
    for width, stance in [(16, "default"), (24, "fail_on_recompile")]:
        x, w = rand(3, width, grad=True), rand(width, grad=True)
        with torch.compiler.set_stance(stance):
            check(lambda *xs: compiled(*xs)[0], lambda *xs: norms(F, *xs), x, w)
            assert compiled(x, w)[1].shape == (3, width // 4)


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
    for graph in [
        make_fx(module)(x),
        make_fx(module, pre_dispatch=True)(x),
        torch.export.export(module, (x,)).module(),
    ]:
        assert "norm.layer_norm" in graph.code
        assert_near(graph(x + x * x), F.layer_norm(x + x * x, [16]))


@needs_gpu
def test_a_gpu_that_norm_does_not_know(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(nt._native, "can_compile_for", lambda device: False)
    nt.configure(simulator=None)  # A change of settings drops the plans.
    x = rand(4, 16, grad=True)
    assert nt.layer_norm(x, 16).grad_fn.name() == F.layer_norm(x, [16]).grad_fn.name()


def test_a_default_device_keeps_the_short_way() -> None:
    x = rand(4, 16, grad=True)
    with torch.device(DEVICE):
        assert nt.rms_norm(x, 16).grad_fn.name() == "RmsNormBackward"


def test_symbolic_trace() -> None:
    model = torch.nn.Sequential(nt.RMSNorm(16), nt.GroupNorm(2, 16), nt.Softmax(-1)).to(DEVICE)
    x = rand(4, 16)
    assert torch.equal(torch.fx.symbolic_trace(model)(x), model(x))


def test_compiled_autograd() -> None:
    inputs, dy = block_inputs(), rand(4, 16)
    y = block(*inputs)
    expected = torch.autograd.grad(y, inputs, dy, retain_graph=True)
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager")):
        y.backward(dy)
    for tensor, grad in zip(inputs, expected, strict=True):
        assert_near(tensor.grad, grad)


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


def test_backward_twice() -> None:
    x, r, w = inputs = block_inputs()
    y, dy = block(x, r, w), rand(4, 16)
    first = torch.autograd.grad(y, inputs, dy, retain_graph=True)
    for once, again in zip(first, torch.autograd.grad(y, inputs, dy), strict=True):
        assert torch.equal(once, again)
    with pytest.raises(RuntimeError, match="second time"):
        torch.autograd.grad(y, inputs, dy)


def test_each_call_keeps_its_own_eps() -> None:
    def both(module: Any) -> Any:
        return lambda x: module.rms_norm(module.rms_norm(x, [16], eps=2.0) + x, [16], eps=0.5)

    check(both(nt), both(F), rand(4, 16, grad=True))


def test_one_tensor_as_several_operands() -> None:
    check(
        lambda x: nt.add_layer_norm(x, x, 16, x, x)[0],
        lambda x: F.layer_norm(x + x, [16], x, x),
        rand(16, grad=True),
    )


def test_a_result_can_be_changed_in_place() -> None:
    x = rand(4, 16, grad=True)
    check(lambda x: nt.layer_norm(x, 16).relu_(), lambda x: F.layer_norm(x, [16]).relu(), x)


def test_hooks() -> None:
    x, w, seen = rand(4, 16, grad=True), rand(16, grad=True), []

    def pack(tensor: Tensor) -> Tensor:
        seen.append(tensor)
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: 2 * tensor):
        y = nt.rms_norm(x, 16, w, 0.1)
    assert y.grad_fn.name() == "RmsNormBackward" and seen[0] is x and seen[1] is w
    y.register_hook(lambda grad: 3 * grad)
    y.grad_fn.register_prehook(lambda grads: (5 * grads[0],))
    doubled = [(2 * t).detach().double().requires_grad_() for t in (x, w)]
    exact = torch.autograd.grad(15 * F.rms_norm(doubled[0], [16], doubled[1], 0.1).sum(), doubled)
    for actual, expected in zip(torch.autograd.grad(y.sum(), (x, w)), exact, strict=True):
        assert_near(actual, expected)


def test_a_gradient_of_lazy_zeros() -> None:
    x = rand(4, 16, grad=True)
    assert not torch.autograd.grad(nt.layer_norm(x, 16).sgn().sum(), x)[0].any()


def test_an_undefined_gradient() -> None:
    class Stop(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, grad: None)

    x, r, w = block_inputs()
    (Stop.apply(block(x, r, w)) + x).sum().backward()
    assert torch.equal(x.grad, torch.ones_like(x))


@pytest.mark.parametrize("rows, saved", [(256, 1), (257, 3)])
def test_only_large_calls_save_statistics(rows: int, saved: int) -> None:
    x = rand(rows, 4096, grad=True)
    y = nt.layer_norm(x, 4096)
    assert sum(tensor is not None for tensor in y.grad_fn.saved_tensors) == saved
    check(lambda x: nt.layer_norm(x, 4096), lambda x: F.layer_norm(x, [4096]), x)


@pytest.mark.parametrize("grad", [False, True])
def test_calls_hold_no_references(grad: bool) -> None:
    x, w, eps = rand(2, 16, grad=grad), rand(16), float(len(DEVICE))
    nt.add_rms_norm(x, x, 16, w, eps)
    before = [sys.getrefcount(value) for value in (x, w, eps)]
    results = [weakref.ref(result) for result in nt.add_rms_norm(x, x, 16, w, eps)]
    assert [result() for result in results] == [None, None]
    assert [sys.getrefcount(value) for value in (x, w, eps)] == before


def test_a_plan_keeps_no_operand() -> None:
    x = rand(2, 19, grad=True)
    alive = weakref.ref(x)
    nt.rms_norm(x, 19)
    del x
    assert alive() is None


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
