// An outlined scatter writes the host's buffer, and the host copies what it still needs.
// RUN: not stdbuf -oL sh %S/../../driver/Inputs/run_on_host.sh %s %build/lib/libgpu_runtime_stand_in.so %t \
// RUN:   | FileCheck %s

!cache = tensor<3x2xf32>
!row = tensor<1x2xf32>
!slot = tensor<1x1xi32>

func.func private @printMemrefF32(tensor<*xf32> {bufferization.access = "read"})

// Copies one row of the cache to another.
func.func @copy_row(%cache: !cache, %from: !slot, %to: !slot) -> !cache {
  %row = tensor.gather %cache[%from] gather_dims([0]) : (!cache, !slot) -> !row
  %new = tensor.scatter %row into %cache[%to] scatter_dims([0]) unique : (!row, !cache, !slot) -> !cache
  return %new : !cache
}

// CHECK: [5, 6]
// CHECK-NEXT: [3, 4]
// CHECK-NEXT: [5, 6]
// CHECK: [1, 2]
// CHECK-NEXT: [3, 4]
// CHECK-NEXT: [5, 6]
// CHECK: scatter_on_host.mlir:14:10: an index of 'norm.scatter' is out of range
func.func @main() {
  %values = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : !cache
  %c0 = arith.constant dense<0> : !slot
  %c2 = arith.constant dense<2> : !slot
  %c3 = arith.constant dense<3> : !slot
  %old = bufferization.alloc_tensor() copy(%values) : !cache
  %first = bufferization.alloc_tensor() copy(%c0) : !slot
  %last = bufferization.alloc_tensor() copy(%c2) : !slot
  %beyond = bufferization.alloc_tensor() copy(%c3) : !slot
  %new = call @copy_row(%old, %last, %first) : (!cache, !slot, !slot) -> !cache
  %any_new = tensor.cast %new : !cache to tensor<*xf32>
  %any_old = tensor.cast %old : !cache to tensor<*xf32>
  call @printMemrefF32(%any_new) : (tensor<*xf32>) -> ()
  call @printMemrefF32(%any_old) : (tensor<*xf32>) -> ()
  %failed = call @copy_row(%new, %last, %beyond) : (!cache, !slot, !slot) -> !cache
  return
}
