// The token sort of a mixture of up to 256 experts. `experts` has the expert of each choice that the
// router made. `order` lists the choices by expert, and within one expert in their own order. Those
// of expert e begin at starts[e].
//
//   norm-run examples/moe_sort.mlir --shape 6 --input [2,0,2,1,0,2] --print
//
// A block takes 2048 choices. The workspace has each expert's total, and then for each expert a row
// with its count in each block.

norm.entry @moe_sort "(experts: i32[N]) -> (order: i32[N], starts: i32[256])"
    requires ["contiguous(experts) && contiguous(order) && contiguous(starts)",
              "N > 0 && N <= 1073741824"]
    workspace "1024 * (1 + cdiv(N, 2048))" {
  norm.launch @count grid ["cdiv(N, 2048)"] arguments ["experts", "workspace", "N"]
  norm.launch @scan grid ["256"] arguments ["workspace", "cdiv(N, 2048)"]
  norm.launch @place grid ["cdiv(N, 2048)"]
      arguments ["experts", "order", "starts", "workspace", "N"]
}

!choices = tensor<2048xi32, #norm.layout<elements = [1], threads = [256], order = [0]>>
!mask = tensor<2048xi1, #norm.layout<elements = [1], threads = [256], order = [0]>>
!each_thread = tensor<256xi32, #norm.layout<elements = [1], threads = [256], order = [0]>>

// The block's choices, with -1 past the end, and which of them name an expert.
func.func private @load_choices(%experts: !norm.ptr<i32>, %n: i32) -> (!choices, !mask) {
  %none = arith.constant -1 : i32
  %size = arith.constant 2048 : i32
  %block = norm.block_id 0 : i32
  %start = arith.muli %block, %size : i32
  %from = norm.advance %experts, %start : !norm.ptr<i32>, i32
  %left = arith.subi %n, %start : i32
  %lefts = norm.broadcast %left : i32 -> !choices
  %i = norm.iota 0 : !choices
  %inside = arith.cmpi slt, %i, %lefts : !choices
  %chosen = norm.load %from[%i] mask %inside other %none : !choices -> !choices
  %limits = arith.constant dense<256> : !choices
  %valid = arith.cmpi ult, %chosen, %limits : !choices
  %fine = arith.cmpi eq, %inside, %valid : !mask
  norm.assert %fine, "an expert is not from 0 to 255" : !mask
  return %chosen, %valid : !choices, !mask
}

// Where the workspace has an expert's counts.
func.func private @row_of(%workspace: !norm.ptr<i32>, %expert: i32, %blocks: i32) -> !norm.ptr<i32> {
  %totals = arith.constant 256 : i32
  %rows = arith.muli %expert, %blocks : i32
  %start = arith.addi %totals, %rows : i32
  %row = norm.advance %workspace, %start : !norm.ptr<i32>, i32
  return %row : !norm.ptr<i32>
}

norm.kernel @count(%experts: !norm.ptr<i32>, %workspace: !norm.ptr<i32>, %n: i32) threads 256 {
  norm.grid_release
  %zero = arith.constant 0 : i32
  %ones = arith.constant dense<1> : !choices
  %expert = norm.thread_id : i32
  %chosen, %valid = func.call @load_choices(%experts, %n) : (!norm.ptr<i32>, i32) -> (!choices, !mask)
  %counts = norm.local_alloc : !norm.local<256xi32>
  norm.local_store %zero, %counts[%expert] : i32, !norm.local<256xi32>
  %before = norm.local_atomic "add" %ones, %counts[%chosen] mask %valid
      : !choices, !norm.local<256xi32>
  %count = norm.local_load %counts[%expert] : !norm.local<256xi32> -> i32

  %block = norm.block_id 0 : i32
  %blocks = norm.grid_size 0 : i32
  %row = func.call @row_of(%workspace, %expert, %blocks) : (!norm.ptr<i32>, i32, i32) -> !norm.ptr<i32>
  norm.store %count, %row[%block] : i32, i32
}

// A block takes an expert, and replaces each count by the sum of those before it.
norm.kernel @scan(%workspace: !norm.ptr<i32>, %blocks: i32) threads 256
    attributes {dependent_launch} {
  norm.grid_wait
  norm.grid_release
  %zero = arith.constant 0 : i32
  %step = arith.constant 256 : i32
  %expert = norm.block_id 0 : i32
  %row = func.call @row_of(%workspace, %expert, %blocks) : (!norm.ptr<i32>, i32, i32) -> !norm.ptr<i32>
  %ends = norm.broadcast %blocks : i32 -> !each_thread
  %steps = norm.iota 0 : !each_thread
  %total = scf.for %start = %zero to %blocks step %step iter_args(%carry = %zero) -> i32 : i32 {
    %firsts = norm.broadcast %start : i32 -> !each_thread
    %i = arith.addi %firsts, %steps : !each_thread
    %inside = arith.cmpi slt, %i, %ends : !each_thread
    %counts = norm.load %row[%i] mask %inside : !each_thread -> !each_thread
    %within, %sum = norm.scan sum(%counts) axes [0] exclusive
        : !each_thread -> !each_thread total(i32)
    %carries = norm.broadcast %carry : i32 -> !each_thread
    %before = arith.addi %carries, %within : !each_thread
    norm.store %before, %row[%i] mask %inside : !each_thread, !each_thread
    %next = arith.addi %carry, %sum : i32
    scf.yield %next : i32
  }
  norm.store %total, %workspace[%expert] : i32, i32
}

