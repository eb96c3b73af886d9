// Tile kernels as version 0.1.0 printed them. Never edit this file.
#layout = #norm.layout<elements = [1, 1, 1, 8], threads = [4, 1, 8, 1], order = [3, 2, 1, 0]>
module attributes {norm.target = "sm_90"} {
  norm.kernel @rms_norm_kernel(%arg0: !norm.ptr<bf16>, %arg1: !norm.ptr<bf16>, %arg2: !norm.ptr<bf16>) threads 32 {
    %0 = norm.block_id 0 : i32
    %1 = arith.extui %0 : i32 to i64
    %c4_i64 = arith.constant 4 : i64
    %2 = arith.muli %1, %c4_i64 : i64
    %3 = norm.iota 0 : tensor<4x1x1x1xi64, #layout>
    %4 = norm.broadcast %2 : i64 -> tensor<4x1x1x1xi64, #layout>
    %5 = arith.addi %4, %3 : tensor<4x1x1x1xi64, #layout>
    %c2_i64 = arith.constant 2 : i64
    %c1_i64 = arith.constant 1 : i64
    %6 = arith.subi %c2_i64, %c1_i64 : i64
    %7 = norm.broadcast %6 : i64 -> tensor<4x1x1x1xi64, #layout>
    %8 = arith.cmpi ule, %5, %7 : tensor<4x1x1x1xi64, #layout>
    %9 = norm.broadcast %6 : i64 -> tensor<4x1x1x1xi64, #layout>
    %10 = arith.minui %5, %9 : tensor<4x1x1x1xi64, #layout>
    %11 = norm.iota 2 : tensor<1x1x8x1xi64, #layout>
    %cst = arith.constant dense<8> : tensor<1x1x8x1xi64, #layout>
    %12 = arith.muli %11, %cst : tensor<1x1x8x1xi64, #layout>
    %c64_i64 = arith.constant 64 : i64
    %13 = norm.broadcast %c64_i64 : i64 -> tensor<4x1x1x1xi64, #layout>
    %14 = arith.muli %10, %13 : tensor<4x1x1x1xi64, #layout>
    %15 = norm.broadcast %14 : tensor<4x1x1x1xi64, #layout> -> tensor<4x1x8x1xi64, #layout>
    %16 = norm.broadcast %12 : tensor<1x1x8x1xi64, #layout> -> tensor<4x1x8x1xi64, #layout>
    %17 = arith.addi %15, %16 : tensor<4x1x8x1xi64, #layout>
    %18 = norm.iota 3 : tensor<1x1x1x8xi64, #layout>
    %19 = norm.broadcast %17 : tensor<4x1x8x1xi64, #layout> -> tensor<4x1x8x8xi64, #layout>
    %20 = norm.broadcast %18 : tensor<1x1x1x8xi64, #layout> -> tensor<4x1x8x8xi64, #layout>
    %21 = arith.addi %19, %20 : tensor<4x1x8x8xi64, #layout>
    %22 = norm.load %arg0[%21] contiguity 8 alignment 16 invariant : tensor<4x1x8x8xi64, #layout> -> tensor<4x1x8x8xbf16, #layout>
    %23 = norm.iota 3 : tensor<1x1x1x8xi64, #layout>
    %24 = norm.broadcast %12 : tensor<1x1x8x1xi64, #layout> -> tensor<1x1x8x8xi64, #layout>
    %25 = norm.broadcast %23 : tensor<1x1x1x8xi64, #layout> -> tensor<1x1x8x8xi64, #layout>
    %26 = arith.addi %24, %25 : tensor<1x1x8x8xi64, #layout>
    %27 = norm.load %arg1[%26] contiguity 8 alignment 16 invariant : tensor<1x1x8x8xi64, #layout> -> tensor<1x1x8x8xbf16, #layout>
    %28 = arith.extf %22 : tensor<4x1x8x8xbf16, #layout> to tensor<4x1x8x8xf32, #layout>
    %29 = arith.mulf %28, %28 fastmath<contract> : tensor<4x1x8x8xf32, #layout>
    %30 = norm.reduce sum(%29) axes [3] : (tensor<4x1x8x8xf32, #layout>) -> tensor<4x1x8x1xf32, #layout>
    %31 = norm.reduce sum(%30) axes [1, 2] : (tensor<4x1x8x1xf32, #layout>) -> tensor<4x1x1x1xf32, #layout>
    %c64_i64_0 = arith.constant 64 : i64
    %32 = arith.sitofp %c64_i64_0 : i64 to f32
    %33 = norm.broadcast %32 : f32 -> tensor<4x1x1x1xf32, #layout>
    %34 = arith.divf %31, %33 : tensor<4x1x1x1xf32, #layout>
    %cst_1 = arith.constant 9.99999974E-6 : f32
    %35 = norm.broadcast %cst_1 : f32 -> tensor<4x1x1x1xf32, #layout>
    %36 = arith.addf %34, %35 : tensor<4x1x1x1xf32, #layout>
    %37 = math.rsqrt %36 fastmath<afn> : tensor<4x1x1x1xf32, #layout>
    %38 = norm.broadcast %37 : tensor<4x1x1x1xf32, #layout> -> tensor<4x1x8x8xf32, #layout>
    %39 = arith.mulf %28, %38 fastmath<contract> : tensor<4x1x8x8xf32, #layout>
    %40 = arith.extf %27 : tensor<1x1x8x8xbf16, #layout> to tensor<1x1x8x8xf32, #layout>
    %41 = norm.broadcast %40 : tensor<1x1x8x8xf32, #layout> -> tensor<4x1x8x8xf32, #layout>
    %42 = arith.mulf %39, %41 fastmath<contract> : tensor<4x1x8x8xf32, #layout>
    %43 = arith.truncf %42 : tensor<4x1x8x8xf32, #layout> to tensor<4x1x8x8xbf16, #layout>
    %c64_i64_2 = arith.constant 64 : i64
    %44 = norm.broadcast %c64_i64_2 : i64 -> tensor<4x1x1x1xi64, #layout>
    %45 = arith.muli %10, %44 : tensor<4x1x1x1xi64, #layout>
    %46 = norm.broadcast %45 : tensor<4x1x1x1xi64, #layout> -> tensor<4x1x8x1xi64, #layout>
    %47 = norm.broadcast %12 : tensor<1x1x8x1xi64, #layout> -> tensor<4x1x8x1xi64, #layout>
    %48 = arith.addi %46, %47 : tensor<4x1x8x1xi64, #layout>
    %49 = norm.iota 3 : tensor<1x1x1x8xi64, #layout>
    %50 = norm.broadcast %48 : tensor<4x1x8x1xi64, #layout> -> tensor<4x1x8x8xi64, #layout>
    %51 = norm.broadcast %49 : tensor<1x1x1x8xi64, #layout> -> tensor<4x1x8x8xi64, #layout>
    %52 = arith.addi %50, %51 : tensor<4x1x8x8xi64, #layout>
    %53 = norm.broadcast %8 : tensor<4x1x1x1xi1, #layout> -> tensor<4x1x8x8xi1, #layout>
    norm.store %43, %arg2[%52] mask %53 contiguity 8 alignment 16 : tensor<4x1x8x8xbf16, #layout>, tensor<4x1x8x8xi64, #layout>
  }
  norm.entry @rms_norm "(x: bf16[d0, d1], w: bf16[d1]) -> (y: bf16[d0, d1])" requires ["size(x, 1) <= 8192"] guard ["d1 == 64", "d0 > 1 && d0 <= 2", "contiguous(x)", "x % 16 == 0", "contiguous(w)", "w % 16 == 0", "contiguous(y)", "y % 16 == 0"] attributes {reason = "d0 rows of 64 in 2 passes: a row fits in one block's registers, so it is read once", schedule = "kind=resident,threads=8,rows=4,vector=8,unroll=1"} {
    norm.launch @rms_norm_kernel grid ["cdiv(d0, 4)"] arguments ["x", "w", "y"]
  }
}

