// Seeded inputs: valid for their uses, and the same however they are laid out.
#include "test/check/reference/reference_harness.h"

static void testSavedStatistics(MlirContext context) {
  Case *c = caseOpen(context, "!x = tensor<16x512xf32>\n!s = tensor<16xf32>\n"
                              "func.func @f(%dy: !x, %x: !x, %m: !s, %r: !s) -> !x {"
                              " %dx = norm.layer_norm_backward %dy, %x mean(%m : !s) rstd(%r : !s)"
                              "   : !x, !x -> dx(!x)  return %dx : !x }");
  caseFill(c, 3);
  double least = INFINITY, most = 0;
  for (int64_t row = 0; row < 16; row++) {
    double mean = 0, variance = 0;
    for (int64_t i = 0; i < 512; i++)
      mean += getElement(&c->arguments[1], row * 512 + i) / 512;
    for (int64_t i = 0; i < 512; i++)
      variance += pow(getElement(&c->arguments[1], row * 512 + i) - mean, 2) / 512;
    double rstd = 1 / sqrt(variance + 1e-5);
    EXPECTF(fabs(getElement(&c->arguments[2], row) - mean) * rstd < 1e-5, "row %d", (int)row);
    EXPECTF(fabs(getElement(&c->arguments[3], row) / rstd - 1) < 1e-5, "row %d", (int)row);
    least = fmin(least, variance);
    most = fmax(most, variance);
  }
  EXPECTF(least < 1e-3 && most > 1, "rows differ in scale: %g to %g", least, most);
  caseClose(c);
}

static void testDomains(MlirContext context) {
  Case *c = caseOpen(
      context,
      "!x = tensor<9x100xf16>\n"
      "func.func @f(%x: !x, %eps: f32, %a: !x, %b: !x, %c: !x, %label: tensor<9xi32>) -> !x {"
      " %n = norm.rms_norm %x eps(%eps : f32) : !x -> !x"
      " %0 = math.log %a : !x  %1 = math.exp %b : !x  %2 = math.asin %c : !x"
      " %3 = math.fma %0, %1, %2 : !x"
      " %column = norm.iota 1 : tensor<9x100xi32>"
      " %l = norm.broadcast %label dims [0] : tensor<9xi32> -> tensor<9x100xi32>"
      " %hit = arith.cmpi eq, %column, %l : tensor<9x100xi32>"
      " %y = arith.select %hit, %n, %3 : tensor<9x100xi1>, !x  return %y : !x }");
  for (uint64_t seed = 0; seed < 20; seed++) {
    caseFill(c, seed);
    EXPECT_OK(referenceEvaluate(&c->call));
    EXPECTF(c->arguments[1].real > 1e-6 && c->arguments[1].real < 1e-4, "%g", c->arguments[1].real);
    for (int64_t i = 0; i < 9; i++)
      EXPECTF(getElement(&c->arguments[5], i) >= 0 && getElement(&c->arguments[5], i) < 100,
              "label");
    for (int64_t i = 0; i < 900; i++)
      EXPECTF(isfinite(getElement(&c->arguments[6], i)), "seed %d, element %d", (int)seed, (int)i);
  }
  caseClose(c);
}

static void testLayouts(void) {
  enum { ROWS = 300, COLUMNS = 700 };
  static uint16_t packed[ROWS][COLUMNS], transposed[COLUMNS][ROWS + 1], reseeded[ROWS][COLUMNS];
  NormArgument a = {NORM_BF16, 2, .data = packed, .sizes = {ROWS, COLUMNS},
                    .strides = {COLUMNS, 1}};
  NormArgument b = {NORM_BF16, 2, .data = transposed, .sizes = {ROWS, COLUMNS},
                    .strides = {1, ROWS + 1}};
  EXPECT_OK(referenceFill(noOp, &a, 1, NULL, 5, 1));
  EXPECT_OK(referenceFill(noOp, &b, 1, NULL, 5, 3));
  a.data = reseeded;
  EXPECT_OK(referenceFill(noOp, &a, 1, NULL, 6, 1));
  for (int column = 0; column < COLUMNS; column++) {
    for (int row = 0; row < ROWS; row++)
      EXPECTF(packed[row][column] == transposed[column][row], "[%d, %d]", row, column);
    EXPECTF(transposed[column][ROWS] == 0, "the padding is left alone");
  }
  EXPECTF(memcmp(packed, reseeded, sizeof packed) != 0, "the seed matters");
  EXPECT_OK(referenceConvert(&a, &b, 0));
  EXPECTF(memcmp(packed, reseeded, sizeof packed) == 0, "a copy between layouts");
}

int main(void) {
  MlirContext context = createContext();
  testSavedStatistics(context);
  testDomains(context);
  testLayouts();
  mlirContextDestroy(context);
  return 0;
}
