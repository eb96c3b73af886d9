// The way back from quantize_nvfp4.mlir.
func.func @dequantize_nvfp4(
    %q: tensor<?x?xf4E2M1FN> {norm.name = "q"},
    %swizzled: tensor<?xf8E4M3FN> {norm.name = "scales"},
    %G: tensor<1xf32> {norm.name = "G"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %rows = tensor.dim %q, %c0 : tensor<?x?xf4E2M1FN>
  %columns = tensor.dim %q, %c1 : tensor<?x?xf4E2M1FN>
  %blocks = arith.divui %columns, %c16 : index
  %scales = norm.unswizzle %swizzled tiles [[4, 32], [4]] order [[0, 3, 2, 1, 4]]
      sizes(%rows, %blocks) : tensor<?xf8E4M3FN> -> tensor<?x?xf8E4M3FN>
  %y = norm.dequantize %q scale(%scales : tensor<?x?xf8E4M3FN>) group(16)
      global_multiplier(%G : tensor<1xf32>) : tensor<?x?xf4E2M1FN> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
