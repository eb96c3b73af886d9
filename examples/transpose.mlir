// y = x transposed, through a swizzled buffer in local memory.
//
//   norm-run examples/transpose.mlir --shape 512x1024 --check

// A launch whose grid has a 0 is skipped, so one of these two runs: the first where every row of x
// and y is made of aligned 16-byte vectors, and the second for any other shape or stride.
norm.entry @transpose "(x: bf16[M, N]) -> (y: bf16[N, M])" reference @transpose_reference {
  norm.launch @transpose_wide
      grid ["cdiv(N, 128) * (contiguous(x) && contiguous(y) && x % 16 == 0 && y % 16 == 0 && M % 8 == 0 && N % 8 == 0)",
            "cdiv(M, 128)"]
      arguments ["x", "y", "M", "N"]
  norm.launch @transpose_any
      grid ["cdiv(N, 32) * cdiv(M, 32) * !(contiguous(x) && contiguous(y) && x % 16 == 0 && y % 16 == 0 && M % 8 == 0 && N % 8 == 0)"]
      arguments ["x", "y", "M", "N", "stride(x, 0)", "stride(x, 1)", "stride(y, 0)", "stride(y, 1)"]
}

// A thread reads 16 bytes of each of 8 rows of x. It gets an 8x8 square back from the buffer, so that
// it can read 16 bytes at a time along x's rows and write 16 bytes at a time along y's.
#rows = #norm.layout<elements = [1, 8], threads = [16, 16], order = [1, 0]>
#squares = #norm.layout<elements = [8, 8], threads = [16, 16], order = [1, 0]>
// Neighbouring threads read rows that are 8 apart, so the swizzle moves on every 8 rows.
#swizzled = #norm.swizzled<vec = 8, per_phase = 8, max_phase = 8, order = [1, 0]>

!in = tensor<128x128xi64, #rows>
!out = tensor<128x128xi64, #squares>
!buffer = !norm.local<128x128xbf16, #swizzled>

norm.kernel @transpose_wide(%x: !norm.ptr<bf16>, %y: !norm.ptr<bf16>, %m: i64, %n: i64) threads 256 {
  %side = arith.constant 128 : i64
  %across = norm.block_id 0 : i64
  %down = norm.block_id 1 : i64
  %left = arith.muli %across, %side : i64
  %top = arith.muli %down, %side : i64

  %x_i = norm.iota 0 : !in
  %x_j = norm.iota 1 : !in
  %x_top = norm.broadcast %top : i64 -> !in
  %x_left = norm.broadcast %left : i64 -> !in
  %x_m = norm.broadcast %m : i64 -> !in
  %x_n = norm.broadcast %n : i64 -> !in
  %x_row = arith.addi %x_top, %x_i : !in
  %x_column = arith.addi %x_left, %x_j : !in
  %x_start = arith.muli %x_row, %x_n : !in
  %x_offsets = arith.addi %x_start, %x_column : !in
  %x_has_row = arith.cmpi slt, %x_row, %x_m : !in
  %x_has_column = arith.cmpi slt, %x_column, %x_n : !in
  %x_inside = arith.andi %x_has_row, %x_has_column : tensor<128x128xi1, #rows>
  %tile = norm.load %x[%x_offsets] mask %x_inside contiguity 8 alignment 16
      : !in -> tensor<128x128xbf16, #rows>

  // The compiler puts a barrier between the store and the load.
  %buffer = norm.local_alloc : !buffer
  norm.local_store %tile, %buffer : tensor<128x128xbf16, #rows>, !buffer
  %turned = norm.local_trans %buffer [1, 0] : !buffer -> !buffer
  %result = norm.local_load %turned : !buffer -> tensor<128x128xbf16, #squares>

  %y_i = norm.iota 0 : !out
  %y_j = norm.iota 1 : !out
  %y_top = norm.broadcast %left : i64 -> !out
  %y_left = norm.broadcast %top : i64 -> !out
  %y_m = norm.broadcast %m : i64 -> !out
  %y_n = norm.broadcast %n : i64 -> !out
  %y_row = arith.addi %y_top, %y_i : !out
  %y_column = arith.addi %y_left, %y_j : !out
  %y_start = arith.muli %y_row, %y_m : !out
  %y_offsets = arith.addi %y_start, %y_column : !out
  %y_has_row = arith.cmpi slt, %y_row, %y_n : !out
  %y_has_column = arith.cmpi slt, %y_column, %y_m : !out
  %y_inside = arith.andi %y_has_row, %y_has_column : tensor<128x128xi1, #squares>
  norm.store %result, %y[%y_offsets] mask %y_inside contiguity 8 alignment 16
      : tensor<128x128xbf16, #squares>, !out
}

