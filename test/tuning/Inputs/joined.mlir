// The sum of a long row divides a result that sees the row as two halves.
!row = tensor<1x70000xf32>
!halves = tensor<1x2x35000xf32>
func.func @joined(%x: !row) -> !halves {
  %sum = norm.reduce sum(%x) axes [1] : (!row) -> tensor<1xf32>
  %spread = norm.broadcast %sum dims [0] : tensor<1xf32> -> !halves
  %low = tensor.extract_slice %x[0, 0] [1, 35000] [1, 1] : !row to tensor<1x35000xf32>
  %both = norm.broadcast %low dims [0, 2] : tensor<1x35000xf32> -> !halves
  %y = arith.divf %both, %spread : !halves
  return %y : !halves
}
