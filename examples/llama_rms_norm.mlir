// Llama's order: the normalized row is rounded to bf16, then multiplied by the weight in bf16.
func.func @llama_rms_norm(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %n = norm.rms_norm %x eps(1.0e-5) : tensor<?x?xbf16> -> tensor<?x?xbf16>
  %weights = norm.broadcast %w like %x : tensor<?xbf16>, tensor<?x?xbf16> -> tensor<?x?xbf16>
  %y = arith.mulf %weights, %n : tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
