// The tile ops that version 0.2.0 added. Never edit this file.
// y = [the sum of x, how many are odd, any is, all are, the odd ones before the last, x[0], the sum].
norm.entry @tiles "(x: i32[32]) -> (y: i32[7], sums: i32[32])"
    requires ["contiguous(x) && contiguous(y) && contiguous(sums)"] {
  norm.launch @k grid ["1"] arguments ["x", "y", "sums", "$counters"]
}
func.func private @put(%y: !norm.ptr<i32>, %at: i32, %value: i32) {
  %t = norm.thread_id : i32
  %c31 = arith.constant 31 : i32
  %last = arith.cmpi eq, %t, %c31 : i32
  norm.atomic_store %value, %y[%at] mask %last : i32, i32
  return
}
norm.kernel @k(%x: !norm.ptr<i32>, %y: !norm.ptr<i32>, %sums: !norm.ptr<i32>, %counters: !norm.ptr<i32>)
    threads 32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %c4 = arith.constant 4 : i32
  %c5 = arith.constant 5 : i32
  %c6 = arith.constant 6 : i32
  %lanes = arith.constant 0xffffffff : i64
  %t = norm.thread_id : i32
  %v = norm.atomic_load %x[%t] : i32 -> i32
  func.call @put(%y, %c0, %c0) : (!norm.ptr<i32>, i32, i32) -> ()
  %slot = norm.local_alloc : !norm.local<1xi32>
  %first = arith.cmpi eq, %t, %c0 : i32
  norm.local_store %c0, %slot[%c0] mask %first : i32, !norm.local<1xi32>
  norm.grid_barrier %counters
  %before = norm.atomic "add" %v, %y[%c0] ordering "acq_rel" : i32, i32
  %local_before = norm.local_atomic "add" %v, %slot[%c0] : i32, !norm.local<1xi32>
  %sum = norm.local_load %slot[%c0] : !norm.local<1xi32> -> i32
  norm.print "sum" %sum : i32 mask %first : i1

  %odd = arith.trunci %v : i32 to i1
  %count = norm.vote_count_sync %lanes, %odd : i64
  %any = norm.vote_any_sync %lanes, %odd : i64
  %all = norm.vote_all_sync %lanes, %odd : i64
  %any_word = arith.extui %any : i1 to i32
  %all_word = arith.extui %all : i1 to i32
  %ballot = norm.vote_ballot_sync %lanes, %odd : i1 -> i64
  %rank = norm.lane_rank %ballot : i64
  %leader = norm.shuffle %v from %c0 : i32
  func.call @put(%y, %c1, %count) : (!norm.ptr<i32>, i32, i32) -> ()
  func.call @put(%y, %c2, %any_word) : (!norm.ptr<i32>, i32, i32) -> ()
  func.call @put(%y, %c3, %all_word) : (!norm.ptr<i32>, i32, i32) -> ()
  func.call @put(%y, %c4, %rank) : (!norm.ptr<i32>, i32, i32) -> ()
  func.call @put(%y, %c5, %leader) : (!norm.ptr<i32>, i32, i32) -> ()
  func.call @put(%y, %c6, %sum) : (!norm.ptr<i32>, i32, i32) -> ()

  %i = norm.iota 0 : tensor<32xi32>
  %values = norm.load %x[%i] : tensor<32xi32> -> tensor<32xi32>
  %scanned = norm.scan sum(%values) axes [0] : tensor<32xi32> -> tensor<32xi32>
  norm.store %scanned, %sums[%i] : tensor<32xi32>, tensor<32xi32>
}
