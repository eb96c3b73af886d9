// A bias and the exact GELU: h / 2 * (1 + erf(h / sqrt(2))) with h = x + b, computed in f32.
func.func @gelu_bias(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %b: tensor<?xbf16> {norm.name = "b"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %half = arith.constant 0.5 : f32
  %root_half = arith.constant 0.707106781 : f32
  %wide_x = arith.extf %x : tensor<?x?xbf16> to tensor<?x?xf32>
  %wide_b = arith.extf %b : tensor<?xbf16> to tensor<?xf32>
  %bias = norm.broadcast %wide_b like %x : tensor<?xf32>, tensor<?x?xbf16> -> tensor<?x?xf32>
  %halves = norm.broadcast %half like %x : f32, tensor<?x?xbf16> -> tensor<?x?xf32>
  %roots = norm.broadcast %root_half like %x : f32, tensor<?x?xbf16> -> tensor<?x?xf32>
  %h = arith.addf %wide_x, %bias : tensor<?x?xf32>
  %scaled = arith.mulf %h, %roots : tensor<?x?xf32>
  %erf = math.erf %scaled : tensor<?x?xf32>
  %half_h = arith.mulf %h, %halves : tensor<?x?xf32>
  %gelu = math.fma %half_h, %erf, %half_h : tensor<?x?xf32>
  %y = arith.truncf %gelu : tensor<?x?xf32> to tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
