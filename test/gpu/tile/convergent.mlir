// Upstream's passes leave convergent and opaque ops where they are.
// RUN: norm-opt %s --cse --canonicalize --loop-invariant-code-motion --control-flow-sink | FileCheck %s

// CHECK-LABEL: @not_merged
// CHECK-COUNT-2: norm.vote_ballot_sync
// CHECK-COUNT-2: norm.opaque
// CHECK-COUNT-2: norm.barrier
norm.kernel @not_merged(%mask: i64, %p: i1) threads 64 {
  %a = norm.vote_ballot_sync %mask, %p : i1 -> i64
  %b = norm.vote_ballot_sync %mask, %p : i1 -> i64
  %c = norm.opaque %mask : i64
  %d = norm.opaque %mask : i64
  norm.barrier
  norm.barrier
}

// CHECK-LABEL: @not_hoisted
// CHECK: scf.for
// CHECK-NEXT: norm.vote_ballot_sync
norm.kernel @not_hoisted(%y: !norm.ptr<i64>, %mask: i64, %p: i1, %n: i32) threads 64 {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 1 : i32
  scf.for %i = %0 to %n step %1 : i32 {
    %word = norm.vote_ballot_sync %mask, %p : i1 -> i64
    norm.store %word, %y[%i] : i64, i32
  }
}

// CHECK-LABEL: @not_sunk
// CHECK: norm.vote_ballot_sync
// CHECK-NEXT: scf.if
norm.kernel @not_sunk(%y: !norm.ptr<i64>, %mask: i64, %p: i1) threads 64 {
  %word = norm.vote_ballot_sync %mask, %p : i1 -> i64
  scf.if %p {
    norm.store %word, %y[%mask] : i64, i64
  }
}

// CHECK-LABEL: @loads_are_not_merged_across_a_barrier
// CHECK: norm.local_load
// CHECK-NEXT: norm.barrier
// CHECK-NEXT: norm.local_load
norm.kernel @loads_are_not_merged_across_a_barrier(%y: !norm.ptr<i32>, %k: i32) threads 64 {
  %buffer = norm.local_alloc : !norm.local<4xi32>
  %a = norm.local_load %buffer[%k] : !norm.local<4xi32> -> i32
  norm.barrier
  %b = norm.local_load %buffer[%k] : !norm.local<4xi32> -> i32
  norm.store %a, %y[%b] : i32, i32
}
