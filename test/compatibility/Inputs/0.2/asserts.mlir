// A program with an assert, as version 0.2.0 reads it. Never edit this file.
!m = tensor<?x?xf32>
func.func @checked_softmax(%x: !m {norm.name = "x"}) -> (!m {norm.name = "y"}) {
  %ok = arith.cmpf ord, %x, %x : !m
  norm.assert %ok, "x has a NaN" : tensor<?x?xi1>
  %y = norm.softmax %x : !m -> !m
  return %y : !m
}
