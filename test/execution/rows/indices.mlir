// Gathers, scatters and reversal, for indices.cases.
!matrix = tensor<?x?xf32>
!vector = tensor<?xf32>
!ids = tensor<?xi64>

func.func @rows(%table: !matrix, %ids: !ids) -> !matrix {
  %y = norm.gather %table[%ids] axes [0] : !matrix, !ids -> !matrix
  return %y : !matrix
}

func.func @rows_or_fill(%table: !matrix, %ids: !ids) -> !matrix {
  %fill = arith.constant -1.0 : f32
  %y = norm.gather %table[%ids] axes [0] fill(%fill : f32) : !matrix, !ids -> !matrix
  return %y : !matrix
}

func.func @columns_or_fill(%table: !matrix, %ids: tensor<?xi32>) -> !matrix {
  %fill = arith.constant -1.0 : f32
  %y = norm.gather %table[%ids] axes [1] fill(%fill : f32) : !matrix, tensor<?xi32> -> !matrix
  return %y : !matrix
}

func.func @narrow_indices(%table: !vector, %ids: tensor<?xi8>) -> !vector {
  %fill = arith.constant -1.0 : f32
  %y = norm.gather %table[%ids] axes [0] fill(%fill : f32) : !vector, tensor<?xi8> -> !vector
  return %y : !vector
}

func.func @elements(%table: !matrix, %rows: !ids, %columns: !ids) -> !vector {
  %y = norm.gather %table[%rows, %columns] axes [0, 1] : !matrix, !ids, !ids -> !vector
  return %y : !vector
}

func.func @softmax_along(%x: !matrix, %ids: tensor<?x?xi32>) -> !matrix {
  %picked = norm.gather %x[%ids] axes [1] aligned : !matrix, tensor<?x?xi32> -> !matrix
  %y = norm.softmax %picked : !matrix -> !matrix
  return %y : !matrix
}

func.func @of_a_softmax(%x: !matrix, %labels: !ids) -> !vector {
  %p = norm.log_softmax %x : !matrix -> !matrix
  %y = norm.gather %p[%labels] axes [1] aligned : !matrix, !ids -> !vector
  return %y : !vector
}

func.func @through_a_table(%table: !matrix, %pages: tensor<?xi32>, %ids: !ids) -> !matrix {
  %rows = norm.gather %pages[%ids] axes [0] : tensor<?xi32>, !ids -> tensor<?xi32>
  %y = norm.gather %table[%rows] axes [0] : !matrix, tensor<?xi32> -> !matrix
  return %y : !matrix
}

func.func @in_a_branch(%table: !vector, %ids: !ids, %uses: i1) -> !vector {
  %y = scf.if %uses -> !vector {
    %picked = norm.gather %table[%ids] axes [0] : !vector, !ids -> !vector
    scf.yield %picked : !vector
  } else {
    %plain = arith.sitofp %ids : !ids to !vector
    scf.yield %plain : !vector
  }
  return %y : !vector
}

func.func @window(%x: tensor<?x40xf32>, %start: tensor<i64>) -> tensor<3x40xf32> {
  %loaded = tensor.extract %start[] : tensor<i64>
  %offset = arith.index_cast %loaded : i64 to index
  %y = tensor.extract_slice %x[%offset, 0] [3, 40] [1, 1] : tensor<?x40xf32> to tensor<3x40xf32>
  return %y : tensor<3x40xf32>
}

func.func @update_window(%x: tensor<?x40xf32> {norm.overwritten_by = 0}, %start: tensor<i64>,
                         %new: tensor<3x40xf32>) -> tensor<?x40xf32> {
  %loaded = tensor.extract %start[] : tensor<i64>
  %offset = arith.index_cast %loaded : i64 to index
  %y = tensor.insert_slice %new into %x[%offset, 0] [3, 40] [1, 1]
      : tensor<3x40xf32> into tensor<?x40xf32>
  return %y : tensor<?x40xf32>
}

func.func @put_rows(%dest: !matrix {norm.overwritten_by = 0}, %ids: !ids, %x: !matrix) -> !matrix {
  %y = norm.scatter %x into %dest[%ids] axes [0] : !matrix into !matrix, !ids
  return %y : !matrix
}

func.func @put_rows_or_skip(%dest: !matrix {norm.overwritten_by = 0}, %ids: !ids, %x: !matrix)
    -> !matrix {
  %y = norm.scatter %x into %dest[%ids] axes [0] skip : !matrix into !matrix, !ids
  return %y : !matrix
}

func.func @put_normalized(%dest: !matrix {norm.overwritten_by = 0}, %ids: !ids, %x: !matrix)
    -> !matrix {
  %normalized = norm.layer_norm %x eps(1.0e-5) : !matrix -> !matrix
  %y = norm.scatter %normalized into %dest[%ids] axes [0] : !matrix into !matrix, !ids
  return %y : !matrix
}

func.func @put_in_a_copy(%dest: !matrix, %ids: !ids, %x: !matrix) -> !matrix {
  %y = norm.scatter %x into %dest[%ids] axes [0] : !matrix into !matrix, !ids
  return %y : !matrix
}

func.func @put_along(%dest: !matrix {norm.overwritten_by = 0}, %ids: tensor<?x?xi32>, %x: !matrix)
    -> !matrix {
  %y = norm.scatter %x into %dest[%ids] axes [1] aligned skip : !matrix into !matrix, tensor<?x?xi32>
  return %y : !matrix
}

func.func @reversed(%x: !matrix, %w: !vector) -> !matrix {
  %flipped = norm.reverse %x axes [0, 1] : !matrix
  %y = norm.rms_norm %flipped weight(%w : !vector) eps(1.0e-5) : !matrix -> !matrix
  return %y : !matrix
}

func.func @backwards(%x: tensor<9xf32>) -> tensor<4xf32> {
  %y = tensor.extract_slice %x[7] [4] [-2] : tensor<9xf32> to tensor<4xf32>
  return %y : tensor<4xf32>
}
