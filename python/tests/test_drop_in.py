"""A swapped model does all that the original did. Each use is run on both, and compared."""

import copy
import io
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import pytest
import torch
from support import BACKEND, DEVICE, rand, some
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.autograd.functional import hessian, jacobian
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Shard, distribute_module
from torch.export.passes import move_to_device_pass
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode
from transformers.models.gemma.modeling_gemma import GemmaRMSNorm
from transformers.models.llama.modeling_llama import LlamaRMSNorm

import norm_torch as nt

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Implicit dimension")

BF16 = torch.bfloat16
# Each takes a tensor whose dimensions 1 and -1 have size 8.
LAYERS: dict[str, Callable[[], nn.Module]] = {
    "rms_norm": lambda: nn.RMSNorm(8),
    "layer_norm": lambda: nn.LayerNorm(8),
    "group_norm": lambda: nn.GroupNorm(2, 8),
    "softmax": lambda: nn.Softmax(),
    "log_softmax": lambda: nn.LogSoftmax(-1),
    "llama": lambda: LlamaRMSNorm(8),
    "gemma": lambda: GemmaRMSNorm(8),
}
TRACED = ("llama", "gemma")  # Each new kind of call costs them a trace.
every_layer = pytest.mark.parametrize("layer", LAYERS)
Use = Callable[[Any, Tensor], Any]


def make(layer: str, dtype: torch.dtype = torch.float32) -> tuple[nn.Module, nn.Module]:
    original = nn.Sequential(LAYERS[layer]())
    for parameter in original.parameters():
        nn.init.uniform_(parameter, 0.5, 1.5)
    swapped = copy.deepcopy(original.to(DEVICE, dtype))
    assert nt.swap(swapped) == ["0"]
    return original, swapped


def compare(layer: str, use: Use, x: Tensor, device: str = DEVICE) -> None:
    """The original runs on `device`."""
    original, swapped = make(layer, x.dtype)
    bound = 0.06 if x.dtype == BF16 else 2e-4
    expected = use(original.to(device), x.to(device))
    torch.testing.assert_close(
        use(swapped, x), expected, rtol=bound, atol=bound, check_device=False
    )


def loss(y: Tensor) -> Tensor:
    return (y.float() * torch.arange(8, device=y.device) / 4).sin().sum()


def gradients(model: Any, x: Tensor, call: Any = None, **options: bool) -> Any:
    x = x if x.requires_grad else x.detach().requires_grad_()
    y = (call or model)(x)
    return y, *torch.autograd.grad(loss(y), [x, *model.parameters()], **options)


def gradient_penalty(model: Any, x: Tensor) -> Any:
    x = x.detach().requires_grad_()
    penalty = sum(g.square().sum() for g in gradients(model, x, create_graph=True)[1:])
    return torch.autograd.grad(penalty, [x, *model.parameters()], materialize_grads=True)


def forward_mode(model: Any, x: Tensor) -> Any:
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(model(forward_ad.make_dual(x, x.cos()))))


def tangent_of_a_gradient(model: Any, x: Tensor) -> Any:
    y = model(x := x.detach().requires_grad_())
    with forward_ad.dual_level():
        (dx,) = torch.autograd.grad(y, x, forward_ad.make_dual(x.detach().sin(), x.detach().cos()))
        return tuple(forward_ad.unpack_dual(dx))


def batched_gradients(model: Any, x: Tensor) -> Any:
    y, batch = model(x := x.detach().requires_grad_()), torch.stack([x.sin(), x.cos()]).detach()
    inputs = [x, *model.parameters()]
    mapped = torch.vmap(lambda dy: torch.autograd.grad(y, inputs, dy, retain_graph=True))(batch)
    return mapped, torch.autograd.grad(y, inputs, batch, is_grads_batched=True)


def gradients_of_each_sample(model: Any, x: Tensor) -> Any:
    def of_sample(parameters: Any, sample: Tensor) -> Tensor:
        return loss(torch.func.functional_call(model, parameters, sample[None]))

    parameters = dict(model.named_parameters())
    return torch.vmap(torch.func.grad(of_sample, (0, 1)), (None, 0))(parameters, x)


