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
