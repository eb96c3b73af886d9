// The layers of other libraries at the size of their test vectors, for conventions.cases.

func.func @philox(%key: i64, %low: i64, %high: i64) -> tensor<4xi32> {
  %bits = norm.random %key offset(%low : i64) stream(%high : i64) : i64 -> tensor<4xi32>
  return %bits : tensor<4xi32>
}

// PyTorch's loss with class weights and a smoothing of 0.1: of each row, and their sum.
!logits = tensor<3x3xf32>
!row = tensor<3xf32>
func.func @smoothed(%x: !logits, %labels: tensor<3xi64>, %w: !row) -> (!row, tensor<f32>) {
  %ignored = arith.constant dense<-100> : tensor<3xi64>
  %kept = arith.cmpi ne, %labels, %ignored : tensor<3xi64>
  %log_p = norm.log_softmax %x : !logits -> !logits
  %ws = norm.broadcast %w : !row -> !logits
  %terms = arith.mulf %log_p, %ws : !logits
  %all = norm.reduce sum(%terms) axes [1] : (!logits) -> !row
  %own = norm.gather %terms[%labels] axes [1] aligned mask(%kept : tensor<3xi1>)
      : !logits, tensor<3xi64> -> !row
  %share = arith.constant dense<-0.0333333333> : !row
  %rest = arith.constant dense<-0.9> : !row
  %spread = arith.mulf %all, %share : !row
  %peak = arith.mulf %own, %rest : !row
  %any = arith.addf %spread, %peak : !row
  %zeros = arith.constant dense<0.0> : !row
  %loss = arith.select %kept, %any, %zeros : tensor<3xi1>, !row
  %sum = norm.reduce sum(%loss) axes [0] : (!row) -> tensor<f32>
  return %loss, %sum : !row, tensor<f32>
}

// Liger's, for one row, with a soft cap of 2 and a z-loss of 0.01.
!one = tensor<1xf32>
func.func @z_loss(%x: !row, %label: tensor<1xi64>) -> (!one, !row) {
  %caps = arith.constant dense<2.0> : !row
  %ratio = arith.divf %x, %caps : !row
  %tanh = math.tanh %ratio : !row
  %z = arith.mulf %tanh, %caps : !row
  %e = math.exp %z : !row
  %sum = norm.reduce sum(%e) axes [0] : (!row) -> !one
  %lse = math.log %sum : !one
  %picked = norm.gather %z[%label] axes [0] : !row, tensor<1xi64> -> !one
  %rate = arith.constant dense<0.01> : !one
  %scaled = arith.mulf %lse, %rate : !one
  %penalty = arith.mulf %scaled, %lse : !one
  %plain = arith.subf %lse, %picked : !one
  %loss = arith.addf %plain, %penalty : !one

  %ones = arith.constant dense<1.0> : !row
  %p = norm.softmax %z : !row -> !row
  %scaleds = norm.broadcast %scaled : !one -> !row
  %gain = math.fma %scaleds, %caps, %ones : !row
  %pull = arith.mulf %gain, %p : !row
  %classes = norm.iota 0 : tensor<3xi64>
  %labels = norm.broadcast %label : tensor<1xi64> -> tensor<3xi64>
  %is_target = arith.cmpi eq, %classes, %labels : tensor<3xi64>
  %target = arith.uitofp %is_target : tensor<3xi1> to !row
  %dz = arith.subf %pull, %target : !row
  %square = arith.mulf %tanh, %tanh : !row
  %slope = arith.subf %ones, %square : !row
  %dx = arith.mulf %dz, %slope : !row
  return %loss, %dx : !one, !row
}

// RoPE of four channels with base 10000, in both forms. The angles are computed, not looked up.
!four = tensor<4xf32>
!two = tensor<2xf32>
func.func private @rotate(%a: !two, %b: !two, %position: f32) -> (!two, !two) {
  %frequencies = arith.constant dense<[1.0, 0.01]> : !two
  %positions = tensor.splat %position : !two
  %angles = arith.mulf %positions, %frequencies : !two
  %cos = math.cos %angles : !two
  %sin = math.sin %angles : !two
  %a_cos = arith.mulf %a, %cos : !two
  %b_sin = arith.mulf %b, %sin : !two
  %b_cos = arith.mulf %b, %cos : !two
  %a_sin = arith.mulf %a, %sin : !two
  %new_a = arith.subf %a_cos, %b_sin : !two
  %new_b = arith.addf %b_cos, %a_sin : !two
  return %new_a, %new_b : !two, !two
}

func.func @half_split(%x: !four, %position: f32) -> !four {
  %a = tensor.extract_slice %x[0] [2] [1] : !four to !two
  %b = tensor.extract_slice %x[2] [2] [1] : !four to !two
  %new:2 = func.call @rotate(%a, %b, %position) : (!two, !two, f32) -> (!two, !two)
  %y = tensor.concat dim(0) %new#0, %new#1 : (!two, !two) -> !four
  return %y : !four
}

