// RUN: norm-opt %s --norm-assign-layouts --split-input-file --verify-diagnostics | FileCheck %s

// Offsets that step by one along dimension 0 make it the fastest.
// CHECK: #[[L:.*]] = #norm.layout<elements = [8, 1], threads = [8, 32], order = [0, 1]>
// CHECK: norm.load {{.*}} contiguity 8 alignment 16 : {{.*}} -> tensor<64x64xbf16, #[[L]]>
norm.kernel @coalesced(%x: !norm.ptr<bf16>, %stride: i32) threads 256 {
  %i = norm.iota 0 : tensor<64x64xi32>
  %j = norm.iota 1 : tensor<64x64xi32>
  %s = norm.broadcast %stride : i32 -> tensor<64x64xi32>
  %start = arith.muli %j, %s : tensor<64x64xi32>
  %at = arith.addi %start, %i : tensor<64x64xi32>
  %v = norm.load %x[%at] contiguity 8 alignment 16 : tensor<64x64xi32> -> tensor<64x64xbf16>
}

// -----

// A load and a store along different dimensions each coalesce. Only the values are converted; the
// indices are computed in both layouts.
// CHECK-DAG: #[[IN:[a-z0-9]*]] = #norm.layout<elements = [1, 1], threads = [4, 32], order = [1, 0]>
// CHECK-DAG: #[[OUT:[a-z0-9]*]] = #norm.layout<elements = [1, 1], threads = [32, 4], order = [0, 1]>
// CHECK-NOT: norm.convert_layout
// CHECK: norm.load {{.*}} -> tensor<32x32xf32, #[[IN]]>
// CHECK-NEXT: norm.convert_layout
// CHECK-NEXT: norm.store {{.*}} : tensor<32x32xf32, #[[OUT]]>
norm.kernel @against_the_grain(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>) threads 128 {
  %i = norm.iota 0 : tensor<32x32xi32>
  %j = norm.iota 1 : tensor<32x32xi32>
  %n = arith.constant dense<32> : tensor<32x32xi32>
  %row = arith.muli %i, %n : tensor<32x32xi32>
  %from = arith.addi %row, %j : tensor<32x32xi32>
  %column = arith.muli %j, %n : tensor<32x32xi32>
  %to = arith.addi %column, %i : tensor<32x32xi32>
  %v = norm.load %x[%from] : tensor<32x32xi32> -> tensor<32x32xf32>
  norm.store %v, %y[%to] : tensor<32x32xf32>, tensor<32x32xi32>
}

// -----

// A layout follows a tile through loops, reductions and broadcasts, and fits any thread count.
// CHECK: #[[L:.*]] = #norm.layout<elements = [1, 4], threads = [2, 48], order = [1, 0]>
// CHECK: scf.for {{.*}} -> (tensor<2x192xf32, #[[L]]>)
// CHECK: norm.reduce {{.*}} -> tensor<2x1xf32, #[[L]]>
norm.kernel @family(%x: !norm.ptr<f32>, %n: i32) threads 96 {
  %at = norm.iota 1 : tensor<2x192xi32>
  %zero = arith.constant dense<0.0> : tensor<2x192xf32>
  %total = scf.for %i = %n to %n step %n iter_args(%sum = %zero) -> tensor<2x192xf32> : i32 {
    %v = norm.load %x[%at] contiguity 4 alignment 16 : tensor<2x192xi32> -> tensor<2x192xf32>
    %next = arith.addf %sum, %v : tensor<2x192xf32>
    scf.yield %next : tensor<2x192xf32>
  }
  %rows = norm.reduce sum(%total) axes [1] : (tensor<2x192xf32>) -> tensor<2x1xf32>
}

// -----

// Register slices stay within threads.
// CHECK: #norm.layout<elements = [1, 4], threads = [16, 4], order = [1, 0]>
norm.kernel @slices(%x: !norm.ptr<f32>) threads 64 {
  %at = norm.iota 1 : tensor<16x64xi32>
  %v = norm.load %x[%at] contiguity 4 alignment 16 : tensor<16x64xi32> -> tensor<16x64xf32>
  %part = norm.extract %v [0, 16] : tensor<16x64xf32> -> tensor<16x16xf32>
}

// -----

// A tile that only meets a buffer follows the buffer's order.
// CHECK: #norm.layout<elements = [4, 1], threads = [8, 8], order = [0, 1]>
!buffer = !norm.local<32x32xf32, #norm.plain<order = [0, 1]>>
norm.kernel @from_a_buffer() threads 64 {
  %buffer = norm.local_alloc : !buffer
  %v = norm.local_load %buffer : !buffer -> tensor<32x32xf32>
}

// -----

norm.kernel @impossible(%x: !norm.ptr<f32>) threads 128 {
  %at = norm.iota 0 : tensor<100xi32>
  // expected-error @below {{no layout spreads tensor<100xi32>, and the tiles that it meets, over 128 threads}}
  %v = norm.load %x[%at] : tensor<100xi32> -> tensor<100xf32>
}
