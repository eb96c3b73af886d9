// RUN: norm-opt %s --split-input-file --verify-diagnostics

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
#m = #norm.layout<elements = [1], threads = [32], order = [0]>
norm.kernel @k(%x: !norm.ptr<f32>) threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  // expected-error @below {{needs offsets with the shape and layout of its values}}
  %v = norm.load %x[%i] : tensor<64xi32, #l> -> tensor<64xf32, #m>
}

// -----

norm.kernel @k(%x: !norm.ptr<f32>, %k: i32) threads 32 {
  // expected-error @below {{needs an alignment that is a power of two from 4 to 2^30, not 2}}
  %v = norm.load %x[%k] alignment 2 : i32 -> f32
}

// -----

norm.kernel @k(%x: !norm.ptr<f32>, %k: i32, %f: f32) threads 32 {
  // expected-error @below {{needs a positive contiguity, not 0}}
  norm.store %f, %x[%k] contiguity 0 : f32, i32
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k(%x: !norm.ptr<f32>) threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  // expected-error @below {{has contiguity 3, which does not divide the fastest dimension's extent, 64}}
  %v = norm.load %x[%i] contiguity 3 : tensor<64xi32, #l> -> tensor<64xf32, #l>
}

// -----

norm.kernel @k() threads 32 {
  // expected-error @below {{has 'i32' data, but points to 'f32'}}
  %t = norm.constant_buffer dense<1> : tensor<2xi32> -> !norm.ptr<f32>
}

// -----

norm.kernel @k() threads 32 {
  // expected-error @below {{needs dense or dense_resource data}}
  %t = norm.constant_buffer sparse<[[0]], [1]> : tensor<2xi32> -> !norm.ptr<i32>
}

// -----

#swizzled = #norm.swizzled<vec = 4, per_phase = 1, max_phase = 4, order = [1, 0]>
norm.kernel @k() threads 32 {
  // expected-error @below {{the swizzle would collide: the fastest dimension has extent 24, which is neither a power of two nor a multiple of vec * max_phase = 16}}
  %b = norm.local_alloc : !norm.local<4x24xf32, #swizzled>
}

// -----

norm.kernel @k() threads 32 {
  // expected-error @below {{a buffer spans at most 16777216 elements}}
  %b = norm.local_alloc : !norm.local<65536x65536xf32>
}

// -----

norm.kernel @k() threads 32 {
  // expected-error @below {{needs an offset that is a multiple of 16, below 2^31}}
  %b = norm.local_alloc offset 4 : !norm.local<4xf32>
}

// -----

func.func @f() {
  // expected-error @below {{on local buffers needs a norm.kernel}}
  %b = norm.local_alloc : !norm.local<4xf32>
  return
}

// -----

norm.kernel @k(%k: i32) threads 32 {
  %b = norm.local_alloc : !norm.local<4xf32>
  // expected-error @below {{needs a source with 'buffers = n'}}
  %v = norm.local_view %b[%k] : !norm.local<4xf32>, i32
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %b = norm.local_alloc : !norm.local<64xf32, buffers = 2>
  // expected-error @below {{needs a single buffer; select one with norm.local_view}}
  %v = norm.local_load %b : !norm.local<64xf32, buffers = 2> -> tensor<64xf32, #l>
}

// -----

#plain = #norm.plain<order = [0]>
#padded = #norm.padded<interval = 8, pad = 1, order = [0]>
norm.kernel @k() threads 32 {
  %b = norm.local_alloc : !norm.local<8xf32, #padded>
  // expected-error @below {{keeps its source's rank, element type and layout}}
  %s = norm.local_slice %b[0] : !norm.local<8xf32, #padded> -> !norm.local<4xf32, #plain>
}

// -----

norm.kernel @k() threads 32 {
  %b = norm.local_alloc : !norm.local<8xf32>
  // expected-error @below {{needs an offset and an extent for each of 1 dimensions}}
  %s = norm.local_slice %b[0, 0] : !norm.local<8xf32> -> !norm.local<4xf32>
}

// -----

norm.kernel @k() threads 32 {
  %b = norm.local_alloc : !norm.local<8xf32>
  // expected-error @below {{takes 4 elements from offset 6 of dimension 0, which has 8}}
  %s = norm.local_slice %b[6] : !norm.local<8xf32> -> !norm.local<4xf32>
}

// -----

norm.kernel @k(%k: i32) threads 32 {
  %b = norm.local_alloc : !norm.local<8xf32>
  // expected-error @below {{needs an operand for each dynamic offset}}
  %s = "norm.local_slice"(%b, %k) {offsets = array<i64: 0>} : (!norm.local<8xf32>, i32) -> !norm.local<4xf32>
}

// -----

norm.kernel @k() threads 32 {
  %b = norm.local_alloc : !norm.local<4x8xf32>
  // expected-error @below {{needs a permutation of the dimensions 0 to 1}}
  %t = norm.local_trans %b [0, 2] : !norm.local<4x8xf32> -> !norm.local<8x4xf32>
}

// -----

