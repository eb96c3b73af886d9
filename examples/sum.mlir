// The sum of each row.
func.func @sum(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?xf32> {norm.name = "sums"}) {
  %sums = norm.reduce sum(%x) axes [1] : (tensor<?x?xf32>) -> (tensor<?xf32>)
  return %sums : tensor<?xf32>
}
