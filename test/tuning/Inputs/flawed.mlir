// y = x + 1. The first choice does not verify, the second misses the last block, and the third
// reads out of bounds.
norm.parameter THREADS = [4096, 128]
norm.parameter FLAW = [1, 2, 0]
norm.constraint THREADS == 128 || FLAW == 1

norm.entry @increment "(x: f32[N]) -> (y: f32[N])" reference @reference {
  norm.launch @kernel grid ["cdiv(N, ${THREADS}) - ${FLAW == 1}"] arguments ["x", "y", "N + ${FLAW == 2}"]
}

#layout = #norm.layout<elements = [1], threads = [${THREADS}], order = [0]>
!offsets = tensor<${THREADS}xi64, #layout>
!values = tensor<${THREADS}xf32, #layout>

norm.kernel @kernel(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>, %n: i64) threads ${THREADS} {
  %size = arith.constant ${THREADS} : i64
  %block = norm.block_id 0 : i64
  %first = arith.muli %block, %size : i64
  %firsts = norm.broadcast %first : i64 -> !offsets
  %steps = norm.iota 0 : !offsets
  %offsets = arith.addi %firsts, %steps : !offsets
  %ends = norm.broadcast %n : i64 -> !offsets
  %inside = arith.cmpi slt, %offsets, %ends : !offsets
  %values = norm.load %x[%offsets] mask %inside : !offsets -> !values
  %ones = arith.constant dense<1.0> : !values
  %sums = arith.addf %values, %ones : !values
  norm.store %sums, %y[%offsets] mask %inside : !values, !offsets
}

func.func private @reference(%x: tensor<?xf32>) -> tensor<?xf32> {
  %one = arith.constant 1.0 : f32
  %ones = norm.broadcast %one like %x : f32, tensor<?xf32> -> tensor<?xf32>
  %y = arith.addf %x, %ones : tensor<?xf32>
  return %y : tensor<?xf32>
}
