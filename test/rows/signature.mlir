// RUN: norm-opt %s --split-input-file --norm-decompose --norm-infer-signature | FileCheck %s

// CHECK-LABEL: @weight_follows_the_width
// CHECK-SAME: norm.requires = []
// CHECK-SAME: "(arg0: bf16[d0, d1], arg1: f32[d1], arg2: f32) -> (result0: bf16[d0, d1], result1: f32[d0])"
func.func @weight_follows_the_width(%x: tensor<?x?xbf16>, %w: tensor<?xf32>, %eps: f32)
    -> (tensor<?x?xbf16>, tensor<?xf32>) {
  %y, %rstd = norm.rms_norm %x weight(%w : tensor<?xf32>) eps(%eps : f32)
      : tensor<?x?xbf16> -> tensor<?x?xbf16> rstd(tensor<?xf32>)
  return %y, %rstd : tensor<?x?xbf16>, tensor<?xf32>
}

// -----

// CHECK-LABEL: @a_static_weight_fixes_the_width
// CHECK-SAME: "(arg0: f32[d0, 128], arg1: f32[128]) -> (result0: f32[d0, 128])"
func.func @a_static_weight_fixes_the_width(%x: tensor<?x?xf32>, %w: tensor<128xf32>) -> tensor<?x?xf32> {
  %y = norm.rms_norm %x weight(%w : tensor<128xf32>) eps(1.0e-5) : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: @groups_must_divide_the_width
// CHECK-SAME: norm.requires = ["d1 % 128 == 0"]
// CHECK-SAME: -> (result0: i8[d0, d1], result1: f32[d0, d1 / 128])"
func.func @groups_must_divide_the_width(%x: tensor<?x?xf32>) -> (tensor<?x?xi8>, tensor<?x?xf32>) {
  %q, %s = norm.quantize %x group(128) : tensor<?x?xf32> -> tensor<?x?xi8> scale(tensor<?x?xf32>)
  return %q, %s : tensor<?x?xi8>, tensor<?x?xf32>
}

// -----

// CHECK-LABEL: @a_slice_must_lie_inside
// CHECK-SAME: norm.requires = ["n >= 0", "4 + n <= d0"]
// CHECK-SAME: "(x: f32[d0], n: i64) -> (result0: f32[n])"
func.func @a_slice_must_lie_inside(%x: tensor<?xf32> {norm.name = "x"}, %n: index {norm.name = "n"})
    -> tensor<?xf32> {
  %y = tensor.extract_slice %x[4] [%n] [1] : tensor<?xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// CHECK-LABEL: @in_place_with_a_name_like_a_size
// CHECK-SAME: norm.requires = ["size(d0, 0) <= 9"]
// CHECK-SAME: "(d0: f32[d0_]) -> (result0: f32[d0_] in d0)"
func.func @in_place_with_a_name_like_a_size(%x: tensor<?xf32> {norm.name = "d0", norm.overwritten_by = 0})
    -> tensor<?xf32> attributes {norm.facts = ["size(d0, 0) <= 9"]} {
  %y = arith.negf %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
