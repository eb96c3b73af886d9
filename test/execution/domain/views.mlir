// Programs whose operands and results are views of the domain in less common ways.

// The two halves of a projection, sliced after a cast.
func.func @halves(%x: tensor<?x96xbf16>) -> tensor<?x48xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x96xbf16>
  %wide = arith.extf %x : tensor<?x96xbf16> to tensor<?x96xf32>
  %gate = tensor.extract_slice %wide[0, 0] [%rows, 48] [1, 1] : tensor<?x96xf32> to tensor<?x48xf32>
  %up = tensor.extract_slice %wide[0, 48] [%rows, 48] [1, 1] : tensor<?x96xf32> to tensor<?x48xf32>
  %product = arith.mulf %gate, %up : tensor<?x48xf32>
  %y = norm.rms_norm %product eps(1.0e-5) : tensor<?x48xf32> -> tensor<?x48xf32>
  return %y : tensor<?x48xf32>
}

// Every second row of a normalized tensor.
func.func @some_rows(%x: tensor<9x70xf32>) -> tensor<4x70xf32> {
  %y = norm.layer_norm %x eps(1.0e-5) : tensor<9x70xf32> -> tensor<9x70xf32>
  %some = tensor.extract_slice %y[1, 0] [4, 70] [2, 1] : tensor<9x70xf32> to tensor<4x70xf32>
  return %some : tensor<4x70xf32>
}

// A part of each row, normalized by the whole.
func.func @some_columns(%x: tensor<5x70xf32>) -> tensor<5x20xf32> {
  %y = norm.layer_norm %x eps(1.0e-5) : tensor<5x70xf32> -> tensor<5x70xf32>
  %some = tensor.extract_slice %y[0, 3] [5, 20] [1, 1] : tensor<5x70xf32> to tensor<5x20xf32>
  return %some : tensor<5x20xf32>
}

// Heads inside a flat tensor, put back into a copy of it.
func.func @flat_heads(%x: tensor<6x192xf16>, %w: tensor<32xf16>) -> tensor<6x192xf16> {
  %heads = tensor.expand_shape %x [[0], [1, 2]] output_shape [6, 6, 32]
      : tensor<6x192xf16> into tensor<6x6x32xf16>
  %some = tensor.extract_slice %heads[0, 1, 0] [6, 3, 32] [1, 1, 1]
      : tensor<6x6x32xf16> to tensor<6x3x32xf16>
  %y = norm.rms_norm %some weight(%w : tensor<32xf16>) eps(1.0e-5)
      : tensor<6x3x32xf16> -> tensor<6x3x32xf16>
  %all = tensor.insert_slice %y into %heads[0, 1, 0] [6, 3, 32] [1, 1, 1]
      : tensor<6x3x32xf16> into tensor<6x6x32xf16>
  %flat = tensor.collapse_shape %all [[0], [1, 2]] : tensor<6x6x32xf16> into tensor<6x192xf16>
  return %flat : tensor<6x192xf16>
}

// The second slice is taken from the tensor that the first was put back into.
func.func @one_after_another(%x: tensor<5x160xf32> {norm.overwritten_by = 0}) -> tensor<5x160xf32> {
  %q = tensor.extract_slice %x[0, 0] [5, 100] [1, 1] : tensor<5x160xf32> to tensor<5x100xf32>
  %new_q = norm.rms_norm %q eps(1.0e-5) : tensor<5x100xf32> -> tensor<5x100xf32>
  %x1 = tensor.insert_slice %new_q into %x[0, 0] [5, 100] [1, 1]
      : tensor<5x100xf32> into tensor<5x160xf32>
  %k = tensor.extract_slice %x1[0, 100] [5, 30] [1, 1] : tensor<5x160xf32> to tensor<5x30xf32>
  %new_k = norm.softmax %k : tensor<5x30xf32> -> tensor<5x30xf32>
  %x2 = tensor.insert_slice %new_k into %x1[0, 100] [5, 30] [1, 1]
      : tensor<5x30xf32> into tensor<5x160xf32>
  return %x2 : tensor<5x160xf32>
}

func.func @joined(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %p = norm.softmax %a : tensor<?x?xf32> -> tensor<?x?xf32>
  %y = tensor.concat dim(1) %p, %b : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @transposed(%x: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %y = norm.rms_norm %x eps(1.0e-5) : tensor<?x?xf16> -> tensor<?x?xf16>
  %t = norm.transpose %y permutation [1, 0] : tensor<?x?xf16> -> tensor<?x?xf16>
  return %t : tensor<?x?xf16>
}

// A mean that fills a tensor of a static shape, with nothing to tie the two together.
func.func @filled(%x: tensor<5x300xf32>) -> tensor<5x300xf32> {
  %mean = norm.reduce mean(%x) axes [1] : (tensor<5x300xf32>) -> tensor<5xf32>
  %y = norm.broadcast %mean dims [0] : tensor<5xf32> -> tensor<5x300xf32>
  return %y : tensor<5x300xf32>
}

func.func @identity(%x: tensor<?xf32>, %scale: f32) -> (tensor<?xf32>, f32) {
  %twice = arith.addf %scale, %scale : f32
  return %x, %twice : tensor<?xf32>, f32
}

// The argument is overwritten in the first pass, and the third still needs what was computed from it.
func.func @overwritten_early(%x: tensor<?x?xf16> {norm.overwritten_by = 0})
    -> (tensor<?x?xf16>, tensor<?x?xf16>) {
  %negated = arith.negf %x : tensor<?x?xf16>
  %twice = arith.addf %x, %x : tensor<?x?xf16>
  %p = norm.softmax %twice : tensor<?x?xf16> -> tensor<?x?xf16>
  return %negated, %p : tensor<?x?xf16>, tensor<?x?xf16>
}
