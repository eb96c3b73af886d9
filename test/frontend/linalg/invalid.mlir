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
  // expected-error @+1 {{result 0 may depend on the order of its elements}}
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

// -----

// The factor is the f32 just below 1.
func.func @slow_decay(%x: tensor<8xf32>, %start: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{result 0 may depend on the order of its elements}}
  %y = linalg.reduce ins(%x : tensor<8xf32>) outs(%start : tensor<f32>) dimensions = [0]
      (%e: f32, %a: f32) {
    %factor = arith.constant 0.99999994 : f32
    %old = arith.mulf %a, %factor : f32
    %next = arith.addf %old, %e : f32
    linalg.yield %next : f32
  }
  return %y : tensor<f32>
}

// -----

// Only numbers near the constant show it.
func.func @saturating_sum(%x: tensor<8xf32>, %start: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{result 0 may depend on the order of its elements}}
  %y = linalg.reduce ins(%x : tensor<8xf32>) outs(%start : tensor<f32>) dimensions = [0]
      (%e: f32, %a: f32) {
    %limit = arith.constant 1.0e+12 : f32
    %sum = arith.addf %a, %e : f32
    %next = arith.minimumf %sum, %limit : f32
    linalg.yield %next : f32
  }
  return %y : tensor<f32>
}

// -----

// Only a tie of x with -x shows it.
func.func @largest_magnitude(%x: tensor<8xf32>, %start: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{result 0 may depend on the order of its elements}}
  %y = linalg.reduce ins(%x : tensor<8xf32>) outs(%start : tensor<f32>) dimensions = [0]
      (%e: f32, %a: f32) {
    %old = math.absf %a : f32
    %new = math.absf %e : f32
    %above = arith.cmpf ugt, %new, %old : f32
    %next = arith.select %above, %e, %a : f32
    linalg.yield %next : f32
  }
  return %y : tensor<f32>
}

// -----

// This is associative, but not commutative.
func.func @last_positive(%x: tensor<8xi32>, %start: tensor<i32>) -> tensor<i32> {
  // expected-error @+1 {{result 0 may depend on the order of its elements}}
  %y = linalg.reduce ins(%x : tensor<8xi32>) outs(%start : tensor<i32>) dimensions = [0]
      (%e: i32, %a: i32) {
    %zero = arith.constant 0 : i32
    %positive = arith.cmpi sgt, %e, %zero : i32
    %next = arith.select %positive, %e, %a : i32
    linalg.yield %next : i32
  }
  return %y : tensor<i32>
}

// -----

// This is commutative, but not associative.
func.func @midpoint(%x: tensor<8xi32>, %start: tensor<i32>) -> tensor<i32> {
  // expected-error @+1 {{result 0 may depend on the order of its elements}}
  %y = linalg.reduce ins(%x : tensor<8xi32>) outs(%start : tensor<i32>) dimensions = [0]
      (%e: i32, %a: i32) {
    %two = arith.constant 2 : i32
    %sum = arith.addi %a, %e : i32
    %next = arith.divsi %sum, %two : i32
    linalg.yield %next : i32
  }
  return %y : tensor<i32>
}

// -----

func.func @given_decay(%x: tensor<8xf32>, %start: tensor<f32>, %decay: f32) -> tensor<f32> {
  // expected-error @+1 {{updates the state from more than constants and one element for each accumulator}}
  %y = linalg.reduce ins(%x : tensor<8xf32>) outs(%start : tensor<f32>) dimensions = [0]
      (%e: f32, %a: f32) {
    %next = math.fma %a, %decay, %e : f32
    linalg.yield %next : f32
  }
  return %y : tensor<f32>
}

// -----

