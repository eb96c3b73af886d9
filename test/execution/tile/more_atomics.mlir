// Atomics on floats, and on local memory.
//
// In each `*_kinds`, every kind in turn takes its operand from x and updates a number, in global and
// then in local memory. A row of the result has what each found there, and last the number itself.

#one = #norm.layout<elements = [8], threads = [1], order = [0]>

norm.entry @f32_kinds "(x: f32[8]) -> (y: f32[2, 8])" requires ["contiguous(x)", "contiguous(y)"] {
  norm.launch @each_f32_kinds grid ["1"] arguments ["x", "y"]
}
norm.kernel @each_f32_kinds(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>) threads 1 {
  %i = norm.iota 0 : tensor<8xi32, #one>
  %all = norm.load %x[%i] : tensor<8xi32, #one> -> tensor<8xf32, #one>
  %v:8 = norm.unpack %all : tensor<8xf32, #one>
  %at = arith.constant 7 : i32
  norm.atomic_store %v#0, %y[%at] : f32, i32
  %0 = norm.atomic "add" %v#1, %y[%at] : f32, i32
  %1 = norm.atomic "max" %v#2, %y[%at] scope "block" : f32, i32
  %2 = norm.atomic "min" %v#3, %y[%at] ordering "acq_rel" : f32, i32
  %3 = norm.atomic "exchange" %v#4, %y[%at] : f32, i32
  %4 = norm.atomic "exchange" %v#5, %y[%at] expected %v#0 : f32, i32
  %5 = norm.atomic "exchange" %v#6, %y[%at] expected %v#4 : f32, i32
  %6 = norm.atomic "max" %v#7, %y[%at] : f32, i32
  %7 = norm.atomic_load %y[%at] : i32 -> f32
  %found = norm.pack %0, %1, %2, %3, %4, %5, %6, %7 : tensor<8xf32, #one>
  norm.store %found, %y[%i] : tensor<8xf32, #one>, tensor<8xi32, #one>

  %b = norm.local_alloc : !norm.local<8xf32>
  norm.local_store %v#0, %b[%at] : f32, !norm.local<8xf32>
  %l0 = norm.local_atomic "add" %v#1, %b[%at] : f32, !norm.local<8xf32>
  %l1 = norm.local_atomic "max" %v#2, %b[%at] : f32, !norm.local<8xf32>
  %l2 = norm.local_atomic "min" %v#3, %b[%at] : f32, !norm.local<8xf32>
  %l3 = norm.local_atomic "exchange" %v#4, %b[%at] : f32, !norm.local<8xf32>
  %l4 = norm.local_atomic "exchange" %v#5, %b[%at] expected %v#0 : f32, !norm.local<8xf32>
  %l5 = norm.local_atomic "exchange" %v#6, %b[%at] expected %v#4 : f32, !norm.local<8xf32>
  %l6 = norm.local_atomic "max" %v#7, %b[%at] : f32, !norm.local<8xf32>
  %l7 = norm.local_load %b[%at] : !norm.local<8xf32> -> f32
  %local = norm.pack %l0, %l1, %l2, %l3, %l4, %l5, %l6, %l7 : tensor<8xf32, #one>
  %width = arith.constant 8 : i32
  %second = norm.advance %y, %width : !norm.ptr<f32>, i32
  norm.store %local, %second[%i] : tensor<8xf32, #one>, tensor<8xi32, #one>
}

