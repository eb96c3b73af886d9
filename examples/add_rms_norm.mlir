// A residual add and rms_norm. The sum is rounded to bf16 before it is normalized.
func.func @add_rms_norm(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %residual: tensor<?x?xbf16> {norm.name = "residual"},
    %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?xbf16> {norm.name = "y"},
        tensor<?x?xbf16> {norm.name = "sum"}) {
  %sum = arith.addf %x, %residual : tensor<?x?xbf16>
  %y = norm.rms_norm %sum weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y, %sum : tensor<?x?xbf16>, tensor<?x?xbf16>
}
