// layer_norm.mlir in linalg on tensors.
#all = affine_map<(row, column) -> (row, column)>
#row = affine_map<(row, column) -> (row)>
#column = affine_map<(row, column) -> (column)>

func.func @linalg_layer_norm(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"},
    %b: tensor<?xbf16> {norm.name = "b"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %eps = arith.constant 1.0e-5 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x?xbf16>
  %columns = tensor.dim %x, %c1 : tensor<?x?xbf16>
  %count = arith.index_cast %columns : index to i64
  %width = arith.sitofp %count : i64 to f32
  %per_row = tensor.empty(%rows) : tensor<?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%per_row : tensor<?xf32>) -> tensor<?xf32>

  %sums = linalg.reduce ins(%x : tensor<?x?xbf16>) outs(%zeros : tensor<?xf32>) dimensions = [1]
      (%in: bf16, %sum: f32) {
    %wide = arith.extf %in : bf16 to f32
    %next = arith.addf %sum, %wide : f32
    linalg.yield %next : f32
  }
  %means = linalg.map ins(%sums : tensor<?xf32>) outs(%per_row : tensor<?xf32>)
      (%sum: f32, %unused: f32) {
    %mean = arith.divf %sum, %width : f32
    linalg.yield %mean : f32
  }
  %wide_empty = tensor.empty(%rows, %columns) : tensor<?x?xf32>
  %centered = linalg.generic {indexing_maps = [#all, #row, #all],
                              iterator_types = ["parallel", "parallel"]}
      ins(%x, %means : tensor<?x?xbf16>, tensor<?xf32>) outs(%wide_empty : tensor<?x?xf32>) {
  ^bb0(%in: bf16, %mean: f32, %unused: f32):
    %wide = arith.extf %in : bf16 to f32
    %difference = arith.subf %wide, %mean : f32
    linalg.yield %difference : f32
  } -> tensor<?x?xf32>

  %squares = linalg.reduce ins(%centered : tensor<?x?xf32>) outs(%zeros : tensor<?xf32>)
      dimensions = [1] (%in: f32, %sum: f32) {
    %next = math.fma %in, %in, %sum : f32
    linalg.yield %next : f32
  }
  %rstd = linalg.map ins(%squares : tensor<?xf32>) outs(%per_row : tensor<?xf32>)
      (%sum: f32, %unused: f32) {
    %variance = arith.divf %sum, %width : f32
    %shifted = arith.addf %variance, %eps : f32
    %root = math.rsqrt %shifted fastmath<afn> : f32
    linalg.yield %root : f32
  }

  %empty = tensor.empty(%rows, %columns) : tensor<?x?xbf16>
  %y = linalg.generic {indexing_maps = [#all, #row, #column, #column, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%centered, %rstd, %w, %b : tensor<?x?xf32>, tensor<?xf32>, tensor<?xbf16>, tensor<?xbf16>)
      outs(%empty : tensor<?x?xbf16>) {
  ^bb0(%in: f32, %factor: f32, %weight: bf16, %bias: bf16, %unused: bf16):
    %wide_weight = arith.extf %weight : bf16 to f32
    %wide_bias = arith.extf %bias : bf16 to f32
    %normalized = arith.mulf %in, %factor : f32
    %affine = math.fma %normalized, %wide_weight, %wide_bias : f32
    %rounded = arith.truncf %affine : f32 to bf16
    linalg.yield %rounded : bf16
  } -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
