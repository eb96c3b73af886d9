// Results in padded and swizzled layouts, and blocks that are reduced by rows and by columns.

// The amax of each 32 columns of a normalized row, padded to 128 x 4 and swizzled.
func.func @swizzled(%x: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  %c128 = arith.constant 128 : index
  %zero = arith.constant 0.0 : f32
  %y = norm.rms_norm %x eps(1.0e-5) : tensor<?x?xf32> -> tensor<?x?xf32>
  %m = tensor.dim %x, %c0 : tensor<?x?xf32>
  %n = tensor.dim %x, %c1 : tensor<?x?xf32>
  %c = arith.divui %n, %c32 : index
  %groups = tensor.expand_shape %y [[0], [1, 2]] output_shape [%m, %c, 32]
      : tensor<?x?xf32> into tensor<?x?x32xf32>
  %amax = norm.reduce max(%groups) axes [2] : (tensor<?x?x32xf32>) -> tensor<?x?xf32>
  %down = arith.ceildivui %m, %c128 : index
  %across = arith.ceildivui %c, %c4 : index
  %rows = arith.muli %down, %c128 : index
  %columns = arith.muli %across, %c4 : index
  %below = arith.subi %rows, %m : index
  %beside = arith.subi %columns, %c : index
  %padded = tensor.pad %amax low[0, 0] high[%below, %beside] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<?x?xf32> to tensor<?x?xf32>
  %tiles = tensor.expand_shape %padded [[0, 1, 2], [3, 4]] output_shape [%down, 4, 32, %across, 4]
      : tensor<?x?xf32> into tensor<?x4x32x?x4xf32>
  %turned = norm.transpose %tiles permutation [0, 3, 2, 1, 4]
      : tensor<?x4x32x?x4xf32> -> tensor<?x?x32x4x4xf32>
  %flat = tensor.collapse_shape %turned [[0, 1, 2, 3, 4]] : tensor<?x?x32x4x4xf32> into tensor<?xf32>
  return %y, %flat : tensor<?x?xf32>, tensor<?xf32>
}

// The way back, for 130 x 6 values.
func.func @unswizzled(%flat: tensor<2048xf32>) -> tensor<130x6xf32> {
  %turned = tensor.expand_shape %flat [[0, 1, 2, 3, 4]] output_shape [2, 2, 32, 4, 4]
      : tensor<2048xf32> into tensor<2x2x32x4x4xf32>
  %tiles = norm.transpose %turned permutation [0, 3, 2, 1, 4]
      : tensor<2x2x32x4x4xf32> -> tensor<2x4x32x2x4xf32>
  %padded = tensor.collapse_shape %tiles [[0, 1, 2], [3, 4]] : tensor<2x4x32x2x4xf32> into tensor<256x8xf32>
  %y = tensor.extract_slice %padded[0, 0] [130, 6] [1, 1] : tensor<256x8xf32> to tensor<130x6xf32>
  return %y : tensor<130x6xf32>
}

func.func @framed(%x: tensor<?x?xf32>, %top: index) -> tensor<?x?xf32> {
  %seven = arith.constant 7.0 : f32
  %y = norm.softmax %x : tensor<?x?xf32> -> tensor<?x?xf32>
  %framed = tensor.pad %y low[%top, 1] high[2, 3] {
  ^bb0(%i: index, %j: index):
    tensor.yield %seven : f32
  } : tensor<?x?xf32> to tensor<?x?xf32>
  return %framed : tensor<?x?xf32>
}

func.func @both_ways(%x: tensor<?x?xbf16>)
    -> (tensor<?x?xf8E4M3FN>, tensor<?x?xf32>, tensor<?x?xf8E4M3FN>, tensor<?x?xf32>) {
  %q, %s = norm.quantize %x group(128) : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  %t = norm.transpose %x permutation [1, 0] : tensor<?x?xbf16> -> tensor<?x?xbf16>
  %qt, %st = norm.quantize %t group(128) : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  return %q, %s, %qt, %st : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>, tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
}

func.func @with_amax(%x: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<f32>) {
  %y = norm.rms_norm %x eps(1.0e-5) : tensor<?x?xf32> -> tensor<?x?xf32>
  %size = math.absf %y : tensor<?x?xf32>
  %amax = norm.reduce max(%size) axes [0, 1] : (tensor<?x?xf32>) -> tensor<f32>
  return %y, %amax : tensor<?x?xf32>, tensor<f32>
}

// Reduced by rows, by columns and as a whole, with the result in place.
func.func @three_ways(%x: tensor<?x2x32xf32> {norm.overwritten_by = 0}) -> tensor<?x2x32xf32> {
  %rows = norm.softmax %x : tensor<?x2x32xf32> -> tensor<?x2x32xf32>
  %columns = norm.softmax %rows axes [1] : tensor<?x2x32xf32> -> tensor<?x2x32xf32>
  %all = norm.log_softmax %columns axes [1, 2] : tensor<?x2x32xf32> -> tensor<?x2x32xf32>
  return %all : tensor<?x2x32xf32>
}
