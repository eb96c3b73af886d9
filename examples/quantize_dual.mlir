// fp8 in blocks of 128 along the rows, and again along the columns with the result transposed: the
// operands of a linear layer's forward product and of its weight gradient.
func.func @quantize_dual(
    %x: tensor<?x?xbf16> {norm.name = "x"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"},
        tensor<?x?xf32> {norm.name = "scales"},
        tensor<?x?xf8E4M3FN> {norm.name = "qt"},
        tensor<?x?xf32> {norm.name = "scales_t"}) {
  %q, %scales = norm.quantize %x group(128)
      : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  %xt = norm.transpose %x permutation [1, 0] : tensor<?x?xbf16> -> tensor<?x?xbf16>
  %qt, %scales_t = norm.quantize %xt group(128)
      : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  return %q, %scales, %qt, %scales_t
      : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>, tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
}