norm.entry @f64_kinds "(x: f64[8]) -> (y: f64[2, 8])" requires ["contiguous(x)", "contiguous(y)"] {
  norm.launch @each_f64_kinds grid ["1"] arguments ["x", "y"]
}
norm.kernel @each_f64_kinds(%x: !norm.ptr<f64>, %y: !norm.ptr<f64>) threads 1 {
  %i = norm.iota 0 : tensor<8xi32, #one>
  %all = norm.load %x[%i] : tensor<8xi32, #one> -> tensor<8xf64, #one>
  %v:8 = norm.unpack %all : tensor<8xf64, #one>
  %at = arith.constant 7 : i32
  norm.atomic_store %v#0, %y[%at] : f64, i32
  %0 = norm.atomic "add" %v#1, %y[%at] : f64, i32
  %1 = norm.atomic "max" %v#2, %y[%at] scope "block" : f64, i32
  %2 = norm.atomic "min" %v#3, %y[%at] ordering "acq_rel" : f64, i32
  %3 = norm.atomic "exchange" %v#4, %y[%at] : f64, i32
  %4 = norm.atomic "exchange" %v#5, %y[%at] expected %v#0 : f64, i32
  %5 = norm.atomic "exchange" %v#6, %y[%at] expected %v#4 : f64, i32
  %6 = norm.atomic "max" %v#7, %y[%at] : f64, i32
  %7 = norm.atomic_load %y[%at] : i32 -> f64
  %found = norm.pack %0, %1, %2, %3, %4, %5, %6, %7 : tensor<8xf64, #one>
  norm.store %found, %y[%i] : tensor<8xf64, #one>, tensor<8xi32, #one>

  %b = norm.local_alloc : !norm.local<8xf64>
  norm.local_store %v#0, %b[%at] : f64, !norm.local<8xf64>
  %l0 = norm.local_atomic "add" %v#1, %b[%at] : f64, !norm.local<8xf64>
  %l1 = norm.local_atomic "max" %v#2, %b[%at] : f64, !norm.local<8xf64>
  %l2 = norm.local_atomic "min" %v#3, %b[%at] : f64, !norm.local<8xf64>
  %l3 = norm.local_atomic "exchange" %v#4, %b[%at] : f64, !norm.local<8xf64>
  %l4 = norm.local_atomic "exchange" %v#5, %b[%at] expected %v#0 : f64, !norm.local<8xf64>
  %l5 = norm.local_atomic "exchange" %v#6, %b[%at] expected %v#4 : f64, !norm.local<8xf64>
  %l6 = norm.local_atomic "max" %v#7, %b[%at] : f64, !norm.local<8xf64>
  %l7 = norm.local_load %b[%at] : !norm.local<8xf64> -> f64
  %local = norm.pack %l0, %l1, %l2, %l3, %l4, %l5, %l6, %l7 : tensor<8xf64, #one>
  %width = arith.constant 8 : i32
  %second = norm.advance %y, %width : !norm.ptr<f64>, i32
  norm.store %local, %second[%i] : tensor<8xf64, #one>, tensor<8xi32, #one>
}

