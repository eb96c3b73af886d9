// Selection, scans, combiners and random numbers, for selection.cases.
!matrix = tensor<?x?xf32>
!vector = tensor<?xf32>

func.func @extremes(%x: !matrix) -> (tensor<?xi64>, tensor<?xi32>, !vector) {
  %most = norm.argmax %x : !matrix -> tensor<?xi64>
  %least, %value = norm.argmin %x : !matrix -> tensor<?xi32> values(!vector)
  return %most, %least, %value : tensor<?xi64>, tensor<?xi32>, !vector
}

func.func @argmax_of_planes(%x: tensor<?x?x?xi8>) -> tensor<?xi32> {
  %i = norm.argmax %x axes [0, 2] : tensor<?x?x?xi8> -> tensor<?xi32>
  return %i : tensor<?xi32>
}

func.func @top_3(%x: !matrix) -> (tensor<?x3xf32>, tensor<?x3xi32>) {
  %v, %i = norm.top_k %x : !matrix -> tensor<?x3xf32>, tensor<?x3xi32>
  return %v, %i : tensor<?x3xf32>, tensor<?x3xi32>
}

func.func @top_32(%x: tensor<?x?xbf16>) -> (tensor<?x32xbf16>, tensor<?x32xi64>) {
  %v, %i = norm.top_k %x : tensor<?x?xbf16> -> tensor<?x32xbf16>, tensor<?x32xi64>
  return %v, %i : tensor<?x32xbf16>, tensor<?x32xi64>
}

func.func @bottom_2_of_columns(%x: !matrix) -> (tensor<2x?xf32>, tensor<2x?xi32>) {
  %v, %i = norm.top_k %x axes [0] smallest : !matrix -> tensor<2x?xf32>, tensor<2x?xi32>
  return %v, %i : tensor<2x?xf32>, tensor<2x?xi32>
}

func.func @sums_after(%x: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %y = norm.scan sum(%x) axes [1] reverse exclusive : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}

func.func @products(%x: !matrix) -> !matrix {
  %y = norm.scan product(%x) axes [1] : !matrix -> !matrix
  return %y : !matrix
}

func.func @records(%x: !matrix) -> (!matrix, !matrix) {
  %most = norm.scan max(%x) axes [1] : !matrix -> !matrix
  %least = norm.scan min(%x) axes [1] exclusive : !matrix -> !matrix
  return %most, %least : !matrix, !matrix
}

func.func @log_sums(%x: !matrix) -> !matrix {
  %y = norm.scan logsumexp(%x) axes [1] : !matrix -> !matrix
  return %y : !matrix
}

func.func @offsets_of_columns(%x: tensor<?x?xi8>) -> tensor<?x?xi32> {
  %y = norm.scan sum(%x) axes [0] exclusive : tensor<?x?xi8> -> tensor<?x?xi32>
  return %y : tensor<?x?xi32>
}

func.func @distribution(%x: !matrix) -> !matrix {
  %p = norm.softmax %x : !matrix -> !matrix
  %y = norm.scan sum(%p) axes [1] : !matrix -> !matrix
  return %y : !matrix
}

// The largest element, and how often it occurs.
func.func @count_of_largest(%x: tensor<?x?xi32>) -> (tensor<?xi32>, tensor<?xi32>) {
  %one = arith.constant 1 : i32
  %ones = norm.broadcast %one like %x : i32, tensor<?x?xi32> -> tensor<?x?xi32>
  %top, %count = norm.reduce combine(%x, %ones) identity [0x80000000 : i32, 0 : i32] axes [1]
      : (tensor<?x?xi32>, tensor<?x?xi32>) -> (tensor<?xi32>, tensor<?xi32>) {
  ^bb0(%a: i32, %m: i32, %b: i32, %n: i32):
    %zero = arith.constant 0 : i32
    %c = arith.maxsi %a, %b : i32
    %has_a = arith.cmpi eq, %a, %c : i32
    %has_b = arith.cmpi eq, %b, %c : i32
    %from_a = arith.select %has_a, %m, %zero : i32
    %from_b = arith.select %has_b, %n, %zero : i32
    %both = arith.addi %from_a, %from_b : i32
    norm.yield %c, %both : i32, i32
  }
  return %top, %count : tensor<?xi32>, tensor<?xi32>
}

// Each row divided by its length, which a combiner gives with no square of a sum.
func.func @unit_rows(%x: !matrix) -> !matrix {
  %magnitudes = math.absf %x : !matrix
  %length = norm.reduce combine(%magnitudes) identity [0.0 : f32] axes [1] : (!matrix) -> !vector {
  ^bb0(%a: f32, %b: f32):
    %aa = arith.mulf %a, %a : f32
    %bb = arith.mulf %b, %b : f32
    %sum = arith.addf %aa, %bb : f32
    %c = math.sqrt %sum : f32
    norm.yield %c : f32
  }
  %lengths = norm.broadcast %length like %x dims [0] : !vector, !matrix -> !matrix
  %y = arith.divf %x, %lengths : !matrix
  return %y : !matrix
}

func.func @random_twice(%x: !matrix, %seed: tensor<1xi64>, %offset: i64) -> (tensor<?x?xi32>, !vector) {
  %bits = norm.random %seed offset(%offset : i64) like %x : tensor<1xi64>, !matrix -> tensor<?x?xi32>
  %u = norm.random %seed like %x : tensor<1xi64>, !matrix -> !matrix
  %sum = norm.reduce sum(%u) axes [1] : (!matrix) -> !vector
  return %bits, %sum : tensor<?x?xi32>, !vector
}
