// The adaptive layer norm of diffusion transformers: layer_norm(x) * (1 + scale) + shift, on
// samples x tokens x features, with one scale and one shift vector for each sample.
func.func @adaptive_layer_norm(
    %x: tensor<?x?x?xbf16> {norm.name = "x"},
    %scale: tensor<?x1x?xbf16> {norm.name = "scale"},
    %shift: tensor<?x1x?xbf16> {norm.name = "shift"})
    -> (tensor<?x?x?xbf16> {norm.name = "y"}) {
  %one = arith.constant 1.0 : f32
  %wide_scale = arith.extf %scale : tensor<?x1x?xbf16> to tensor<?x1x?xf32>
  %ones = norm.broadcast %one like %scale : f32, tensor<?x1x?xbf16> -> tensor<?x1x?xf32>
  %weight = arith.addf %ones, %wide_scale : tensor<?x1x?xf32>
  %y = norm.layer_norm %x weight(%weight : tensor<?x1x?xf32>) bias(%shift : tensor<?x1x?xbf16>)
      eps(1.0e-6) : tensor<?x?x?xbf16> -> tensor<?x?x?xbf16>
  return %y : tensor<?x?x?xbf16>
}
