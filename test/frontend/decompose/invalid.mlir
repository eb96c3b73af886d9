// RUN: norm-opt %s --norm-decompose --verify-diagnostics

!deep = tensor<1x1x1x1x1x1x1x1x1x1x1x1x1xf32>

func.func @rank(%x: !deep) -> !deep {
  // expected-error @+1 {{norm.softmax has a tensor of rank above 12}}
  %y = norm.softmax %x : !deep -> !deep
  return %y : !deep
}
