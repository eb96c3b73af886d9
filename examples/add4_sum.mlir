// The row sums of a + b + c + d.
func.func @add4_sum(
    %a: tensor<?x?xf32> {norm.name = "a"},
    %b: tensor<?x?xf32> {norm.name = "b"},
    %c: tensor<?x?xf32> {norm.name = "c"},
    %d: tensor<?x?xf32> {norm.name = "d"})
    -> (tensor<?xf32> {norm.name = "sums"}) {
  %ab = arith.addf %a, %b : tensor<?x?xf32>
  %abc = arith.addf %ab, %c : tensor<?x?xf32>
  %abcd = arith.addf %abc, %d : tensor<?x?xf32>
  %sums = norm.reduce sum(%abcd) axes [1] : (tensor<?x?xf32>) -> (tensor<?xf32>)
  return %sums : tensor<?xf32>
}
