// rms_norm, then MXFP8 with the scale rule of cuBLAS and TransformerEngine.
func.func @rms_norm_mxfp8(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"},
        tensor<?x?xf8E8M0FNU> {norm.name = "scales"}) {
  %y = norm.rms_norm %x weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  %q, %scales = norm.quantize %y group(32) rule(rceil)
      : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>)
  return %q, %scales : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>
}
