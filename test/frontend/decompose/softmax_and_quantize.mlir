// RUN: norm-opt %s --norm-decompose | FileCheck %s

// One division a row, and the form that the looped schedule recognizes.
// CHECK-LABEL: @softmax(
// CHECK: %[[MAX:.*]] = norm.reduce max(%arg0)
// CHECK: %[[SPREAD:.*]] = norm.broadcast %[[MAX]]
// CHECK: %[[SHIFTED:.*]] = arith.subf %arg0, %[[SPREAD]]
// CHECK: %[[E:.*]] = math.exp %[[SHIFTED]] fastmath<afn>
// CHECK: %[[SUM:.*]] = norm.reduce sum(%[[E]])
// CHECK: arith.divf %{{.*}}, %[[SUM]] : tensor<?xf32>
// CHECK: arith.mulf %[[E]],
func.func @softmax(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = norm.softmax %x : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// The scale propagates NaN, and the division is a true one.
// CHECK-LABEL: @computed_scale(
// CHECK: norm.reduce max
// CHECK: arith.constant 4.480000e+02
// CHECK: %[[SCALE:.*]] = arith.maximumf
// CHECK: %[[SPREAD:.*]] = norm.broadcast %[[SCALE]]
// CHECK: %[[Q:.*]] = arith.divf %arg0, %[[SPREAD]] : tensor<?x?xf32>
// CHECK-NEXT: norm.convert %[[Q]]
func.func @computed_scale(%x: tensor<?x?xf32>) -> (tensor<?x?xf8E4M3FN>, tensor<?xf32>) {
  %q, %s = norm.quantize %x : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?xf32>)
  return %q, %s : tensor<?x?xf8E4M3FN>, tensor<?xf32>
}

// CHECK-LABEL: @given_scale_in_groups(
// CHECK: tensor.expand_shape %arg0 {{.*}} into tensor<4x2x128xf32>
// CHECK-NOT: norm.reduce
// CHECK: norm.broadcast %arg1 dims [0, 1]
func.func @given_scale_in_groups(%x: tensor<4x256xf32>, %s: tensor<4x2xf32>) -> tensor<4x256xi8> {
  %q = norm.quantize %x scale(%s : tensor<4x2xf32>) group(128)
      : tensor<4x256xf32> -> tensor<4x256xi8>
  return %q : tensor<4x256xi8>
}