def checkpointed(model: Any, x: Tensor) -> Any:
    """A dispatch mode sees only the first pass, and then only the second."""
    x = x.detach().requires_grad_()
    with FlopCounterMode(display=False):
        first = checkpoint(model, x, use_reentrant=False)
    second = checkpoint(model, x, use_reentrant=False)
    with FlopCounterMode(display=False):
        loss(second).backward()
    loss(first).backward()
    return [t.grad for t in (x, *model.parameters())]


def reloaded(save: Any, load: Any, model: Any) -> Any:
    save(model, file := io.BytesIO())
    file.seek(0)
    return load(file)


def through_torchscript(module: Any, x: Tensor) -> Any:
    assert "norm::" not in str(module.inlined_graph), "it must load where there is no Python"
    return gradients(reloaded(torch.jit.save, torch.jit.load, module), x.repeat(2, 1, 1))


def exported(model: Any, x: Tensor) -> Any:
    program = torch.export.export(model, (x,))
    graph = reloaded(torch.export.save, torch.export.load, program).module()
    uses = [gradients, gradient_penalty, forward_mode, USES["jacobian"], USES["func.hessian"]]
    return [use(graph, x) for use in uses]


class Marked(Tensor):
    pass


def subclass(model: Any, x: Tensor) -> Any:
    y = model(x.as_subclass(Marked))
    assert type(y) is Marked
    return y


USES: dict[str, Use] = {
    "gradient penalty": gradient_penalty,
    "forward mode": forward_mode,
    "tangent of a gradient": tangent_of_a_gradient,
    "batched gradients": batched_gradients,
    "gradients of each sample": gradients_of_each_sample,
    "jacobian": lambda model, x: jacobian(model, x, vectorize=True),
    "hessian": lambda model, x: hessian(lambda x: loss(model(x)), x, vectorize=True),
    "func.hessian": lambda model, x: torch.func.hessian(lambda x: loss(model(x)))(x),
    "functionalize": lambda model, x: torch.func.functionalize(model)(x),
    "checkpoint": checkpointed,
    "script": lambda model, x: through_torchscript(torch.jit.script(model), x),
    "trace": lambda model, x: through_torchscript(torch.jit.trace(model, x), x),
    "symbolic trace": lambda model, x: torch.fx.symbolic_trace(model)(x),
    "export": exported,
    "pickle": lambda model, x: reloaded(
        torch.save, lambda f: torch.load(f, weights_only=False), model
    )(x),
    "subclass": subclass,
    "rank 8": lambda model, x: gradients(model, x.view(2, 8, 1, 1, 1, 1, 1, 8)),
    "rank 9": lambda model, x: gradients(model, x.view(2, 8, 1, 1, 1, 1, 1, 1, 8)),
    "no samples": lambda model, x: gradients(model, x[:0])[:2],
    "meta": lambda model, x: [t.shape for t in gradients(model.to("meta"), x.to("meta"))],
}


# PyTorch's own fails at these.
UNMATCHED = [("group_norm", "tangent of a gradient"), ("group_norm", "hessian")]


@pytest.mark.parametrize(
    "layer, use", [pair for pair in itertools.product(LAYERS, USES) if pair not in UNMATCHED]
)
def test_use(layer: str, use: str) -> None:
    if use in ("script", "trace") and not hasattr(torch.jit, use):
        pytest.skip("this PyTorch has no TorchScript")
    compare(layer, USES[use], rand(2, 8, 8), "cpu")


@every_layer
@pytest.mark.parametrize("use", ["gradient penalty", "checkpoint"])
def test_use_with_saved_statistics(layer: str, use: str) -> None:
    nt.configure(batch_invariant=True)
    compare(layer, USES[use], rand(2, 8, 8).transpose(1, 2), "cpu")


