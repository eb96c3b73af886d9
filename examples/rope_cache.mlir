// Rotates Q and K by each token's position, and writes K and V to the token's slot of the cache.
// Channel i pairs with i + 64, and a row of cos_sin holds 64 cosines and then 64 sines. Q and the
// caches change in place. A negative slot is padding, and writes nothing.
!heads = tensor<?x?x128xbf16>
!wide = tensor<?x?x128xf32>
!half = tensor<?x?x64xf32>
!angles = tensor<?x128xf32>
func.func @rope_cache(
    %q: !heads {norm.name = "q", norm.overwritten_by = 0},
    %k: !heads {norm.name = "k"},
    %v: !heads {norm.name = "v"},
    %cos_sin: !angles {norm.name = "cos_sin"},
    %positions: tensor<?xi64> {norm.name = "positions"},
    %slots: tensor<?xi64> {norm.name = "slots"},
    %k_cache: !heads {norm.name = "k_cache", norm.overwritten_by = 1},
    %v_cache: !heads {norm.name = "v_cache", norm.overwritten_by = 2})
    -> (!heads {norm.name = "new_q"},
        !heads {norm.name = "new_k_cache"},
        !heads {norm.name = "new_v_cache"}) {
  %angles = norm.gather %cos_sin[%positions] axes [0] : !angles, tensor<?xi64> -> !angles
  %new_q = func.call @rotate(%q, %angles) : (!heads, !angles) -> !heads
  %new_k = func.call @rotate(%k, %angles) : (!heads, !angles) -> !heads

  %zero = arith.constant 0 : i64
  %zeros = norm.broadcast %zero like %slots : i64, tensor<?xi64> -> tensor<?xi64>
  %real = arith.cmpi sge, %slots, %zeros : tensor<?xi64>
  %new_k_cache = norm.scatter %new_k into %k_cache[%slots] axes [0] mask(%real : tensor<?xi1>)
      : !heads into !heads, tensor<?xi64>
  %new_v_cache = norm.scatter %v into %v_cache[%slots] axes [0] mask(%real : tensor<?xi1>)
      : !heads into !heads, tensor<?xi64>
  return %new_q, %new_k_cache, %new_v_cache : !heads, !heads, !heads
}

// (a, b) -> (a cos - b sin, b cos + a sin)
func.func private @rotate(%x: !heads, %angles: !angles) -> !heads {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %tokens = tensor.dim %x, %c0 : !heads
  %heads = tensor.dim %x, %c1 : !heads
  %wide = arith.extf %x : !heads to !wide
  %a = tensor.extract_slice %wide[0, 0, 0] [%tokens, %heads, 64] [1, 1, 1] : !wide to !half
  %b = tensor.extract_slice %wide[0, 0, 64] [%tokens, %heads, 64] [1, 1, 1] : !wide to !half
  %each = norm.broadcast %angles like %x dims [0, 2] : !angles, !heads -> !wide
  %cos = tensor.extract_slice %each[0, 0, 0] [%tokens, %heads, 64] [1, 1, 1] : !wide to !half
  %sin = tensor.extract_slice %each[0, 0, 64] [%tokens, %heads, 64] [1, 1, 1] : !wide to !half
  %a_cos = arith.mulf %a, %cos : !half
  %b_sin = arith.mulf %b, %sin : !half
  %b_cos = arith.mulf %b, %cos : !half
  %a_sin = arith.mulf %a, %sin : !half
  %new_a = arith.subf %a_cos, %b_sin : !half
  %new_b = arith.addf %b_cos, %a_sin : !half
  %rotated = tensor.concat dim(2) %new_a, %new_b : (!half, !half) -> !wide
  %y = arith.truncf %rotated : !wide to !heads
  return %y : !heads
}
