// Gemma's order: the weight is 1 + w in f32, and the product is rounded once.
func.func @gemma_rms_norm(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %one = arith.constant 1.0 : f32
  %wide_w = arith.extf %w : tensor<?xbf16> to tensor<?xf32>
  %ones = norm.broadcast %one like %w : f32, tensor<?xbf16> -> tensor<?xf32>
  %weight = arith.addf %ones, %wide_w : tensor<?xf32>
  %y = norm.rms_norm %x weight(%weight : tensor<?xf32>) eps(1.0e-6)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
