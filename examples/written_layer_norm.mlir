// layer_norm.mlir, written out in arith and reductions.
!data = tensor<?x?xbf16>
!wide = tensor<?x?xf32>
!line = tensor<?xf32>
func.func @written_layer_norm(
    %x: !data {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"},
    %b: tensor<?xbf16> {norm.name = "b"})
    -> (!data {norm.name = "y"}) {
  %v = arith.extf %x : !data to !wide
  %mean = norm.reduce mean(%v) axes [1] : (!wide) -> !line
  %means = norm.broadcast %mean like %v dims [0] : !line, !wide -> !wide
  %c = arith.subf %v, %means : !wide
  %squares = arith.mulf %c, %c : !wide
  %variance = norm.reduce mean(%squares) axes [1] : (!wide) -> !line
  %eps = arith.constant 1.0e-5 : f32
  %floor = norm.broadcast %eps like %variance : f32, !line -> !line
  %shifted = arith.addf %variance, %floor : !line
  %rstd = math.rsqrt %shifted : !line
  %factors = norm.broadcast %rstd like %v dims [0] : !line, !wide -> !wide
  %n = arith.mulf %c, %factors : !wide
  %wide_w = arith.extf %w : tensor<?xbf16> to !line
  %weights = norm.broadcast %wide_w like %v : !line, !wide -> !wide
  %scaled = arith.mulf %n, %weights : !wide
  %wide_b = arith.extf %b : tensor<?xbf16> to !line
  %biases = norm.broadcast %wide_b like %v : !line, !wide -> !wide
  %moved = arith.addf %scaled, %biases : !wide
  %y = arith.truncf %moved : !wide to !data
  return %y : !data
}
