// RUN: norm-opt %s --split-input-file --verify-diagnostics

norm.kernel @k(%x: !norm.ptr<i32>, %i: i32) threads 32 {
  // expected-error @+1 {{has no kind 'sub'; the known ones are add, and}}
  %r = norm.atomic "sub" %i, %x[%i] : i32, i32
}

// -----

norm.kernel @k(%x: !norm.ptr<i32>, %i: i32) threads 32 {
  // expected-error @+1 {{has no ordering 'seq_cst'; the known ones are relaxed, acquire, release, acq_rel}}
  %r = norm.atomic "add" %i, %x[%i] ordering "seq_cst" : i32, i32
}

// -----

norm.kernel @k(%x: !norm.ptr<i32>, %i: i32) threads 32 {
  // expected-error @+1 {{has no scope 'system'; the known ones are block, cluster, device}}
  %r = norm.atomic "add" %i, %x[%i] scope "system" : i32, i32
}

// -----

norm.kernel @k(%x: !norm.ptr<i32>, %i: i32) threads 32 {
  // expected-error @+1 {{takes 'expected' only for an exchange}}
  %r = norm.atomic "add" %i, %x[%i] expected %i : i32, i32
}

// -----

norm.kernel @k(%x: !norm.ptr<i32>, %i: i32) threads 32 {
  // expected-error @+1 {{has no ordering 'release'; the known ones are relaxed, acquire}}
  %r = norm.atomic_load %x[%i] ordering "release" : i32 -> i32
}

// -----

norm.kernel @k(%x: !norm.ptr<i32>, %i: i32) threads 32 {
  // expected-error @+1 {{has no ordering 'acquire'; the known ones are relaxed, release}}
  norm.atomic_store %i, %x[%i] ordering "acquire" : i32, i32
}

// -----

norm.kernel @k(%x: !norm.ptr<i32>, %i: i32) threads 32 {
  %v = arith.constant 1.0 : f32
  %p = norm.pointer_cast %x : !norm.ptr<i32> -> !norm.ptr<f32>
  // expected-error @+1 {{has 'xor' only for integers}}
  %r = norm.atomic "xor" %v, %p[%i] : f32, i32
}

// -----

norm.kernel @k(%x: !norm.ptr<i32>, %i: i32) threads 32 {
  %v = norm.iota 0 : tensor<32xi32>
  // expected-error @+1 {{needs offsets with the shape and layout of its values}}
  %r = norm.atomic "add" %v, %x[%i] : tensor<32xi32>, i32
}

// -----

!pair = tensor<2xi32, #norm.layout<elements = [1], threads = [32], order = [0]>>
norm.kernel @k(%x: !norm.ptr<i32>, %i: i32) threads 32 {
  %v = norm.iota 0 : !pair
  // expected-error @+1 {{on a replicated tile has no result to use}}
  %r = norm.atomic "add" %v, %x[%v] : !pair, !pair
  norm.store %r, %x[%v] : !pair, !pair
}

// -----

norm.kernel @k(%x: !norm.ptr<i32>, %i: i32) threads 32 {
  %p = norm.advance %x, %i : !norm.ptr<i32>, i32
  // expected-error @+1 {{needs an argument of the kernel}}
  norm.grid_barrier %p
}

// -----

norm.kernel @k(%x: !norm.ptr<i32>, %y: !norm.ptr<i32>) threads 32 {
  // expected-error @+1 {{the same one as its other grid barriers}}
  norm.grid_barrier %x
  norm.grid_barrier %y
}

// -----

norm.kernel @k(%x: !norm.ptr<i32>) threads 32 cluster 2 {
  // expected-error @+1 {{needs a norm.kernel without clusters}}
  norm.grid_barrier %x
}

// -----

norm.kernel @k(%x: !norm.ptr<i32>) threads 32 {
  norm.grid_barrier %x
}
norm.entry @f "() -> (y: i32[1])" workspace "4" {
  // expected-error @+1 {{must pass "$counters" for the kernel's grid barrier, not "workspace"}}
  norm.launch @k grid ["1"] arguments ["workspace"]
}

// -----

norm.kernel @k(%x: !norm.ptr<i8>, %v: i8, %i: i32) threads 32 {
  // expected-error @+1 {{must be i32, i64, f16, bf16, f32, f64 or a tile of them}}
  %r = norm.atomic "add" %v, %x[%i] : i8, i32
}

// -----

norm.kernel @k(%i: i32) threads 32 {
  %b = norm.local_alloc : !norm.local<8xf32>
  // expected-error @+1 {{has 'i32' elements, but the buffer holds 'f32'}}
  %r = norm.local_atomic "add" %i, %b[%i] : i32, !norm.local<8xf32>
}

// -----

norm.kernel @k(%i: i32) threads 32 {
  %b = norm.local_alloc : !norm.local<8x8xi32>
  // expected-error @+1 {{needs a plain 1-d buffer}}
  %r = norm.local_atomic "add" %i, %b[%i] : i32, !norm.local<8x8xi32>
}

// -----

norm.kernel @k(%i: i32) threads 32 {
  %b = norm.local_alloc : !norm.local<8xi32, buffers = 2>
  // expected-error @+1 {{needs a single buffer}}
  %r = norm.local_atomic "add" %i, %b[%i] : i32, !norm.local<8xi32, buffers = 2>
}

// -----

norm.kernel @k(%i: i32) threads 32 {
  %b = norm.local_alloc : !norm.local<8xi32>
  // expected-error @+1 {{has no kind 'sub'}}
  %r = norm.local_atomic "sub" %i, %b[%i] : i32, !norm.local<8xi32>
}
