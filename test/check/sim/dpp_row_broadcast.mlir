// CDNA moves the last lane of a row to the next row; masked rows keep the old value.

// RUN: norm-run %s --device sim:gfx942 --function row_broadcast --expect '[-1*16,15*16,-1*16,47*16]'
llvm.func @row_broadcast_kernel(%y: !llvm.ptr<1>)
    attributes {rocdl.kernel, norm.threads = 64 : i64} {
  %t = rocdl.workitem.id.x : i32
  %m1 = llvm.mlir.constant(-1 : i32) : i32
  %v = rocdl.update.dpp %m1, %t with 322, 10, 15, true : i32
  %out = llvm.getelementptr %y[%t] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
  llvm.store %v, %out : i32, !llvm.ptr<1>
  llvm.return
}
norm.entry @row_broadcast "() -> (y: i32[64])" {
  norm.launch @row_broadcast_kernel grid ["1"] arguments ["y"]
}
