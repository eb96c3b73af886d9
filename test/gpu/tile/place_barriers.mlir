// Every barrier is checked for, so there are no others. A second run adds none.
// RUN: norm-opt %s --target=sm_90 --norm-place-barriers --norm-place-barriers \
// RUN:   | FileCheck %s --implicit-check-not=norm.barrier --implicit-check-not=norm.cluster_arrive

#rows = #norm.layout<elements = [1, 1], threads = [2, 32], order = [1, 0]>
#columns = #norm.layout<elements = [1, 1], threads = [32, 2], order = [0, 1]>
#plain = #norm.plain<order = [1, 0]>
!rows = tensor<32x32xf32, #rows>
!columns = tensor<32x32xf32, #columns>
!buffer = !norm.local<32x32xf32, #plain>
!half = !norm.local<16x32xf32, #plain>
!two = !norm.local<32x32xf32, #plain, buffers = 2>
!three = !norm.local<32x32xf32, #plain, buffers = 3>

// CHECK-LABEL: @read_after_write
norm.kernel @read_after_write() threads 64 {
  %v = arith.constant dense<1.0> : !rows
  %b = norm.local_alloc : !buffer
  norm.local_store %v, %b : !rows, !buffer
  // CHECK: norm.barrier
  // CHECK-NEXT: norm.local_load
  %got1 = norm.local_load %b : !buffer -> !columns
  %got2 = norm.local_load %b : !buffer -> !columns
}

// CHECK-LABEL: @write_after_read
norm.kernel @write_after_read() threads 64 {
  %v = arith.constant dense<1.0> : !rows
  %b = norm.local_alloc : !buffer
  %got1 = norm.local_load %b : !buffer -> !columns
  // CHECK: norm.barrier
  // CHECK-NEXT: norm.local_store
  norm.local_store %v, %b : !rows, !buffer
}

// CHECK-LABEL: @each_thread_reads_its_own
norm.kernel @each_thread_reads_its_own() threads 64 {
  %v = arith.constant dense<1.0> : !rows
  %b = norm.local_alloc : !buffer
  norm.local_store %v, %b : !rows, !buffer
  %got1 = norm.local_load %b : !buffer -> !rows
  norm.local_store %v, %b : !rows, !buffer
}

// CHECK-LABEL: @each_thread_reads_its_own_transposed
norm.kernel @each_thread_reads_its_own_transposed() threads 64 {
  %v = arith.constant dense<1.0> : !rows
  %b = norm.local_alloc : !buffer
  norm.local_store %v, %b : !rows, !buffer
  %t = norm.local_trans %b [1, 0] : !buffer -> !buffer
  %got1 = norm.local_load %t : !buffer -> !columns
}

// CHECK-LABEL: @one_barrier_for_two_buffers
norm.kernel @one_barrier_for_two_buffers() threads 64 {
  %v = arith.constant dense<1.0> : !rows
  %a = norm.local_alloc : !buffer
  %b = norm.local_alloc : !buffer
  norm.local_store %v, %a : !rows, !buffer
  norm.local_store %v, %b : !rows, !buffer
  // CHECK: norm.barrier
  // CHECK-NEXT: norm.local_load
  %got1 = norm.local_load %a : !buffer -> !columns
  %got2 = norm.local_load %b : !buffer -> !columns
}

// CHECK-LABEL: @a_written_barrier_counts
norm.kernel @a_written_barrier_counts() threads 64 {
  %v = arith.constant dense<1.0> : !rows
  %b = norm.local_alloc : !buffer
  norm.local_store %v, %b : !rows, !buffer
  // CHECK: norm.barrier
  // CHECK-NEXT: norm.local_load
  norm.barrier
  %got1 = norm.local_load %b : !buffer -> !columns
}

