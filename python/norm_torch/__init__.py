"""Normalization layers for PyTorch, compiled to GPU kernels that run at the speed of a copy."""

from . import _native
from ._compile import CompiledFunction, compile
from ._explain import Explanation, explain
from ._fuse import fuse
from ._runtime import Settings, configure, synchronize
from ._types import ArgumentError, CompileError, NormError
from .functional import (
    add_layer_norm,
    add_rms_norm,
    add_rms_norm_fp8,
    group_norm,
    layer_norm,
    log_softmax,
    rms_norm,
    rms_norm_fp8,
    softmax,
)
from .modules import GroupNorm, LayerNorm, LogSoftmax, RMSNorm, Softmax, swap

__version__ = _native.version()

__all__ = [
    "ArgumentError",
    "CompileError",
    "CompiledFunction",
    "Explanation",
    "GroupNorm",
    "LayerNorm",
    "LogSoftmax",
    "NormError",
    "RMSNorm",
    "Settings",
    "Softmax",
    "add_layer_norm",
    "add_rms_norm",
    "add_rms_norm_fp8",
    "compile",
    "configure",
    "explain",
    "fuse",
    "group_norm",
    "layer_norm",
    "log_softmax",
    "rms_norm",
    "rms_norm_fp8",
    "softmax",
    "swap",
    "synchronize",
]
