// Norms for rows that are huge, tiny or constant.
!x = tensor<?x?xf32>
!w = tensor<?xf32>

func.func @rms(%x: tensor<?x?xf32>, %eps: f64) -> tensor<?x?xf32> {
  %y = norm.rms_norm %x eps(%eps : f64) : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @layer(%x: tensor<?x?xf32>, %eps: f64) -> tensor<?x?xf32> {
  %y = norm.layer_norm %x eps(%eps : f64) : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @rms_f64(%x: tensor<?x?xf64>, %eps: f64) -> tensor<?x?xf64> {
  %y = norm.rms_norm %x eps(%eps : f64) : tensor<?x?xf64> -> tensor<?x?xf64>
  return %y : tensor<?x?xf64>
}

func.func @layer_f64(%x: tensor<?x?xf64>, %eps: f64) -> tensor<?x?xf64> {
  %y = norm.layer_norm %x eps(%eps : f64) : tensor<?x?xf64> -> tensor<?x?xf64>
  return %y : tensor<?x?xf64>
}

func.func @statistics(%x: !x) -> (!w, !w) {
  %y, %mean, %rstd = norm.layer_norm %x eps(1.0e-4) : !x -> !x mean(!w) rstd(!w)
  return %mean, %rstd : !w, !w
}

// The row is overwritten before its only norm is known to be sound.
func.func @negated_in_place(%x: !x {norm.overwritten_by = 0}) -> (!x, !w) {
  %negated = arith.negf %x : !x
  %y, %rstd = norm.rms_norm %x eps(0.0) : !x -> !x rstd(!w)
  return %negated, %rstd : !x, !w
}

func.func @both_ways(%x: !x) -> !x {
  %rows = norm.rms_norm %x eps(0.0) : !x -> !x
  %y = norm.layer_norm %rows eps(0.0) axes [0] : !x -> !x
  return %y : !x
}

func.func @chain(%v0: !x, %w: !w) -> !x {
  %v1 = norm.layer_norm %v0 weight(%w : !w) eps(1.0e-5) : !x -> !x
  %v2 = norm.layer_norm %v1 weight(%w : !w) eps(1.0e-5) : !x -> !x
  %v3 = norm.rms_norm %v2 weight(%w : !w) eps(1.0e-5) : !x -> !x
  %v4 = norm.layer_norm %v3 weight(%w : !w) eps(1.0e-5) : !x -> !x
  %v5 = norm.layer_norm %v4 weight(%w : !w) eps(1.0e-5) : !x -> !x
  %v6 = norm.rms_norm %v5 weight(%w : !w) eps(1.0e-5) : !x -> !x
  %v7 = norm.layer_norm %v6 weight(%w : !w) eps(1.0e-5) : !x -> !x
  %v8 = norm.layer_norm %v7 weight(%w : !w) eps(1.0e-5) : !x -> !x
  %v9 = norm.rms_norm %v8 weight(%w : !w) eps(1.0e-5) : !x -> !x
  return %v9 : !x
}

// The sum over rows makes a block walk, and %r is overwritten a pass before it is added.
func.func @read_after_overwrite(%x: !x, %r: !x {norm.overwritten_by = 2}) -> (!w, !w, !x) {
  %columns = norm.reduce sum(%x) axes [0] : (!x) -> !w
  %y = norm.rms_norm %x eps(0.0) : !x -> !x
  %added = arith.addf %y, %r : !x
  %rows = norm.reduce sum(%added) axes [1] : (!x) -> !w
  return %columns, %rows, %x : !w, !w, !x
}

// An index from before the branch that goes back over rows is first needed inside it.
!cube = tensor<?x?x?xf32>
func.func @first_used_in_redo(%x: !cube, %dy: !cube, %w: !x) -> !x {
  %y = norm.layer_norm %x eps(1.0e-3) axes [0] : !cube -> !cube
  %dw, %db = norm.rms_norm_backward %dy, %y weight(%w : !x) eps(1.0e-3) axes [0, 2]
      : !cube, !cube -> dw(!x) db(!x)
  return %dw : !x
}
