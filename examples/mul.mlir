// An elementwise product: a row program needs no reduction.
func.func @mul(
    %a: tensor<?x?xbf16> {norm.name = "a"},
    %b: tensor<?x?xbf16> {norm.name = "b"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %y = arith.mulf %a, %b : tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
