// The host's cf.assert ends the process, which then flushes nothing.
// RUN: not stdbuf -oL sh %S/Inputs/run_on_host.sh %s %build/lib/libgpu_runtime_stand_in.so %t \
// RUN:   | FileCheck %s
// RUN: norm-opt %s --norm-outline | FileCheck %s --check-prefix=ORDER

#all = affine_map<(i, j) -> (i, j)>
!x = tensor<1x2xf32>

// The check stays ahead of the host's work that follows it.
// ORDER-LABEL: func.func @checked
// ORDER: cf.assert
// ORDER: call @printNewline
// ORDER: call @checked_rows
func.func private @printNewline()
func.func @checked(%x: !x) -> !x {
  %zero = arith.constant 0.0 : f32
  %same = linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]}
      outs(%x : !x) {
  ^bb0(%v: f32):
    %ok = arith.cmpf ogt, %v, %zero : f32
    cf.assert %ok, "checked by the host"
    linalg.yield %v : f32
  } -> !x
  call @printNewline() : () -> ()
  %y = norm.softmax %same : !x -> !x
  return %y : !x
}

func.func @fused(%x: !x) -> !x {
  %y = norm.softmax %x : !x -> !x
  %limit = arith.constant dense<0.6> : !x
  %ok = arith.cmpf olt, %y, %limit : !x
  norm.assert %ok, "one entry has most of the weight" : tensor<1x2xi1>
  return %y : !x
}

// CHECK: launch fused_rows
// CHECK-NEXT: launch fused_rows
// CHECK-NEXT: asserts.mlir:33:3: one entry has most of the weight
// CHECK-NOT: launch
func.func @main() {
  %even = arith.constant dense<1.0> : !x
  %uneven = arith.constant dense<[[1.0, 5.0]]> : !x
  %a = bufferization.alloc_tensor() copy(%even) : !x
  %b = bufferization.alloc_tensor() copy(%uneven) : !x
  %first = call @fused(%a) : (!x) -> !x
  %second = call @fused(%b) : (!x) -> !x
  %third = call @fused(%a) : (!x) -> !x
  return
}
