// A report of a race on local memory has both accesses, each with its line and its thread.

// RUN: not norm-run %s --device sim:sm_90 --function promise 2>&1 | FileCheck %s --check-prefix=PROMISE
norm.entry @promise "() -> (y: i32[1])" {
  norm.launch @false_promise grid ["1"] arguments ["y"]
}
func.func private @put(%b: !norm.local<64xi32>, %at: i32) {
  norm.local_store %at, %b[%at] disjoint : i32, !norm.local<64xi32>
  return
}
norm.kernel @false_promise(%y: !norm.ptr<i32>) threads 64 {
  %b = norm.local_alloc : !norm.local<64xi32>
  %t = norm.thread_id : i32
  %one = arith.constant 1 : i32
  %other = arith.xori %t, %one : i32
  func.call @put(%b, %t) : (!norm.local<64xi32>, i32) -> ()
  // PROMISE: .mlir:[[@LINE+1]]:3: race on byte 4 of local memory: no barrier separates this write from the write by thread 1 at {{.*}}.mlir:[[@LINE-9]]:3 (kernel @false_promise, block (0, 0, 0), thread 0)
  norm.local_store %t, %b[%other] disjoint : i32, !norm.local<64xi32>
}

// RUN: not norm-run %s --device sim:sm_90 --function update 2>&1 | FileCheck %s --check-prefix=UPDATE
norm.entry @update "() -> (y: i32[1])" {
  norm.launch @read_during_update grid ["1"] arguments ["y"]
}
llvm.mlir.global internal @word() {addr_space = 3 : i32, alignment = 16} : !llvm.array<32 x i32>
llvm.func @read_during_update(%y: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 32 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  %first = llvm.mlir.addressof @word : !llvm.ptr<3>
  %own = llvm.getelementptr %first[%t] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
  llvm.store %t, %own : i32, !llvm.ptr<3>
  nvvm.barrier0
  %old = llvm.atomicrmw add %own, %t monotonic : !llvm.ptr<3>, i32
  // UPDATE: .mlir:[[@LINE+1]]:11: race on byte 0 of local memory: no barrier separates this read from the atomic access by thread 0 at {{.*}}.mlir:[[@LINE-1]]:10 (kernel @read_during_update, block (0, 0, 0), thread 1)
  %seen = llvm.load %first : !llvm.ptr<3> -> i32
  llvm.return
}
