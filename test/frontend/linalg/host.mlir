// RUN: norm-opt %s --norm-from-linalg | FileCheck %s

// CHECK-NOT: @seed
ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>

// CHECK-LABEL: @on_buffers(
// CHECK-NEXT: linalg.copy
func.func @on_buffers(%x: memref<4xf32>, %y: memref<4xf32>) {
  linalg.copy ins(%x : memref<4xf32>) outs(%y : memref<4xf32>)
  return
}

// CHECK-LABEL: @marked(
// CHECK-NEXT: linalg.exp
func.func @marked(%x: tensor<4xf32>) -> tensor<4xf32> attributes {norm.host} {
  %y = linalg.exp ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
