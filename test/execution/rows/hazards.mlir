// Programs whose reads and writes are easy to put in a wrong order, for hazards.cases.
!matrix = tensor<?x?xf32>
!vector = tensor<?xf32>

// Each lane has an index and a mask of its own, though the indexed axis has one element.
func.func @into_one_row(%dest: tensor<1x64xf32> {norm.overwritten_by = 0}, %ids: tensor<2x64xi32>,
                        %x: tensor<2x64xf32>) -> tensor<1x64xf32> {
  %y = norm.scatter %x into %dest[%ids] axes [0] aligned skip
      : tensor<2x64xf32> into tensor<1x64xf32>, tensor<2x64xi32>
  return %y : tensor<1x64xf32>
}

// Where indices are equal, both results must see the same winner.
func.func @scatter_and_reduce(%dest: tensor<4x1xf32> {norm.overwritten_by = 0}, %ids: tensor<48xi32>,
                              %x: tensor<4x48xf32>) -> (tensor<4x1xf32>, tensor<4xf32>) {
  %y = norm.scatter %x into %dest[%ids] axes [1] : tensor<4x48xf32> into tensor<4x1xf32>, tensor<48xi32>
  %top = norm.reduce max(%y) axes [1] : (tensor<4x1xf32>) -> tensor<4xf32>
  return %y, %top : tensor<4x1xf32>, tensor<4xf32>
}

// The gather computes its element again, from the input that the first result overwrites.
func.func @pick_from_overwritten(%x: !matrix {norm.overwritten_by = 0}, %ids: tensor<?xi64>)
    -> (!matrix, !vector) {
  %y = norm.layer_norm %x eps(1.0e-5) : !matrix -> !matrix
  %picked = norm.gather %y[%ids] axes [1] aligned : !matrix, tensor<?xi64> -> !vector
  return %y, %picked : !matrix, !vector
}

// One maximum is taken in two steps, and the other, which a sum of exponentials follows, in one.
!wide = tensor<2x128xf32>
func.func @two_maxima(%x: !wide) -> (tensor<i32>, !wide) {
  %best, %rows = norm.top_k %x axes [0] : !wide -> tensor<1x128xf32>, tensor<1x128xi32>
  %columns = norm.reduce mean(%best) axes [0] : (tensor<1x128xf32>) -> tensor<128xf32>
  %column = norm.argmax %columns : tensor<128xf32> -> tensor<i32>
  %y = norm.log_softmax %x axes [0, 1] : !wide -> !wide
  return %column, %y : tensor<i32>, !wide
}

// Constant rows make the first norm read its input again, in the kernel that overwrites it.
!image = tensor<2x9x2x128xf16>
!groups = tensor<2x3x3x2x128xf16>
!half = tensor<2x3x3x2x64xf16>
func.func @swap_after_two_norms(%x: !image {norm.overwritten_by = 0}) -> (!image, tensor<2x3xf32>) {
  %y, %mean = norm.group_norm %x eps(1.0e-3) groups(3) : !image -> !image mean(tensor<2x3xf32>)
  %grouped = tensor.expand_shape %y [[0], [1, 2], [3], [4]] output_shape [2, 3, 3, 2, 128]
      : !image into !groups
  %z = norm.rms_norm %grouped eps(1.0e-5) axes [2, 3, 4] : !groups -> !groups
  %a = tensor.extract_slice %z[0, 0, 0, 0, 0] [2, 3, 3, 2, 64] [1, 1, 1, 1, 1] : !groups to !half
  %b = tensor.extract_slice %z[0, 0, 0, 0, 64] [2, 3, 3, 2, 64] [1, 1, 1, 1, 1] : !groups to !half
  %low = arith.subf %a, %b : !half
  %high = arith.addf %b, %a : !half
  %both = tensor.concat dim(4) %low, %high : (!half, !half) -> !groups
  %new = tensor.collapse_shape %both [[0], [1, 2], [3], [4]] : !groups into !image
  return %new, %mean : !image, tensor<2x3xf32>
}

// With rows of 292, the input's rows are aligned alike, but those of the partial sums are not.
func.func @sums_both_ways(%x: tensor<40x2x145xbf16>) -> (tensor<40x2xf32>, tensor<2x145xf32>) {
  %v = arith.extf %x : tensor<40x2x145xbf16> to tensor<40x2x145xf32>
  %rows = norm.reduce sum(%v) axes [2] : (tensor<40x2x145xf32>) -> tensor<40x2xf32>
  %columns = norm.reduce sum(%v) axes [0] : (tensor<40x2x145xf32>) -> tensor<2x145xf32>
  return %rows, %columns : tensor<40x2xf32>, tensor<2x145xf32>
}

// A small matrix that is empty one way still has a sum for each element of the other.
func.func @sums_of_nothing(%x: tensor<5x0xf32>, %b: tensor<5xf32>) -> tensor<5xf32> {
  %sums = norm.reduce sum(%x) axes [1] : (tensor<5x0xf32>) -> tensor<5xf32>
  %shifted = arith.addf %sums, %b : tensor<5xf32>
  %y = norm.softmax %shifted : tensor<5xf32> -> tensor<5xf32>
  return %y : tensor<5xf32>
}

