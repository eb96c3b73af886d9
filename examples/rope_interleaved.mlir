// GPT-J's rotary embedding, in place. Of 256 channels the first 64 rotate, and the rest are not
// touched. Channel 2i pairs with 2i + 1, and a row of cos_sin holds 32 cosines and then 32 sines.
!heads = tensor<?x?x256xbf16>
!half = tensor<?x?x32xbf16>
!wide = tensor<?x?x32xf32>
func.func @rope_interleaved(
    %x: !heads {norm.name = "x", norm.overwritten_by = 0},
    %cos_sin: tensor<?x64xf32> {norm.name = "cos_sin"},
    %positions: tensor<?xi64> {norm.name = "positions"})
    -> (!heads {norm.name = "y"}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %tokens = tensor.dim %x, %c0 : !heads
  %heads = tensor.dim %x, %c1 : !heads
  %even = tensor.extract_slice %x[0, 0, 0] [%tokens, %heads, 32] [1, 1, 2] : !heads to !half
  %odd = tensor.extract_slice %x[0, 0, 1] [%tokens, %heads, 32] [1, 1, 2] : !heads to !half
  %a = arith.extf %even : !half to !wide
  %b = arith.extf %odd : !half to !wide

  %angles = norm.gather %cos_sin[%positions] axes [0]
      : tensor<?x64xf32>, tensor<?xi64> -> tensor<?x64xf32>
  %rows = tensor.dim %angles, %c0 : tensor<?x64xf32>
  %cosines = tensor.extract_slice %angles[0, 0] [%rows, 32] [1, 1]
      : tensor<?x64xf32> to tensor<?x32xf32>
  %sines = tensor.extract_slice %angles[0, 32] [%rows, 32] [1, 1]
      : tensor<?x64xf32> to tensor<?x32xf32>
  %cos = norm.broadcast %cosines like %a dims [0, 2] : tensor<?x32xf32>, !wide -> !wide
  %sin = norm.broadcast %sines like %a dims [0, 2] : tensor<?x32xf32>, !wide -> !wide

  %a_cos = arith.mulf %a, %cos : !wide
  %b_sin = arith.mulf %b, %sin : !wide
  %b_cos = arith.mulf %b, %cos : !wide
  %a_sin = arith.mulf %a, %sin : !wide
  %new_a = arith.subf %a_cos, %b_sin : !wide
  %new_b = arith.addf %b_cos, %a_sin : !wide
  %new_even = arith.truncf %new_a : !wide to !half
  %new_odd = arith.truncf %new_b : !wide to !half
  %with_even = tensor.insert_slice %new_even into %x[0, 0, 0] [%tokens, %heads, 32] [1, 1, 2]
      : !half into !heads
  %y = tensor.insert_slice %new_odd into %with_even[0, 0, 1] [%tokens, %heads, 32] [1, 1, 2]
      : !half into !heads
  return %y : !heads
}
