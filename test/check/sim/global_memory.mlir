// Each check on global memory fires on a planted fault, with its place, block and thread.

// RUN: not norm-run %s --device sim:sm_90 --function past_end 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PAST-END
llvm.func @past_end_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %i = llvm.add %t, %c1 : i32
  %p = llvm.getelementptr %y[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  // PAST-END: .mlir:[[@LINE+1]]:{{[0-9]+}}: out-of-bounds write of 4 bytes at byte 128 of y, which spans 128 bytes (kernel @past_end_kernel, block (0, 0, 0), thread 31)
  llvm.store %t, %p : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @past_end "() -> (y: i32[32])" {
  norm.launch @past_end_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function before_start 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BEFORE-START
llvm.func @before_start_kernel(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %i = llvm.sub %t, %c1 : i32
  %p = llvm.getelementptr %x[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  // BEFORE-START: .mlir:[[@LINE+1]]:{{[0-9]+}}: out-of-bounds read of 4 bytes at byte -4 of x,
  %v = llvm.load %p : !llvm.ptr<1> -> i32
  llvm.return
}
norm.entry @before_start "(x: i32[32]) -> (y: i32[32])" {
  norm.launch @before_start_kernel grid ["1"] arguments ["x", "y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function gap --strides x=2 2>&1 \
// RUN:   | FileCheck %s --check-prefix=GAP
llvm.func @gap_kernel(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %p = llvm.getelementptr %x[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  // GAP: .mlir:[[@LINE+1]]:{{[0-9]+}}: out-of-bounds read of 4 bytes at byte 4 of x, in a gap between its elements (kernel @gap_kernel, block (0, 0, 0), thread 1)
  %v = llvm.load %p : !llvm.ptr<1> -> i32
  llvm.return
}
norm.entry @gap "(x: i32[32]) -> (y: i32[32])" {
  norm.launch @gap_kernel grid ["1"] arguments ["x", "y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function straddle --strides x=4,1 2>&1 \
// RUN:   | FileCheck %s --check-prefix=STRADDLE
llvm.func @straddle_kernel(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  // STRADDLE: .mlir:[[@LINE+1]]:{{[0-9]+}}: out-of-bounds read of 16 bytes at byte 0 of x, in a gap
  %v = llvm.load %x : !llvm.ptr<1> -> vector<4xi32>
  llvm.return
}
norm.entry @straddle "(x: i32[8, 3]) -> (y: i32[1])" {
  norm.launch @straddle_kernel grid ["1"] arguments ["x", "y"]
}

// An address inside y is still out of bounds for a pointer that came from x.
// RUN: not norm-run %s --device sim:sm_90 --function other_operand 2>&1 \
// RUN:   | FileCheck %s --check-prefix=OTHER-OPERAND
llvm.func @other_operand_kernel(%x: !llvm.ptr<1>, %distance: i64)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %p = llvm.getelementptr %x[%distance] : (!llvm.ptr<1>, i64) -> !llvm.ptr<1>, i8
  // OTHER-OPERAND: .mlir:[[@LINE+1]]:{{[0-9]+}}: out-of-bounds write of 4 bytes at byte {{-?[0-9]+}} of x,
  llvm.store %t, %p : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @other_operand "(x: i32[32]) -> (y: i32[32])" {
  norm.launch @other_operand_kernel grid ["1"] arguments ["x", "y - x"]
}

// RUN: not norm-run %s --device sim:sm_90 --function read_only 2>&1 \
// RUN:   | FileCheck %s --check-prefix=READ-ONLY
llvm.func @read_only_kernel(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %p = llvm.getelementptr %x[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  // READ-ONLY: .mlir:[[@LINE+1]]:{{[0-9]+}}: write to x, which is read-only
  llvm.store %t, %p : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @read_only "(x: i32[32]) -> (y: i32[32])" {
  norm.launch @read_only_kernel grid ["1"] arguments ["x", "y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function wild 2>&1 \
// RUN:   | FileCheck %s --check-prefix=WILD
llvm.func @wild_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %a = llvm.mlir.constant(4096 : i64) : i64
  %p = llvm.inttoptr %a : i64 to !llvm.ptr<1>
  // WILD: .mlir:[[@LINE+1]]:{{[0-9]+}}: out-of-bounds write of 4 bytes at an address that is in no operand
  llvm.store %t, %p : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @wild "() -> (y: i32[32])" {
  norm.launch @wild_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function workspace 2>&1 \
// RUN:   | FileCheck %s --check-prefix=WORKSPACE
llvm.func @workspace_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %p = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  // WORKSPACE: .mlir:[[@LINE+1]]:{{[0-9]+}}: out-of-bounds write of 4 bytes at byte 100 of the workspace, which spans 100 bytes
  llvm.store %t, %p : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @workspace "() -> (y: i32[32])" workspace "100" {
  norm.launch @workspace_kernel grid ["1"] arguments ["workspace"]
}

// RUN: not norm-run %s --device sim:sm_90 --function misaligned --offset x=1 2>&1 \
// RUN:   | FileCheck %s --check-prefix=MISALIGNED
llvm.func @misaligned_kernel(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  // MISALIGNED: .mlir:[[@LINE+1]]:{{[0-9]+}}: misaligned read of 16 bytes, 4 past a multiple of 16
  %v = llvm.load %x {alignment = 16} : !llvm.ptr<1> -> vector<4xi32>
  llvm.return
}
norm.entry @misaligned "(x: i32[32]) -> (y: i32[32])" {
  norm.launch @misaligned_kernel grid ["1"] arguments ["x", "y"]
}

llvm.mlir.global internal constant @table(dense<[5, 6, 7, 8]> : tensor<4xi32>)
    {addr_space = 1 : i32} : !llvm.array<4 x i32>
// RUN: not norm-run %s --device sim:sm_90 --function constant 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CONSTANT
llvm.func @constant_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %table = llvm.mlir.addressof @table : !llvm.ptr<1>
  %p = llvm.getelementptr %table[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  // CONSTANT: .mlir:[[@LINE+1]]:{{[0-9]+}}: out-of-bounds read of 4 bytes at byte 16 of @table, which spans 16 bytes
  %v = llvm.load %p : !llvm.ptr<1> -> i32
  llvm.return
}
norm.entry @constant "() -> (y: i32[32])" {
  norm.launch @constant_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function early_load 2>&1 \
// RUN:   | FileCheck %s --check-prefix=EARLY-LOAD
llvm.func @early_load_kernel(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64, norm.dependent_launch} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %p = llvm.getelementptr %x[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  // EARLY-LOAD: .mlir:[[@LINE+1]]:{{[0-9]+}}: read of x before the grid wait of a dependent launch
  %v = llvm.load %p : !llvm.ptr<1> -> i32
  nvvm.griddepcontrol wait
  llvm.return
}
norm.entry @early_load "(x: i32[32]) -> (y: i32[32])" {
  norm.launch @early_load_kernel grid ["1"] arguments ["x", "y"]
}

// RUN: norm-run %s --device sim:sm_90 --function late_load --input iota --expect '[0:32]'
llvm.func @late_load_kernel(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64, norm.dependent_launch} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %p = llvm.getelementptr %x[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  nvvm.griddepcontrol wait
  %v = llvm.load %p : !llvm.ptr<1> -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @late_load "(x: i32[32]) -> (y: i32[32])" {
  norm.launch @late_load_kernel grid ["1"] arguments ["x", "y"]
}

// Most blocks fault, on several host threads; the first one is reported.
// RUN: not norm-run %s --device sim:sm_90 --function first_block 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FIRST-BLOCK
llvm.func @first_block_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c3000 = llvm.mlir.constant(3000 : i32) : i32
  %b = nvvm.read.ptx.sreg.ctaid.x : i32
  %i = llvm.udiv %b, %c3000 : i32
  %p = llvm.getelementptr %y[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  // FIRST-BLOCK: .mlir:[[@LINE+1]]:{{[0-9]+}}: out-of-bounds read {{.*}} (kernel @first_block_kernel, block (3000, 0, 0), thread 0)
  %v = llvm.load %p : !llvm.ptr<1> -> i32
  llvm.return
}
norm.entry @first_block "() -> (y: i32[1])" {
  norm.launch @first_block_kernel grid ["100000"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function assume 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ASSUME
llvm.func @assume_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c20 = llvm.mlir.constant(20 : i32) : i32
  %below = llvm.icmp "slt" %t, %c20 : i32
  // ASSUME: .mlir:[[@LINE+1]]:{{[0-9]+}}: false assumption: t is below 20 (kernel @assume_kernel, block (0, 0, 0), thread 20)
  llvm.intr.assume %below : i1 {norm.message = "t is below 20"}
  llvm.return
}
norm.entry @assume "() -> (y: i32[32])" {
  norm.launch @assume_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function divide 2>&1 \
// RUN:   | FileCheck %s --check-prefix=DIVIDE
llvm.func @divide_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c7 = llvm.mlir.constant(7 : i32) : i32
  %d = llvm.sub %t, %c7 : i32
  // DIVIDE: .mlir:[[@LINE+1]]:{{[0-9]+}}: integer division by zero (kernel @divide_kernel, block (0, 0, 0), thread 7)
  %q = llvm.sdiv %t, %d : i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %q, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @divide "() -> (y: i32[32])" {
  norm.launch @divide_kernel grid ["1"] arguments ["y"]
}

// RUN: not norm-run %s --device sim:sm_90 --function trap 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TRAP
llvm.func @trap_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  // TRAP: .mlir:[[@LINE+1]]:{{[0-9]+}}: a trap
  llvm.intr.trap
  llvm.return
}
norm.entry @trap "() -> (y: i32[32])" {
  norm.launch @trap_kernel grid ["1"] arguments ["y"]
}

// Two warps race, with atomics, to write a block's result: each of them wins in some block.
// RUN: norm-run %s --device sim:sm_90 --function warp_order --expect '[1,0]'
llvm.func @warp_order_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 64 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %b = nvvm.read.ptx.sreg.ctaid.x : i32
  %c5 = llvm.mlir.constant(5 : i32) : i32
  %warp = llvm.lshr %t, %c5 : i32
  %p = llvm.getelementptr %y[%b] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %warp, %p atomic monotonic {alignment = 4 : i64} : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @warp_order "() -> (y: i32[2])" {
  norm.launch @warp_order_kernel grid ["2"] arguments ["y"]
}
