// The logsumexp of each row of logits. Cross entropy is this minus the target's logit.
func.func @logsumexp(
    %logits: tensor<?x?xbf16> {norm.name = "logits"})
    -> (tensor<?xf32> {norm.name = "lse"}) {
  %x = arith.extf %logits : tensor<?x?xbf16> to tensor<?x?xf32>
  %max = norm.reduce max(%x) axes [1] : (tensor<?x?xf32>) -> (tensor<?xf32>)
  %maxima = norm.broadcast %max like %x dims [0]
      : tensor<?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  %shifted = arith.subf %x, %maxima : tensor<?x?xf32>
  %e = math.exp %shifted fastmath<afn> : tensor<?x?xf32>
  %sum = norm.reduce sum(%e) axes [1] : (tensor<?x?xf32>) -> (tensor<?xf32>)
  %log = math.log %sum : tensor<?xf32>
  %lse = arith.addf %max, %log : tensor<?xf32>
  return %lse : tensor<?xf32>
}
