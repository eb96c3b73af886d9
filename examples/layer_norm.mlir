// Each row brought to mean 0 and variance 1, times a weight, plus a bias.
func.func @layer_norm(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"},
    %b: tensor<?xbf16> {norm.name = "b"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %y = norm.layer_norm %x weight(%w : tensor<?xbf16>) bias(%b : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
