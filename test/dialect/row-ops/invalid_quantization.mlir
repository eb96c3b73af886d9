// RUN: norm-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{has both group and block}}
  %y:2 = norm.quantize %x block [2] group(2) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{block must have from 1 to 2 sizes}}
  %y:2 = norm.quantize %x block [1, 2, 2] : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{block needs one size for each axis}}
  %y:2 = norm.quantize %x axes [0] block [2, 2] : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{block must be positive}}
  %y:2 = norm.quantize %x block [2, 0] : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{size 8 is no multiple of block 3}}
  %y:2 = norm.quantize %x block [2, 3] : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{the scale has shape [?], expected [?, 4]}}
  %y:2 = norm.quantize %x block [2, 2] : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %g: f32) {
  // expected-error @below {{has both a scale and a multiplier}}
  %y = norm.quantize %x scale(1.0) multiplier(%g : f32) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %g: f32) {
  // expected-error @below {{has both a global_scale and a global_multiplier}}
  %y:2 = norm.quantize %x global_scale(%g : f32) global_multiplier(%g : f32) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %g: tensor<2x2xf32>) {
  // expected-error @below {{the multiplier has shape [2, 2], expected [?] or [?, 1]}}
  %y = norm.quantize %x multiplier(%g : tensor<2x2xf32>) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{rule must be one of floor, ceil, even, rceil, not up}}
  %y:2 = norm.quantize %x rule(up) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{a rule takes no order, maximum, floor, power_of_two or global factor}}
  %y:2 = norm.quantize %x rule(floor) power_of_two : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{a rule's scale must be f8E8M0FNU, bf16 or f32}}
  %y:2 = norm.quantize %x rule(floor) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf16>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf64>) {
  // expected-error @below {{a rule needs x in f32 or narrower}}
  %y:2 = norm.quantize %x rule(floor) : tensor<?x8xf64> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %g: f32) {
  // expected-error @below {{with a global_scale, order must be torchao, not vllm}}
  %y:2 = norm.quantize %x global_scale(%g : f32) order(vllm) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %g: f32) {
  // expected-error @below {{with a global_multiplier, order must be one of vllm, transformer_engine, not torchao}}
  %y:2 = norm.quantize %x global_multiplier(%g : f32) order(torchao) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{with no global factor, order must be one of divide, reciprocal, multiplier, not vllm}}
  %y:2 = norm.quantize %x order(vllm) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %g: f32) {
  // expected-error @below {{a global factor takes no floor or power_of_two}}
  %y:2 = norm.quantize %x global_scale(%g : f32) floor(1.0) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{order(multiplier) takes a lower_bound, not a floor}}
  %y:2 = norm.quantize %x order(multiplier) floor(1.0) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{an f8E8M0FNU scale needs a rule or power_of_two}}
  %y:2 = norm.quantize %x : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf8E8M0FNU>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{rule, order, lower_bound and a global factor need a computed scale}}
  %y = norm.quantize %x scale(1.0) rule(floor) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{skip_nan needs a computed scale or an amax}}
  %y = norm.quantize %x scale(1.0) skip_nan : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{lower_bound must be positive}}
  %y:2 = norm.quantize %x lower_bound(0.0) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{maximum exceeds 7}}
  %y = norm.quantize %x scale(1.0) maximum(8.0) : tensor<?x8xf32> -> tensor<?x8xi4>
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>, %g: tensor<2xi64>) {
  // expected-error @below {{the seed must have one element}}
  %y:2 = norm.quantize %x seed(%g : tensor<2xi64>) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{stream needs a seed}}
  %y:2 = norm.quantize %x stream(1) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> scale(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{amax must have one element}}
  %y:2 = norm.quantize %x scale(1.0) : tensor<?x8xf32> -> tensor<?x8xf8E4M3FN> amax(tensor<?xf32>)
  return
}

// -----

func.func @f(%x: tensor<?x8xf8E4M3FN>) {
  // expected-error @below {{needs a scale or a multiplier}}
  %y = norm.dequantize %x : tensor<?x8xf8E4M3FN> -> tensor<?x8xf32>
  return
}

// -----

func.func @f(%x: tensor<?x8xf8E4M3FN>, %g: f32) {
  // expected-error @below {{a global factor needs a scale, not a multiplier}}
  %y = norm.dequantize %x multiplier(%g : f32) global_scale(%g : f32) : tensor<?x8xf8E4M3FN> -> tensor<?x8xf32>
  return
}

// -----

func.func @f(%x: tensor<5x6xf32>) {
  // expected-error @below {{tiles needs a list for each of the 2 dimensions}}
  %y = norm.swizzle %x tiles [[4]] order [[0, 1]] : tensor<5x6xf32> -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<5x6xf32>) {
  // expected-error @below {{a dimension's tiles must be positive, with a product up to 2^30}}
  %y = norm.swizzle %x tiles [[0], []] order [[0, 1, 2]] : tensor<5x6xf32> -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<5x6xf32>) {
  // expected-error @below {{the tiles give more than 12 dimensions}}
  %y = norm.swizzle %x tiles [[1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1]] order [[0]] : tensor<5x6xf32> -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<5x6xf32>) {
  // expected-error @below {{order must name each of the 3 tiled dimensions once}}
  %y = norm.swizzle %x tiles [[4], []] order [[0, 1, 1]] : tensor<5x6xf32> -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<5x6xf32>) {
  // expected-error @below {{the swizzled tensor has shape [30], expected [48]}}
  %y = norm.swizzle %x tiles [[4], []] order [[2, 0, 1]] : tensor<5x6xf32> -> tensor<30xf32>
  return
}

// -----

func.func @f(%x: tensor<5x6xf32>) {
  // expected-error @below {{cannot change the element type}}
  %y = norm.swizzle %x tiles [[4], []] order [[2, 0, 1]] : tensor<5x6xf32> -> tensor<48xf16>
  return
}

// -----

func.func @f(%x: tensor<?xf32>) {
  // expected-error @below {{needs 1 sizes, one for each dynamic size of the result}}
  %y = norm.unswizzle %x tiles [[4], []] order [[2, 0, 1]] : tensor<?xf32> -> tensor<?x8xf32>
  return
}
