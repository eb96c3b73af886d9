// The gradients of add_rms_norm. The gradient that arrives along the residual stream is added in
// f32, and dx serves both inputs of the add.
func.func @add_rms_norm_backward(
    %dy: tensor<?x?xbf16> {norm.name = "dy"},
    %dsum: tensor<?x?xbf16> {norm.name = "dsum"},
    %sum: tensor<?x?xbf16> {norm.name = "sum"},
    %w: tensor<?xbf16> {norm.name = "w"},
    %rstd: tensor<?xf32> {norm.name = "rstd"})
    -> (tensor<?x?xbf16> {norm.name = "dx"},
        tensor<?xbf16> {norm.name = "dw"}) {
  %through, %dw = norm.rms_norm_backward %dy, %sum weight(%w : tensor<?xbf16>)
      rstd(%rstd : tensor<?xf32>)
      : tensor<?x?xbf16>, tensor<?x?xbf16> -> dx(tensor<?x?xf32>) dw(tensor<?xbf16>)
  %around = arith.extf %dsum : tensor<?x?xbf16> to tensor<?x?xf32>
  %both = arith.addf %through, %around : tensor<?x?xf32>
  %dx = arith.truncf %both : tensor<?x?xf32> to tensor<?x?xbf16>
  return %dx, %dw : tensor<?x?xbf16>, tensor<?xbf16>
}
