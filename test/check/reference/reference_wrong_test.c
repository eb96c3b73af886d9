// Kernels with the faults that norms are known for must fail the check, on rows of any size.
#include "test/check/reference/reference_harness.h"

enum { WIDTH = 70001 };

typedef enum Fault {
  NO_FAULT,
  DROPS_THE_BIAS,
  DOES_NOT_CENTRE,
  DOES_NOT_NORMALIZE,
  GIVES_THE_BIAS,
  ZEROES_SMALL_ENTRIES,
  MISSES_THE_MEAN,
} Fault;

static const double BIAS = 0x1p-10;

static void runKernel(Case *c, Fault fault) {
  long double sum = 0, squares = 0;
  for (int i = 0; i < WIDTH; i++)
    sum += getElement(&c->arguments[0], i) - (long double)getElement(&c->arguments[0], 0);
  long double mean = fault == DOES_NOT_CENTRE ? 0 : getElement(&c->arguments[0], 0) + sum / WIDTH;
  for (int i = 0; i < WIDTH; i++)
    squares += powl(getElement(&c->arguments[0], i) - mean, 2);
  long double rstd = fault == DOES_NOT_NORMALIZE ? 1 : 1 / sqrtl(squares / WIDTH + 0x1p-140);
  mean *= fault == MISSES_THE_MEAN ? 1 + 0x1p-23 : 1;
  for (int i = 0; i < WIDTH; i++) {
    double y = (double)((getElement(&c->arguments[0], i) - mean) * rstd);
    bool isLost = fault == GIVES_THE_BIAS || (fault == ZEROES_SMALL_ENTRIES && fabs(y) < 0.01);
    setElement(&c->arguments[2], i, (isLost ? 0 : y) + (fault == DROPS_THE_BIAS ? 0 : BIAS));
  }
}

static Case *openLayerNorm(MlirContext context, const char *type, double offset, double spread) {
  char text[512];
  (void)snprintf(text, sizeof text,
                 "!x = tensor<1x%dx%s> func.func @f(%%x: !x, %%b: tensor<1xf32>) -> !x {"
                 " %%y = norm.layer_norm %%x bias(%%b : tensor<1xf32>) eps(%.17e) : !x -> !x"
                 " return %%y : !x }",
                 WIDTH, type, 0x1p-140);
  Case *c = caseOpen(context, text);
  for (int i = 0; i < WIDTH; i++)
    setElement(&c->arguments[0], i, offset + spread * sin(i));
  setElement(&c->arguments[1], 0, BIAS);
  return c;
}

static void expectOutcome(Case *c, Fault fault, double size) {
  runKernel(c, fault);
  ReferenceReport report = caseCheck(c);
  EXPECTF(report.undecided == 0 && (report.wrong == 0) == (fault == NO_FAULT), "fault %d at %g",
          fault, size);
}

static void testRowsOfAnySize(MlirContext context, const char *type, double size) {
  Case *c = openLayerNorm(context, type, size / 4, size / 2);
  for (Fault fault = NO_FAULT; fault <= ZEROES_SMALL_ENTRIES; fault++)
    expectOutcome(c, fault, size);
  caseClose(c);
}

static void testRowsFarFromZero(MlirContext context, const char *type, double size, double spread) {
  Case *c = openLayerNorm(context, type, size, spread);
  expectOutcome(c, NO_FAULT, size);
  expectOutcome(c, MISSES_THE_MEAN, size);
  caseClose(c);
}

int main(void) {
  MlirContext context = createContext();
  testRowsOfAnySize(context, "f32", 1e-20);
  testRowsOfAnySize(context, "f32", 1);
  testRowsOfAnySize(context, "f32", 3e38);
  testRowsOfAnySize(context, "bf16", 1e18);
  testRowsOfAnySize(context, "f64", 1e300);
  testRowsFarFromZero(context, "bf16", 29952, 0);
  testRowsFarFromZero(context, "f32", 1e30, 0);
  testRowsFarFromZero(context, "f32", 1e6, 10);
  testRowsFarFromZero(context, "f64", 1e300, 0);
  mlirContextDestroy(context);
  return 0;
}
