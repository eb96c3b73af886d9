// RUN: norm-opt %s --split-input-file --verify-diagnostics

!x = tensor<?x?x?x?xf32>
func.func @channel_weight(%x: !x, %w: tensor<?x1x1xf32>) {
  // expected-error @+1 {{weight of shape [?, 1, 1] is ambiguous with axes [0, 2, 3]; give it the shape [1, ?, 1, 1] to line it up with the trailing dimensions of x, or [?, 1, 1, 1] to run it along the axes}}
  %y = norm.rms_norm %x weight(%w : tensor<?x1x1xf32>) eps(0.0) axes [0, 2, 3] : !x -> !x
  return
}

// -----

!x = tensor<3x2x5xf32>
func.func @channel_bias(%x: !x, %b: tensor<2x1xf32>) {
  // expected-error @+1 {{bias of shape [2, 1] is ambiguous with axes [0, 2]}}
  %y = norm.layer_norm %x bias(%b : tensor<2x1xf32>) eps(0.0) axes [0, 2] : !x -> !x
  return
}

// -----

!x = tensor<?x64xf32>
func.func @size_of_the_channels(%x: !x) {
  // expected-error @+1 {{dw of shape [64] is ambiguous with axes [0]}}
  %dw = norm.rms_norm_backward %x, %x eps(0.0) axes [0] : !x, !x -> dw(tensor<64xf32>)
  return
}

// -----

!x = tensor<8x8xf32>
func.func @as_many_samples_as_channels(%x: !x) {
  // expected-error @+1 {{db of shape [8] is ambiguous with axes [0]}}
  %db = norm.layer_norm_backward %x, %x eps(0.0) axes [0] : !x, !x -> db(tensor<8xf32>)
  return
}

// -----

!x = tensor<8x8x8x8xf32>
func.func @one_meaning(%x: !x, %full: tensor<1x8x1x1xf32>, %along: tensor<8xf32>,
                       %either: tensor<1x1x8xf32>) {
  %a = norm.rms_norm %x weight(%full : tensor<1x8x1x1xf32>) eps(0.0) axes [0, 2, 3] : !x -> !x
  %b = norm.rms_norm %x weight(%along : tensor<8xf32>) eps(0.0) axes [1] : !x -> !x
  %c = norm.rms_norm %x weight(%either : tensor<1x1x8xf32>) eps(0.0) axes [0, 2, 3] : !x -> !x
  return
}
