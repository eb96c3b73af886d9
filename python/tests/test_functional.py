"""Results and gradients of each function, and its errors."""

import contextlib
import fractions
from collections.abc import Callable, Iterator
from typing import Any, cast

import pytest
import torch
import torch.nn.functional as F
from support import DEVICE, assert_near, check, needs_gpu, rand
from torch import Tensor

import norm_torch as nt
from norm_torch import _runtime

BF16, F16, F32, F64 = torch.bfloat16, torch.float16, torch.float32, torch.float64


@pytest.fixture(autouse=True, params=["usual", "other"])
def _way(request: pytest.FixtureRequest, _fresh_state: None) -> Iterator[None]:
    """The other way saves statistics, as large calls do, and reads tensors as for PyTorch 2.9."""
    if request.param == "other":
        nt.configure(batch_invariant=True)
        _runtime.connect(None)
    yield
    _runtime.connect(_runtime.EXCHANGE)


def check_same(name: str, argument: Any, *inputs: Tensor, roundings: int = 1, **more: Any) -> None:
    def call(module: Any) -> Callable[..., Tensor]:
        return lambda x, *rest: getattr(module, name)(x, argument, *rest, **more)

    check(call(nt), call(F), *inputs, roundings=roundings)


@pytest.mark.parametrize("dtype", [BF16, F16, F32, F64])
def test_types(dtype: torch.dtype) -> None:
    x, w, b = (rand(*shape, dtype=dtype, grad=True) for shape in [(2, 5, 72), (72,), (72,)])
    check_same("rms_norm", (72,), x, w, eps=1e-3)
    check_same("layer_norm", (72,), x, w, b, eps=1e-3)
    assert nt.rms_norm(x, 72, w).dtype == dtype


@pytest.mark.parametrize("name", ["rms_norm", "layer_norm"])
@pytest.mark.parametrize("shape, count", [((33,), 1), ((3, 4, 10), 2), ((3, 5), 2), ((0, 8), 1)])
def test_shapes(name: str, shape: tuple[int, ...], count: int) -> None:
    x, w = rand(*shape, grad=True), rand(*shape[-count:], grad=True)
    check_same(name, list(shape[-count:]), x, w, eps=1e-5)


def test_optional_operands() -> None:
    x, b = rand(4, 16, grad=True), rand(16, grad=True)
    check_same("rms_norm", (16,), x, eps=1e-5)
    check(lambda x, b: nt.layer_norm(x, 16, None, b), lambda x, b: F.layer_norm(x, [16]) + b, x, b)


@pytest.mark.parametrize("wanted", range(3))
def test_one_gradient_at_a_time(wanted: int) -> None:
    inputs = [rand(*shape, grad=i == wanted) for i, shape in enumerate([(4, 16), (16,), (16,)])]
    check_same("layer_norm", (16,), *inputs)


def test_default_eps_is_pytorchs() -> None:
    x = rand(2, 16) * 1e-4
    assert_near(nt.rms_norm(x, 16), F.rms_norm(x, [16]))


def test_float32_weight_of_a_narrow_input() -> None:
    check_same("rms_norm", (64,), rand(4, 64, dtype=BF16, grad=True), rand(64, grad=True), eps=0.1)


def test_weight_gradient_of_many_rows() -> None:
    x, w = rand(3000, 64, dtype=BF16, grad=True), rand(64, dtype=BF16, grad=True)
    for _ in range(2):  # The second call knows that it needs a workspace.
        check_same("rms_norm", (64,), x, w, eps=1e-5)


VIEWS: dict[str, Callable[[Tensor], Tensor]] = {
    "slice": lambda x: x[::2, 3:19],
    "transpose": lambda x: x[:16].t(),
    "step": lambda x: x[:, ::2],
    "broadcast": lambda x: x[0, :16].expand(5, 16),
}


@pytest.mark.parametrize("view", VIEWS)
def test_strided_input_is_not_copied(view: str) -> None:
    x, w = VIEWS[view](rand(20, 32)), rand(32)[::2]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        y = nt.layer_norm(x, 16, w)
    names = {event.name for event in profile.events() if event.name.startswith("aten::")}
    assert all("empty" in name for name in names)
    assert y.is_contiguous()
    check_same("layer_norm", (16,), x.requires_grad_(), w.requires_grad_())


def test_broadcast_gradient() -> None:
    x = rand(4, 16, grad=True)
    ours, theirs = (torch.autograd.grad(m.rms_norm(x, [16]).sum(), x)[0] for m in (nt, F))
    assert_near(ours, theirs)


