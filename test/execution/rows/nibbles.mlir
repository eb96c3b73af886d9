// Results and arguments with two elements to a byte.
!x = tensor<?x?xbf16>
!wide = tensor<?x?xf32>
!q = tensor<?x?xf4E2M1FN>
!n = tensor<?x?xi4>

func.func @mxfp4(%x: tensor<?x?xbf16>) -> (tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %m = tensor.dim %x, %c0 : tensor<?x?xbf16>
  %n = tensor.dim %x, %c1 : tensor<?x?xbf16>
  %g = arith.divui %n, %c32 : index
  %blocks = tensor.expand_shape %x [[0], [1, 2]] output_shape [%m, %g, 32]
      : tensor<?x?xbf16> into tensor<?x?x32xbf16>
  %wide = arith.extf %blocks : tensor<?x?x32xbf16> to tensor<?x?x32xf32>
  %abs = math.absf %wide : tensor<?x?x32xf32>
  %amax = norm.reduce max(%abs) axes [2] : (tensor<?x?x32xf32>) -> tensor<?x?xf32>
  %c = arith.constant 0.25 : f32
  %quarter = tensor.splat %c[%m, %g] : tensor<?x?xf32>
  %least = arith.mulf %amax, %quarter : tensor<?x?xf32>
  %scales = arith.truncf %least : tensor<?x?xf32> to tensor<?x?xf8E8M0FNU>
  %code = arith.bitcast %scales : tensor<?x?xf8E8M0FNU> to tensor<?x?xi8>
  %k = arith.constant 254 : i8
  %top = tensor.splat %k[%m, %g] : tensor<?x?xi8>
  %negated = arith.subi %top, %code : tensor<?x?xi8>
  %inverse = arith.bitcast %negated : tensor<?x?xi8> to tensor<?x?xf8E8M0FNU>
  %factor = arith.extf %inverse : tensor<?x?xf8E8M0FNU> to tensor<?x?xf32>
  %spread = norm.broadcast %factor like %wide dims [0, 1]
      : tensor<?x?xf32>, tensor<?x?x32xf32> -> tensor<?x?x32xf32>
  %scaled = arith.mulf %wide, %spread : tensor<?x?x32xf32>
  %q = norm.convert %scaled : tensor<?x?x32xf32> -> tensor<?x?x32xf4E2M1FN>
  %flat = tensor.collapse_shape %q [[0], [1, 2]]
      : tensor<?x?x32xf4E2M1FN> into tensor<?x?xf4E2M1FN>
  return %flat, %scales : tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>
}

func.func @narrow(%x: !x) -> !q {
  %q = norm.convert %x : !x -> !q
  return %q : !q
}

func.func @widen(%q: !q) -> !x {
  %x = arith.extf %q : !q to !x
  return %x : !x
}

func.func @copy(%q: !q) -> !q {
  return %q : !q
}

func.func @integers(%x: !wide, %n: !n, %s: i4) -> (!n, tensor<?x?xi8>, tensor<?x?xi32>, !n) {
  %near = norm.convert %x : !wide -> !n
  %signed = arith.extsi %n : !n to tensor<?x?xi8>
  %unsigned = arith.extui %n : !n to tensor<?x?xi32>
  %square = arith.muli %unsigned, %unsigned : tensor<?x?xi32>
  %low = arith.trunci %square : tensor<?x?xi32> to !n
  %all = norm.broadcast %s like %n : i4, !n -> !n
  %less = arith.cmpi slt, %near, %all : !n
  %sum = arith.addi %low, %near : !n
  %chosen = arith.select %less, %sum, %n : tensor<?x?xi1>, !n
  return %near, %signed, %unsigned, %chosen : !n, tensor<?x?xi8>, tensor<?x?xi32>, !n
}

func.func @constants(%x: tensor<?x6xf32>, %s: f4E2M1FN, %e: f8E8M0FNU)
    -> (tensor<?x6xf4E2M1FN>, tensor<?x6xi4>, tensor<?x6xf32>) {
  %table = arith.constant dense<[1.0, -6.0, 0.5, -0.0, 3.0, 1.5]> : tensor<6xf4E2M1FN>
  %rows = norm.broadcast %table like %x dims [1]
      : tensor<6xf4E2M1FN>, tensor<?x6xf32> -> tensor<?x6xf4E2M1FN>
  %all = norm.broadcast %s like %x : f4E2M1FN, tensor<?x6xf32> -> tensor<?x6xf4E2M1FN>
  %scale = norm.broadcast %e like %x : f8E8M0FNU, tensor<?x6xf32> -> tensor<?x6xf8E8M0FNU>
  %limit = arith.extf %scale : tensor<?x6xf8E8M0FNU> to tensor<?x6xf32>
  %less = arith.cmpf olt, %x, %limit : tensor<?x6xf32>
  %q = arith.select %less, %rows, %all : tensor<?x6xi1>, tensor<?x6xf4E2M1FN>
  %bits = arith.bitcast %rows : tensor<?x6xf4E2M1FN> to tensor<?x6xi4>
  return %q, %bits, %limit : tensor<?x6xf4E2M1FN>, tensor<?x6xi4>, tensor<?x6xf32>
}

