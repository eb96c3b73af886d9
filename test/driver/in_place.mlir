// RUN: sh %S/Inputs/run_on_host.sh %s %build/lib/libgpu_runtime_stand_in.so %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=CODE --implicit-check-not=memref.alloc < %t.gpu.mlir

// CODE: cf.assert %{{.*}}, "normalize_rows needs size(x, 1) <= 8"
// CODE: bufferization.materialize_in_destination
func.func @normalize(%x: tensor<?x?xf32> {norm.name = "x", norm.overwritten_by = 0})
    -> tensor<?x?xf32> attributes {norm.facts = ["size(x, 1) <= 8"]} {
  %y = norm.rms_norm %x eps(12.0) : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func private @printMemrefF32(tensor<*xf32> {bufferization.access = "read"})

func.func @show(%x: tensor<?x?xf32>) {
  %any = tensor.cast %x : tensor<?x?xf32> to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  return
}

func.func @main() {
  %values = arith.constant dense<[[2.0, -2.0], [-2.0, 2.0]]> : tensor<2x2xf32>
  %static = bufferization.alloc_tensor() copy(%values) : tensor<2x2xf32>
  %x = tensor.cast %static : tensor<2x2xf32> to tensor<?x?xf32>

  // The caller still needs x, so it passes a copy.
  // CHECK: [0.5, -0.5]
  // CHECK: base@ = [[X:0x[0-9a-f]+]]
  // CHECK-NEXT: [2, -2]
  %first = call @normalize(%x) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  call @show(%first) : (tensor<?x?xf32>) -> ()
  call @show(%x) : (tensor<?x?xf32>) -> ()

  // CHECK: base@ = [[X]]
  // CHECK-NEXT: [0.5, -0.5]
  %second = call @normalize(%x) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  call @show(%second) : (tensor<?x?xf32>) -> ()
  return
}