norm.entry @f16_kinds "(x: f16[8]) -> (y: f16[2, 8])" requires ["contiguous(x)", "contiguous(y)"] {
  norm.launch @each_f16_kinds grid ["1"] arguments ["x", "y"]
}
norm.kernel @each_f16_kinds(%x: !norm.ptr<f16>, %y: !norm.ptr<f16>) threads 1 {
  %i = norm.iota 0 : tensor<8xi32, #one>
  %all = norm.load %x[%i] : tensor<8xi32, #one> -> tensor<8xf16, #one>
  %v:8 = norm.unpack %all : tensor<8xf16, #one>
  %at = arith.constant 7 : i32
  norm.atomic_store %v#0, %y[%at] : f16, i32
  %0 = norm.atomic "add" %v#1, %y[%at] : f16, i32
  %1 = norm.atomic "max" %v#2, %y[%at] scope "block" : f16, i32
  %2 = norm.atomic "min" %v#3, %y[%at] ordering "acq_rel" : f16, i32
  %3 = norm.atomic "exchange" %v#4, %y[%at] : f16, i32
  %4 = norm.atomic "exchange" %v#5, %y[%at] expected %v#0 : f16, i32
  %5 = norm.atomic "exchange" %v#6, %y[%at] expected %v#4 : f16, i32
  %6 = norm.atomic "max" %v#7, %y[%at] : f16, i32
  %7 = norm.atomic_load %y[%at] : i32 -> f16
  %found = norm.pack %0, %1, %2, %3, %4, %5, %6, %7 : tensor<8xf16, #one>
  norm.store %found, %y[%i] : tensor<8xf16, #one>, tensor<8xi32, #one>

  %b = norm.local_alloc : !norm.local<8xf16>
  norm.local_store %v#0, %b[%at] : f16, !norm.local<8xf16>
  %l0 = norm.local_atomic "add" %v#1, %b[%at] : f16, !norm.local<8xf16>
  %l1 = norm.local_atomic "max" %v#2, %b[%at] : f16, !norm.local<8xf16>
  %l2 = norm.local_atomic "min" %v#3, %b[%at] : f16, !norm.local<8xf16>
  %l3 = norm.local_atomic "exchange" %v#4, %b[%at] : f16, !norm.local<8xf16>
  %l4 = norm.local_atomic "exchange" %v#5, %b[%at] expected %v#0 : f16, !norm.local<8xf16>
  %l5 = norm.local_atomic "exchange" %v#6, %b[%at] expected %v#4 : f16, !norm.local<8xf16>
  %l6 = norm.local_atomic "max" %v#7, %b[%at] : f16, !norm.local<8xf16>
  %l7 = norm.local_load %b[%at] : !norm.local<8xf16> -> f16
  %local = norm.pack %l0, %l1, %l2, %l3, %l4, %l5, %l6, %l7 : tensor<8xf16, #one>
  %width = arith.constant 8 : i32
  %second = norm.advance %y, %width : !norm.ptr<f16>, i32
  norm.store %local, %second[%i] : tensor<8xf16, #one>, tensor<8xi32, #one>
}

norm.entry @bf16_kinds "(x: bf16[8]) -> (y: bf16[2, 8])" requires ["contiguous(x)", "contiguous(y)"] {
  norm.launch @each_bf16_kinds grid ["1"] arguments ["x", "y"]
}
norm.kernel @each_bf16_kinds(%x: !norm.ptr<bf16>, %y: !norm.ptr<bf16>) threads 1 {
  %i = norm.iota 0 : tensor<8xi32, #one>
  %all = norm.load %x[%i] : tensor<8xi32, #one> -> tensor<8xbf16, #one>
  %v:8 = norm.unpack %all : tensor<8xbf16, #one>
  %at = arith.constant 7 : i32
  norm.atomic_store %v#0, %y[%at] : bf16, i32
  %0 = norm.atomic "add" %v#1, %y[%at] : bf16, i32
  %1 = norm.atomic "max" %v#2, %y[%at] scope "block" : bf16, i32
  %2 = norm.atomic "min" %v#3, %y[%at] ordering "acq_rel" : bf16, i32
  %3 = norm.atomic "exchange" %v#4, %y[%at] : bf16, i32
  %4 = norm.atomic "exchange" %v#5, %y[%at] expected %v#0 : bf16, i32
  %5 = norm.atomic "exchange" %v#6, %y[%at] expected %v#4 : bf16, i32
  %6 = norm.atomic "max" %v#7, %y[%at] : bf16, i32
  %7 = norm.atomic_load %y[%at] : i32 -> bf16
  %found = norm.pack %0, %1, %2, %3, %4, %5, %6, %7 : tensor<8xbf16, #one>
  norm.store %found, %y[%i] : tensor<8xbf16, #one>, tensor<8xi32, #one>

  %b = norm.local_alloc : !norm.local<8xbf16>
  norm.local_store %v#0, %b[%at] : bf16, !norm.local<8xbf16>
  %l0 = norm.local_atomic "add" %v#1, %b[%at] : bf16, !norm.local<8xbf16>
  %l1 = norm.local_atomic "max" %v#2, %b[%at] : bf16, !norm.local<8xbf16>
  %l2 = norm.local_atomic "min" %v#3, %b[%at] : bf16, !norm.local<8xbf16>
  %l3 = norm.local_atomic "exchange" %v#4, %b[%at] : bf16, !norm.local<8xbf16>
  %l4 = norm.local_atomic "exchange" %v#5, %b[%at] expected %v#0 : bf16, !norm.local<8xbf16>
  %l5 = norm.local_atomic "exchange" %v#6, %b[%at] expected %v#4 : bf16, !norm.local<8xbf16>
  %l6 = norm.local_atomic "max" %v#7, %b[%at] : bf16, !norm.local<8xbf16>
  %l7 = norm.local_load %b[%at] : !norm.local<8xbf16> -> bf16
  %local = norm.pack %l0, %l1, %l2, %l3, %l4, %l5, %l6, %l7 : tensor<8xbf16, #one>
  %width = arith.constant 8 : i32
  %second = norm.advance %y, %width : !norm.ptr<bf16>, i32
  norm.store %local, %second[%i] : tensor<8xbf16, #one>, tensor<8xi32, #one>
}

