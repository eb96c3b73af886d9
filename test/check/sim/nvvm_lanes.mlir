// Barriers, votes and shuffles in the nvvm form.

// RUN: not norm-run %s --device sim:sm_90 --function barrier_lane 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BARRIER-LANE
llvm.func @barrier_lane_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c20 = llvm.mlir.constant(20 : i32) : i32
  %low = llvm.icmp "slt" %t, %c20 : i32
  llvm.cond_br %low, ^then, ^end
^then:
  // BARRIER-LANE: .mlir:[[@LINE+1]]:{{[0-9]+}}: a thread never reaches this barrier (kernel @barrier_lane_kernel, block (0, 0, 0), thread 20)
  nvvm.barrier0
  llvm.br ^end
^end:
  llvm.return
}
norm.entry @barrier_lane "() -> (y: i32[32])" {
  norm.launch @barrier_lane_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function barrier_warp 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BARRIER-WARP
llvm.func @barrier_warp_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 64 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c32 = llvm.mlir.constant(32 : i32) : i32
  %low = llvm.icmp "slt" %t, %c32 : i32
  llvm.cond_br %low, ^then, ^end
^then:
  // BARRIER-WARP: .mlir:[[@LINE+1]]:{{[0-9]+}}: a thread never reaches this barrier: it has exited{{.*}} (kernel @barrier_warp_kernel, block (0, 0, 0), thread 32)
  nvvm.barrier0
  llvm.br ^end
^end:
  llvm.return
}
norm.entry @barrier_warp "() -> (y: i32[64])" {
  norm.launch @barrier_warp_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function barrier_other 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BARRIER-OTHER
llvm.func @barrier_other_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 64 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c32 = llvm.mlir.constant(32 : i32) : i32
  %low = llvm.icmp "slt" %t, %c32 : i32
  llvm.cond_br %low, ^then, ^end
^then:
  // BARRIER-OTHER: .mlir:[[@LINE+1]]:{{[0-9]+}}: a thread never reaches this barrier: it waits at {{.*}}.mlir:[[@LINE+4]]
  nvvm.barrier0
  llvm.br ^end
^end:
  nvvm.barrier0
  llvm.return
}
norm.entry @barrier_other "() -> (y: i32[64])" {
  norm.launch @barrier_other_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function vote_missing 2>&1 \
// RUN:   | FileCheck %s --check-prefix=VOTE-MISSING
llvm.func @vote_missing_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %true = llvm.mlir.constant(true) : i1
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %c16 = llvm.mlir.constant(16 : i32) : i32
  %low = llvm.icmp "slt" %t, %c16 : i32
  llvm.cond_br %low, ^then, ^end
^then:
  // VOTE-MISSING: .mlir:[[@LINE+1]]:{{[0-9]+}}: a lane in the mask 0xffffffff never reaches this vote (kernel @vote_missing_kernel, block (0, 0, 0), thread 16)
  %v = nvvm.vote.sync ballot %m1, %true -> i32
  llvm.br ^end
^end:
  llvm.return
}
norm.entry @vote_missing "() -> (y: i32[32])" {
  norm.launch @vote_missing_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function vote_outside 2>&1 \
// RUN:   | FileCheck %s --check-prefix=VOTE-OUTSIDE
llvm.func @vote_outside_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %true = llvm.mlir.constant(true) : i1
  %c255 = llvm.mlir.constant(255 : i32) : i32
  // VOTE-OUTSIDE: .mlir:[[@LINE+1]]:{{[0-9]+}}: a lane runs a vote whose mask 0x000000ff leaves it out (kernel @vote_outside_kernel, block (0, 0, 0), thread 8)
  %v = nvvm.vote.sync ballot %c255, %true -> i32
  llvm.return
}
norm.entry @vote_outside "() -> (y: i32[32])" {
  norm.launch @vote_outside_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function vote_masks 2>&1 \
// RUN:   | FileCheck %s --check-prefix=VOTE-MASKS
llvm.func @vote_masks_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 2 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %true = llvm.mlir.constant(true) : i1
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %mask = llvm.sub %c3, %t : i32
  // VOTE-MASKS: .mlir:[[@LINE+1]]:{{[0-9]+}}: lanes of one vote give different masks, 0x00000003 and 0x00000002
  %v = nvvm.vote.sync ballot %mask, %true -> i32
  llvm.return
}
norm.entry @vote_masks "() -> (y: i32[2])" {
  norm.launch @vote_masks_kernel grid ["1"] arguments ["y"]
}

// Two masks vote at once, and the absent lanes of a partial warp do not count.
// RUN: norm-run %s --device sim:sm_90 --function vote_halves --expect '[0xaaaa*16,0xaa0000*8]'
llvm.func @vote_halves_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 24 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c16 = llvm.mlir.constant(16 : i32) : i32
  %c65535 = llvm.mlir.constant(65535 : i32) : i32
  %half = llvm.and %t, %c16 : i32
  %mask = llvm.shl %c65535, %half : i32
  %odd = llvm.trunc %t : i32 to i1
  %v = nvvm.vote.sync ballot %mask, %odd -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @vote_halves "() -> (y: i32[24])" {
  norm.launch @vote_halves_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:sm_90 --function butterfly --expect '[8:16,0:8,24:32,16:24]'
llvm.func @butterfly_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %c8 = llvm.mlir.constant(8 : i32) : i32
  %c31 = llvm.mlir.constant(31 : i32) : i32
  %v = nvvm.shfl.sync bfly %m1, %t, %c8, %c31 : i32 -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @butterfly "() -> (y: i32[32])" {
  norm.launch @butterfly_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:sm_90 --function up --expect '[0,1,0:30]'
llvm.func @up_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %c2 = llvm.mlir.constant(2 : i32) : i32
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %v = nvvm.shfl.sync up %m1, %t, %c2, %c0 : i32 -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @up "() -> (y: i32[32])" {
  norm.launch @up_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:sm_90 --function down --expect '[2:32,30,31]'
llvm.func @down_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %c2 = llvm.mlir.constant(2 : i32) : i32
  %c31 = llvm.mlir.constant(31 : i32) : i32
  %v = nvvm.shfl.sync down %m1, %t, %c2, %c31 : i32 -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @down "() -> (y: i32[32])" {
  norm.launch @down_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:sm_90 --function segments --expect '[3*16,19*16]'
llvm.func @segments_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %c4127 = llvm.mlir.constant(4127 : i32) : i32
  %v = nvvm.shfl.sync idx %m1, %t, %c3, %c4127 : i32 -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @segments "() -> (y: i32[32])" {
  norm.launch @segments_kernel grid ["1"] arguments ["y"]
}

// What the hardware leaves undefined is a value that no test passes with by luck.
// RUN: norm-run %s --device sim:sm_90 --function absent_source --expect '0x7ff97ff9'
llvm.func @absent_source_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 8 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %c16 = llvm.mlir.constant(16 : i32) : i32
  %c31 = llvm.mlir.constant(31 : i32) : i32
  %v = nvvm.shfl.sync bfly %m1, %t, %c16, %c31 : i32 -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @absent_source "() -> (y: i32[8])" {
  norm.launch @absent_source_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:sm_90 --function reduce --expect '496'
llvm.func @reduce_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %v = nvvm.redux.sync add %t, %m1 : i32 -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @reduce "() -> (y: i32[32])" {
  norm.launch @reduce_kernel grid ["1"] arguments ["y"]
}
