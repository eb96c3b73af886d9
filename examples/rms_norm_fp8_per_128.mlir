// rms_norm, then fp8 quantization with one scale for each 128 columns.
func.func @rms_norm_fp8_per_128(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"},
        tensor<?x?xf32> {norm.name = "scale"}) {
  %y = norm.rms_norm %x weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  %q, %scale = norm.quantize %y group(128)
      : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  return %q, %scale : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
}
