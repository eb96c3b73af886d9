// Adds up each token's 8 rows of the experts' outputs, weighted, in f32.
func.func @moe_combine(
    %outputs: tensor<?x?xbf16> {norm.name = "outputs"},
    %rows: tensor<?x8xi32> {norm.name = "rows"},
    %weights: tensor<?x8xf32> {norm.name = "weights"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %picked = norm.gather %outputs[%rows] axes [0]
      : tensor<?x?xbf16>, tensor<?x8xi32> -> tensor<?x8x?xbf16>
  %wide = arith.extf %picked : tensor<?x8x?xbf16> to tensor<?x8x?xf32>
  %each = norm.broadcast %weights like %wide dims [0, 1]
      : tensor<?x8xf32>, tensor<?x8x?xf32> -> tensor<?x8x?xf32>
  %terms = arith.mulf %wide, %each : tensor<?x8x?xf32>
  %sum = norm.reduce sum(%terms) axes [1] : (tensor<?x8x?xf32>) -> tensor<?x?xf32>
  %y = arith.truncf %sum : tensor<?x?xf32> to tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