// CHECK-LABEL: @disjoint_slices
norm.kernel @disjoint_slices() threads 64 {
  %b = norm.local_alloc : !buffer
  %top = norm.local_slice %b[0, 0] : !buffer -> !half
  %bottom = norm.local_slice %b[16, 0] : !buffer -> !half
  %got = norm.local_load %top : !half -> tensor<16x32xf32, #columns>
  %new = arith.constant dense<1.0> : tensor<16x32xf32, #rows>
  norm.local_store %new, %bottom : tensor<16x32xf32, #rows>, !half
}

// CHECK-LABEL: @a_run_time_slice_may_overlap
norm.kernel @a_run_time_slice_may_overlap(%n: i32) threads 64 {
  %b = norm.local_alloc : !buffer
  %top = norm.local_slice %b[%n, 0] : !buffer -> !half
  %bottom = norm.local_slice %b[16, 0] : !buffer -> !half
  %got = norm.local_load %top : !half -> tensor<16x32xf32, #rows>
  %new = arith.constant dense<1.0> : tensor<16x32xf32, #rows>
  // CHECK: norm.barrier
  // CHECK-NEXT: norm.local_store
  norm.local_store %new, %bottom : tensor<16x32xf32, #rows>, !half
}

// CHECK-LABEL: @slice_by_slice
norm.kernel @slice_by_slice(%n: i32) threads 64 {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %new = arith.constant dense<1.0> : tensor<16x32xf32, #rows>
  %b = norm.local_alloc : !buffer
  scf.for %i = %c0 to %n step %c16 : i32 {
    %part = norm.local_slice %b[%i, 0] : !buffer -> !half
    norm.local_store %new, %part : tensor<16x32xf32, #rows>, !half
  }
  // CHECK: norm.barrier
  // CHECK-NEXT: norm.local_load
  %got = norm.local_load %b : !buffer -> !columns
}

// CHECK-LABEL: @around_a_loop
norm.kernel @around_a_loop(%n: i32) threads 64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %v = arith.constant dense<1.0> : !rows
  %b = norm.local_alloc : !buffer
  scf.for %i = %c0 to %n step %c1 : i32 {
    // CHECK: norm.barrier
    // CHECK-NEXT: norm.local_store
    norm.local_store %v, %b : !rows, !buffer
    // CHECK: norm.barrier
    // CHECK-NEXT: norm.local_load
    %got1 = norm.local_load %b : !buffer -> !columns
  }
}

// CHECK-LABEL: @before_a_loop_not_in_it
norm.kernel @before_a_loop_not_in_it(%n: i32) threads 64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %v = arith.constant dense<1.0> : !rows
  %b = norm.local_alloc : !buffer
  norm.local_store %v, %b : !rows, !buffer
  // CHECK: norm.barrier
  // CHECK-NEXT: scf.for
  scf.for %i = %c0 to %n step %c1 : i32 {
    %got1 = norm.local_load %b : !buffer -> !columns
  }
}

// CHECK-LABEL: @a_loop_may_not_run
norm.kernel @a_loop_may_not_run(%n: i32) threads 64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %v = arith.constant dense<1.0> : !rows
  %b = norm.local_alloc : !buffer
  norm.local_store %v, %b : !rows, !buffer
  scf.for %i = %c0 to %n step %c1 : i32 {
    // CHECK: norm.barrier
    norm.barrier
  }
  // CHECK: norm.barrier
  // CHECK-NEXT: norm.local_load
  %got1 = norm.local_load %b : !buffer -> !columns
}

// CHECK-LABEL: @around_a_while
norm.kernel @around_a_while(%p: i1) threads 64 {
  %v = arith.constant dense<1.0> : !rows
  %b = norm.local_alloc : !buffer
  scf.while : () -> () {
    // CHECK: norm.barrier
    // CHECK-NEXT: norm.local_store
    norm.local_store %v, %b : !rows, !buffer
    scf.condition(%p)
  } do {
    // CHECK: norm.barrier
    // CHECK-NEXT: norm.local_load
    %got1 = norm.local_load %b : !buffer -> !columns
    scf.yield
  }
}

