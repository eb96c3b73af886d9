// RUN: norm-opt %s --split-input-file --norm-outline --verify-diagnostics | FileCheck %s

// Each fact goes to the programs that have what it names, under their names for those.
// CHECK-LABEL: func.func @two_programs(
// CHECK-SAME: attributes {norm.host} {
// CHECK: func.func private @two_programs_rows(%arg0: tensor<?x?xf32> {norm.name = "x"})
// CHECK-SAME: norm.facts = ["size(x, 1) <= 520", "size(x, 0) > 0"], norm.outlined, norm.schedule = "threads=96"
// CHECK: func.func private @two_programs_rows_0(
// CHECK-SAME: -> (tensor<?x?xf32> {norm.name = "y"})
// CHECK-SAME: norm.facts = ["contiguous(arg1)", "size(y, 1) % 8 == 0"], norm.outlined, norm.schedule = "threads=96"
func.func @two_programs(%x: tensor<?x?xf32> {norm.name = "x"}, %m: tensor<?x?xf32>, %w: tensor<?xf32>)
    -> (tensor<?x?xf32> {norm.name = "y"}) attributes {norm.schedule = "threads=96",
    norm.facts = ["size(x, 1) <= 520 && contiguous(arg2)", "d0 > 0", "size(y, 1) % 8 == 0"]} {
  %p = norm.softmax %x : tensor<?x?xf32> -> tensor<?x?xf32>
  %h = linalg.matmul ins(%p, %m : tensor<?x?xf32>, tensor<?x?xf32>) outs(%m : tensor<?x?xf32>)
      -> tensor<?x?xf32>
  %y = norm.rms_norm %h weight(%w : tensor<?xf32>) eps(1.0e-5) : tensor<?x?xf32> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// CHECK-LABEL: func.func private @in_place_rows(%arg0: tensor<8xf32> {norm.overwritten_by = 0 : i64})
func.func @in_place(%other: i32, %x: tensor<8xf32> {norm.overwritten_by = 1}) -> (i32, tensor<8xf32>) {
  %y = norm.softmax %x : tensor<8xf32> -> tensor<8xf32>
  return %other, %y : i32, tensor<8xf32>
}

// -----

// expected-error @+1 {{the fact 'size(arg1, 0) < 9' can be neither used nor checked}}
func.func @unread(%x: tensor<8xf32>, %z: tensor<?xf32>) -> tensor<8xf32>
    attributes {norm.facts = ["size(arg1, 0) < 9"]} {
  %y = norm.softmax %x : tensor<8xf32> -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

// expected-error @+1 {{the schedule 'threads=96' applies to nothing}}
func.func @no_program(%x: tensor<8xf32>) -> tensor<8xf32> attributes {norm.schedule = "threads=96"} {
  return %x : tensor<8xf32>
}

// -----

// expected-error @+1 {{'result0' cannot overwrite 'arg0' as norm.overwritten_by says: no one row program takes}}
func.func @from_the_host(%x: tensor<8xf32> {norm.overwritten_by = 0}, %z: tensor<8xf32>) -> tensor<8xf32> {
  %y = norm.softmax %z : tensor<8xf32> -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

// expected-error @+1 {{the host reads the argument after the row program}}
func.func @read_later(%x: tensor<8xf32> {norm.overwritten_by = 0}) -> (tensor<8xf32>, tensor<8xf32>) {
  %y = norm.softmax %x : tensor<8xf32> -> tensor<8xf32>
  return %y, %x : tensor<8xf32>, tensor<8xf32>
}

// -----

// expected-error @+1 {{norm.overwritten_by must be a result's number, below 1}}
func.func @no_such_result(%x: tensor<8xf32> {norm.overwritten_by = 1}) -> tensor<8xf32> {
  return %x : tensor<8xf32>
}
