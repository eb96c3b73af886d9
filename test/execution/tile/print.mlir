norm.entry @show "(x: bf16[2, 4], n: i32) -> (y: i32[1])" requires ["contiguous(x)"] {
  norm.launch @show_all grid ["2"] arguments ["x", "n", "y"]
}

func.func private @require_positive(%n: i32) {
  %zero = arith.constant 0 : i32
  %positive = arith.cmpi sgt, %n, %zero : i32
  cf.assert %positive, "n must be positive"
  return
}

norm.kernel @show_all(%x: !norm.ptr<bf16>, %n: i32, %y: !norm.ptr<i32>) threads 64 {
  func.call @require_positive(%n) : (i32) -> ()
  %t = norm.thread_id : i32
  %chosen = arith.cmpi eq, %t, %n : i32
  %tenth = arith.constant 0.1 : f32
  %wide = arith.constant 0.1 : f64
  %byte = arith.constant -3 : i8
  %large = arith.constant -5000000000 : i64
  %small = arith.constant 448.0 : f8E4M3FN
  norm.print "100% of scalars" %t, %chosen, %tenth, %wide, %byte, %large, %small
      : i32, i1, f32, f64, i8, i64, f8E4M3FN mask %chosen : i1
  norm.print "nothing else" mask %chosen : i1

  %rows = norm.iota 0 : tensor<2x4xi32>
  %columns = norm.iota 1 : tensor<2x4xi32>
  %width = arith.constant dense<4> : tensor<2x4xi32>
  %starts = arith.muli %rows, %width : tensor<2x4xi32>
  %i = arith.addi %starts, %columns : tensor<2x4xi32>
  %v = norm.load %x[%i] : tensor<2x4xi32> -> tensor<2x4xbf16>
  %diagonal = arith.cmpi eq, %rows, %columns : tensor<2x4xi32>
  norm.print "x" %v, %n : tensor<2x4xbf16>, i32 mask %diagonal : tensor<2x4xi1>
  %zero = arith.constant 0 : i32
  norm.store %n, %y[%zero] : i32, i32
}
