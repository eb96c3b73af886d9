// The SwiGLU activation: a / (1 + exp(-a)) * b, computed in f32. fastmath<afn> selects the
// hardware's exp and reciprocal, whose error is far below bf16's rounding.
func.func @silu_mul(
    %a: tensor<?x?xbf16> {norm.name = "a"},
    %b: tensor<?x?xbf16> {norm.name = "b"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %wide_a = arith.extf %a : tensor<?x?xbf16> to tensor<?x?xf32>
  %wide_b = arith.extf %b : tensor<?x?xbf16> to tensor<?x?xf32>
  %one = arith.constant 1.0 : f32
  %ones = norm.broadcast %one like %wide_a : f32, tensor<?x?xf32> -> tensor<?x?xf32>
  %negated = arith.negf %wide_a : tensor<?x?xf32>
  %e = math.exp %negated fastmath<afn> : tensor<?x?xf32>
  %denominator = arith.addf %ones, %e : tensor<?x?xf32>
  %silu = arith.divf %wide_a, %denominator fastmath<afn> : tensor<?x?xf32>
  %product = arith.mulf %silu, %wide_b : tensor<?x?xf32>
  %y = arith.truncf %product : tensor<?x?xf32> to tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
