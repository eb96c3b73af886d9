// Reductions and conversions in hand-written kernels.

// Counts whose last warp is partial, one value to a thread.
norm.entry @ones "(x: f32[180]) -> (y: f32[3])" {
  norm.launch @sum129 grid ["1"] arguments ["x", "y", "0"]
  norm.launch @sum159 grid ["1"] arguments ["x", "y", "1"]
  norm.launch @sum180 grid ["1"] arguments ["x", "y", "2"]
}

norm.kernel @sum129(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>, %place: i32) threads 129 {
  %at = norm.iota 0 : tensor<129xi32>
  %v = norm.load %x[%at] : tensor<129xi32> -> tensor<129xf32>
  %sum = norm.reduce sum(%v) axes [0] : (tensor<129xf32>) -> tensor<1xf32>
  %to = norm.broadcast %place : i32 -> tensor<1xi32>
  norm.store %sum, %y[%to] : tensor<1xf32>, tensor<1xi32>
}

norm.kernel @sum159(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>, %place: i32) threads 159 {
  %at = norm.iota 0 : tensor<159xi32>
  %v = norm.load %x[%at] : tensor<159xi32> -> tensor<159xf32>
  %sum = norm.reduce sum(%v) axes [0] : (tensor<159xf32>) -> tensor<1xf32>
  %to = norm.broadcast %place : i32 -> tensor<1xi32>
  norm.store %sum, %y[%to] : tensor<1xf32>, tensor<1xi32>
}

norm.kernel @sum180(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>, %place: i32) threads 180 {
  %at = norm.iota 0 : tensor<180xi32>
  %v = norm.load %x[%at] : tensor<180xi32> -> tensor<180xf32>
  %sum = norm.reduce sum(%v) axes [0] : (tensor<180xf32>) -> tensor<1xf32>
  %to = norm.broadcast %place : i32 -> tensor<1xi32>
  norm.store %sum, %y[%to] : tensor<1xf32>, tensor<1xi32>
}

// Every kind on bytes, whose padding must hold the right identity: 11 warps of 32 lanes.
norm.entry @kinds "(x: i8[352]) -> (y: i8[6])" {
  norm.launch @kinds_kernel grid ["1"] arguments ["x", "y"]
}

!bytes = tensor<352xi8>
norm.kernel @kinds_kernel(%x: !norm.ptr<i8>, %y: !norm.ptr<i8>) threads 352 {
  %at = norm.iota 0 : tensor<352xi32>
  %v = norm.load %x[%at] : tensor<352xi32> -> !bytes
  %r:6 = norm.reduce sum(%v), product(%v), max(%v), min(%v), or(%v), and(%v) axes [0]
      : (!bytes, !bytes, !bytes, !bytes, !bytes, !bytes) -> (i8, i8, i8, i8, i8, i8)
  %thread = norm.thread_id : i32
  %zero = arith.constant 0 : i32
  %first = arith.cmpi eq, %thread, %zero : i32
  %0 = arith.constant 0 : i32
  norm.store %r#0, %y[%0] mask %first : i8, i32
  %1 = arith.constant 1 : i32
  norm.store %r#1, %y[%1] mask %first : i8, i32
  %2 = arith.constant 2 : i32
  norm.store %r#2, %y[%2] mask %first : i8, i32
  %3 = arith.constant 3 : i32
  norm.store %r#3, %y[%3] mask %first : i8, i32
  %4 = arith.constant 4 : i32
  norm.store %r#4, %y[%4] mask %first : i8, i32
  %5 = arith.constant 5 : i32
  norm.store %r#5, %y[%5] mask %first : i8, i32
}

// Each row's maximum: a NaN wins in its own row only.
norm.entry @maxima "(x: f16[2, 96]) -> (y: f16[2])" requires ["contiguous(x)", "contiguous(y)"] {
  norm.launch @maxima_kernel grid ["1"] arguments ["x", "y"]
}

norm.kernel @maxima_kernel(%x: !norm.ptr<f16>, %y: !norm.ptr<f16>) threads 96 {
  %i = norm.iota 0 : tensor<2x96xi32>
  %j = norm.iota 1 : tensor<2x96xi32>
  %width = arith.constant dense<96> : tensor<2x96xi32>
  %start = arith.muli %i, %width : tensor<2x96xi32>
  %at = arith.addi %start, %j : tensor<2x96xi32>
  %v = norm.load %x[%at] contiguity 2 alignment 4 : tensor<2x96xi32> -> tensor<2x96xf16>
  %top = norm.reduce max(%v) axes [1] : (tensor<2x96xf16>) -> tensor<2x1xf16>
  %rows = norm.iota 0 : tensor<2x1xi32>
  norm.store %top, %y[%rows] : tensor<2x1xf16>, tensor<2x1xi32>
}

