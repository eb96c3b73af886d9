"""Programs whose tensors hold f4E2M1FN, f8E8M0FNU or i4."""

import pytest
import torch
from support import BACKEND, DEVICE, rand
from torch import Tensor

import norm_torch

SOURCE = """
!x = tensor<?x?xf32>
!q = tensor<?x?xf4E2M1FN>
!e = tensor<?x?xf8E8M0FNU>
!n = tensor<?x?xi4>
func.func @narrow(%x: !x) -> (!q, !e, !n) {
  %q = norm.convert %x : !x -> !q
  %e = norm.convert %x : !x -> !e
  %n = norm.convert %x : !x -> !n
  return %q, %e, %n : !q, !e, !n
}
func.func @widen(%q: !q, %e: !e, %n: !n) -> (!x, !x, !x) {
  %a = arith.extf %q : !q to !x
  %b = arith.extf %e : !e to !x
  %c = arith.sitofp %n : !n to !x
  return %a, %b, %c : !x, !x, !x
}
func.func @negate(%n: !n {norm.overwritten_by = 0}, %x: !x) -> (!n, !q) {
  %twice = arith.addi %n, %n : !n
  %negated = arith.subi %n, %twice : !n
  %q = norm.convert %x : !x -> !q
  return %negated, %q : !n, !q
}
"""
narrow, widen, negate = (norm_torch.compile(SOURCE, name) for name in ("narrow", "widen", "negate"))
ROW = [1, -6, 0.25, 0.75, 2.5, 3.5, -0.1, 9]
CODES = [[0xF2, 0x20, 0x64, 0x78]]


def codes(tensor: Tensor) -> list[list[int]]:
    return tensor.view(torch.uint8).tolist()


def test_the_first_element_is_the_low_half() -> None:
    q, e, n = narrow(torch.tensor([ROW], device=DEVICE))
    assert (q.dtype, e.dtype, n.dtype) == (
        torch.float4_e2m1fn_x2,
        torch.float8_e8m0fnu,
        torch.uint8,
    )
    assert codes(q) == CODES
    assert codes(n) == [[0xA1, 0x10, 0x42, 0x70]]
    for pairs in (q, q.view(torch.uint8)):
        a, _, c = widen(pairs, e, n)
        assert a.tolist() == [[1, -6, 0, 1, 2, 4, 0, 6]]
        assert c.tolist() == [[1, -6, 0, 1, 2, 4, 0, 7]]


def test_e8m0_is_pytorchs() -> None:
    x = (rand(5, 64) * 20).exp().clamp(1e-37, 1e37)
    x[0, :2] = torch.tensor([1.5, 3.0])
    q, e, n = narrow(x)
    assert codes(e) == codes(x.to(torch.float8_e8m0fnu))
    assert torch.equal(widen(q, e, n)[1], e.float())


def test_slices() -> None:
    q, e, n = narrow(rand(4, 32))
    part = widen(q[1:, 3:8], e[1:, 6:16], n[1:, 3:8])
    for actual, whole in zip(part, widen(q, e, n), strict=True):
        assert torch.equal(actual, whole[1:, 6:16])


def test_traced_shapes() -> None:
    def there_and_back(x: Tensor) -> tuple[Tensor, Tensor]:
        q, e, n = narrow(x)
        return q, widen(q, e, n)[0]

    x = rand(3, 12)
    q, wide = torch.compile(there_and_back, backend=BACKEND, fullgraph=True, dynamic=True)(x)
    assert codes(q) == codes(there_and_back(x)[0])
    assert torch.equal(wide, there_and_back(x)[1])
    assert [r.shape for r in narrow(x.to("meta"))] == [(3, 6), (3, 12), (3, 6)]


@pytest.mark.parametrize("traced", [False, True])
def test_in_place(traced: bool) -> None:
    function = torch.compile(negate, backend=BACKEND, fullgraph=True) if traced else negate
    n = torch.tensor([[0xA1, 0x10]], dtype=torch.uint8, device=DEVICE)
    _, q = function(n, torch.tensor([ROW], device=DEVICE))
    assert codes(n) == [[0x6F, 0xF0]]
    assert codes(q) == CODES


def test_refusals() -> None:
    with pytest.raises(ValueError, match=r"% 2 == 0|must be even, but is 7"):
        narrow(rand(2, 7))
    q, e, n = narrow(rand(4, 8))
    with pytest.raises(ValueError, match="whose stride must be 1, but is 4"):
        widen(q.t(), e, n)
