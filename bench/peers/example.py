"""A case of fused.py: an example, its inputs, the bytes that it must move, and its peers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

DEVICE = "cuda"


@dataclass(frozen=True)
class Case:
    example: str
    shape: str
    bytes: int
    make: Callable[[], list[Tensor]]
    formula: Callable[..., Any]
    liger: Callable[..., Any] | None = None

    @property
    def name(self) -> str:
        return f"{self.example} {self.shape}"


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return torch.randn(shape, device=DEVICE, dtype=dtype)
