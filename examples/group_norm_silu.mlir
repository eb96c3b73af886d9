// group_norm in 32 groups, then SiLU, on samples x channels x height x width. fastmath<afn> selects
// the hardware's exp and reciprocal, whose error is far below bf16's rounding.
func.func @group_norm_silu(
    %x: tensor<?x?x?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"},
    %b: tensor<?xbf16> {norm.name = "b"})
    -> (tensor<?x?x?x?xbf16> {norm.name = "y"}) {
  %n = norm.group_norm %x weight(%w : tensor<?xbf16>) bias(%b : tensor<?xbf16>) eps(1.0e-5)
      groups(32) : tensor<?x?x?x?xbf16> -> tensor<?x?x?x?xf32>
  %one = arith.constant 1.0 : f32
  %ones = norm.broadcast %one like %n : f32, tensor<?x?x?x?xf32> -> tensor<?x?x?x?xf32>
  %negated = arith.negf %n : tensor<?x?x?x?xf32>
  %e = math.exp %negated fastmath<afn> : tensor<?x?x?x?xf32>
  %denominator = arith.addf %ones, %e : tensor<?x?x?x?xf32>
  %silu = arith.divf %n, %denominator fastmath<afn> : tensor<?x?x?x?xf32>
  %y = arith.truncf %silu : tensor<?x?x?x?xf32> to tensor<?x?x?x?xbf16>
  return %y : tensor<?x?x?x?xbf16>
}
