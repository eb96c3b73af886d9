// Cross-entropy of each row of logits, and the gradient of the losses' sum: softmax minus one at
// the label. A row whose label is -100 gives zeros. Any other label out of range is an error.
!logits = tensor<?x?xbf16>
!wide = tensor<?x?xf32>
!row = tensor<?xf32>
func.func @cross_entropy(
    %logits: !logits {norm.name = "logits"},
    %labels: tensor<?xi64> {norm.name = "labels"})
    -> (!row {norm.name = "loss"},
        !logits {norm.name = "dlogits"}) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %ignore = arith.constant -100 : i64
  %ignored = norm.broadcast %ignore like %labels : i64, tensor<?xi64> -> tensor<?xi64>
  %kept = arith.cmpi ne, %labels, %ignored : tensor<?xi64>

  %x = arith.extf %logits : !logits to !wide
  %max = norm.reduce max(%x) axes [1] : (!wide) -> !row
  %maxima = norm.broadcast %max like %x dims [0] : !row, !wide -> !wide
  %shifted = arith.subf %x, %maxima : !wide
  %e = math.exp %shifted fastmath<afn> : !wide
  %sum = norm.reduce sum(%e) axes [1] : (!wide) -> !row
  %log = math.log %sum : !row
  %lse = arith.addf %max, %log : !row

  %picked = norm.gather %x[%labels] axes [1] aligned mask(%kept : tensor<?xi1>)
      : !wide, tensor<?xi64> -> !row
  %surprise = arith.subf %lse, %picked : !row
  %no_loss = norm.broadcast %zero like %max : f32, !row -> !row
  %loss = arith.select %kept, %surprise, %no_loss : tensor<?xi1>, !row

  %sums = norm.broadcast %sum like %x dims [0] : !row, !wide -> !wide
  %p = arith.divf %e, %sums fastmath<arcp> : !wide
  %classes = norm.iota 1 like %x : !wide -> tensor<?x?xi64>
  %targets = norm.broadcast %labels like %x dims [0] : tensor<?xi64>, !wide -> tensor<?x?xi64>
  %is_target = arith.cmpi eq, %classes, %targets : tensor<?x?xi64>
  %ones = norm.broadcast %one like %x : f32, !wide -> !wide
  %lowered = arith.subf %p, %ones : !wide
  %gradient = arith.select %is_target, %lowered, %p : tensor<?x?xi1>, !wide
  %counts = norm.broadcast %kept like %x dims [0] : tensor<?xi1>, !wide -> tensor<?x?xi1>
  %zeros = norm.broadcast %zero like %x : f32, !wide -> !wide
  %dx = arith.select %counts, %gradient, %zeros : tensor<?x?xi1>, !wide
  %dlogits = arith.truncf %dx : !wide to !logits
  return %loss, %dlogits : !row, !logits
}
