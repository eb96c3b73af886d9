// Atomics and the grid barrier.

// y[k] = how many elements of x are k. A first kernel clears y.
norm.entry @histogram "(x: i32[N, 256]) -> (y: i32[4])" requires ["contiguous(x)", "contiguous(y)"] {
  norm.launch @clear grid ["1"] arguments ["y"]
  norm.launch @count grid ["N"] arguments ["x", "y"]
}
norm.kernel @clear(%y: !norm.ptr<i32>) threads 4 {
  %t = norm.thread_id : i32
  %zero = arith.constant 0 : i32
  norm.store %zero, %y[%t] : i32, i32
}
norm.kernel @count(%x: !norm.ptr<i32>, %y: !norm.ptr<i32>) threads 64 {
  %block = norm.block_id 0 : i32
  %width = arith.constant 256 : i32
  %start = arith.muli %block, %width : i32
  %row = norm.advance %x, %start : !norm.ptr<i32>, i32
  %i = norm.iota 0 : tensor<256xi32>
  %bins = norm.load %row[%i] : tensor<256xi32> -> tensor<256xi32>
  %ones = arith.constant dense<1> : tensor<256xi32>
  %four = arith.constant dense<4> : tensor<256xi32>
  %inside = arith.cmpi ult, %bins, %four : tensor<256xi32>
  %old = norm.atomic "add" %ones, %y[%bins] mask %inside : tensor<256xi32>, tensor<256xi32>
}

// Each kind in turn takes its operand from x and updates the last element of y. The others are what
// each found there.
norm.entry @kinds "(x: i64[12]) -> (y: i64[13])" requires ["contiguous(x)", "contiguous(y)"] {
  norm.launch @each_kind grid ["1"] arguments ["x", "y"]
}
#one = #norm.layout<elements = [12], threads = [1], order = [0]>
norm.kernel @each_kind(%x: !norm.ptr<i64>, %y: !norm.ptr<i64>) threads 1 {
  %i = norm.iota 0 : tensor<12xi32, #one>
  %all = norm.load %x[%i] : tensor<12xi32, #one> -> tensor<12xi64, #one>
  %v:12 = norm.unpack %all : tensor<12xi64, #one>
  %at = arith.constant 12 : i32
  norm.atomic_store %v#0, %y[%at] ordering "release" : i64, i32
  %0 = norm.atomic_load %y[%at] ordering "acquire" : i32 -> i64
  %1 = norm.atomic "add" %v#1, %y[%at] : i64, i32
  %2 = norm.atomic "and" %v#2, %y[%at] scope "block" : i64, i32
  %3 = norm.atomic "or" %v#3, %y[%at] scope "cluster" : i64, i32
  %4 = norm.atomic "xor" %v#4, %y[%at] ordering "acq_rel" : i64, i32
  %5 = norm.atomic "min" %v#5, %y[%at] : i64, i32
  %6 = norm.atomic "umin" %v#6, %y[%at] : i64, i32
  %7 = norm.atomic "umax" %v#7, %y[%at] : i64, i32
  %8 = norm.atomic "max" %v#8, %y[%at] : i64, i32
  %9 = norm.atomic "exchange" %v#9, %y[%at] : i64, i32
  %10 = norm.atomic "exchange" %v#10, %y[%at] expected %v#0 : i64, i32
  %11 = norm.atomic "exchange" %v#11, %y[%at] expected %v#9 : i64, i32
  %found = norm.pack %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11 : tensor<12xi64, #one>
  norm.store %found, %y[%i] : tensor<12xi64, #one>, tensor<12xi32, #one>
}

// The column sums of x. Each block copies a row to the workspace, and the last to arrive adds them.
norm.entry @last_block "(x: i32[N, 64]) -> (y: i32[64])" workspace "256 * N"
    requires ["contiguous(x)", "contiguous(y)"] {
  norm.launch @sum_in_last grid ["N"] arguments ["x", "y", "workspace", "$counters"]
}
norm.kernel @sum_in_last(%x: !norm.ptr<i32>, %y: !norm.ptr<i32>, %rows: !norm.ptr<i32>,
                         %counters: !norm.ptr<i32>) threads 64 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c64 = arith.constant 64 : i32
  %t = norm.thread_id : i32
  %block = norm.block_id 0 : i32
  %blocks = norm.grid_size 0 : i32
  %start = arith.muli %block, %c64 : i32
  %own = arith.addi %start, %t : i32
  %v = norm.load %x[%own] : i32 -> i32
  norm.store %v, %rows[%own] : i32, i32
  norm.barrier
  %first = arith.cmpi eq, %t, %c0 : i32
  %before = norm.atomic "add" %c1, %counters[%c0] mask %first ordering "acq_rel" : i32, i32
  %slot = norm.local_alloc : !norm.local<1xi32>
  norm.local_store %before, %slot[%c0] mask %first : i32, !norm.local<1xi32>
  %ticket = norm.local_load %slot[%c0] : !norm.local<1xi32> -> i32
  %others = arith.subi %blocks, %c1 : i32
  %last = arith.cmpi eq, %ticket, %others : i32
  scf.if %last {
    norm.store %c0, %counters[%c0] mask %first : i32, i32
    %end = arith.muli %blocks, %c64 : i32
    %sum = scf.for %i = %t to %end step %c64 iter_args(%total = %c0) -> i32 : i32 {
      %term = norm.load %rows[%i] : i32 -> i32
      %next = arith.addi %total, %term : i32
      scf.yield %next : i32
    }
    norm.store %sum, %y[%t] : i32, i32
  }
}

// Moves each row of x up by one, k times over, with two grid barriers a turn and one at the end if
// `odd` is not 0. The grid has two axes.
norm.entry @rotate "(x: i32[N, 96], k: i32, odd: i32) -> (y: i32[N, 96])"
    requires ["contiguous(x)", "contiguous(y)", "N % 2 == 0"] {
  norm.launch @rotate_rows grid ["N / 2", "2"] arguments ["x", "y", "N", "k", "odd", "$counters"]
}
norm.kernel @rotate_rows(%x: !norm.ptr<i32>, %y: !norm.ptr<i32>, %n: i32, %k: i32, %odd: i32,
                         %counters: !norm.ptr<i32>) threads 96 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c96 = arith.constant 96 : i32
  %t = norm.thread_id : i32
  %column = norm.block_id 0 : i32
  %half = norm.block_id 1 : i32
  %twice = arith.addi %column, %column : i32
  %block = arith.addi %twice, %half : i32
  %start = arith.muli %block, %c96 : i32
  %own = arith.addi %start, %t : i32
  %size = arith.muli %n, %c96 : i32
  %below = arith.addi %own, %c96 : i32
  %next = arith.remui %below, %size : i32
  %v = norm.load %x[%own] : i32 -> i32
  norm.store %v, %y[%own] : i32, i32
  scf.for %turn = %c0 to %k step %c1 : i32 {
    norm.grid_barrier %counters
    %theirs = norm.load %y[%next] : i32 -> i32
    norm.grid_barrier %counters
    norm.store %theirs, %y[%own] : i32, i32
  }
  %again = arith.cmpi ne, %odd, %c0 : i32
  scf.if %again {
    norm.grid_barrier %counters
  }
}
