// Scans and combiners. gpu/tile/tile_scans_test.c has those of random layouts.

// A row of any length, in a loop that carries the total.
norm.entry @cumsum "(x: bf16[M, N]) -> (y: f32[M, N])"
    requires ["contiguous(x)", "contiguous(y)", "N % 8 == 0", "x % 16 == 0", "y % 16 == 0"] {
  norm.launch @cumsum_row grid ["M"] arguments ["x", "y", "N"]
}

#row = #norm.layout<elements = [8], threads = [128], order = [0]>
!columns = tensor<4096xi32, #row>
!narrow = tensor<4096xbf16, #row>
!wide = tensor<4096xf32, #row>
norm.kernel @cumsum_row(%x: !norm.ptr<bf16>, %y: !norm.ptr<f32>, %n: i32) threads 128 {
  %row = norm.block_id 0 : i32
  %start = arith.muli %row, %n : i32
  %in = norm.advance %x, %start : !norm.ptr<bf16>, i32
  %out = norm.advance %y, %start : !norm.ptr<f32>, i32
  %zero = arith.constant 0 : i32
  %step = arith.constant 4096 : i32
  %nothing = arith.constant 0.0 : f32
  %iota = norm.iota 0 : !columns
  %ends = norm.broadcast %n : i32 -> !columns
  scf.for %first = %zero to %n step %step iter_args(%carry = %nothing) -> f32 : i32 {
    %firsts = norm.broadcast %first : i32 -> !columns
    %at = arith.addi %firsts, %iota : !columns
    %inside = arith.cmpi slt, %at, %ends : !columns
    %v = norm.load %in[%at] mask %inside contiguity 8 alignment 16 : !columns -> !narrow
    %sums, %total = norm.scan sum(%v) axes [0] : !narrow -> !wide total(f32)
    %before = norm.broadcast %carry : f32 -> !wide
    %result = arith.addf %before, %sums : !wide
    norm.store %result, %out[%at] mask %inside contiguity 8 alignment 16 : !wide, !columns
    %next = arith.addf %carry, %total : f32
    scf.yield %next : f32
  }
}

// Each float kind, with the layout left out. 1 / sum shows the sign of a zero.
norm.entry @floats "(x: f32[192]) -> (inverse: f32[192], product: f32[192], low: f32[192], lse: f32[192])" {
  norm.launch @floats_kernel grid ["1"] arguments ["x", "inverse", "product", "low", "lse"]
}

!f = tensor<192xf32>
!i = tensor<192xi32>
norm.kernel @floats_kernel(%x: !norm.ptr<f32>, %a: !norm.ptr<f32>, %b: !norm.ptr<f32>,
                           %c: !norm.ptr<f32>, %d: !norm.ptr<f32>) threads 96 {
  %at = norm.iota 0 : !i
  %v = norm.load %x[%at] : !i -> !f
  %sum = norm.scan sum(%v) axes [0] exclusive : !f -> !f
  %one = arith.constant dense<1.0> : !f
  %inverse = arith.divf %one, %sum : !f
  norm.store %inverse, %a[%at] : !f, !i
  %product = norm.scan product(%v) axes [0] reverse exclusive : !f -> !f
  norm.store %product, %b[%at] : !f, !i
  %low = norm.scan min(%v) axes [0] : !f -> !f
  norm.store %low, %c[%at] : !f, !i
  %lse = norm.scan logsumexp(%v) axes [0] : !f -> !f
  norm.store %lse, %d[%at] : !f, !i
}

// Identities are those of a byte, and so is that of a row that its mask leaves empty.
norm.entry @bytes "(x: i8[192]) -> (top: i8[192], sum: i64[192], positive: i8[1])" {
  norm.launch @bytes_kernel grid ["1"] arguments ["x", "top", "sum", "positive"]
}

