// The sum of tanh over each row.
func.func @tanh_sum(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?xf32> {norm.name = "sums"}) {
  %t = math.tanh %x : tensor<?x?xf32>
  %sums = norm.reduce sum(%t) axes [1] : (tensor<?x?xf32>) -> (tensor<?xf32>)
  return %sums : tensor<?xf32>
}
