// RUN: norm-opt %s --norm-expand-math --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @fast_exp
// CHECK-NEXT: %[[LOG2E:.*]] = arith.constant 1.44269502 : f32
// CHECK-NEXT: %[[T:.*]] = arith.mulf %arg0, %[[LOG2E]] : f32
// CHECK-NEXT: math.exp2 %[[T]] fastmath<afn> : f32
// CHECK-NEXT: }
norm.kernel @fast_exp(%x: f32) threads 32 {
  %y = math.exp %x fastmath<afn> : f32
}

// CHECK-LABEL: @fast_rsqrt
// CHECK-NEXT: math.rsqrt %arg0 fastmath<afn> : f32
// CHECK-NEXT: }
norm.kernel @fast_rsqrt(%x: f32) threads 32 {
  %y = math.rsqrt %x fastmath<fast> : f32
}

// CHECK-LABEL: @narrow_floats_round_once
// CHECK-NEXT: arith.extf %arg0 : bf16 to f32
// CHECK-NOT: bf16
// CHECK: arith.truncf %{{.*}} : f32 to bf16
// CHECK-NEXT: }
norm.kernel @narrow_floats_round_once(%x: bf16) threads 32 {
  %y = math.tanh %x : bf16
}

// CHECK-LABEL: @f64_is_never_approximated
// CHECK-NOT: afn
// CHECK: }
norm.kernel @f64_is_never_approximated(%x: f64) threads 32 {
  %y = math.exp %x fastmath<afn> : f64
}

// CHECK-LABEL: @cube
// CHECK: %[[X:.*]] = norm.broadcast %arg0
// CHECK: %[[SQUARE:.*]] = arith.mulf %[[X]], %[[X]]
// CHECK-NEXT: arith.mulf %[[SQUARE]], %[[X]]
// CHECK-NEXT: }
norm.kernel @cube(%x: f32) threads 32 {
  %three = arith.constant 3.0 : f32
  %xs = norm.broadcast %x : f32 -> tensor<64xf32>
  %threes = norm.broadcast %three : f32 -> tensor<64xf32>
  %y = math.powf %xs, %threes : tensor<64xf32>
}

// CHECK-LABEL: @outside_a_kernel
// CHECK-NEXT: math.erf
func.func @outside_a_kernel(%x: f32) -> f32 {
  %y = math.erf %x : f32
  return %y : f32
}

// -----

norm.kernel @k(%x: f64) threads 32 {
  // expected-error @below {{'math.sin' is not supported on f64; compute it in f32}}
  %y = math.sin %x : f64
}
