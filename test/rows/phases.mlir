// RUN: norm-opt %s --emit=graph --shape 2x4096x8x10 --schedule form=phased \
// RUN:   | FileCheck %s --implicit-check-not='{{^}}part'

// The groups interleave in memory, so the first part gathers along the pixels alone.
// CHECK:      part 0, in stage 0
// CHECK:        reduces along: i1{{$}}
// CHECK-NEXT:   blocks that share a row: i4 <
// CHECK:      part 1, in stage 1
// CHECK:        reduces along: i4, i3
// CHECK:      part 2, in stage 2
// CHECK-NOT:    along
// CHECK:          f32[i0, i2] = temporary
!x = tensor<2x4096x8x10xf32>
func.func @groups(%x: !x) -> !x {
  %max = norm.reduce max(%x) axes [1, 3] : (!x) -> (tensor<2x8xf32>)
  %spread = norm.broadcast %max dims [0, 2] : tensor<2x8xf32> -> !x
  %y = arith.subf %x, %spread : !x
  return %y : !x
}