// The lanes of the warp that are valid and have this lane's expert, by one ballot for each bit.
func.func private @same_expert(%expert: i32, %valid: i1) -> i64 {
  %all = arith.constant -1 : i64
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %bits = arith.constant 8 : i32
  %voters = norm.vote_ballot_sync %all, %valid : i1 -> i64
  %peers = scf.for %bit = %zero to %bits step %one iter_args(%alike = %voters) -> i64 : i32 {
    %shifted = arith.shrui %expert, %bit : i32
    %is_set = arith.trunci %shifted : i32 to i1
    %set = norm.vote_ballot_sync %all, %is_set : i1 -> i64
    %clear = arith.xori %set, %all : i64
    %agree = arith.select %is_set, %set, %clear : i64
    %next = arith.andi %alike, %agree : i64
    scf.yield %next : i64
  }
  return %peers : i64
}

// Each warp takes 8 choices a lane, in order, and has a cursor for each expert.
norm.kernel @place(%experts: !norm.ptr<i32>, %order: !norm.ptr<i32>, %starts: !norm.ptr<i32>,
                   %workspace: !norm.ptr<i32>, %n: i32) threads 256 attributes {dependent_launch} {
  %zero = arith.constant 0 : i32
  %c8 = arith.constant 8 : i32
  %c256 = arith.constant 256 : i32
  %c2048 = arith.constant 2048 : i32
  %thread = norm.thread_id : i32
  %lane = norm.lane_id : i32
  %lanes = norm.lane_count : i32
  %share = arith.muli %lanes, %c8 : i32
  %block = norm.block_id 0 : i32
  %blocks = norm.grid_size 0 : i32
  %zeros = arith.constant dense<0> : !choices
  %cursors = norm.local_alloc : !norm.local<2048xi32>
  norm.local_store %zeros, %cursors : !choices, !norm.local<2048xi32>
  norm.grid_wait

  %chosen, %valid = func.call @load_choices(%experts, %n) : (!norm.ptr<i32>, i32) -> (!choices, !mask)
  %row = func.call @row_of(%workspace, %thread, %blocks) : (!norm.ptr<i32>, i32, i32) -> !norm.ptr<i32>
  %in_earlier_blocks = norm.load %row[%block] : i32 -> i32
  %each_expert = norm.iota 0 : !each_thread
  %totals = norm.load %workspace[%each_expert] : !each_thread -> !each_thread

  // The cursors first count each warp's choices.
  %kept = norm.local_alloc : !norm.local<2048xi32>
  norm.local_store %chosen, %kept : !choices, !norm.local<2048xi32>
  %i = norm.iota 0 : !choices
  %shares = norm.broadcast %share : i32 -> !choices
  %widths = arith.constant dense<256> : !choices
  %ones = arith.constant dense<1> : !choices
  %owners = arith.divui %i, %shares : !choices
  %rows = arith.muli %owners, %widths : !choices
  %slots = arith.addi %rows, %chosen : !choices
  %counted = norm.local_atomic "add" %ones, %cursors[%slots] mask %valid
      : !choices, !norm.local<2048xi32>

  // Thread e then turns the counts of expert e into places.
  %firsts = norm.scan sum(%totals) axes [0] exclusive : !each_thread -> !each_thread
  %first = norm.unpack %firsts : !each_thread
  %is_first_block = arith.cmpi eq, %block, %zero : i32
  norm.store %first, %starts[%thread] mask %is_first_block : i32, i32
  %own_first = arith.addi %first, %in_earlier_blocks : i32
  %warps = arith.divui %c256, %lanes : i32
  %in_use = arith.muli %warps, %c256 : i32
  norm.barrier
  %own_end = scf.for %top = %zero to %in_use step %c256 iter_args(%next = %own_first) -> i32 : i32 {
    %slot = arith.addi %top, %thread : i32
    %count = norm.local_atomic "exchange" %next, %cursors[%slot] : i32, !norm.local<2048xi32>
    %after = arith.addi %next, %count : i32
    scf.yield %after : i32
  }
  norm.barrier

  // Of the lanes with one expert, the lowest moves the cursor for all, and each adds its rank.
  %warp = arith.divui %thread, %lanes : i32
  %own_cursors = arith.muli %warp, %c256 : i32
  %warp_start = arith.muli %warp, %share : i32
  %lane_start = arith.addi %warp_start, %lane : i32
  %block_start = arith.muli %block, %c2048 : i32
  scf.for %step = %zero to %share step %lanes : i32 {
    %at = arith.addi %lane_start, %step : i32
    %expert = norm.local_load %kept[%at] : !norm.local<2048xi32> -> i32
    %is_valid = arith.cmpi ult, %expert, %c256 : i32
    %peers = func.call @same_expert(%expert, %is_valid) : (i32, i1) -> i64
    %rank = norm.lane_rank %peers : i64
    %wide_count = math.ctpop %peers : i64
    %count = arith.trunci %wide_count : i64 to i32
    %wide_lowest = math.cttz %peers : i64
    %lowest = arith.trunci %wide_lowest : i64 to i32
    %leader = arith.select %is_valid, %lowest, %lane : i32
    %is_lowest = arith.cmpi eq, %rank, %zero : i32
    %leads = arith.andi %is_valid, %is_lowest : i1
    %slot = arith.addi %own_cursors, %expert : i32
    %found = norm.local_atomic "add" %count, %cursors[%slot] mask %leads : i32, !norm.local<2048xi32>
    %base = norm.shuffle %found from %leader : i32
    %place = arith.addi %base, %rank : i32
    %choice = arith.addi %block_start, %at : i32
    norm.store %choice, %order[%place] mask %is_valid : i32, i32
  }
}
