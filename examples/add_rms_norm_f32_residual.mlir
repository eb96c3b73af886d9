// A residual stream kept in f32: the sum is not rounded to bf16.
func.func @add_rms_norm_f32_residual(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %residual: tensor<?x?xf32> {norm.name = "residual"},
    %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?xbf16> {norm.name = "y"},
        tensor<?x?xf32> {norm.name = "sum"}) {
  %wide_x = arith.extf %x : tensor<?x?xbf16> to tensor<?x?xf32>
  %sum = arith.addf %wide_x, %residual : tensor<?x?xf32>
  %y = norm.rms_norm %sum weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xf32> -> tensor<?x?xbf16>
  return %y, %sum : tensor<?x?xbf16>, tensor<?x?xf32>
}
