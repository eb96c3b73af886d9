// Moves each row's positive values to its front, in order, and counts them. The rest of the row is 0.
//
//   norm-run examples/compact.mlir --input '[[3,-1,0,5],[-2,7,-4,-6]]' --print

norm.entry @compact "(x: f32[M, N]) -> (y: f32[M, N], count: i32[M])"
    requires ["contiguous(x)", "contiguous(y)", "contiguous(count)", "N < 1073741824"] {
  norm.launch @compact_rows grid ["cdiv(M, 4)"] arguments ["x", "y", "count", "M", "N"]
}

// A warp takes a row, and each lane one element of it at a time. A block takes four rows, whether it
// has four warps of 32 lanes or two of 64. Everything here is a scalar: one value for each thread.
norm.kernel @compact_rows(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>, %count: !norm.ptr<i32>,
                          %m: i64, %n: i64) threads 128 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %rows = arith.constant 4 : i64
  %threads = arith.constant 128 : i64
  %all_lanes = arith.constant -1 : i64
  %nothing = arith.constant 0.0 : f32

  %lanes = norm.lane_count : i64
  %lane = norm.lane_id : i64
  %own_bit = arith.shli %one, %lane : i64
  %lower_lanes = arith.subi %own_bit, %one : i64

  %thread = norm.thread_id : i64
  %warp = arith.divui %thread, %lanes : i64
  %warps = arith.divui %threads, %lanes : i64
  %block = norm.block_id 0 : i64
  %top = arith.muli %block, %rows : i64
  %first = arith.addi %top, %warp : i64
  %bottom = arith.addi %top, %rows : i64
  %end = arith.minsi %bottom, %m : i64

  scf.for %row = %first to %end step %warps : i64 {
    %start = arith.muli %row, %n : i64
    %from = norm.advance %x, %start : !norm.ptr<f32>, i64
    %to = norm.advance %y, %start : !norm.ptr<f32>, i64

    // The bounds are the same in every lane, so all of them reach the vote.
    %total = scf.for %left = %zero to %n step %lanes iter_args(%kept = %zero) -> i64 : i64 {
      %column = arith.addi %left, %lane : i64
      %inside = arith.cmpi slt, %column, %n : i64
      %value = norm.load %from[%column] mask %inside : i64 -> f32
      %keep = arith.cmpf ogt, %value, %nothing : f32

      // A lane's place is the number of lanes below it that keep their value.
      %votes = norm.vote_ballot_sync %all_lanes, %keep : i1 -> i64
      %votes_below = arith.andi %votes, %lower_lanes : i64
      %ahead = math.ctpop %votes_below : i64
      %place = arith.addi %kept, %ahead : i64
      norm.store %value, %to[%place] mask %keep : f32, i64

      %found = math.ctpop %votes : i64
      %next = arith.addi %kept, %found : i64
      scf.yield %next : i64
    }

    %first_empty = arith.addi %total, %lane : i64
    scf.for %column = %first_empty to %n step %lanes : i64 {
      norm.store %nothing, %to[%column] : f32, i64
    }
    %is_first = arith.cmpi eq, %lane, %zero : i64
    %narrow = arith.trunci %total : i64 to i32
    norm.store %narrow, %count[%row] mask %is_first : i32, i64
  }
}
