// RUN: norm-opt %s --norm-from-linalg | FileCheck %s --implicit-check-not=linalg.

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

// CHECK-LABEL: @permuted_input(
// CHECK: norm.transpose %arg0 permutation [1, 0]
func.func @permuted_input(%x: tensor<8x4xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<8x4xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: @kept_dimension(
// CHECK: tensor.collapse_shape %arg0
// CHECK: norm.broadcast %{{.*}} dims [0]
func.func @kept_dimension(%x: tensor<4x1xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, 0)>, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x1xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: @fixed_index(
// CHECK: tensor.extract_slice %arg0[0, 3] [4, 1] [1, 1]
func.func @fixed_index(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, 3)>, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: @uniform_work_stays_scalar(
// CHECK: %[[EPS:.*]] = arith.truncf %arg1 : f64 to f32
// CHECK: norm.broadcast %[[EPS]]
// CHECK: arith.addf {{.*}} fastmath<nnan> : tensor<4x8xf32>
func.func @uniform_work_stays_scalar(%x: tensor<4x8xf32>, %eps: f64) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  %y = linalg.generic {indexing_maps = [#all, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %narrow = arith.truncf %eps : f64 to f32
    %sum = arith.addf %in, %narrow fastmath<nnan> : f32
    linalg.yield %sum : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: @index(
// CHECK: %[[J:.*]] = norm.iota 1 : tensor<4x8xi64>
// CHECK: arith.trunci %[[J]]
func.func @index(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  %y = linalg.generic {indexing_maps = [#all, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %j = linalg.index 1 : index
    %column = arith.index_cast %j : index to i32
    %float = arith.sitofp %column : i32 to f32
    linalg.yield %float : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: @assert_on_elements(
// CHECK: norm.assert %{{.*}}, "zero" : tensor<4x8xi1>
// CHECK: arith.divf
func.func @assert_on_elements(%x: tensor<4x8xf32>, %one: f32, %zero: f32) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  %y = linalg.generic {indexing_maps = [#all, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %nonzero = arith.cmpf one, %in, %zero : f32
    cf.assert %nonzero, "zero"
    %inverse = arith.divf %one, %in : f32
    linalg.yield %inverse : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: @named_ops(
// CHECK: %[[ROWS:.*]] = norm.broadcast %arg1 dims [0]
// CHECK: %[[SUM:.*]] = arith.addf %arg0, %[[ROWS]]
// CHECK: math.exp %[[SUM]]
func.func @named_ops(%x: tensor<4x8xf32>, %v: tensor<4xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  %rows = linalg.broadcast ins(%v : tensor<4xf32>) outs(%e : tensor<4x8xf32>) dimensions = [1]
  %sum = linalg.add ins(%x, %rows : tensor<4x8xf32>, tensor<4x8xf32>) outs(%e : tensor<4x8xf32>)
      -> tensor<4x8xf32>
  %y = linalg.map { math.exp } ins(%sum : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>)
  return %y : tensor<4x8xf32>
}

// A size is never negative, so the two sizes are plainly the same.
// CHECK-LABEL: @guarded_size(
// CHECK: %[[N:.*]] = tensor.dim %arg0
// CHECK: tensor.empty(%[[N]])
func.func @guarded_size(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %wide = arith.index_cast %n : index to i64
  %negative = arith.cmpi slt, %wide, %zero : i64
  %again = arith.index_cast %wide : i64 to index
  %size = arith.select %negative, %c1, %again : index
  %e = tensor.empty(%size) : tensor<?xf32>
  %one = arith.constant 1.0 : f32
  %y = linalg.fill ins(%one : f32) outs(%e : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// CHECK-LABEL: @broadcast_by_extract(
// CHECK: cf.assert
// CHECK: norm.broadcast %arg0 like %arg1 dims [0]
func.func @broadcast_by_extract(%x: tensor<?xf32>, %e: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %y = linalg.generic {indexing_maps = [#all],
      iterator_types = ["parallel", "parallel"]}
      outs(%e : tensor<?x?xf32>) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %single = arith.cmpi eq, %n, %c1 : index
    %at = arith.select %single, %c0, %i : index
    %r = tensor.extract %x[%at] : tensor<?xf32>
    linalg.yield %r : f32
  } -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// The division moves to the factor that is known to divide.
// CHECK-LABEL: @asserted_multiple(
// CHECK: %[[C:.*]] = tensor.dim %arg0, %c0
// CHECK: arith.divui %[[C]], %c4
// CHECK: arith.muli
// CHECK: tensor.expand_shape
func.func @asserted_multiple(%x: tensor<?x?xf32>) -> tensor<4x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %channels = tensor.dim %x, %c0 : tensor<?x?xf32>
  %width = tensor.dim %x, %c1 : tensor<?x?xf32>
  %odd = arith.remsi %channels, %c4 : index
  %even = arith.cmpi eq, %odd, %c0 : index
  cf.assert %even, "groups"
  %all = arith.muli %width, %channels : index
  %rest = arith.divui %all, %c4 : index
  %shape = tensor.from_elements %c4, %rest : tensor<2xindex>
  %y = tensor.reshape %x(%shape) : (tensor<?x?xf32>, tensor<2xindex>) -> tensor<4x?xf32>
  return %y : tensor<4x?xf32>
}

// CHECK-LABEL: @reshape(
// CHECK-NOT: arith.divui
// CHECK: tensor.collapse_shape %arg0
// CHECK: tensor.expand_shape {{.*}} into tensor<?x4x?xf32>
func.func @reshape(%x: tensor<?x16xf32>) -> tensor<?x4x?xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %n = tensor.dim %x, %c0 : tensor<?x16xf32>
  %all = arith.muli %n, %c16 : index
  %groups = arith.muli %n, %c4 : index
  %rest = arith.divui %all, %groups : index
  %shape = tensor.from_elements %n, %c4, %rest : tensor<3xindex>
  %y = tensor.reshape %x(%shape) : (tensor<?x16xf32>, tensor<3xindex>) -> tensor<?x4x?xf32>
  return %y : tensor<?x4x?xf32>
}
