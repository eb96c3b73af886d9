// What the back end takes but the simulator does not know is an error when the code is loaded.
// RUN: not norm-run %s --device sim:sm_90 2>&1 | FileCheck %s

llvm.func @kernel(%y: !llvm.ptr<1>) attributes {nvvm.kernel, norm.threads = 1 : i64} {
  %t = nvvm.read.ptx.sreg.tid.x : i32
  // CHECK: .mlir:[[@LINE+1]]:{{[0-9]+}}: the simulator cannot run this atomic operation
  %old = llvm.atomicrmw nand %y, %t monotonic : !llvm.ptr<1>, i32
  llvm.return
}
norm.entry @entry "() -> (y: i32[1])" {
  norm.launch @kernel grid ["1"] arguments ["y"]
}
