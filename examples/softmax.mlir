// Softmax over each row.
func.func @softmax(
    %x: tensor<?x?xbf16> {norm.name = "x"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %y = norm.softmax %x : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
