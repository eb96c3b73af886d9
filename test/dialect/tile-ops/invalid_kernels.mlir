// RUN: norm-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{needs 1 to 1024 threads, not 2048}}
norm.kernel @k() threads 2048 {}

// -----

// expected-error @below {{needs 1 to 16 blocks in a cluster, not 0}}
norm.kernel @k() threads 32 cluster 0 {}

// -----

// expected-error @below {{takes pointers and scalars, but argument 0 is 'tensor<4xf32>'}}
norm.kernel @k(%t: tensor<4xf32>) threads 32 {}

// -----

#wide = #norm.layout<elements = [1], threads = [64], order = [0]>
norm.kernel @k() threads 32 {
  // expected-error @below {{the layout has 64 threads, but the kernel has 32}}
  %i = norm.iota 0 : tensor<64xi32, #wide>
}

// -----

#split = #norm.layout<elements = [1], threads = [32], blocks = [2], order = [0]>
norm.kernel @k() threads 32 {
  // expected-error @below {{the layout has 2 blocks, but the kernel's cluster has 1}}
  %i = norm.iota 0 : tensor<64xi32, #split>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  // expected-error @below {{dimension 0 has extent 48, which is neither a multiple nor a divisor of the layout's 64}}
  %i = norm.iota 0 : tensor<48xi32, #l>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  // expected-error @below {{each thread would hold 2048 elements, but the limit is 1024; loop over smaller tiles}}
  %i = norm.iota 0 : tensor<65536xi32, #l>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  // expected-error @below {{the layout has rank 1, but the shape has 2}}
  %i = norm.iota 0 : tensor<2x64xi32, #l>
}

// -----

norm.kernel @k() threads 32 {
  // expected-error @below {{a tile has 1 to 8 static, positive extents, unlike 'tensor<f32>'}}
  %t = arith.constant dense<1.0> : tensor<f32>
}

// -----

norm.kernel @k() threads 32 {
  // expected-error @below {{a tile's encoding must be a #norm.layout, not 1 : i64}}
  %i = norm.iota 0 : tensor<64xi32, 1>
}

// -----

norm.kernel @k() threads 32 {
  // expected-error @below {{a kernel cannot hold a value of type 'i5'}}
  %c = arith.constant 1 : i5
}

// -----

norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<2x32xi32>
  // expected-error @below {{ignores layouts, so it cannot be used in a kernel}}
  %r = tensor.collapse_shape %i [[0, 1]] : tensor<2x32xi32> into tensor<64xi32>
}

// -----

norm.kernel @k() threads 32 {
  %t = arith.constant dense<1.0> : tensor<64xf32>
  // expected-error @below {{'norm.softmax' op cannot be used in a kernel}}
  %y = norm.softmax %t : tensor<64xf32> -> tensor<64xf32>
}

// -----

norm.kernel @k(%p: i1) threads 32 {
  %a = norm.local_alloc : !norm.local<4xf32>
  // expected-error @below {{cannot pass on a local buffer; pass an index for norm.local_view}}
  %b = arith.select %p, %a, %a : !norm.local<4xf32>
}

// -----

norm.entry @e "() -> ()" {
  // expected-error @below {{cannot be used in an entry, which holds only launches}}
  %c = arith.constant 1 : i32
}

// -----

norm.kernel @k(%n: i32) threads 32 {}
norm.entry @e "() -> ()" {
  // expected-error @below {{needs 1 to 3 grid sizes, not 0}}
  norm.launch @k grid [] arguments ["1"]
}

// -----

norm.kernel @k(%n: i32) threads 32 {}
norm.entry @e "() -> ()" {
  // expected-error @below {{has a bad expression}}
  norm.launch @k grid ["cdiv(N"] arguments ["1"]
}

// -----

norm.entry @e "() -> ()" {
  // expected-error @below {{names @missing, which is not a kernel}}
  norm.launch @missing grid ["1"] arguments []
}

// -----

norm.kernel @k(%n: i32) threads 32 {}
norm.entry @e "() -> ()" {
  // expected-error @below {{passes 2 arguments, but @k takes 1}}
  norm.launch @k grid ["1"] arguments ["1", "2"]
}

// -----

norm.kernel @k(%a: !norm.ptr<f32>) threads 32 {}
norm.entry @e "(x: bf16[N]) -> (y: f32[])" {
  // expected-error @below {{cannot pass "x" to a kernel argument of type '!norm.ptr<f32>'}}
  norm.launch @k grid ["1"] arguments ["x"]
}

// -----

norm.kernel @k(%a: !norm.ptr<f32>) threads 32 {}
norm.entry @e "(x: f32[N]) -> (y: f32[])" {
  // expected-error @below {{cannot pass "N" to a kernel argument of type '!norm.ptr<f32>'}}
  norm.launch @k grid ["1"] arguments ["N"]
}

// -----

norm.kernel @k(%a: f64) threads 32 {}
norm.entry @e "(eps: f32) -> (y: f32[])" {
  // expected-error @below {{cannot pass "eps" to a kernel argument of type 'f64'}}
  norm.launch @k grid ["1"] arguments ["eps"]
}

// -----

norm.kernel @k(%a: i32) threads 32 {}
norm.entry @e "(eps: f32) -> (y: f32[])" {
  // expected-error @below {{cannot pass "eps" to a kernel argument of type 'i32'}}
  norm.launch @k grid ["1"] arguments ["eps"]
}

// -----

norm.kernel @k(%a: f32) threads 32 {}
norm.entry @e "() -> (y: f32[])" {
  // expected-error @below {{cannot pass "1" to a kernel argument of type 'f32'}}
  norm.launch @k grid ["1"] arguments ["1"]
}

// -----

norm.kernel @k() threads 32 {}
// expected-error @below {{expected ']'}}
norm.entry @e "(x: f32[N) -> (y: f32[])" {
  norm.launch @k grid ["1"] arguments []
}
