// DeepSeek-V3's router, for 256 experts in 8 groups. Experts are ranked by sigmoid(logit) + bias. A
// group scores the sum of its best two, and the best 8 experts of the best 4 groups are taken.
// Their weights come from the scores without the bias, and add up to 2.5.
!scores = tensor<?x256xf32>
!grouped = tensor<?x8x32xf32>
!chosen = tensor<?x8xf32>
func.func @moe_grouped_router(
    %logits: !scores {norm.name = "logits"},
    %bias: tensor<256xf32> {norm.name = "bias"})
    -> (!chosen {norm.name = "weights"},
        tensor<?x8xi32> {norm.name = "experts"}) {
  %one = arith.constant 1.0 : f32
  %ones = norm.broadcast %one like %logits : f32, !scores -> !scores
  %negated = arith.negf %logits : !scores
  %e = math.exp %negated : !scores
  %denominator = arith.addf %ones, %e : !scores
  %scores = arith.divf %ones, %denominator : !scores
  %biases = norm.broadcast %bias like %logits : tensor<256xf32>, !scores -> !scores
  %biased = arith.addf %scores, %biases : !scores

  %c0 = arith.constant 0 : index
  %tokens = tensor.dim %logits, %c0 : !scores
  %grouped = tensor.expand_shape %biased [[0], [1, 2]] output_shape [%tokens, 8, 32]
      : !scores into !grouped
  %pairs, %members = norm.top_k %grouped : !grouped -> tensor<?x8x2xf32>, tensor<?x8x2xi32>
  %group_scores = norm.reduce sum(%pairs) axes [2] : (tensor<?x8x2xf32>) -> tensor<?x8xf32>
  %best, %groups = norm.top_k %group_scores : tensor<?x8xf32> -> tensor<?x4xf32>, tensor<?x4xi32>
  %shape = tensor.empty(%tokens) : tensor<?x8x4xi32>
  %each = norm.broadcast %groups like %shape dims [0, 2]
      : tensor<?x4xi32>, tensor<?x8x4xi32> -> tensor<?x8x4xi32>
  %numbers = norm.iota 1 like %each : tensor<?x8x4xi32> -> tensor<?x8x4xi32>
  %matches = arith.cmpi eq, %each, %numbers : tensor<?x8x4xi32>
  %is_best = norm.reduce or(%matches) axes [2] : (tensor<?x8x4xi1>) -> tensor<?x8xi1>
  %may_win = norm.broadcast %is_best like %grouped dims [0, 1]
      : tensor<?x8xi1>, !grouped -> tensor<?x8x32xi1>
  %lowest = arith.constant 0xFF800000 : f32
  %never = norm.broadcast %lowest like %grouped : f32, !grouped -> !grouped
  %masked = arith.select %may_win, %grouped, %never : tensor<?x8x32xi1>, !grouped
  %ranked = tensor.collapse_shape %masked [[0], [1, 2]] : !grouped into !scores

  %top, %experts = norm.top_k %ranked : !scores -> !chosen, tensor<?x8xi32>
  %picked = norm.gather %scores[%experts] axes [1] aligned : !scores, tensor<?x8xi32> -> !chosen
  %sum = norm.reduce sum(%picked) axes [1] : (!chosen) -> tensor<?xf32>
  %sums = norm.broadcast %sum like %picked dims [0] : tensor<?xf32>, !chosen -> !chosen
  %shares = arith.divf %picked, %sums : !chosen
  %factor = arith.constant 2.5 : f32
  %factors = norm.broadcast %factor like %picked : f32, !chosen -> !chosen
  %weights = arith.mulf %shares, %factors : !chosen
  return %weights, %experts : !chosen, tensor<?x8xi32>
}
