// Greedy sampling: the index of each row's largest element. NaN wins, and so does the first of equals.
func.func @argmax(
    %x: tensor<?x?xbf16> {norm.name = "x"})
    -> (tensor<?xi64> {norm.name = "index"}) {
  %index = norm.argmax %x : tensor<?x?xbf16> -> tensor<?xi64>
  return %index : tensor<?xi64>
}
