// RUN: norm-opt %s --split-input-file --emit=graph --schedule form=joined \
// RUN:   | FileCheck %s --implicit-check-not='{{^}}part'

// A gather computes only the rows that it takes, and its check shares their kernel.
// CHECK-LABEL: graph of @rows
// CHECK:      part 0, in stage 0
// CHECK-NEXT:   domain: i0 < 8, i1 < 64
// CHECK:        columns: (i1) < 64, in vectors of up to 4
// CHECK:          arg0[0, i1] + %{{[0-9]+}} if
// CHECK:          assert %{{[0-9]+}}, "an index of 'norm.gather' is out of range for dimension 0"
func.func @rows(%x: tensor<1000x64xf32>, %ids: tensor<8xi32>) -> tensor<8x64xf32>
    attributes {norm.facts = ["contiguous(arg0)", "contiguous(result0)"]} {
  %p = norm.softmax %x : tensor<1000x64xf32> -> tensor<1000x64xf32>
  %y = norm.gather %p[%ids] axes [0] : tensor<1000x64xf32>, tensor<8xi32> -> tensor<8x64xf32>
  return %y : tensor<8x64xf32>
}

// -----

// An index that follows from positions is a view, with nothing to check.
// CHECK-LABEL: graph of @view
// CHECK-NOT:      assert
// CHECK:      part 0, in stage 0
// CHECK:          arg0[i0 * -2 + 9]
// CHECK-NOT:      assert
func.func @view(%x: tensor<10xf32>) -> tensor<5xf32> {
  %i = norm.iota 0 : tensor<5xi64>
  %twice = arith.addi %i, %i : tensor<5xi64>
  %nine = arith.constant dense<9> : tensor<5xi64>
  %back = arith.subi %nine, %twice : tensor<5xi64>
  %y = norm.gather %x[%back] axes [0] : tensor<10xf32>, tensor<5xi64> -> tensor<5xf32>
  return %y : tensor<5xf32>
}

// -----

// The k results are values of the row.
// CHECK-LABEL: graph of @top
// CHECK:      part 0, in stage 0
// CHECK-NEXT:   domain: i0 < 16, i1 < 64{{$}}
// CHECK:          result0[i0, 0] =
// CHECK-NEXT:     result0[i0, 1] =
func.func @top(%x: tensor<16x64xf32>) -> tensor<16x2xf32> {
  %v, %i = norm.top_k %x : tensor<16x64xf32> -> tensor<16x2xf32>, tensor<16x2xi32>
  %p = norm.softmax %v : tensor<16x2xf32> -> tensor<16x2xf32>
  return %p : tensor<16x2xf32>
}

// -----

// CHECK-LABEL: graph of @place
// CHECK:      part 0, in stage 0
// CHECK:        merged work, in 1 pass
// CHECK:          i32[i0] = first %{{[0-9]+}} along i1 with
func.func @place(%x: tensor<16x64xf32>) -> tensor<16xi64> {
  %i = norm.argmax %x : tensor<16x64xf32> -> tensor<16xi64>
  return %i : tensor<16xi64>
}

// -----

// One element of a row that is overwritten is found by a reduction, and needs no workspace.
// CHECK-LABEL: graph of @held
// CHECK:      part 0, in stage 0
// CHECK-NOT:      temporary
func.func @held(%x: tensor<16x64xf32> {norm.overwritten_by = 0}, %i: tensor<16xi64>)
    -> (tensor<16x64xf32>, tensor<16xf32>) {
  %p = norm.softmax %x : tensor<16x64xf32> -> tensor<16x64xf32>
  %picked = norm.gather %p[%i] axes [1] aligned : tensor<16x64xf32>, tensor<16xi64> -> tensor<16xf32>
  return %p, %picked : tensor<16x64xf32>, tensor<16xf32>
}

// -----

// Other rows are copied first.
// CHECK-LABEL: graph of @permuted
// CHECK:      part 0, in stage 0
// CHECK:          temporary 0[{{.*}}] =
// CHECK:      part 1, in stage 1
func.func @permuted(%x: tensor<16x64xf32> {norm.overwritten_by = 0}, %i: tensor<16xi64>) -> tensor<16x64xf32> {
  %y = norm.gather %x[%i] axes [0] : tensor<16x64xf32>, tensor<16xi64> -> tensor<16x64xf32>
  return %y : tensor<16x64xf32>
}

// -----

// CHECK-LABEL: graph of @two_ways
// CHECK:      part 0, in stage 0
// CHECK:          running sum %0 along i1
// CHECK:      part 1, in stage 1
// CHECK:          reverse running max %0 along i1
func.func @two_ways(%x: tensor<16x64xf32>) -> tensor<16x64xf32> {
  %y = norm.scan sum(%x) axes [1] : tensor<16x64xf32> -> tensor<16x64xf32>
  %z = norm.scan max(%y) axes [1] reverse : tensor<16x64xf32> -> tensor<16x64xf32>
  return %z : tensor<16x64xf32>
}
