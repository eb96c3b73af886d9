// DeepSeek's weights: fp8 with one scale for each block of 128x128.
func.func @quantize_weight_128x128(
    %w: tensor<?x?xbf16> {norm.name = "w"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"},
        tensor<?x?xf32> {norm.name = "scales"}) {
  %q, %scales = norm.quantize %w block [128, 128] lower_bound(1.0e-4)
      : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  return %q, %scales : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
}