!b = tensor<192xi8>
norm.kernel @bytes_kernel(%x: !norm.ptr<i8>, %a: !norm.ptr<i8>, %b: !norm.ptr<i64>,
                          %c: !norm.ptr<i8>) threads 96 {
  %at = norm.iota 0 : !i
  %v = norm.load %x[%at] : !i -> !b
  %top = norm.scan max(%v) axes [0] exclusive : !b -> !b
  norm.store %top, %a[%at] : !b, !i
  %sum = norm.scan sum(%v) axes [0] : !b -> tensor<192xi64>
  norm.store %sum, %b[%at] : tensor<192xi64>, !i
  %zeros = arith.constant dense<0> : !b
  %positive = arith.cmpi sgt, %v, %zeros : !b
  %least = norm.reduce min(%v mask %positive) axes [0] : (!b) -> i8
  %zero = arith.constant 0 : i32
  norm.store %least, %c[%zero] : i8, i32
}

// A scan of indices alone, which is stored in two layouts.
norm.entry @counts "(x: i32[1]) -> (y: i32[2, 8], z: i32[8, 2])"
    requires ["contiguous(y)", "contiguous(z)"] {
  norm.launch @counts_kernel grid ["1"] arguments ["y", "z"]
}

!grid = tensor<2x8xi32>
norm.kernel @counts_kernel(%y: !norm.ptr<i32>, %z: !norm.ptr<i32>) threads 8 {
  %ones = arith.constant dense<1> : !grid
  %count = norm.scan sum(%ones) axes [0, 1] exclusive : !grid -> !grid
  %i = norm.iota 0 : !grid
  %j = norm.iota 1 : !grid
  %width = arith.constant dense<8> : !grid
  %row = arith.muli %i, %width : !grid
  %at = arith.addi %row, %j : !grid
  norm.store %count, %y[%at] : !grid, !grid
  %column = arith.addi %j, %j : !grid
  %turned = arith.addi %column, %i : !grid
  norm.store %count, %z[%turned] : !grid, !grid
}

// Wide rows of columns, whose partial results may not fit in local memory at once.
norm.entry @columns "(x: f32[8, 512]) -> (y: f32[8, 512], sum: f32[512], top: i64[512])"
    requires ["contiguous(x)", "contiguous(y)"] {
  norm.launch @columns_kernel grid ["1"] arguments ["x", "y", "sum", "top"]
}

#across = #norm.layout<elements = [1, 4], threads = [8, 32], order = [1, 0]>
!at = tensor<8x512xi32, #across>
!all = tensor<8x512xf32, #across>
!rows = tensor<8x512xi64, #across>
norm.kernel @columns_kernel(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>, %s: !norm.ptr<f32>,
                            %t: !norm.ptr<i64>) threads 256 {
  %i = norm.iota 0 : !at
  %j = norm.iota 1 : !at
  %width = arith.constant dense<512> : !at
  %row = arith.muli %i, %width : !at
  %at = arith.addi %row, %j : !at
  %v = norm.load %x[%at] : !at -> !all
  %sums = norm.scan sum(%v) axes [0] : !all -> !all
  norm.store %sums, %y[%at] : !all, !at
  %whole = arith.fptosi %v : !all to !rows
  %sum, %top = norm.reduce combine(%v, %whole) identity [0.0 : f32, 0] axes [0]
      : (!all, !rows) -> (tensor<1x512xf32, #across>, tensor<1x512xi64, #across>) {
  ^bb0(%s0: f32, %t0: i64, %s1: f32, %t1: i64):
    %s2 = arith.addf %s0, %s1 : f32
    %t2 = arith.maxui %t0, %t1 : i64
    norm.yield %s2, %t2 : f32, i64
  }
  %to = norm.iota 1 : tensor<1x512xi32, #across>
  norm.store %sum, %s[%to] : tensor<1x512xf32, #across>, tensor<1x512xi32, #across>
  norm.store %top, %t[%to] : tensor<1x512xi64, #across>, tensor<1x512xi32, #across>
}

