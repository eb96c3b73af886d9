// RUN: norm-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{a combiner takes no masks and no other groups}}
  %s:2 = norm.reduce combine(%x), sum(%x) identity [0.0 : f32] axes [1]
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{with a combiner needs one region and an identity}}
  %s = "norm.reduce"(%x) <{axes = array<i64: 1>, kinds = ["combine"], masked = array<i1: false>,
      pieces = array<i32: 1>}> : (tensor<?x8xf32>) -> tensor<?xf32>
  return
}

// -----

!x = tensor<8xf32>
func.func @f(%x: !x) {
  // expected-error @below {{combines at most 8 values, not 9}}
  %s:9 = norm.reduce combine(%x, %x, %x, %x, %x, %x, %x, %x, %x) identity [] axes [0]
      : (!x, !x, !x, !x, !x, !x, !x, !x, !x) -> (!x, !x, !x, !x, !x, !x, !x, !x, !x) {
  ^bb0(%a: f32, %b: f32):
    norm.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %y: tensor<?x4xf32>) {
  // expected-error @below {{needs one shape and layout for the values that it combines}}
  %s:2 = norm.reduce combine(%x, %y) identity [0.0 : f32, 0.0 : f32] axes [1]
      : (tensor<?x8xf32>, tensor<?x4xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  ^bb0(%a: f32, %b: f32):
    norm.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{needs an identity with a number of each of the types 'f32'}}
  %s = norm.reduce combine(%x) identity [0.0] axes [1] : (tensor<?x8xf32>) -> tensor<?xf32> {
  ^bb0(%a: f32, %b: f32):
    norm.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{needs a combiner that takes two states, each of the types 'f32'}}
  %s = norm.reduce combine(%x) identity [0.0 : f32] axes [1] : (tensor<?x8xf32>) -> tensor<?xf32> {
  ^bb0(%a: f32):
    norm.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{needs a combiner that ends with a norm.yield of the types 'f32'}}
  %s = norm.reduce combine(%x) identity [0.0 : f32] axes [1] : (tensor<?x8xf32>) -> tensor<?xf32> {
  ^bb0(%a: f32, %b: f32):
    norm.yield %a, %b : f32, f32
  }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %c: f32) {
  %s = norm.reduce combine(%x) identity [0.0 : f32] axes [1] : (tensor<?x8xf32>) -> tensor<?xf32> {
  ^bb0(%a: f32, %b: f32):
    // expected-error @below {{cannot be used in a combiner}}
    %t = arith.constant dense<0.0> : tensor<4xf32>
    norm.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %c: f32) {
  %s = norm.reduce combine(%x) identity [0.0 : f32] axes [1] : (tensor<?x8xf32>) -> tensor<?xf32> {
  ^bb0(%a: f32, %b: f32):
    // expected-error @below {{cannot be used in a combiner}}
    %t = norm.thread_id : i32
    norm.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %c: f32) {
  // expected-note @below {{required by region isolation constraints}}
  %s = norm.reduce combine(%x) identity [0.0 : f32] axes [1] : (tensor<?x8xf32>) -> tensor<?xf32> {
  ^bb0(%a: f32, %b: f32):
    // expected-error @below {{using value defined outside the region}}
    %t = arith.addf %a, %c : f32
    norm.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{has 'logsumexp' only in a kernel}}
  %s = norm.reduce logsumexp(%x) axes [1] : (tensor<?x8xf32>) -> tensor<?xf32>
  return
}

// -----

norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<32xi32>
  // expected-error @below {{needs groups of the kinds [max] right before 'first'}}
  %s:2 = norm.reduce min(%i), first(%i) axes [0] : (tensor<32xi32>, tensor<32xi32>) -> (i32, i32)
}

// -----

norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<32xi32>
  %b = arith.trunci %i : tensor<32xi32> to tensor<32xi8>
  // expected-error @below {{cannot take the 'first' of 'i8' elements}}
  %s:2 = norm.reduce max(%i), first(%b) axes [0] : (tensor<32xi32>, tensor<32xi8>) -> (i32, i8)
}
