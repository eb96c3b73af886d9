// RUN: norm-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{has the unknown kind 'xor'}}
  %s = norm.reduce xor(%x) axes [1] : (tensor<?x8xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{cannot take the 'or' of 'f32' elements}}
  %s = norm.reduce or(%x) axes [1] : (tensor<?x8xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{needs a list of increasing axes}}
  %s = norm.reduce sum(%x) axes [1, 0] : (tensor<?x8xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{reduces axis 2 of an operand of rank 2}}
  %s = norm.reduce sum(%x) axes [2] : (tensor<?x8xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{cannot reduce 'f32' elements to 'f16'}}
  %s = norm.reduce sum(%x) axes [1] : (tensor<?x8xf32>) -> tensor<?xf16>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{cannot reduce 'tensor<?x8xf32>' to 'tensor<?xf32>' along these axes}}
  %s = norm.reduce sum(%x) axes [0] : (tensor<?x8xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{needs one result for each of its 2 groups}}
  %s = norm.reduce sum(%x), max(%x) axes [1] : (tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs an operand in each group}}
  %s = norm.reduce sum() axes [1] : () -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{has pieces and masks only in a kernel}}
  %s = norm.reduce sum(%x, %x) axes [1] : (tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{has 'pieces' and 'masked' lists that do not describe its operands}}
  %s = "norm.reduce"(%x) {kinds = ["sum"], pieces = array<i32: 2>, masked = array<i1: false>, axes = array<i64: 1>} : (tensor<?x8xf32>) -> tensor<?xf32>
  return
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  // expected-error @below {{needs masks with the shape and layout of their pieces}}
  %s = "norm.reduce"(%i, %i) {kinds = ["sum"], pieces = array<i32: 1>, masked = array<i1: true>, axes = array<i64: 0>} : (tensor<64xi32, #l>, tensor<64xi32, #l>) -> i32
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k(%f: f32) threads 32 {
  %t = norm.broadcast %f : f32 -> tensor<64xf32, #l>
  // expected-error @below {{has no 'mean' in a kernel; divide a sum}}
  %s = norm.reduce mean(%t) axes [0] : (tensor<64xf32, #l>) -> f32
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  // expected-error @below {{needs layouts on all of a group's tiles, or on none}}
  %s = norm.reduce sum(%i) axes [0] : (tensor<64xi32, #l>) -> tensor<1xi32>
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
#rows = #norm.layout<elements = [1, 1], threads = [4, 8], order = [1, 0]>
norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  %r = norm.iota 0 : tensor<4x1xi32, #rows>
  // expected-error @below {{needs pieces of one rank}}
  %s = norm.reduce sum(%i, %r) axes [0] : (tensor<64xi32, #l>, tensor<4x1xi32, #rows>) -> i32
}

// -----

#l = #norm.layout<elements = [2], threads = [32], order = [0]>
#split = #norm.layout<elements = [1], threads = [32], blocks = [2], order = [0]>
norm.kernel @k() threads 32 cluster 2 {
  %i = norm.iota 0 : tensor<64xi32, #l>
  // expected-error @below {{needs the same blocks in all of a group's layouts}}
  %s = norm.reduce sum(%i) axes [0] : (tensor<64xi32, #l>) -> tensor<1xi32, #split>
}

// -----

#rows = #norm.layout<elements = [1, 1], threads = [4, 8], order = [1, 0]>
#columns = #norm.layout<elements = [1, 1], threads = [4, 8], order = [0, 1]>
norm.kernel @k() threads 32 {
  %r = norm.iota 0 : tensor<4x8xi32, #rows>
  // expected-error @below {{needs layouts that give each thread the same rows, but they differ along dimension 0}}
  %s = norm.reduce sum(%r) axes [1] : (tensor<4x8xi32, #rows>) -> tensor<4x1xi32, #columns>
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{has 'exponentials' only in a kernel}}
  %s = norm.reduce exponentials(%x) axes [1] : (tensor<?x8xf32>) -> tensor<?xf32>
  return
}

// -----

norm.kernel @k() threads 32 {
  %x = arith.constant dense<1.0> : tensor<32xf32>
  // expected-error @below {{needs groups of the kinds [sum, sum] right before 'deviations'}}
  %s:2 = norm.reduce sum(%x), deviations(%x) axes [0] : (tensor<32xf32>, tensor<32xf32>) -> (f32, f32)
}

// -----

norm.kernel @k() threads 32 {
  %x = arith.constant dense<1.0> : tensor<32xf32>
  %y = arith.constant dense<1.0> : tensor<64xf32>
  // expected-error @below {{needs the same pieces in 'exponentials' as in the groups before it}}
  %s:2 = norm.reduce max(%x), exponentials(%y) axes [0] : (tensor<32xf32>, tensor<64xf32>) -> (f32, f32)
}
