// The bounds must pass right kernels, whatever their order of work, and fail slightly wrong ones.
#include "test/check/reference/reference_harness.h"

enum { ROWS = 48, WIDTH = 4099 };

typedef enum Fault { NO_FAULT, DROPS_AN_ELEMENT, SKIPS_EPS, SKIPS_A_ROUNDING } Fault;

static float toBf16(float value) {
  return (float)formatRound(NORM_BF16, value);
}

// Llama's rms_norm, with `threads` runs of additions.
static void runKernel(Case *c, int threads, Fault fault) {
  for (int64_t row = 0; row < ROWS; row++) {
    float partials[WIDTH] = {0}, sum = 0;
    for (int i = 0; i < WIDTH - (fault == DROPS_AN_ELEMENT); i++) {
      float x = (float)getElement(&c->arguments[0], row * WIDTH + i);
      partials[i % threads] = fmaf(x, x, partials[i % threads]);
    }
    for (int i = 0; i < threads; i++)
      sum += partials[i];
    float rstd = 1 / sqrtf(sum * (1.0F / WIDTH) + (fault == SKIPS_EPS ? 0 : 1e-5F));
    for (int i = 0; i < WIDTH; i++) {
      float n = (float)getElement(&c->arguments[0], row * WIDTH + i) * rstd;
      n = fault == SKIPS_A_ROUNDING ? n : toBf16(n);
      setElement(&c->arguments[2], row * WIDTH + i, n * (float)getElement(&c->arguments[1], i));
    }
  }
}

static Case *openLlamaNorm(MlirContext context) {
  Case *c = caseOpen(context, "!x = tensor<48x4099xbf16>\n"
                              "func.func @f(%x: !x, %w: tensor<4099xbf16>) -> !x {"
                              " %n = norm.rms_norm %x eps(1.0e-5) : !x -> !x"
                              " %b = norm.broadcast %w : tensor<4099xbf16> -> !x"
                              " %y = arith.mulf %n, %b : !x  return %y : !x }");
  caseFill(c, 7);
  return c;
}

static void testKernels(Case *c) {
  for (int threads = 8; threads <= 512; threads *= 4) {
    runKernel(c, threads, NO_FAULT);
    ReferenceReport report = caseCheck(c);
    EXPECTF(referenceReportPassed(&report) && report.undecided == 0, "%d threads", threads);
  }
  for (Fault fault = DROPS_AN_ELEMENT; fault <= SKIPS_A_ROUNDING; fault++) {
    runKernel(c, 128, fault);
    EXPECTF(caseCheck(c).wrong > 100, "fault %d", fault);
  }
}

static void testOneWrongElement(Case *c) {
  runKernel(c, 128, NO_FAULT);
  uint16_t *y = c->arguments[2].data;
  y[47 * WIDTH + 4098] += 2;
  ReferenceReport report = caseCheck(c);
  char text[2048];
  referenceReportFormat(&report, (const char *[]){"y"}, text, sizeof text);
  EXPECTF(strstr(text, "1 of 196752 elements is wrong\n  y[47, 4098]: got "), "%s", text);
  y[47 * WIDTH + 4098] -= 2;

  for (int64_t i = 0; i < (int64_t)ROWS * WIDTH; i += 997)
    y[i] += 3;
  for (c->call.threads = 1; c->call.threads <= 3; c->call.threads++) {
    report = caseCheck(c);
    EXPECTF(report.wrong == ROWS * WIDTH / 997 + 1, "%d wrong", (int)report.wrong);
    for (int64_t i = 0; i < ReferenceMaxMismatches; i++)
      EXPECTF(report.mismatches[i].index[0] * WIDTH + report.mismatches[i].index[1] == 997 * i,
              "mismatch %d", (int)i);
  }
}

static bool passesWith(Case *c, double input, double result) {
  setElement(&c->arguments[0], 0, input);
  setElement(&c->arguments[c->call.inputCount], 0, result);
  ReferenceReport report = caseCheck(c);
  return referenceReportPassed(&report);
}

static bool compares(const Case *c, double expected, double tolerance) {
  NormArgument values = {NORM_F64, 1, .data = &expected, .sizes = {1}, .strides = {1}};
  ReferenceReport report = {0};
  EXPECT_OK(referenceCompare(&c->call, 0, &values, tolerance, &report));
  return referenceReportPassed(&report);
}

