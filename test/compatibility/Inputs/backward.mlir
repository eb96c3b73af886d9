// A program with two kernels, as version 0.1.0 reads it. Never edit this file.
func.func @rms_norm_backward(
    %dy: tensor<?x?xbf16> {norm.name = "dy"},
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"},
    %rstd: tensor<?xf32> {norm.name = "rstd"})
    -> (tensor<?x?xbf16> {norm.name = "dx"},
        tensor<?xbf16> {norm.name = "dw"}) {
  %dx, %dw = norm.rms_norm_backward %dy, %x weight(%w : tensor<?xbf16>) rstd(%rstd : tensor<?xf32>)
      : tensor<?x?xbf16>, tensor<?x?xbf16> -> dx(tensor<?x?xbf16>) dw(tensor<?xbf16>)
  return %dx, %dw : tensor<?x?xbf16>, tensor<?xbf16>
}
