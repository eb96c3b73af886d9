func.func @double(%x: tensor<?x?xf32> {norm.name = "x"}) -> (tensor<?x?xf32> {norm.name = "y"}) {
  %y = arith.addf %x, %x : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @double_in_place(%x: tensor<?x?xf32> {norm.name = "x", norm.overwritten_by = 0})
    -> (tensor<?x?xf32> {norm.name = "y"}) {
  %y = arith.addf %x, %x : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @scale(%x: tensor<?x?xbf16> {norm.name = "x"}, %s: bf16 {norm.name = "s"})
    -> (tensor<?x?xbf16> {norm.name = "y"}) {
  %all = norm.broadcast %s like %x : bf16, tensor<?x?xbf16> -> tensor<?x?xbf16>
  %y = arith.mulf %x, %all : tensor<?x?xbf16>
  return %y : tensor<?x?xbf16>
}

func.func @both(%a: tensor<?xi32> {norm.name = "a"}, %b: tensor<?xi32> {norm.name = "b"})
    -> (tensor<?xi32> {norm.name = "sum"}, tensor<?xi32> {norm.name = "bits"}) {
  %sum = arith.addi %a, %b : tensor<?xi32>
  %bits = arith.andi %a, %b : tensor<?xi32>
  return %sum, %bits : tensor<?xi32>, tensor<?xi32>
}

func.func @quadruple(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %a = func.call @double(%x) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %b = func.call @double(%a) : (tensor<?x?xf32>) -> tensor<?x?xf32>
  return %b : tensor<?x?xf32>
}
