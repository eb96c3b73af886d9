"""The strides of results, which are those that PyTorch gives on the CPU."""

from collections.abc import Callable

import torch
from torch import Tensor

# Allocates a result that has the input's sizes.
Layout = Callable[[Tensor, torch.dtype], Tensor]


def is_channels_last(tensor: Tensor) -> bool:
    """The rule of ATen's `suggest_memory_format`, which also takes slices of such a tensor."""
    rank = tensor.dim()
    if rank != 4 and rank != 5:
        return False
    strides = tensor.stride()
    if strides[1] > strides[-1] or strides[1] == 0:
        return False
    sizes, least = tensor.shape, 0
    for d in (1, *range(rank - 1, 1, -1), 0):
        if sizes[d] == 0 or strides[d] < least or (d == 0 and least == strides[1]):
            return False
        least = strides[d] * sizes[d]
    return True


def like_input(input: Tensor, dtype: torch.dtype) -> Tensor:
    """As elementwise ops do, it keeps the order of the input's dimensions in memory."""
    return torch.empty_like(input, dtype=dtype)


def keep_channels_last(input: Tensor, dtype: torch.dtype) -> Tensor:
    if is_channels_last(input):
        return like_input(input, dtype)
    return input.new_empty(input.shape, dtype=dtype)
