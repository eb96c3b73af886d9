// Computing on joined tensors, and on values that are needed along two dimensions.

!heads = tensor<?x4x64xf32>
!half = tensor<?x4x32xf32>

func.func @rotate_half(%x: !heads, %cos: tensor<?x64xf32>, %sin: tensor<?x64xf32>) -> !heads {
  %c0 = arith.constant 0 : index
  %tokens = tensor.dim %x, %c0 : !heads
  %n = norm.rms_norm %x eps(1.0e-6) : !heads -> !heads
  %low = tensor.extract_slice %n[0, 0, 0] [%tokens, 4, 32] [1, 1, 1] : !heads to !half
  %high = tensor.extract_slice %n[0, 0, 32] [%tokens, 4, 32] [1, 1, 1] : !heads to !half
  %negated = arith.negf %high : !half
  %turned = tensor.concat dim(2) %negated, %low : (!half, !half) -> !heads
  %c = norm.broadcast %cos like %x dims [0, 2] : tensor<?x64xf32>, !heads -> !heads
  %s = norm.broadcast %sin like %x dims [0, 2] : tensor<?x64xf32>, !heads -> !heads
  %a = arith.mulf %n, %c : !heads
  %b = arith.mulf %turned, %s : !heads
  %y = arith.addf %a, %b : !heads
  return %y : !heads
}

func.func @nested(%a: tensor<?x16xf32>, %b: tensor<?x32xf32>, %c: tensor<?x64xf32>)
    -> tensor<?x112xf32> {
  %ab = tensor.concat dim(1) %a, %b : (tensor<?x16xf32>, tensor<?x32xf32>) -> tensor<?x48xf32>
  %all = tensor.concat dim(1) %c, %ab : (tensor<?x64xf32>, tensor<?x48xf32>) -> tensor<?x112xf32>
  %y = norm.softmax %all : tensor<?x112xf32> -> tensor<?x112xf32>
  return %y : tensor<?x112xf32>
}

!rows = tensor<?x?xf32>

func.func @dynamic_halves(%a: !rows, %b: !rows) -> !rows {
  %sum = arith.addf %a, %b : !rows
  %both = tensor.concat dim(1) %a, %sum : (!rows, !rows) -> !rows
  %y = norm.layer_norm %both eps(1.0e-5) : !rows -> !rows
  return %y : !rows
}

func.func @interleaved(%x: tensor<3x24xf32>, %third: tensor<3x8xf32>) -> tensor<3x24xf32> {
  %mixed = tensor.insert_slice %third into %x[0, 1] [3, 8] [1, 3]
      : tensor<3x8xf32> into tensor<3x24xf32>
  %y = norm.rms_norm %mixed eps(1.0e-5) : tensor<3x24xf32> -> tensor<3x24xf32>
  return %y : tensor<3x24xf32>
}

func.func @inner_box(%x: tensor<6x8xf32>, %box: tensor<2x4xf32>) -> tensor<6x8xf32> {
  %mixed = tensor.insert_slice %box into %x[4, 2] [2, 4] [1, 1]
      : tensor<2x4xf32> into tensor<6x8xf32>
  %y = norm.rms_norm %mixed eps(1.0e-5) : tensor<6x8xf32> -> tensor<6x8xf32>
  return %y : tensor<6x8xf32>
}

func.func @distances(%x: !rows, %positions: tensor<?xf32>) -> !rows {
  %query = norm.broadcast %positions like %x dims [0] : tensor<?xf32>, !rows -> !rows
  %key = norm.broadcast %positions like %x dims [1] : tensor<?xf32>, !rows -> !rows
  %distance = arith.subf %query, %key : !rows
  %scaled = arith.mulf %x, %distance : !rows
  %y = norm.softmax %scaled : !rows -> !rows
  return %y : !rows
}

func.func @minus_transpose(%x: !rows) -> !rows {
  %p = norm.softmax %x : !rows -> !rows
  %t = norm.transpose %p permutation [1, 0] : !rows -> !rows
  %y = arith.subf %p, %t : !rows
  return %y : !rows
}

func.func @rows_and_columns(%x: !rows) -> tensor<?xf32> {
  %rows = norm.reduce max(%x) axes [1] : (!rows) -> (tensor<?xf32>)
  %columns = norm.reduce sum(%x) axes [0] : (!rows) -> (tensor<?xf32>)
  %y = arith.subf %rows, %columns : tensor<?xf32>
  return %y : tensor<?xf32>
}
