// Attention's conditional rescale. A block keeps an accumulator of 128 rows in local memory. At each
// of T steps it multiplies each row by its alpha, which is 1 unless the row's running maximum has
// moved. The four entries give the same result, and differ in how much work they skip:
//
//   always   rescales at every step
//   select   takes a ballot, and selects the old or the scaled values
//   warp     skips a warp's rows when its ballot is empty (the default)
//   block    skips only when every warp's is
//
//   norm-run examples/rescale.mlir --function block --shape 4x128x64 --shape 4x6x128 --check
//
// --input 'alpha=[0.5*13,1*115]' makes 10% of the rows need it; alpha=1 none, and alpha=0.5 all.

norm.entry @always "(acc: f32[B, 128, 64], alpha: f32[B, T, 128]) -> (out: f32[B, 128, 64])"
    requires ["contiguous(acc) && acc % 16 == 0", "contiguous(out) && out % 16 == 0",
              "contiguous(alpha)", "T > 0"]
    reference @rescale_reference {
  norm.launch @rescale_always grid ["B"] arguments ["acc", "alpha", "out", "T"]
}

norm.entry @select "(acc: f32[B, 128, 64], alpha: f32[B, T, 128]) -> (out: f32[B, 128, 64])"
    requires ["contiguous(acc) && acc % 16 == 0", "contiguous(out) && out % 16 == 0",
              "contiguous(alpha)", "T > 0"]
    reference @rescale_reference {
  norm.launch @rescale_select grid ["B"] arguments ["acc", "alpha", "out", "T"]
}

norm.entry @warp "(acc: f32[B, 128, 64], alpha: f32[B, T, 128]) -> (out: f32[B, 128, 64])"
    requires ["contiguous(acc) && acc % 16 == 0", "contiguous(out) && out % 16 == 0",
              "contiguous(alpha)", "T > 0"]
    reference @rescale_reference {
  norm.launch @rescale_warp grid ["B"] arguments ["acc", "alpha", "out", "T"]
}

norm.entry @block "(acc: f32[B, 128, 64], alpha: f32[B, T, 128]) -> (out: f32[B, 128, 64])"
    requires ["contiguous(acc) && acc % 16 == 0", "contiguous(out) && out % 16 == 0",
              "contiguous(alpha)", "T > 0"]
    reference @rescale_reference {
  norm.launch @rescale_block grid ["B"] arguments ["acc", "alpha", "out", "T"]
}

norm.entry @main "(acc: f32[B, 128, 64], alpha: f32[B, T, 128]) -> (out: f32[B, 128, 64])"
    requires ["contiguous(acc) && acc % 16 == 0", "contiguous(out) && out % 16 == 0",
              "contiguous(alpha)", "T > 0"]
    reference @rescale_reference {
  norm.launch @rescale_warp grid ["B"] arguments ["acc", "alpha", "out", "T"]
}

// Global memory is read along the rows. After that each thread has a row of its own, and works on it
// in slices of 16 columns; no other thread touches it, so the loop needs no barrier.
#coalesced = #norm.layout<elements = [1, 4], threads = [8, 16], order = [1, 0]>
#row_each = #norm.layout<elements = [1, 4], threads = [128, 1], order = [1, 0]>
#swizzled = #norm.swizzled<vec = 4, per_phase = 1, max_phase = 8, order = [1, 0]>

!offsets = tensor<128x64xi32, #coalesced>
!whole = tensor<128x64xf32, #coalesced>
!buffer = !norm.local<128x64xf32, #swizzled>
!window = !norm.local<128x16xf32, #swizzled>
!slice = tensor<128x16xf32, #row_each>
!rows = tensor<128x1xi32, #row_each>
!factors = tensor<128x1xf32, #row_each>
!votes = tensor<128x1xi1, #row_each>
!words = tensor<128x1xi64, #row_each>

norm.kernel @rescale_always(%acc: !norm.ptr<f32>, %alpha: !norm.ptr<f32>, %out: !norm.ptr<f32>,
                            %steps: i64) threads 128 {
  %zero = arith.constant 0 : i32
  %sixteen = arith.constant 16 : i32
  %width = arith.constant 64 : i32
  %height = arith.constant 128 : i64
  %size = arith.constant 8192 : i64
  %widths = arith.constant dense<64> : !offsets

  %block = norm.block_id 0 : i64
  %start = arith.muli %block, %size : i64
  %from = norm.advance %acc, %start : !norm.ptr<f32>, i64
  %i = norm.iota 0 : !offsets
  %j = norm.iota 1 : !offsets
  %row_starts = arith.muli %i, %widths : !offsets
  %offsets = arith.addi %row_starts, %j : !offsets
  %initial = norm.load %from[%offsets] contiguity 4 alignment 16 : !offsets -> !whole
  %buffer = norm.local_alloc : !buffer
  norm.local_store %initial, %buffer : !whole, !buffer

  %rows = norm.iota 0 : !rows
  %alphas_each = arith.muli %steps, %height : i64
  %first = arith.muli %block, %alphas_each : i64
  %end = arith.addi %first, %alphas_each : i64
  scf.for %step = %first to %end step %height : i64 {
    %alphas = norm.advance %alpha, %step : !norm.ptr<f32>, i64
    %factors = norm.load %alphas[%rows] : !rows -> !factors
    %by = norm.broadcast %factors : !factors -> !slice
    scf.for %left = %zero to %width step %sixteen : i32 {
      %window = norm.local_slice %buffer[0, %left] : !buffer -> !window
      %old = norm.local_load %window : !window -> !slice
      %scaled = arith.mulf %old, %by : !slice
      norm.local_store %scaled, %window : !slice, !window
    }
  }

  %final = norm.local_load %buffer : !buffer -> !whole
  %to = norm.advance %out, %start : !norm.ptr<f32>, i64
  norm.store %final, %to[%offsets] contiguity 4 alignment 16 : !whole, !offsets
}

