// A row-major tile goes into a column-major swizzled buffer, and comes back.

#rows = #norm.layout<elements = [1, 4], threads = [16, 8], order = [1, 0]>
!i = tensor<32x32xi32, #rows>
!f = tensor<32x32xf32, #rows>
!buffer = !norm.local<32x32xf32, #norm.swizzled<vec = 4, per_phase = 1, max_phase = 8, order = [0, 1]>>

norm.entry @round_trip "(x: f32[32, 32]) -> (y: f32[32, 32])" reference @identity {
  norm.launch @through_buffer grid ["1"] arguments ["x", "y"]
}

norm.kernel @through_buffer(%x: !norm.ptr<f32>, %y: !norm.ptr<f32>) threads 128 {
  %row = norm.iota 0 : !i
  %column = norm.iota 1 : !i
  %width = arith.constant dense<32> : !i
  %start = arith.muli %row, %width : !i
  %offsets = arith.addi %start, %column : !i
  %v = norm.load %x[%offsets] contiguity 4 alignment 16 : !i -> !f
  %buffer = norm.local_alloc : !buffer
  norm.local_store %v, %buffer : !f, !buffer
  %back = norm.local_load %buffer : !buffer -> !f
  norm.store %back, %y[%offsets] contiguity 4 alignment 16 : !f, !i
}

func.func private @identity(%x: tensor<32x32xf32>) -> tensor<32x32xf32> {
  return %x : tensor<32x32xf32>
}
