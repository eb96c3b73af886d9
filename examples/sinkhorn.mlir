// Makes each token's 4x4 matrix doubly stochastic, as hyper-connections do: exp, and then 20 rounds
// of dividing the rows and the columns by their sums. The loop is unrolled into one kernel.
!matrices = tensor<?x4x4xf32>
!sums = tensor<?x4xf32>
func.func @sinkhorn(
    %x: !matrices {norm.name = "x"})
    -> (!matrices {norm.name = "y"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rounds = arith.constant 20 : index
  %positive = math.exp %x : !matrices
  %y = scf.for %round = %c0 to %rounds step %c1 iter_args(%m = %positive) -> !matrices {
    %row_sum = norm.reduce sum(%m) axes [2] : (!matrices) -> !sums
    %row_sums = norm.broadcast %row_sum like %x dims [0, 1] : !sums, !matrices -> !matrices
    %by_rows = arith.divf %m, %row_sums : !matrices
    %column_sum = norm.reduce sum(%by_rows) axes [1] : (!matrices) -> !sums
    %column_sums = norm.broadcast %column_sum like %x dims [0, 2] : !sums, !matrices -> !matrices
    %by_columns = arith.divf %by_rows, %column_sums : !matrices
    scf.yield %by_columns : !matrices
  }
  return %y : !matrices
}
