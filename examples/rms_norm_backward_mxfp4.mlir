// The gradients of rms_norm, with dx in MXFP4. Rounding at random keeps dx unbiased, as long as the
// scale rule clips nothing.
func.func @rms_norm_backward_mxfp4(
    %dy: tensor<?x?xbf16> {norm.name = "dy"},
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"},
    %seed: tensor<1xi64> {norm.name = "seed"})
    -> (tensor<?x?xf4E2M1FN> {norm.name = "q"},
        tensor<?x?xf8E8M0FNU> {norm.name = "scales"},
        tensor<?xf32> {norm.name = "dw"}) {
  %dx, %dw = norm.rms_norm_backward %dy, %x weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xbf16>, tensor<?x?xbf16> -> dx(tensor<?x?xbf16>) dw(tensor<?xf32>)
  %q, %scales = norm.quantize %dx group(32) rule(rceil) seed(%seed : tensor<1xi64>)
      : tensor<?x?xbf16> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E8M0FNU>)
  return %q, %scales, %dw : tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>, tensor<?xf32>
}
