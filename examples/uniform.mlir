// Uniform numbers in [0, 1), which depend on the seed and each element's index alone. x gives only
// the shape.
func.func @uniform(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %seed: tensor<1xi64> {norm.name = "seed"})
    -> (tensor<?x?xf32> {norm.name = "u"}) {
  %u = norm.random %seed like %x : tensor<1xi64>, tensor<?x?xbf16> -> tensor<?x?xf32>
  return %u : tensor<?x?xf32>
}
