// The reference against values worked out by hand.
#include "test/check/reference/reference_examples.h"

static const Example examples[] = {
    // Norms.
    {"func.func @f(%x: tensor<2x2xf32>, %w: tensor<2xf32>, %e: f32) -> (tensor<2x2xf32>, "
     "tensor<2xf32>) {"
     " %y, %r = norm.rms_norm %x weight(%w : tensor<2xf32>) eps(%e : f32)"
     "   : tensor<2x2xf32> -> tensor<2x2xf32> rstd(tensor<2xf32>)"
     " return %y, %r : tensor<2x2xf32>, tensor<2xf32> }",
     "3 4 0 1  2 -1  3.5", "1.5 -1 0 -0.5  0.25 0.5"},
    {"func.func @f(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<f32>) {"
     " %y, %m = norm.layer_norm %x eps(0.0) : tensor<4xf32> -> tensor<4xf32> mean(tensor<f32>)"
     " return %y, %m : tensor<4xf32>, tensor<f32> }",
     "2000 2001 2002 2003", "-1.3416408 -0.4472136 0.4472136 1.3416408  2001.5"},
    {"func.func @f(%x: tensor<2x2xf16>, %b: tensor<2x1xf16>) -> tensor<2x2xf16> {"
     " %y = norm.layer_norm %x bias(%b : tensor<2x1xf16>) eps(0.0) axes [0]"
     "   : tensor<2x2xf16> -> tensor<2x2xf16>"
     " return %y : tensor<2x2xf16> }",
     "300 7 900 1  10 20", "9 11 21 19"},
    {"func.func @f(%x: tensor<1x4x1xf32>, %w: tensor<4xf32>) -> (tensor<1x4x1xf32>, "
     "tensor<1x2xf32>) {"
     " %y, %r = norm.group_norm %x weight(%w : tensor<4xf32>) eps(0.0) groups(2)"
     "   : tensor<1x4x1xf32> -> tensor<1x4x1xf32> rstd(tensor<1x2xf32>)"
     " return %y, %r : tensor<1x4x1xf32>, tensor<1x2xf32> }",
     "1 3 10 2  1 2 3 4", "-1 2 3 -4  1 0.25"},
    {"func.func @f(%x: tensor<4x2xf32>) -> (tensor<4x2xf32>, tensor<4x2xf32>) {"
     " %y = norm.softmax %x : tensor<4x2xf32> -> tensor<4x2xf32>"
     " %l = norm.log_softmax %x : tensor<4x2xf32> -> tensor<4x2xf32>"
     " return %y, %l : tensor<4x2xf32>, tensor<4x2xf32> }",
     "0 1.0986123  -inf 0  -inf -inf  inf 0",
     "0.25 0.75 0 1 nan nan nan nan  -1.3862944 -0.2876821 -inf 0 nan nan nan nan"},

    // Quantization and conversion.
    {"func.func @f(%x: tensor<6xf32>) -> (tensor<6xf8E4M3FN>, tensor<3xf32>) {"
     " %q, %s = norm.quantize %x group(2) : tensor<6xf32> -> tensor<6xf8E4M3FN> "
     "scale(tensor<3xf32>)"
     " return %q, %s : tensor<6xf8E4M3FN>, tensor<3xf32> }",
     "-896 35 0 0 nan 1", "-448 18 0 0 nan nan  2 4.359654e-6 nan"},
    {"func.func @f(%x: tensor<2xf32>) -> (tensor<2xi8>, tensor<f32>) {"
     " %q, %s = norm.quantize %x maximum(100.0) upper_bound(300.0) power_of_two"
     "   : tensor<2xf32> -> tensor<2xi8> scale(tensor<f32>)"
     " return %q, %s : tensor<2xi8>, tensor<f32> }",
     "-1000 11", "-100 3  4"},
    {"func.func @f(%x: tensor<4xf32>) -> (tensor<4xi8>, tensor<4xf8E4M3FNUZ>, tensor<4xf16>) {"
     " %i = norm.convert %x : tensor<4xf32> -> tensor<4xi8>"
     " %q = norm.convert %x : tensor<4xf32> -> tensor<4xf8E4M3FNUZ>"
     " %h = arith.truncf %x : tensor<4xf32> to tensor<4xf16>"
     " return %i, %q, %h : tensor<4xi8>, tensor<4xf8E4M3FNUZ>, tensor<4xf16> }",
     "2.5 -1e6 nan 2049", "2 -128 0 127  2.5 -240 nan 240  2.5 -inf nan 2048"},

    // Elementwise ops.
    {"func.func @f(%a: tensor<2xbf16>, %b: tensor<2xbf16>) -> tensor<2xbf16> {"
     " %s = arith.addf %a, %b : tensor<2xbf16>  %d = arith.subf %s, %a : tensor<2xbf16>"
     " return %d : tensor<2xbf16> }",
     "256 256  1 3", "0 4"},
    {"func.func @f(%a: tensor<3xf32>, %b: tensor<3xf32>)"
     " -> (tensor<3xf32>, tensor<3xf32>, tensor<3xi1>, tensor<3xf32>, tensor<3xf32>, "
     "tensor<3xf32>) {"
     " %0 = arith.maximumf %a, %b : tensor<3xf32>  %1 = arith.maxnumf %a, %b : tensor<3xf32>"
     " %2 = arith.cmpf ult, %a, %b : tensor<3xf32>  %3 = math.powf %a, %b : tensor<3xf32>"
     " %4 = arith.divf %a, %b : tensor<3xf32>  %5 = arith.remf %a, %b : tensor<3xf32>"
     " return %0, %1, %2, %3, %4, %5"
     "   : tensor<3xf32>, tensor<3xf32>, tensor<3xi1>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32> "
     "}",
     "nan -5 2  1 3 0", "nan 3 2  1 3 2  1 1 0  nan -125 1  nan -1.66666667 inf  nan -2 nan"},
    {"func.func @f(%a: tensor<2xi8>, %b: tensor<2xi8>) -> (tensor<2xi8>, tensor<2xi8>,"
     "   tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xf32>, tensor<2xi1>) {"
     " %0, %1 = arith.mului_extended %a, %b : tensor<2xi8>"
     " %2 = arith.floordivsi %a, %b : tensor<2xi8>  %3 = arith.divui %a, %b : tensor<2xi8>"
     " %4 = arith.shrui %a, %b : tensor<2xi8>  %5 = math.ctlz %a : tensor<2xi8>"
     " %6 = arith.uitofp %a : tensor<2xi8> to tensor<2xf32>"
     " %7 = arith.cmpi ugt, %a, %b : tensor<2xi8>"
     " return %0, %1, %2, %3, %4, %5, %6, %7 : tensor<2xi8>, tensor<2xi8>, tensor<2xi8>,"
     "   tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xf32>, tensor<2xi1> }",
     "-7 100  2 3", "-14 44  1 1  -4 33  124 33  62 12  0 1  249 100  1 1"},
    {"func.func @f(%a: tensor<2xf16>) -> tensor<2xi16> {"
     " %0 = arith.bitcast %a : tensor<2xf16> to tensor<2xi16>  return %0 : tensor<2xi16> }",
     "1 -5.9604645e-8", "15360 -32767"},

    // Reductions.
    {"func.func @f(%x: tensor<2x3xf32>) -> (tensor<3xf32>, tensor<1x3xf32>, tensor<2xf32>, "
     "tensor<2xf32>) {"
     " %s, %p = norm.reduce sum(%x), product(%x) axes [0]"
     "   : (tensor<2x3xf32>, tensor<2x3xf32>) -> (tensor<3xf32>, tensor<1x3xf32>)"
     " %a, %m = norm.reduce mean(%x), min(%x) axes [1]"
     "   : (tensor<2x3xf32>, tensor<2x3xf32>) -> (tensor<2xf32>, tensor<2xf32>)"
     " return %s, %p, %a, %m : tensor<3xf32>, tensor<1x3xf32>, tensor<2xf32>, tensor<2xf32> }",
     "1 2 6 -4 5 nan", "-3 7 nan  -4 10 nan  3 nan  1 nan"},
    {"func.func @f(%x: tensor<0x2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {"
     " %s, %m = norm.reduce sum(%x), max(%x) axes [0]"
     "   : (tensor<0x2xf32>, tensor<0x2xf32>) -> (tensor<2xf32>, tensor<2xf32>)"
     " return %s, %m : tensor<2xf32>, tensor<2xf32> }",
     "", "0 0 -inf -inf"},

    // Views.
    {"func.func @f(%x: tensor<2x3xi32>) -> tensor<2x3xi32> {"
     " %t = norm.transpose %x permutation [1, 0] : tensor<2x3xi32> -> tensor<3x2xi32>"
     " %c = tensor.collapse_shape %t [[0, 1]] : tensor<3x2xi32> into tensor<6xi32>"
     " %e = tensor.expand_shape %c [[0, 1]] output_shape [2, 3] : tensor<6xi32> into "
     "tensor<2x3xi32>"
     " return %e : tensor<2x3xi32> }",
     "1 2 3 4 5 6", "1 4 2 5 3 6"},
    {"func.func @f(%x: tensor<2x5xi32>, %at: index) -> tensor<2x7xi32> {"
     " %s = tensor.extract_slice %x[1, %at] [1, 2] [1, 2] : tensor<2x5xi32> to tensor<2xi32>"
     " %i = tensor.insert_slice %s into %x[0, 0] [1, 2] [1, 3] : tensor<2xi32> into tensor<2x5xi32>"
     " %n = norm.iota 0 : tensor<2x2xi32>"
     " %c = tensor.concat dim(1) %i, %n : (tensor<2x5xi32>, tensor<2x2xi32>) -> tensor<2x7xi32>"
     " return %c : tensor<2x7xi32> }",
     "1 2 3 4 5 6 7 8 9 10  2", "8 2 3 10 5 0 0 6 7 8 9 10 1 1"},
    {"func.func @f() -> (tensor<2x2xbf16>, tensor<3xi1>) {"
     " %c = arith.constant dense_resource<w> : tensor<2xbf16>"
     " %m = arith.constant dense<[true, false, true]> : tensor<3xi1>"
     " %b = norm.broadcast %c dims [0] : tensor<2xbf16> -> tensor<2x2xbf16>"
     " return %b, %m : tensor<2x2xbf16>, tensor<3xi1> }"
     "{-# dialect_resources: { builtin: { w: \"0x02000000803F00C0\" } } #-}",
     "", "1 1 -2 -2  1 0 1"},

    {"func.func @f(%x: tensor<2xf32>, %s: tensor<f32>) -> tensor<f32> {"
     " %d = linalg.reduce ins(%x : tensor<2xf32>) outs(%s : tensor<f32>) dimensions = [0]"
     "   (%v: f32, %t: f32) { %0 = math.fma %v, %v, %t : f32  %1 = arith.subf %0, %v : f32"
     "     linalg.yield %1 : f32 }"
     " return %d : tensor<f32> }",
     "3 4  100", "118"},

    {"func.func @f(%x: tensor<1x2xf32>, %o: tensor<2x2xf32>) -> tensor<2x2xf32> {"
     " %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index"
     " %y = linalg.map outs(%o : tensor<2x2xf32>) (%old: f32) {"
     "   %i = linalg.index 0 : index  %j = linalg.index 1 : index"
     "   %n = tensor.dim %x, %c0 : tensor<1x2xf32>  %one = arith.cmpi eq, %n, %c1 : index"
     "   %row = arith.select %one, %c0, %i : index"
     "   %v = tensor.extract %x[%row, %j] : tensor<1x2xf32>  linalg.yield %v : f32 }"
     " return %y : tensor<2x2xf32> }",
     "5 6  0 0 0 0", "5 6 5 6"},

    // linalg. The maximum's unused index is beyond the reference, and does no harm.
    {"func.func @f(%x: tensor<2x3xf32>, %s: tensor<3x1xf32>, %k: tensor<3x1xindex>) -> "
     "tensor<3x1xf32> {"
     " %m:2 = linalg.generic {iterator_types = [\"parallel\", \"reduction\"], indexing_maps = ["
     "   affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, 0)>, affine_map<(i, j) -> (i, 0)>]}"
     "   ins(%x : tensor<2x3xf32>) outs(%s, %k : tensor<3x1xf32>, tensor<3x1xindex>) {"
     " ^bb0(%v: f32, %top: f32, %at: index):"
     "   %j = linalg.index 1 : index  %more = arith.cmpf ogt, %v, %top : f32"
     "   %0 = arith.select %more, %v, %top : f32  %1 = arith.select %more, %j, %at : index"
     "   linalg.yield %0, %1 : f32, index } -> (tensor<3x1xf32>, tensor<3x1xindex>)"
     " return %m#0 : tensor<3x1xf32> }",
     "1 5 2 4 3 0  0 0 9  0 0 0", "4 5 9"},
    {"func.func @f(%x: tensor<2x2xf32>, %c: f32) -> (tensor<2x2xf32>, tensor<2x2xf32>) {"
     " %e = tensor.empty() : tensor<2xf32>  %o = tensor.empty() : tensor<2x2xf32>"
     " %z = linalg.fill ins(%c : f32) outs(%e : tensor<2xf32>) -> tensor<2xf32>"
     " %s = linalg.reduce { arith.addf } ins(%x : tensor<2x2xf32>) outs(%z : tensor<2xf32>) "
     "dimensions = [1]"
     " %b = linalg.broadcast ins(%s : tensor<2xf32>) outs(%o : tensor<2x2xf32>) dimensions = [1]"
     " %t = linalg.transpose ins(%x : tensor<2x2xf32>) outs(%o : tensor<2x2xf32>) permutation = "
     "[1, 0]"
     " %d = linalg.map { arith.subf } ins(%b, %t : tensor<2x2xf32>, tensor<2x2xf32>) outs(%o : "
     "tensor<2x2xf32>)"
     " %y = linalg.softmax dimension(0) ins(%x : tensor<2x2xf32>) outs(%o : tensor<2x2xf32>) -> "
     "tensor<2x2xf32>"
     " return %d, %y : tensor<2x2xf32>, tensor<2x2xf32> }",
     "1 2 1 4  100", "102 102 103 101  0.5 0.11920292 0.5 0.88079708"},
};

