// RUN: norm-opt %s --target=sm_90 --norm-assign-layouts --norm-expand-reductions \
// RUN:   --norm-place-barriers --split-input-file --verify-diagnostics

norm.kernel @written(%n: i32) threads 64 {
  %thread = norm.thread_id : i32
  %some = arith.cmpi ult, %thread, %n : i32
  // expected-note @below {{the threads of a block may take different paths here}}
  scf.if %some {
    // expected-error @below {{a barrier is in divergent control flow}}
    norm.barrier
  }
}

// -----

#rows = #norm.layout<elements = [1, 1], threads = [2, 32], order = [1, 0]>
#columns = #norm.layout<elements = [1, 1], threads = [32, 2], order = [0, 1]>
#plain = #norm.plain<order = [1, 0]>
!rows = tensor<32x32xf32, #rows>
!columns = tensor<32x32xf32, #columns>
!buffer = !norm.local<32x32xf32, #plain>
norm.kernel @needed(%n: i32) threads 64 {
  %v = arith.constant dense<1.0> : !rows
  %thread = norm.thread_id : i32
  %some = arith.cmpi ult, %thread, %n : i32
  %b = norm.local_alloc : !buffer
  // expected-note @below {{the threads of a block may take different paths here}}
  scf.if %some {
    norm.local_store %v, %b : !rows, !buffer
    // expected-error @below {{this access to local memory needs a barrier, which would be in divergent control flow}}
    %got1 = norm.local_load %b : !buffer -> !columns
  }
}

// -----

#rows = #norm.layout<elements = [1, 1], threads = [2, 32], order = [1, 0]>
!rows = tensor<32x32xf32, #rows>
norm.kernel @reduction_in_a_divergent_loop(%n: i32) threads 64 {
  %c1 = arith.constant 1 : i32
  %v = arith.constant dense<1.0> : !rows
  %thread = norm.thread_id : i32
  // expected-note @below {{the threads of a block may take different paths here}}
  scf.for %i = %thread to %n step %c1 : i32 {
    // expected-error @below {{a barrier is in divergent control flow}}
    %s = norm.reduce sum(%v) axes [0, 1] : (!rows) -> f32
  }
}

// -----

norm.kernel @ballots_differ_between_warps(%n: i32) threads 64 {
  %c0 = arith.constant 0 : i32
  %thread = norm.thread_id : i32
  %some = arith.cmpi ult, %thread, %n : i32
  %all = arith.constant -1 : i32
  %word = norm.vote_ballot_sync %all, %some : i1 -> i32
  %any = arith.cmpi ne, %word, %c0 : i32
  // expected-note @below {{the threads of a block may take different paths here}}
  scf.if %any {
    // expected-error @below {{a barrier is in divergent control flow}}
    norm.barrier
  }
}

// -----

norm.kernel @divergence_is_carried(%n: i32, %p: i1) threads 64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %thread = norm.thread_id : i32
  %some = arith.cmpi ult, %thread, %n : i32
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%go = %p) -> i1 : i32 {
    // expected-note @below {{the threads of a block may take different paths here}}
    scf.if %go {
      // expected-error @below {{a barrier is in divergent control flow}}
      norm.barrier
    }
    scf.yield %some : i1
  }
}

// -----

norm.kernel @blocks_part_ways() threads 64 cluster 2 {
  %c0 = arith.constant 0 : i32
  %rank = norm.cluster_rank : i32
  %first = arith.cmpi eq, %rank, %c0 : i32
  // expected-note @below {{the blocks of a cluster may take different paths here}}
  scf.if %first {
    norm.barrier
    // expected-error @below {{a barrier is in divergent control flow}}
    norm.cluster_arrive
    norm.cluster_wait
  }
}

// -----

norm.kernel @wait_without_arrival() threads 64 cluster 2 {
  // expected-error @below {{norm.cluster_arrive and norm.cluster_wait must alternate on every path}}
  norm.cluster_wait
}

// -----

#rows = #norm.layout<elements = [1, 1], threads = [2, 32], order = [1, 0]>
#plain = #norm.plain<order = [1, 0]>
!rows = tensor<32x32xf32, #rows>
!buffer = !norm.local<32x32xf32, #plain>
norm.kernel @store_before_the_wait() threads 64 cluster 2 {
  %v = arith.constant dense<1.0> : !rows
  %b = norm.local_alloc : !buffer
  norm.cluster_arrive relaxed
  // expected-error @below {{a cluster barrier is needed here, between norm.cluster_arrive and its wait}}
  norm.local_store %v, %b all_peers : !rows, !buffer
  norm.cluster_wait
}

// -----

norm.kernel @grid_barrier_after_an_atomic(%counters: !norm.ptr<i32>) threads 64 {
  %one = arith.constant 1 : i32
  %before = norm.atomic "add" %one, %counters[%one] : i32, i32
  %second = arith.cmpi eq, %before, %one : i32
  // expected-note @below {{the threads of a block may take different paths here}}
  scf.if %second {
    // expected-error @below {{a barrier is in divergent control flow}}
    norm.grid_barrier %counters
  }
}