norm.kernel @rescale_select(%acc: !norm.ptr<f32>, %alpha: !norm.ptr<f32>, %out: !norm.ptr<f32>,
                            %steps: i64) threads 128 {
  %zero = arith.constant 0 : i32
  %sixteen = arith.constant 16 : i32
  %width = arith.constant 64 : i32
  %height = arith.constant 128 : i64
  %size = arith.constant 8192 : i64
  %widths = arith.constant dense<64> : !offsets
  %all_lanes = arith.constant -1 : i64
  %no_lanes = arith.constant 0 : i64
  %ones = arith.constant dense<1.0> : !factors

  %block = norm.block_id 0 : i64
  %start = arith.muli %block, %size : i64
  %from = norm.advance %acc, %start : !norm.ptr<f32>, i64
  %i = norm.iota 0 : !offsets
  %j = norm.iota 1 : !offsets
  %row_starts = arith.muli %i, %widths : !offsets
  %offsets = arith.addi %row_starts, %j : !offsets
  %initial = norm.load %from[%offsets] contiguity 4 alignment 16 : !offsets -> !whole
  %buffer = norm.local_alloc : !buffer
  norm.local_store %initial, %buffer : !whole, !buffer

  %rows = norm.iota 0 : !rows
  %alphas_each = arith.muli %steps, %height : i64
  %first = arith.muli %block, %alphas_each : i64
  %end = arith.addi %first, %alphas_each : i64
  scf.for %step = %first to %end step %height : i64 {
    %alphas = norm.advance %alpha, %step : !norm.ptr<f32>, i64
    %factors = norm.load %alphas[%rows] : !rows -> !factors
    %by = norm.broadcast %factors : !factors -> !slice
    %moved = arith.cmpf une, %factors, %ones : !factors
    %word = norm.vote_ballot_sync %all_lanes, %moved : !votes -> i64
    %needed = arith.cmpi ne, %word, %no_lanes : i64
    scf.for %left = %zero to %width step %sixteen : i32 {
      %window = norm.local_slice %buffer[0, %left] : !buffer -> !window
      %old = norm.local_load %window : !window -> !slice
      %scaled = arith.mulf %old, %by : !slice
      %new = arith.select %needed, %scaled, %old : !slice
      norm.local_store %new, %window : !slice, !window
    }
  }

  %final = norm.local_load %buffer : !buffer -> !whole
  %to = norm.advance %out, %start : !norm.ptr<f32>, i64
  norm.store %final, %to[%offsets] contiguity 4 alignment 16 : !whole, !offsets
}

norm.kernel @rescale_warp(%acc: !norm.ptr<f32>, %alpha: !norm.ptr<f32>, %out: !norm.ptr<f32>,
                          %steps: i64) threads 128 {
  %zero = arith.constant 0 : i32
  %sixteen = arith.constant 16 : i32
  %width = arith.constant 64 : i32
  %height = arith.constant 128 : i64
  %size = arith.constant 8192 : i64
  %widths = arith.constant dense<64> : !offsets
  %all_lanes = arith.constant -1 : i64
  %no_lanes = arith.constant 0 : i64
  %ones = arith.constant dense<1.0> : !factors

  %block = norm.block_id 0 : i64
  %start = arith.muli %block, %size : i64
  %from = norm.advance %acc, %start : !norm.ptr<f32>, i64
  %i = norm.iota 0 : !offsets
  %j = norm.iota 1 : !offsets
  %row_starts = arith.muli %i, %widths : !offsets
  %offsets = arith.addi %row_starts, %j : !offsets
  %initial = norm.load %from[%offsets] contiguity 4 alignment 16 : !offsets -> !whole
  %buffer = norm.local_alloc : !buffer
  norm.local_store %initial, %buffer : !whole, !buffer

  %rows = norm.iota 0 : !rows
  %alphas_each = arith.muli %steps, %height : i64
  %first = arith.muli %block, %alphas_each : i64
  %end = arith.addi %first, %alphas_each : i64
  scf.for %step = %first to %end step %height : i64 {
    %alphas = norm.advance %alpha, %step : !norm.ptr<f32>, i64
    %factors = norm.load %alphas[%rows] : !rows -> !factors
    %by = norm.broadcast %factors : !factors -> !slice
    %moved = arith.cmpf une, %factors, %ones : !factors
    %word = norm.vote_ballot_sync %all_lanes, %moved : !votes -> i64
    %needed = arith.cmpi ne, %word, %no_lanes : i64
    scf.if %needed {
      scf.for %left = %zero to %width step %sixteen : i32 {
        %window = norm.local_slice %buffer[0, %left] : !buffer -> !window
        %old = norm.local_load %window : !window -> !slice
        %scaled = arith.mulf %old, %by : !slice
        norm.local_store %scaled, %window : !slice, !window
      }
    }
  }

  %final = norm.local_load %buffer : !buffer -> !whole
  %to = norm.advance %out, %start : !norm.ptr<f32>, i64
  norm.store %final, %to[%offsets] contiguity 4 alignment 16 : !whole, !offsets
}

