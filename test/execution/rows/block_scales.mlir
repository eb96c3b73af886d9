// Block scales: each rule and order of norm.quantize, norm.dequantize, and the layouts of scales.

func.func @mx_e2m1(%x: tensor<?x?xf32>)
    -> (tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>) {
  %q0, %s0 = norm.quantize %x group(32) rule(floor)
      : tensor<?x?xf32> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E8M0FNU>)
  %q1, %s1 = norm.quantize %x group(32) rule(ceil)
      : tensor<?x?xf32> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E8M0FNU>)
  %q2, %s2 = norm.quantize %x group(32) rule(even)
      : tensor<?x?xf32> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E8M0FNU>)
  %q3, %s3 = norm.quantize %x group(32) rule(rceil)
      : tensor<?x?xf32> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E8M0FNU>)
  return %q0, %s0, %q1, %s1, %q2, %s2, %q3, %s3
      : tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf4E2M1FN>, tensor<?x?xf8E8M0FNU>
}

func.func @mx_e4m3(%x: tensor<?x?xf32>)
    -> (tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>) {
  %q0, %s0 = norm.quantize %x group(32) rule(floor)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>)
  %q1, %s1 = norm.quantize %x group(32) rule(ceil)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>)
  %q2, %s2 = norm.quantize %x group(32) rule(even)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>)
  %q3, %s3 = norm.quantize %x group(32) rule(rceil)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>)
  return %q0, %s0, %q1, %s1, %q2, %s2, %q3, %s3
      : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>
}

func.func @mx_e5m2(%x: tensor<?x?xf32>)
    -> (tensor<?x?xf8E5M2>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E5M2>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E5M2>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E5M2>, tensor<?x?xf8E8M0FNU>) {
  %q0, %s0 = norm.quantize %x group(32) rule(floor)
      : tensor<?x?xf32> -> tensor<?x?xf8E5M2> scale(tensor<?x?xf8E8M0FNU>)
  %q1, %s1 = norm.quantize %x group(32) rule(ceil)
      : tensor<?x?xf32> -> tensor<?x?xf8E5M2> scale(tensor<?x?xf8E8M0FNU>)
  %q2, %s2 = norm.quantize %x group(32) rule(even)
      : tensor<?x?xf32> -> tensor<?x?xf8E5M2> scale(tensor<?x?xf8E8M0FNU>)
  %q3, %s3 = norm.quantize %x group(32) rule(rceil)
      : tensor<?x?xf32> -> tensor<?x?xf8E5M2> scale(tensor<?x?xf8E8M0FNU>)
  return %q0, %s0, %q1, %s1, %q2, %s2, %q3, %s3
      : tensor<?x?xf8E5M2>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E5M2>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E5M2>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E5M2>, tensor<?x?xf8E8M0FNU>
}

func.func @mx_i4(%x: tensor<?x?xf32>)
    -> (tensor<?x?xi4>, tensor<?x?xf32>,
        tensor<?x?xi4>, tensor<?x?xf32>,
        tensor<?x?xi4>, tensor<?x?xf32>,
        tensor<?x?xi4>, tensor<?x?xf32>) {
  %q0, %s0 = norm.quantize %x group(32) rule(floor)
      : tensor<?x?xf32> -> tensor<?x?xi4> scale(tensor<?x?xf32>)
  %q1, %s1 = norm.quantize %x group(32) rule(ceil)
      : tensor<?x?xf32> -> tensor<?x?xi4> scale(tensor<?x?xf32>)
  %q2, %s2 = norm.quantize %x group(32) rule(even)
      : tensor<?x?xf32> -> tensor<?x?xi4> scale(tensor<?x?xf32>)
  %q3, %s3 = norm.quantize %x group(32) rule(rceil)
      : tensor<?x?xf32> -> tensor<?x?xi4> scale(tensor<?x?xf32>)
  return %q0, %s0, %q1, %s1, %q2, %s2, %q3, %s3
      : tensor<?x?xi4>, tensor<?x?xf32>,
        tensor<?x?xi4>, tensor<?x?xf32>,
        tensor<?x?xi4>, tensor<?x?xf32>,
        tensor<?x?xi4>, tensor<?x?xf32>
}

