// A residual add, rms_norm, and fp8 quantization with one scale a row.
func.func @add_rms_norm_fp8(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %residual: tensor<?x?xbf16> {norm.name = "residual"},
    %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"},
        tensor<?xf32> {norm.name = "scale"},
        tensor<?x?xbf16> {norm.name = "sum"}) {
  %sum = arith.addf %x, %residual : tensor<?x?xbf16>
  %y = norm.rms_norm %sum weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  %q, %scale = norm.quantize %y : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?xf32>)
  return %q, %scale, %sum : tensor<?x?xf8E4M3FN>, tensor<?xf32>, tensor<?x?xbf16>
}
