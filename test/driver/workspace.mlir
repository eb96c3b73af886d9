// RUN: sh %S/Inputs/run_on_host.sh %s %build/lib/libgpu_runtime_stand_in.so %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=HOST < %t.gpu.mlir

// A sum over rows takes two kernels, and a workspace between them.
// HOST: %[[WORKSPACE:.*]] = memref.alloc({{.*}} : memref<?xi8>
// HOST: gpu.launch_func {{.*}}%[[WORKSPACE]] : memref<?xi8>
// HOST: gpu.launch_func {{.*}}%[[WORKSPACE]] : memref<?xi8>

// CHECK-COUNT-2: launch gradient_rows_packed
// CHECK: [1500, 1500, 1500, 1500, 1500, 1500, 1500, 1500]

func.func @gradient(%dy: tensor<?x8xf32>) -> tensor<8xf32> {
  %dx, %db = norm.layer_norm_backward %dy, %dy eps(1.0e-5)
      : tensor<?x8xf32>, tensor<?x8xf32> -> dx(tensor<?x8xf32>) db(tensor<8xf32>)
  return %db : tensor<8xf32>
}

func.func private @printMemrefF32(tensor<*xf32> {bufferization.access = "read"})

func.func @main() {
  %rows = arith.constant 3000 : index
  %half = arith.constant 0.5 : f32
  %empty = tensor.empty(%rows) : tensor<?x8xf32>
  %dy = linalg.fill ins(%half : f32) outs(%empty : tensor<?x8xf32>) -> tensor<?x8xf32>
  %db = call @gradient(%dy) : (tensor<?x8xf32>) -> tensor<8xf32>
  %any = tensor.cast %db : tensor<8xf32> to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  return
}