func.func @mx_skipping(%x: tensor<?x?xf32>)
    -> (tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>) {
  %q, %s = norm.quantize %x group(32) rule(rceil) skip_nan
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>)
  return %q, %s : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>
}

func.func @nvfp4_vllm(%x: tensor<?x?xf32>, %G: f32)
    -> (tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>) {
  %q, %s = norm.quantize %x group(16) global_multiplier(%G : f32) skip_nan
      : tensor<?x?xf32> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E4M3FN>)
  return %q, %s : tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>
}

func.func @nvfp4_te(%x: tensor<?x?xf32>, %G: f32)
    -> (tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>) {
  %q, %s = norm.quantize %x group(16) global_multiplier(%G : f32) order(transformer_engine)
      : tensor<?x?xf32> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E4M3FN>)
  return %q, %s : tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>
}

func.func @nvfp4_torchao(%x: tensor<?x?xf32>, %g: f32)
    -> (tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>) {
  %q, %s = norm.quantize %x group(16) global_scale(%g : f32)
      : tensor<?x?xf32> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E4M3FN>)
  return %q, %s : tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>
}

func.func @nvfp4_experts(%x: tensor<?x?x?xf32>, %G: tensor<?x1x1xf32>)
    -> (tensor<?x?x?xf4E2M1FN>, tensor<?x?x?xf8E4M3FN>) {
  %q, %s = norm.quantize %x group(16) global_multiplier(%G : tensor<?x1x1xf32>)
      : tensor<?x?x?xf32> -> tensor<?x?x?xf4E2M1FN> scale(tensor<?x?x?xf8E4M3FN>)
  return %q, %s : tensor<?x?x?xf4E2M1FN>, tensor<?x?x?xf8E4M3FN>
}

func.func @nvfp4_16x16(%x: tensor<?x?xf32>, %G: f32)
    -> (tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>) {
  %q, %s = norm.quantize %x block [16, 16] global_multiplier(%G : f32)
      : tensor<?x?xf32> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E4M3FN>)
  return %q, %s : tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>
}

func.func @one_level(%x: tensor<?x?xf32>)
    -> (tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>) {
  %q, %s = norm.quantize %x group(16)
      : tensor<?x?xf32> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E4M3FN>)
  return %q, %s : tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>
}

// DeepSeek-V3, vLLM, DeepGEMM and TransformerEngine.
func.func @orders(%x: tensor<?x?xf32>)
    -> (tensor<?x?xf8E4M3FN>, tensor<?x?xf32>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf32>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf32>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf32>) {
  %q0, %s0 = norm.quantize %x group(128) lower_bound(1.0e-4)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  %q1, %s1 = norm.quantize %x group(128) lower_bound(1.0e-10) skip_nan
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  %q2, %s2 = norm.quantize %x group(128) lower_bound(1.0e-4) order(reciprocal)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  %q3, %s3 = norm.quantize %x group(128) order(multiplier)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf32>)
  return %q0, %s0, %q1, %s1, %q2, %s2, %q3, %s3
      : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf32>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf32>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
}

// DeepGEMM, vLLM and TransformerEngine.
func.func @ue8m0(%x: tensor<?x?xf32>)
    -> (tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>) {
  %q0, %s0 = norm.quantize %x group(128) lower_bound(1.0e-4) power_of_two
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>)
  %q1, %s1 = norm.quantize %x group(128) lower_bound(1.0e-10) floor(1.0e-10) power_of_two
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>)
  %q2, %s2 = norm.quantize %x group(128) order(multiplier) power_of_two
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>)
  return %q0, %s0, %q1, %s1, %q2, %s2
      : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>,
        tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>
}

func.func @blocks_apart(%x: tensor<?x?x?xf32>)
    -> (tensor<?x?x?xi8>, tensor<?x?x?xf16>) {
  %q, %s = norm.quantize %x axes [0, 2] block [2, 8]
      : tensor<?x?x?xf32> -> tensor<?x?x?xi8> scale(tensor<?x?x?xf16>)
  return %q, %s : tensor<?x?x?xi8>, tensor<?x?x?xf16>
}

