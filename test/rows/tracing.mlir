// RUN: norm-opt %s --split-input-file --emit=graph | FileCheck %s

// A broadcast leaves no node, and the axis that the sum removes is the one it is spread along.
// CHECK-LABEL: graph of @centre
// CHECK-NEXT:   operands:
// CHECK-NEXT:     x: f32[d0, d1], argument
// CHECK-NEXT:     y: f32[d0, d1], result, overwrites x
// CHECK-NEXT:   axes:
// CHECK-NEXT:     i0 < d0
// CHECK-NEXT:     i1 < d1
// CHECK-NEXT:   nodes:
// CHECK-NEXT:     %0: f32[i0, i1] = x[i0, i1]
// CHECK-NEXT:     %1: f32[i0] = sum %0 along i1
// CHECK-NEXT:     %2: i64 = scalar d1
// CHECK-NEXT:     %3: f32 = arith.sitofp %2
// CHECK-NEXT:     %4: f32[i0] = arith.divf %1, %3
// CHECK-NEXT:     %5: f32[i0, i1] = arith.subf %0, %4
// CHECK-NEXT:   stores:
// CHECK-NEXT:     y[i0, i1] = %5
!m = tensor<?x?xf32>
func.func @centre(%x: !m {norm.name = "x", norm.overwritten_by = 0}) -> (!m {norm.name = "y"}) {
  %mean = norm.reduce mean(%x) axes [1] : (!m) -> (tensor<?xf32>)
  %spread = norm.broadcast %mean like %x dims [0] : tensor<?xf32>, !m -> !m
  %y = arith.subf %x, %spread : !m
  return %y : !m
}

// -----

// CHECK-LABEL: graph of @a_reshape_splits_an_axis
// CHECK:        axes:
// CHECK-NEXT:     i0 < 4
// CHECK-NEXT:     i1 < 8
// CHECK-NEXT:   nodes:
// CHECK-NEXT:     %0: f32[i0, i1] = arg0[i0 * 8 + i1]
// CHECK-NEXT:   stores:
// CHECK-NEXT:     result0[i1, i0] = %0
func.func @a_reshape_splits_an_axis(%x: tensor<32xf32>) -> tensor<8x4xf32> {
  %rows = tensor.expand_shape %x [[0, 1]] output_shape [4, 8] : tensor<32xf32> into tensor<4x8xf32>
  %y = norm.transpose %rows permutation [1, 0] : tensor<4x8xf32> -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}

// -----

// CHECK-LABEL: graph of @a_slice_reaches_the_loads
// CHECK:        nodes:
// CHECK-NEXT:     %0: f32[i0] = arg0[3, i0 * 2 + 1]
// CHECK-NEXT:     %1: f32[i0] = math.exp %0 afn
// CHECK-NEXT:   stores:
func.func @a_slice_reaches_the_loads(%x: tensor<4x16xf32>) -> tensor<8xf32> {
  %e = math.exp %x fastmath<afn> : tensor<4x16xf32>
  %y = tensor.extract_slice %e[3, 1] [1, 8] [1, 2] : tensor<4x16xf32> to tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

// CHECK-LABEL: graph of @equal_nodes_merge_and_dead_ones_go
// CHECK:        nodes:
// CHECK-NEXT:     %0: f32[i0] = arg0[i0]
// CHECK-NEXT:     %1: f32[i0] = math.tanh %0
// CHECK-NEXT:     %2: f32[i0] = arith.addf %1, %1
// CHECK-NEXT:   stores:
func.func @equal_nodes_merge_and_dead_ones_go(%x: tensor<?xf32>) -> tensor<?xf32> {
  %a = math.tanh %x : tensor<?xf32>
  %dead = math.log %x : tensor<?xf32>
  %b = math.tanh %x : tensor<?xf32>
  %y = arith.addf %a, %b : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: graph of @narrow_sums_are_made_wide
// CHECK:          %1: f32[i0] = arith.extf %0
// CHECK-NEXT:     %2: f32 = sum %1 along i0
// CHECK-NEXT:     %3: bf16 = arith.truncf %2
// CHECK-NEXT:   stores:
// CHECK-NEXT:     result0[] = %3
func.func @narrow_sums_are_made_wide(%x: tensor<?xbf16>) -> tensor<bf16> {
  %y = norm.reduce sum(%x) axes [0] : (tensor<?xbf16>) -> (tensor<bf16>)
  return %y : tensor<bf16>
}

// -----

// CHECK-LABEL: graph of @indices_and_asserts
// CHECK:          %0: i64[i0] = arg0[i0]
// CHECK-NEXT:     %1: i64[i0] = index i0
// CHECK-NEXT:     %2: i1[i0] = arith.cmpi ule %0, %1
// CHECK-NEXT:     %3: i64[i0] = arith.mului_extended#1 %0, %1
// CHECK-NEXT:   stores:
// CHECK-DAG:      assert %2, "too far"
// CHECK-DAG:      result0[i0] = %3
func.func @indices_and_asserts(%x: tensor<8xi64>) -> tensor<8xi64> {
  %i = norm.iota 0 : tensor<8xi64>
  %near = arith.cmpi ule, %x, %i : tensor<8xi64>
  norm.assert %near, "too far" : tensor<8xi1>
  %low, %high = arith.mului_extended %x, %i : tensor<8xi64>
  return %high : tensor<8xi64>
}

// -----

// CHECK-LABEL: graph of @a_concat_is_a_store_for_each_segment
// CHECK:        stores:
// CHECK-NEXT:     result0[i0] = %0
// CHECK-NEXT:     result0[i1 + 3] = %1
func.func @a_concat_is_a_store_for_each_segment(%a: tensor<3xf32>, %b: tensor<5xf32>) -> tensor<8xf32> {
  %y = tensor.concat dim(0) %a, %b : (tensor<3xf32>, tensor<5xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
