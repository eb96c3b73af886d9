// RUN: norm-opt %s --split-input-file --verify-diagnostics

norm.kernel @k(%i: i32) threads 32 {
  // expected-error @+1 {{has no direction 'left'; the known ones are up, down, xor}}
  %r = norm.shuffle %i left %i : i32
}

// -----

norm.kernel @k(%i: i32) threads 32 {
  // expected-error @+1 {{needs a width that is a power of two up to 64, not 12}}
  %r = norm.shuffle %i up %i width 12 : i32
}

// -----

norm.kernel @k(%m: i16, %p: i1) threads 32 {
  // expected-error @+1 {{must be 32-bit signless integer or 64-bit}}
  %r = norm.vote_any_sync %m, %p : i16
}

// -----

norm.kernel @k(%w: f32) threads 32 {
  // expected-error @+1 {{must be 32-bit signless integer or 64-bit}}
  %r = norm.lane_rank %w : f32
}

// -----

norm.kernel @k() threads 32 {
  %a = norm.iota 0 : tensor<32xi32>
  %b = norm.iota 0 : tensor<64xi32>
  // expected-error @+1 {{needs tiles of one shape and layout}}
  norm.print "two" %a, %b : tensor<32xi32>, tensor<64xi32>
}

// -----

norm.kernel @k(%x: !norm.ptr<f32>) threads 32 {
  // expected-error @+1 {{a scalar or a tile}}
  norm.print "pointer" %x : !norm.ptr<f32>
}

// -----

norm.kernel @k() threads 32 {
  // expected-error @+1 {{cannot print a zero byte}}
  norm.print "a\00b"
}

// -----

norm.kernel @k(%i: i1) threads 32 {
  // expected-error @+1 {{takes at most 16 values, not 17}}
  norm.print "" %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i, %i
      : i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1, i1
}

// -----

func.func @rows(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{needs a norm.kernel}}
  norm.print "x" %x : tensor<4xf32>
  return %x : tensor<4xf32>
}
