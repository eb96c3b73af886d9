// add_rms_norm as inference engines call it: y overwrites x, and the sum overwrites the residual.
func.func @add_rms_norm_in_place(
    %x: tensor<?x?xbf16> {norm.name = "x", norm.overwritten_by = 0},
    %residual: tensor<?x?xbf16> {norm.name = "residual", norm.overwritten_by = 1},
    %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?xbf16> {norm.name = "y"},
        tensor<?x?xbf16> {norm.name = "sum"}) {
  %sum = arith.addf %x, %residual : tensor<?x?xbf16>
  %y = norm.rms_norm %sum weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y, %sum : tensor<?x?xbf16>, tensor<?x?xbf16>
}