norm.kernel @k() threads 32 {
  %b = norm.local_alloc : !norm.local<4x8xf32>
  // expected-error @below {{needs extent 8 in dimension 0 of its result}}
  %t = norm.local_trans %b [1, 0] : !norm.local<4x8xf32> -> !norm.local<4x8xf32>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  %b = norm.local_alloc : !norm.local<32xi32>
  // expected-error @below {{needs a tile and a buffer of one shape, but has [64] and [32]}}
  norm.local_store %i, %b : tensor<64xi32, #l>, !norm.local<32xi32>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  %b = norm.local_alloc : !norm.local<64xf32>
  // expected-error @below {{moves 'i32' elements, but the buffer holds 'f32'}}
  norm.local_store %i, %b : tensor<64xi32, #l>, !norm.local<64xf32>
}

// -----

norm.kernel @k(%f: f32) threads 32 {
  %b = norm.local_alloc : !norm.local<4xf32>
  // expected-error @below {{of a scalar or a vector needs an index}}
  norm.local_store %f, %b : f32, !norm.local<4xf32>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k(%k: i32) threads 32 {
  %b = norm.local_alloc : !norm.local<64xf32>
  // expected-error @below {{of a tile takes no index; use norm.local_slice}}
  %v = norm.local_load %b[%k] : !norm.local<64xf32> -> tensor<64xf32, #l>
}

// -----

#padded = #norm.padded<interval = 8, pad = 1, order = [0]>
norm.kernel @k(%k: i32) threads 32 {
  %b = norm.local_alloc : !norm.local<64xf32, #padded>
  // expected-error @below {{with an index needs a plain 1-d buffer}}
  %v = norm.local_load %b[%k] : !norm.local<64xf32, #padded> -> f32
}

// -----

norm.kernel @k(%k: i32) threads 32 {
  %b = norm.local_alloc : !norm.local<64xf32>
  // expected-error @below {{with an index moves 1, 2, 4, 8 or 16 bytes, unlike 'vector<8xf32>'}}
  %v = norm.local_load %b[%k] : !norm.local<64xf32> -> vector<8xf32>
}

// -----

norm.kernel @k(%k: i32, %f: f32) threads 32 {
  %b = norm.local_alloc : !norm.local<4xf32>
  // expected-error @below {{to a peer needs a kernel with a cluster}}
  norm.local_store %f, %b[%k] peer %k : f32, !norm.local<4xf32>
}

// -----

norm.kernel @k(%k: i32, %f: f32) threads 32 cluster 2 {
  %b = norm.local_alloc : !norm.local<4xf32>
  // expected-error @below {{takes 'peer' or 'all_peers', not both}}
  norm.local_store %f, %b[%k] peer %k all_peers : f32, !norm.local<4xf32>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %b = norm.local_alloc : !norm.local<64xf32>
  // expected-error @below {{takes layouts and a shape as attributes only with a memref}}
  %v = norm.local_load %b {register_layout = #l} : !norm.local<64xf32> -> tensor<64xf32, #l>
}

// -----

func.func @f(%b: memref<64xf32, 3>) {
  // expected-error @below {{on a memref needs a vector, a register_layout, a local_layout and no index}}
  %v = norm.local_load %b : memref<64xf32, 3> -> vector<2xf32>
  return
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
#padded = #norm.padded<interval = 8, pad = 1, order = [0]>
func.func @f(%b: memref<64xf32, 3>) {
  // expected-error @below {{needs a shape of positive extents}}
  %v = norm.local_load %b {register_layout = #l, local_layout = #padded, shape = array<i64: 0>} : memref<64xf32, 3> -> vector<2xf32>
  return
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
#padded = #norm.padded<interval = 8, pad = 1, order = [0]>
func.func @f(%b: memref<64xf32, 3>) {
  // expected-error @below {{needs a vector of the 2 elements that a thread holds}}
  %v = norm.local_load %b {register_layout = #l, local_layout = #padded} : memref<64xf32, 3> -> vector<4xf32>
  return
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
#padded = #norm.padded<interval = 8, pad = 1, order = [0]>
func.func @f(%b: memref<64xf32, 3>) {
  // expected-error @below {{needs a contiguous memref of at least 71 elements}}
  %v = norm.local_load %b {register_layout = #l, local_layout = #padded} : memref<64xf32, 3> -> vector<2xf32>
  return
}

// -----

norm.kernel @k(%k: i32, %f: f32, %h: f16) threads 32 cluster 2 {
  %b = norm.local_alloc : !norm.local<4xf16>
  // expected-error @below {{that is counted takes a peer, an index and at least 4 bytes}}
  norm.local_store %h, %b[%k] peer %k counted : f16, !norm.local<4xf16>
  norm.cluster_receive 4
}

// -----

norm.kernel @k(%k: i32, %f: f32, %h: f16) threads 32 cluster 2 {
  %b = norm.local_alloc : !norm.local<4xf32>
  // expected-error @below {{that is counted needs a norm.cluster_receive after it}}
  norm.local_store %f, %b[%k] peer %k counted : f32, !norm.local<4xf32>
  %early = norm.local_load %b[%k] : !norm.local<4xf32> -> f32
  norm.cluster_receive 4
}

// -----

norm.kernel @k(%k: i32, %f: f32, %h: f16) threads 32 cluster 2 {
  // expected-error @below {{needs a counted store before it}}
  norm.cluster_receive 4
}
