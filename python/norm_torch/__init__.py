"""PyTorch's memory-bound layers, compiled to GPU kernels that run at the speed of a copy."""

from . import _native
from ._compile import CompiledFunction, compile
from ._explain import Explanation, explain
from ._fuse import fuse
from ._runtime import Settings, configure, synchronize
from ._swap import Swapped, swap, unswap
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
from .layers import (
    add_rms_norm_,
    cross_entropy,
    geglu,
    quantize_fp8,
    quantize_mxfp4,
    quantize_mxfp8,
    quantize_nvfp4,
    rope,
    swiglu,
)
from .modules import GroupNorm, LayerNorm, LogSoftmax, RMSNorm, Softmax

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
    "Swapped",
    "add_layer_norm",
    "add_rms_norm",
    "add_rms_norm_",
    "add_rms_norm_fp8",
    "compile",
    "configure",
    "cross_entropy",
    "explain",
    "fuse",
    "geglu",
    "group_norm",
    "layer_norm",
    "log_softmax",
    "quantize_fp8",
    "quantize_mxfp4",
    "quantize_mxfp8",
    "quantize_nvfp4",
    "rms_norm",
    "rms_norm_fp8",
    "rope",
    "softmax",
    "swap",
    "swiglu",
    "synchronize",
    "unswap",
]
