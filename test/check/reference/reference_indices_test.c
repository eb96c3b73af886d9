// Indices, selection, scans, combiners, loops and random numbers, against values worked out by
// hand.
#include "test/check/reference/reference_examples.h"

static const Example examples[] = {
    // Gathers.
    {"func.func @f(%t: tensor<3x2xf32>, %i: tensor<2x2xi8>, %v: f32) -> (tensor<2x2x2xf32>, "
     "tensor<3x2x2xf32>) {"
     " %a = norm.gather %t[%i] axes [0] fill(%v : f32) : tensor<3x2xf32>, tensor<2x2xi8> -> "
     "tensor<2x2x2xf32>"
     " %b = norm.gather %t[%i] axes [1] fill(%v : f32) : tensor<3x2xf32>, tensor<2x2xi8> -> "
     "tensor<3x2x2xf32>"
     " return %a, %b : tensor<2x2x2xf32>, tensor<3x2x2xf32> }",
     "1 2 3 4 5 6  2 -1 0 1  9", "5 6 9 9 1 2 3 4  9 9 1 2 9 9 3 4 9 9 5 6"},
    {"func.func @f(%t: tensor<3x2xf32>, %i: tensor<3xi64>, %m: tensor<3xi1>) -> tensor<3xf32> {"
     " %n = arith.negf %t : tensor<3x2xf32>"
     " %a = norm.gather %n[%i] axes [1] aligned mask(%m : tensor<3xi1>) : tensor<3x2xf32>, "
     "tensor<3xi64> -> tensor<3xf32>"
     " return %a : tensor<3xf32> }",
     "1 2 3 4 5 6  1 -100 0  1 0 1", "-2 0 -5"},
    {"func.func @f(%t: tensor<2x3xi32>, %i: tensor<2x2xi32>) -> (tensor<2x2xi32>, tensor<2xi32>) {"
     " %a = norm.gather %t[%i] axes [1] aligned : tensor<2x3xi32>, tensor<2x2xi32> -> "
     "tensor<2x2xi32>"
     " %b = tensor.gather %t[%i] gather_dims([0, 1]) : (tensor<2x3xi32>, tensor<2x2xi32>) -> "
     "tensor<2xi32>"
     " return %a, %b : tensor<2x2xi32>, tensor<2xi32> }",
     "1 2 3 4 5 6  1 2 0 1", "2 3 4 5  6 2"},
    {"func.func @f(%t: tensor<6xf32>, %at: tensor<index>) -> (tensor<3xf32>, tensor<6xf32>) {"
     " %o = tensor.extract %at[] : tensor<index>"
     " %a = tensor.extract_slice %t[%o] [3] [-2] : tensor<6xf32> to tensor<3xf32>"
     " %b = tensor.insert_slice %a into %t[%o] [3] [-1] : tensor<3xf32> into tensor<6xf32>"
     " %r = norm.reverse %b axes [0] : tensor<6xf32>"
     " return %a, %r : tensor<3xf32>, tensor<6xf32> }",
     "10 11 12 13 14 15  4", "14 12 10  15 14 12 10 11 10"},
    {"func.func @f(%t: tensor<2xf32>, %i: tensor<3xindex>) -> tensor<3xf32> {"
     " %e = tensor.empty() : tensor<3xf32>  %two = arith.constant 2 : index  %none = "
     "arith.constant -1.0 : f32"
     " %y = linalg.map ins(%i : tensor<3xindex>) outs(%e : tensor<3xf32>) (%j: index, %o: f32) {"
     "   %ok = arith.cmpi ult, %j, %two : index"
     "   %v = scf.if %ok -> f32 { %w = tensor.extract %t[%j] : tensor<2xf32>  scf.yield %w : f32 }"
     "     else { scf.yield %none : f32 }"
     "   linalg.yield %v : f32 }"
     " return %y : tensor<3xf32> }",
     "7 8  1 5 0", "8 -1 7"},

    // Scatters.
    {"func.func @f(%d: tensor<3x2xf32>, %i: tensor<3xi32>, %v: tensor<3x2xf32>, %w: tensor<3xf32>)"
     "   -> (tensor<3x2xf32>, tensor<3x2xf32>) {"
     " %a = norm.scatter %v into %d[%i] axes [0] skip : tensor<3x2xf32> into tensor<3x2xf32>, "
     "tensor<3xi32>"
     " %b = norm.scatter %w into %d[%i] axes [1] aligned skip : tensor<3xf32> into "
     "tensor<3x2xf32>, tensor<3xi32>"
     " return %a, %b : tensor<3x2xf32>, tensor<3x2xf32> }",
     "1 2 3 4 5 6  1 -1 0  11 12 13 14 15 16  21 22 23", "15 16 11 12 5 6  1 21 3 4 23 6"},
    {"func.func @f(%d: tensor<2x3xf32>, %i: tensor<1x1xindex>, %v: tensor<1x2xf32>, %s: f32) -> "
     "tensor<2x3xf32> {"
     " %a = tensor.scatter %v into %d[%i] scatter_dims([1]) unique"
     "   : (tensor<1x2xf32>, tensor<2x3xf32>, tensor<1x1xindex>) -> tensor<2x3xf32>"
     " %z = arith.constant 0 : index  %j = tensor.extract %i[%z, %z] : tensor<1x1xindex>"
     " %b = tensor.insert %s into %a[%j, %z] : tensor<2x3xf32>"
     " %c = tensor.insert %s into %b[%z, %z] : tensor<2x3xf32>"
     " return %c : tensor<2x3xf32> }",
     "1 2 3 4 5 6  1  8 9  7", "7 8 3 7 9 6"},

    // Random123's vector for zeros: 6627e8d5 e169c58d bc57ac4c 9b00dbd8.
    {"func.func @f(%s: i64) -> (tensor<2x2xi32>, tensor<1xf32>) {"
     " %w = norm.random %s : i64 -> tensor<2x2xi32>  %u = norm.random %s : i64 -> tensor<1xf32>"
     " return %w, %u : tensor<2x2xi32>, tensor<1xf32> }",
     "0", "1713891541 -513161843 -1135104948 -1694442536  0.39904642"},
    // And for the digits of pi: d16cfe09 94fdcceb 5001e420 24126ea1.
    {"func.func @f() -> tensor<4xi32> {"
     " %k = arith.constant 0x299f31d0a4093822 : i64  %c = arith.constant 0x85a308d3243f6a88 : i64"
     " %s = arith.constant 0x0370734413198a2e : i64"
     " %w = norm.random %k offset(%c : i64) stream(%s : i64) : i64 -> tensor<4xi32>"
     " return %w : tensor<4xi32> }",
     "", "-781386231 -1795306261 1342301216 605187745"},

    // Selection.
    {"func.func @f(%x: tensor<3x4xf32>) -> (tensor<3xi64>, tensor<3x1xi32>, tensor<3x1xf32>, "
     "tensor<i32>) {"
     " %a = norm.argmax %x : tensor<3x4xf32> -> tensor<3xi64>"
     " %b, %v = norm.argmin %x : tensor<3x4xf32> -> tensor<3x1xi32> values(tensor<3x1xf32>)"
     " %c = norm.argmax %x axes [0, 1] : tensor<3x4xf32> -> tensor<i32>"
     " return %a, %b, %v, %c : tensor<3xi64>, tensor<3x1xi32>, tensor<3x1xf32>, tensor<i32> }",
     "2 7 7 1  1 nan 9 nan  -0 0 -0 0", "1 1 0  3 1 0  1 nan 0  5"},
    {"func.func @f(%x: tensor<4x2xf32>) -> (tensor<3x2xf32>, tensor<3x2xi32>, tensor<3x2xi32>) {"
     " %v, %i = norm.top_k %x axes [0] : tensor<4x2xf32> -> tensor<3x2xf32>, tensor<3x2xi32>"
     " %w, %j = norm.top_k %x axes [0] smallest : tensor<4x2xf32> -> tensor<3x2xf32>, "
     "tensor<3x2xi32>"
     " return %v, %i, %j : tensor<3x2xf32>, tensor<3x2xi32>, tensor<3x2xi32> }",
     "3 -inf nan -inf 3 -inf -5 -inf", "nan -inf 3 -inf 3 -inf  1 0 0 1 2 2  3 0 0 1 2 2"},

    // Scans.
    {"func.func @f(%x: tensor<4xf16>) -> (tensor<4xf32>, tensor<4xf16>, tensor<4xf16>, "
     "tensor<4xf32>) {"
     " %s = norm.scan sum(%x) axes [0] reverse exclusive : tensor<4xf16> -> tensor<4xf32>"
     " %p = norm.scan product(%x) axes [0] : tensor<4xf16> -> tensor<4xf16>"
     " %m = norm.scan max(%x) axes [0] exclusive : tensor<4xf16> -> tensor<4xf16>"
     " %l = norm.scan logsumexp(%x) axes [0] : tensor<4xf16> -> tensor<4xf32>"
     " return %s, %p, %m, %l : tensor<4xf32>, tensor<4xf16>, tensor<4xf16>, tensor<4xf32> }",
     "2 2 -1 4", "5 3 4 0  2 4 -4 -16  -inf 2 2 2  2 2.6931472 2.7177359 4.2448333"},
    {"func.func @f(%x: tensor<3x2xi8>) -> (tensor<3x2xi8>, tensor<3x2xi32>) {"
     " %a = norm.scan sum(%x) axes [0] : tensor<3x2xi8> -> tensor<3x2xi8>"
     " %b = norm.scan sum(%x) axes [0] : tensor<3x2xi8> -> tensor<3x2xi32>"
     " return %a, %b : tensor<3x2xi8>, tensor<3x2xi32> }",
     "100 1 100 2 1 3", "100 1 -56 3 -55 6  100 1 200 3 201 6"},

    // Combiners and loops.
    {"func.func @f(%x: tensor<2x5xf32>, %n: tensor<2x5xi32>) -> (tensor<2xf32>, tensor<2xi32>) {"
     " %s, %m = norm.reduce combine(%x, %n) identity [0.0 : f32, -9 : i32] axes [1]"
     "   : (tensor<2x5xf32>, tensor<2x5xi32>) -> (tensor<2xf32>, tensor<2xi32>) {"
     " ^bb0(%a: f32, %i: i32, %b: f32, %j: i32):"
     "   %c = arith.addf %a, %b : f32  %k = arith.maxsi %i, %j : i32  norm.yield %c, %k : f32, i32 "
     "}"
     " return %s, %m : tensor<2xf32>, tensor<2xi32> }",
     "1 2 3 4 5 6 7 8 9 10  -1 -2 -3 -4 -5 0 1 7 2 3", "15 40  -1 7"},
    {"func.func @f(%x: tensor<2x3xf32>, %v: tensor<2xf32>, %i: tensor<2xindex>) -> tensor<2xindex> "
     "{"
     " %m:2 = linalg.generic {indexing_maps = [affine_map<(r, c) -> (r, c)>, affine_map<(r, c) -> "
     "(r)>,"
     "     affine_map<(r, c) -> (r)>], iterator_types = [\"parallel\", \"reduction\"]}"
     "   ins(%x : tensor<2x3xf32>) outs(%v, %i : tensor<2xf32>, tensor<2xindex>) {"
     " ^bb0(%e: f32, %top: f32, %at: index):"
     "   %c = linalg.index 1 : index  %more = arith.cmpf oge, %e, %top : f32"
     "   %0 = arith.maximumf %e, %top : f32  %1 = arith.select %more, %c, %at : index"
     "   linalg.yield %0, %1 : f32, index } -> (tensor<2xf32>, tensor<2xindex>)"
     " return %m#1 : tensor<2xindex> }",
     "5 5 1 1 2 3  0 9  7 7", "1 7"},
    {"func.func @f(%x: tensor<3xf32>, %s: tensor<f32>) -> tensor<f32> {"
     " %d = linalg.reduce ins(%x : tensor<3xf32>) outs(%s : tensor<f32>) dimensions = [0]"
     "   (%e: f32, %t: f32) { %q = arith.divf %e, %t : f32  linalg.yield %q : f32 }"
     " return %d : tensor<f32> }",
     "8 2 3  2", "6"},
    {"func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {"
     " %one = arith.constant 1 : i32  %two = arith.constant 2 : i32  %end = arith.constant 12 : i32"
     " %y = scf.for %i = %one to %end step %two iter_args(%t = %x) -> tensor<2xf32> : i32 {"
     "   %r = arith.sitofp %i : i32 to f32  %b = tensor.splat %r : tensor<2xf32>"
     "   %n = arith.addf %t, %b : tensor<2xf32>  scf.yield %n : tensor<2xf32> }"
     " return %y : tensor<2xf32> }",
     "0 0.5", "36 36.5"},
};

int main(void) {
  MlirContext context = createContext();
  for (size_t i = 0; i < COUNT_OF(examples); i++)
    testExample(context, examples[i]);
  testRefusal(context,
              "func.func @f(%t: tensor<4xf32>) -> tensor<1xf32> {\n"
              "  %i = arith.constant dense<4> : tensor<1xi32>\n"
              "  %y = norm.gather %t[%i] axes [0] : tensor<4xf32>, tensor<1xi32> -> tensor<1xf32>"
              "  return %y : tensor<1xf32> }",
              ":3:8: norm.gather: an index is out of range");
  testRefusal(context,
              "func.func @f(%t: tensor<4xf32>, %v: f32) -> tensor<4xf32> {"
              "  %i = arith.constant -1 : index  %y = tensor.insert %v into %t[%i] : tensor<4xf32>"
              "  return %y : tensor<4xf32> }",
              "tensor.insert: an index is out of range");
  mlirContextDestroy(context);
  return 0;
}
