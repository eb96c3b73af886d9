// The gradients of layer_norm, from the saved mean and rstd.
func.func @layer_norm_backward(
    %dy: tensor<?x?xbf16> {norm.name = "dy"},
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"},
    %mean: tensor<?xf32> {norm.name = "mean"},
    %rstd: tensor<?xf32> {norm.name = "rstd"})
    -> (tensor<?x?xbf16> {norm.name = "dx"},
        tensor<?xbf16> {norm.name = "dw"},
        tensor<?xbf16> {norm.name = "db"}) {
  %dx, %dw, %db = norm.layer_norm_backward %dy, %x weight(%w : tensor<?xbf16>)
      mean(%mean : tensor<?xf32>) rstd(%rstd : tensor<?xf32>)
      : tensor<?x?xbf16>, tensor<?x?xbf16>
      -> dx(tensor<?x?xbf16>) dw(tensor<?xbf16>) db(tensor<?xbf16>)
  return %dx, %dw, %db : tensor<?x?xbf16>, tensor<?xbf16>, tensor<?xbf16>
}
