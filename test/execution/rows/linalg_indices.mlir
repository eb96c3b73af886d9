// Gathers, scatters, scans and loops, as upstream's dialects spell them.
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#fill = {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]}
!m = tensor<?x?xf32>
!v = tensor<?xf32>

func.func @embedding(%table: !m, %ids: tensor<?xi64>) -> !m {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %ids, %c0 : tensor<?xi64>
  %width = tensor.dim %table, %c1 : !m
  %e = tensor.empty(%rows, %width) : !m
  %y = linalg.generic {indexing_maps = [#row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<?xi64>) outs(%e : !m) {
  ^bb0(%id: i64, %out: f32):
    %i = arith.index_cast %id : i64 to index
    %j = linalg.index 1 : index
    %entry = tensor.extract %table[%i, %j] : !m
    linalg.yield %entry : f32
  } -> !m
  return %y : !m
}

// A negative label is not read.
func.func @guarded(%x: !m, %labels: tensor<?xi32>, %otherwise: !v) -> !v {
  %zero = arith.constant 0 : i32
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%labels : tensor<?xi32>) outs(%otherwise : !v) {
  ^bb0(%label: i32, %out: f32):
    %i = linalg.index 0 : index
    %ignored = arith.cmpi slt, %label, %zero : i32
    %picked = scf.if %ignored -> f32 {
      scf.yield %out : f32
    } else {
      %j = arith.index_cast %label : i32 to index
      %entry = tensor.extract %x[%i, %j] : !m
      scf.yield %entry : f32
    }
    linalg.yield %picked : f32
  } -> !v
  return %y : !v
}

// No operand spans the three loops.
func.func @sum_of_rows(%table: !m, %rows: tensor<?x2xindex>, %start: !m) -> !m {
  %y = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%rows : tensor<?x2xindex>) outs(%start : !m) {
  ^bb0(%row: index, %sum: f32):
    %j = linalg.index 1 : index
    %entry = tensor.extract %table[%row, %j] : !m
    %next = arith.addf %sum, %entry : f32
    linalg.yield %next : f32
  } -> !m
  return %y : !m
}

func.func @maps(%x: tensor<3x4xf32>, %square: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %e = tensor.empty() : tensor<2x2xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i + 1, 3 - 2 * j)>,
                                        affine_map<(i, j) -> (j, j)>, #all],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %square : tensor<3x4xf32>, tensor<2x2xf32>) outs(%e : tensor<2x2xf32>) {
  ^bb0(%reversed: f32, %diagonal: f32, %out: f32):
    %sum = arith.addf %reversed, %diagonal : f32
    linalg.yield %sum : f32
  } -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

func.func @columns(%x: tensor<2x4xf32>, %at: tensor<3x1xi32>) -> (tensor<3x2xf32>, tensor<3x2x1xf32>) {
  %dropped = tensor.gather %x[%at] gather_dims([1]) : (tensor<2x4xf32>, tensor<3x1xi32>) -> tensor<3x2xf32>
  %kept = tensor.gather %x[%at] gather_dims([1]) : (tensor<2x4xf32>, tensor<3x1xi32>) -> tensor<3x2x1xf32>
  return %dropped, %kept : tensor<3x2xf32>, tensor<3x2x1xf32>
}

func.func @put_columns(%values: tensor<2x3x1xf32>, %x: tensor<3x4xf32>, %at: tensor<2x1xindex>)
    -> tensor<3x4xf32> {
  %y = tensor.scatter %values into %x[%at] scatter_dims([1]) unique
      : (tensor<2x3x1xf32>, tensor<3x4xf32>, tensor<2x1xindex>) -> tensor<3x4xf32>
  return %y : tensor<3x4xf32>
}

func.func @put_one(%x: tensor<4xf32>, %at: tensor<i32>, %value: f32) -> tensor<4xf32> {
  %loaded = tensor.extract %at[] : tensor<i32>
  %i = arith.index_cast %loaded : i32 to index
  %y = tensor.insert %value into %x[%i] : tensor<4xf32>
  return %y : tensor<4xf32>
}

// Sums from each element to the row's end.
func.func @windows(%x: tensor<2x4xf32>, %start: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %x low[0, 0] high[0, 3] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<2x4xf32> to tensor<2x7xf32>
  %window = tensor.empty() : tensor<4xf32>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, j + k)>,
                                        affine_map<(i, j, k) -> (k)>, affine_map<(i, j, k) -> (i, j)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%padded, %window : tensor<2x7xf32>, tensor<4xf32>) outs(%start : tensor<2x4xf32>) {
  ^bb0(%e: f32, %unused: f32, %sum: f32):
    %next = arith.addf %sum, %e : f32
    linalg.yield %next : f32
  } -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}

