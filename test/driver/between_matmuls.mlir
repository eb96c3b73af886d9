// RUN: sh %S/Inputs/run_on_host.sh %s %build/lib/libgpu_runtime_stand_in.so %t | FileCheck %s

// Stock mlir-opt gives the same with the plugin.
// RUN: mlir-opt %s --load-dialect-plugin=%build/lib/libnorm_mlir.so \
// RUN:   --load-pass-plugin=%build/lib/libnorm_mlir.so --pass-pipeline='builtin.module( \
// RUN:   norm-set-options{target=sm_90},norm-outline,norm-outlined-to-gpu)' -o %t.plugin.mlir
// RUN: diff %t.gpu.mlir %t.plugin.mlir

// x * a is 2 x, so the sum is 3 x, or 6 and -6; with eps 28, those normalize to 0.75 and -0.75.
// CHECK: launch layer_rows_packed
// CHECK-NOT: launch
// CHECK: [7.5, 3]
// CHECK-NEXT: [-1.5, -3]

// The second x is a view into a wider tensor.
// CHECK: launch layer_rows_strided
// CHECK: [-7.5, -3]
// CHECK-NEXT: [1.5, 3]

// With no rows there is no launch.
// CHECK-NOT: launch
// CHECK: sizes = [0, 2]

func.func @layer(%x: tensor<?x4xf32>, %a: tensor<4x4xf32>, %w: tensor<4xf32>, %b: tensor<4x2xf32>,
                 %eps: f32) -> tensor<?x2xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x4xf32>
  %wide = tensor.empty(%rows) : tensor<?x4xf32>
  %wide_zeros = linalg.fill ins(%zero : f32) outs(%wide : tensor<?x4xf32>) -> tensor<?x4xf32>
  %h = linalg.matmul ins(%x, %a : tensor<?x4xf32>, tensor<4x4xf32>)
      outs(%wide_zeros : tensor<?x4xf32>) -> tensor<?x4xf32>
  %sum = arith.addf %h, %x : tensor<?x4xf32>
  %n = norm.rms_norm %sum weight(%w : tensor<4xf32>) eps(%eps : f32)
      : tensor<?x4xf32> -> tensor<?x4xf32>
  %thin = tensor.empty(%rows) : tensor<?x2xf32>
  %thin_zeros = linalg.fill ins(%zero : f32) outs(%thin : tensor<?x2xf32>) -> tensor<?x2xf32>
  %y = linalg.matmul ins(%n, %b : tensor<?x4xf32>, tensor<4x2xf32>)
      outs(%thin_zeros : tensor<?x2xf32>) -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}

func.func private @printMemrefF32(tensor<*xf32> {bufferization.access = "read"})

func.func @show(%x: tensor<?x4xf32>) {
  %a = arith.constant dense<[[2.0, 0.0, 0.0, 0.0], [0.0, 2.0, 0.0, 0.0],
                             [0.0, 0.0, 2.0, 0.0], [0.0, 0.0, 0.0, 2.0]]> : tensor<4x4xf32>
  %b = arith.constant dense<[[1.0, 0.0], [1.0, 0.0], [1.0, 0.0], [1.0, 1.0]]> : tensor<4x2xf32>
  %weights = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %w = bufferization.alloc_tensor() copy(%weights) : tensor<4xf32>
  %eps = arith.constant 28.0 : f32
  %y = call @layer(%x, %a, %w, %b, %eps)
      : (tensor<?x4xf32>, tensor<4x4xf32>, tensor<4xf32>, tensor<4x2xf32>, f32)
      -> tensor<?x2xf32>
  %any = tensor.cast %y : tensor<?x2xf32> to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %values = arith.constant dense<[[2.0, 2.0, 2.0, 2.0], [2.0, -2.0, 2.0, -2.0]]> : tensor<2x4xf32>
  %static = bufferization.alloc_tensor() copy(%values) : tensor<2x4xf32>
  %packed = tensor.cast %static : tensor<2x4xf32> to tensor<?x4xf32>
  call @show(%packed) : (tensor<?x4xf32>) -> ()

  %more = arith.constant dense<[[9.0, -2.0, -2.0, -2.0, -2.0],
                                [9.0, -2.0, 2.0, -2.0, 2.0]]> : tensor<2x5xf32>
  %wider = bufferization.alloc_tensor() copy(%more) : tensor<2x5xf32>
  %view = tensor.extract_slice %wider[0, 1] [%c2, 4] [1, 1] : tensor<2x5xf32> to tensor<?x4xf32>
  call @show(%view) : (tensor<?x4xf32>) -> ()

  %none = tensor.extract_slice %static[0, 0] [%c0, 4] [1, 1] : tensor<2x4xf32> to tensor<?x4xf32>
  call @show(%none) : (tensor<?x4xf32>) -> ()
  return
}
