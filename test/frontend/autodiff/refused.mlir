// RUN: norm-opt %s --split-input-file --norm-differentiate --verify-diagnostics

func.func @embedding(%table: tensor<?x8xf32>, %ids: tensor<?xi64>) -> tensor<?x8xf32> {
  // expected-error @+1 {{the gradient of this 'norm.gather' needs a scatter that adds}}
  %y = norm.gather %table[%ids] axes [0] : tensor<?x8xf32>, tensor<?xi64> -> tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// -----

func.func @quantized(%x: tensor<4x8xf32>) -> tensor<4x8xf8E4M3FN> {
  // expected-error @+1 {{'norm.quantize' has no gradient: mark it {norm.straight_through}}}
  %q = norm.quantize %x scale(2.0) : tensor<4x8xf32> -> tensor<4x8xf8E4M3FN>
  return %q : tensor<4x8xf8E4M3FN>
}

// -----

func.func @through_integers(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'arith.fptosi' has no gradient}}
  %whole = arith.fptosi %x : tensor<4xf32> to tensor<4xi32>
  %y = arith.sitofp %whole : tensor<4xi32> to tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @through_bits(%x: tensor<4xf32>) -> tensor<4xf32> {
  %bits = arith.bitcast %x : tensor<4xf32> to tensor<4xi32>
  // expected-error @+1 {{'arith.bitcast' has no gradient}}
  %y = arith.bitcast %bits : tensor<4xi32> to tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @combined(%x: tensor<4x8xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'norm.reduce combine' has no gradient}}
  %y = norm.reduce combine(%x) identity [0.0 : f32] axes [1] : (tensor<4x8xf32>) -> tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    %product = arith.mulf %a, %b : f32
    %sum = arith.addf %a, %b : f32
    %either = arith.subf %sum, %product : f32
    norm.yield %either : f32
  }
  return %y : tensor<4xf32>
}

// -----

func.func @generated(%x: tensor<f32>) -> tensor<4xf32> {
  // expected-error @+1 {{'tensor.generate' has no gradient}}
  %y = tensor.generate {
  ^bb0(%i: index):
    %value = tensor.extract %x[] : tensor<f32>
    tensor.yield %value : f32
  } : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// expected-error @+1 {{cannot differentiate 'position': no result brings a gradient}}
func.func @position(%x: tensor<4xf32>) -> tensor<i64> {
  %i = norm.argmax %x : tensor<4xf32> -> tensor<i64>
  return %i : tensor<i64>
}

// -----

// expected-error @+1 {{cannot differentiate 'integers': no argument gets a gradient}}
func.func @integers(%x: tensor<4xi32>) -> tensor<4xf32> {
  %y = arith.sitofp %x : tensor<4xi32> to tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
// expected-error @+1 {{cannot differentiate 'f': there is a 'f_backward' already}}
func.func private @f_backward(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// -----

// expected-remark @+1 {{zero: darg0, because no result that brings a gradient varies with arg0}}
func.func @stopped(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = norm.stop_gradient %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
