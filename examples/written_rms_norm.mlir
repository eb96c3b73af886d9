// rms_norm.mlir, written out in arith and reductions.
!data = tensor<?x?xbf16>
!wide = tensor<?x?xf32>
!line = tensor<?xf32>
func.func @written_rms_norm(
    %x: !data {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"})
    -> (!data {norm.name = "y"}) {
  %v = arith.extf %x : !data to !wide
  %squares = arith.mulf %v, %v : !wide
  %mean = norm.reduce mean(%squares) axes [1] : (!wide) -> !line
  %eps = arith.constant 1.0e-5 : f32
  %floor = norm.broadcast %eps like %mean : f32, !line -> !line
  %shifted = arith.addf %mean, %floor : !line
  %rstd = math.rsqrt %shifted : !line
  %factors = norm.broadcast %rstd like %v dims [0] : !line, !wide -> !wide
  %n = arith.mulf %v, %factors : !wide
  %wide_w = arith.extf %w : tensor<?xbf16> to !line
  %weights = norm.broadcast %wide_w like %v : !line, !wide -> !wide
  %scaled = arith.mulf %n, %weights : !wide
  %y = arith.truncf %scaled : !wide to !data
  return %y : !data
}
