// Batch norm in training, over N x C x (H * W). The running statistics move a tenth of the way to the
// batch's, in place. y uses the biased variance, and the running one the unbiased.
!data = tensor<?x?x?xbf16>
!wide = tensor<?x?x?xf32>
!channels = tensor<?xf32>
func.func @batch_norm(
    %x: !data {norm.name = "x"},
    %w: !channels {norm.name = "w"},
    %b: !channels {norm.name = "b"},
    %running_mean: !channels {norm.name = "running_mean", norm.overwritten_by = 1},
    %running_var: !channels {norm.name = "running_var", norm.overwritten_by = 2})
    -> (!data {norm.name = "y"},
        !channels {norm.name = "new_mean"},
        !channels {norm.name = "new_var"}) {
  %wide = arith.extf %x : !data to !wide
  %mean = norm.reduce mean(%wide) axes [0, 2] : (!wide) -> !channels
  %means = norm.broadcast %mean like %x dims [1] : !channels, !data -> !wide
  %centred = arith.subf %wide, %means : !wide
  %squares = arith.mulf %centred, %centred : !wide
  %var = norm.reduce mean(%squares) axes [0, 2] : (!wide) -> !channels

  %eps = arith.constant 1.0e-5 : f32
  %epses = norm.broadcast %eps like %w : f32, !channels -> !channels
  %padded = arith.addf %var, %epses : !channels
  %rstd = math.rsqrt %padded : !channels
  %scale = arith.mulf %rstd, %w : !channels
  %scales = norm.broadcast %scale like %x dims [1] : !channels, !data -> !wide
  %shifts = norm.broadcast %b like %x dims [1] : !channels, !data -> !wide
  %scaled = arith.mulf %centred, %scales : !wide
  %shifted = arith.addf %scaled, %shifts : !wide
  %y = arith.truncf %shifted : !wide to !data

  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %samples = tensor.dim %x, %c0 : !data
  %pixels = tensor.dim %x, %c2 : !data
  %elements = arith.muli %samples, %pixels : index
  %integer_count = arith.index_cast %elements : index to i64
  %count = arith.sitofp %integer_count : i64 to f32
  %one = arith.constant 1.0 : f32
  %freedom = arith.subf %count, %one : f32
  %correction = arith.divf %count, %freedom : f32
  %corrections = norm.broadcast %correction like %w : f32, !channels -> !channels
  %unbiased = arith.mulf %var, %corrections : !channels
  %new_mean = func.call @follow(%running_mean, %mean) : (!channels, !channels) -> !channels
  %new_var = func.call @follow(%running_var, %unbiased) : (!channels, !channels) -> !channels
  return %y, %new_mean, %new_var : !data, !channels, !channels
}

func.func private @follow(%running: !channels, %batch: !channels) -> !channels {
  %momentum = arith.constant 0.1 : f32
  %momenta = norm.broadcast %momentum like %batch : f32, !channels -> !channels
  %distance = arith.subf %batch, %running : !channels
  %step = arith.mulf %distance, %momenta : !channels
  %new = arith.addf %running, %step : !channels
  return %new : !channels
}
