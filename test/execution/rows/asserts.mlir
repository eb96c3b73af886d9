!x = tensor<?x?xf32>
!ok = tensor<?x?xi1>
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @before_a_norm(%x: !x) -> !x {
  %zero = arith.constant 0.0 : f32
  %roots = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]}
      outs(%x : !x) {
  ^bb0(%v: f32):
    %ok = arith.cmpf ogt, %v, %zero : f32
    cf.assert %ok, "a root needs a positive number"
    %root = math.sqrt %v : f32
    linalg.yield %root : f32
  } -> !x
  %y = norm.rms_norm %roots eps(0.0) : !x -> !x
  return %y : !x
}

// The quick statistics of a huge row give zeros, which must not be reported.
func.func @after_a_norm(%x: !x {norm.overwritten_by = 0}) -> !x {
  %y = norm.rms_norm %x eps(0.0) : !x -> !x
  %zero = arith.constant 0.0 : f32
  %zeros = norm.broadcast %zero like %y : f32, !x -> !x
  %ok = arith.cmpf one, %y, %zeros : !x
  norm.assert %ok, "a zero came out" : !ok
  return %y : !x
}

func.func @in_a_reduction(%x: !x, %start: tensor<?xf32>) -> tensor<?xf32> {
  %limit = arith.constant 9.0 : f32
  %sums = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%start : tensor<?xf32>) {
  ^bb0(%v: f32, %total: f32):
    %isNumber = arith.cmpf ord, %v, %v : f32
    cf.assert %isNumber, "a term is NaN"
    %isSmall = arith.cmpf olt, %v, %limit : f32
    cf.assert %isSmall, "a term is too large"
    %next = arith.addf %total, %v : f32
    linalg.yield %next : f32
  } -> tensor<?xf32>
  return %sums : tensor<?xf32>
}

// Nothing uses the checking op's result, and its domain is not the result's.
func.func @on_the_side(%x: !x, %ids: tensor<?xi64>) -> !x {
  %zero = arith.constant 0 : i64
  %unused = linalg.map ins(%ids : tensor<?xi64>) outs(%ids : tensor<?xi64>) (%id: i64, %old: i64) {
    %ok = arith.cmpi sge, %id, %zero : i64
    cf.assert %ok, "an id is negative"
    linalg.yield %id : i64
  }
  %y = norm.softmax %x : !x -> !x
  return %y : !x
}

func.func @on_a_total(%x: !x, %limit: f32) -> !x {
  %total = norm.reduce sum(%x) axes [0, 1] : (!x) -> tensor<f32>
  %sum = tensor.extract %total[] : tensor<f32>
  %ok = arith.cmpf ole, %sum, %limit : f32
  cf.assert %ok, "the total is over the limit"
  return %x : !x
}

func.func @in_a_branch(%x: !x) -> !x {
  %zero = arith.constant 0.0 : f32
  %limit = arith.constant 9.0 : f32
  %y = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]}
      outs(%x : !x) {
  ^bb0(%v: f32):
    %isNegative = arith.cmpf olt, %v, %zero : f32
    %size = math.absf %v : f32
    scf.if %isNegative {
      %ok = arith.cmpf olt, %size, %limit : f32
      cf.assert %ok, "far below zero"
    }
    linalg.yield %size : f32
  } -> !x
  return %y : !x
}

func.func @on_segments(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %both = tensor.concat dim(0) %a, %b : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %ok = arith.cmpf ord, %both, %both : tensor<?xf32>
  norm.assert %ok, "a segment has a NaN" : tensor<?xi1>
  return %both : tensor<?xf32>
}

norm.kernel @bounded(%x: !norm.ptr<i32>, %y: !norm.ptr<i32>) threads 32 {
  %thread = norm.thread_id : i32
  %value = norm.load %x[%thread] : i32 -> i32
  %ok = arith.cmpi sle, %value, %thread : i32
  cf.assert %ok, "a value is past its place"
  norm.store %value, %y[%thread] : i32, i32
}
norm.entry @in_a_kernel "(x: i32[32]) -> (y: i32[32])" {
  norm.launch @bounded grid ["1"] arguments ["x", "y"]
}
