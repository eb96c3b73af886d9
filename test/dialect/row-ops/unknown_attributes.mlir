// RUN: norm-opt %s --split-input-file --verify-diagnostics

func.func @row_op(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{'norm.softmax' op has no attribute 'axis'; the known ones are axes}}
  %y = norm.softmax %x {axis = 0} : tensor<2x2xf32> -> tensor<2x2xf32>
  return
}

// -----

func.func @generic_form(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{has no attribute 'dim'; the known ones are axes}}
  %y = "norm.softmax"(%x) <{dim = 0}> : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @common_op(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{'norm.convert' op has no attribute 'saturate'}}
  %y = norm.convert %x {saturate = false} : tensor<2x2xf32> -> tensor<2x2xi8>
  return
}

// -----

// expected-error @+1 {{'norm.kernel' op has no attribute 'clusters'}}
norm.kernel @tile_op() threads 32 attributes {clusters = 2} {
}

// -----

func.func @our_prefix(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{unknown attribute norm.axes on norm.softmax}}
  %y = norm.softmax %x {norm.axes = [0]} : tensor<2x2xf32> -> tensor<2x2xf32>
  return
}

// -----

// expected-error @+1 {{unknown attribute norm.overwritten_by on a result}}
func.func private @wrong_place() -> (tensor<2xf32> {norm.overwritten_by = 0})

// -----

func.func @a_hosts_own_mark(%x: tensor<2x2xf32>) {
  %y = norm.softmax %x {host.layer = 3} : tensor<2x2xf32> -> tensor<2x2xf32>
  return
}