norm.entry @i64_kinds "(x: i64[8]) -> (y: i64[2, 8])" requires ["contiguous(x)", "contiguous(y)"] {
  norm.launch @each_i64_kinds grid ["1"] arguments ["x", "y"]
}
norm.kernel @each_i64_kinds(%x: !norm.ptr<i64>, %y: !norm.ptr<i64>) threads 1 {
  %i = norm.iota 0 : tensor<8xi32, #one>
  %all = norm.load %x[%i] : tensor<8xi32, #one> -> tensor<8xi64, #one>
  %v:8 = norm.unpack %all : tensor<8xi64, #one>
  %at = arith.constant 7 : i32
  norm.atomic_store %v#0, %y[%at] : i64, i32
  %0 = norm.atomic "add" %v#1, %y[%at] : i64, i32
  %1 = norm.atomic "max" %v#2, %y[%at] scope "block" : i64, i32
  %2 = norm.atomic "min" %v#3, %y[%at] ordering "acq_rel" : i64, i32
  %3 = norm.atomic "exchange" %v#4, %y[%at] : i64, i32
  %4 = norm.atomic "exchange" %v#5, %y[%at] expected %v#0 : i64, i32
  %5 = norm.atomic "exchange" %v#6, %y[%at] expected %v#4 : i64, i32
  %6 = norm.atomic "max" %v#7, %y[%at] : i64, i32
  %7 = norm.atomic_load %y[%at] : i32 -> i64
  %found = norm.pack %0, %1, %2, %3, %4, %5, %6, %7 : tensor<8xi64, #one>
  norm.store %found, %y[%i] : tensor<8xi64, #one>, tensor<8xi32, #one>

  %b = norm.local_alloc : !norm.local<8xi64>
  norm.local_store %v#0, %b[%at] : i64, !norm.local<8xi64>
  %l0 = norm.local_atomic "add" %v#1, %b[%at] : i64, !norm.local<8xi64>
  %l1 = norm.local_atomic "max" %v#2, %b[%at] : i64, !norm.local<8xi64>
  %l2 = norm.local_atomic "min" %v#3, %b[%at] : i64, !norm.local<8xi64>
  %l3 = norm.local_atomic "exchange" %v#4, %b[%at] : i64, !norm.local<8xi64>
  %l4 = norm.local_atomic "exchange" %v#5, %b[%at] expected %v#0 : i64, !norm.local<8xi64>
  %l5 = norm.local_atomic "exchange" %v#6, %b[%at] expected %v#4 : i64, !norm.local<8xi64>
  %l6 = norm.local_atomic "max" %v#7, %b[%at] : i64, !norm.local<8xi64>
  %l7 = norm.local_load %b[%at] : !norm.local<8xi64> -> i64
  %local = norm.pack %l0, %l1, %l2, %l3, %l4, %l5, %l6, %l7 : tensor<8xi64, #one>
  %width = arith.constant 8 : i32
  %second = norm.advance %y, %width : !norm.ptr<i64>, i32
  norm.store %local, %second[%i] : tensor<8xi64, #one>, tensor<8xi32, #one>
}