def test_lazily_negated_input() -> None:
    x = torch.randn(4, 16, dtype=torch.complex64, device=DEVICE).conj().imag
    assert x.is_neg()
    check_same("layer_norm", (16,), x)


@pytest.mark.parametrize("shape", [(4, 12), (2, 12, 7), (2, 12, 3, 5)])
def test_group_norm(shape: tuple[int, ...]) -> None:
    check_same("group_norm", 3, rand(*shape, grad=True), rand(12, grad=True), rand(12, grad=True))


def test_group_norm_keeps_channels_last() -> None:
    x = rand(2, 16, 3, 5).contiguous(memory_format=torch.channels_last).requires_grad_()
    check_same("group_norm", 2, x, rand(16, grad=True), rand(16, grad=True))
    assert nt.group_norm(x, 2).is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("shape, dim", [((3, 50), -1), ((3, 9, 4), 1), ((), 0)])
def test_softmax(name: str, shape: tuple[int, ...], dim: int) -> None:
    check_same(name, dim, rand(*shape, grad=True))


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("rank", range(5))
def test_softmax_without_a_dim_is_pytorchs(name: str, rank: int) -> None:
    with pytest.warns(UserWarning, match="Implicit dimension choice"):
        check(getattr(nt, name), getattr(F, name), rand(*[3] * rank))


def test_softmax_result_type() -> None:
    x = rand(3, 50, dtype=BF16)
    y = nt.softmax(x, -1, dtype=F32)
    assert y.dtype == F32
    assert_near(y, x.double().softmax(-1))


@pytest.mark.parametrize("name", ["rms_norm", "layer_norm"])
@pytest.mark.parametrize("types", [(F32, F32), (BF16, BF16), (BF16, F32)])
def test_fused_add(name: str, types: tuple[torch.dtype, torch.dtype]) -> None:
    def ours(x: Tensor, r: Tensor, w: Tensor) -> Any:
        y, total = getattr(nt, f"add_{name}")(x, r, 40, w, eps=1e-5)
        assert (y.dtype, total.dtype) == types
        return y, total

    def reference(x: Tensor, r: Tensor, w: Tensor) -> Any:
        total = x + r
        total = total + (total.to(types[1]) - total).detach()
        return getattr(F, name)(total, [40], w, eps=1e-5), total

    x, r = (rand(6, 40, dtype=dtype, grad=True) for dtype in types)
    check(ours, reference, x, r, rand(40, grad=True))


@pytest.mark.parametrize("used", [0, 1])
def test_fused_add_with_one_result_unused(used: int) -> None:
    check(
        lambda x, r: nt.add_layer_norm(x, r, 16)[used],
        lambda x, r: (F.layer_norm(x + r, [16]), x + r)[used],
        rand(4, 16, grad=True),
        rand(4, 16, grad=True),
    )


def test_gradients_of_the_other_roundings() -> None:
    x, w = rand(4, 32, grad=True), rand(32, grad=True)
    check(
        lambda x, w: nt.rms_norm(x, 32, w, 0.1, rounding="llama"),
        lambda x, w: F.rms_norm(x, [32], w, 0.1),
        x,
        w,
    )
    check(
        lambda x, w: nt.rms_norm(x, 32, w, 0.1, rounding="gemma"),
        lambda x, w: F.rms_norm(x, [32], 1 + w, 0.1),
        x,
        w,
    )


@pytest.mark.parametrize("group", [None, 32])
def test_fp8(group: int | None) -> None:
    x, r, w = rand(2, 3, 128), rand(2, 3, 128), rand(128)
    q, scale, total = nt.add_rms_norm_fp8(x, r, 128, w, 1e-5, group_size=group)
    assert q.dtype == torch.float8_e4m3fn and torch.equal(total, x + r)
    assert scale.shape == ((2, 3, 4) if group else (2, 3))
    runs = F.rms_norm(total, [128], w, 1e-5).view(*scale.shape, -1)
    assert_near(scale, runs.abs().amax(-1) / 448)
    assert_near(q.view(runs.shape), runs / scale.unsqueeze(-1))


def test_fp8_scales() -> None:
    x, given = rand(3, 64), torch.tensor([0.01], device=DEVICE)
    q, scale = nt.rms_norm_fp8(x, 64, scale=given, dtype=torch.float8_e5m2)
    assert scale is given
    assert_near(q, F.rms_norm(x, [64]) / given)
    _, scale = nt.rms_norm_fp8(x, 64, power_of_two=True)
    assert (torch.frexp(scale).mantissa == 0.5).all()


