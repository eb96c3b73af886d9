// RUN: norm-opt %s --norm-decompose | FileCheck %s

// It computes in f32, adds eps inside the root and rounds once.
// CHECK-LABEL: @rms_norm(
// CHECK: %[[X:.*]] = arith.extf %arg0
// CHECK: arith.constant 9.99999974E-6 : f32
// CHECK: %[[SQUARES:.*]] = arith.mulf %[[X]], %[[X]] fastmath<contract>
// CHECK: %[[MEAN:.*]] = norm.reduce mean(%[[SQUARES]]) axes [1]
// CHECK: %[[SHIFTED:.*]] = arith.addf %[[MEAN]],
// CHECK: %[[QUICK:.*]] = math.rsqrt %[[SHIFTED]] fastmath<afn>
// CHECK: %[[SOUND:.*]] = arith.cmpf ogt, %[[QUICK]],
// CHECK: %[[RSTD:.*]] = arith.select %[[SOUND]], %[[QUICK]], %{{.*}} {norm.shortcut}
// CHECK: norm.broadcast %[[RSTD]] like %[[X]] dims [0]
// CHECK-NOT: truncf
// CHECK: %[[Y:.*]] = arith.truncf %{{[0-9]+}} : tensor<?x?xf32> to tensor<?x?xbf16>
// CHECK-NEXT: return %[[Y]]
func.func @rms_norm(%x: tensor<?x?xbf16>, %w: tensor<?xbf16>) -> tensor<?x?xbf16> {
  %y = norm.rms_norm %x weight(%w : tensor<?xbf16>) eps(1.0e-5)
      : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}

// CHECK-LABEL: @variance_about_the_mean(
// CHECK: %[[MEAN:.*]] = norm.reduce mean
// CHECK: %[[SPREAD:.*]] = norm.broadcast %[[MEAN]]
// CHECK: %[[D:.*]] = arith.subf %{{.*}}, %[[SPREAD]]
// CHECK: %[[SQUARES:.*]] = arith.mulf %[[D]], %[[D]]
// CHECK: norm.reduce mean(%[[SQUARES]])
func.func @variance_about_the_mean(%x: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %y = norm.layer_norm %x eps(1.0e-5) : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}

// The careful mean lies between the row's ends, and the mean of the differences corrects it.
// CHECK-LABEL: @corrected_mean(
// CHECK: %[[LOW:.*]] = norm.reduce min(%arg0)
// CHECK: %[[HIGH:.*]] = norm.reduce max(%arg0)
// CHECK: arith.maximumf %{{.*}}, %[[LOW]]
// CHECK: %[[ROUGH:.*]] = arith.minimumf %{{.*}}, %[[HIGH]]
// CHECK: %[[D:.*]] = arith.subf {{.*}} : tensor<?x?xf32>
// CHECK: norm.reduce mean(%[[D]])
// CHECK: arith.addf %[[ROUGH]],
func.func @corrected_mean(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = norm.layer_norm %x eps(1.0e-5) : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// CHECK-LABEL: @f64_is_not_approximated(
// CHECK: arith.extf %arg0 : tensor<?x?xf32> to tensor<?x?xf64>
// CHECK: math.rsqrt %{{[0-9]+}} : tensor<?xf64>
func.func @f64_is_not_approximated(%x: tensor<?x?xf32>, %w: tensor<?xf64>) -> tensor<?x?xf32> {
  %y = norm.rms_norm %x weight(%w : tensor<?xf64>) eps(1.0e-5) : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// CHECK-LABEL: @fp8_saturates(
// CHECK: norm.convert %{{.*}} -> tensor<?x?xf8E4M3FN>
func.func @fp8_saturates(%x: tensor<?x?xf32>) -> tensor<?x?xf8E4M3FN> {
  %y = norm.rms_norm %x eps(1.0e-5) : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN>
  return %y : tensor<?x?xf8E4M3FN>
}

// CHECK-LABEL: @weight_along_the_axis(
// CHECK: axes [0]
// CHECK: norm.broadcast %arg1 like %arg0 dims [0]
func.func @weight_along_the_axis(%x: tensor<?x?xf32>, %w: tensor<?xf32>) -> tensor<?x?xf32> {
  %y = norm.rms_norm %x weight(%w : tensor<?xf32>) eps(1.0e-5) axes [0]
      : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// CHECK-LABEL: @group_norm(
// CHECK: cf.assert %{{.*}}, "the size must be a multiple of 4"
// CHECK: tensor.expand_shape %arg0 {{.*}} into tensor<2x4x?x9xbf16>
// CHECK: norm.reduce mean({{.*}}) axes [2, 3]
// CHECK: tensor.collapse_shape {{.*}} into tensor<2x?x9xbf16>
func.func @group_norm(%x: tensor<2x?x9xbf16>) -> tensor<2x?x9xbf16> {
  %y = norm.group_norm %x eps(1.0e-5) groups(4) : tensor<2x?x9xbf16> -> tensor<2x?x9xbf16>
  return %y : tensor<2x?x9xbf16>
}

// The second mean does not wait for the recomputed rstd.
// CHECK-LABEL: @backward_in_one_round(
// CHECK: %[[PRODUCT:.*]] = arith.mulf %arg0, %arg1
// CHECK-NEXT: norm.reduce mean(%[[PRODUCT]]) axes [1]
func.func @backward_in_one_round(%dy: tensor<?x?xf32>, %x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %dx = norm.rms_norm_backward %dy, %x eps(1.0e-5)
      : tensor<?x?xf32>, tensor<?x?xf32> -> dx(tensor<?x?xf32>)
  return %dx : tensor<?x?xf32>
}

// CHECK-LABEL: @bias_gradient_alone(
// CHECK-NEXT: %[[SUM:.*]] = norm.reduce sum(%arg0) axes [0]
// CHECK-NOT: norm.
// CHECK: return %[[SUM]]
func.func @bias_gradient_alone(%dy: tensor<?x?xf32>, %x: tensor<?x?xf32>) -> tensor<?xf32> {
  %db = norm.layer_norm_backward %dy, %x eps(1.0e-5)
      : tensor<?x?xf32>, tensor<?x?xf32> -> db(tensor<?xf32>)
  return %db : tensor<?xf32>
}

// CHECK-LABEL: @gradient_of_a_stretched_weight(
// CHECK: norm.reduce sum({{.*}}) axes [1]
// CHECK: tensor.expand_shape {{.*}} into tensor<2x1x8xf32>
func.func @gradient_of_a_stretched_weight(
    %dy: tensor<2x5x8xf32>, %x: tensor<2x5x8xf32>)
    -> tensor<2x1x8xf32> {
  %dw = norm.rms_norm_backward %dy, %x eps(1.0e-5)
      : tensor<2x5x8xf32>, tensor<2x5x8xf32> -> dw(tensor<2x1x8xf32>)
  return %dw : tensor<2x1x8xf32>
}
