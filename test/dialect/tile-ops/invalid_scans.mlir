// RUN: norm-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{has the unknown kind 'mean'; the kinds are sum, product, max, min, logsumexp}}
  %y = norm.scan mean(%x) axes [1] : tensor<?x8xf32> -> tensor<?x8xf32>
  return
}

// -----

norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<32xi32>
  // expected-error @below {{cannot take the 'logsumexp' of 'i32' elements}}
  %y = norm.scan logsumexp(%i) axes [0] : tensor<32xi32> -> tensor<32xi32>
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{cannot scan 'f32' elements to 'i32'; convert them first}}
  %y = norm.scan sum(%x) axes [1] : tensor<?x8xf32> -> tensor<?x8xi32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{cannot change the shape or the layout}}
  %y = norm.scan sum(%x) axes [1] : tensor<?x8xf32> -> tensor<?x4xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{needs a list of increasing axes}}
  %y = norm.scan sum(%x) axes [] : tensor<?x8xf32> -> tensor<?x8xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{scans axis 2 of an operand of rank 2}}
  %y = norm.scan sum(%x) axes [2] : tensor<?x8xf32> -> tensor<?x8xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{has several axes and a total only in a kernel}}
  %y = norm.scan sum(%x) axes [0, 1] : tensor<?x8xf32> -> tensor<?x8xf32>
  return
}

// -----

norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<32xi32>
  // expected-error @below {{cannot reduce 'tensor<32xi32>' to 'tensor<2xi32>'}}
  %y:2 = norm.scan sum(%i) axes [0] : tensor<32xi32> -> tensor<32xi32> total(tensor<2xi32>)
}

// -----

#l = #norm.layout<elements = [1], threads = [32], order = [0]>
norm.kernel @k() threads 32 {
  %i = norm.iota 0 : tensor<32xi32>
  // expected-error @below {{needs a total with the layout of its result}}
  %y:2 = norm.scan sum(%i) axes [0] : tensor<32xi32> -> tensor<32xi32> total(tensor<1xi32, #l>)
}
