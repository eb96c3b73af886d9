!m = tensor<?x?xf32>
!v = tensor<?xf32>

func.func @softmax(%x: !m) -> !m {
  %y = norm.softmax %x : !m -> !m
  return %y : !m
}

func.func @rms(%x: !m) -> !m {
  %y = norm.rms_norm %x eps(0.0) : !m -> !m
  return %y : !m
}

func.func @layer(%x: !m) -> !m {
  %y = norm.layer_norm %x eps(0.0) : !m -> !m
  return %y : !m
}

func.func @sum_of_three(%a: !v, %b: !v, %c: !v) -> !v {
  %ab = arith.addf %a, %b : !v
  %y = arith.addf %ab, %c : !v
  return %y : !v
}
