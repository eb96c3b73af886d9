// RUN: norm-opt %s --split-input-file --verify-diagnostics

func.func @no_eps(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{needs eps}}
  %y = norm.rms_norm %x : tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// -----

func.func @negative_eps(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{eps must be finite and not negative}}
  %y = norm.rms_norm %x eps(-1.0) : tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// -----

func.func @two_eps(%x: tensor<?x8xbf16>, %e: f32) {
  // expected-error @+1 {{has eps both as a number and as a value}}
  %y = norm.rms_norm %x eps(%e : f32) {eps = 1.0} : tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// -----

func.func @integers(%i: tensor<4xi32>) {
  // expected-error @+1 {{operand #0 must be ranked tensor of f64, f32, f16, bf16}}
  %y = norm.rms_norm %i eps(1.0e-5) : tensor<4xi32> -> tensor<4xi32>
  return
}

// -----

func.func @tile(%t: tensor<4xf32, "layout">) {
  // expected-error @+1 {{works on row-level tensors, not on tiles with a layout}}
  %y = norm.softmax %t : tensor<4xf32, "layout"> -> tensor<4xf32, "layout">
  return
}

// -----

func.func @rank_zero(%z: tensor<f32>) {
  // expected-error @+1 {{needs a tensor of rank 1 or more}}
  %y = norm.softmax %z : tensor<f32> -> tensor<f32>
  return
}

// -----

func.func @no_axes(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{needs at least one axis}}
  %y = norm.softmax %x axes [] : tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// -----

func.func @axis_out_of_range(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{axis -1 is out of range for rank 2}}
  %y = norm.softmax %x axes [-1] : tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// -----

func.func @axes_out_of_order(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{axes must be strictly increasing}}
  %y = norm.softmax %x axes [1, 0] : tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// -----

func.func @result_shape(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{the result has shape [?, 4], expected [?, 8]}}
  %y = norm.log_softmax %x : tensor<?x8xbf16> -> tensor<?x4xbf16>
  return
}

// -----

func.func @weight_shape(%w: tensor<8xf32>, %u: tensor<2x8x4xf16>) {
  // expected-error @+1 {{weight has shape [8], expected [4]}}
  %y = norm.rms_norm %u weight(%w : tensor<8xf32>) eps(1.0e-5)
      : tensor<2x8x4xf16> -> tensor<2x8x4xf16>
  return
}

// -----

func.func @bias_rank(%x: tensor<?x8xbf16>, %u: tensor<2x8x4xf16>) {
  // expected-error @+1 {{bias has shape [2, 8, 4], expected [?, 8]}}
  %y = norm.layer_norm %x bias(%u : tensor<2x8x4xf16>) eps(1.0e-5)
      : tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// -----

func.func @statistic_shape(%u: tensor<2x8x4xf16>) {
  // expected-error @+1 {{mean has shape [2, 4], expected [2, 8] or [2, 8, 1]}}
  %y:2 = norm.layer_norm %u eps(1.0e-5)
      : tensor<2x8x4xf16> -> tensor<2x8x4xf16> mean(tensor<2x4xf32>)
  return
}

// -----

func.func @group_rank(%w: tensor<8xf32>) {
  // expected-error @+1 {{needs a tensor of rank 2 or more}}
  %y = norm.group_norm %w eps(1.0e-5) groups(1) : tensor<8xf32> -> tensor<8xf32>
  return
}

// -----

func.func @channel_axis(%u: tensor<2x8x4xf16>) {
  // expected-error @+1 {{channel_axis must be from 1 to 2, not 3}}
  %y = norm.group_norm %u eps(1.0e-5) groups(1) channel_axis(3)
      : tensor<2x8x4xf16> -> tensor<2x8x4xf16>
  return
}

// -----

func.func @no_groups(%u: tensor<2x8x4xf16>) {
  // expected-error @+1 {{groups must be positive}}
  %y = norm.group_norm %u eps(1.0e-5) groups(0) : tensor<2x8x4xf16> -> tensor<2x8x4xf16>
  return
}

// -----

func.func @uneven_groups(%u: tensor<2x8x4xf16>) {
  // expected-error @+1 {{8 channels do not divide into 3 groups}}
  %y = norm.group_norm %u eps(1.0e-5) groups(3) : tensor<2x8x4xf16> -> tensor<2x8x4xf16>
  return
}

// -----

func.func @no_gradient(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{needs at least one of dx, dw and db}}
  norm.rms_norm_backward %x, %x eps(1.0e-5) : tensor<?x8xbf16>, tensor<?x8xbf16> ->
  return
}

