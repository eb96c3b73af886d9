// SwiGLU, then fp8 as DeepGEMM computes and reads it: a scale for each 128 columns, stored column
// by column with the rows padded to a multiple of 4.
func.func @silu_mul_fp8_deepgemm(
    %a: tensor<?x?xbf16> {norm.name = "a"},
    %b: tensor<?x?xbf16> {norm.name = "b"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"},
        tensor<?x?xf32> {norm.name = "scales"}) {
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
  %q, %scales = norm.quantize %y group(128) order(reciprocal) lower_bound(1.0e-4)
      : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  %columns = norm.swizzle %scales tiles [[4], []] order [[2], [0, 1]]
      : tensor<?x?xf32> -> tensor<?x?xf32>
  return %q, %columns : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
}