// Halves a row until no element is above 1. The loop's condition is a reduced scalar, so the
// reduction's barrier may lie within it.
norm.entry @halve "(x: f32[128]) -> (y: f32[128])" {
  norm.launch @halve_kernel grid ["1"] arguments ["x", "y"]
}

!row = tensor<128xf32>
norm.kernel @halve_kernel(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>) threads 128 {
  %at = norm.iota 0 : tensor<128xi32>
  %start = norm.load %x[%at] : tensor<128xi32> -> !row
  %one = arith.constant dense<1.0> : !row
  %half = arith.constant dense<0.5> : !row
  %end = scf.while (%v = %start) : (!row) -> !row {
    %above = arith.cmpf ogt, %v, %one : !row
    %any = norm.reduce or(%above) axes [0] : (tensor<128xi1>) -> i1
    scf.condition(%any) %v : !row
  } do {
  ^bb0(%v: !row):
    %next = arith.mulf %v, %half : !row
    scf.yield %next : !row
  }
  norm.store %end, %y[%at] : !row, tensor<128xi32>
}

// Column sums with 16 values a thread, which take turns where local memory is short.
norm.entry @columns "(x: i32[8, 512]) -> (y: i32[512])" requires ["contiguous(x)"] {
  norm.launch @columns_kernel grid ["1"] arguments ["x", "y"]
}

#wide = #norm.layout<elements = [1, 4], threads = [8, 32], order = [1, 0]>
!wide = tensor<8x512xi32, #wide>
!sums = tensor<1x512xi32, #wide>
norm.kernel @columns_kernel(%x: !norm.ptr<i32>, %y: !norm.ptr<i32>) threads 256 {
  %i = norm.iota 0 : !wide
  %j = norm.iota 1 : !wide
  %width = arith.constant dense<512> : !wide
  %start = arith.muli %i, %width : !wide
  %at = arith.addi %start, %j : !wide
  %v = norm.load %x[%at] : !wide -> !wide
  %sums = norm.reduce sum(%v) axes [0] : (!wide) -> !sums
  %to = norm.iota 1 : !sums
  norm.store %sums, %y[%to] : !sums, !sums
}

// A copy that deals a tile to a cluster's blocks in one way and collects it in another.
norm.entry @redeal "(x: i32[1024]) -> (y: i32[1024])" {
  norm.launch @redeal_kernel grid ["4"] arguments ["x", "y"]
}

!fine = tensor<1024xi32, #norm.layout<elements = [1], threads = [32], blocks = [4], order = [0]>>
!coarse = tensor<1024xi32, #norm.layout<elements = [4], threads = [32], blocks = [4], order = [0]>>
norm.kernel @redeal_kernel(%x: !norm.ptr<i32>, %y: !norm.ptr<i32>) threads 32 cluster 4 {
  %from = norm.iota 0 : !fine
  %v = norm.load %x[%from] : !fine -> !fine
  %w = norm.convert_layout %v : !fine -> !coarse
  %to = norm.iota 0 : !coarse
  norm.store %w, %y[%to] : !coarse, !coarse
}

// States of several values. Each element is one of its own: a count of 1, or a sum of exp(0).
norm.entry @states "(x: f32[160]) -> (y: f32[3])" {
  norm.launch @states_kernel grid ["1"] arguments ["x", "y"]
}

!states = tensor<160xf32>
norm.kernel @states_kernel(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>) threads 160 {
  %at = norm.iota 0 : tensor<160xi32>
  %v = norm.load %x[%at] : tensor<160xi32> -> !states
  %ones = arith.constant dense<1.0> : !states
  %zeros = arith.constant dense<0.0> : !states
  %r:5 = norm.reduce sum(%ones), sum(%v), deviations(%zeros), max(%v), exponentials(%ones) axes [0]
      : (!states, !states, !states, !states, !states) -> (f32, f32, f32, f32, f32)
  %thread = norm.thread_id : i32
  %0 = arith.constant 0 : i32
  %1 = arith.constant 1 : i32
  %2 = arith.constant 2 : i32
  %first = arith.cmpi eq, %thread, %0 : i32
  norm.store %r#2, %y[%0] mask %first : f32, i32
  norm.store %r#3, %y[%1] mask %first : f32, i32
  norm.store %r#4, %y[%2] mask %first : f32, i32
}
