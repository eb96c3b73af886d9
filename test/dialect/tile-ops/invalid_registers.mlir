// RUN: norm-opt %s --split-input-file --verify-diagnostics

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k(%k: i32, %p: i1) threads 32 {
  // expected-error @below {{gives a tile of words only for a predicate of the same shape and layout}}
  %w = norm.vote_ballot_sync %k, %p : i1 -> tensor<64xi32, #l>
}

// -----

norm.kernel @k(%f: f32) threads 32 {
  // expected-error @below {{cannot take the 'or' of 'f32' values}}
  %s = norm.warp_reduce "or" %f lanes 31 : f32
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
#m = #norm.layout<elements = [1], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  // expected-error @below {{cannot change the shape or the element type}}
  %c = norm.convert_layout %i : tensor<64xi32, #l> -> tensor<32xi32, #m>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  // expected-error @below {{would move elements between threads}}
  %s = norm.extract %i [32] : tensor<64xi32, #l> -> tensor<32xi32, #l>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  // expected-error @below {{cannot change the element type}}
  %s = norm.extract %i [0] : tensor<64xi32, #l> -> tensor<64xf32, #l>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  // expected-error @below {{takes 64 elements from offset 64 of dimension 0, which has 64}}
  %s = norm.insert %i, %i [64] : tensor<64xi32, #l>, tensor<64xi32, #l>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  // expected-error @below {{needs a tile whose extents are all 1}}
  %s = norm.to_scalar %i : tensor<64xi32, #l>
}

// -----

norm.kernel @k(%f: f32) threads 32 {
  // expected-error @below {{needs a vector, or a layout that fits its tile}}
  %t = norm.pack %f : tensor<32xf32>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k(%f: f32) threads 32 {
  // expected-error @below {{needs 2 scalars of type 'f32'}}
  %t = "norm.pack"(%f) : (f32) -> tensor<64xf32, #l>
}

// -----

func.func @f(%s: f32) {
  // expected-error @below {{cannot change the element type}}
  %t = norm.broadcast %s : f32 -> tensor<4xf16>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{cannot lower the rank}}
  %t = norm.broadcast %x : tensor<?x8xf32> -> tensor<8xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{needs one entry in 'dims' for each of its source's 2 dimensions}}
  %t = norm.broadcast %x dims [0] : tensor<?x8xf32> -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{needs distinct 'dims' from 0 to 1}}
  %t = norm.broadcast %x dims [1, 1] : tensor<?x8xf32> -> tensor<4x8xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{cannot stretch dimension 1 from 8 to 16}}
  %t = norm.broadcast %x : tensor<?x8xf32> -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%s: f32) {
  // expected-error @below {{needs a 'like' operand for its result's dynamic sizes}}
  %t = norm.broadcast %s : f32 -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{must have the shape of its 'like' operand}}
  %t = norm.iota 0 like %x : tensor<?x8xf32> -> tensor<?x4xi32>
  return
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
#m = #norm.layout<elements = [1], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  // expected-error @below {{of a tile keeps its rank, the order of its dimensions and its layout}}
  %t = norm.broadcast %i : tensor<64xi32, #l> -> tensor<64xi32, #m>
}

// -----

func.func @f() {
  // expected-error @below {{counts along dimension 1, but its result has rank 1}}
  %t = norm.iota 1 : tensor<4xi32>
  return
}

// -----

func.func @f(%s: f32) {
  // expected-error @below {{converts among floats, i4, i8 and i32, not 'i64'}}
  %t = norm.convert %s : f32 -> i64
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{cannot change the shape or the layout}}
  %t = norm.convert %x : tensor<?x8xf32> -> tensor<4x8xf16>
  return
}
