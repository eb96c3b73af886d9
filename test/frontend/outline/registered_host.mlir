// In a tool that has the host's dialects, their function is outlined from, and their ops are passed over.
// REQUIRES: shared-mlir
// RUN: mlir-opt %s --load-dialect-plugin=%build/lib/libnorm_mlir.so \
// RUN:   --pass-pipeline='builtin.module(norm-outline)' | FileCheck %s

// CHECK-LABEL: async.func @layer(
// CHECK-NEXT: %[[A:.*]] = tosa.abs %arg0
// CHECK-NEXT: %[[N:.*]] = func.call @layer_rows(%[[A]])
// CHECK-NEXT: tosa.exp %[[N]]
// CHECK: func.func private @layer_rows(
// CHECK-NEXT: norm.softmax
async.func @layer(%x: tensor<4x64xf32>) -> !async.value<tensor<4x64xf32>> {
  %a = tosa.abs %x : (tensor<4x64xf32>) -> tensor<4x64xf32>
  %n = norm.softmax %a : tensor<4x64xf32> -> tensor<4x64xf32>
  %e = tosa.exp %n : (tensor<4x64xf32>) -> tensor<4x64xf32>
  async.return %e : tensor<4x64xf32>
}
