// The gradient of softmax, from its saved result.
func.func @softmax_backward(
    %dy: tensor<?x?xbf16> {norm.name = "dy"},
    %y: tensor<?x?xbf16> {norm.name = "y"})
    -> (tensor<?x?xbf16> {norm.name = "dx"}) {
  %dx = norm.softmax_backward %dy, %y : tensor<?x?xbf16>, tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %dx : tensor<?x?xbf16>
}
