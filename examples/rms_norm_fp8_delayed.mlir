// rms_norm, then fp8 with a multiplier from earlier steps, and the amax that later steps need.
func.func @rms_norm_fp8_delayed(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"},
    %S: tensor<1xf32> {norm.name = "S"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"},
        tensor<1xf32> {norm.name = "amax"}) {
  %y = norm.rms_norm %x weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  %q, %amax = norm.quantize %y multiplier(%S : tensor<1xf32>)
      : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> amax(tensor<1xf32>)
  return %q, %amax : tensor<?x?xf8E4M3FN>, tensor<1xf32>
}
