// RUN: norm-opt %s --norm-outline | FileCheck %s

// Dequantizing, quantizing and the layouts on both sides make one row program.
// CHECK-LABEL: func.func @requantize
// CHECK-NEXT:    call @[[ROWS:[a-z_]+]](
// CHECK-NEXT:    return
// CHECK:       func.func private @[[ROWS]]
// CHECK:         norm.unswizzle
// CHECK:         norm.dequantize
// CHECK:         norm.quantize
// CHECK:         norm.swizzle
func.func @requantize(%q: tensor<5x128xf8E5M2>, %flat: tensor<512xf8E8M0FNU>)
    -> (tensor<5x128xf8E4M3FN>, tensor<4x8xf32>) {
  %s = norm.unswizzle %flat tiles [[4, 32], [4]] order [[0, 3, 2, 1, 4]]
      : tensor<512xf8E8M0FNU> -> tensor<5x4xf8E8M0FNU>
  %x = norm.dequantize %q scale(%s : tensor<5x4xf8E8M0FNU>) group(32)
      : tensor<5x128xf8E5M2> -> tensor<5x128xf32>
  %p, %t = norm.quantize %x group(32)
      : tensor<5x128xf32> -> tensor<5x128xf8E4M3FN> scale(tensor<5x4xf32>)
  %columns = norm.swizzle %t tiles [[4], []] order [[2], [0, 1]] : tensor<5x4xf32> -> tensor<4x8xf32>
  return %p, %columns : tensor<5x128xf8E4M3FN>, tensor<4x8xf32>
}
