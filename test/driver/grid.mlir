// A host launches outlined code, so that never has a grid barrier.
// RUN: not norm-opt %s --norm-set-options=target=sm_90 --norm-outlined-to-gpu 2>&1 | FileCheck %s --check-prefix=OUTLINED
// OUTLINED: outlined code is launched by its host, so it cannot have a grid barrier

func.func private @rows(%x: tensor<2x4096xf32>) -> tensor<2x4096xf32>
    attributes {norm.outlined, norm.schedule = "kind=grid"} {
  %y = norm.softmax %x : tensor<2x4096xf32> -> tensor<2x4096xf32>
  return %y : tensor<2x4096xf32>
}