func.func @interleaved(%x: !four, %position: f32) -> !four {
  %a = tensor.extract_slice %x[0] [2] [2] : !four to !two
  %b = tensor.extract_slice %x[1] [2] [2] : !four to !two
  %new:2 = func.call @rotate(%a, %b, %position) : (!two, !two, f32) -> (!two, !two)
  %with_a = tensor.insert_slice %new#0 into %x[0] [2] [2] : !two into !four
  %y = tensor.insert_slice %new#1 into %with_a[1] [2] [2] : !two into !four
  return %y : !four
}

// mRoPE with sections of 3, 2 and 1: each pair's entry of the cache, in order and interleaved.
!pairs = tensor<6xi32>
func.func private @entries(%cache: tensor<?x6xf32>, %positions: tensor<3xi32>, %sections: !pairs)
    -> tensor<6xf32> {
  %own = norm.gather %positions[%sections] axes [0] : tensor<3xi32>, !pairs -> !pairs
  %y = norm.gather %cache[%own] axes [0] aligned : tensor<?x6xf32>, !pairs -> tensor<6xf32>
  return %y : tensor<6xf32>
}

func.func @sections(%cache: tensor<?x6xf32>, %positions: tensor<3xi32>)
    -> (tensor<6xf32>, tensor<6xf32>) {
  %in_order = arith.constant dense<[0, 0, 0, 1, 1, 2]> : !pairs
  %pair = norm.iota 0 : !pairs
  %threes = arith.constant dense<3> : !pairs
  %turn = arith.remsi %pair, %threes : !pairs
  %sizes = arith.constant dense<[3, 2, 1]> : tensor<3xi32>
  %size = norm.gather %sizes[%turn] axes [0] : tensor<3xi32>, !pairs -> !pairs
  %end = arith.muli %size, %threes : !pairs
  %has_turn = arith.cmpi slt, %pair, %end : !pairs
  %zeros = arith.constant dense<0> : !pairs
  %mixed = arith.select %has_turn, %turn, %zeros : tensor<6xi1>, !pairs
  %a = func.call @entries(%cache, %positions, %in_order)
      : (tensor<?x6xf32>, tensor<3xi32>, !pairs) -> tensor<6xf32>
  %b = func.call @entries(%cache, %positions, %mixed)
      : (tensor<?x6xf32>, tensor<3xi32>, !pairs) -> tensor<6xf32>
  return %a, %b : tensor<6xf32>, tensor<6xf32>
}

!slots = tensor<2xi64>
func.func @paged(%cache: tensor<3x16xf32> {norm.overwritten_by = 0}, %slots: !slots, %x: !two)
    -> tensor<3x16xf32> {
  %zeros = arith.constant dense<0> : !slots
  %sizes = arith.constant dense<16> : !slots
  %real = arith.cmpi sge, %slots, %zeros : !slots
  %pages = arith.divsi %slots, %sizes : !slots
  %rows = arith.remsi %slots, %sizes : !slots
  %y = norm.scatter %x into %cache[%pages, %rows] axes [0, 1] mask(%real : tensor<2xi1>)
      : !two into tensor<3x16xf32>, !slots, !slots
  return %y : tensor<3x16xf32>
}

// DeepSeek's grouped routing: 2 experts from the best 2 of 4 groups, with a factor of 2.5.
!scores = tensor<8xf32>
!grouped = tensor<4x2xf32>
func.func @grouped(%s: !scores, %bias: !scores) -> (tensor<2xi32>, !two) {
  %biased = arith.addf %s, %bias : !scores
  %grouped = tensor.expand_shape %biased [[0, 1]] output_shape [4, 2] : !scores into !grouped
  %pairs, %members = norm.top_k %grouped : !grouped -> !grouped, tensor<4x2xi32>
  %group_scores = norm.reduce sum(%pairs) axes [1] : (!grouped) -> !four
  %best, %groups = norm.top_k %group_scores : !four -> !two, tensor<2xi32>
  %each = norm.broadcast %groups : tensor<2xi32> -> tensor<4x2xi32>
  %numbers = norm.iota 0 : tensor<4x2xi32>
  %matches = arith.cmpi eq, %each, %numbers : tensor<4x2xi32>
  %is_best = norm.reduce or(%matches) axes [1] : (tensor<4x2xi1>) -> tensor<4x1xi1>
  %may_win = norm.broadcast %is_best : tensor<4x1xi1> -> tensor<4x2xi1>
  %never = arith.constant dense<0xFF800000> : !grouped
  %masked = arith.select %may_win, %grouped, %never : tensor<4x2xi1>, !grouped
  %ranked = tensor.collapse_shape %masked [[0, 1]] : !grouped into !scores
  %top, %experts = norm.top_k %ranked : !scores -> !two, tensor<2xi32>
  %picked = norm.gather %s[%experts] axes [0] : !scores, tensor<2xi32> -> !two
  %sum = norm.reduce sum(%picked) axes [0] : (!two) -> !one
  %sums = norm.broadcast %sum : !one -> !two
  %shares = arith.divf %picked, %sums : !two
  %factors = arith.constant dense<2.5> : !two
  %weights = arith.mulf %shares, %factors : !two
  return %experts, %weights : tensor<2xi32>, !two
}
