// softmax.mlir, written out in arith and reductions.
!data = tensor<?x?xbf16>
!wide = tensor<?x?xf32>
!line = tensor<?xf32>
func.func @written_softmax(%x: !data {norm.name = "x"}) -> (!data {norm.name = "y"}) {
  %v = arith.extf %x : !data to !wide
  %max = norm.reduce max(%v) axes [1] : (!wide) -> !line
  %maxima = norm.broadcast %max like %v dims [0] : !line, !wide -> !wide
  %shifted = arith.subf %v, %maxima : !wide
  %e = math.exp %shifted : !wide
  %sum = norm.reduce sum(%e) axes [1] : (!wide) -> !line
  %sums = norm.broadcast %sum like %v dims [0] : !line, !wide -> !wide
  %p = arith.divf %e, %sums : !wide
  %y = arith.truncf %p : !wide to !data
  return %y : !data
}
