// Reductions whose bodies are none of norm.reduce's own kinds.
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#one = {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
#pair = {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
#two = {indexing_maps = [#all, #all, #row, #row], iterator_types = ["parallel", "reduction"]}
!m = tensor<?x?xf32>
!v = tensor<?xf32>
!im = tensor<?x?xi32>
!iv = tensor<?xi32>

// The value takes a NaN, and the index stays that of the best before it.
func.func @frozen_by_nan(%x: !m, %s: !v, %t: !iv) -> (!v, !iv) {
  %y:2 = linalg.generic #pair ins(%x : !m) outs(%s, %t : !v, !iv) {
  ^bb0(%e: f32, %best: f32, %at: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %max = arith.maximumf %e, %best : f32
    %above = arith.cmpf ogt, %e, %best : f32
    %next = arith.select %above, %here, %at : i32
    linalg.yield %max, %next : f32, i32
  } -> (!v, !iv)
  return %y#0, %y#1 : !v, !iv
}

// The first NaN wins, and among equal numbers the least label.
func.func @least_label(%x: !m, %labels: !im, %s: !v, %t: !iv) -> (!v, !iv) {
  %y:2 = linalg.reduce ins(%x, %labels : !m, !im) outs(%s, %t : !v, !iv) dimensions = [1]
      (%e: f32, %label: i32, %best: f32, %at: i32) {
    %above = arith.cmpf ogt, %best, %e : f32
    %nan = arith.cmpf une, %best, %best : f32
    %stays = arith.ori %above, %nan : i1
    %same = arith.cmpf oeq, %best, %e : f32
    %lower = arith.cmpi slt, %at, %label : i32
    %tie = arith.andi %same, %lower : i1
    %keeps = arith.ori %stays, %tie : i1
    %max = arith.select %stays, %best, %e : f32
    %next = arith.select %keeps, %at, %label : i32
    linalg.yield %max, %next : f32, i32
  }
  return %y#0, %y#1 : !v, !iv
}

// The last of the least numbers whose flag is not 0. NaN is skipped.
func.func @last_minimum(%x: !m, %flags: !im, %s: !v, %t: !iv) -> (!v, !iv) {
  %zero = arith.constant 0 : i32
  %y:2 = linalg.generic #two ins(%x, %flags : !m, !im) outs(%s, %t : !v, !iv) {
  ^bb0(%e: f32, %flag: i32, %best: f32, %at: i32):
    %j = linalg.index 1 : index
    %skips = arith.cmpi eq, %flag, %zero : i32
    %next:2 = scf.if %skips -> (f32, i32) {
      scf.yield %best, %at : f32, i32
    } else {
      %here = arith.index_cast %j : index to i32
      %takes = arith.cmpf ole, %e, %best : f32
      %min = arith.select %takes, %e, %best : f32
      %where = arith.select %takes, %here, %at : i32
      scf.yield %min, %where : f32, i32
    }
    linalg.yield %next#0, %next#1 : f32, i32
  } -> (!v, !iv)
  return %y#0, %y#1 : !v, !iv
}

// The weight that goes with the first of the greatest unsigned bytes, over two loops.
func.func @weight_of_greatest(%x: tensor<?x2x?xi8>, %w: tensor<?x2x?xf32>, %s: tensor<?xi8>, %t: !v)
    -> (tensor<?xi8>, !v) {
  %y:2 = linalg.reduce ins(%x, %w : tensor<?x2x?xi8>, tensor<?x2x?xf32>)
      outs(%s, %t : tensor<?xi8>, !v) dimensions = [1, 2]
      (%e: i8, %weight: f32, %best: i8, %held: f32) {
    %above = arith.cmpi ugt, %e, %best : i8
    %max = arith.select %above, %e, %best : i8
    %next = arith.select %above, %weight, %held : f32
    linalg.yield %max, %next : i8, f32
  }
  return %y#0, %y#1 : tensor<?xi8>, !v
}

// The mask is a part of the comparison.
func.func @masked_maximum(%x: !m, %keep: tensor<?x?xi1>, %s: !v, %t: tensor<?xindex>) -> tensor<?xindex> {
  %y:2 = linalg.generic #two ins(%x, %keep : !m, tensor<?x?xi1>) outs(%s, %t : !v, tensor<?xindex>) {
  ^bb0(%e: f32, %counts: i1, %best: f32, %at: index):
    %here = linalg.index 1 : index
    %above = arith.cmpf ogt, %e, %best : f32
    %takes = arith.andi %counts, %above : i1
    %max = arith.select %takes, %e, %best : f32
    %next = arith.select %takes, %here, %at : index
    linalg.yield %max, %next : f32, index
  } -> (!v, tensor<?xindex>)
  return %y#1 : tensor<?xindex>
}

