// A tile kernel with parameters, as version 0.1.0 reads it. Never edit this file.

norm.parameter WARPS = [4, 2, 8]
norm.parameter VECTOR = [4, 1]
norm.parameter REPEATS = [1, 4]
norm.constraint WARPS * VECTOR * REPEATS <= 64

norm.entry @scale "(x: f32[N]) -> (y: f32[N])"
    requires ["contiguous(x) && contiguous(y)", "N % 4 == 0 && x % 16 == 0 && y % 16 == 0"]
    reference @scale_reference {
  norm.launch @scale_tile grid ["cdiv(N, ${32 * WARPS * VECTOR * REPEATS})"] arguments ["x", "y", "N"]
}

#layout = #norm.layout<elements = [${VECTOR}], threads = [${32 * WARPS}], order = [0]>
!offsets = tensor<${32 * WARPS * VECTOR * REPEATS}xi64, #layout>
!values = tensor<${32 * WARPS * VECTOR * REPEATS}xf32, #layout>

norm.kernel @scale_tile(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>, %n: i64) threads ${32 * WARPS} {
  %size = arith.constant ${32 * WARPS * VECTOR * REPEATS} : i64
  %block = norm.block_id 0 : i64
  %first = arith.muli %block, %size : i64
  %firsts = norm.broadcast %first : i64 -> !offsets
  %steps = norm.iota 0 : !offsets
  %offsets = arith.addi %firsts, %steps : !offsets
  %ends = norm.broadcast %n : i64 -> !offsets
  %inside = arith.cmpi slt, %offsets, %ends : !offsets
  %values = norm.load %x[%offsets] mask %inside contiguity ${VECTOR} alignment ${4 * VECTOR}
      : !offsets -> !values
  %doubled = arith.addf %values, %values : !values
  norm.store %doubled, %y[%offsets] mask %inside contiguity ${VECTOR} alignment ${4 * VECTOR}
      : !values, !offsets
}

func.func private @scale_reference(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.addf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
