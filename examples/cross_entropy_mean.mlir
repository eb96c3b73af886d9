// Cross-entropy as a training step has it: a soft cap on the logits, class weights, label smoothing,
// and the mean over the rows whose label is not -100. With C classes, label y and smoothing e:
//   z = cap * tanh(x / cap)
//   a[c] = e / C * w[c] + (c == y) * (1 - e) * w[y]
//   loss = sum(a * (lse(z) - z)) / W, where W adds up w[y] over the rows
//   dx = (sum(a) * softmax(z) - a) * (1 - tanh(x / cap)^2) / W
!logits = tensor<?x?xbf16>
!wide = tensor<?x?xf32>
!flags = tensor<?x?xi1>
!row = tensor<?xf32>
!total = tensor<f32>
func.func @cross_entropy_mean(
    %logits: !logits {norm.name = "logits"},
    %labels: tensor<?xi64> {norm.name = "labels"},
    %w: tensor<?xf32> {norm.name = "w"},
    %smoothing: f32 {norm.name = "smoothing"},
    %cap: f32 {norm.name = "cap"})
    -> (!total {norm.name = "loss"},
        !logits {norm.name = "dlogits"}) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %zeros = norm.broadcast %zero like %logits : f32, !logits -> !wide
  %ones = norm.broadcast %one like %logits : f32, !logits -> !wide
  %ignore = arith.constant -100 : i64
  %ignored = norm.broadcast %ignore like %labels : i64, tensor<?xi64> -> tensor<?xi64>
  %kept = arith.cmpi ne, %labels, %ignored : tensor<?xi64>
  %label_w = norm.gather %w[%labels] axes [0] mask(%kept : tensor<?xi1>)
      : tensor<?xf32>, tensor<?xi64> -> !row
  %all_w = norm.reduce sum(%label_w) axes [0] : (!row) -> !total

  %x = arith.extf %logits : !logits to !wide
  %caps = norm.broadcast %cap like %x : f32, !wide -> !wide
  %ratio = arith.divf %x, %caps fastmath<arcp> : !wide
  %tanh = math.tanh %ratio : !wide
  %z = arith.mulf %tanh, %caps : !wide
  %log_p = norm.log_softmax %z : !wide -> !wide

  %c1 = arith.constant 1 : index
  %width = tensor.dim %logits, %c1 : !logits
  %integer_width = arith.index_cast %width : index to i64
  %count = arith.sitofp %integer_width : i64 to f32
  %share = arith.divf %smoothing, %count : f32
  %rest = arith.subf %one, %smoothing : f32
  %shares = norm.broadcast %share like %x : f32, !wide -> !wide
  %rests = norm.broadcast %rest like %x : f32, !wide -> !wide
  %class_ws = norm.broadcast %w like %x : tensor<?xf32>, !wide -> !wide
  %classes = norm.iota 1 like %x : !wide -> tensor<?x?xi64>
  %targets = norm.broadcast %labels like %x dims [0] : tensor<?xi64>, !wide -> tensor<?x?xi64>
  %is_target = arith.cmpi eq, %classes, %targets : tensor<?x?xi64>
  %peak = arith.select %is_target, %rests, %zeros : !flags, !wide
  %wanted = arith.addf %shares, %peak : !wide
  %a = arith.mulf %wanted, %class_ws : !wide

  %counts = norm.broadcast %kept like %x dims [0] : tensor<?xi1>, !wide -> !flags
  %weighted = arith.mulf %a, %log_p : !wide
  %terms = arith.select %counts, %weighted, %zeros : !flags, !wide
  %row_sum, %mass = norm.reduce sum(%terms), sum(%a) axes [1] : (!wide, !wide) -> (!row, !row)
  %sum = norm.reduce sum(%row_sum) axes [0] : (!row) -> !total
  %negated = arith.negf %sum : !total
  %loss = arith.divf %negated, %all_w : !total

  %p = math.exp %log_p fastmath<afn> : !wide
  %masses = norm.broadcast %mass like %x dims [0] : !row, !wide -> !wide
  %pull = arith.mulf %masses, %p : !wide
  %dz = arith.subf %pull, %a : !wide
  %square = arith.mulf %tanh, %tanh : !wide
  %slope = arith.subf %ones, %square : !wide
  %summed = arith.mulf %dz, %slope : !wide
  %all_ws = norm.broadcast %all_w like %x : !total, !wide -> !wide
  %gradient = arith.divf %summed, %all_ws fastmath<arcp> : !wide
  %dx = arith.select %counts, %gradient, %zeros : !flags, !wide
  %dlogits = arith.truncf %dx : !wide to !logits
  return %loss, %dlogits : !total, !logits
}