func.func @parity(%x: !im, %s: !iv) -> !iv {
  %y = linalg.generic #one ins(%x : !im) outs(%s : !iv) {
  ^bb0(%e: i32, %a: i32):
    %square = arith.muli %e, %e : i32
    %next = arith.xori %a, %square : i32
    linalg.yield %next : i32
  } -> !iv
  return %y : !iv
}

// This step gives NaN for two -inf, which a loop from a number never meets.
func.func @log_add_exp(%x: !m, %s: !v) -> !v {
  %y = linalg.generic #one ins(%x : !m) outs(%s : !v) {
  ^bb0(%e: f32, %a: f32):
    %max = arith.maximumf %a, %e : f32
    %min = arith.minimumf %a, %e : f32
    %gap = arith.subf %min, %max : f32
    %ratio = math.exp %gap : f32
    %rest = math.log1p %ratio : f32
    %next = arith.addf %max, %rest : f32
    linalg.yield %next : f32
  } -> !v
  return %y : !v
}

// 0 is no identity of this step, since it drops the sign.
func.func @hypotenuse(%x: !m, %s: !v) -> !v {
  %y = linalg.generic #one ins(%x : !m) outs(%s : !v) {
  ^bb0(%e: f32, %a: f32):
    %old = arith.mulf %a, %a : f32
    %new = arith.mulf %e, %e : f32
    %sum = arith.addf %old, %new : f32
    %next = math.sqrt %sum : f32
    linalg.yield %next : f32
  } -> !v
  return %y : !v
}

func.func @welford(%x: !m, %n: !iv, %mean: !v, %squares: !v) -> (!iv, !v, !v) {
  %one = arith.constant 1 : i32
  %y:3 = linalg.generic {indexing_maps = [#all, #row, #row, #row],
      iterator_types = ["parallel", "reduction"]} ins(%x : !m) outs(%n, %mean, %squares : !iv, !v, !v) {
  ^bb0(%e: f32, %count: i32, %m: f32, %q: f32):
    %count1 = arith.addi %count, %one : i32
    %real = arith.sitofp %count1 : i32 to f32
    %before = arith.subf %e, %m : f32
    %move = arith.divf %before, %real : f32
    %m1 = arith.addf %m, %move : f32
    %after = arith.subf %e, %m1 : f32
    %q1 = math.fma %before, %after, %q : f32
    linalg.yield %count1, %m1, %q1 : i32, f32, f32
  } -> (!iv, !v, !v)
  return %y#0, %y#1, %y#2 : !iv, !v, !v
}

func.func @online_softmax(%x: !m, %s: !v, %t: !v) -> (!v, !v) {
  %y:2 = linalg.generic #pair ins(%x : !m) outs(%s, %t : !v, !v) {
  ^bb0(%e: f32, %top: f32, %sum: f32):
    %top1 = arith.maximumf %top, %e : f32
    %drop = arith.subf %top, %top1 : f32
    %scale = math.exp %drop : f32
    %below = arith.subf %e, %top1 : f32
    %term = math.exp %below : f32
    %sum1 = math.fma %sum, %scale, %term : f32
    linalg.yield %top1, %sum1 : f32, f32
  } -> (!v, !v)
  return %y#0, %y#1 : !v, !v
}

// The least of each column and its row, with the rows' numbers in a tensor of their own.
func.func @positions(%x: tensor<3x2xf32>, %s: tensor<2xf32>, %t: tensor<2xi32>) -> tensor<2xi32> {
  %rows = norm.iota 0 : tensor<3x2xi32>
  %y:2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (j, i)>, #row, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %rows : tensor<3x2xf32>, tensor<3x2xi32>) outs(%s, %t : tensor<2xf32>, tensor<2xi32>) {
  ^bb0(%e: f32, %here: i32, %best: f32, %at: i32):
    %below = arith.cmpf olt, %best, %e : f32
    %nan = math.isnan %best : f32
    %stays = arith.ori %below, %nan : i1
    %same = arith.cmpf oeq, %best, %e : f32
    %lower = arith.cmpi slt, %at, %here : i32
    %tie = arith.andi %same, %lower : i1
    %keeps = arith.ori %stays, %tie : i1
    %min = arith.select %keeps, %best, %e : f32
    %next = arith.select %keeps, %at, %here : i32
    linalg.yield %min, %next : f32, i32
  } -> (tensor<2xf32>, tensor<2xi32>)
  return %y#1 : tensor<2xi32>
}
