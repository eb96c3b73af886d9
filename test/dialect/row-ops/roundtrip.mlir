// RUN: norm-opt %s | norm-opt | FileCheck %s
// RUN: norm-opt %s --mlir-print-op-generic | norm-opt | FileCheck %s
// RUN: norm-opt %s --emit-bytecode | norm-opt | FileCheck %s

// CHECK-LABEL: @rms_norm(
// CHECK-NEXT: norm.rms_norm %arg{{.}} weight(%arg{{.}} : tensor<8xf32>) eps(1.000000e-05) : tensor<?x8xbf16> -> tensor<?x8xbf16>
func.func @rms_norm(%x: tensor<?x8xbf16>, %w: tensor<8xf32>) {
  %y = norm.rms_norm %x weight(%w : tensor<8xf32>) eps(1.000000e-05)
      : tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// CHECK-LABEL: @rms_norm_per_head(
// CHECK-NEXT: norm.rms_norm %arg{{.}} weight(%arg{{.}} : tensor<8x4xf16>) bias(%arg{{.}} : tensor<8x4xf16>) eps(%arg{{.}} : f32) : tensor<2x8x4xf16> -> tensor<2x8x4xf16> rstd(tensor<2x8x1xf32>)
func.func @rms_norm_per_head(%e: f32, %u: tensor<2x8x4xf16>, %h: tensor<8x4xf16>) {
  %y:2 = norm.rms_norm %u weight(%h : tensor<8x4xf16>) bias(%h : tensor<8x4xf16>) eps(%e : f32)
      : tensor<2x8x4xf16> -> tensor<2x8x4xf16> rstd(tensor<2x8x1xf32>)
  return
}

// CHECK-LABEL: @layer_norm(
// CHECK-NEXT: norm.layer_norm %arg{{.}} bias(%arg{{.}} : tensor<8xf32>) eps(%arg{{.}} : tensor<f32>) axes [1] : tensor<2x8x4xf16> -> tensor<2x8x4xf8E5M2> mean(tensor<2x4xf32>) rstd(tensor<2x4xf32>)
func.func @layer_norm(%w: tensor<8xf32>, %u: tensor<2x8x4xf16>, %s: tensor<f32>) {
  %y:3 = norm.layer_norm %u bias(%w : tensor<8xf32>) eps(%s : tensor<f32>) axes [1]
      : tensor<2x8x4xf16> -> tensor<2x8x4xf8E5M2> mean(tensor<2x4xf32>) rstd(tensor<2x4xf32>)
  return
}

// CHECK-LABEL: @layer_norm_rstd_alone(
// CHECK-NEXT: norm.layer_norm %arg{{.}} eps(0.000000e+00) : tensor<?x8xbf16> -> tensor<?x8xbf16> rstd(tensor<?xf32>)
func.func @layer_norm_rstd_alone(%x: tensor<?x8xbf16>) {
  %y:2 = norm.layer_norm %x eps(0.000000e+00)
      : tensor<?x8xbf16> -> tensor<?x8xbf16> rstd(tensor<?xf32>)
  return
}

// CHECK-LABEL: @group_norm(
// CHECK-NEXT: norm.group_norm %arg{{.}} weight(%arg{{.}} : tensor<8xf32>) eps(1.000000e-05) groups(4) : tensor<2x8x4xf16> -> tensor<2x8x4xf16> mean(tensor<2x4xf32>)
func.func @group_norm(%w: tensor<8xf32>, %u: tensor<2x8x4xf16>) {
  %y:2 = norm.group_norm %u weight(%w : tensor<8xf32>) eps(1.000000e-05) groups(4)
      : tensor<2x8x4xf16> -> tensor<2x8x4xf16> mean(tensor<2x4xf32>)
  return
}

// CHECK-LABEL: @group_norm_channels_last(
// CHECK-NEXT: norm.group_norm %arg{{.}} eps(1.000000e-05) groups(2) channel_axis(2) : tensor<2x8x4xf16> -> tensor<2x8x4xf16>
func.func @group_norm_channels_last(%u: tensor<2x8x4xf16>) {
  %y = norm.group_norm %u eps(1.000000e-05) groups(2) channel_axis(2)
      : tensor<2x8x4xf16> -> tensor<2x8x4xf16>
  return
}

// CHECK-LABEL: @softmax(
// CHECK-NEXT: norm.softmax %arg{{.}} axes [0, 2] : tensor<2x8x4xf16> -> tensor<2x8x4xf32>
func.func @softmax(%u: tensor<2x8x4xf16>) {
  %y = norm.softmax %u axes [0, 2] : tensor<2x8x4xf16> -> tensor<2x8x4xf32>
  return
}

// CHECK-LABEL: @log_softmax(
// CHECK-NEXT: norm.log_softmax %arg{{.}} : tensor<?x8xbf16> -> tensor<?x8xbf16>
func.func @log_softmax(%x: tensor<?x8xbf16>) {
  %y = norm.log_softmax %x : tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// CHECK-LABEL: @quantize_computed(
// CHECK-NEXT: norm.quantize %arg{{.}} group(4) maximum(2.240000e+02) floor(1.000000e-10) upper_bound(%arg{{.}} : tensor<f32>) power_of_two : tensor<?x8xbf16> -> tensor<?x8xf8E4M3FNUZ> scale(tensor<?x2xf32>)
func.func @quantize_computed(%x: tensor<?x8xbf16>, %s: tensor<f32>) {
  %y:2 = norm.quantize %x group(4) maximum(2.240000e+02) floor(1.000000e-10) upper_bound(%s : tensor<f32>) power_of_two
      : tensor<?x8xbf16> -> tensor<?x8xf8E4M3FNUZ> scale(tensor<?x2xf32>)
  return
}

// CHECK-LABEL: @quantize_given(
// CHECK-NEXT: norm.quantize %arg{{.}} scale(%arg{{.}} : tensor<8xf32>) axes [0] : tensor<?x8xbf16> -> tensor<?x8xi8>
func.func @quantize_given(%x: tensor<?x8xbf16>, %w: tensor<8xf32>) {
  %y = norm.quantize %x scale(%w : tensor<8xf32>) axes [0] : tensor<?x8xbf16> -> tensor<?x8xi8>
  return
}

// CHECK-LABEL: @quantize_number(
// CHECK-NEXT: norm.quantize %arg{{.}} scale(5.000000e-01) : tensor<?x8xbf16> -> tensor<?x8xf8E4M3FN>
func.func @quantize_number(%x: tensor<?x8xbf16>) {
  %y = norm.quantize %x scale(5.000000e-01) : tensor<?x8xbf16> -> tensor<?x8xf8E4M3FN>
  return
}

// CHECK-LABEL: @rms_norm_backward(
// CHECK-NEXT: norm.rms_norm_backward %arg{{.}}, %arg{{.}} weight(%arg{{.}} : tensor<8xf32>) rstd(%arg{{.}} : tensor<?xf32>) : tensor<?x8xbf16>, tensor<?x8xbf16> -> dx(tensor<?x8xbf16>) dw(tensor<8xf32>)
func.func @rms_norm_backward(%x: tensor<?x8xbf16>, %w: tensor<8xf32>, %r: tensor<?xf32>) {
  %y:2 = norm.rms_norm_backward %x, %x weight(%w : tensor<8xf32>) rstd(%r : tensor<?xf32>)
      : tensor<?x8xbf16>, tensor<?x8xbf16> -> dx(tensor<?x8xbf16>) dw(tensor<8xf32>)
  return
}

// CHECK-LABEL: @layer_norm_backward(
// CHECK-NEXT: norm.layer_norm_backward %arg{{.}}, %arg{{.}} mean(%arg{{.}} : tensor<?xf32>) rstd(%arg{{.}} : tensor<?xf32>) : tensor<?x8xbf16>, tensor<?x8xbf16> -> db(tensor<8xf32>)
func.func @layer_norm_backward(%x: tensor<?x8xbf16>, %r: tensor<?xf32>) {
  %y = norm.layer_norm_backward %x, %x mean(%r : tensor<?xf32>) rstd(%r : tensor<?xf32>)
      : tensor<?x8xbf16>, tensor<?x8xbf16> -> db(tensor<8xf32>)
  return
}

// CHECK-LABEL: @group_norm_backward(
// CHECK-NEXT: norm.group_norm_backward %arg{{.}}, %arg{{.}} eps(%arg{{.}} : f32) groups(4) : tensor<2x8x4xf16>, tensor<2x8x4xf16> -> dx(tensor<2x8x4xf16>) dw(tensor<8xf32>) db(tensor<8xf32>)
func.func @group_norm_backward(%e: f32, %u: tensor<2x8x4xf16>) {
  %y:3 = norm.group_norm_backward %u, %u eps(%e : f32) groups(4)
      : tensor<2x8x4xf16>, tensor<2x8x4xf16> -> dx(tensor<2x8x4xf16>) dw(tensor<8xf32>) db(tensor<8xf32>)
  return
}

// CHECK-LABEL: @softmax_backward(
// CHECK-NEXT: norm.softmax_backward %arg{{.}}, %arg{{.}} axes [0] : tensor<?x8xbf16>, tensor<?x8xbf16> -> tensor<?x8xbf16>
func.func @softmax_backward(%x: tensor<?x8xbf16>) {
  %y = norm.softmax_backward %x, %x axes [0]
      : tensor<?x8xbf16>, tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// CHECK-LABEL: @log_softmax_backward(
// CHECK-NEXT: norm.log_softmax_backward %arg{{.}}, %arg{{.}} : tensor<?x8xbf16>, tensor<?x8xbf16> -> tensor<?x8xbf16>
func.func @log_softmax_backward(%x: tensor<?x8xbf16>) {
  %y = norm.log_softmax_backward %x, %x : tensor<?x8xbf16>, tensor<?x8xbf16> -> tensor<?x8xbf16>
  return
}

// CHECK-LABEL: @transpose(
// CHECK-NEXT: norm.transpose %arg{{.}} permutation [2, 0, 1] : tensor<2x8x4xf16> -> tensor<4x2x8xf16>
func.func @transpose(%u: tensor<2x8x4xf16>) {
  %y = norm.transpose %u permutation [2, 0, 1] : tensor<2x8x4xf16> -> tensor<4x2x8xf16>
  return
}
