// Counted stores and norm.cluster_receive, in a kernel that is written by hand. Two blocks of one
// warp tell each other their rank plus the turn, and add up what they hear.
//
// RUN: norm-run %s --device sim:sm_90 --expect '[25, 25]'
//
// RUN: sed 's/receive 8/receive 12/' %s > %t.more.mlir
// RUN: not norm-run %t.more.mlir --device sim:sm_90 2>&1 | FileCheck %s --check-prefix=MORE
// RUN: sed 's/receive 8/receive 4/' %s > %t.fewer.mlir
// RUN: not norm-run %t.fewer.mlir --device sim:sm_90 2>&1 | FileCheck %s --check-prefix=FEWER
//
// With one buffer, the compiler adds a cluster barrier. If that is taken out again, it is a race.
// RUN: sed 's/%%slots\[%%turn\]/%%slots[%%c0]/' %s > %t.one.mlir
// RUN: norm-run %t.one.mlir --device sim:sm_90 --expect '[25, 25]'
// RUN: norm-opt %t.one.mlir --target=sm_90 --emit=llvm | grep -c 'cluster.wait' | grep -x 2
// RUN: norm-opt %s --target=sm_90 --emit=llvm | grep -c 'cluster.wait' | grep -x 1
// RUN: norm-opt %t.one.mlir --target=sm_90 --emit=llvm \
// RUN:   | awk '!/nvvm.cluster.(arrive|wait)/ || ++seen < 3' > %t.race.mlir
// RUN: not norm-run %t.race.mlir --device sim:sm_90 2>&1 | FileCheck %s --check-prefix=RACE
// RACE: race on byte {{[0-9]+}} of local memory: no barrier separates this write from the

norm.kernel @gossip_kernel(%y: !norm.ptr<i32>) threads 32 cluster 2 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c5 = arith.constant 5 : i32
  %rank = norm.cluster_rank : i32
  %thread = norm.thread_id : i32
  %sends = arith.cmpi eq, %thread, %c0 : i32
  %other = arith.xori %rank, %c1 : i32
  %slots = norm.local_alloc : !norm.local<2xi32, buffers = 2>
  %total = scf.for %i = %c0 to %c5 step %c1 iter_args(%sum = %c0) -> i32 : i32 {
    %turn = arith.remui %i, %c2 : i32
    %slot = norm.local_view %slots[%turn] : !norm.local<2xi32, buffers = 2>, i32
    %word = arith.addi %rank, %i : i32
    norm.local_store %word, %slot[%rank] mask %sends peer %rank disjoint counted
        : i32, !norm.local<2xi32>
    norm.local_store %word, %slot[%rank] mask %sends peer %other disjoint counted
        : i32, !norm.local<2xi32>
    // MORE: more.mlir:[[@LINE+1]]:{{[0-9]+}}: this cluster receive waits for 12 bytes, and gets 8
    norm.cluster_receive 8
    // FEWER: fewer.mlir:[[@LINE+1]]:{{[0-9]+}}: {{race on byte|read of unwritten local memory}}
    %both = norm.local_load %slot[%c0] : !norm.local<2xi32> -> vector<2xi32>
    %heard:2 = norm.unpack %both : vector<2xi32>
    %pair = arith.addi %heard#0, %heard#1 : i32
    %next = arith.addi %sum, %pair : i32
    scf.yield %next : i32
  }
  norm.store %total, %y[%rank] : i32, i32
}

norm.entry @gossip "() -> (y: i32[2])" {
  norm.launch @gossip_kernel grid ["2"] arguments ["y"]
}
