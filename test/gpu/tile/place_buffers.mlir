// RUN: norm-opt %s --target=sm_90 --norm-expand-reductions --norm-place-barriers --norm-place-buffers \
// RUN:   | FileCheck %s --implicit-check-not=norm.barrier

#rows = #norm.layout<elements = [1, 1], threads = [2, 32], order = [1, 0]>
#columns = #norm.layout<elements = [1, 1], threads = [32, 2], order = [0, 1]>
#plain = #norm.plain<order = [1, 0]>
!rows = tensor<32x32xf32, #rows>
!columns = tensor<32x32xf32, #columns>
!buffer = !norm.local<32x32xf32, #plain>

// CHECK-LABEL: @live_together
norm.kernel @live_together() threads 64 {
  %v = arith.constant dense<1.0> : !rows
  // CHECK-SAME: local_bytes = 8192
  %a = norm.local_alloc : !buffer
  %b = norm.local_alloc : !buffer
  norm.local_store %v, %a : !rows, !buffer
  norm.local_store %v, %b : !rows, !buffer
  %got1 = norm.local_load %a : !buffer -> !rows
}

// CHECK-LABEL: @large_buffers_share_at_the_cost_of_a_barrier
norm.kernel @large_buffers_share_at_the_cost_of_a_barrier() threads 64 {
  %v = arith.constant dense<1.0> : !rows
  // CHECK-SAME: local_bytes = 4096
  %a = norm.local_alloc : !buffer
  %b = norm.local_alloc : !buffer
  norm.local_store %v, %a : !rows, !buffer
  %got1 = norm.local_load %a : !buffer -> !rows
  // CHECK: norm.barrier
  // CHECK-NEXT: norm.local_store
  norm.local_store %v, %b : !rows, !buffer
}

// CHECK-LABEL: @but_not_in_divergent_control_flow
norm.kernel @but_not_in_divergent_control_flow(%n: i32) threads 64 {
  %v = arith.constant dense<1.0> : !rows
  %thread = norm.thread_id : i32
  %some = arith.cmpi ult, %thread, %n : i32
  // CHECK-SAME: local_bytes = 8192
  %a = norm.local_alloc : !buffer
  %b = norm.local_alloc : !buffer
  scf.if %some {
    norm.local_store %v, %a : !rows, !buffer
    norm.local_store %v, %b : !rows, !buffer
  }
}

// CHECK-LABEL: @contents_live_through_a_loop
norm.kernel @contents_live_through_a_loop(%n: i32) threads 64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %v = arith.constant dense<1.0> : !rows
  // CHECK-SAME: local_bytes = 8192
  %a = norm.local_alloc : !buffer
  %b = norm.local_alloc : !buffer
  norm.local_store %v, %a : !rows, !buffer
  scf.for %i = %c0 to %n step %c1 : i32 {
    %got1 = norm.local_load %a : !buffer -> !rows
    norm.local_store %v, %b : !rows, !buffer
  }
}

// CHECK-LABEL: @a_copy_in_flight_keeps_its_buffer
norm.kernel @a_copy_in_flight_keeps_its_buffer(%x: !norm.ptr<f32>) threads 64 {
  %v = arith.constant dense<1.0> : !rows
  %at = norm.iota 1 : tensor<32x32xi32, #rows>
  // CHECK-SAME: local_bytes = 8192
  %a = norm.local_alloc : !buffer
  %b = norm.local_alloc : !buffer
  norm.async_copy %x[%at], %a : tensor<32x32xi32, #rows>, !buffer
  norm.async_commit
  norm.local_store %v, %b : !rows, !buffer
  norm.async_wait 0
}

// CHECK-LABEL: @reductions_alternate
norm.kernel @reductions_alternate() threads 64 {
  %v = arith.constant dense<1.0> : !rows
  // CHECK-SAME: local_bytes = 32
  // CHECK: norm.local_alloc offset 0
  // CHECK: norm.barrier
  %s0 = norm.reduce sum(%v) axes [0, 1] : (!rows) -> f32
  // CHECK: norm.local_alloc offset 16
  // CHECK: norm.barrier
  %s1 = norm.reduce sum(%v) axes [0, 1] : (!rows) -> f32
  // CHECK: norm.local_alloc offset 0
  // CHECK: norm.barrier
  %s2 = norm.reduce sum(%v) axes [0, 1] : (!rows) -> f32
}

// CHECK-LABEL: @past_48_kib
norm.kernel @past_48_kib(%n: i32) threads 64 {
  %v = arith.constant dense<1.0> : !rows
  // CHECK-SAME: local_bytes = 131072
  %all = norm.local_alloc : !norm.local<32x32xf32, #plain, buffers = 32>
  %b = norm.local_view %all[%n] : !norm.local<32x32xf32, #plain, buffers = 32>, i32
  norm.local_store %v, %b : !rows, !buffer
}

// CHECK-LABEL: @unused
norm.kernel @unused() threads 64 {
  // CHECK-SAME: local_bytes = 0
  %a = norm.local_alloc : !buffer
}
