// Every option of norm.quantize.

func.func @e4m3fn(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"}, tensor<?xf32> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?xf32>)
  return %q, %scale : tensor<?x?xf8E4M3FN>, tensor<?xf32>
}

func.func @e4m3fnuz(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf8E4M3FNUZ> {norm.name = "q"}, tensor<?xf32> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x : tensor<?x?xf32> -> tensor<?x?xf8E4M3FNUZ> scale(tensor<?xf32>)
  return %q, %scale : tensor<?x?xf8E4M3FNUZ>, tensor<?xf32>
}

func.func @e4m3fnuz_224(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf8E4M3FNUZ> {norm.name = "q"}, tensor<?xf32> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x maximum(224.0)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FNUZ> scale(tensor<?xf32>)
  return %q, %scale : tensor<?x?xf8E4M3FNUZ>, tensor<?xf32>
}

func.func @e5m2(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf8E5M2> {norm.name = "q"}, tensor<?xf32> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x : tensor<?x?xf32> -> tensor<?x?xf8E5M2> scale(tensor<?xf32>)
  return %q, %scale : tensor<?x?xf8E5M2>, tensor<?xf32>
}

func.func @int8(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xi8> {norm.name = "q"}, tensor<?xf32> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x : tensor<?x?xf32> -> tensor<?x?xi8> scale(tensor<?xf32>)
  return %q, %scale : tensor<?x?xi8>, tensor<?xf32>
}

func.func @bounded(
    %x: tensor<?x?xf32> {norm.name = "x"}, %bound: tensor<f32> {norm.name = "bound"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"}, tensor<?xf32> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x upper_bound(%bound : tensor<f32>)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?xf32>)
  return %q, %scale : tensor<?x?xf8E4M3FN>, tensor<?xf32>
}

func.func @bounded_224(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf8E4M3FNUZ> {norm.name = "q"}, tensor<?xf32> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x maximum(224.0) upper_bound(56.0)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FNUZ> scale(tensor<?xf32>)
  return %q, %scale : tensor<?x?xf8E4M3FNUZ>, tensor<?xf32>
}

func.func @floor(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"}, tensor<?xf32> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x floor(0.25)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?xf32>)
  return %q, %scale : tensor<?x?xf8E4M3FN>, tensor<?xf32>
}

func.func @power_of_two(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"}, tensor<?xf32> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x power_of_two
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?xf32>)
  return %q, %scale : tensor<?x?xf8E4M3FN>, tensor<?xf32>
}

func.func @groups(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"}, tensor<?x?xf32> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x group(4)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  return %q, %scale : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
}

func.func @per_128(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"}, tensor<?x?xf32> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x group(128)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  return %q, %scale : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
}

func.func @per_tensor(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"}, tensor<f32> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x axes [0, 1]
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<f32>)
  return %q, %scale : tensor<?x?xf8E4M3FN>, tensor<f32>
}

func.func @per_column(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"}, tensor<1x?xbf16> {norm.name = "scale"}) {
  %q, %scale = norm.quantize %x axes [0]
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<1x?xbf16>)
  return %q, %scale : tensor<?x?xf8E4M3FN>, tensor<1x?xbf16>
}

func.func @given_number(
    %x: tensor<?x?xf32> {norm.name = "x"})
    -> (tensor<?x?xi8> {norm.name = "q"}) {
  %q = norm.quantize %x scale(0.5) : tensor<?x?xf32> -> tensor<?x?xi8>
  return %q : tensor<?x?xi8>
}

func.func @given_scalar(
    %x: tensor<?x?xf32> {norm.name = "x"}, %scale: f32 {norm.name = "scale"})
    -> (tensor<?x?xf8E4M3FN> {norm.name = "q"}) {
  %q = norm.quantize %x scale(%scale : f32) : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN>
  return %q : tensor<?x?xf8E4M3FN>
}

func.func @given_per_group(
    %x: tensor<?x?xf32> {norm.name = "x"}, %scale: tensor<?x?xf32> {norm.name = "scale"})
    -> (tensor<?x?xi8> {norm.name = "q"}) {
  %q = norm.quantize %x scale(%scale : tensor<?x?xf32>) group(4) : tensor<?x?xf32> -> tensor<?x?xi8>
  return %q : tensor<?x?xi8>
}
