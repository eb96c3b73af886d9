// A vector added to each row.
func.func @bcast_add(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %b: tensor<?xbf16> {norm.name = "b"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %rows = norm.broadcast %b like %x : tensor<?xbf16>, tensor<?x?xbf16> -> tensor<?x?xbf16>
  %y = arith.addf %x, %rows : tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