// A sum over rows that lacks one dimension of the columns, so that several threads have each value.
func.func @sum_of_some_columns(%x: tensor<?x2x36xf32>, %w: tensor<?x36xf32>)
    -> (tensor<?x2x36xf32>, tensor<36xf32>) {
  %y = norm.softmax %x axes [1, 2] : tensor<?x2x36xf32> -> tensor<?x2x36xf32>
  %sums = norm.reduce max(%y) axes [1, 2] : (tensor<?x2x36xf32>) -> tensor<?xf32>
  %spread = norm.broadcast %sums like %w dims [0] : tensor<?xf32>, tensor<?x36xf32> -> tensor<?x36xf32>
  %scaled = arith.mulf %spread, %w : tensor<?x36xf32>
  %total = norm.reduce sum(%scaled) axes [0] : (tensor<?x36xf32>) -> tensor<36xf32>
  return %y, %total : tensor<?x2x36xf32>, tensor<36xf32>
}

// The terms are alike, so the roundings of one thread's running sum all go the same way.
func.func @long_run(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %sums = norm.reduce sum(%x) axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  return %sums : tensor<?xf32>
}

func.func @long_combined_run(%x: tensor<?x?xf32>) -> tensor<?xf32> {
  %sums = norm.reduce combine(%x) identity [0.0 : f32] axes [1] : (tensor<?x?xf32>) -> tensor<?xf32> {
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    norm.yield %sum : f32
  }
  return %sums : tensor<?xf32>
}

// The statistics of one tensor are stored by different kernels, and read together by a third.
func.func @statistics_apart(%x: tensor<2x21044xf32>, %w: tensor<21044xf32>, %v: tensor<2x1xf32>)
    -> (tensor<2x2xf32>, tensor<21044x2xf32>) {
  %a = norm.group_norm %x weight(%w : tensor<21044xf32>) eps(1.0e-6) groups(2) channel_axis(1)
      : tensor<2x21044xf32> -> tensor<2x21044xf32>
  %b, %mean = norm.group_norm %x eps(1.0e-4) groups(2) channel_axis(1)
      : tensor<2x21044xf32> -> tensor<2x21044xf32> mean(tensor<2x2xf32>)
  %all = norm.reduce mean(%a) axes [0, 1] : (tensor<2x21044xf32>) -> tensor<f32>
  %wide = norm.broadcast %all : tensor<f32> -> tensor<2x21044xf32>
  %y = arith.maxnumf %x, %wide : tensor<2x21044xf32>
  %scaled = norm.layer_norm %mean weight(%v : tensor<2x1xf32>) eps(1.0e-4) axes [0]
      : tensor<2x2xf32> -> tensor<2x2xf32>
  %turned = norm.transpose %y permutation [1, 0] : tensor<2x21044xf32> -> tensor<21044x2xf32>
  return %scaled, %turned : tensor<2x2xf32>, tensor<21044x2xf32>
}

// Large enough that phases are tried, and rejected. Both forms stage the 4-bit result.
func.func @staged_in_two_forms(%x: tensor<?x?x?xf32>, %table: tensor<?x?x?xf32>, %at: tensor<?xi32>)
    -> (tensor<?x?x?xf8E4M3FN>, tensor<?x?x?xi4>) {
  %q, %scale = norm.quantize %x axes [0] : tensor<?x?x?xf32> -> tensor<?x?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  %back = norm.dequantize %q scale(%scale : tensor<?x?xf32>) axes [0] : tensor<?x?x?xf8E4M3FN> -> tensor<?x?x?xf32>
  %fill = arith.constant -2.0 : f32
  %picked = norm.gather %table[%at] axes [2] fill(%fill : f32) : tensor<?x?x?xf32>, tensor<?xi32> -> tensor<?x?x?xf32>
  %sum = arith.addf %back, %picked : tensor<?x?x?xf32>
  %mean = norm.reduce mean(%sum) axes [0, 1, 2] : (tensor<?x?x?xf32>) -> tensor<f32>
  %wide = norm.broadcast %mean like %sum : tensor<f32>, tensor<?x?x?xf32> -> tensor<?x?x?xf32>
  %y = arith.addf %sum, %wide : tensor<?x?x?xf32>
  %small = norm.convert %y : tensor<?x?x?xf32> -> tensor<?x?x?xi4>
  return %q, %small : tensor<?x?x?xf8E4M3FN>, tensor<?x?x?xi4>
}

// Each variance is gathered with its mean, and so each pass needs a count of its own. The
// argmax makes the compiler look for equal nodes once more.
func.func @variance_after_variance(%x: tensor<?x?xf32>) -> (tensor<?xf32>, tensor<?xi32>) {
  %sum1 = norm.reduce mean(%x) axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  %mean1 = norm.broadcast %sum1 like %x dims [0] : tensor<?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  %off1 = arith.subf %x, %mean1 : tensor<?x?xf32>
  %square1 = arith.mulf %off1, %off1 : tensor<?x?xf32>
  %variance1 = norm.reduce mean(%square1) axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  %wide = norm.broadcast %variance1 like %x dims [0] : tensor<?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  %y = arith.minimumf %off1, %wide : tensor<?x?xf32>
  %sum2 = norm.reduce mean(%y) axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  %mean2 = norm.broadcast %sum2 like %x dims [0] : tensor<?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  %off2 = arith.subf %y, %mean2 : tensor<?x?xf32>
  %square2 = arith.mulf %off2, %off2 : tensor<?x?xf32>
  %variance2 = norm.reduce mean(%square2) axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  %place = norm.argmax %x : tensor<?x?xf32> -> tensor<?xi32>
  return %variance2, %place : tensor<?xf32>, tensor<?xi32>
}

