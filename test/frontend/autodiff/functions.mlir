// RUN: norm-opt %s --split-input-file --norm-differentiate | FileCheck %s

// A norm saves its statistic and gives its backward op. Only facts about sizes reach the backward.
// CHECK-LABEL: func.func @norm_forward(
// CHECK-SAME: -> (tensor<?x?xbf16> {norm.name = "y"}, tensor<?xf32> {norm.name = "rstd"})
// CHECK-SAME: norm.facts = ["size(x, 1) <= 4096", "contiguous(x)"], norm.schedule
// CHECK-LABEL: func.func @norm_backward(
// CHECK-SAME: tensor<?x?xbf16> {norm.name = "x"}
// CHECK-SAME: {norm.name = "dy"}, %[[RSTD:[a-z0-9]+]]: tensor<?xf32> {norm.name = "rstd"})
// CHECK-SAME: -> (tensor<?x?xbf16> {norm.name = "dx"}) attributes {norm.derived_from = "norm", norm.facts = ["size(x, 1) <= 4096"]}
// CHECK: norm.rms_norm_backward {{.*}} rstd(%[[RSTD]] : tensor<?xf32>) {{.*}} -> dx(tensor<?x?xf32>){{$}}
func.func @norm(%x: tensor<?x?xbf16> {norm.name = "x"}, %w: tensor<?xbf16> {norm.no_gradient})
    -> (tensor<?x?xbf16> {norm.name = "y"})
    attributes {norm.facts = ["size(x, 1) <= 4096", "contiguous(x)"], norm.schedule = "threads=128"} {
  %y = norm.rms_norm %x weight(%w : tensor<?xbf16>) eps(1.0e-5) : tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}

// -----

// The maximum's gradient cancels, so the backward has no reduction and no comparison.
// CHECK-LABEL: func.func @logsumexp_backward(
// CHECK-NOT: {{norm.reduce|arith.cmpf}}
// CHECK: return
func.func @logsumexp(%x: tensor<4x64xf32>) -> tensor<4xf32> {
  %max = norm.reduce max(%x) axes [1] : (tensor<4x64xf32>) -> tensor<4xf32>
  %maxima = norm.broadcast %max dims [0] : tensor<4xf32> -> tensor<4x64xf32>
  %shifted = arith.subf %x, %maxima : tensor<4x64xf32>
  %e = math.exp %shifted : tensor<4x64xf32>
  %sum = norm.reduce sum(%e) axes [1] : (tensor<4x64xf32>) -> tensor<4xf32>
  %log = math.log %sum : tensor<4xf32>
  %y = arith.addf %max, %log : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// A short sum is done again, an overwritten argument is copied, and a marked result brings nothing.
// CHECK-LABEL: func.func @short_forward(
// CHECK-SAME: {norm.overwritten_by = 0 : i64}) -> (tensor<?x4xf32>, tensor<?xf32> {norm.no_gradient}, tensor<?x4xf32> {norm.name = "old_arg0"})
// CHECK-LABEL: func.func @short_backward(
// CHECK-SAME: {norm.name = "arg0"}, %{{[a-z0-9]+}}: tensor<?x4xf32> {norm.name = "dresult0"}, %{{[a-z0-9]+}}: tensor<?x4xf32> {norm.name = "old_arg0"})
func.func @short(%x: tensor<?x4xf32> {norm.overwritten_by = 0}) -> (tensor<?x4xf32>, tensor<?xf32> {norm.no_gradient}) {
  %squares = arith.mulf %x, %x : tensor<?x4xf32>
  %sum = norm.reduce sum(%squares) axes [1] : (tensor<?x4xf32>) -> tensor<?xf32>
  %sums = norm.broadcast %sum like %x dims [0] : tensor<?xf32>, tensor<?x4xf32> -> tensor<?x4xf32>
  %y = arith.mulf %x, %sums : tensor<?x4xf32>
  %other = norm.reduce max(%x) axes [1] : (tensor<?x4xf32>) -> tensor<?xf32>
  return %y, %other : tensor<?x4xf32>, tensor<?xf32>
}

// -----

// A call is inlined in the derived functions only.
// CHECK-LABEL: func.func private @square(
// CHECK-LABEL: func.func @caller(
// CHECK-NEXT: call @square
// CHECK-LABEL: func.func @caller_forward(
// CHECK-NEXT: arith.mulf
func.func private @square(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.mulf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
func.func @caller(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = func.call @square(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
