// rms_norm of x * silu(gate), as in Mamba-2. fastmath<afn> selects the hardware's exp and
// reciprocal, whose error is far below bf16's rounding.
func.func @gated_rms_norm(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %gate: tensor<?x?xbf16> {norm.name = "gate"},
    %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %wide_x = arith.extf %x : tensor<?x?xbf16> to tensor<?x?xf32>
  %wide_gate = arith.extf %gate : tensor<?x?xbf16> to tensor<?x?xf32>
  %one = arith.constant 1.0 : f32
  %ones = norm.broadcast %one like %wide_gate : f32, tensor<?x?xf32> -> tensor<?x?xf32>
  %negated = arith.negf %wide_gate : tensor<?x?xf32>
  %e = math.exp %negated fastmath<afn> : tensor<?x?xf32>
  %denominator = arith.addf %ones, %e : tensor<?x?xf32>
  %silu = arith.divf %wide_gate, %denominator fastmath<afn> : tensor<?x?xf32>
  %gated = arith.mulf %wide_x, %silu : tensor<?x?xf32>
  %y = norm.rms_norm %gated weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xf32> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
