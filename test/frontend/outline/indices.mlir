// RUN: norm-opt %s --norm-outline --split-input-file | FileCheck %s

// A gather starts a row program, and selection, scans and random numbers join it.
// CHECK-LABEL: func.func @selection(
// CHECK-NEXT: call @selection_rows(%arg0, %arg1, %arg2)
// CHECK-NEXT: return
func.func @selection(%table: tensor<9x8xf32>, %ids: tensor<4x1xi32>, %seed: tensor<1xi64>)
    -> (tensor<4xi64>, tensor<4x2xf32>, tensor<4x8xf32>) {
  %rows = tensor.gather %table[%ids] gather_dims([0]) : (tensor<9x8xf32>, tensor<4x1xi32>) -> tensor<4x8xf32>
  %noise = norm.random %seed : tensor<1xi64> -> tensor<4x8xf32>
  %flipped = norm.reverse %rows axes [1] : tensor<4x8xf32>
  %x = arith.addf %flipped, %noise : tensor<4x8xf32>
  %best = norm.argmax %x : tensor<4x8xf32> -> tensor<4xi64>
  %top, %where = norm.top_k %x : tensor<4x8xf32> -> tensor<4x2xf32>, tensor<4x2xi32>
  %sums = norm.scan sum(%x) axes [1] : tensor<4x8xf32> -> tensor<4x8xf32>
  return %best, %top, %sums : tensor<4xi64>, tensor<4x2xf32>, tensor<4x8xf32>
}

// -----

// A scatter is in place unless the host reads the old tensor later.
// CHECK-LABEL: func.func @caches(
// CHECK: func.func private @caches_rows(%arg0: tensor<2x8xf32>, %arg1: tensor<9x8xf32> {norm.overwritten_by = 0 : i64},
// CHECK-NOT: norm.overwritten_by
// CHECK: norm.scatter
func.func @caches(%k: tensor<2x8xf32>, %keys: tensor<9x8xf32>, %values: tensor<9x8xf32>,
                  %slots: tensor<2x1xindex>, %v: tensor<2x8xf32>, %places: tensor<2xi32>)
    -> (tensor<9x8xf32>, tensor<9x8xf32>, tensor<9x8xf32>) {
  %new_keys = tensor.scatter %k into %keys[%slots] scatter_dims([0]) unique
      : (tensor<2x8xf32>, tensor<9x8xf32>, tensor<2x1xindex>) -> tensor<9x8xf32>
  %new_values = norm.scatter %v into %values[%places] axes [0]
      : tensor<2x8xf32> into tensor<9x8xf32>, tensor<2xi32>
  return %new_keys, %new_values, %values : tensor<9x8xf32>, tensor<9x8xf32>, tensor<9x8xf32>
}

// -----

// A slice at a loaded offset is written by the row program that computes it.
// CHECK-LABEL: func.func @update(
// CHECK: func.func private @update_rows({{.*}}tensor<9x8xf32> {norm.overwritten_by = 0 : i64}
// CHECK: tensor.insert_slice
func.func @update(%k: tensor<1x8xf32>, %cache: tensor<9x8xf32>, %at: tensor<i32>) -> tensor<9x8xf32> {
  %y = norm.softmax %k : tensor<1x8xf32> -> tensor<1x8xf32>
  %loaded = tensor.extract %at[] : tensor<i32>
  %i = arith.index_cast %loaded : i32 to index
  %new = tensor.insert_slice %y into %cache[%i, 0] [1, 8] [1, 1] : tensor<1x8xf32> into tensor<9x8xf32>
  return %new : tensor<9x8xf32>
}

// -----

// A short loop moves as a whole. A long one stays, around a call.
// CHECK-LABEL: func.func @loops(
// CHECK: %[[SHORT:.*]] = call @loops_rows
// CHECK: scf.for {{.*}} = %[[SHORT]])
// CHECK-NEXT: call @loops_rows
func.func @loops(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %few = arith.constant 3 : index
  %many = arith.constant 33 : index
  %y = scf.for %i = %c0 to %few step %c1 iter_args(%old = %x) -> tensor<4x4xf32> {
    %new = norm.softmax %old : tensor<4x4xf32> -> tensor<4x4xf32>
    scf.yield %new : tensor<4x4xf32>
  }
  %z = scf.for %i = %c0 to %many step %c1 iter_args(%old = %y) -> tensor<4x4xf32> {
    %new = norm.softmax %old : tensor<4x4xf32> -> tensor<4x4xf32>
    scf.yield %new : tensor<4x4xf32>
  }
  return %z : tensor<4x4xf32>
}

// -----

// A masked sum is outlined, and a reduction that depends on the order stays.
// CHECK-LABEL: func.func @folds(
// CHECK: call @folds_rows
// CHECK-NEXT: linalg.reduce
// CHECK: arith.mulf
// CHECK: func.func private @folds_rows
// CHECK: scf.if
func.func @folds(%x: tensor<4x8xf32>, %keep: tensor<4x8xi1>, %start: tensor<4xf32>, %decay: f32)
    -> tensor<4xf32> {
  %sums = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>,
                                           affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %keep : tensor<4x8xf32>, tensor<4x8xi1>) outs(%start : tensor<4xf32>) {
  ^bb0(%e: f32, %counts: i1, %a: f32):
    %next = scf.if %counts -> f32 {
      %sum = arith.addf %a, %e : f32
      scf.yield %sum : f32
    } else {
      scf.yield %a : f32
    }
    linalg.yield %next : f32
  } -> tensor<4xf32>
  %y = linalg.reduce ins(%x : tensor<4x8xf32>) outs(%sums : tensor<4xf32>) dimensions = [1]
      (%e: f32, %a: f32) {
    %old = arith.mulf %a, %decay : f32
    %next = arith.addf %old, %e : f32
    linalg.yield %next : f32
  }
  return %y : tensor<4xf32>
}

// -----

// A scan that is written as windows takes its padding along.
// CHECK-LABEL: func.func @windows(
// CHECK-NEXT: call @windows_rows(%arg0, %arg1)
func.func @windows(%x: tensor<4xi32>, %start: tensor<4xi32>) -> tensor<4xi32> {
  %one = arith.constant 1 : i32
  %padded = tensor.pad %x low[3] high[0] {
  ^bb0(%i: index):
    tensor.yield %one : i32
  } : tensor<4xi32> to tensor<7xi32>
  %window = tensor.empty() : tensor<4xi32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (k)>,
                                        affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%padded, %window : tensor<7xi32>, tensor<4xi32>) outs(%start : tensor<4xi32>) {
  ^bb0(%e: i32, %unused: i32, %product: i32):
    %next = arith.muli %product, %e : i32
    linalg.yield %next : i32
  } -> tensor<4xi32>
  return %y : tensor<4xi32>
}
