// Blocks of a cluster, each other's local memory, and the barrier between them.

llvm.mlir.global internal @buffer() {addr_space = 3 : i32, alignment = 16} : !llvm.array<64 x i32>

// RUN: norm-run %s --device sim:sm_90 --function exchange --expect '[[1*32],[0*32]]'
llvm.func @exchange_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64, norm.cluster = 2 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
  %next = llvm.xor %rank, %c1 : i32
  %remote = nvvm.mapa %mine, %next : !llvm.ptr<3> -> !llvm.ptr<7>
  nvvm.cluster.arrive.relaxed
  nvvm.cluster.wait
  llvm.store %rank, %remote : i32, !llvm.ptr<7>
  nvvm.cluster.arrive {aligned}
  nvvm.cluster.wait {aligned}
  %v = llvm.load %mine : !llvm.ptr<3> -> i32
  %row = llvm.getelementptr %y[%rank] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, !llvm.array<32 x i32>
  %out = llvm.getelementptr %row[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @exchange "() -> (y: i32[2, 32])" {
  norm.launch @exchange_kernel grid ["2"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function not_started 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NOT-STARTED
llvm.func @not_started_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64, norm.cluster = 2 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
  %next = llvm.xor %rank, %c1 : i32
  %remote = nvvm.mapa %mine, %next : !llvm.ptr<3> -> !llvm.ptr<7>
  // NOT-STARTED: .mlir:[[@LINE+1]]:{{[0-9]+}}: access to the local memory of cluster rank 1, which may not have started
  llvm.store %t, %remote : i32, !llvm.ptr<7>
  nvvm.cluster.arrive {aligned}
  nvvm.cluster.wait {aligned}
  llvm.return
}
norm.entry @not_started "() -> (y: i32[32])" {
  norm.launch @not_started_kernel grid ["2"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function exited 2>&1 \
// RUN:   | FileCheck %s --check-prefix=EXITED
llvm.func @exited_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64, norm.cluster = 2 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
  %next = llvm.xor %rank, %c1 : i32
  %remote = nvvm.mapa %mine, %next : !llvm.ptr<3> -> !llvm.ptr<7>
  nvvm.cluster.arrive {aligned}
  nvvm.cluster.wait {aligned}
  // EXITED: .mlir:[[@LINE+1]]:{{[0-9]+}}: access to the local memory of cluster rank 0, which may have exited{{.*}} (kernel @exited_kernel, block (1, 0, 0), thread 0)
  llvm.store %t, %remote : i32, !llvm.ptr<7>
  llvm.return
}
norm.entry @exited "() -> (y: i32[32])" {
  norm.launch @exited_kernel grid ["2"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function not_published 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NOT-PUBLISHED
llvm.func @not_published_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64, norm.cluster = 2 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
  %next = llvm.xor %rank, %c1 : i32
  %remote = nvvm.mapa %mine, %next : !llvm.ptr<3> -> !llvm.ptr<7>
  nvvm.cluster.arrive {aligned}
  nvvm.cluster.wait {aligned}
  llvm.store %t, %remote : i32, !llvm.ptr<7>
  nvvm.cluster.arrive.relaxed
  nvvm.cluster.wait
  // NOT-PUBLISHED: .mlir:[[@LINE+1]]:{{[0-9]+}}: race on byte 0 {{.*}} this read from the write by thread 0 of cluster rank
  %v = llvm.load %mine : !llvm.ptr<3> -> i32
  llvm.return
}
norm.entry @not_published "() -> (y: i32[32])" {
  norm.launch @not_published_kernel grid ["2"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function no_such_rank 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NO-SUCH-RANK
llvm.func @no_such_rank_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64, norm.cluster = 2 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %mine = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %c2 = llvm.mlir.constant(2 : i32) : i32
  %remote = nvvm.mapa %mine, %c2 : !llvm.ptr<3> -> !llvm.ptr<7>
  nvvm.cluster.arrive {aligned}
  nvvm.cluster.wait {aligned}
  // NO-SUCH-RANK: .mlir:[[@LINE+1]]:{{[0-9]+}}: access to cluster rank 2 in a cluster of 2 blocks
  llvm.store %t, %remote : i32, !llvm.ptr<7>
  llvm.return
}
norm.entry @no_such_rank "() -> (y: i32[32])" {
  norm.launch @no_such_rank_kernel grid ["2"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function no_arrive 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NO-ARRIVE
llvm.func @no_arrive_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64, norm.cluster = 2 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  // NO-ARRIVE: .mlir:[[@LINE+1]]:{{[0-9]+}}: a cluster wait with no arrive
  nvvm.cluster.wait
  llvm.return
}
norm.entry @no_arrive "() -> (y: i32[32])" {
  norm.launch @no_arrive_kernel grid ["2"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function two_arrives 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TWO-ARRIVES
llvm.func @two_arrives_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64, norm.cluster = 2 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  nvvm.cluster.arrive
  // TWO-ARRIVES: .mlir:[[@LINE+1]]:{{[0-9]+}}: a second cluster arrive with no wait
  nvvm.cluster.arrive
  llvm.return
}
norm.entry @two_arrives "() -> (y: i32[32])" {
  norm.launch @two_arrives_kernel grid ["2"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function missing_block 2>&1 \
// RUN:   | FileCheck %s --check-prefix=MISSING-BLOCK
llvm.func @missing_block_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64, norm.cluster = 2 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
  %first = llvm.icmp "eq" %rank, %c0 : i32
  llvm.cond_br %first, ^then, ^end
^then:
  nvvm.cluster.arrive
  // MISSING-BLOCK: .mlir:[[@LINE+1]]:{{[0-9]+}}: a thread never reaches the arrive for this cluster wait: it has exited{{.*}} (kernel @missing_block_kernel, block (1, 0, 0), thread 0)
  nvvm.cluster.wait
  llvm.br ^end
^end:
  llvm.return
}
norm.entry @missing_block "() -> (y: i32[32])" {
  norm.launch @missing_block_kernel grid ["2"] arguments ["y"]
}
