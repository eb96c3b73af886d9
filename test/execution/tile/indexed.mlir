// Accesses at offsets that are loaded data.

// y[i] = x[8 + at[i] + 1], or -1 outside of x, with offsets of 64 bits and of 32.
norm.entry @gather "(x: f32[16], at: i64[8]) -> (wide: f32[8], narrow: f32[8])" {
  norm.launch @gather_kernel grid ["1"] arguments ["x", "at", "wide", "narrow"]
}

!long = tensor<8xi64>
!short = tensor<8xi32>
norm.kernel @gather_kernel(%x: !norm.ptr<f32>, %at: !norm.ptr<i64>, %y: !norm.ptr<f32>,
                           %z: !norm.ptr<f32>) threads 4 {
  %i = norm.iota 0 : !short
  %loaded = norm.load %at[%i] : !short -> !long
  %one = arith.constant dense<1> : !long
  %offsets = arith.addi %loaded, %one : !long
  %eight = arith.constant dense<8> : !long
  %count = arith.constant dense<16> : !long
  %index = arith.addi %offsets, %eight : !long
  %inside = arith.cmpi ult, %index, %count : !long
  %half = arith.constant 8 : i32
  %middle = norm.advance %x, %half : !norm.ptr<f32>, i32
  %fill = arith.constant -1.0 : f32
  %wide = norm.load %middle[%offsets] mask %inside other %fill : !long -> tensor<8xf32>
  norm.store %wide, %y[%i] : tensor<8xf32>, !short
  %cut = arith.trunci %offsets : !long to !short
  %narrow = norm.load %middle[%cut] mask %inside other %fill : !short -> tensor<8xf32>
  norm.store %narrow, %z[%i] : tensor<8xf32>, !short
}

// Each of 2 x 64 threads writes 1 or 2 to a row of y, counted back from its end. `then` is what
// follows: 0 nothing, 1 a load, 2 a store that does not collide. y holds whether a value came.
norm.entry @scatter "(at: i32[128], then: i32) -> (y: i32[2, 4])" requires ["contiguous(y)"]
    workspace "32" {
  norm.launch @scatter_kernel grid ["2"] arguments ["at", "workspace", "then"]
  norm.launch @judge_kernel grid ["1"] arguments ["workspace", "y"]
}

#rows = #norm.layout<elements = [1, 4], threads = [64, 1], order = [1, 0]>
!column = tensor<64x1xi32, #rows>
!tile = tensor<64x4xi32, #rows>
norm.kernel @scatter_kernel(%at: !norm.ptr<i32>, %y: !norm.ptr<i32>, %then: i32) threads 64 {
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %size = arith.constant 8 : i32
  %threads = arith.constant 64 : i32
  %block = norm.block_id 0 : i32
  %start = arith.muli %block, %threads : i32
  %mine = norm.advance %at, %start : !norm.ptr<i32>, i32
  %i = norm.iota 0 : !column
  %loaded = norm.load %mine[%i] : !column -> !column
  %rows = norm.broadcast %loaded : !column -> !tile
  %lowest = arith.constant dense<-2> : !tile
  %inside = arith.cmpi uge, %rows, %lowest : !tile
  %width = arith.constant dense<4> : !tile
  %starts = arith.muli %rows, %width : !tile
  %j = norm.iota 1 : !tile
  %offsets = arith.addi %starts, %j : !tile
  %end = norm.advance %y, %size : !norm.ptr<i32>, i32
  %value = arith.addi %block, %one : i32
  %values = norm.broadcast %value : i32 -> !tile
  norm.store %values, %end[%offsets] mask %inside contiguity 4 alignment 16 collides : !tile, !tile
  %loads = arith.cmpi eq, %then, %one : i32
  scf.if %loads {
    %back = norm.load %end[%offsets] mask %inside : !tile -> !tile
  }
  %stores = arith.cmpi eq, %then, %two : i32
  scf.if %stores {
    norm.store %values, %end[%offsets] mask %inside : !tile, !tile
  }
}

norm.kernel @judge_kernel(%x: !norm.ptr<i32>, %y: !norm.ptr<i32>) threads 8 {
  %i = norm.iota 0 : !short
  %v = norm.load %x[%i] : !short -> !short
  %one = arith.constant dense<1> : !short
  %less = arith.subi %v, %one : !short
  %came = arith.cmpi ule, %less, %one : !short
  %flags = arith.extui %came : tensor<8xi1> to !short
  norm.store %flags, %y[%i] : !short, !short
}