@every_layer
def test_compiled_transform(layer: str) -> None:
    def use(model: Any, x: Tensor) -> Any:
        torch.compiler.reset()
        derive = torch.func.grad(lambda x: loss(model(x)))
        return torch.compile(derive, fullgraph=True, backend="aot_eager")(x)

    compare(layer, use, rand(2, 8, 8))


@every_layer
@pytest.mark.parametrize("dtype", [torch.float32, BF16])
def test_the_cpu_gives_the_originals_bits(layer: str, dtype: torch.dtype) -> None:
    (original, swapped), x = make(layer), rand(2, 8, 8, dtype=dtype).cpu()
    nt.configure(simulator=None)
    with torch.autocast("cpu", enabled=dtype == BF16):
        expected = gradients(original.cpu(), x)
        torch.testing.assert_close(gradients(swapped.cpu(), x), expected, rtol=0, atol=0)


@every_layer
def test_an_exported_graph_moves_to_the_cpu(layer: str) -> None:
    (original, swapped), x = make(layer), rand(2, 8, 3, 8).to(memory_format=torch.channels_last)
    program = torch.export.export(swapped, (x,))
    assert ("torch.ops.norm" in program.graph_module.code) == (layer not in TRACED)
    graph = move_to_device_pass(program, "cpu").module()
    nt.configure(simulator=None)
    torch.testing.assert_close(gradients(graph, x.cpu()), gradients(original.cpu(), x.cpu()))


def test_compiled_on_the_cpu() -> None:
    nt.configure(simulator=None)
    model, x = nn.Sequential(*(layer() for layer in LAYERS.values())), torch.randn(2, 8, 8)
    model[3].dim = 1
    expected = gradients(model, x)
    nt.swap(model)
    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(gradients(compiled, x), expected)


def _views(*sizes: int) -> Iterator[Tensor]:
    """Tensors of these sizes with each order of dimensions, and slices and broadcasts of some."""
    for order in itertools.permutations(range(len(sizes))):
        if len(sizes) < 5 or order[:2] == (0, 2):
            yield torch.empty_permuted(sizes, order, device=DEVICE).normal_()
    channels_last = (0, *range(2, len(sizes)), 1)
    twice = torch.empty_permuted([2 * size for size in sizes], channels_last, device=DEVICE)
    yield twice.normal_()[(slice(None, None, 2),) * len(sizes)]
    yield rand(*sizes[1:]).expand(sizes)


def _strides(tensor: Tensor) -> list[int]:
    return [stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]


