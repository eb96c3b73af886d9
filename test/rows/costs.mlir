// RUN: norm-opt %s --emit=graph | FileCheck %s

// CHECK-LABEL: graph of @exact
// CHECK: about 8 instructions an element
func.func @exact(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = math.exp %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: graph of @approximate
// CHECK: about 2 instructions an element
func.func @approximate(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = math.exp %x fastmath<afn> : tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: graph of @f64_has_no_approximation
// CHECK: about 61 instructions an element
func.func @f64_has_no_approximation(%x: tensor<?xf64>) -> tensor<?xf64> {
  %y = math.exp %x fastmath<afn> : tensor<?xf64>
  return %y : tensor<?xf64>
}

// CHECK-LABEL: graph of @shared_divisor
// CHECK: about 5 instructions an element
func.func @shared_divisor(%x: tensor<64xf32>, %d: f32) -> tensor<64xf32> {
  %spread = tensor.splat %d : tensor<64xf32>
  %y = arith.divf %x, %spread : tensor<64xf32>
  return %y : tensor<64xf32>
}

// CHECK-LABEL: graph of @cube
// CHECK: about 2 instructions an element
func.func @cube(%x: tensor<64xf32>) -> tensor<64xf32> {
  %three = arith.constant dense<3.0> : tensor<64xf32>
  %y = math.powf %x, %three : tensor<64xf32>
  return %y : tensor<64xf32>
}