// The bit operations and unsigned extremes of all of x, by 96 threads at once.
norm.entry @bits "(x: i32[192]) -> (y: i32[5])" requires ["contiguous(x)", "contiguous(y)"] {
  norm.launch @combine_bits grid ["1"] arguments ["x", "y"]
}
!all = tensor<192xi32>
!five = !norm.local<8xi32>
norm.kernel @combine_bits(%x: !norm.ptr<i32>, %y: !norm.ptr<i32>) threads 96 {
  %b = norm.local_alloc : !five
  %start = arith.constant dense<[-1, 0, 0, 0, -1, 0, 0, 0]> : tensor<8xi32>
  norm.local_store %start, %b : tensor<8xi32>, !five
  %i = norm.iota 0 : !all
  %v = norm.load %x[%i] : !all -> !all
  %at0 = arith.constant dense<0> : !all
  %0 = norm.local_atomic "and" %v, %b[%at0] : !all, !five
  %at1 = arith.constant dense<1> : !all
  %1 = norm.local_atomic "or" %v, %b[%at1] : !all, !five
  %at2 = arith.constant dense<2> : !all
  %2 = norm.local_atomic "xor" %v, %b[%at2] : !all, !five
  %at3 = arith.constant dense<3> : !all
  %3 = norm.local_atomic "umax" %v, %b[%at3] : !all, !five
  %at4 = arith.constant dense<4> : !all
  %4 = norm.local_atomic "umin" %v, %b[%at4] : !all, !five
  %t = norm.thread_id : i32
  %count = arith.constant 5 : i32
  %wanted = arith.cmpi ult, %t, %count : i32
  scf.if %wanted {
    %r = norm.local_load %b[%t] : !five -> i32
    norm.store %r, %y[%t] : i32, i32
  }
}

// y[k] += the x whose bin is k, first within each block and then across them. Negative bins are left
// out. A tile of 32 has copies in 64 threads, which must not add it twice.
norm.entry @bin_sums "(x: f32[N, 32], bins: i32[N, 32]) -> (y: f32[4])"
    requires ["contiguous(x)", "contiguous(bins)", "contiguous(y)"] {
  norm.launch @clear grid ["1"] arguments ["y"]
  norm.launch @add_bins grid ["N"] arguments ["x", "bins", "y"]
}
norm.kernel @clear(%y: !norm.ptr<f32>) threads 4 {
  %t = norm.thread_id : i32
  %zero = arith.constant 0.0 : f32
  norm.store %zero, %y[%t] : f32, i32
}
norm.kernel @add_bins(%x: !norm.ptr<f32>, %bins: !norm.ptr<i32>, %y: !norm.ptr<f32>) threads 64 {
  %sums = norm.local_alloc : !norm.local<4xf32>
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  norm.local_store %zeros, %sums : tensor<4xf32>, !norm.local<4xf32>
  %block = norm.block_id 0 : i32
  %width = arith.constant 32 : i32
  %start = arith.muli %block, %width : i32
  %starts = norm.broadcast %start : i32 -> tensor<32xi32>
  %steps = norm.iota 0 : tensor<32xi32>
  %i = arith.addi %starts, %steps : tensor<32xi32>
  %v = norm.load %x[%i] : tensor<32xi32> -> tensor<32xf32>
  %bin = norm.load %bins[%i] : tensor<32xi32> -> tensor<32xi32>
  %least = arith.constant dense<0> : tensor<32xi32>
  %wanted = arith.cmpi sge, %bin, %least : tensor<32xi32>
  %0 = norm.local_atomic "add" %v, %sums[%bin] mask %wanted : tensor<32xf32>, !norm.local<4xf32>
  %own = norm.local_load %sums : !norm.local<4xf32> -> tensor<4xf32>
  %k = norm.iota 0 : tensor<4xi32>
  %1 = norm.atomic "add" %own, %y[%k] : tensor<4xf32>, tensor<4xi32>
}