// A combiner with math and constants, and members of narrow types and of index.
norm.entry @members "(x: f32[352]) -> (y: f32[4])" {
  norm.launch @members_kernel grid ["1"] arguments ["x", "y"]
}

norm.kernel @members_kernel(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>) threads 352 {
  %at = norm.iota 0 : tensor<352xindex>
  %v = norm.load %x[%at] : tensor<352xindex> -> tensor<352xf32>
  %half = arith.truncf %v : tensor<352xf32> to tensor<352xbf16>
  %byte = norm.convert %v : tensor<352xf32> -> tensor<352xf8E5M2>
  %r:4 = norm.reduce combine(%v, %half, %byte, %at)
      identity [0.0 : f32, 0x7F80 : bf16, 0xFC : f8E5M2, 0 : index] axes [0]
      : (tensor<352xf32>, tensor<352xbf16>, tensor<352xf8E5M2>, tensor<352xindex>)
      -> (f32, bf16, f8E5M2, index) {
  ^bb0(%v0: f32, %h0: bf16, %b0: f8E5M2, %n0: index, %v1: f32, %h1: bf16, %b1: f8E5M2, %n1: index):
    %two = arith.constant 2.0 : f32
    %square = math.powf %v0, %two : f32
    %squares = math.fma %v1, %v1, %square : f32
    %v2 = math.sqrt %squares : f32
    %h2 = arith.minimumf %h0, %h1 : bf16
    %w0 = arith.extf %b0 : f8E5M2 to f32
    %w1 = arith.extf %b1 : f8E5M2 to f32
    %larger = arith.cmpf ogt, %w0, %w1 : f32
    %b2 = arith.select %larger, %b0, %b1 : f8E5M2
    %n2 = arith.addi %n0, %n1 : index
    norm.yield %v2, %h2, %b2, %n2 : f32, bf16, f8E5M2, index
  }
  %low = arith.extf %r#1 : bf16 to f32
  %top = arith.extf %r#2 : f8E5M2 to f32
  %whole = arith.index_cast %r#3 : index to i32
  %sum = arith.sitofp %whole : i32 to f32
  %0 = arith.constant 0 : i32
  norm.store %r#0, %y[%0] : f32, i32
  %1 = arith.constant 1 : i32
  norm.store %low, %y[%1] : f32, i32
  %2 = arith.constant 2 : i32
  norm.store %top, %y[%2] : f32, i32
  %3 = arith.constant 3 : i32
  norm.store %sum, %y[%3] : f32, i32
}

// The first maximum as floats and as integers, and the logarithm of a sum of exponentials.
norm.entry @places "(x: f16[352]) -> (place: i64[1], whole: i32[1], lse: f16[1])" {
  norm.launch @places_kernel grid ["1"] arguments ["x", "place", "whole", "lse"]
}

norm.kernel @places_kernel(%x: !norm.ptr<f16>, %a: !norm.ptr<i64>, %b: !norm.ptr<i32>,
                           %c: !norm.ptr<f16>) threads 176 {
  %at = norm.iota 0 : tensor<352xi64>
  %short = norm.iota 0 : tensor<352xi32>
  %v = norm.load %x[%at] : tensor<352xi64> -> tensor<352xf16>
  %bytes = norm.convert %v : tensor<352xf16> -> tensor<352xi8>
  %r:5 = norm.reduce max(%v), first(%at), max(%bytes), first(%short), logsumexp(%v) axes [0]
      : (tensor<352xf16>, tensor<352xi64>, tensor<352xi8>, tensor<352xi32>, tensor<352xf16>)
      -> (f16, i64, i8, i32, f16)
  %zero = arith.constant 0 : i32
  norm.store %r#1, %a[%zero] : i64, i32
  norm.store %r#3, %b[%zero] : i32, i32
  norm.store %r#4, %c[%zero] : f16, i32
}