// CHECK-LABEL: @before_a_divergent_branch
norm.kernel @before_a_divergent_branch(%n: i32) threads 64 {
  %v = arith.constant dense<1.0> : !rows
  %thread = norm.thread_id : i32
  %some = arith.cmpi ult, %thread, %n : i32
  %b = norm.local_alloc : !buffer
  norm.local_store %v, %b : !rows, !buffer
  // CHECK: norm.barrier
  // CHECK-NEXT: scf.if
  scf.if %some {
    %got1 = norm.local_load %b : !buffer -> !columns
  }
}

// CHECK-LABEL: @under_a_reduced_condition
norm.kernel @under_a_reduced_condition(%n: i32) threads 64 {
  %v = arith.constant dense<1.0> : !rows
  %thread = norm.thread_id : i32
  %b = norm.local_alloc : !buffer
  %mine = arith.cmpi ult, %thread, %n : i32
  %votes = norm.broadcast %mine : i1 -> tensor<2x32xi1, #rows>
  %any = norm.reduce or(%votes) axes [0, 1] : (tensor<2x32xi1, #rows>) -> i1
  scf.if %any {
    norm.local_store %v, %b : !rows, !buffer
    // CHECK: norm.barrier
    // CHECK-NEXT: norm.local_load
    %got1 = norm.local_load %b : !buffer -> !columns
  }
}

// CHECK-LABEL: @two_buffers_take_turns
norm.kernel @two_buffers_take_turns(%n: i32) threads 64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %v = arith.constant dense<1.0> : !rows
  %all = norm.local_alloc : !two
  scf.for %i = %c0 to %n step %c1 : i32 {
    %k = arith.andi %i, %c1 : i32
    %b = norm.local_view %all[%k] : !two, i32
    norm.local_store %v, %b : !rows, !buffer
    // CHECK: norm.barrier
    // CHECK-NEXT: norm.local_load
    %got1 = norm.local_load %b : !buffer -> !columns
  }
}

// CHECK-LABEL: @an_even_step_takes_no_turns
norm.kernel @an_even_step_takes_no_turns(%n: i32) threads 64 {
  %c0 = arith.constant 0 : i32
  %c2 = arith.constant 2 : i32
  %v = arith.constant dense<1.0> : !rows
  %all = norm.local_alloc : !two
  scf.for %i = %c0 to %n step %c2 : i32 {
    %k = arith.remui %i, %c2 : i32
    %b = norm.local_view %all[%k] : !two, i32
    // CHECK: norm.barrier
    // CHECK-NEXT: norm.local_store
    norm.local_store %v, %b : !rows, !buffer
    // CHECK: norm.barrier
    // CHECK-NEXT: norm.local_load
    %got1 = norm.local_load %b : !buffer -> !columns
  }
}

// CHECK-LABEL: @turns_by_quotient
norm.kernel @turns_by_quotient(%n: i32) threads 64 {
  %c2 = arith.constant 2 : i32
  %v = arith.constant dense<1.0> : !rows
  %all = norm.local_alloc : !two
  scf.for %i = %n to %n step %n : i32 {
    %trip = arith.divui %i, %n : i32
    %k = arith.remui %trip, %c2 : i32
    %b = norm.local_view %all[%k] : !two, i32
    norm.local_store %v, %b : !rows, !buffer
    // CHECK: norm.barrier
    // CHECK-NEXT: norm.local_load
    %got1 = norm.local_load %b : !buffer -> !columns
  }
}

// CHECK-LABEL: @a_carried_index_wraps
norm.kernel @a_carried_index_wraps(%n: i32) threads 64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %v = arith.constant dense<1.0> : !rows
  %all = norm.local_alloc : !three
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%k = %c0) -> i32 : i32 {
    %b = norm.local_view %all[%k] : !three, i32
    norm.local_store %v, %b : !rows, !buffer
    // CHECK: norm.barrier
    // CHECK-NEXT: norm.local_load
    %got1 = norm.local_load %b : !buffer -> !columns
    %up = arith.addi %k, %c1 : i32
    %wraps = arith.cmpi eq, %up, %c3 : i32
    %next = arith.select %wraps, %c0, %up : i32
    scf.yield %next : i32
  }
}

