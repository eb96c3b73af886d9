// The row ops that version 0.2.0 added, apart from those for quantization. Never edit this file.
!m = tensor<2x4xf32>
!ids = tensor<2xi64>
func.func @indices(%x: !m, %ids: !ids, %seed: tensor<1xi64>)
    -> (!m, !m, !ids, !ids, tensor<2x2xf32>, tensor<2x2xi32>, !m, tensor<2xf32>, tensor<2x4xi32>) {
  %rows = norm.gather %x[%ids] axes [0] : !m, !ids -> !m
  %held = norm.stop_gradient %x : !m
  %flipped = norm.reverse %held axes [1] : !m
  %placed = norm.scatter %flipped into %x[%ids] axes [0] : !m into !m, !ids
  %largest = norm.argmax %x : !m -> !ids
  %least = norm.argmin %x : !m -> !ids
  %top, %where = norm.top_k %x : !m -> tensor<2x2xf32>, tensor<2x2xi32>
  %later = norm.scan sum(%x) axes [1] reverse exclusive : !m -> !m
  %product = norm.reduce combine(%x) identity [1.0 : f32] axes [1] : (!m) -> (tensor<2xf32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.mulf %a, %b : f32
    norm.yield %c : f32
  }
  %bits = norm.random %seed like %x : tensor<1xi64>, !m -> tensor<2x4xi32>
  return %rows, %placed, %largest, %least, %top, %where, %later, %product, %bits
      : !m, !m, !ids, !ids, tensor<2x2xf32>, tensor<2x2xi32>, !m, tensor<2xf32>, tensor<2x4xi32>
}
