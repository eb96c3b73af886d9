// What would make LLVM abort, or make wrong code, is an error with its place.

// RUN: split-file %s %t
// RUN: not norm-opt %t/too_old.mlir --target=sm_80 --emit=ptx 2>&1 | FileCheck %t/too_old.mlir
// RUN: not norm-opt %t/other_vendor.mlir --target=gfx942 --emit=amdgcn 2>&1 | FileCheck %t/other_vendor.mlir
// RUN: not norm-opt %t/other_kernel.mlir --target=gfx942 --emit=amdgcn 2>&1 | FileCheck %t/other_kernel.mlir
// RUN: not norm-opt %t/library_math.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/library_math.mlir
// RUN: not norm-opt %t/no_intrinsic.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/no_intrinsic.mlir
// RUN: not norm-opt %t/foreign_type.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/foreign_type.mlir
// RUN: not norm-opt %t/foreign_member.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/foreign_member.mlir
// RUN: not norm-opt %t/undefined.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/undefined.mlir
// RUN: not norm-opt %t/recursion.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/recursion.mlir
// RUN: not norm-opt %t/indirect.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/indirect.mlir
// RUN: not norm-opt %t/code_address.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/code_address.mlir
// RUN: not norm-opt %t/assembly.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/assembly.mlir
// RUN: not norm-opt %t/ballot.mlir --target=gfx942 --emit=amdgcn 2>&1 | FileCheck %t/ballot.mlir
// RUN: not norm-opt %t/dpp.mlir --target=gfx1100 --emit=amdgcn 2>&1 | FileCheck %t/dpp.mlir
// RUN: not norm-opt %t/type.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/type.mlir
// RUN: not norm-opt %t/wide.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/wide.mlir
// RUN: not norm-opt %t/remainder.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/remainder.mlir
// RUN: not norm-opt %t/cast.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/cast.mlir
// RUN: not norm-opt %t/constant_store.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/constant_store.mlir
// RUN: not norm-opt %t/packed.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/packed.mlir
// RUN: not norm-opt %t/scope.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/scope.mlir
// RUN: not norm-opt %t/atomic.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/atomic.mlir
// RUN: not norm-opt %t/alloca.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/alloca.mlir
// RUN: not norm-opt %t/global.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/global.mlir
// RUN: not norm-opt %t/parameter.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/parameter.mlir
// RUN: not norm-opt %t/threads.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/threads.mlir
// RUN: not norm-opt %t/geometry.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/geometry.mlir
// RUN: not norm-opt %t/cluster.mlir --target=sm_80 --emit=ptx 2>&1 | FileCheck %t/cluster.mlir
// RUN: not norm-opt %t/dependent.mlir --target=sm_80 --emit=ptx 2>&1 | FileCheck %t/dependent.mlir
// RUN: not norm-opt %t/local.mlir --target=sm_90 --emit=ptx 2>&1 | FileCheck %t/local.mlir

//--- too_old.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  // CHECK: too_old.mlir:[[@LINE+1]]:{{[0-9]+}}: error: sm_80 has no llvm.nvvm.barrier.cluster.arrive
  nvvm.cluster.arrive
  llvm.return
}

//--- other_vendor.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {rocdl.kernel, norm.threads = 32} {
  // CHECK: other_vendor.mlir:[[@LINE+1]]:{{[0-9]+}}: error: 'nvvm.barrier0' cannot be compiled for gfx942
  nvvm.barrier0
  llvm.return
}

//--- other_kernel.mlir
// CHECK: other_kernel.mlir:[[@LINE+1]]:{{[0-9]+}}: error: @k is not a kernel for gfx942
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  llvm.return
}

//--- library_math.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  %a = llvm.load %p : !llvm.ptr<1> -> f32
  // CHECK: library_math.mlir:[[@LINE+1]]:{{[0-9]+}}: error: the intrinsic llvm.exp.f32 is not supported
  %b = llvm.intr.exp(%a) : (f32) -> f32
  llvm.return
}

