// RUN: norm-opt %s --norm-from-linalg | FileCheck %s --implicit-check-not=linalg.

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// CHECK-LABEL: @identity_start(
// CHECK-NEXT: %[[SUM:.*]] = norm.reduce sum(%arg0) axes [1]
// CHECK-NEXT: return %[[SUM]]
func.func @identity_start(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %start_value = arith.constant 0.0 : f32
  %start_empty = tensor.empty() : tensor<4xf32>
  %start = linalg.fill ins(%start_value : f32) outs(%start_empty : tensor<4xf32>) -> tensor<4xf32>
  %y = linalg.generic {indexing_maps = [#all, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %in, %out : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// A row of -inf has the maximum -FLT_MAX.
// CHECK-LABEL: @finite_start(
// CHECK: arith.constant -3.40282347E+38
// CHECK: norm.reduce max(%arg0)
// CHECK: arith.maximumf
func.func @finite_start(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %start_value = arith.constant -3.40282347E+38 : f32
  %start_empty = tensor.empty() : tensor<4xf32>
  %start = linalg.fill ins(%start_value : f32) outs(%start_empty : tensor<4xf32>) -> tensor<4xf32>
  %y = linalg.generic {indexing_maps = [#all, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.maximumf %out, %in : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @start_from_a_tensor(
// CHECK: tensor.extract %arg1[]
// CHECK: norm.reduce product(%arg0)
// CHECK: arith.mulf
func.func @start_from_a_tensor(%x: tensor<4x8xf32>, %first: tensor<f32>) -> tensor<4xf32> {
  %value = tensor.extract %first[] : tensor<f32>
  %e = tensor.empty() : tensor<4xf32>
  %start = linalg.fill ins(%value : f32) outs(%e : tensor<4xf32>) -> tensor<4xf32>
  %y = linalg.generic {indexing_maps = [#all, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.mulf %in, %out : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @kept_dimension(
// CHECK: norm.reduce sum(%arg0) axes [0]
// CHECK: tensor.expand_shape {{.*}} into tensor<1x8xf32>
func.func @kept_dimension(%x: tensor<4x8xf32>) -> tensor<1x8xf32> {
  %start_value = arith.constant 0.0 : f32
  %start_empty = tensor.empty() : tensor<1x8xf32>
  %start = linalg.fill ins(%start_value : f32) outs(%start_empty : tensor<1x8xf32>)
      -> tensor<1x8xf32>
  %y = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (0, j)>],
      iterator_types = ["reduction", "parallel"]}
      ins(%x : tensor<4x8xf32>) outs(%start : tensor<1x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %in, %out : f32
    linalg.yield %next : f32
  } -> tensor<1x8xf32>
  return %y : tensor<1x8xf32>
}

// CHECK-LABEL: @narrow_sum(
// CHECK: arith.extf
// CHECK: norm.reduce sum({{.*}}) axes [1] : (tensor<4x8xf32>)
// CHECK: arith.truncf
func.func @narrow_sum(%x: tensor<4x8xbf16>) -> tensor<4xbf16> {
  %start_value = arith.constant 0.0 : bf16
  %start_empty = tensor.empty() : tensor<4xbf16>
  %start = linalg.fill ins(%start_value : bf16) outs(%start_empty : tensor<4xbf16>)
      -> tensor<4xbf16>
  %y = linalg.generic {indexing_maps = [#all, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xbf16>) outs(%start : tensor<4xbf16>) {
  ^bb0(%in: bf16, %out: bf16):
    %next = arith.addf %in, %out : bf16
    linalg.yield %next : bf16
  } -> tensor<4xbf16>
  return %y : tensor<4xbf16>
}

// CHECK-LABEL: @unused_index(
// CHECK-NEXT: %[[MAX:.*]] = norm.reduce max(%arg0)
// CHECK-NEXT: return %[[MAX]]
func.func @unused_index(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %start_value = arith.constant 0xFF800000 : f32
  %start_empty = tensor.empty() : tensor<4xf32>
  %start = linalg.fill ins(%start_value : f32) outs(%start_empty : tensor<4xf32>) -> tensor<4xf32>
  %zeros_value = arith.constant 0 : i64
  %zeros_empty = tensor.empty() : tensor<4xi64>
  %zeros = linalg.fill ins(%zeros_value : i64) outs(%zeros_empty : tensor<4xi64>) -> tensor<4xi64>
  %y, %where = linalg.generic {indexing_maps = [#all, #row, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xf32>) outs(%start, %zeros : tensor<4xf32>, tensor<4xi64>) {
  ^bb0(%in: f32, %out: f32, %best: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %max = arith.maximumf %in, %out : f32
    %greater = arith.cmpf ogt, %in, %out : f32
    %index = arith.select %greater, %here, %best : i64
    linalg.yield %max, %index : f32, i64
  } -> (tensor<4xf32>, tensor<4xi64>)
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @maximum_that_skips_nan(
// CHECK: arith.cmpf uno, %arg0, %arg0
// CHECK: %[[NUMBERS:.*]] = arith.select
// CHECK: norm.reduce max(%[[NUMBERS]])
// CHECK-NEXT: return
func.func @maximum_that_skips_nan(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %start_value = arith.constant 0xFF800000 : f32
  %start_empty = tensor.empty() : tensor<4xf32>
  %start = linalg.fill ins(%start_value : f32) outs(%start_empty : tensor<4xf32>) -> tensor<4xf32>
  %y = linalg.generic {indexing_maps = [#all, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.maxnumf %in, %out : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @start_that_may_be_nan(
// CHECK: norm.reduce max
// CHECK: norm.reduce and
// CHECK: arith.maxnumf %arg1
func.func @start_that_may_be_nan(%x: tensor<4x8xf32>, %start: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.generic {indexing_maps = [#all, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.maxnumf %in, %out : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @minimum_by_selection(
// CHECK: norm.reduce min
func.func @minimum_by_selection(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %start_value = arith.constant 0x7F800000 : f32
  %start_empty = tensor.empty() : tensor<4xf32>
  %start = linalg.fill ins(%start_value : f32) outs(%start_empty : tensor<4xf32>) -> tensor<4xf32>
  %y = linalg.generic {indexing_maps = [#all, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %less = arith.cmpf ogt, %out, %in : f32
    %next = arith.select %less, %in, %out : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @chain_of_steps(
// CHECK: arith.mulf %arg0, %arg0
// CHECK: arith.negf %arg0
// CHECK: %[[BOTH:.*]] = arith.addf
// CHECK: norm.reduce sum(%[[BOTH]])
func.func @chain_of_steps(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %start_value = arith.constant 0.0 : f32
  %start_empty = tensor.empty() : tensor<4xf32>
  %start = linalg.fill ins(%start_value : f32) outs(%start_empty : tensor<4xf32>) -> tensor<4xf32>
  %y = linalg.generic {indexing_maps = [#all, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %more = math.fma %in, %in, %out : f32
    %next = arith.subf %more, %in : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @named_reduce(
// CHECK: norm.reduce max(%arg0) axes [0, 1]
// CHECK: arith.maxsi %arg1
func.func @named_reduce(%x: tensor<4x8xi32>, %start: tensor<i32>) -> tensor<i32> {
  %y = linalg.reduce { arith.maxsi } ins(%x : tensor<4x8xi32>) outs(%start : tensor<i32>)
      dimensions = [0, 1]
  return %y : tensor<i32>
}

// CHECK-LABEL: @softmax(
// CHECK: norm.softmax %arg0 axes [0]
func.func @softmax(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  %y = linalg.softmax dimension(0) ins(%x : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>)
      -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}
