// RUN: norm-opt %s --norm-from-linalg --split-input-file --verify-diagnostics

// -----

func.func @matmul(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @+1 {{not a row program: linalg.matmul is a contraction, not a reduction over rows}}
  %y = linalg.matmul ins(%x, %x : tensor<4x4xf32>, tensor<4x4xf32>) outs(%x : tensor<4x4xf32>)
      -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// -----

func.func @pack(%x: tensor<8xf32>, %e: tensor<2x4xf32>) -> tensor<2x4xf32> {
  // expected-error @+1 {{linalg.pack is not an elementwise op, a broadcast or a reduction}}
  %y = linalg.pack %x inner_dims_pos = [0] inner_tiles = [4] into %e
      : tensor<8xf32> -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

// -----

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @window(%x: tensor<11xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  // expected-error @+1 {{indexes operand 0 by more than a permutation or broadcast of its loops}}
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i + j)>, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<11xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// -----

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @diagonal(%x: tensor<4x4xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  // expected-error @+1 {{indexes operand 0 by more than a permutation or broadcast of its loops}}
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, i)>, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x4xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// -----

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @partial_result(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  // expected-error @+1 {{writes only a part of its result}}
  %y = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (i, 0)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xf32>) outs(%x : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %in, %out : f32
    linalg.yield %next : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// -----

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @racing_writes(%x: tensor<4x8xf32>, %v: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{has a result that is not indexed by exactly its parallel loops}}
  %y = linalg.generic {indexing_maps = [#all, #row],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x8xf32>) outs(%v : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @recurrence(%x: tensor<4x8xf32>, %start: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{result 0 is not a sum, product, maximum, minimum or logical reduction}}
  %y = linalg.generic {indexing_maps = [#all, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %scaled = arith.mulf %out, %in : f32
    %next = arith.addf %scaled, %in : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @used_index(%x: tensor<4x8xf32>) -> tensor<4xi64> {
  %start_value = arith.constant 0xFF800000 : f32
  %start_empty = tensor.empty() : tensor<4xf32>
  %start = linalg.fill ins(%start_value : f32) outs(%start_empty : tensor<4xf32>) -> tensor<4xf32>
  %zeros_value = arith.constant 0 : i64
  %zeros_empty = tensor.empty() : tensor<4xi64>
  %zeros = linalg.fill ins(%zeros_value : i64) outs(%zeros_empty : tensor<4xi64>) -> tensor<4xi64>
  // expected-error @+1 {{result 1 comes from an arith.select that is neither a maximum, a minimum nor a mask}}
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
  return %where : tensor<4xi64>
}

// -----

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @no_start(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  %start = tensor.empty() : tensor<4xf32>
  // expected-error @+1 {{starts its reduction from an uninitialized tensor; fill it first}}
  %y = linalg.generic {indexing_maps = [#all, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<4x8xf32>) outs(%start : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %in, %out : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @gather(%x: tensor<4x8xf32>, %table: tensor<?xf32>) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  // expected-error @+1 {{gathers with tensor.extract, which is no strided view}}
  %y = linalg.generic {indexing_maps = [#all, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %i = linalg.index 1 : index
    %j = arith.muli %i, %i : index
    %entry = tensor.extract %table[%j] : tensor<?xf32>
    linalg.yield %entry : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// -----

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @branch(%x: tensor<4x8xf32>, %c: i1) -> tensor<4x8xf32> {
  %e = tensor.empty() : tensor<4x8xf32>
  // expected-error @+1 {{holds scf.if, which is not scalar arith or math}}
  %y = linalg.generic {indexing_maps = [#all, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<4x8xf32>) outs(%e : tensor<4x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %r = scf.if %c -> f32 {
      %buffer = memref.alloc() : memref<f32>
      memref.store %in, %buffer[] : memref<f32>
      scf.yield %in : f32
    } else {
      scf.yield %out : f32
    }
    linalg.yield %r : f32
  } -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// -----

func.func @indices(%x: tensor<4xindex>) -> tensor<4xindex> {
  // expected-error @+1 {{has a tensor of index; use i32 or i64}}
  %y = linalg.copy ins(%x : tensor<4xindex>) outs(%x : tensor<4xindex>) -> tensor<4xindex>
  return %y : tensor<4xindex>
}

// -----

func.func @complex(%x: tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
  // expected-error @+1 {{needs numbers, or plain tensors of them of rank 12 at most}}
  %y = linalg.copy ins(%x : tensor<4xcomplex<f32>>) outs(%x : tensor<4xcomplex<f32>>)
      -> tensor<4xcomplex<f32>>
  return %y : tensor<4xcomplex<f32>>
}

// -----

func.func @integer_softmax(%x: tensor<4xi32>) -> tensor<4xi32> {
  // expected-error @+1 {{linalg.softmax needs plain tensors of f64, f32, f16 or bf16}}
  %y = linalg.softmax dimension(0) ins(%x : tensor<4xi32>) outs(%x : tensor<4xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// -----

func.func @shape_from_data(%x: tensor<?xf32>, %shape: tensor<2xi64>) -> tensor<?x?xf32> {
  // expected-error @+1 {{tensor.reshape needs its sizes from tensor.from_elements}}
  %y = tensor.reshape %x(%shape) : (tensor<?xf32>, tensor<2xi64>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

func.func @padded_with_positions(%x: tensor<4xi64>) -> tensor<6xi64> {
  // expected-error @+1 {{the value of this padding depends on its position}}
  %y = tensor.pad %x low[1] high[1] {
  ^bb0(%i: index):
    %value = arith.index_cast %i : index to i64
    tensor.yield %value : i64
  } : tensor<4xi64> to tensor<6xi64>
  return %y : tensor<6xi64>
}

// -----

func.func @restarts_at_nan(%x: tensor<8xf32>, %start: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{result 0 comes from an arith.select that takes a NaN and drops it at the next element}}
  %y = linalg.reduce ins(%x : tensor<8xf32>) outs(%start : tensor<f32>) dimensions = [0]
      (%in: f32, %out: f32) {
    %stays = arith.cmpf ogt, %out, %in : f32
    %next = arith.select %stays, %out, %in : f32
    linalg.yield %next : f32
  }
  return %y : tensor<f32>
}

// -----

func.func @crop(%x: tensor<8xf32>, %value: f32) -> tensor<7xf32> {
  // expected-error @+1 {{this padding is negative; use tensor.extract_slice}}
  %y = tensor.pad %x low[0] high[-1] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<8xf32> to tensor<7xf32>
  return %y : tensor<7xf32>
}

// -----

func.func @running_total(%x: tensor<4xf32>, %start: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{asserts something of a running total}}
  %y = linalg.reduce ins(%x : tensor<4xf32>) outs(%start : tensor<f32>) dimensions = [0]
      (%v: f32, %total: f32) {
    %ok = arith.cmpf olt, %v, %total : f32
    cf.assert %ok, "a term outweighs all before it"
    %next = arith.addf %total, %v : f32
    linalg.yield %next : f32
  }
  return %y : tensor<f32>
}
