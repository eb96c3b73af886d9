// Chooses each token's 8 likeliest experts. Their weights add up to 1.
func.func @moe_router(
    %logits: tensor<?x?xf32> {norm.name = "logits"})
    -> (tensor<?x8xf32> {norm.name = "weights"},
        tensor<?x8xi32> {norm.name = "experts"}) {
  %p = norm.softmax %logits : tensor<?x?xf32> -> tensor<?x?xf32>
  %top, %experts = norm.top_k %p : tensor<?x?xf32> -> tensor<?x8xf32>, tensor<?x8xi32>
  %sum = norm.reduce sum(%top) axes [1] : (tensor<?x8xf32>) -> tensor<?xf32>
  %sums = norm.broadcast %sum like %top dims [0] : tensor<?xf32>, tensor<?x8xf32> -> tensor<?x8xf32>
  %weights = arith.divf %top, %sums : tensor<?x8xf32>
  return %weights, %experts : tensor<?x8xf32>, tensor<?x8xi32>
}
