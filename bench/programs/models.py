"""Memory-bound layers of language, vision and diffusion models, at their shapes.

A backward layer computes the forward again. Channels-last tensors are N x H*W x C.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from programs import functions as f
from programs.builder import (
    BF16,
    F32,
    FP8,
    I64,
    Layer,
    Results,
    Tensor,
    Value,
    apply,
    backward,
    compare,
    select,
)


def rope(x: Value, cos: Value, sin: Value) -> Results:
    return [f.rotate(x, cos, sin).to(BF16)]


def qk_norm_rope(x: Value, w: Value, cos: Value, sin: Value) -> Results:
    return rope(f.rms(x, -1) * w.to(F32), cos, sin)


def swiglu(x: Value) -> Results:
    return [f.swiglu(x).to(BF16)]


def swiglu_fp8_per_128(x: Value) -> Results:
    return f.quantize(f.split(f.swiglu(x), 1, x.shape[1] // 256), -1)


def swiglu_fp8_per_row(x: Value) -> Results:
    return f.quantize(f.swiglu(x), -1)


def fp8_per_tensor(x: Value) -> Results:
    return f.quantize(x.to(F32), 0, 1)


def rms_fp8_per_32(x: Value, w: Value) -> Results:
    groups = f.split(f.rms(x, -1) * w, 1, x.shape[1] // 32)
    scale = apply("math.exp2", apply("math.ceil", apply("math.log2", f.fp8_scale(groups, -1))))
    return [(groups / scale).to(FP8), scale]


def cast_transpose(x: Value) -> Results:
    scaled = f.saturate(x.to(F32) * 16)
    return [scaled.to(FP8), scaled.transpose(1, 0).to(FP8)]


def gated_group_rms(x: Value, z: Value, w: Value) -> Results:
    groups = f.split(x.to(F32) * f.silu(z.to(F32)), 1, 8)
    return [(f.rms(groups, -1).reshape(*x.shape) * w).to(BF16)]


def llama_rms(x: Value, w: Value) -> Results:
    return [w * f.rms(x, -1).to(BF16)]


def cross_entropy(x: Value, label: Value) -> Results:
    column = x.program.add(x.shape[1:], I64, "norm.iota 0 : @")
    hit = compare("cmpi eq", column, label.reshape(*label.shape, 1))
    logs = f.log_softmax(x.to(F32), -1)
    loss = -select(hit, logs, 0).reduce("sum", [-1], keep=False)
    return [loss, (f.exp(logs) - hit.to(F32)).to(BF16)]


def softcap_log_softmax(x: Value) -> Results:
    return [f.log_softmax(f.tanh(x.to(F32) / 30) * 30, -1).to(BF16)]


def router_softmax(x: Value) -> Results:
    return [f.softmax(x, -1)]


def expert_sum(x: Value, shares: Value) -> Results:
    return [(x.to(F32) * shares).reduce("sum", [1], keep=False).to(BF16)]


def gelu_bias(x: Value, b: Value) -> Results:
    return [f.gelu(x.to(F32) + b).to(BF16)]


def adaln(x: Value, scale: Value, shift: Value) -> Results:
    return [(f.standardize(x, -1) * (scale.to(F32) + 1) + shift).to(BF16)]


def layer_norm(x: Value, w: Value, b: Value) -> Results:
    return [(f.standardize(x, -1) * w + b).to(x.element)]


def adamw(p: Value, g: Value, m: Value, v: Value) -> Results:
    m, v = m * 0.9 + g * 0.1, apply("math.absf", v) * 0.99 + g * 0.01 * g
    return [p * 0.999 - m * 1e-3 / (apply("math.sqrt", v) + 1e-8), m, v]


def gradient_norm(x: Value) -> Results:
    squares = (x.to(F32) * x.to(F32)).reduce("sum", [0, 1], keep=False)
    return [apply("math.sqrt", squares).reshape(1)]


def column_sum(x: Value) -> Results:
    return [x.to(F32).reduce("sum", [0], keep=False).to(BF16)]


def per_channel(x: Value, w: Value, b: Value) -> Value:
    return x * w.reshape(*w.shape, 1) + b.reshape(*b.shape, 1)


def group_nchw(x: Value, w: Value, b: Value) -> Results:
    normalized = f.standardize(f.split(x, 1, 32), 2, 3).reshape(*x.shape)
    return [f.silu(per_channel(normalized, w, b)).to(BF16)]


def group_nhwc(x: Value, w: Value, b: Value) -> Results:
    return [f.silu(f.standardize(f.split(x, 2, 32), 1, 3).reshape(*x.shape) * w + b).to(BF16)]


def batch_nchw(x: Value, w: Value, b: Value) -> Results:
    return [f.relu(per_channel(f.standardize(x, 0, 2), w, b)).to(BF16)]


def batch_nhwc(x: Value, w: Value, b: Value) -> Results:
    return [f.relu(f.standardize(x, 0, 1) * w + b).to(BF16)]


def instance_norm(x: Value) -> Results:
    return [f.standardize(x, 2).to(BF16)]


def channel_norm(x: Value, w: Value, b: Value) -> Results:
    return [per_channel(f.standardize(x, 1), w, b).to(BF16)]


def heads_first(x: Value, w: Value) -> Results:
    return [(f.rms(x, -1) * w).to(BF16).transpose(0, 2, 1, 3)]


@dataclass
class Case:
    name: str  # It ends in the first input's shape.
    layer: Layer
    inputs: list[Tensor]
    target: float  # The time to aim for with `afn` and a search, as a ratio to a copy.


def cases(layer: Layer, inputs: list[Tensor], *targets: float, name: str = "") -> Iterator[Case]:
    """The forward layer, and the backward one if it has a target too."""
    name = name or layer.__name__
    yield Case(f"{name}-{'x'.join(map(str, inputs[0].shape))}", layer, inputs, targets[0])
    if targets[1:]:
        yield from cases(backward(layer), [inputs[0], *inputs], targets[1], name=f"{name}_backward")


def bf16(*shape: int) -> list[Tensor]:
    return [Tensor(shape)]


def f32(*shape: int) -> list[Tensor]:
    return [Tensor(shape, F32)]


def all_cases() -> Iterator[Case]:
    heads, angles, gates = bf16(8192, 32, 128), f32(8192, 1, 64) * 2, bf16(4096, 28672)
    yield from cases(rope, heads + angles, 1.03)
    yield from cases(qk_norm_rope, heads + bf16(128) + angles, 1.05)
    inputs = heads * 2 + bf16(128) + angles
    yield from cases(backward(qk_norm_rope, 2), inputs, 1.12, name="qk_norm_rope_backward")
    yield from cases(swiglu, gates, 1.00)
    yield from cases(backward(swiglu), bf16(4096, 14336) + gates, 1.02, name="swiglu_backward")
    yield from cases(swiglu_fp8_per_128, gates, 1.02)
    yield from cases(swiglu_fp8_per_row, gates, 1.02)
    yield from cases(fp8_per_tensor, bf16(4096, 4096), 1.40)
    yield from cases(rms_fp8_per_32, bf16(8192, 7168) + bf16(7168), 1.06)
    yield from cases(cast_transpose, bf16(8192, 8192), 1.10)
    yield from cases(gated_group_rms, bf16(8192, 8192) * 2 + bf16(8192), 1.00, 1.08)
    yield from cases(llama_rms, bf16(256, 4096) + bf16(4096), 1.12, 1.60)
    yield from cases(llama_rms, bf16(1024, 2048) + bf16(2048), 1.10, 1.40)
    yield from cases(llama_rms, bf16(8192, 4096) + bf16(4096), 1.05, 1.07)
    yield from cases(cross_entropy, [*bf16(2048, 128256), Tensor((2048,), I64)], 1.15)
    yield from cases(softcap_log_softmax, bf16(1024, 262144), 1.50)
    yield from cases(router_softmax, f32(16384, 256), 1.05)
    yield from cases(expert_sum, bf16(4096, 8, 4096) + f32(4096, 8, 1), 1.00)
    yield from cases(gelu_bias, bf16(16384, 4096) + bf16(4096), 1.06, 1.15)
    yield from cases(adaln, bf16(4, 4096, 3072) + bf16(4, 1, 3072) * 2, 1.06, 1.15)
    yield from cases(layer_norm, f32(50432, 768) + f32(768) * 2, 1.02, 1.05, name="layer_norm_f32")
    yield from cases(layer_norm, bf16(401408, 96) + bf16(96) * 2, 1.05, 1.18)
    yield from cases(adamw, f32(4096, 4096) * 4, 1.00)
    yield from cases(gradient_norm, bf16(16384, 4096), 1.00)
    yield from cases(column_sum, bf16(16384, 4096), 1.02)
    yield from cases(group_nchw, bf16(2, 320, 16384) + bf16(320) * 2, 1.50, 2.00)
    yield from cases(group_nhwc, bf16(2, 16384, 320) + bf16(320) * 2, 1.90, 2.40)
    yield from cases(group_nchw, bf16(1, 128, 1048576) + bf16(128) * 2, 1.60)
    yield from cases(group_nhwc, bf16(1, 1048576, 128) + bf16(128) * 2, 1.70)
    yield from cases(batch_nchw, bf16(64, 256, 3136) + bf16(256) * 2, 1.20, 1.70)
    yield from cases(batch_nhwc, bf16(64, 3136, 256) + bf16(256) * 2, 1.60, 1.85)
    yield from cases(batch_nchw, bf16(128, 2048, 49) + bf16(2048) * 2, 1.70, 2.00)
    yield from cases(batch_nhwc, bf16(128, 49, 2048) + bf16(2048) * 2, 1.60, 2.00)
    yield from cases(instance_norm, bf16(8, 64, 65536), 1.04)
    yield from cases(channel_norm, bf16(64, 192, 3136) + bf16(192) * 2, 1.08, 1.40)
    yield from cases(router_softmax, f32(4194304, 5), 1.03, name="tiny_softmax")
    yield from cases(heads_first, bf16(4, 4096, 24, 128) + bf16(128), 1.03)