//--- no_intrinsic.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  // CHECK: no_intrinsic.mlir:[[@LINE+1]]:{{[0-9]+}}: error: could not find LLVM intrinsic
  llvm.call_intrinsic "llvm.nothing"() : () -> ()
  llvm.return
}

//--- foreign_type.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  // CHECK: :[[@LINE+1]]:{{[0-9]+}}: error: 'llvm.getelementptr' names the type f8E4M3FN, which LLVM lacks
  %q = llvm.getelementptr %p[1] : (!llvm.ptr<1>) -> !llvm.ptr<1>, f8E4M3FN
  llvm.store %q, %p : !llvm.ptr<1>, !llvm.ptr<1>
  llvm.return
}

//--- foreign_member.mlir
// CHECK: :[[@LINE+1]]:{{[0-9]+}}: error: 'llvm.mlir.global' names the type !llvm.array<4 x index>
llvm.mlir.global internal @buffer() {addr_space = 3 : i32} : !llvm.array<4 x index>
llvm.func @k() attributes {nvvm.kernel, norm.threads = 32} {
  llvm.return
}

//--- undefined.mlir
llvm.func @sinf()
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  // CHECK: undefined.mlir:[[@LINE+1]]:{{[0-9]+}}: error: @sinf is not defined
  llvm.call @sinf() : () -> ()
  llvm.return
}

//--- recursion.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  // CHECK: recursion.mlir:[[@LINE+1]]:{{[0-9]+}}: error: the call of @k cannot be inlined
  llvm.call @k(%p) : (!llvm.ptr<1>) -> ()
  llvm.return
}

//--- indirect.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  %a = llvm.load %p : !llvm.ptr<1> -> !llvm.ptr
  // CHECK: indirect.mlir:[[@LINE+1]]:{{[0-9]+}}: error: a kernel cannot call through a pointer
  llvm.call %a() : !llvm.ptr, () -> ()
  llvm.return
}

//--- code_address.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  %a = llvm.mlir.addressof @k : !llvm.ptr
  // CHECK: code_address.mlir:[[@LINE+1]]:{{[0-9]+}}: error: a kernel cannot take the address of code
  llvm.store %a, %p : !llvm.ptr, !llvm.ptr<1>
  llvm.return
}

//--- assembly.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  // CHECK: assembly.mlir:[[@LINE+1]]:{{[0-9]+}}: error: inline assembly must be empty
  llvm.inline_asm "trap;", "" : () -> ()
  llvm.return
}

//--- ballot.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {rocdl.kernel, norm.threads = 32} {
  %a = llvm.load %p : !llvm.ptr<1> -> i1
  // CHECK: ballot.mlir:[[@LINE+1]]:{{[0-9]+}}: error: gfx942 has no llvm.amdgcn.ballot.i32 with these types
  %b = rocdl.ballot %a : i32
  llvm.return
}

//--- dpp.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {rocdl.kernel, norm.threads = 32} {
  %a = llvm.load %p : !llvm.ptr<1> -> i32
  // CHECK: dpp.mlir:[[@LINE+1]]:{{[0-9]+}}: error: gfx1100 has no llvm.amdgcn.update.dpp.i32 with these
  %b = rocdl.update.dpp %a, %a with 322, 15, 15, true : i32
  llvm.return
}

//--- type.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  // CHECK: type.mlir:[[@LINE+1]]:{{[0-9]+}}: error: sm_90 does not support this op on fp128
  %a = llvm.load %p : !llvm.ptr<1> -> f128
  llvm.return
}

//--- wide.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  %a = llvm.load %p : !llvm.ptr<1> -> i128
  // CHECK: wide.mlir:[[@LINE+1]]:{{[0-9]+}}: error: sm_90 does not support this op on i128
  %b = llvm.udiv %a, %a : i128
  llvm.return
}

//--- remainder.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  %a = llvm.load %p : !llvm.ptr<1> -> f32
  // CHECK: remainder.mlir:[[@LINE+1]]:{{[0-9]+}}: error: llvm.frem is not exact
  %b = llvm.frem %a, %a : f32
  llvm.return
}

