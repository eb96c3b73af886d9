// Block scales as version 0.2.0 reads them: to NVFP4 with swizzled scales, and back with other
// scales. Never edit this file.
!x = tensor<?x?xbf16>
!q = tensor<?x?xf4E2M1FN>
!scales = tensor<?x?xf8E4M3FN>
func.func @blocks(%x: !x, %g: tensor<1xf32>, %stored: tensor<?xf8E4M3FN>) -> (!q, tensor<?xf8E4M3FN>, !x) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %q, %scales = norm.quantize %x group(16) global_multiplier(%g : tensor<1xf32>) order(vllm) skip_nan
      : !x -> !q scale(!scales)
  %rows = tensor.dim %scales, %c0 : !scales
  %blocks = tensor.dim %scales, %c1 : !scales
  %swizzled = norm.swizzle %scales tiles [[4, 32], [4]] order [[0, 3, 2, 1, 4]] : !scales -> tensor<?xf8E4M3FN>
  %plain = norm.unswizzle %stored tiles [[4, 32], [4]] order [[0, 3, 2, 1, 4]] sizes(%rows, %blocks)
      : tensor<?xf8E4M3FN> -> !scales
  %y = norm.dequantize %q scale(%plain : !scales) group(16) global_multiplier(%g : tensor<1xf32>) : !q -> !x
  return %q, %swizzled, %y : !q, tensor<?xf8E4M3FN>, !x
}