// Behind an empty dimension, a result of rows seems to run on along the columns.
func.func @no_rows_in_boxes(%x: tensor<?x?x?x?xf32>) -> (tensor<?x?x?xf32>, tensor<?xf32>) {
  %sums = norm.reduce sum(%x) axes [3] : (tensor<?x?x?x?xf32>) -> tensor<?x?x?xf32>
  %wide = norm.broadcast %sums like %x dims [0, 1, 2] : tensor<?x?x?xf32>, tensor<?x?x?x?xf32> -> tensor<?x?x?x?xf32>
  %y = arith.mulf %x, %wide : tensor<?x?x?x?xf32>
  %totals = norm.reduce sum(%y) axes [0, 2, 3] : (tensor<?x?x?x?xf32>) -> tensor<?xf32>
  return %sums, %totals : tensor<?x?x?xf32>, tensor<?xf32>
}

// A block that walks over rows branches on statistics that it prefetched from the workspace.
func.func @branch_on_prefetched(%x: tensor<16x51578xf64>, %dy: f64, %w: tensor<51578xf64>)
    -> (tensor<f64>, tensor<51578xf32>) {
  %y = norm.group_norm %x eps(1.0e-4) groups(2) channel_axis(1)
      : tensor<16x51578xf64> -> tensor<16x51578xf64>
  %sums = norm.reduce sum(%x) axes [1] : (tensor<16x51578xf64>) -> tensor<16xf64>
  %wide = norm.broadcast %sums dims [0] : tensor<16xf64> -> tensor<16x51578xf64>
  %scaled = arith.mulf %y, %wide : tensor<16x51578xf64>
  %mean = norm.reduce mean(%scaled) axes [0, 1] : (tensor<16x51578xf64>) -> tensor<f64>
  %all = norm.broadcast %dy : f64 -> tensor<16x51578xf64>
  %dx, %dw = norm.group_norm_backward %all, %x weight(%w : tensor<51578xf64>) eps(1.0e-3) groups(2) channel_axis(1)
      : tensor<16x51578xf64>, tensor<16x51578xf64> -> dx(tensor<16x51578xf64>) dw(tensor<51578xf32>)
  return %mean, %dw : tensor<f64>, tensor<51578xf32>
}

// With no rows the matrix has no elements, but it is not a small one that a block takes both ways.
func.func @both_ways_of_nothing(%x: tensor<0x2245xf32>) -> tensor<2245xf32> {
  %y = norm.rms_norm %x eps(1.0e-5) axes [1] : tensor<0x2245xf32> -> tensor<0x2245xf32>
  %z = norm.log_softmax %y axes [0] : tensor<0x2245xf32> -> tensor<0x2245xf32>
  %mean = norm.reduce mean(%z) axes [0, 1] : (tensor<0x2245xf32>) -> tensor<f32>
  %all = norm.broadcast %mean : tensor<f32> -> tensor<0x2245xf32>
  %sums = norm.reduce sum(%all) axes [0] : (tensor<0x2245xf32>) -> tensor<2245xf32>
  return %sums : tensor<2245xf32>
}

// No schedule could store these pairs, and none has to.
func.func @no_pairs(%x: tensor<16x2x257x0xbf16>)
    -> (tensor<16x2x0xf32>, tensor<16x2x257x0xf4E2M1FN>) {
  %wide = arith.extf %x : tensor<16x2x257x0xbf16> to tensor<16x2x257x0xf32>
  %sums = norm.reduce sum(%wide) axes [2] : (tensor<16x2x257x0xf32>) -> tensor<16x2x0xf32>
  %logs = math.log1p %sums : tensor<16x2x0xf32>
  %powers = math.powf %logs, %sums : tensor<16x2x0xf32>
  %mean = norm.reduce mean(%powers) axes [0] : (tensor<16x2x0xf32>) -> tensor<2x0xf32>
  %all = norm.broadcast %mean dims [1, 2] : tensor<2x0xf32> -> tensor<16x2x0xf32>
  %pairs = norm.convert %wide : tensor<16x2x257x0xf32> -> tensor<16x2x257x0xf4E2M1FN>
  return %all, %pairs : tensor<16x2x0xf32>, tensor<16x2x257x0xf4E2M1FN>
}

func.func @box_of_no_rows(%x: tensor<0x7xbf16>) -> tensor<0xbf16> {
  %y = norm.reduce max(%x) axes [1] : (tensor<0x7xbf16>) -> tensor<0xbf16>
  return %y : tensor<0xbf16>
}