//--- cast.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  // CHECK: cast.mlir:[[@LINE+1]]:{{[0-9]+}}: error: no pointer can be cast from address space 1 to 3
  %a = llvm.addrspacecast %p : !llvm.ptr<1> to !llvm.ptr<3>
  llvm.return
}

//--- constant_store.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  %a = llvm.load %p : !llvm.ptr<1> -> !llvm.ptr<4>
  // CHECK: constant_store.mlir:[[@LINE+1]]:{{[0-9]+}}: error: a store to constant memory
  llvm.store %a, %a : !llvm.ptr<4>, !llvm.ptr<4>
  llvm.return
}

//--- packed.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  // CHECK: packed.mlir:[[@LINE+1]]:{{[0-9]+}}: error: an access moves a scalar, or a vector of
  %a = llvm.load %p : !llvm.ptr<1> -> vector<2xi1>
  llvm.return
}

//--- scope.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  // CHECK: scope.mlir:[[@LINE+1]]:{{[0-9]+}}: error: sm_90 has no such synchronization scope
  llvm.fence syncscope("agent") release
  llvm.return
}

//--- atomic.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  %a = llvm.load %p : !llvm.ptr<1> -> i8
  // CHECK: atomic.mlir:[[@LINE+1]]:{{[0-9]+}}: error: atomics need an aligned number
  %b = llvm.atomicrmw add %p, %a monotonic : !llvm.ptr<1>, i8
  llvm.return
}

//--- alloca.mlir
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  %a = llvm.load %p : !llvm.ptr<1> -> i32
  // CHECK: alloca.mlir:[[@LINE+1]]:{{[0-9]+}}: error: an alloca must be in the entry block
  %b = llvm.alloca %a x i32 : (i32) -> !llvm.ptr
  llvm.return
}

//--- global.mlir
// CHECK: global.mlir:[[@LINE+1]]:{{[0-9]+}}: error: @g must be local memory with no initial value, or constant
llvm.mlir.global @g(1 : i32) {addr_space = 3 : i32} : i32
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  llvm.return
}

//--- parameter.mlir
// CHECK: parameter.mlir:[[@LINE+1]]:{{[0-9]+}}: error: parameter 0 of @k is not a global pointer or a number
llvm.func @k(%v: vector<4xf32>) attributes {nvvm.kernel, norm.threads = 32} {
  llvm.return
}

//--- threads.mlir
// CHECK: threads.mlir:[[@LINE+1]]:{{[0-9]+}}: error: kernel @k needs a norm.threads attribute from 1 to 1024
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 1025} {
  llvm.return
}

//--- geometry.mlir
// CHECK: geometry.mlir:[[@LINE+1]]:{{[0-9]+}}: error: the nvvm and norm attributes of @k give different geometries
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32, nvvm.reqntid = array<i32: 64>} {
  llvm.return
}

//--- cluster.mlir
// CHECK: cluster.mlir:[[@LINE+1]]:{{[0-9]+}}: error: kernel @k has clusters of 2 blocks, but sm_80 allows 1
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32, norm.cluster = 2} {
  llvm.return
}

//--- dependent.mlir
// CHECK: dependent.mlir:[[@LINE+1]]:{{[0-9]+}}: error: sm_80 has no dependent launch
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32, norm.dependent_launch} {
  llvm.return
}

//--- local.mlir
llvm.mlir.global internal @g() {addr_space = 3 : i32} : !llvm.array<65536 x i8>
// CHECK: local.mlir:[[@LINE+1]]:{{[0-9]+}}: error: kernel @k has 65536 static and 0 dynamic bytes of local memory, but sm_90 allows 49152
llvm.func @k(%p: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32} {
  %a = llvm.mlir.addressof @g : !llvm.ptr<3>
  llvm.store %p, %a : !llvm.ptr<1>, !llvm.ptr<3>
  llvm.return
}