// Each code's value follows from its fields, and what lies halfway between two goes to the even
// one.
static void testFormat(NormElementType element) {
  const Format *format = formatOf(element);
  double previous = 0;
  for (uint64_t code = 1; previous < format->largest; code++) {
    int exponent = (int)(code >> format->mantissaBits);
    double fraction = (double)(code % (1U << format->mantissaBits)) * format->step;
    double value = ldexp(fraction + (exponent > 0), (exponent ? exponent : 1) - format->bias);
    uint64_t sign = UINT64_C(1) << (format->bits - 1);
    EXPECTF(formatDecode(element, code | sign) == -value, "%g", value);
    EXPECTF(formatEncode(element, -value) == (code | sign), "%g", value);
    double tie = (previous + value) / 2;
    EXPECTF(formatRound(element, tie) == (code % 2 ? previous : value), "%g", tie);
    EXPECTF(formatRound(element, nextafter(tie, INFINITY)) == value, "%g", tie);
    previous = value;
  }
  EXPECTF(isnan(formatDecode(element, formatEncode(element, NAN))), "type %d", element);
}

int main(void) {
  MlirContext context = createContext();
  for (size_t i = 0; i < COUNT_OF(examples); i++)
    testExample(context, examples[i]);
  testRefusal(context,
              "func.func @f(%x: tensor<4xf32>, %n: index) -> tensor<4xf32> {\n"
              "  %e = tensor.empty(%n) : tensor<?xf32>\n"
              "  %c = tensor.cast %e : tensor<?xf32> to tensor<4xf32>\n"
              "  %y = arith.addf %x, %c : tensor<4xf32>  return %y : tensor<4xf32> }",
              ":3:8: tensor.cast: the tensor does not have the shape");
  for (NormElementType element = NORM_F16; element <= NORM_F8E5M2; element++)
    testFormat(element);
  mlirContextDestroy(context);
  return 0;
}
