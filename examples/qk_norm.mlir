// rms_norm of each Q and K head, in place inside a packed tensor of tokens x (32 Q heads, 8 K
// heads, 8 V heads) x 128. V is neither read nor written.
func.func @qk_norm(
    %qkv: tensor<?x48x128xbf16> {norm.name = "qkv", norm.overwritten_by = 0},
    %q_weight: tensor<128xbf16> {norm.name = "q_weight"},
    %k_weight: tensor<128xbf16> {norm.name = "k_weight"})
    -> (tensor<?x48x128xbf16> {norm.name = "normed"}) {
  %c0 = arith.constant 0 : index
  %tokens = tensor.dim %qkv, %c0 : tensor<?x48x128xbf16>
  %q = tensor.extract_slice %qkv[0, 0, 0] [%tokens, 32, 128] [1, 1, 1]
      : tensor<?x48x128xbf16> to tensor<?x32x128xbf16>
  %k = tensor.extract_slice %qkv[0, 32, 0] [%tokens, 8, 128] [1, 1, 1]
      : tensor<?x48x128xbf16> to tensor<?x8x128xbf16>
  %new_q = norm.rms_norm %q weight(%q_weight : tensor<128xbf16>) eps(1.0e-6)
      : tensor<?x32x128xbf16> -> tensor<?x32x128xbf16>
  %new_k = norm.rms_norm %k weight(%k_weight : tensor<128xbf16>) eps(1.0e-6)
      : tensor<?x8x128xbf16> -> tensor<?x8x128xbf16>
  %with_q = tensor.insert_slice %new_q into %qkv[0, 0, 0] [%tokens, 32, 128] [1, 1, 1]
      : tensor<?x32x128xbf16> into tensor<?x48x128xbf16>
  %normed = tensor.insert_slice %new_k into %with_q[0, 32, 0] [%tokens, 8, 128] [1, 1, 1]
      : tensor<?x8x128xbf16> into tensor<?x48x128xbf16>
  return %normed : tensor<?x48x128xbf16>
}
