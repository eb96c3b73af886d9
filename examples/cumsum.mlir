// The running sum along each row.
func.func @cumsum(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf32> {norm.name = "y"}) {
  %y = norm.scan sum(%x) axes [1] : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
