// RUN: norm-opt %s --norm-inline-helpers --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-NOT: func.func
// CHECK-LABEL: norm.kernel @nested
// CHECK-NEXT: %[[A:.*]] = arith.addf %arg0, %arg0
// CHECK-NEXT: %[[B:.*]] = arith.addf %[[A]], %[[A]]
// CHECK-NEXT: norm.print "" %[[B]], %arg0
func.func private @twice(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  return %y : f32
}
func.func private @four_times_and_once(%x: f32) -> (f32, f32) {
  %0 = func.call @twice(%x) : (f32) -> f32
  %1 = func.call @twice(%0) : (f32) -> f32
  return %1, %x : f32, f32
}
norm.kernel @nested(%x: f32) threads 32 {
  %y:2 = func.call @four_times_and_once(%x) : (f32) -> (f32, f32)
  norm.print "" %y#0, %y#1 : f32, f32
}

// -----

func.func private @again() {
  // expected-error @+1 {{@again calls itself, and a kernel has no recursion}}
  func.call @again() : () -> ()
  return
}
norm.kernel @k() threads 32 {
  func.call @again() : () -> ()
}

// -----

func.func private @outside()
norm.kernel @k() threads 32 {
  // expected-error @+1 {{a kernel can call only a function that has a body in its module}}
  func.call @outside() : () -> ()
}

// -----

func.func private @jumps() {
  cf.br ^end
^end:
  return
}
norm.kernel @k() threads 32 {
  // expected-error @+1 {{@jumps must be one block that returns}}
  func.call @jumps() : () -> ()
}

// -----

func.func private @for_64() {
  // expected-error @+1 {{the layout has 64 threads, but the kernel has 32}}
  %i = norm.iota 0 : tensor<64xi32, #norm.layout<elements = [1], threads = [64], order = [0]>>
  return
}
norm.kernel @k() threads 32 {
  func.call @for_64() : () -> ()
}