// Weights below 1 make this guard change the mean.
func.func @guarded_mean(%w: tensor<8xf32>, %x: tensor<8xf32>, %start: tensor<f32>) -> tensor<f32> {
  %one = arith.constant 1.0 : f32
  // expected-error @+1 {{result 1 may depend on the order of its elements}}
  %y:2 = linalg.reduce ins(%w, %x : tensor<8xf32>, tensor<8xf32>)
      outs(%start, %start : tensor<f32>, tensor<f32>) dimensions = [0]
      (%weight: f32, %e: f32, %n: f32, %mean: f32) {
    %total = arith.addf %n, %weight : f32
    %safe = arith.maximumf %total, %one : f32
    %share = arith.divf %weight, %safe : f32
    %gap = arith.subf %e, %mean : f32
    %next = math.fma %gap, %share, %mean : f32
    linalg.yield %total, %next : f32, f32
  }
  return %y#1 : tensor<f32>
}

// -----

// The window is shorter than the row.
func.func @moving_sum(%x: tensor<4xf32>, %start: tensor<4xf32>) -> tensor<4xf32> {
  %value = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[2] high[0] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<4xf32> to tensor<6xf32>
  %window = tensor.empty() : tensor<3xf32>
  // expected-error @+1 {{reduces over windows, as a convolution or a pooling does; write a scan as norm.scan}}
  %y = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (k)>,
                                        affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%padded, %window : tensor<6xf32>, tensor<3xf32>) outs(%start : tensor<4xf32>) {
  ^bb0(%e: f32, %unused: f32, %sum: f32):
    %next = arith.addf %sum, %e : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// The padding is not the identity.
func.func @padded_with_ones(%x: tensor<4xf32>, %start: tensor<4xf32>) -> tensor<4xf32> {
  %value = arith.constant 1.0 : f32
  %padded = tensor.pad %x low[3] high[0] {
  ^bb0(%i: index):
    tensor.yield %value : f32
  } : tensor<4xf32> to tensor<7xf32>
  %window = tensor.empty() : tensor<4xf32>
  // expected-error @+1 {{reduces over windows, as a convolution or a pooling does; write a scan as norm.scan}}
  %y = linalg.generic {indexing_maps = [affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (k)>,
                                        affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%padded, %window : tensor<7xf32>, tensor<4xf32>) outs(%start : tensor<4xf32>) {
  ^bb0(%e: f32, %unused: f32, %sum: f32):
    %next = arith.addf %sum, %e : f32
    linalg.yield %next : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @reversed_result(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{writes its result at computed indices}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (3 - i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @long_loop(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 257 : index
  // expected-error @+1 {{this scf.for runs more than 256 times, which is the most that is unrolled}}
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%old = %x) -> tensor<4xf32> {
    %new = arith.addf %old, %x : tensor<4xf32>
    scf.yield %new : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

func.func @open_loop(%x: tensor<4xf32>, %n: index) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // expected-error @+1 {{its count is not a constant. Write a scan as norm.scan, a scatter as norm.scatter}}
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%old = %x) -> tensor<4xf32> {
    %new = arith.addf %old, %x : tensor<4xf32>
    scf.yield %new : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

func.func @endless(%x: f32) -> f32 {
  %true = arith.constant true
  // expected-error @+1 {{this scf.while runs more than 256 times}}
  %y = scf.while (%old = %x) : (f32) -> f32 {
    scf.condition(%true) %old : f32
  } do {
  ^bb0(%old: f32):
    scf.yield %old : f32
  }
  return %y : f32
}

// -----

func.func @nested_loops(%x: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 256 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%outer = %x) -> f32 {
    // expected-error @+1 {{unrolling the loops gives more than 100000 ops}}
    %z = scf.for %j = %c0 to %n step %c1 iter_args(%old = %outer) -> f32 {
      %sum = arith.addf %old, %x : f32
      %new = arith.mulf %sum, %x : f32
      scf.yield %new : f32
    }
    scf.yield %z : f32
  }
  return %y : f32
}

// -----

ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>

func.func @global_seed() -> tensor<i64> {
  // expected-error @+1 {{this reads a global; pass it as an argument. For random numbers, give norm.random}}
  %seed = ml_program.global_load @seed : tensor<i64>
  return %seed : tensor<i64>
}
