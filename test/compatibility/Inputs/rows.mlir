// A row program as version 0.1.0 reads it. Never edit this file.
func.func @rms_norm(%x: tensor<?x?xbf16> {norm.name = "x"}, %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) attributes {norm.facts = ["size(x, 1) <= 8192"]} {
  %y = norm.rms_norm %x weight(%w : tensor<?xbf16>) eps(1.0e-5) : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
