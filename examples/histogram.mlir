// counts[k] is how many elements of x are k. Values outside 0 to 255 are not counted.
//
//   norm-run examples/histogram.mlir --shape 8 --input [3,0,3,255,-1,256,3,0] --print
//
// Each block counts its share in local memory, and adds that to the runtime's counters. The last
// block to finish moves them to the result, which therefore needs no clearing.

norm.parameter BLOCKS = [512, 256, 1024]
norm.parameter TILE = [8192, 4096, 2048]

norm.entry @histogram "(x: i32[N]) -> (counts: i32[256])"
    requires ["contiguous(x) && contiguous(counts)", "N % 4 == 0 && x % 16 == 0"] {
  norm.launch @count_values grid ["max(min(cdiv(N, ${TILE}), ${BLOCKS}), 1)"]
      arguments ["x", "counts", "N", "$counters"]
}

!values = tensor<${TILE}xi32>
!mask = tensor<${TILE}xi1>
!bins = !norm.local<256xi32>

// Counts the tile that starts at `%x`, where `%left` elements remain.
func.func private @count_tile(%x: !norm.ptr<i32>, %left: i64, %bins: !bins) {
  %tile = arith.constant ${TILE} : i64
  %none = arith.constant -1 : i32
  %ones = arith.constant dense<1> : !values
  %limits = arith.constant dense<256> : !values
  %wide_size = arith.minsi %left, %tile : i64
  %size = arith.trunci %wide_size : i64 to i32
  %sizes = norm.broadcast %size : i32 -> !values
  %i = norm.iota 0 : !values
  %inside = arith.cmpi slt, %i, %sizes : !values
  %values = norm.load %x[%i] mask %inside other %none contiguity 4 alignment 16 streaming
      : !values -> !values
  %counted = arith.cmpi ult, %values, %limits : !values
  %before = norm.local_atomic "add" %ones, %bins[%values] mask %counted : !values, !bins
  return
}

// Whether every other block has been here. The last one leaves the counter at 0.
func.func private @is_last_block(%counter: !norm.ptr<i32>) -> i1 {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %thread = norm.thread_id : i32
  %first = arith.cmpi eq, %thread, %zero : i32
  norm.barrier
  %arrived = norm.atomic "add" %one, %counter[%zero] mask %first ordering "acq_rel" : i32, i32
  %slot = norm.local_alloc : !norm.local<1xi32>
  norm.local_store %arrived, %slot[%zero] mask %first : i32, !norm.local<1xi32>
  %ticket = norm.local_load %slot[%zero] : !norm.local<1xi32> -> i32
  %blocks = norm.grid_size 0 : i32
  %others = arith.subi %blocks, %one : i32
  %last = arith.cmpi eq, %ticket, %others : i32
  %clears = arith.andi %last, %first : i1
  norm.store %zero, %counter[%zero] mask %clears : i32, i32
  return %last : i1
}

// Thread k looks after bin k.
norm.kernel @count_values(%x: !norm.ptr<i32>, %counts: !norm.ptr<i32>, %n: i64,
                          %totals: !norm.ptr<i32>) threads 256 {
  %zero = arith.constant 0 : i32
  %bin = norm.thread_id : i32
  %bins = norm.local_alloc : !bins
  norm.local_store %zero, %bins[%bin] : i32, !bins

  %tile = arith.constant ${TILE} : i64
  %block = norm.block_id 0 : i64
  %blocks = norm.grid_size 0 : i64
  %first = arith.muli %block, %tile : i64
  %stride = arith.muli %blocks, %tile : i64
  scf.for %start = %first to %n step %stride : i64 {
    %from = norm.advance %x, %start : !norm.ptr<i32>, i64
    %left = arith.subi %n, %start : i64
    func.call @count_tile(%from, %left, %bins) : (!norm.ptr<i32>, i64, !bins) -> ()
  }

  %count = norm.local_load %bins[%bin] : !bins -> i32
  %occurs = arith.cmpi ne, %count, %zero : i32
  %before = norm.atomic "add" %count, %totals[%bin] mask %occurs : i32, i32

  %past_totals = arith.constant 256 : i32
  %arrivals = norm.advance %totals, %past_totals : !norm.ptr<i32>, i32
  %last = func.call @is_last_block(%arrivals) : (!norm.ptr<i32>) -> i1
  scf.if %last {
    %total = norm.atomic "exchange" %zero, %totals[%bin] : i32, i32
    norm.store %total, %counts[%bin] : i32, i32
  }
}