// exp(0) may be a little more or less than 1, so the comparison may go either way.
static void testUndecidedSelect(MlirContext context) {
  Case *c =
      caseOpen(context, "!x = tensor<1xf32>\nfunc.func @f(%x: !x) -> !x {"
                        " %one = arith.constant dense<1.0> : !x  %e = math.exp %x : !x"
                        " %more = arith.cmpf ogt, %e, %one : !x"
                        " %y = arith.select %more, %one, %x : tensor<1xi1>, !x  return %y : !x }");
  EXPECTF(passesWith(c, 0, 0) && passesWith(c, 0, 1) && !passesWith(c, 0, 1.5), "undecided");
  EXPECTF(passesWith(c, 0.001, 1) && !passesWith(c, 0.001, 0.001), "decided");
  EXPECTF(!passesWith(c, 2, NAN) && !passesWith(c, NAN, 1), "NaN matches only NaN");
  EXPECTF(!passesWith(c, NAN, NAN), "a reference that is all NaN checks nothing");
  caseClose(c);
}

// (1 + 2^-12)^2 - 1 has a last term of 2^-24 only if the product is not rounded.
static void testContraction(MlirContext context) {
  Case *c = caseOpen(context, "!x = tensor<1xf32>\nfunc.func @f(%x: !x) -> !x {"
                              " %one = arith.constant dense<1.0> : !x  %p = arith.mulf %x, %x : !x"
                              " %y = arith.subf %p, %one : !x  return %y : !x }");
  EXPECTF(passesWith(c, 1 + 0x1p-12, 0x1p-11) && passesWith(c, 1 + 0x1p-12, 0x1p-11 + 0x1p-24),
          "either");
  EXPECTF(!passesWith(c, 1 + 0x1p-12, 0x1p-11 + 0x1p-23), "neither");
  EXPECTF(passesWith(c, 2, 3) && compares(c, 3.0000005, -1) && !compares(c, 3.00001, -1),
          "expected values have errors of their own");
  EXPECTF(passesWith(c, 1e30, INFINITY) && !passesWith(c, 1e30, 3e38), "overflow");
  caseClose(c);
}

static void testExpectations(MlirContext context) {
  Case *c =
      caseOpen(context, "!x = tensor<1xbf16>\n"
                        "func.func @f(%x: !x) -> !x { %y = math.exp %x : !x  return %y : !x }");
  EXPECTF(passesWith(c, 1, 2.71875), "e");
  EXPECTF(compares(c, 2.7182818, -1) && !compares(c, 2.734375, -1), "the reference's bounds");
  EXPECTF(compares(c, 2.8, 0.05) && !compares(c, 2.8, 0.01) && !compares(c, NAN, 1), "a tolerance");
  c->call.function = noOp;
  EXPECTF(compares(c, 2.75, -1) && !compares(c, 2.765625, -1), "two steps");
  caseClose(c);
}

// Few long rows, and many short ones summed into one: both are cut along the reduced axis.
static void testLongSums(MlirContext context) {
  Case *c = caseOpen(context, "!x = tensor<3x100003x2xi32>\n"
                              "func.func @f(%x: !x) -> (tensor<3xi32>, tensor<2xi32>) {"
                              " %r = norm.reduce sum(%x) axes [1, 2] : (!x) -> tensor<3xi32>"
                              " %c = norm.reduce sum(%x) axes [0, 1] : (!x) -> tensor<2xi32>"
                              " return %r, %c : tensor<3xi32>, tensor<2xi32> }");
  caseFill(c, 1);
  const int32_t *x = c->arguments[0].data;
  int32_t *rows = c->arguments[1].data, *columns = c->arguments[2].data;
  for (int64_t i = 0; i < countOf(&c->arguments[0]); i++) {
    rows[i / 200006] += x[i];
    columns[i % 2] += x[i];
  }
  EXPECTF(caseCheck(c).wrong == 0, "sums");
  columns[1]++;
  EXPECTF(caseCheck(c).wrong == 1, "integers are exact");
  caseClose(c);
}

int main(void) {
  MlirContext context = createContext();
  Case *c = openLlamaNorm(context);
  testKernels(c);
  testOneWrongElement(c);
  caseClose(c);
  testUndecidedSelect(context);
  testContraction(context);
  testExpectations(context);
  testLongSums(context);
  mlirContextDestroy(context);
  return 0;
}