func.func @random_f64(%x: tensor<?x?xf64>, %seed: i64)
    -> (tensor<?x?xf8E5M2>, tensor<?x?xf64>) {
  %q, %s = norm.quantize %x group(8) power_of_two seed(%seed : i64) stream(3)
      : tensor<?x?xf64> -> tensor<?x?xf8E5M2> scale(tensor<?x?xf64>)
  return %q, %s : tensor<?x?xf8E5M2>, tensor<?x?xf64>
}

// NVFP4's second level is computed here too: G = 2688 / amax.
func.func @nvfp4_whole(%x: tensor<?x?xf32>) -> (tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>, tensor<f32>) {
  %sizes = math.absf %x : tensor<?x?xf32>
  %amax = norm.reduce max(%sizes) axes [0, 1] : (tensor<?x?xf32>) -> tensor<f32>
  %range = arith.constant dense<2688.0> : tensor<f32>
  %G = arith.divf %range, %amax : tensor<f32>
  %q, %s = norm.quantize %x group(16) global_multiplier(%G : tensor<f32>)
      : tensor<?x?xf32> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E4M3FN>)
  return %q, %s, %G : tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>, tensor<f32>
}

// One step of delayed scaling, with the next multiplier from the history and this step's amax.
func.func @delayed(%x: tensor<?x?xf32>, %history: tensor<?xf32>)
    -> (tensor<?x?xf8E4M3FN>, tensor<f32>, tensor<f32>) {
  %range = arith.constant dense<448.0> : tensor<f32>
  %before = norm.reduce max(%history) axes [0] : (tensor<?xf32>) -> tensor<f32>
  %S = arith.divf %range, %before : tensor<f32>
  %q, %amax = norm.quantize %x multiplier(%S : tensor<f32>) skip_nan
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN> amax(tensor<f32>)
  %after = arith.maximumf %before, %amax : tensor<f32>
  %next = arith.divf %range, %after : tensor<f32>
  return %q, %amax, %next : tensor<?x?xf8E4M3FN>, tensor<f32>, tensor<f32>
}

func.func @blocks_with_amax(%x: tensor<?x?xbf16>)
    -> (tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>, tensor<1x1xf32>) {
  %q, %s, %amax = norm.quantize %x group(32) rule(rceil)
      : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>) amax(tensor<1x1xf32>)
  return %q, %s, %amax : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>, tensor<1x1xf32>
}

// TransformerEngine's MXFP8 for training: by rows and by columns, with no transpose.
func.func @mx_both_ways(%x: tensor<?x?xbf16>)
    -> (tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>, tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>) {
  %q, %s = norm.quantize %x group(32) rule(rceil)
      : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>)
  %qc, %sc = norm.quantize %x axes [0] group(32) rule(rceil)
      : tensor<?x?xbf16> -> tensor<?x?xf8E4M3FN> scale(tensor<?x?xf8E8M0FNU>)
  %padded = norm.swizzle %sc tiles [[4], [128]] order [[0, 1], [2, 3]]
      : tensor<?x?xf8E8M0FNU> -> tensor<?x?xf8E8M0FNU>
  return %q, %s, %qc, %padded
      : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>, tensor<?x?xf8E4M3FN>, tensor<?x?xf8E8M0FNU>
}

func.func @at_random(%x: tensor<?x?xf32>, %seed: tensor<1xi64>)
    -> (tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xi8>) {
  %a = norm.quantize %x scale(1.0) seed(%seed : tensor<1xi64>) : tensor<?x?xf32> -> tensor<?x?xf4E2M1FN>
  %b = norm.quantize %x scale(1.0) seed(%seed : tensor<1xi64>) : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN>
  %c = norm.quantize %x scale(1.0) seed(%seed : tensor<1xi64>) : tensor<?x?xf32> -> tensor<?x?xi8>
  return %a, %b, %c : tensor<?x?xf4E2M1FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xi8>
}

