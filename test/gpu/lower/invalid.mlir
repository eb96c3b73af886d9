// RUN: norm-opt %s --norm-lower-to-llvm --split-input-file --verify-diagnostics

// expected-error @below {{the module needs a norm.target attribute, which --target sets: one of sm_80}}
module {
  norm.kernel @k() threads 32 {}
}

// -----

module attributes {norm.target = "gfx942"} {
  norm.kernel @k(%mask: i32, %p: i1) threads 64 {
    // expected-error @below {{an i32 word cannot hold the 64 lanes of gfx942; use i64}}
    %word = norm.vote_ballot_sync %mask, %p : i1 -> i32
  }
}

// -----

module attributes {norm.target = "sm_90"} {
  norm.kernel @k(%x: f32) threads 64 {
    // expected-error @below {{lanes 63 reaches past the 32 lanes of sm_90}}
    %sum = norm.warp_reduce "sum" %x lanes 63 : f32
  }
}

// -----

module attributes {norm.target = "gfx942"} {
  // expected-error @below {{the kernel needs 70000 bytes of local memory, and gfx942 has 65536}}
  norm.kernel @k() threads 64 attributes {local_bytes = 70000} {}
}

// -----

module attributes {norm.target = "sm_90"} {
  norm.kernel @k() threads 32 {
    // expected-error @below {{'tensor<32xi32>' has no layout; run norm-assign-layouts first}}
    %i = norm.iota 0 : tensor<32xi32>
  }
}

// -----

module attributes {norm.target = "sm_90"} {
  norm.kernel @k() threads 32 {
    // expected-error @below {{this buffer has no place in local memory; run norm-place-buffers first}}
    %buffer = norm.local_alloc : !norm.local<8xf32>
  }
}

// -----

module attributes {norm.target = "sm_90"} {
  norm.kernel @k(%x: f32, %p: i1) threads 32 {
    scf.if %p {
      // expected-error @below {{'math.exp2' has no code of its own; run norm-expand-math first}}
      %e = math.exp2 %x : f32
    }
  }
}

// -----

module attributes {norm.target = "sm_90"} {
  norm.kernel @k(%x: f32) threads 32 {
    // expected-error @below {{'arith.truncf' can only round to nearest even}}
    %h = arith.truncf %x toward_zero : f32 to f16
  }
}

// -----

module attributes {norm.target = "sm_90"} {
  norm.kernel @k() threads 32 {
    // expected-error @below {{the constant's data is missing}}
    %table = norm.constant_buffer dense_resource<absent> : tensor<4xf32> -> !norm.ptr<f32>
  }
}

// -----

module attributes {norm.target = "sm_90"} {
  gpu.module @kernels {
    gpu.func @k() kernel {
      // expected-error @below {{this form of 'norm.block_id' needs a norm.kernel}}
      %block = norm.block_id 0 : i32
      gpu.return
    }
  }
}

// -----

#one = #norm.layout<elements = [1], threads = [32], order = [0]>
module attributes {norm.target = "sm_90"} {
  norm.kernel @k(%y: !norm.ptr<i4>) threads 32 {
    %i = norm.iota 0 : tensor<32xi32, #one>
    %v = arith.constant dense<3> : tensor<32xi4, #one>
    // expected-error @below {{two elements of i4 share a byte, so a thread must store an even number of neighbours: the contiguity is 32}}
    norm.store %v, %y[%i] contiguity 32 : tensor<32xi4, #one>, tensor<32xi32, #one>
  }
}

// -----

module attributes {norm.target = "sm_90"} {
  norm.kernel @k(%i: i32, %p: i1) threads 64 {
    // expected-error @below {{width 64 is more than the 32 lanes of sm_90}}
    %r = norm.shuffle %i up %i width 64 : i32
  }
}

// -----

module attributes {norm.target = "gfx942"} {
  norm.kernel @k(%i: i32, %p: i1) threads 64 {
    // expected-error @below {{an i32 word cannot hold the 64 lanes}}
    %r = norm.lane_rank %i : i32
  }
}

// -----

module attributes {norm.target = "gfx942"} {
  norm.kernel @k(%i: i32, %p: i1) threads 64 {
    // expected-error @below {{an i32 word cannot hold the 64 lanes}}
    %r = norm.vote_count_sync %i, %p : i32
  }
}
