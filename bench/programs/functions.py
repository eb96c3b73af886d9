"""The functions that layers are made of, and their derivatives, in their decomposed forms."""

import math

from programs.builder import F32, FP8, Results, Value, apply, compare, concat, select

FP8_MAX = 448
GELU_SCALE, GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


def exp(x: Value) -> Value:
    y = apply("math.exp", x)
    return y.derived((x, lambda g: g * y))


def tanh(x: Value) -> Value:
    y = apply("math.tanh", x)
    return y.derived((x, lambda g: g * (1 - y * y)))


def rsqrt(x: Value) -> Value:
    y = apply("math.rsqrt", x)
    return y.derived((x, lambda g: g * -0.5 * apply("math.powf", y, 3)))


def silu(x: Value) -> Value:
    y = apply("arith.divf", 1, apply("arith.addf", 1, exp(-x)))
    return x * y.derived((x, lambda g: g * (y * (1 - y))))


def relu(x: Value) -> Value:
    y = select(compare("cmpf ole", x, 0), 0, x)
    return y.derived((x, lambda g: select(compare("cmpf ole", y, 0), 0, g)))


def gelu(x: Value) -> Value:
    square = x * x
    curve = tanh((x + square * x * GELU_CUBIC) * GELU_SCALE)
    steepness = (square * (3 * GELU_CUBIC) + 1) * GELU_SCALE
    slope = (curve + 1) * 0.5 + x * 0.5 * (1 - curve * curve) * steepness
    return (x * 0.5 * (curve + 1)).derived((x, lambda g: g * slope))


def variance_and_mean(x: Value, *axes: int) -> Results:
    # The two shares of the gradient are added to each other first.
    both = Value(x.program, x.name, x.type).derived((x, lambda g: g))
    mean = both.mean(*axes)
    deviation = x - mean
    variance = (deviation * deviation).mean(*axes)
    return [variance.derived((both, lambda g: g * (2 / x.count(axes)) * (x - x.mean(*axes)))), mean]


def standardize(x: Value, *axes: int) -> Value:
    wide = x.to(F32)
    variance, mean = variance_and_mean(wide, *axes)
    return (wide - mean) * rsqrt(variance + 1e-5)


def rms(x: Value, *axes: int) -> Value:
    wide = x.to(F32)
    return wide * rsqrt((wide * wide).mean(*axes) + 1e-6)


def softmax(x: Value, *axes: int) -> Value:
    powers = exp(x - x.reduce("max", axes))
    y = powers / powers.sum(*axes)
    return y.derived((x, lambda g: g * y - y * (g * y).sum(*axes)))


def log_softmax(x: Value, *axes: int) -> Value:
    shifted = x - x.reduce("max", axes)
    y = shifted - apply("math.log", exp(shifted).sum(*axes))
    return y.derived((x, lambda g: g - exp(y) * g.sum(*axes)))


def saturate(x: Value) -> Value:
    return apply("arith.minimumf", apply("arith.maximumf", x, -FP8_MAX), FP8_MAX)


def fp8_scale(x: Value, *axes: int) -> Value:
    return apply("arith.maximumf", apply("math.absf", x).reduce("max", axes), 1e-10) / FP8_MAX


def quantize(x: Value, *axes: int) -> Results:
    scale = fp8_scale(x, *axes)
    return [saturate(x / scale).to(FP8), scale]


def rotate(x: Value, cos: Value, sin: Value) -> Value:
    low, high = x.to(F32).halves()
    return concat(low * cos - high * sin, high * cos + low * sin)


def swiglu(x: Value) -> Value:
    gate, up = x.to(F32).halves()
    return silu(gate) * up


def split(x: Value, axis: int, groups: int) -> Value:
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])