@every_layer
@pytest.mark.parametrize("sizes", [(2, 8), (2, 8, 8), (2, 8, 3, 8), (1, 8, 1, 8), (2, 8, 2, 2, 8)])
def test_strides_are_those_of_the_cpu(layer: str, sizes: tuple[int, ...]) -> None:
    original, swapped = make(layer)
    on_meta = copy.deepcopy(swapped).to("meta")
    for x in some(list(_views(*sizes)), 5 if layer in TRACED else 1):
        same = torch.empty(x.untyped_storage().size() // 4).as_strided(sizes, x.stride())
        same.untyped_storage().copy_(x.untyped_storage())
        with torch.no_grad():
            expected, actual = original.cpu()(same), swapped(x)
            traced = on_meta(torch.empty_strided(sizes, x.stride(), device="meta"))
        assert _strides(actual) == _strides(traced) == _strides(expected), x.stride()
        torch.testing.assert_close(actual.cpu(), expected)


def _change(which: str, transposed: bool, input_gradient: bool, wrap: Any = None) -> Use:
    """Changes a tensor in place between the forward pass and the backward pass."""

    def use(model: Any, x: Tensor) -> Any:
        def step(x: Tensor) -> Tensor:
            h = (x * 2).transpose(1, 2) if transposed else x * 2
            y = model(h)
            if which == "input":
                return h.add_(y)
            if which == "weight":
                next(model.parameters(), y.new_empty(0)).detach().mul_(2)
            return y.mul_(2) if which == "result" else y

        x = x.detach().requires_grad_(input_gradient)
        inputs = [t for t in (x, *model.parameters()) if t.requires_grad]
        return torch.autograd.grad(loss((wrap(step) if wrap else step)(x) / 4), inputs)

    return use


@every_layer
@pytest.mark.parametrize("dtype", [torch.float32, BF16])
@pytest.mark.parametrize("which", ["input", "result", "weight"])
def test_changes_in_place(layer: str, dtype: torch.dtype, which: str) -> None:
    x = rand(2, 8, 8, dtype=dtype)
    cases = list(itertools.product([True, False], repeat=3))
    for transposed, input_gradient, autocast in some(cases, 5 if layer in TRACED else 1):
        use = _change(which, transposed, input_gradient)
        with torch.autocast(DEVICE, BF16, enabled=autocast):
            try:
                use(make(layer, dtype)[0], x)
            except RuntimeError:
                continue  # The original does not take it either.
            compare(layer, use, x)


def test_a_change_in_place_is_traced() -> None:
    def wrap(step: Any) -> Any:
        torch.compiler.reset()
        return torch.compile(step, fullgraph=True, backend=BACKEND)

    compare("llama", _change("input", True, True, wrap), rand(2, 8, 8, dtype=BF16))


@pytest.mark.parametrize("layout", [torch.jagged, torch.strided])
@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_nested_tensors(layout: torch.layout) -> None:
    x = torch.nested.nested_tensor([rand(2, 8), rand(3, 8)], layout=layout)
    names = ["layer_norm", *["rms_norm", "llama", "gemma"] * (layout == torch.jagged)]
    for layer in names:
        compare(layer, lambda model, x: model(x).unbind(), x)
    torch.testing.assert_close(nt.Softmax(-1)(x).unbind(), x.softmax(-1).unbind())


@pytest.fixture(scope="module")
def mesh() -> Iterator[DeviceMesh]:
    """Of this one process."""
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    yield DeviceMesh(DEVICE, [0])
    torch.distributed.destroy_process_group()


@pytest.mark.parametrize("layer", ["rms_norm", "layer_norm", "log_softmax", "llama", "gemma"])
def test_dtensor(layer: str, mesh: DeviceMesh) -> None:
    def use(model: Any, x: Tensor) -> Any:
        model, x = distribute_module(model, mesh), DTensor.from_local(x.clone(), mesh, [Shard(0)])
        y = model(x.requires_grad_())
        results = y, *torch.autograd.grad(y.square().sum(), [x, *model.parameters()])
        return [result.to_local() for result in results]

    compare(layer, use, rand(2, 8, 8))


@pytest.mark.parametrize(
    "build, make_input",
    [
        (lambda: LlamaRMSNorm((2, 8)), lambda: rand(3, 2, 8)),
        (lambda: LlamaRMSNorm(1), lambda: rand(3, 8)),
        (lambda: GemmaRMSNorm(8), lambda: rand(3, 1)),
        (lambda: LlamaRMSNorm(8), lambda: (rand(3, 8) * 9).long()),
        (lambda: LlamaRMSNorm(8, torch.tensor(0.5)), lambda: rand(3, 8)),
        (lambda: nn.LayerNorm(8, torch.tensor(0.5)), lambda: rand(3, 8)),
        (lambda: nn.RMSNorm(8, dtype=torch.complex64), lambda: rand(3, 8, dtype=torch.complex64)),
        (lambda: nn.LayerNorm(0), lambda: rand(3, 0)),
        (lambda: nn.Softmax(1), lambda: rand(3, 0)),
        (lambda: nn.GroupNorm(2, 8), lambda: rand(3, 8, 0)),
    ],
)
def test_unusual_arguments(
    build: Callable[[], nn.Module], make_input: Callable[[], Tensor]
) -> None:
    model, x = build().to(DEVICE), make_input()
    expected = model(x)
    assert nt.swap(model)
    torch.testing.assert_close(model(x), expected)
