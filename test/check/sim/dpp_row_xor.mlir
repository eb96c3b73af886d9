// RDNA's row_xmask.

// RUN: norm-run %s --device sim:gfx1100 --function row_xor --expect '[8:16,0:8,24:32,16:24]'
llvm.func @row_xor_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 32 : i64} {
  %t = rocdl.workitem.id.x : i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %v = rocdl.update.dpp %m1, %t with 360, 15, 15, true : i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @row_xor "() -> (y: i32[32])" {
  norm.launch @row_xor_kernel grid ["1"] arguments ["y"]
}
