// Reductions that are written with selects.
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
!m = tensor<?x?xf32>
!v = tensor<?xf32>
!im = tensor<?x?xi32>
!iv = tensor<?xi32>

// Each keeps the accumulator when either side is NaN.
func.func @keeping(%x: !m, %s: !v) -> (!v, !v, !v) {
  %y:3 = linalg.generic {indexing_maps = [#all, #row, #row, #row],
      iterator_types = ["parallel", "reduction"]} ins(%x : !m) outs(%s, %s, %s : !v, !v, !v) {
  ^bb0(%e: f32, %a: f32, %b: f32, %c: f32):
    %above = arith.cmpf ogt, %e, %a : f32
    %max = arith.select %above, %e, %a : f32
    %below = arith.cmpf oge, %b, %e : f32
    %min = arith.select %below, %e, %b : f32
    %stays = arith.cmpf ugt, %c, %e : f32
    %mirrored = arith.select %stays, %c, %e : f32
    linalg.yield %max, %min, %mirrored : f32, f32, f32
  } -> (!v, !v, !v)
  return %y#0, %y#1, %y#2 : !v, !v, !v
}

// maximumf and minnumf, written out.
func.func @testing_for_nan(%x: !m, %s: !v) -> (!v, !v) {
  %y:2 = linalg.generic {indexing_maps = [#all, #row, #row],
      iterator_types = ["parallel", "reduction"]} ins(%x : !m) outs(%s, %s : !v, !v) {
  ^bb0(%e: f32, %a: f32, %b: f32):
    %above = arith.cmpf ugt, %e, %a : f32
    %larger = arith.select %above, %e, %a : f32
    %lost = arith.cmpf uno, %a, %a : f32
    %max = arith.select %lost, %a, %larger : f32
    %below = arith.cmpf olt, %e, %b : f32
    %unset = math.isnan %b : f32
    %takes = arith.ori %below, %unset : i1
    %min = arith.select %takes, %e, %b : f32
    linalg.yield %max, %min : f32, f32
  } -> (!v, !v)
  return %y#0, %y#1 : !v, !v
}

func.func @integers(%x: !im, %s: !iv) -> (!iv, !iv, !iv, !iv) {
  %y:4 = linalg.generic {indexing_maps = [#all, #row, #row, #row, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : !im) outs(%s, %s, %s, %s : !iv, !iv, !iv, !iv) {
  ^bb0(%e: i32, %a: i32, %b: i32, %c: i32, %d: i32):
    %above = arith.cmpi sgt, %e, %a : i32
    %max = arith.select %above, %e, %a : i32
    %stays = arith.cmpi ule, %b, %e : i32
    %unsigned_min = arith.select %stays, %b, %e : i32
    %unsigned_max = arith.maxui %c, %e : i32
    %rest = arith.subi %d, %e : i32
    linalg.yield %max, %unsigned_min, %unsigned_max, %rest : i32, i32, i32, i32
  } -> (!iv, !iv, !iv, !iv)
  return %y#0, %y#1, %y#2, %y#3 : !iv, !iv, !iv, !iv
}

// The sum of the positive elements, the product of the others, and the least positive one; and the
// sum of all in which positive ones count twice.
func.func @masked(%x: !m, %s: !v) -> (!v, !v, !v, !v) {
  %zero = arith.constant 0.0 : f32
  %y:4 = linalg.generic {indexing_maps = [#all, #row, #row, #row, #row],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : !m) outs(%s, %s, %s, %s : !v, !v, !v, !v) {
  ^bb0(%e: f32, %a: f32, %b: f32, %c: f32, %d: f32):
    %keep = arith.cmpf ogt, %e, %zero : f32
    %more = arith.addf %a, %e : f32
    %sum = arith.select %keep, %more, %a : f32
    %product = scf.if %keep -> f32 {
      scf.yield %b : f32
    } else {
      %times = arith.mulf %e, %b : f32
      scf.yield %times : f32
    }
    %less = arith.minnumf %c, %e : f32
    %min = arith.select %keep, %less, %c : f32
    %once = arith.addf %d, %e : f32
    %twice = arith.addf %once, %e : f32
    %weighted = arith.select %keep, %twice, %once : f32
    linalg.yield %sum, %product, %min, %weighted : f32, f32, f32, f32
  } -> (!v, !v, !v, !v)
  return %y#0, %y#1, %y#2, %y#3 : !v, !v, !v, !v
}

func.func @narrow_extremes(%x: tensor<?x?xi8>, %w: tensor<?x?xi16>)
    -> (tensor<?xi8>, tensor<?xi8>, tensor<?xi16>, tensor<?xi16>) {
  %a, %b = norm.reduce max(%x), min(%x) axes [1]
      : (tensor<?x?xi8>, tensor<?x?xi8>) -> (tensor<?xi8>, tensor<?xi8>)
  %c, %d = norm.reduce max(%w), min(%w) axes [0]
      : (tensor<?x?xi16>, tensor<?x?xi16>) -> (tensor<?xi16>, tensor<?xi16>)
  return %a, %b, %c, %d : tensor<?xi8>, tensor<?xi8>, tensor<?xi16>, tensor<?xi16>
}

func.func @affine_indices(%x: !im) -> !im {
  %y = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]}
      outs(%x : !im) {
  ^bb0(%e: i32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %k = affine.apply affine_map<(i)[j] -> (i * 100 + ((j - 2) mod 3) * 10 + (j - 2) floordiv 2
                                            + j ceildiv 3)>(%i)[%j]
    %n = arith.index_cast %k : index to i32
    linalg.yield %n : i32
  } -> !im
  return %y : !im
}
