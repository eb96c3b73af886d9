// Shuffles, and the ballot's companions. Each kernel writes a row for each op, with one value for each
// thread. A width keeps the results the same for 32 and 64 lanes.

func.func private @put(%y: !norm.ptr<i32>, %row: i32, %width: i32, %v: i32) {
  %t = norm.thread_id : i32
  %start = arith.muli %row, %width : i32
  %at = arith.addi %start, %t : i32
  norm.store %v, %y[%at] : i32, i32
  return
}

// Two whole groups.
norm.entry @groups "(k: i32) -> (y: i32[7, 8])" requires ["contiguous(y)"] {
  norm.launch @groups_kernel grid ["1"] arguments ["k", "y"]
}
norm.kernel @groups_kernel(%k: i32, %y: !norm.ptr<i32>) threads 8 {
  %t = norm.thread_id : i32
  %n = arith.constant 8 : i32
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %c4 = arith.constant 4 : i32
  %c5 = arith.constant 5 : i32
  %c6 = arith.constant 6 : i32
  %0 = norm.shuffle %t up %c2 width 4 : i32
  func.call @put(%y, %c0, %n, %0) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  %1 = norm.shuffle %t down %c2 width 4 : i32
  func.call @put(%y, %c1, %n, %1) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  %2 = norm.shuffle %t xor %c2 width 4 : i32
  func.call @put(%y, %c2, %n, %2) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  %3 = norm.shuffle %t up %k width 4 : i32
  func.call @put(%y, %c3, %n, %3) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  %4 = norm.shuffle %t down %k width 4 : i32
  func.call @put(%y, %c4, %n, %4) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  %5 = norm.shuffle %t xor %k width 4 : i32
  func.call @put(%y, %c5, %n, %5) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  %6 = norm.shuffle %t from %c1 width 4 : i32
  func.call @put(%y, %c6, %n, %6) : (!norm.ptr<i32>, i32, i32, i32) -> ()
}

// A warp of five lanes.
norm.entry @partial "(k: i32) -> (y: i32[7, 5])" requires ["contiguous(y)"] {
  norm.launch @partial_kernel grid ["1"] arguments ["k", "y"]
}
norm.kernel @partial_kernel(%k: i32, %y: !norm.ptr<i32>) threads 5 {
  %t = norm.thread_id : i32
  %n = arith.constant 5 : i32
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %c4 = arith.constant 4 : i32
  %c5 = arith.constant 5 : i32
  %c6 = arith.constant 6 : i32
  %0 = norm.shuffle %t up %c2 : i32
  func.call @put(%y, %c0, %n, %0) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  %1 = norm.shuffle %t down %c2 : i32
  func.call @put(%y, %c1, %n, %1) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  %2 = norm.shuffle %t xor %c2 : i32
  func.call @put(%y, %c2, %n, %2) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  %3 = norm.shuffle %t up %k : i32
  func.call @put(%y, %c3, %n, %3) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  %4 = norm.shuffle %t down %k : i32
  func.call @put(%y, %c4, %n, %4) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  %5 = norm.shuffle %t xor %k : i32
  func.call @put(%y, %c5, %n, %5) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  %6 = norm.shuffle %t from %c1 : i32
  func.call @put(%y, %c6, %n, %6) : (!norm.ptr<i32>, i32, i32, i32) -> ()
}

// Each thread gets the value of the next, in a whole warp. Values of 64, 16 and 1 bits move too.
norm.entry @next "(x: f64[64], h: bf16[64], p: i1[64]) -> (y: f64[64], g: bf16[64], q: i1[64])" {
  norm.launch @next_kernel grid ["1"] arguments ["x", "h", "p", "y", "g", "q"]
}
norm.kernel @next_kernel(%x: !norm.ptr<f64>, %h: !norm.ptr<bf16>, %p: !norm.ptr<i1>,
                         %y: !norm.ptr<f64>, %g: !norm.ptr<bf16>, %q: !norm.ptr<i1>) threads 64 {
  %t = norm.thread_id : i32
  %one = arith.constant 1 : i32
  %x_own = norm.load %x[%t] : i32 -> f64
  %x_next = norm.shuffle %x_own down %one : f64
  norm.store %x_next, %y[%t] : f64, i32
  %h_own = norm.load %h[%t] : i32 -> bf16
  %h_next = norm.shuffle %h_own down %one : bf16
  norm.store %h_next, %g[%t] : bf16, i32
  %p_own = norm.load %p[%t] : i32 -> i1
  %p_next = norm.shuffle %p_own down %one : i1
  norm.store %p_next, %q[%t] : i1, i32
}

// The rows are any, all, count and the rank in the ballot.
norm.entry @votes "(mask: i64, p: i1[T]) -> (y: i32[4, T])" requires ["T == 40", "contiguous(y)"] {
  norm.launch @votes_kernel grid ["1"] arguments ["mask", "p", "y"]
}
norm.kernel @votes_kernel(%mask: i64, %votes: !norm.ptr<i1>, %y: !norm.ptr<i32>) threads 40 {
  %t = norm.thread_id : i32
  %n = arith.constant 40 : i32
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %p = norm.load %votes[%t] : i32 -> i1
  %any = norm.vote_any_sync %mask, %p : i64
  %all = norm.vote_all_sync %mask, %p : i64
  %word = norm.vote_ballot_sync %mask, %p : i1 -> i64
  %0 = arith.extui %any : i1 to i32
  %1 = arith.extui %all : i1 to i32
  %2 = norm.vote_count_sync %mask, %p : i64
  %3 = norm.lane_rank %word : i64
  func.call @put(%y, %c0, %n, %0) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  func.call @put(%y, %c1, %n, %1) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  func.call @put(%y, %c2, %n, %2) : (!norm.ptr<i32>, i32, i32, i32) -> ()
  func.call @put(%y, %c3, %n, %3) : (!norm.ptr<i32>, i32, i32, i32) -> ()
}
