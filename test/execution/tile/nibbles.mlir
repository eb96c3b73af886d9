// 4-bit elements in a tile kernel.
#rows = #norm.layout<elements = [1, 32], threads = [32, 1], order = [1, 0]>
#columns = #norm.layout<elements = [8, 1], threads = [4, 8], order = [0, 1]>
!r = tensor<32x32xi32, #rows>
!c = tensor<32x32xi32, #columns>

// A copy through local memory, and then a change of layout.
norm.entry @transpose "(x: i4[32, 32]) -> (y: i4[32, 32])" attributes {reference = @definition} {
  norm.launch @transpose_kernel grid ["1"] arguments ["x", "y"]
}

norm.kernel @transpose_kernel(%x: !norm.ptr<i4>, %y: !norm.ptr<i4>) threads 32 {
  %i = norm.iota 0 : !r
  %j = norm.iota 1 : !r
  %width = arith.constant dense<32> : !r
  %row = arith.muli %i, %width : !r
  %from = arith.addi %row, %j : !r
  %buffer = norm.local_alloc : !norm.local<32x32xi4>
  norm.async_copy %x[%from], %buffer contiguity 32 alignment 16 : !r, !norm.local<32x32xi4>
  norm.async_commit
  norm.async_wait 0
  %v = norm.local_load %buffer : !norm.local<32x32xi4> -> tensor<32x32xi4, #rows>
  %t = norm.convert_layout %v : tensor<32x32xi4, #rows> -> tensor<32x32xi4, #columns>
  %k = norm.iota 0 : !c
  %l = norm.iota 1 : !c
  %height = arith.constant dense<32> : !c
  %column = arith.muli %l, %height : !c
  %to = arith.addi %column, %k : !c
  norm.store %t, %y[%to] contiguity 8 alignment 4 : tensor<32x32xi4, #columns>, !c
}

func.func @definition(%x: tensor<32x32xi4>) -> tensor<32x32xi4> {
  %y = norm.transpose %x permutation [1, 0] : tensor<32x32xi4> -> tensor<32x32xi4>
  return %y : tensor<32x32xi4>
}

// y[i] = x[skip + from + i] in runs of 4, and z[i] = x[skip + i - 1] one by one, ending in -1.5.
norm.entry @window "(x: f4E2M1FN[16], skip: i32, from: i32) -> (y: f4E2M1FN[8], z: f32[4])" {
  norm.launch @window_kernel grid ["1"] arguments ["x", "skip", "from", "y", "z"]
}

!eight = tensor<8xi32>
!four = tensor<4xi32>
norm.kernel @window_kernel(%x: !norm.ptr<f4E2M1FN>, %skip: i32, %from: i32, %y: !norm.ptr<f4E2M1FN>,
                           %z: !norm.ptr<f32>) threads 2 {
  %rest = norm.advance %x, %skip : !norm.ptr<f4E2M1FN>, i32
  %i = norm.iota 0 : !eight
  %start = norm.broadcast %from : i32 -> !eight
  %at = arith.addi %i, %start : !eight
  %v = norm.load %rest[%at] contiguity 4 : !eight -> tensor<8xf4E2M1FN>
  norm.store %v, %y[%i] contiguity 4 : tensor<8xf4E2M1FN>, !eight
  %j = norm.iota 0 : !four
  %one = arith.constant dense<1> : !four
  %before = arith.subi %j, %one : !four
  %three = arith.constant dense<3> : !four
  %inside = arith.cmpi ult, %j, %three : !four
  %fill = arith.constant -1.5 : f4E2M1FN
  %single = norm.load %rest[%before] mask %inside other %fill : !four -> tensor<4xf4E2M1FN>
  %wide = arith.extf %single : tensor<4xf4E2M1FN> to tensor<4xf32>
  norm.store %wide, %z[%j] : tensor<4xf32>, !four
}
