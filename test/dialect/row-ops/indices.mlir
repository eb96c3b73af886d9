// RUN: norm-opt %s --split-input-file --verify-diagnostics | norm-opt --split-input-file | FileCheck %s

// CHECK-LABEL: @round_trip
func.func @round_trip(%t: tensor<?x64xbf16>, %i: tensor<?xi64>, %m: tensor<?xi1>, %x: tensor<?x?xf32>,
                      %seed: tensor<1xi64>, %n: i64, %nan: f32) {
  // CHECK: norm.gather %arg0[%arg1] axes [0] : tensor<?x64xbf16>, tensor<?xi64> -> tensor<?x64xbf16>
  %rows = norm.gather %t[%i] axes [0] : tensor<?x64xbf16>, tensor<?xi64> -> tensor<?x64xbf16>
  // CHECK: axes [1] aligned mask(%arg2 : tensor<?xi1>) fill(%arg6 : f32)
  %p = norm.gather %x[%i] axes [1] aligned mask(%m : tensor<?xi1>) fill(%nan : f32)
      : tensor<?x?xf32>, tensor<?xi64> -> tensor<?xf32>
  // CHECK: norm.scatter %0 into %arg0[%arg1] axes [0] mask(%arg2 : tensor<?xi1>) skip
  %new = norm.scatter %rows into %t[%i] axes [0] mask(%m : tensor<?xi1>) skip
      : tensor<?x64xbf16> into tensor<?x64xbf16>, tensor<?xi64>
  // CHECK: norm.reverse %arg3 axes [0, 1] : tensor<?x?xf32>
  %r = norm.reverse %x axes [0, 1] : tensor<?x?xf32>
  // CHECK: norm.argmax %arg3 axes [0] : tensor<?x?xf32> -> tensor<1x?xi32> values(tensor<1x?xf32>)
  %j, %v = norm.argmax %x axes [0] : tensor<?x?xf32> -> tensor<1x?xi32> values(tensor<1x?xf32>)
  // CHECK: norm.argmin %arg3 : tensor<?x?xf32> -> tensor<?xindex>
  %k = norm.argmin %x : tensor<?x?xf32> -> tensor<?xindex>
  // CHECK: norm.top_k %arg3 smallest : tensor<?x?xf32> -> tensor<?x8xf32>, tensor<?x8xi32>
  %a, %b = norm.top_k %x smallest : tensor<?x?xf32> -> tensor<?x8xf32>, tensor<?x8xi32>
  // CHECK: norm.random %arg4 offset(%arg5 : i64) stream(%arg5 : i64) like %arg3
  %u = norm.random %seed offset(%n : i64) stream(%n : i64) like %x
      : tensor<1xi64>, tensor<?x?xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>, %i: tensor<3xi64>) {
  // expected-error @+1 {{needs one operand of indices for each of its 2 axes}}
  %y = norm.gather %x[%i] axes [0, 1] : tensor<4x6xf32>, tensor<3xi64> -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>, %i: tensor<3xi64>, %j: tensor<4xi64>) {
  // expected-error @+1 {{an operand of indices has shape [4], expected [3]}}
  %y = norm.gather %x[%i, %j] axes [0, 1] : tensor<4x6xf32>, tensor<3xi64>, tensor<4xi64> -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>, %i: tensor<3xi64>) {
  // expected-error @+1 {{the result has shape [3, 4], expected [4, 3]}}
  %y = norm.gather %x[%i] axes [1] : tensor<4x6xf32>, tensor<3xi64> -> tensor<3x4xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>, %i: tensor<3xi64>) {
  // expected-error @+1 {{an operand of indices has shape [3], expected [4]}}
  %y = norm.gather %x[%i] axes [1] aligned : tensor<4x6xf32>, tensor<3xi64> -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>, %i: tensor<3xi64>, %m: tensor<4xi1>) {
  // expected-error @+1 {{the mask has shape [4], expected [3]}}
  %y = norm.gather %x[%i] axes [0] mask(%m : tensor<4xi1>) : tensor<4x6xf32>, tensor<3xi64> -> tensor<3x6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>, %i: tensor<3xi64>, %h: f16) {
  // expected-error @+1 {{fill must have the element type of the tensor}}
  %y = norm.gather %x[%i] axes [0] fill(%h : f16) : tensor<4x6xf32>, tensor<3xi64> -> tensor<3x6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>, %i: tensor<3xi64>) {
  // expected-error @+1 {{values has shape [4, 6], expected [3, 6]}}
  %y = norm.scatter %x into %x[%i] axes [0] : tensor<4x6xf32> into tensor<4x6xf32>, tensor<3xi64>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{axis 2 is out of range for rank 2}}
  %y = norm.reverse %x axes [2] : tensor<4x6xf32>
  return
}

// -----

func.func @f(%none: tensor<4x0xf32>) {
  // expected-error @+1 {{has no element to choose along its axes}}
  %y = norm.argmax %none : tensor<4x0xf32> -> tensor<4xi64>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{cannot take 7 of 6 elements}}
  %v, %p = norm.top_k %x : tensor<4x6xf32> -> tensor<4x7xf32>, tensor<4x7xi32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{k must be from 1 to 32, not 33; a sort is not supported}}
  %v, %p = norm.top_k %x : tensor<4x6xf32> -> tensor<4x33xf32>, tensor<4x33xi32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{k, the results' size along the axis, must be static}}
  %v, %p = norm.top_k %x : tensor<4x6xf32> -> tensor<4x?xf32>, tensor<4x?xi32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{needs a single axis}}
  %v, %p = norm.top_k %x axes [0, 1] : tensor<4x6xf32> -> tensor<1x1xf32>, tensor<1x1xi32>
  return
}

// -----

func.func @f(%i: tensor<3xi64>) {
  // expected-error @+1 {{the seed, the offset and the stream must each have one element}}
  %y = norm.random %i : tensor<3xi64> -> tensor<4xf32>
  return
}
