func.func @input_gradient(%dy: tensor<1x2xf32>, %x: tensor<1x2xf32>, %mean: tensor<1xf32>,
                          %rstd: tensor<1xf32>) -> tensor<1x2xf32> {
  %dx = norm.layer_norm_backward %dy, %x mean(%mean : tensor<1xf32>) rstd(%rstd : tensor<1xf32>)
      : tensor<1x2xf32>, tensor<1x2xf32> -> dx(tensor<1x2xf32>)
  return %dx : tensor<1x2xf32>
}