// -----

func.func @no_statistics(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{needs exactly one of rstd and eps}}
  %y = norm.rms_norm_backward %x, %x : tensor<?x8xbf16>, tensor<?x8xbf16> -> dx(tensor<?x8xbf16>)
  return
}

// -----

func.func @half_saved(%x: tensor<?x8xbf16>, %r: tensor<?xf32>) {
  // expected-error @+1 {{needs mean and rstd both saved or both recomputed}}
  %y = norm.layer_norm_backward %x, %x rstd(%r : tensor<?xf32>)
      : tensor<?x8xbf16>, tensor<?x8xbf16> -> dx(tensor<?x8xbf16>)
  return
}

// -----

func.func @dw_unlike_weight(%x: tensor<?x8xbf16>, %w: tensor<8xf32>) {
  // expected-error @+1 {{dw has shape [1], expected [8]}}
  %y = norm.rms_norm_backward %x, %x weight(%w : tensor<8xf32>) eps(1.0e-5)
      : tensor<?x8xbf16>, tensor<?x8xbf16> -> dw(tensor<1xf32>)
  return
}

// -----

func.func @dy_shape(%x: tensor<?x8xbf16>, %w: tensor<8xf32>) {
  // expected-error @+1 {{dy has shape [8], expected [?, 8]}}
  %y = norm.softmax_backward %w, %x : tensor<8xf32>, tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// -----

func.func @no_scale(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{needs either a given scale or a scale result}}
  %y = norm.quantize %x : tensor<?x8xbf16> -> tensor<?x8xf8E4M3FN>
  return
}

// -----

func.func @floor_of_given_scale(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{upper_bound, floor and power_of_two need a computed scale}}
  %y = norm.quantize %x scale(1.0) floor(1.0) : tensor<?x8xbf16> -> tensor<?x8xf8E4M3FN>
  return
}

// -----

func.func @zero_scale(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{scale must be positive and in the normal range of f32}}
  %y = norm.quantize %x scale(0.0) : tensor<?x8xbf16> -> tensor<?x8xf8E4M3FN>
  return
}

// -----

func.func @large_maximum(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{maximum exceeds 448, the largest value of the result's type}}
  %y = norm.quantize %x scale(1.0) maximum(449.0) : tensor<?x8xbf16> -> tensor<?x8xf8E4M3FN>
  return
}

// -----

func.func @zero_group(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{group must be positive}}
  %y = norm.quantize %x scale(1.0) group(0) : tensor<?x8xbf16> -> tensor<?x8xf8E4M3FN>
  return
}

// -----

func.func @group_on_two_axes(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{group needs a single axis}}
  %y = norm.quantize %x scale(1.0) axes [0, 1] group(2) : tensor<?x8xbf16> -> tensor<?x8xf8E4M3FN>
  return
}

// -----

func.func @uneven_group(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{size 8 is no multiple of group 3}}
  %y = norm.quantize %x scale(1.0) group(3) : tensor<?x8xbf16> -> tensor<?x8xf8E4M3FN>
  return
}

// -----

func.func @scale_shape(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{the scale has shape [?], expected [?, 2]}}
  %y:2 = norm.quantize %x group(4) : tensor<?x8xbf16> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @no_permutation(%x: tensor<?x8xbf16>) {
  // expected-error @+1 {{permutation must name each of the 2 dimensions once}}
  %y = norm.transpose %x permutation [1, 1] : tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// -----

func.func @transposed_shape(%h: tensor<8x4xf16>) {
  // expected-error @+1 {{the result has shape [8, 4], expected [4, 8]}}
  %y = norm.transpose %h permutation [1, 0] : tensor<8x4xf16> -> tensor<8x4xf16>
  return
}

// -----

func.func @transposed_type(%w: tensor<8xf32>) {
  // expected-error @+1 {{cannot change the element type}}
  %y = norm.transpose %w permutation [0] : tensor<8xf32> -> tensor<8xf16>
  return
}
