"""What the tests share."""

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pytest
import torch
from torch import Tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# On the CPU, Inductor spends its time in a C++ compiler, and sees the same graph as aot_eager.
BACKEND = "inductor" if DEVICE == "cuda" else "aot_eager"
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
FULL = bool(os.environ.get("NORM_TEST_FULL"))
needs_full = pytest.mark.skipif(not FULL, reason="runs with NORM_TEST_FULL=1")

Item = TypeVar("Item")


def some(items: Sequence[Item], step: int) -> Sequence[Item]:
    """One in every `step`, or with NORM_TEST_FULL all."""
    return items if FULL else items[::step]


def rand(*shape: int, dtype: torch.dtype = torch.float32, grad: bool = False) -> Tensor:
    return torch.randn(shape, device=DEVICE).to(dtype).requires_grad_(grad)


def assert_near(actual: Tensor, exact: Tensor, roundings: int = 1) -> None:
    """Allows that many roundings to the result's type, and the error of float32 arithmetic."""
    arithmetic = 1e-12 if actual.dtype == torch.float64 else 4e-6
    rounding = torch.finfo(actual.dtype).eps / 2
    scale = exact.abs().max().item() if exact.numel() else 0.0
    atol = (arithmetic + (roundings - 1) * rounding) * scale
    torch.testing.assert_close(actual.double(), exact.double(), rtol=rounding, atol=atol)


def as_tuple(results: Any) -> tuple[Tensor, ...]:
    return results if isinstance(results, tuple) else (results,)


def check(
    ours: Callable[..., Any], reference: Callable[..., Any], *inputs: Tensor, roundings: int = 1
) -> None:
    """Compares results, and the gradients of inputs that require them, with float64 PyTorch."""
    wide = [x.detach().double().requires_grad_(x.requires_grad) for x in inputs]
    actual, exact = as_tuple(ours(*inputs)), as_tuple(reference(*wide))
    for result, expected in zip(actual, exact, strict=True):
        assert_near(result, expected, roundings)
    if not any(x.requires_grad for x in inputs):
        return
    grads = [torch.randn_like(result) for result in actual]
    actual = torch.autograd.grad(actual, [x for x in inputs if x.requires_grad], grads)
    exact = torch.autograd.grad(
        exact, [x for x in wide if x.requires_grad], [grad.double() for grad in grads]
    )
    for result, expected in zip(actual, exact, strict=True):
        assert_near(result, expected, roundings)
