// RUN: norm-opt %s --split-input-file --emit=graph --schedule form=fused \
// RUN:   | FileCheck %s --implicit-check-not='{{^}}part'

// CHECK-LABEL: graph of @one_domain
// CHECK:      part 0, in stage 0
// CHECK-NEXT:   domain: i0 < 16, i1 < 64
// CHECK-NEXT:   reduces along: i1
// CHECK:          result0[i0] =
// CHECK-NEXT:     result1[i0] =
!m = tensor<16x64xf32>
func.func @one_domain(%x: !m) -> (tensor<16xf32>, tensor<16xf32>) {
  %sum = norm.reduce sum(%x) axes [1] : (!m) -> (tensor<16xf32>)
  %max = norm.reduce max(%x) axes [1] : (!m) -> (tensor<16xf32>)
  return %sum, %max : tensor<16xf32>, tensor<16xf32>
}

// -----

// CHECK-LABEL: graph of @two_domains
// CHECK:      part 0, in stage 0
// CHECK-NEXT:   domain: i0 < 16{{$}}
// CHECK:      part 1, in stage 0
// CHECK-NEXT:   domain: i1 < 64{{$}}
func.func @two_domains(%a: tensor<16xf32>, %b: tensor<64xf32>) -> (tensor<16xf32>, tensor<64xf32>) {
  %x = arith.negf %a : tensor<16xf32>
  %y = arith.negf %b : tensor<64xf32>
  return %x, %y : tensor<16xf32>, tensor<64xf32>
}

// -----

// CHECK-LABEL: graph of @sums_over_rows_take_a_second_part
// CHECK:      part 0, in stage 0
// CHECK:        reduces along: i1
// CHECK-NEXT:   accumulates along: i0
// CHECK-NEXT:   blocks that share the rows: i2 <
// CHECK:          result0[i0] = %1
// CHECK-NEXT:     temporary 0[i2 * 64 + i1] = sum %0 along a block's rows
// CHECK:      part 1, in stage 1
// CHECK:        reduces along: i2
// CHECK:          %0: f32[i2, i1] = temporary 0[i2 * 64 + i1]
// CHECK-NEXT:     %1: f32[i1] = sum %0 along i2
// CHECK-NEXT:     result1[i1] = %1
!m = tensor<4096x64xf32>
func.func @sums_over_rows_take_a_second_part(%x: !m) -> (tensor<4096xf32>, tensor<64xf32>) {
  %rows = norm.reduce sum(%x) axes [1] : (!m) -> (tensor<4096xf32>)
  %columns = norm.reduce sum(%x) axes [0] : (!m) -> (tensor<64xf32>)
  return %rows, %columns : tensor<4096xf32>, tensor<64xf32>
}

// -----

// CHECK-LABEL: graph of @a_reduction_of_another_domain_goes_ahead
// CHECK:      part 0, in stage 0
// CHECK-NEXT:   domain: i0 < 100{{$}}
// CHECK:          temporary 0[0] = %1
// CHECK:      part 1, in stage 1
// CHECK-NEXT:   domain: i1 < 64{{$}}
// CHECK:          f32 = temporary 0[0]
func.func @a_reduction_of_another_domain_goes_ahead(%a: tensor<100xf32>, %b: tensor<64xf32>) -> tensor<64xf32> {
  %max = norm.reduce max(%a) axes [0] : (tensor<100xf32>) -> (tensor<f32>)
  %spread = norm.broadcast %max : tensor<f32> -> tensor<64xf32>
  %y = arith.mulf %b, %spread : tensor<64xf32>
  return %y : tensor<64xf32>
}

// -----

// CHECK-LABEL: graph of @reductions_nest
// CHECK:      part 0, in stage 0
// CHECK:        reduces along: i1, i2
// CHECK-NEXT:   and within that along: i2
// CHECK:        inner columns: (i2) < 32
!x = tensor<16x8x32xf32>
func.func @reductions_nest(%x: !x) -> !x {
  %groups = norm.reduce max(%x) axes [2] : (!x) -> (tensor<16x8xf32>)
  %spread = norm.broadcast %groups dims [0, 1] : tensor<16x8xf32> -> !x
  %scaled = arith.divf %x, %spread : !x
  %sums = norm.reduce sum(%scaled) axes [1, 2] : (!x) -> (tensor<16xf32>)
  %totals = norm.broadcast %sums dims [0] : tensor<16xf32> -> !x
  %y = arith.subf %scaled, %totals : !x
  return %y : !x
}

// -----

// CHECK-LABEL: graph of @a_reducer_saves_a_pass
// CHECK:      part 0, in stage 0
// CHECK:        work, in 3 passes
// CHECK:        merged work, in 2 passes
// CHECK:          [[MAX:%[0-9]+]]: f32[i0] = max %0 along i1
// CHECK:          f32[i0] = exponentials %0 along i1 with [[MAX]]
func.func @a_reducer_saves_a_pass(%x: tensor<16x64xf32>) -> tensor<16x64xf32> {
  %y = norm.softmax %x : tensor<16x64xf32> -> tensor<16x64xf32>
  return %y : tensor<16x64xf32>
}

// -----

// CHECK-LABEL: graph of @a_shortcut_gives_two_kinds_of_work
// CHECK:          = shortcut
// CHECK:      part 0, in stage 0
// CHECK:        work, in 2 passes
// CHECK-NOT:      = shortcut
// CHECK:          right if %
// CHECK:        careful work, in 2 passes
// CHECK-NOT:      {{= shortcut|right if}}
func.func @a_shortcut_gives_two_kinds_of_work(%x: tensor<16x64xf32>) -> tensor<16x64xf32> {
  %y = norm.rms_norm %x eps(1.0e-5) : tensor<16x64xf32> -> tensor<16x64xf32>
  return %y : tensor<16x64xf32>
}
