// The forms of the forward ops that the examples do not show.

func.func @layer_norm_f32(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf32> {norm.name = "y"}) {
  %y = norm.layer_norm %x eps(1.0e-5) : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @layer_norm_f16(
    %x: tensor<?x?xf16> {norm.name = "x"})
    -> (tensor<?x?xf16> {norm.name = "y"}) {
  %y = norm.layer_norm %x eps(1.0e-5) : tensor<?x?xf16> -> tensor<?x?xf16>
  return %y : tensor<?x?xf16>
}

func.func @layer_norm_f64(
    %x: tensor<?x?xf64> {norm.name = "x"})
    -> (tensor<?x?xf64> {norm.name = "y"}) {
  %y = norm.layer_norm %x eps(1.0e-5) : tensor<?x?xf64> -> tensor<?x?xf64>
  return %y : tensor<?x?xf64>
}

func.func @rms_norm_f16(
    %x: tensor<?x?xf16> {norm.name = "x"})
    -> (tensor<?x?xf16> {norm.name = "y"}) {
  %y = norm.rms_norm %x eps(1.0e-5) : tensor<?x?xf16> -> tensor<?x?xf16>
  return %y : tensor<?x?xf16>
}

func.func @rms_norm_eps(
    %x: tensor<?x?xbf16> {norm.name = "x"}, %eps: f32 {norm.name = "eps"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %y = norm.rms_norm %x eps(%eps : f32) : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}

func.func @rms_norm_vector(
    %x: tensor<?xf32> {norm.name = "x"}, %eps: tensor<f32> {norm.name = "eps"})
    -> (tensor<?xf32> {norm.name = "y"}, tensor<f32> {norm.name = "rstd"}) {
  %y, %rstd = norm.rms_norm %x eps(%eps : tensor<f32>)
      : tensor<?xf32> -> tensor<?xf32> rstd(tensor<f32>)
  return %y, %rstd : tensor<?xf32>, tensor<f32>
}

func.func @rms_norm_to_fp8(
    %x: tensor<?x?xbf16> {norm.name = "x"}, %w: tensor<?xf32> {norm.name = "w"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "y"}) {
  %y = norm.rms_norm %x weight(%w : tensor<?xf32>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN>
  return %y : tensor<?x?xf8E4M3FN>
}

func.func @rms_norm_heads(
    %x: tensor<?x?x?xbf16> {norm.name = "x"}, %w: tensor<?xbf16> {norm.name = "w"})
    -> (tensor<?x?x?xbf16> {norm.name = "y"}) {
  %y = norm.rms_norm %x weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?x?xbf16> -> tensor<?x?x?xbf16>
  return %y : tensor<?x?x?xbf16>
}

func.func @per_head_weight(
    %x: tensor<?x?x?xbf16> {norm.name = "x"}, %w: tensor<?x?xf16> {norm.name = "w"})
    -> (tensor<?x?x?xbf16> {norm.name = "y"}) {
  %y = norm.rms_norm %x weight(%w : tensor<?x?xf16>) eps(1.0e-5)
      : tensor<?x?x?xbf16> -> tensor<?x?x?xbf16>
  return %y : tensor<?x?x?xbf16>
}

func.func @statistics(
    %x: tensor<?x?xf16> {norm.name = "x"},
    %w: tensor<?xf32> {norm.name = "w"},
    %b: tensor<?xbf16> {norm.name = "b"})
    -> (tensor<?x?xf32> {norm.name = "y"},
        tensor<?x1xf32> {norm.name = "mean"},
        tensor<?xbf16> {norm.name = "rstd"}) {
  %y, %mean, %rstd = norm.layer_norm %x weight(%w : tensor<?xf32>) bias(%b : tensor<?xbf16>)
      eps(1.0e-5) : tensor<?x?xf16> -> tensor<?x?xf32> mean(tensor<?x1xf32>) rstd(tensor<?xbf16>)
  return %y, %mean, %rstd : tensor<?x?xf32>, tensor<?x1xf32>, tensor<?xbf16>
}

func.func @static_and_dynamic(
    %x: tensor<?x24xf32> {norm.name = "x"}, %w: tensor<?xf32> {norm.name = "w"})
    -> (tensor<5x?xf32> {norm.name = "y"}, tensor<5xf32> {norm.name = "rstd"}) {
  %y, %rstd = norm.rms_norm %x weight(%w : tensor<?xf32>) eps(1.0e-5)
      : tensor<?x24xf32> -> tensor<5x?xf32> rstd(tensor<5xf32>)
  return %y, %rstd : tensor<5x?xf32>, tensor<5xf32>
}

func.func @middle_axis(
    %x: tensor<?x?x?xf32> {norm.name = "x"}, %w: tensor<?xf32> {norm.name = "w"})
    -> (tensor<?x?x?xf32> {norm.name = "y"}, tensor<?x?xf32> {norm.name = "mean"}) {
  %y, %mean = norm.layer_norm %x weight(%w : tensor<?xf32>) eps(1.0e-5) axes [1]
      : tensor<?x?x?xf32> -> tensor<?x?x?xf32> mean(tensor<?x?xf32>)
  return %y, %mean : tensor<?x?x?xf32>, tensor<?x?xf32>
}

func.func @two_axes(
    %x: tensor<?x?x?xf32> {norm.name = "x"}, %w: tensor<?x?xf32> {norm.name = "w"})
    -> (tensor<?x?x?xf32> {norm.name = "y"}) {
  %y = norm.layer_norm %x weight(%w : tensor<?x?xf32>) eps(1.0e-5) axes [1, 2]
      : tensor<?x?x?xf32> -> tensor<?x?x?xf32>
  return %y : tensor<?x?x?xf32>
}

func.func @axes_apart(
    %x: tensor<?x?x?xf32> {norm.name = "x"}, %w: tensor<?x?xf32> {norm.name = "w"})
    -> (tensor<?x?x?xf32> {norm.name = "y"}) {
  %y = norm.rms_norm %x weight(%w : tensor<?x?xf32>) eps(1.0e-5) axes [0, 2]
      : tensor<?x?x?xf32> -> tensor<?x?x?xf32>
  return %y : tensor<?x?x?xf32>
}

func.func @group_norm_channels_last(
    %x: tensor<?x?x24xf32> {norm.name = "x"}, %w: tensor<24xf32> {norm.name = "w"})
    -> (tensor<?x?x24xf32> {norm.name = "y"},
        tensor<?x4xf32> {norm.name = "mean"},
        tensor<?x4xf32> {norm.name = "rstd"}) {
  %y, %mean, %rstd = norm.group_norm %x weight(%w : tensor<24xf32>)
      eps(1.0e-5) groups(4) channel_axis(2)
      : tensor<?x?x24xf32> -> tensor<?x?x24xf32> mean(tensor<?x4xf32>) rstd(tensor<?x4xf32>)
  return %y, %mean, %rstd : tensor<?x?x24xf32>, tensor<?x4xf32>, tensor<?x4xf32>
}

func.func @softmax_f32(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf32> {norm.name = "y"}) {
  %y = norm.softmax %x : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @softmax_columns(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf32> {norm.name = "y"}) {
  %y = norm.softmax %x axes [0] : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @log_softmax(
    %x: tensor<?x?xbf16> {norm.name = "x"})
    -> (tensor<?x?xf32> {norm.name = "y"}) {
  %y = norm.log_softmax %x : tensor<?x?xbf16> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @transposed(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf32> {norm.name = "y"}) {
  %t = norm.transpose %x permutation [1, 0] : tensor<?x?xf32> -> tensor<?x?xf32>
  %y = norm.rms_norm %t eps(1.0e-5) : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @declared_facts(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf32> {norm.name = "y"})
    attributes {norm.facts = ["size(x, 0) > 0", "size(x, 1) % 8 == 0"]} {
  %y = norm.rms_norm %x eps(1.0e-5) : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
