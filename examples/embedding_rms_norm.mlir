// Looks up each token's embedding and normalizes it. An id out of range is an error.
func.func @embedding_rms_norm(
    %table: tensor<?x?xbf16> {norm.name = "table"},
    %ids: tensor<?xi64> {norm.name = "ids"},
    %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %x = norm.gather %table[%ids] axes [0] : tensor<?x?xbf16>, tensor<?xi64> -> tensor<?x?xbf16>
  %y = norm.rms_norm %x weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
