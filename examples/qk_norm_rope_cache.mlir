// All that lies between the QKV product and attention, in place in a packed tensor of tokens x
// (32 Q heads, 8 K heads, 8 V heads) x 128. Each Q and K head is normalized and rotated, as in
// rope_cache.mlir. K and V, divided by their scales, go to fp8 caches with pages of 16 tokens. A
// negative slot writes nothing.
!qkv = tensor<?x48x128xbf16>
!q = tensor<?x32x128xbf16>
!kv = tensor<?x8x128xbf16>
!cache = tensor<?x16x8x128xf8E4M3FN>
!angles = tensor<?x128xf32>
!slots = tensor<?xi64>
func.func @qk_norm_rope_cache(
    %qkv: !qkv {norm.name = "qkv", norm.overwritten_by = 0},
    %q_weight: tensor<128xbf16> {norm.name = "q_weight"},
    %k_weight: tensor<128xbf16> {norm.name = "k_weight"},
    %cos_sin: !angles {norm.name = "cos_sin"},
    %positions: tensor<?xi64> {norm.name = "positions"},
    %slots: !slots {norm.name = "slots"},
    %k_cache: !cache {norm.name = "k_cache", norm.overwritten_by = 1},
    %v_cache: !cache {norm.name = "v_cache", norm.overwritten_by = 2},
    %k_scale: f32 {norm.name = "k_scale"},
    %v_scale: f32 {norm.name = "v_scale"})
    -> (!qkv {norm.name = "new_qkv"},
        !cache {norm.name = "new_k_cache"},
        !cache {norm.name = "new_v_cache"}) {
  %c0 = arith.constant 0 : index
  %tokens = tensor.dim %qkv, %c0 : !qkv
  %q = tensor.extract_slice %qkv[0, 0, 0] [%tokens, 32, 128] [1, 1, 1] : !qkv to !q
  %k = tensor.extract_slice %qkv[0, 32, 0] [%tokens, 8, 128] [1, 1, 1] : !qkv to !kv
  %v = tensor.extract_slice %qkv[0, 40, 0] [%tokens, 8, 128] [1, 1, 1] : !qkv to !kv
  %angles = norm.gather %cos_sin[%positions] axes [0] : !angles, tensor<?xi64> -> !angles

  %any_q = tensor.cast %q : !q to tensor<?x?x128xbf16>
  %any_k = tensor.cast %k : !kv to tensor<?x?x128xbf16>
  %turned_q = func.call @normalize_and_rotate(%any_q, %q_weight, %angles)
      : (tensor<?x?x128xbf16>, tensor<128xbf16>, !angles) -> tensor<?x?x128xbf16>
  %turned_k = func.call @normalize_and_rotate(%any_k, %k_weight, %angles)
      : (tensor<?x?x128xbf16>, tensor<128xbf16>, !angles) -> tensor<?x?x128xbf16>
  %new_q = tensor.cast %turned_q : tensor<?x?x128xbf16> to !q
  %new_k = tensor.cast %turned_k : tensor<?x?x128xbf16> to !kv
  %with_q = tensor.insert_slice %new_q into %qkv[0, 0, 0] [%tokens, 32, 128] [1, 1, 1] : !q into !qkv
  %new_qkv = tensor.insert_slice %new_k into %with_q[0, 32, 0] [%tokens, 8, 128] [1, 1, 1]
      : !kv into !qkv

  %new_k_cache = func.call @store(%new_k, %k_scale, %k_cache, %slots)
      : (!kv, f32, !cache, !slots) -> !cache
  %new_v_cache = func.call @store(%v, %v_scale, %v_cache, %slots)
      : (!kv, f32, !cache, !slots) -> !cache
  return %new_qkv, %new_k_cache, %new_v_cache : !qkv, !cache, !cache
}

!heads = tensor<?x?x128xbf16>
!wide = tensor<?x?x128xf32>
!half = tensor<?x?x64xf32>
func.func private @normalize_and_rotate(%x: !heads, %w: tensor<128xbf16>, %angles: !angles) -> !heads {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %tokens = tensor.dim %x, %c0 : !heads
  %heads = tensor.dim %x, %c1 : !heads
  %wide = norm.rms_norm %x weight(%w : tensor<128xbf16>) eps(1.0e-6) : !heads -> !wide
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

func.func private @store(%x: !kv, %scale: f32, %cache: !cache, %slots: !slots) -> !cache {
  %q = norm.quantize %x scale(%scale : f32) : !kv -> tensor<?x8x128xf8E4M3FN>
  %zero = arith.constant 0 : i64
  %page_size = arith.constant 16 : i64
  %zeros = norm.broadcast %zero like %slots : i64, !slots -> !slots
  %page_sizes = norm.broadcast %page_size like %slots : i64, !slots -> !slots
  %real = arith.cmpi sge, %slots, %zeros : !slots
  %pages = arith.divsi %slots, %page_sizes : !slots
  %rows = arith.remsi %slots, %page_sizes : !slots
  %new = norm.scatter %q into %cache[%pages, %rows] axes [0, 1] mask(%real : tensor<?xi1>)
      : tensor<?x8x128xf8E4M3FN> into !cache, !slots, !slots
  return %new : !cache
}
