// Any op with the function interface is a host, and ops of unknown dialects stay where they are.
// RUN: norm-opt %s --allow-unregistered-dialect --norm-outline | FileCheck %s
// RUN: norm-opt %s --allow-unregistered-dialect --target=sm_90 --norm-outline --norm-outlined-to-gpu \
// RUN:   | FileCheck %s --check-prefix=GPU

// CHECK-LABEL: ml_program.func @layer(
// CHECK-NEXT: %[[H:.*]] = "host.project"(%arg0)
// CHECK-NEXT: %[[N:.*]] = func.call @layer_rows(%[[H]], %arg1)
// CHECK-NEXT: %[[R:.*]] = "host.region"
// CHECK-NEXT: "host.yield"(%[[N]])
// CHECK: ml_program.return %[[R]], %[[N]]
// GPU: ml_program.func @layer(
// GPU: gpu.launch_func
ml_program.func @layer(%x: tensor<4x64xf32>, %w: tensor<64xf32> {norm.name = "w"})
    -> (tensor<4x64xf32>, tensor<4x64xf32> {norm.name = "y"})
    attributes {norm.schedule = "threads=32"} {
  %h = "host.project"(%x) : (tensor<4x64xf32>) -> tensor<4x64xf32>
  %n = norm.rms_norm %h weight(%w : tensor<64xf32>) eps(1.0e-5) : tensor<4x64xf32> -> tensor<4x64xf32>
  %r = "host.region"() ({
    "host.yield"(%n) : (tensor<4x64xf32>) -> ()
  }) : () -> tensor<4x64xf32>
  ml_program.return %r, %n : tensor<4x64xf32>, tensor<4x64xf32>
}

// CHECK-LABEL: llvm.func @no_tensors(%arg0: i32) -> i32 {
llvm.func @no_tensors(%x: i32) -> i32 {
  llvm.return %x : i32
}

// CHECK-LABEL: func.func private @layer_rows(
// CHECK-SAME: {norm.name = "w"}) -> (tensor<4x64xf32> {norm.name = "y"})
// CHECK-SAME: norm.schedule = "threads=32"
