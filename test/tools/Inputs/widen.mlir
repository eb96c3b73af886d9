func.func @bf16(%x: tensor<?xbf16> {norm.name = "x"}) -> tensor<?xf32> {
  %y = arith.extf %x : tensor<?xbf16> to tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @f16(%x: tensor<?xf16> {norm.name = "x"}) -> tensor<?xf32> {
  %y = arith.extf %x : tensor<?xf16> to tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @e4m3(%x: tensor<?xf8E4M3FN> {norm.name = "x"}) -> tensor<?xf32> {
  %y = arith.extf %x : tensor<?xf8E4M3FN> to tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @e4m3fnuz(%x: tensor<?xf8E4M3FNUZ> {norm.name = "x"}) -> tensor<?xf32> {
  %y = arith.extf %x : tensor<?xf8E4M3FNUZ> to tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @f32(%x: tensor<?xf32> {norm.name = "x"}) -> tensor<?xf64> {
  %y = arith.extf %x : tensor<?xf32> to tensor<?xf64>
  return %y : tensor<?xf64>
}

func.func @e2m1(%x: tensor<?xf4E2M1FN> {norm.name = "x"}) -> tensor<?xf32> {
  %y = arith.extf %x : tensor<?xf4E2M1FN> to tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @i4(%x: tensor<?xi4> {norm.name = "x"}) -> tensor<?xf32> {
  %y = arith.sitofp %x : tensor<?xi4> to tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @narrow(%x: tensor<?xf32>) -> (tensor<?xf4E2M1FN>, tensor<?xf8E8M0FNU>, tensor<?xi4>) {
  %q = norm.convert %x : tensor<?xf32> -> tensor<?xf4E2M1FN>
  %e = norm.convert %x : tensor<?xf32> -> tensor<?xf8E8M0FNU>
  %n = norm.convert %x : tensor<?xf32> -> tensor<?xi4>
  return %q, %e, %n : tensor<?xf4E2M1FN>, tensor<?xf8E8M0FNU>, tensor<?xi4>
}
