// A transformer block in linalg: 16 tokens of width 64, one head, and a ReLU between two matrices.

!tokens = tensor<16x64xf32>
!scores = tensor<16x16xf32>
!hidden = tensor<16x128xf32>
!square = tensor<64x64xf32>
!up = tensor<64x128xf32>
!down = tensor<128x64xf32>
!turned = tensor<64x16xf32>
#all = affine_map<(row, column) -> (row, column)>
#row = affine_map<(row, column) -> (row)>
#column = affine_map<(row, column) -> (column)>

func.func @block(%x: !tokens, %norm1: tensor<64xf32>, %wq: !square, %wk: !square, %wv: !square,
                 %wo: !square, %norm2: tensor<64xf32>, %up: !up, %down: !down) -> !tokens {
  %zero = arith.constant 0.0 : f32
  %eps = arith.constant 1.0e-5 : f32
  %width = arith.constant 64.0 : f32
  %scale = arith.constant 0.125 : f32
  %rows = tensor.empty() : tensor<16xf32>
  %tokens = tensor.empty() : !tokens
  %scores = tensor.empty() : !scores
  %hidden = tensor.empty() : !hidden
  %turned = tensor.empty() : !turned
  %row_zeros = linalg.fill ins(%zero : f32) outs(%rows : tensor<16xf32>) -> tensor<16xf32>
  %token_zeros = linalg.fill ins(%zero : f32) outs(%tokens : !tokens) -> !tokens
  %score_zeros = linalg.fill ins(%zero : f32) outs(%scores : !scores) -> !scores
  %hidden_zeros = linalg.fill ins(%zero : f32) outs(%hidden : !hidden) -> !hidden

  // Attention.
  %n1_squares = linalg.reduce ins(%x : !tokens) outs(%row_zeros : tensor<16xf32>) dimensions = [1]
      (%in: f32, %sum: f32) {
    %square = arith.mulf %in, %in : f32
    %next = arith.addf %sum, %square : f32
    linalg.yield %next : f32
  }
  %n1 = linalg.generic {indexing_maps = [#all, #row, #column, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x, %n1_squares, %norm1 : !tokens, tensor<16xf32>, tensor<64xf32>) outs(%tokens : !tokens) {
  ^bb0(%in: f32, %sum: f32, %weight: f32, %unused: f32):
    %mean = arith.divf %sum, %width : f32
    %shifted = arith.addf %mean, %eps : f32
    %factor = math.rsqrt %shifted : f32
    %normalized = arith.mulf %in, %factor : f32
    %weighted = arith.mulf %normalized, %weight : f32
    linalg.yield %weighted : f32
  } -> !tokens
  %q = linalg.matmul ins(%n1, %wq : !tokens, !square) outs(%token_zeros : !tokens) -> !tokens
  %k = linalg.matmul ins(%n1, %wk : !tokens, !square) outs(%token_zeros : !tokens) -> !tokens
  %v = linalg.matmul ins(%n1, %wv : !tokens, !square) outs(%token_zeros : !tokens) -> !tokens
  %kt = linalg.transpose ins(%k : !tokens) outs(%turned : !turned) permutation = [1, 0]
  %qk = linalg.matmul ins(%q, %kt : !tokens, !turned) outs(%score_zeros : !scores) -> !scores
  %scales = linalg.fill ins(%scale : f32) outs(%scores : !scores) -> !scores
  %scaled = linalg.mul ins(%qk, %scales : !scores, !scores) outs(%scores : !scores) -> !scores
  %p = linalg.softmax dimension(1) ins(%scaled : !scores) outs(%scores : !scores) -> !scores
  %mixed = linalg.matmul ins(%p, %v : !scores, !tokens) outs(%token_zeros : !tokens) -> !tokens
  %o = linalg.matmul ins(%mixed, %wo : !tokens, !square) outs(%token_zeros : !tokens) -> !tokens
  %h = linalg.add ins(%x, %o : !tokens, !tokens) outs(%tokens : !tokens) -> !tokens

  // The feed-forward part. Its last product adds to the residual.
  %n2_squares = linalg.reduce ins(%h : !tokens) outs(%row_zeros : tensor<16xf32>) dimensions = [1]
      (%in: f32, %sum: f32) {
    %square = arith.mulf %in, %in : f32
    %next = arith.addf %sum, %square : f32
    linalg.yield %next : f32
  }
  %n2 = linalg.generic {indexing_maps = [#all, #row, #column, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%h, %n2_squares, %norm2 : !tokens, tensor<16xf32>, tensor<64xf32>) outs(%tokens : !tokens) {
  ^bb0(%in: f32, %sum: f32, %weight: f32, %unused: f32):
    %mean = arith.divf %sum, %width : f32
    %shifted = arith.addf %mean, %eps : f32
    %factor = math.rsqrt %shifted : f32
    %normalized = arith.mulf %in, %factor : f32
    %weighted = arith.mulf %normalized, %weight : f32
    linalg.yield %weighted : f32
  } -> !tokens
  %u = linalg.matmul ins(%n2, %up : !tokens, !up) outs(%hidden_zeros : !hidden) -> !hidden
  %active = linalg.max ins(%u, %hidden_zeros : !hidden, !hidden) outs(%hidden : !hidden) -> !hidden
  %y = linalg.matmul ins(%active, %down : !hidden, !down) outs(%h : !tokens) -> !tokens
  return %y : !tokens
}
