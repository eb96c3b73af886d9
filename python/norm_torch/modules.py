"""Drop-in modules."""

from typing import Any

import torch
from torch import Tensor, nn

from . import functional
from ._programs import check_rounding
from .functional import Rounding, Shape


class RMSNorm(nn.RMSNorm):
    """torch.nn.RMSNorm, with a choice of rounding. With "gemma" the weight starts at 0."""

    __constants__ = (*nn.RMSNorm.__constants__, "rounding")
    rounding: Rounding = "torch"

    def __init__(
        self,
        normalized_shape: Shape,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: torch.dtype | None = None,
        *,
        rounding: Rounding = "torch",
    ) -> None:
        check_rounding(rounding)
        shape = normalized_shape if isinstance(normalized_shape, int) else list(normalized_shape)
        super().__init__(shape, eps, elementwise_affine, device, dtype)
        self.rounding = rounding
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.weight is not None:
            nn.init.constant_(self.weight, 0.0 if self.rounding == "gemma" else 1.0)

    def forward(self, x: Tensor) -> Tensor:
        return functional.rms_norm(
            x, self.normalized_shape, self.weight, self.eps, rounding=self.rounding
        )


class LayerNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return functional.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class GroupNorm(nn.GroupNorm):
    def forward(self, input: Tensor) -> Tensor:
        return functional.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class Softmax(nn.Softmax):
    def forward(self, input: Tensor) -> Tensor:
        return functional.softmax(input, self.dim)


class LogSoftmax(nn.LogSoftmax):
    def forward(self, input: Tensor) -> Tensor:
        return functional.log_softmax(input, self.dim)


def _restore(original: type) -> Any:
    """Unpickles a module whose class `swap` made."""
    from ._swap import subclass

    return object.__new__(subclass(original))
