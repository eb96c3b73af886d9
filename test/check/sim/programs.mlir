// Forms of LLVM IR that the lowering does not emit, but a hand-written kernel may.

// Block arguments that trade places, in a loop that each lane leaves at its own time.
// RUN: norm-run %s --device sim:sm_90 --function swap --expect '[1,2,1,2]'
llvm.func @swap_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 4 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %c2 = llvm.mlir.constant(2 : i32) : i32
  llvm.br ^head(%c0, %c1, %c2 : i32, i32, i32)
^head(%i: i32, %a: i32, %b: i32):
  %next = llvm.add %i, %c1 : i32
  %again = llvm.icmp "slt" %i, %t : i32
  llvm.cond_br %again, ^head(%next, %b, %a : i32, i32, i32), ^end
^end:
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %a, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @swap "() -> (y: i32[4])" {
  norm.launch @swap_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:sm_90 --function switch --expect '[0,7,2,9]'
llvm.func @switch_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 4 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c7 = llvm.mlir.constant(7 : i32) : i32
  %c9 = llvm.mlir.constant(9 : i32) : i32
  llvm.switch %t : i32, ^end(%t : i32) [
    1: ^end(%c7 : i32),
    3: ^end(%c9 : i32)
  ]
^end(%v: i32):
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @switch "() -> (y: i32[4])" {
  norm.launch @switch_kernel grid ["1"] arguments ["y"]
}

llvm.func @square(%a: i32) -> i32 {
  %v = llvm.mul %a, %a : i32
  llvm.return %v : i32
}
// RUN: norm-run %s --device sim:sm_90 --function call --expect '[0,1,4,9]'
llvm.func @call_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 4 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %v = llvm.call @square(%t) : (i32) -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @call "() -> (y: i32[4])" {
  norm.launch @call_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:sm_90 --function private --expect '[0:4]'
llvm.func @private_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 4 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c4 = llvm.mlir.constant(4 : i32) : i32
  %array = llvm.alloca %c4 x i32 : (i32) -> !llvm.ptr
  %p = llvm.getelementptr %array[%t] : (!llvm.ptr, i32) -> !llvm.ptr, i32
  llvm.store %t, %p : i32, !llvm.ptr
  %v = llvm.load %p : !llvm.ptr -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @private "() -> (y: i32[4])" {
  norm.launch @private_kernel grid ["1"] arguments ["y"]
}

llvm.mlir.global internal @buffer() {addr_space = 3 : i32, alignment = 16} : !llvm.array<64 x i32>
// RUN: norm-run %s --device sim:sm_90 --function generic --expect '[0:4]'
llvm.func @generic_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 4 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %any = llvm.addrspacecast %buffer : !llvm.ptr<3> to !llvm.ptr
  %p = llvm.getelementptr %any[%t] : (!llvm.ptr, i32) -> !llvm.ptr, i32
  llvm.store %t, %p : i32, !llvm.ptr
  %q = llvm.getelementptr %buffer[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  %v = llvm.load %q : !llvm.ptr<3> -> i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @generic "() -> (y: i32[4])" {
  norm.launch @generic_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:sm_90 --function index --expect '[5,6,7,8]'
llvm.func @index_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 4 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %four = llvm.mlir.constant(dense<[5, 6, 7, 8]> : vector<4xi32>) : vector<4xi32>
  %v = llvm.extractelement %four[%t : i32] : vector<4xi32>
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @index "() -> (y: i32[4])" {
  norm.launch @index_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:sm_90 --function atomic --expect '[0:32]'
llvm.func @atomic_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %c0 = llvm.mlir.constant(0 : i32) : i32
  %c1 = llvm.mlir.constant(1 : i32) : i32
  %buffer = llvm.mlir.addressof @buffer : !llvm.ptr<3>
  %first = llvm.icmp "eq" %t, %c0 : i32
  llvm.cond_br %first, ^then, ^end
^then:
  llvm.store %c0, %buffer : i32, !llvm.ptr<3>
  llvm.br ^end
^end:
  nvvm.barrier0
  %ticket = llvm.atomicrmw add %buffer, %c1 monotonic : !llvm.ptr<3>, i32
  %out = llvm.getelementptr %y[%ticket] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %ticket, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @atomic "() -> (y: i32[32])" {
  norm.launch @atomic_kernel grid ["1"] arguments ["y"]
}

// RUN: norm-run %s --device sim:sm_90 --function wide_product --expect '[0,-1,-1,-2]'
llvm.func @wide_product_kernel(%y: !llvm.ptr<1>)
    attributes {nvvm.kernel, norm.threads = 4 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %big = llvm.mlir.constant(-9223372036854775807 : i128) : i128
  %c64 = llvm.mlir.constant(64 : i128) : i128
  %wide = llvm.sext %t : i32 to i128
  %product = llvm.mul %wide, %big : i128
  %high = llvm.lshr %product, %c64 : i128
  %v = llvm.trunc %high : i128 to i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @wide_product "() -> (y: i32[4])" {
  norm.launch @wide_product_kernel grid ["1"] arguments ["y"]
}