// CHECK-LABEL: @a_carried_index_sticks
norm.kernel @a_carried_index_sticks(%n: i32) threads 64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %v = arith.constant dense<1.0> : !rows
  %all = norm.local_alloc : !two
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%k = %c0) -> i32 : i32 {
    %b = norm.local_view %all[%k] : !two, i32
    // CHECK: norm.barrier
    // CHECK-NEXT: norm.local_store
    norm.local_store %v, %b : !rows, !buffer
    // CHECK: norm.barrier
    // CHECK-NEXT: norm.local_load
    %got1 = norm.local_load %b : !buffer -> !columns
    scf.yield %c1 : i32
  }
}

// CHECK-LABEL: @a_pipeline_needs_one_barrier
norm.kernel @a_pipeline_needs_one_barrier(%x: !norm.ptr<f32>, %n: i32) threads 64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %at = norm.iota 1 : tensor<32x32xi32, #rows>
  %all = norm.local_alloc : !three
  %first = norm.local_view %all[%c0] : !three, i32
  norm.async_copy %x[%at], %first : tensor<32x32xi32, #rows>, !buffer
  norm.async_commit
  %second = norm.local_view %all[%c1] : !three, i32
  norm.async_copy %x[%at], %second : tensor<32x32xi32, #rows>, !buffer
  norm.async_commit
  scf.for %i = %c0 to %n step %c1 : i32 {
    %k = arith.remui %i, %c3 : i32
    %now = norm.local_view %all[%k] : !three, i32
    %ahead = arith.addi %i, %c2 : i32
    %j = arith.remui %ahead, %c3 : i32
    %later = norm.local_view %all[%j] : !three, i32
    // CHECK: norm.async_wait
    // CHECK-NEXT: norm.barrier
    norm.async_wait 1
    %got1 = norm.local_load %now : !buffer -> !columns
    norm.async_copy %x[%at], %later : tensor<32x32xi32, #rows>, !buffer
    norm.async_commit
  }
}

// CHECK-LABEL: @a_copy_is_published_after_its_wait
norm.kernel @a_copy_is_published_after_its_wait(%x: !norm.ptr<f32>) threads 64 {
  %at = norm.iota 1 : tensor<32x32xi32, #rows>
  %b = norm.local_alloc : !buffer
  norm.async_copy %x[%at], %b : tensor<32x32xi32, #rows>, !buffer
  norm.async_commit
  // CHECK: norm.barrier
  norm.barrier
  norm.async_wait 0
  // CHECK: norm.barrier
  // CHECK-NEXT: norm.local_load
  %got1 = norm.local_load %b : !buffer -> !columns
}

// CHECK-LABEL: @peers_must_have_started_and_not_exited
norm.kernel @peers_must_have_started_and_not_exited() threads 64 cluster 2 {
  %v = arith.constant dense<1.0> : !rows
  // CHECK-NEXT: norm.cluster_arrive relaxed
  %b = norm.local_alloc : !buffer
  // CHECK: norm.cluster_wait
  // CHECK-NEXT: norm.local_store
  // CHECK-NEXT: norm.cluster_arrive
  // CHECK-NEXT: norm.cluster_wait
  // CHECK-NEXT: }
  norm.local_store %v, %b all_peers : !rows, !buffer
}

// CHECK-LABEL: @a_block_barrier_does_not_order_peers
norm.kernel @a_block_barrier_does_not_order_peers() threads 64 cluster 2 {
  %v = arith.constant dense<1.0> : !rows
  // CHECK-NEXT: norm.cluster_arrive relaxed
  %b = norm.local_alloc : !buffer
  norm.local_store %v, %b all_peers : !rows, !buffer
  // CHECK: norm.barrier
  // CHECK-NEXT: norm.cluster_arrive
  // CHECK-NEXT: norm.cluster_wait
  norm.barrier
  %got1 = norm.local_load %b : !buffer -> !columns
}
