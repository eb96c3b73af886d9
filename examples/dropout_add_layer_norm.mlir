// Dropout at a rate of 0.1, a residual add and layer_norm. The sum is rounded to bf16 before it is
// normalized. No mask is kept: a backward pass draws the same numbers from the seed.
!data = tensor<?x?xbf16>
!wide = tensor<?x?xf32>
func.func @dropout_add_layer_norm(
    %x: !data {norm.name = "x"},
    %residual: !data {norm.name = "residual"},
    %w: tensor<?xbf16> {norm.name = "w"},
    %b: tensor<?xbf16> {norm.name = "b"},
    %seed: tensor<1xi64> {norm.name = "seed"})
    -> (!data {norm.name = "y"},
        !data {norm.name = "sum"}) {
  %zero = arith.constant 0.0 : f32
  %rate = arith.constant 0.1 : f32
  %share = arith.constant 0.9 : f32
  %zeros = norm.broadcast %zero like %x : f32, !data -> !wide
  %rates = norm.broadcast %rate like %x : f32, !data -> !wide
  %shares = norm.broadcast %share like %x : f32, !data -> !wide
  %u = norm.random %seed like %x : tensor<1xi64>, !data -> !wide
  %drops = arith.cmpf olt, %u, %rates : !wide
  %wide_x = arith.extf %x : !data to !wide
  %scaled = arith.divf %wide_x, %shares fastmath<arcp> : !wide
  %kept = arith.select %drops, %zeros, %scaled : tensor<?x?xi1>, !wide
  %wide_residual = arith.extf %residual : !data to !wide
  %wide_sum = arith.addf %kept, %wide_residual : !wide
  %sum = arith.truncf %wide_sum : !wide to !data
  %y = norm.layer_norm %sum weight(%w : tensor<?xbf16>) bias(%b : tensor<?xbf16>) eps(1.0e-5)
      : !data -> !data
  return %y, %sum : !data, !data
}