norm.kernel @rescale_block(%acc: !norm.ptr<f32>, %alpha: !norm.ptr<f32>, %out: !norm.ptr<f32>,
                           %steps: i64) threads 128 {
  %zero = arith.constant 0 : i32
  %sixteen = arith.constant 16 : i32
  %width = arith.constant 64 : i32
  %height = arith.constant 128 : i64
  %size = arith.constant 8192 : i64
  %widths = arith.constant dense<64> : !offsets
  %all_lanes = arith.constant -1 : i64
  %no_lanes = arith.constant 0 : i64
  %ones = arith.constant dense<1.0> : !factors

  %block = norm.block_id 0 : i64
  %start = arith.muli %block, %size : i64
  %from = norm.advance %acc, %start : !norm.ptr<f32>, i64
  %i = norm.iota 0 : !offsets
  %j = norm.iota 1 : !offsets
  %row_starts = arith.muli %i, %widths : !offsets
  %offsets = arith.addi %row_starts, %j : !offsets
  %initial = norm.load %from[%offsets] contiguity 4 alignment 16 : !offsets -> !whole
  %buffer = norm.local_alloc : !buffer
  norm.local_store %initial, %buffer : !whole, !buffer

  %rows = norm.iota 0 : !rows
  %alphas_each = arith.muli %steps, %height : i64
  %first = arith.muli %block, %alphas_each : i64
  %end = arith.addi %first, %alphas_each : i64
  scf.for %step = %first to %end step %height : i64 {
    %alphas = norm.advance %alpha, %step : !norm.ptr<f32>, i64
    %factors = norm.load %alphas[%rows] : !rows -> !factors
    %by = norm.broadcast %factors : !factors -> !slice
    %moved = arith.cmpf une, %factors, %ones : !factors
    %words = norm.vote_ballot_sync %all_lanes, %moved : !votes -> !words
    %any = norm.reduce or(%words) axes [0, 1] : (!words) -> i64
    %needed = arith.cmpi ne, %any, %no_lanes : i64
    scf.if %needed {
      scf.for %left = %zero to %width step %sixteen : i32 {
        %window = norm.local_slice %buffer[0, %left] : !buffer -> !window
        %old = norm.local_load %window : !window -> !slice
        %scaled = arith.mulf %old, %by : !slice
        norm.local_store %scaled, %window : !slice, !window
      }
    }
  }

  %final = norm.local_load %buffer : !buffer -> !whole
  %to = norm.advance %out, %start : !norm.ptr<f32>, i64
  norm.store %final, %to[%offsets] contiguity 4 alignment 16 : !whole, !offsets
}

// What --check compares with: acc times the first alpha, times the others.
!steps = tensor<?x?x128x64xf32>
!counts = tensor<?x?x128x64xi32>

func.func private @rescale_reference(%acc: tensor<?x128x64xf32>, %alpha: tensor<?x?x128xf32>)
    -> tensor<?x128x64xf32> {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %blocks = tensor.dim %alpha, %0 : tensor<?x?x128xf32>
  %steps = tensor.dim %alpha, %1 : tensor<?x?x128xf32>
  %zero = arith.constant 0 : i32
  %zeros = tensor.splat %zero[%blocks, %steps] : !counts
  %step = norm.iota 1 like %zeros : !counts -> !counts
  %is_first = arith.cmpi eq, %step, %zeros : !counts
  %alphas = norm.broadcast %alpha like %zeros dims [0, 1, 2] : tensor<?x?x128xf32>, !counts -> !steps
  %accs = norm.broadcast %acc like %zeros dims [0, 2, 3] : tensor<?x128x64xf32>, !counts -> !steps
  %scaled = arith.mulf %accs, %alphas : !steps
  %factors = arith.select %is_first, %scaled, %alphas : tensor<?x?x128x64xi1>, !steps
  %out = norm.reduce product(%factors) axes [1] : (!steps) -> tensor<?x128x64xf32>
  return %out : tensor<?x128x64xf32>
}
