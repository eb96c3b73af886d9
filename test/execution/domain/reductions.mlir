// Reductions along other dimensions than the last, and several kinds in one program.

func.func @channels(%x: tensor<?x?x?xbf16>, %w: tensor<?xbf16>) -> (tensor<?x?x?xbf16>, tensor<?x?xf32>) {
  %y, %rstd = norm.layer_norm %x weight(%w : tensor<?xbf16>) eps(1.0e-5) axes [1]
      : tensor<?x?x?xbf16> -> tensor<?x?x?xbf16> rstd(tensor<?x?xf32>)
  return %y, %rstd : tensor<?x?x?xbf16>, tensor<?x?xf32>
}

func.func @softmax_down(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = norm.softmax %x axes [0] : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @bias_gradient(%dy: tensor<?x?xbf16>) -> tensor<?xbf16> {
  %db = norm.reduce sum(%dy) axes [0] : (tensor<?x?xbf16>) -> tensor<?xbf16>
  return %db : tensor<?xbf16>
}

func.func @every_way(%x: tensor<?x?xf32>) -> (tensor<?xf32>, tensor<?xf32>, tensor<f32>) {
  %rows = norm.reduce sum(%x) axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  %columns = norm.reduce max(%x) axes [0] : (tensor<?x?xf32>) -> tensor<?xf32>
  %all = norm.reduce mean(%x) axes [0, 1] : (tensor<?x?xf32>) -> tensor<f32>
  return %rows, %columns, %all : tensor<?xf32>, tensor<?xf32>, tensor<f32>
}

// The mean of a value that each row has one of, as a loss is.
func.func @mean_of_maxima(%x: tensor<?x?xf32>) -> tensor<f32> {
  %top = norm.reduce max(%x) axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  %mean = norm.reduce mean(%top) axes [0] : (tensor<?xf32>) -> tensor<f32>
  return %mean : tensor<f32>
}

// A weight gradient for each head: tokens are summed, and heads are kept.
func.func @per_head(%x: tensor<?x?x?xbf16>, %dy: tensor<?x?x?xf32>)
    -> (tensor<?x?x?xf32>, tensor<?x?xf32>) {
  %y = norm.rms_norm %x eps(1.0e-5) : tensor<?x?x?xbf16> -> tensor<?x?x?xf32>
  %terms = arith.mulf %y, %dy : tensor<?x?x?xf32>
  %dw = norm.reduce sum(%terms) axes [0] : (tensor<?x?x?xf32>) -> tensor<?x?xf32>
  return %y, %dw : tensor<?x?x?xf32>, tensor<?x?xf32>
}

// The same for channels, where memory runs along the rows that are summed.
func.func @per_channel(%x: tensor<?x?x?xf32>) -> (tensor<?x?x?xf32>, tensor<?xf32>) {
  %y = norm.softmax %x axes [1] : tensor<?x?x?xf32> -> tensor<?x?x?xf32>
  %total = norm.reduce sum(%y) axes [0, 2] : (tensor<?x?x?xf32>) -> tensor<?xf32>
  return %y, %total : tensor<?x?x?xf32>, tensor<?xf32>
}

// Groups within a row, whose size is no power of two.
func.func @groups(%x: tensor<?x?x?xf32>) -> (tensor<?x?x?xf32>, tensor<?x?xf32>) {
  %y = norm.layer_norm %x eps(1.0e-5) axes [1, 2] : tensor<?x?x?xf32> -> tensor<?x?x?xf32>
  %z = norm.softmax %y : tensor<?x?x?xf32> -> tensor<?x?x?xf32>
  %top = norm.reduce max(%y) axes [2] : (tensor<?x?x?xf32>) -> tensor<?x?xf32>
  return %z, %top : tensor<?x?x?xf32>, tensor<?x?xf32>
}

// Rows and columns are both centred, which no one pass over memory can do.
func.func @centred(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %rows = norm.reduce mean(%x) axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  %r = norm.broadcast %rows like %x dims [0] : tensor<?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  %a = arith.subf %x, %r : tensor<?x?xf32>
  %columns = norm.reduce mean(%a) axes [0] : (tensor<?x?xf32>) -> tensor<?xf32>
  %c = norm.broadcast %columns like %x dims [1] : tensor<?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  %y = arith.subf %a, %c : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @integers(%x: tensor<?x?xi32>, %y: tensor<?x?xi32>) -> tensor<?xi32> {
  %quotient = arith.divsi %x, %y : tensor<?x?xi32>
  %sum = norm.reduce sum(%quotient) axes [1] : (tensor<?x?xi32>) -> tensor<?xi32>
  return %sum : tensor<?xi32>
}

// The sums and the result that overwrites x have nothing in common, so the sums must run first.
func.func @read_then_overwritten(%x: tensor<?x?xf32> {norm.overwritten_by = 0}, %z: tensor<?x?xf32>)
    -> (tensor<?x?xf32>, tensor<?xf32>) {
  %y = arith.negf %z : tensor<?x?xf32>
  %sums = norm.reduce sum(%x) axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  return %y, %sums : tensor<?x?xf32>, tensor<?xf32>
}

// One total's dimensions are some of the other's.
func.func @two_totals(%x: tensor<?x?xf32>, %v: tensor<?xf32>) -> tensor<f32> {
  %spread = norm.broadcast %v like %x : tensor<?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  %scaled = arith.mulf %x, %spread : tensor<?x?xf32>
  %all = norm.reduce sum(%scaled) axes [0, 1] : (tensor<?x?xf32>) -> (tensor<f32>)
  %some = norm.reduce sum(%v) axes [0] : (tensor<?xf32>) -> (tensor<f32>)
  %y = arith.addf %all, %some : tensor<f32>
  return %y : tensor<f32>
}

func.func @sums_both_ways(%x: tensor<?x?xf32>) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
  %rows = norm.reduce sum(%x) axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  %columns = norm.reduce sum(%x) axes [0] : (tensor<?x?xf32>) -> tensor<?xf32>
  %largest = norm.reduce max(%x) axes [0] : (tensor<?x?xf32>) -> tensor<?xf32>
  return %rows, %columns, %largest : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
}

// Memory runs along the rows that the second result keeps.
func.func @kept_fastest(%x: tensor<?x?x?xf32>, %w: tensor<?xf32>) -> (tensor<?x?x?xf32>, tensor<?xf32>) {
  %sums = norm.reduce sum(%x) axes [1] : (tensor<?x?x?xf32>) -> tensor<?x1x?xf32>
  %spread = norm.broadcast %sums like %x : tensor<?x1x?xf32>, tensor<?x?x?xf32> -> tensor<?x?x?xf32>
  %scale = norm.broadcast %w like %x dims [0] : tensor<?xf32>, tensor<?x?x?xf32> -> tensor<?x?x?xf32>
  %scaled = arith.mulf %spread, %scale : tensor<?x?x?xf32>
  %y = arith.mulf %x, %scaled : tensor<?x?x?xf32>
  %total = norm.reduce sum(%y) axes [0, 1] : (tensor<?x?x?xf32>) -> tensor<?xf32>
  return %y, %total : tensor<?x?x?xf32>, tensor<?xf32>
}