ERRORS: list[tuple[Callable[[Tensor], Any], type[Exception], str]] = [
    (lambda x: nt.rms_norm(x, 9), ValueError, "input"),
    (lambda x: nt.rms_norm(x, 8, rand(9)), ValueError, "weight"),
    (lambda x: nt.rms_norm(x, 8, rand(1, 8)), ValueError, "weight"),
    (lambda x: nt.rms_norm(x, ()), ValueError, "cannot normalize"),
    (lambda x: nt.rms_norm(x, (1, 4, 8)), ValueError, "cannot normalize"),
    (lambda x: nt.rms_norm(x.long(), 8), RuntimeError, "Long"),
    (lambda x: nt.layer_norm(x, 8, dtype=torch.int32), ValueError, "floating-point"),
    (lambda x: nt.RMSNorm(8, device=DEVICE, rounding=UNKNOWN)(x), ValueError, "rounding"),
    (lambda x: nt.add_rms_norm(x, x[:2], 8), ValueError, "residual"),
    (lambda x: nt.group_norm(x, 3), ValueError, "3 groups"),
    (lambda x: nt.group_norm(x[0], 2), ValueError, "samples and channels"),
    (lambda x: nt.softmax(x, 2), IndexError, "out of range"),
    (lambda x: nt.rms_norm_fp8(x, 8, group_size=3), ValueError, "groups of 3"),
    (lambda x: nt.rms_norm_fp8(x, 8, dtype=F16), ValueError, "dtype must be"),
    (lambda x: nt.configure(simulator="sm_1"), nt.NormError, "sm_1"),
    (lambda x: nt.configure(tune_seconds=-1), ValueError, "tune_seconds"),
    (lambda x: nt.configure(tune=1), TypeError, "tune is no setting"),
    (lambda x: nt.swap(x), TypeError, "model must be"),
    (lambda x: nt.rms_norm(NONE, 8), TypeError, "input must be a tensor, not None"),
    (lambda x: nt.layer_norm(NONE, 8, x[0]), TypeError, "input must be"),
    (lambda x: nt.group_norm(NONE, 2), TypeError, "input must be"),
    (lambda x: nt.softmax(x.tolist()), TypeError, "input must be .*, not list"),
    (lambda x: nt.rms_norm(x, 8, UNKNOWN), TypeError, "weight must be"),
    (lambda x: nt.layer_norm(x, 8, eps=NONE), TypeError, "eps must be a number"),
    (lambda x: nt.layer_norm(x, NONE), TypeError, "normalized_shape must be integers"),
    (lambda x: nt.layer_norm(x, 8, dtype=UNKNOWN), TypeError, "dtype must be a torch.dtype"),
    (lambda x: nt.softmax(x, UNKNOWN), TypeError, "dim must be an integer"),
    (lambda x: nt.rms_norm_fp8(x, 8, scale=UNKNOWN), TypeError, "scale must be"),
]
UNKNOWN: Any = "other"
NONE: Any = None


@pytest.mark.parametrize("call, error, words", ERRORS)
def test_errors(call: Callable[[Tensor], Any], error: type[Exception], words: str) -> None:
    with pytest.raises(error, match=words):
        call(rand(4, 8))


def test_a_refused_call_does_not_spoil_later_ones() -> None:
    x, groups = rand(2, 14, 5), cast(int, 7.0)
    with contextlib.suppress(TypeError):  # It passes once a right call has made the plan.
        nt.group_norm(x, groups)
    assert_near(nt.group_norm(x, 7), F.group_norm(x.double(), 7))


def test_numbers_of_other_types() -> None:
    x, eps = rand(4, 8), cast(float, fractions.Fraction(1, 4))
    assert torch.equal(nt.layer_norm(x, 8, eps=eps), nt.layer_norm(x, 8, eps=0.25))


def test_weight_at_an_odd_address() -> None:
    w = torch.frombuffer(bytearray(65), dtype=F32, offset=1).copy_(torch.randn(16))
    check_same("layer_norm", (16,), torch.randn(3, 16), w)


def test_simulator_of_another_target() -> None:
    nt.configure(simulator="gfx942")
    check_same("layer_norm", (200,), torch.randn(3, 200))


@needs_gpu
def test_two_devices_are_refused() -> None:
    with pytest.raises(RuntimeError, match="device"):
        nt.rms_norm(rand(4, 8), 8, torch.ones(8))
