// NVFP4 as vLLM computes it, with the scales in the 128x4 swizzle. G is 2688 / the tensor's amax.
func.func @quantize_nvfp4(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %G: tensor<1xf32> {norm.name = "G"})
    -> (tensor<?x?xf4E2M1FN> {norm.name = "q"},
        tensor<?xf8E4M3FN> {norm.name = "scales"}) {
  %q, %scales = norm.quantize %x group(16) global_multiplier(%G : tensor<1xf32>) order(vllm)
      skip_nan : tensor<?x?xbf16> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E4M3FN>)
  %swizzled = norm.swizzle %scales tiles [[4, 32], [4]] order [[0, 3, 2, 1, 4]]
      : tensor<?x?xf8E4M3FN> -> tensor<?xf8E4M3FN>
  return %q, %swizzled : tensor<?x?xf4E2M1FN>, tensor<?xf8E4M3FN>
}
