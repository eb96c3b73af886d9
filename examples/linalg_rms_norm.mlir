// rms_norm.mlir in linalg on tensors.
#all = affine_map<(row, column) -> (row, column)>
#row = affine_map<(row, column) -> (row)>
#column = affine_map<(row, column) -> (column)>

func.func @linalg_rms_norm(
    %x: tensor<?x?xbf16> {norm.name = "x"},
    %w: tensor<?xbf16> {norm.name = "w"})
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
  %squares = linalg.reduce ins(%x : tensor<?x?xbf16>) outs(%zeros : tensor<?xf32>) dimensions = [1]
      (%in: bf16, %sum: f32) {
    %wide = arith.extf %in : bf16 to f32
    %square = arith.mulf %wide, %wide fastmath<contract> : f32
    %next = arith.addf %sum, %square fastmath<contract> : f32
    linalg.yield %next : f32
  }
  %rstd = linalg.map ins(%squares : tensor<?xf32>) outs(%per_row : tensor<?xf32>)
      (%sum: f32, %unused: f32) {
    %mean = arith.divf %sum, %width : f32
    %shifted = arith.addf %mean, %eps : f32
    %root = math.rsqrt %shifted fastmath<afn> : f32
    linalg.yield %root : f32
  }

  %empty = tensor.empty(%rows, %columns) : tensor<?x?xbf16>
  %y = linalg.generic {indexing_maps = [#all, #row, #column, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x, %rstd, %w : tensor<?x?xbf16>, tensor<?xf32>, tensor<?xbf16>)
      outs(%empty : tensor<?x?xbf16>) {
  ^bb0(%in: bf16, %factor: f32, %weight: bf16, %unused: bf16):
    %wide = arith.extf %in : bf16 to f32
    %wide_weight = arith.extf %weight : bf16 to f32
    %normalized = arith.mulf %wide, %factor : f32
    %weighted = arith.mulf %normalized, %wide_weight : f32
    %rounded = arith.truncf %weighted : f32 to bf16
    linalg.yield %rounded : bf16
  } -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}