func.func @joined(%a: tensor<2x1xf32>, %b: tensor<2x2xf32>) -> tensor<2x3xf32> {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<2x3xf32>
  %y = linalg.generic #fill outs(%e : tensor<2x3xf32>) {
  ^bb0(%out: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %first = arith.cmpi ult, %j, %c1 : index
    %entry = scf.if %first -> f32 {
      %left = tensor.extract %a[%i, %j] : tensor<2x1xf32>
      scf.yield %left : f32
    } else {
      %k = arith.subi %j, %c1 : index
      %right = tensor.extract %b[%i, %k] : tensor<2x2xf32>
      scf.yield %right : f32
    }
    linalg.yield %entry : f32
  } -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// The tables spell out a reshape to 2x4 and a transpose.
func.func @tables(%x: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %rows = arith.constant dense<[[0, 2], [0, 2], [1, 3], [1, 3]]> : tensor<4x2xi64>
  %columns = arith.constant dense<[[0, 0], [1, 1], [0, 0], [1, 1]]> : tensor<4x2xi32>
  %e = tensor.empty() : tensor<4x2xf32>
  %y = linalg.generic {indexing_maps = [#all, #all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%rows, %columns : tensor<4x2xi64>, tensor<4x2xi32>) outs(%e : tensor<4x2xf32>) {
  ^bb0(%row: i64, %column: i32, %out: f32):
    %i = arith.index_cast %row : i64 to index
    %j = arith.index_cast %column : i32 to index
    %entry = tensor.extract %x[%i, %j] : tensor<4x2xf32>
    linalg.yield %entry : f32
  } -> tensor<4x2xf32>
  return %y : tensor<4x2xf32>
}

// These spell out a reshape to 2x3, which is no view of 3x2.
func.func @uneven_tables(%x: tensor<3x2xf32>) -> tensor<2x3xf32> {
  %rows = arith.constant dense<[[0, 0, 1], [1, 2, 2]]> : tensor<2x3xi64>
  %columns = arith.constant dense<[[0, 1, 0], [1, 0, 1]]> : tensor<2x3xi32>
  %e = tensor.empty() : tensor<2x3xf32>
  %y = linalg.generic {indexing_maps = [#all, #all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%rows, %columns : tensor<2x3xi64>, tensor<2x3xi32>) outs(%e : tensor<2x3xf32>) {
  ^bb0(%row: i64, %column: i32, %out: f32):
    %i = arith.index_cast %row : i64 to index
    %j = arith.index_cast %column : i32 to index
    %entry = tensor.extract %x[%i, %j] : tensor<3x2xf32>
    linalg.yield %entry : f32
  } -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// Three rounds, of which round i doubles x and adds i times to it.
func.func @loops(%x: !v) -> !v {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %one = arith.constant 1.0 : f32
  %y = scf.for %round = %c0 to %c3 step %c1 iter_args(%old = %x) -> !v : i32 {
    %new = linalg.map ins(%old : !v) outs(%old : !v) (%e: f32, %out: f32) {
      %twice = arith.addf %e, %e : f32
      %sum = scf.for %k = %c0 to %round step %c1 iter_args(%partial = %twice) -> f32 : i32 {
        %next = arith.addf %partial, %one : f32
        scf.yield %next : f32
      }
      linalg.yield %sum : f32
    }
    scf.yield %new : !v
  }
  return %y : !v
}

// Squares x twice, with a counter in a tensor.
func.func @counter(%x: !v) -> !v {
  %zero = arith.constant dense<0> : tensor<i32>
  %one = arith.constant dense<1> : tensor<i32>
  %two = arith.constant 2 : i32
  %y:2 = scf.while (%n = %zero, %old = %x) : (tensor<i32>, !v) -> (tensor<i32>, !v) {
    %count = tensor.extract %n[] : tensor<i32>
    %more = arith.cmpi slt, %count, %two : i32
    scf.condition(%more) %n, %old : tensor<i32>, !v
  } do {
  ^bb0(%n: tensor<i32>, %old: !v):
    %next = linalg.add ins(%n, %one : tensor<i32>, tensor<i32>) outs(%n : tensor<i32>) -> tensor<i32>
    %new = arith.mulf %old, %old : !v
    scf.yield %next, %new : tensor<i32>, !v
  }
  return %y#1 : !v
}

// A body that calls on tensors of rank 0.
func.func @wrapped(%x: !v) -> !v {
  %y = linalg.map ins(%x : !v) outs(%x : !v) (%e: f32, %out: f32) {
    %boxed = tensor.from_elements %e : tensor<f32>
    %negated = linalg.negf ins(%boxed : tensor<f32>) outs(%boxed : tensor<f32>) -> tensor<f32>
    %next = tensor.extract %negated[] : tensor<f32>
    linalg.yield %next : f32
  }
  return %y : !v
}
