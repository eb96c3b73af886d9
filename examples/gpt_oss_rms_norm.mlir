// gpt-oss's order: an f32 weight multiplies the unrounded row, and the product is rounded once.
func.func @gpt_oss_rms_norm(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %w: tensor<?xf32> {norm.name = "w"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %y = norm.rms_norm %x weight(%w : tensor<?xf32>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