func.func @normalized(%x: !x, %w: tensor<?xbf16>) -> !q {
  %y = norm.layer_norm %x weight(%w : tensor<?xbf16>) eps(1.0e-5) : !x -> !wide
  %q = arith.truncf %y : !wide to !q
  return %q : !q
}

func.func @transposed(%x: !x) -> !q {
  %y = norm.rms_norm %x eps(1.0e-5) : !x -> !wide
  %q = norm.convert %y : !wide -> !q
  %t = norm.transpose %q permutation [1, 0] : !q -> !q
  return %t : !q
}

// Vectors can run along the pairs of only one of these results.
func.func @both_ways(%x: !x) -> (!q, !q) {
  %q = norm.convert %x : !x -> !q
  %t = norm.transpose %q permutation [1, 0] : !q -> !q
  return %q, %t : !q, !q
}

func.func @row_maxima(%x: !x) -> tensor<?xf4E2M1FN> {
  %most = norm.reduce max(%x) axes [1] : (!x) -> tensor<?xbf16>
  %q = norm.convert %most : tensor<?xbf16> -> tensor<?xf4E2M1FN>
  return %q : tensor<?xf4E2M1FN>
}

func.func @column_sums(%x: !x) -> (tensor<?xi4>, !q) {
  %sums = norm.reduce sum(%x) axes [0] : (!x) -> tensor<?xbf16>
  %n = norm.convert %sums : tensor<?xbf16> -> tensor<?xi4>
  %y = norm.softmax %x : !x -> !x
  %z = arith.addf %x, %y : !x
  %q = norm.convert %z : !x -> !q
  return %n, %q : tensor<?xi4>, !q
}

func.func @joined(%a: !q, %b: !q) -> !q {
  %c = tensor.concat dim(1) %a, %b : (!q, !q) -> !q
  return %c : !q
}

func.func @reversed(%q: !q) -> (!q, !x) {
  %r = norm.reverse %q axes [1] : !q
  %x = arith.extf %r : !q to !x
  return %r, %x : !q, !x
}

func.func @inserted(%q: tensor<3x16xi4> {norm.overwritten_by = 0}, %n: tensor<3x6xi4>)
    -> tensor<3x16xi4> {
  %r = tensor.insert_slice %n into %q[0, 3] [3, 6] [1, 1] : tensor<3x6xi4> into tensor<3x16xi4>
  return %r : tensor<3x16xi4>
}

func.func @scattered_rows(%x: !x, %slots: tensor<?xi64>, %cache: !q {norm.overwritten_by = 0}) -> !q {
  %q = norm.convert %x : !x -> !q
  %new = norm.scatter %q into %cache[%slots] axes [0] : !q into !q, tensor<?xi64>
  return %new : !q
}

func.func @scattered_elements(%n: tensor<?xi4>, %slots: tensor<?xi64>,
                              %cache: tensor<?xi4> {norm.overwritten_by = 0}) -> tensor<?xi4> {
  %new = norm.scatter %n into %cache[%slots] axes [0] : tensor<?xi4> into tensor<?xi4>, tensor<?xi64>
  return %new : tensor<?xi4>
}

func.func @gathered(%table: !q, %ids: tensor<?xi64>) -> !x {
  %rows = norm.gather %table[%ids] axes [0] : !q, tensor<?xi64> -> !q
  %x = arith.extf %rows : !q to !x
  return %x : !x
}

func.func @normalized_nibbles(%q: !q, %x: !x) -> !x {
  %wide = arith.extf %q : !q to !x
  %sum = arith.addf %wide, %x : !x
  %y = norm.rms_norm %sum eps(1.0e-5) : !x -> !x
  return %y : !x
}

// Blocks by rows and by columns make small matrices, whose threads trade the second result.
func.func @blocks_both_ways(%x: !x, %G: f32)
    -> (!q, tensor<?x?xf8E4M3FN>, !q, tensor<?x?xf8E4M3FN>) {
  %q, %s = norm.quantize %x group(16) global_multiplier(%G : f32) : !x -> !q scale(tensor<?x?xf8E4M3FN>)
  %t = norm.transpose %x permutation [1, 0] : !x -> !x
  %qt, %st = norm.quantize %t group(16) global_multiplier(%G : f32) : !x -> !q scale(tensor<?x?xf8E4M3FN>)
  return %q, %s, %qt, %st : !q, tensor<?x?xf8E4M3FN>, !q, tensor<?x?xf8E4M3FN>
}
