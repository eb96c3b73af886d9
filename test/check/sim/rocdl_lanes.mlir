// Ops of the rocdl form carry no mask: they see the lanes that arrive together.

// RUN: norm-run %s --device sim:gfx942 --function branch --expect '[7*3,0xf8*5]'
// RUN: norm-run %s --device sim:gfx1100 --function branch --expect '[7*3,0xf8*5]'
llvm.func @branch_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 8 : i64} {
  %t = rocdl.workitem.id.x : i32
  %true = llvm.mlir.constant(true) : i1
  %c3 = llvm.mlir.constant(3 : i32) : i32
  %low = llvm.icmp "slt" %t, %c3 : i32
  llvm.cond_br %low, ^then, ^else
^then:
  %a = rocdl.ballot %true : i64
  llvm.br ^end(%a : i64)
^else:
  %b = rocdl.ballot %true : i64
  llvm.br ^end(%b : i64)
^end(%v: i64):
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i64
  llvm.store %v, %out : i64, !llvm.ptr<1>
  llvm.return
}
norm.entry @branch "() -> (y: i64[8])" {
  norm.launch @branch_kernel grid ["1"] arguments ["y"]
}

// Lane t leaves after t rounds, whose ballots are 14, 12 and 8; all four then give 15.
// RUN: norm-run %s --device sim:gfx942 --function loop --expect '[15,29,41,49]'
// RUN: norm-run %s --device sim:gfx1100 --function loop --expect '[15,29,41,49]'
llvm.func @loop_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 4 : i64} {
  %t = rocdl.workitem.id.x : i32
  %true = llvm.mlir.constant(true) : i1
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %none = llvm.mlir.constant(0 : i64) : i64
  llvm.br ^head(%c0, %none : i32, i64)
^head(%i: i32, %sum: i64):
  %done = llvm.icmp "sge" %i, %t : i32
  llvm.cond_br %done, ^exit, ^body
^exit:
  %all = rocdl.ballot %true : i64
  %v = llvm.add %sum, %all : i64
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i64
  llvm.store %v, %out : i64, !llvm.ptr<1>
  llvm.br ^end
^body:
  %some = rocdl.ballot %true : i64
  %more = llvm.add %sum, %some : i64
  %next = llvm.add %i, %c1 : i32
  llvm.br ^head(%next, %more : i32, i64)
^end:
  llvm.return
}
norm.entry @loop "() -> (y: i64[4])" {
  norm.launch @loop_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:gfx942 --function top_lane --expect '-9223372036854775808'
llvm.func @top_lane_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 64 : i64} {
  %t = rocdl.workitem.id.x : i32
  %c63 = llvm.mlir.constant(63 : i32) : i32
  %top = llvm.icmp "eq" %t, %c63 : i32
  %v = rocdl.ballot %top : i64
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i64
  llvm.store %v, %out : i64, !llvm.ptr<1>
  llvm.return
}
norm.entry @top_lane "() -> (y: i64[64])" {
  norm.launch @top_lane_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:gfx1100 --function bpermute --expect '[0:32,32:64]'
// RUN: norm-run %s --device sim:gfx942 --function bpermute --expect '[32:64,0:32]'
llvm.func @bpermute_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 64 : i64} {
  %t = rocdl.workitem.id.x : i32
  %c2 = llvm.mlir.constant(2 : i32) : i32
  %c32 = llvm.mlir.constant(32 : i32) : i32
  %u = llvm.xor %t, %c32 : i32
  %address = llvm.shl %u, %c2 : i32
  %v = rocdl.ds_bpermute %address, %t : (i32, i32) -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @bpermute "() -> (y: i32[64])" {
  norm.launch @bpermute_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:gfx942 --function swizzle --expect '[16:32,0:16,48:64,32:48]'
llvm.func @swizzle_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 64 : i64} {
  %t = rocdl.workitem.id.x : i32
  %c16415 = llvm.mlir.constant(16415 : i32) : i32
  %v = rocdl.ds_swizzle %t, %c16415 : (i32, i32) -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @swizzle "() -> (y: i32[64])" {
  norm.launch @swizzle_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:gfx942 --function read_lane --expect '37'
llvm.func @read_lane_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 64 : i64} {
  %t = rocdl.workitem.id.x : i32
  %c37 = llvm.mlir.constant(37 : i32) : i32
  %v = rocdl.readlane %t, %c37 : (i32, i32) -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @read_lane "() -> (y: i32[64])" {
  norm.launch @read_lane_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:gfx942 --function quad --expect '[3,2,1,0,7,6,5,4]'
llvm.func @quad_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 8 : i64} {
  %t = rocdl.workitem.id.x : i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %v = rocdl.update.dpp %m1, %t with 27, 15, 15, true : i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @quad "() -> (y: i32[8])" {
  norm.launch @quad_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:gfx942 --function row_shift --expect '[0,0:15,0,16:31]'
// RUN: norm-run %s --device sim:gfx1100 --function row_shift --expect '[0,0:15,0,16:31]'
llvm.func @row_shift_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 32 : i64} {
  %t = rocdl.workitem.id.x : i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %v = rocdl.update.dpp %m1, %t with 273, 15, 15, true : i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @row_shift "() -> (y: i32[32])" {
  norm.launch @row_shift_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:gfx942 --function row_shift_keeps --expect '[1:16,-1,17:32,-1]'
llvm.func @row_shift_keeps_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 32 : i64} {
  %t = rocdl.workitem.id.x : i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %v = rocdl.update.dpp %m1, %t with 257, 15, 15, false : i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @row_shift_keeps "() -> (y: i32[32])" {
  norm.launch @row_shift_keeps_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:gfx942 --function row_rotate --expect '[12:16,0:12,28:32,16:28]'
llvm.func @row_rotate_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 32 : i64} {
  %t = rocdl.workitem.id.x : i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %v = rocdl.update.dpp %m1, %t with 292, 15, 15, true : i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @row_rotate "() -> (y: i32[32])" {
  norm.launch @row_rotate_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:gfx942 --function barrier 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BARRIER
llvm.func @barrier_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 64 : i64} {
  %t = rocdl.workitem.id.x : i32
  %c40 = llvm.mlir.constant(40 : i32) : i32
  %low = llvm.icmp "slt" %t, %c40 : i32
  llvm.cond_br %low, ^then, ^end
^then:
  // BARRIER: .mlir:[[@LINE+1]]:{{[0-9]+}}: a thread never reaches this barrier (kernel @barrier_kernel, block (0, 0, 0), thread 40)
  rocdl.barrier
  llvm.br ^end
^end:
  llvm.return
}
norm.entry @barrier "() -> (y: i32[64])" {
  norm.launch @barrier_kernel grid ["1"] arguments ["y"]
}

// Odd lanes skip the rest of the first round, and all four start the second together.
// RUN: norm-run %s --device sim:gfx942 --function continue --expect '15'
llvm.func @continue_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 4 : i64} {
  %t = rocdl.workitem.id.x : i32
  %true = llvm.mlir.constant(true) : i1
  %false = llvm.mlir.constant(false) : i1
  %odd = llvm.trunc %t : i32 to i1
  llvm.br ^head(%false : i1)
^head(%second: i1):
  %v = rocdl.ballot %true : i64
  llvm.cond_br %second, ^end, ^body
^body:
  llvm.cond_br %odd, ^head(%true : i1), ^rest
^rest:
  llvm.br ^head(%true : i1)
^end:
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i64
  llvm.store %v, %out : i64, !llvm.ptr<1>
  llvm.return
}
norm.entry @continue "() -> (y: i64[4])" {
  norm.launch @continue_kernel grid ["1"] arguments ["y"]
}