// This one needs no local_trans: the same indices are laid out along x's rows for the load and along
// y's for the store. convert_layout goes through a buffer whose swizzle the compiler chooses.
#along_x = #norm.layout<elements = [1, 1], threads = [4, 32], order = [1, 0]>
#along_y = #norm.layout<elements = [1, 1], threads = [32, 4], order = [0, 1]>

!from = tensor<32x32xi64, #along_x>
!to = tensor<32x32xi64, #along_y>

norm.kernel @transpose_any(%x: !norm.ptr<bf16>, %y: !norm.ptr<bf16>, %m: i64, %n: i64,
                           %x_down: i64, %x_across: i64, %y_down: i64, %y_across: i64) threads 128 {
  %side = arith.constant 32 : i64
  %block = norm.block_id 0 : i64
  %per_row = arith.ceildivui %n, %side : i64
  %down = arith.divui %block, %per_row : i64
  %across = arith.remui %block, %per_row : i64
  %top = arith.muli %down, %side : i64
  %left = arith.muli %across, %side : i64

  %x_i = norm.iota 0 : !from
  %x_j = norm.iota 1 : !from
  %x_top = norm.broadcast %top : i64 -> !from
  %x_left = norm.broadcast %left : i64 -> !from
  %x_m = norm.broadcast %m : i64 -> !from
  %x_n = norm.broadcast %n : i64 -> !from
  %x_row_step = norm.broadcast %x_down : i64 -> !from
  %x_column_step = norm.broadcast %x_across : i64 -> !from
  %x_row = arith.addi %x_top, %x_i : !from
  %x_column = arith.addi %x_left, %x_j : !from
  %x_row_part = arith.muli %x_row, %x_row_step : !from
  %x_column_part = arith.muli %x_column, %x_column_step : !from
  %x_offsets = arith.addi %x_row_part, %x_column_part : !from
  %x_has_row = arith.cmpi slt, %x_row, %x_m : !from
  %x_has_column = arith.cmpi slt, %x_column, %x_n : !from
  %x_inside = arith.andi %x_has_row, %x_has_column : tensor<32x32xi1, #along_x>
  %tile = norm.load %x[%x_offsets] mask %x_inside : !from -> tensor<32x32xbf16, #along_x>

  %result = norm.convert_layout %tile : tensor<32x32xbf16, #along_x> -> tensor<32x32xbf16, #along_y>

  %y_i = norm.iota 0 : !to
  %y_j = norm.iota 1 : !to
  %y_top = norm.broadcast %top : i64 -> !to
  %y_left = norm.broadcast %left : i64 -> !to
  %y_m = norm.broadcast %m : i64 -> !to
  %y_n = norm.broadcast %n : i64 -> !to
  %y_row_step = norm.broadcast %y_across : i64 -> !to
  %y_column_step = norm.broadcast %y_down : i64 -> !to
  %y_row = arith.addi %y_top, %y_i : !to
  %y_column = arith.addi %y_left, %y_j : !to
  %y_row_part = arith.muli %y_row, %y_row_step : !to
  %y_column_part = arith.muli %y_column, %y_column_step : !to
  %y_offsets = arith.addi %y_row_part, %y_column_part : !to
  %y_has_row = arith.cmpi slt, %y_row, %y_m : !to
  %y_has_column = arith.cmpi slt, %y_column, %y_n : !to
  %y_inside = arith.andi %y_has_row, %y_has_column : tensor<32x32xi1, #along_y>
  norm.store %result, %y[%y_offsets] mask %y_inside : tensor<32x32xbf16, #along_y>, !to
}

// What --check compares with.
func.func private @transpose_reference(%x: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %m = tensor.dim %x, %0 : tensor<?x?xbf16>
  %n = tensor.dim %x, %1 : tensor<?x?xbf16>
  %empty = tensor.empty(%n, %m) : tensor<?x?xbf16>
  %y = linalg.transpose ins(%x : tensor<?x?xbf16>) outs(%empty : tensor<?x?xbf16>) permutation = [1, 0]
  return %y : tensor<?x?xbf16>
}