func.func @given_e8m0(%x: tensor<?x?xf32>, %s: tensor<?x?xf8E8M0FNU>)
    -> (tensor<?x?xf8E4M3FN>, tensor<?x?xf32>) {
  %q = norm.quantize %x scale(%s : tensor<?x?xf8E8M0FNU>) group(2)
      : tensor<?x?xf32> -> tensor<?x?xf8E4M3FN>
  %y = norm.dequantize %q scale(%s : tensor<?x?xf8E8M0FNU>) group(2)
      : tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return %q, %y : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
}

func.func @dequantize(%q: tensor<?x?xi4>, %s: tensor<?x?xf16>, %g: f32)
    -> (tensor<?x?xf32>, tensor<?x?xf32>, tensor<?x?xbf16>, tensor<?x?xf16>) {
  %a = norm.dequantize %q scale(%s : tensor<?x?xf16>) block [2, 2] global_scale(%g : f32)
      : tensor<?x?xi4> -> tensor<?x?xf32>
  %b = norm.dequantize %q scale(%s : tensor<?x?xf16>) block [2, 2] global_multiplier(%g : f32)
      : tensor<?x?xi4> -> tensor<?x?xf32>
  %c = norm.dequantize %q multiplier(%g : f32) : tensor<?x?xi4> -> tensor<?x?xbf16>
  %d = norm.dequantize %q scale(0.5) : tensor<?x?xi4> -> tensor<?x?xf16>
  return %a, %b, %c, %d : tensor<?x?xf32>, tensor<?x?xf32>, tensor<?x?xbf16>, tensor<?x?xf16>
}

func.func @swizzle(%s: tensor<?x?xf32>) -> tensor<?xf32> {
  %t = norm.swizzle %s tiles [[4, 32], [4]] order [[0, 3, 2, 1, 4]] : tensor<?x?xf32> -> tensor<?xf32>
  return %t : tensor<?xf32>
}

func.func @unswizzle(%t: tensor<?xf32>, %rows: index) -> tensor<?x6xf32> {
  %s = norm.unswizzle %t tiles [[4, 32], [4]] order [[0, 3, 2, 1, 4]] sizes(%rows)
      : tensor<?xf32> -> tensor<?x6xf32>
  return %s : tensor<?x6xf32>
}

// DeepGEMM's forms: for sm_90, and for sm_100, where four bytes along a row share a word.
func.func @by_columns(%s: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?x4xf8E8M0FNU>) {
  %a = norm.swizzle %s tiles [[4], []] order [[2], [0, 1]] : tensor<?x?xf32> -> tensor<?x?xf32>
  %e = arith.truncf %s : tensor<?x?xf32> to tensor<?x?xf8E8M0FNU>
  %b = norm.swizzle %e tiles [[4], [4]] order [[2], [0, 1], [3]]
      : tensor<?x?xf8E8M0FNU> -> tensor<?x?x4xf8E8M0FNU>
  return %a, %b : tensor<?x?xf32>, tensor<?x?x4xf8E8M0FNU>
}

// Gradients pass straight through, with computed scales held constant.
func.func @fake_nvfp4(%x: tensor<?x?xf32>, %seed: i64) -> tensor<?x?xf32> {
  %G = arith.constant 100.0 : f32
  %q, %s = norm.quantize %x group(16) global_multiplier(%G : f32) seed(%seed : i64)
      {norm.straight_through} : tensor<?x?xf32> -> tensor<?x?xf4E2M1FN> scale(tensor<?x?xf8E4M3FN>)
  %y = norm.dequantize %q scale(%s : tensor<?x?xf8E4M3FN>) group(16) global_multiplier(%G : f32)
      : tensor<?x?xf4E2M1FN> -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

func.func @fake_mx(%x: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<f32>) {
  %q, %s, %amax = norm.quantize %x block [2, 32] rule(even) {norm.straight_through}
      : tensor<?x?xf32> -> tensor<?x?xi4> scale(tensor<?x?xf8E8M0FNU>) amax(tensor<f32>)
  %y = norm.dequantize %q scale(%s : tensor<?x?xf8E8M0FNU>) block [2, 32]
      : tensor<?x?xi4> -> tensor<?x?xf32>
  return %y, %amax : tensor<?x?xf32>, tensor<f32>
}
