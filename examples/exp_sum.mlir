// The sum of exp over each row.
func.func @exp_sum(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?xf32> {norm.name = "sums"}) {
  %e = math.exp %x : tensor<?x?xf32>
  %sums = norm.reduce sum(%e) axes [1] : (tensor<?x?xf32>) -> (tensor<?xf32>)
  return %sums : tensor<?xf32>
}
