// MXFP4 with the scale rule of the OCP standard.
func.func @quantize_mxfp4(
    %x: tensor<?x?xbf16> {norm.name = "x"})
    -> (tensor<?x?xf4E2M1FN> {norm.name = "q"},
        tensor<?x?xf8E8M0FNU> {norm.name = "scales"}) {
  %q, %scales = norm.quantize %x group(32) rule(floor)
      : tensor<?x?xbf16> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E8M0FNU>)
  return %q, %scales : tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>
}
