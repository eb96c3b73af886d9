// A residual add and rms_norm, then MXFP8 with the scales in the 128x4 swizzle that cuBLAS reads.
func.func @add_rms_norm_mxfp8_swizzled(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %residual: tensor<?x?xbf16> {norm.name = "residual"},
    %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"},
        tensor<?xf8E8M0FNU> {norm.name = "scales"},
        tensor<?x?xbf16> {norm.name = "sum"}) {
  %sum = arith.addf %x, %residual : tensor<?x?xbf16>
  %y = norm.rms_norm %sum weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  %q, %scales = norm.quantize %y group(32) rule(rceil)
      : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>)
  %swizzled = norm.swizzle %scales tiles [[4, 32], [4]] order [[0, 3, 2, 1, 4]]
      : tensor<?x?xf8E8M0FNU> -> tensor<?xf8E8M0FNU>
  return %q, %swizzled, %sum : tensor<?x?xf8E4M3FN>, tensor<?xf8E8M0FNU>, tensor<?x?xbf16>
}
