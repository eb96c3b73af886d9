// Where a kernel has a choice, each allowed one passes and the others fail. So do kernels with the
// faults that scans, combiners and loops are known for. Seeded indices are valid and spread.
#include "test/check/reference/reference_examples.h"

static void setAll(NormArgument *argument, const char *numbers) {
  for (int64_t i = 0; i < countOf(argument); i++)
    setElement(argument, i, nextNumber(&numbers));
}

static void expectResult(Case *c, const char *numbers, bool passes) {
  setAll(&c->arguments[c->call.argumentCount - 1], numbers);
  ReferenceReport report = caseCheck(c);
  EXPECTF(report.undecided == 0 && (report.wrong == 0) == passes, "%s", numbers);
}

static void testEqualIndices(MlirContext context) {
  Case *c = caseOpen(
      context,
      "!t = tensor<2x2xf32> func.func @f(%d: !t, %i: tensor<2xi32>, %v: !t) -> !t {"
      " %y = norm.scatter %v into %d[%i] axes [0] : !t into !t, tensor<2xi32>  return %y : !t }");
  setAll(&c->arguments[0], "1 2 3 4");
  setAll(&c->arguments[1], "1 1");
  setAll(&c->arguments[2], "0 10 6 20");
  expectResult(c, "1 2 0 10", true);
  expectResult(c, "1 2 6 10", true);
  expectResult(c, "1 2 3 10", false); // The old value, which lies between the two new ones.
  expectResult(c, "1 2 10 6", false);
  expectResult(c, "0 10 6 20", false);
  caseClose(c);
}

// A tuner's sample of a large cache would otherwise pass a kernel that writes nothing.
static void testWindowFollowsScatter(MlirContext context) {
  Case *c = caseOpen(
      context,
      "!t = tensor<999x4xf32> func.func @f(%d: !t, %i: tensor<1xi32>, %v: tensor<1x4xf32>) -> !t {"
      " %y = norm.scatter %v into %d[%i] axes [0] : tensor<1x4xf32> into !t, tensor<1xi32> return "
      "%y : !t }");
  setAll(&c->arguments[1], "700");
  setAll(&c->arguments[2], "1 2 3 4");
  Interval bounds[8];
  ReferenceWindow window = {.sizes = {2, 4}, .bounds = bounds, .followsScatter = true};
  EXPECT_OK(referenceSample(&c->call, &window, 1));
  NormArgument untouched = c->arguments[3];
  untouched.sizes[0] = 2;
  ReferenceReport report = {0};
  EXPECT_OK(referenceCheckWindow(&window, &untouched, &report));
  EXPECT(report.wrong == 4 && report.mismatches[0].index[0] == 700);
  caseClose(c);
}

static Case *openTopThree(MlirContext context, const char *ranked) {
  char text[512];
  (void)snprintf(text, sizeof text,
                 "func.func @f(%%x: tensor<6xf32>) -> tensor<3xi32> {"
                 " %%p = norm.softmax %%x : tensor<6xf32> -> tensor<6xf32>"
                 " %%v, %%i = norm.top_k %s : tensor<6xf32> -> tensor<3xf32>, tensor<3xi32>"
                 " return %%i : tensor<3xi32> }",
                 ranked);
  Case *c = caseOpen(context, text);
  setAll(&c->arguments[0], "1 0.9999 3 0 1.0000001 1");
  return c;
}

static void testNearTies(MlirContext context) {
  Case *c = openTopThree(context, "%p");
  expectResult(c, "2 4 0", true);
  expectResult(c, "2 5 0", true);
  expectResult(c, "2 4 1", false); // Between two allowed indices.
  expectResult(c, "2 4 4", false);
  expectResult(c, "4 2 0", false);
  expectResult(c, "2 4 6", false);
  EXPECT_OK(referenceEvaluate(&c->call));
  EXPECT(caseCheck(c).wrong == 0);
  caseClose(c);
  c = openTopThree(context, "%x");
  expectResult(c, "2 4 0", true);
  expectResult(c, "2 4 5", false);
  expectResult(c, "2 0 4", false);
  caseClose(c);
}

static void expectOutcome(const Case *c, bool passes, const char *what) {
  ReferenceReport report = caseCheck(c);
  EXPECTF(report.undecided == 0 && (report.wrong == 0) == passes, "%s", what);
}

// Tiles of 256, with a carry that may be kept in bf16 or miss one term.
static void runScan(Case *c, NormElementType carried, int missing) {
  float carry = 0, own = 0;
  for (int i = 0; i < countOf(&c->arguments[0]); i++) {
    own += i == missing ? 0 : (float)getElement(&c->arguments[0], i);
    setElement(&c->arguments[1], i, carry + own);
    if (i % 256 == 255) {
      carry = (float)formatRound(carried, carry + own);
      own = 0;
    }
  }
}

static void testScan(MlirContext context) {
  Case *c = caseOpen(context, "!t = tensor<8192xf32> func.func @f(%x: !t) -> !t {"
                              " %y = norm.scan sum(%x) axes [0] : !t -> !t  return %y : !t }");
  for (int i = 0; i < 8192; i++)
    setElement(&c->arguments[0], i, 1 + sin(i) / 2);
  runScan(c, NORM_F32, -1);
  expectOutcome(c, true, "a right scan");
  runScan(c, NORM_BF16, -1);
  expectOutcome(c, false, "a narrow carry");
  runScan(c, NORM_F32, 8000);
  expectOutcome(c, false, "a missing term");
  caseClose(c);
}

static void testCombiner(MlirContext context) {
  Case *c = caseOpen(context,
                     "func.func @f(%x: tensor<3001xf32>) -> tensor<f32> {"
                     " %s = norm.reduce combine(%x) identity [0.0 : f32] axes [0] : "
                     "(tensor<3001xf32>) -> tensor<f32> {"
                     " ^bb0(%a: f32, %b: f32): %c = arith.addf %a, %b : f32  norm.yield %c : f32 }"
                     " return %s : tensor<f32> }");
  float sum = 0;
  for (int i = 0; i < 3001; i++) {
    setElement(&c->arguments[0], i, 1 + sin(i) / 2);
    sum += (float)getElement(&c->arguments[0], i);
  }
  setElement(&c->arguments[1], 0, sum);
  expectOutcome(c, true, "a sum in another order");
  setElement(&c->arguments[1], 0, sum - 0.1);
  expectOutcome(c, false, "a part of a term missing");
  caseClose(c);
}

static void runSinkhorn(Case *c, int rounds, float error) {
  for (int first = 0; first < countOf(&c->arguments[0]); first += 16) {
    float m[16];
    for (int i = 0; i < 16; i++)
      m[i] = (float)getElement(&c->arguments[0], first + i);
    for (int turn = 0; turn < 2 * rounds; turn++)
      for (int line = 0, along = turn % 2 ? 4 : 1; line < 4; line++) {
        float *at = m + line * 4 / along, sum = 0;
        for (int i = 0; i < 4 * along; i += along)
          sum += at[i];
        for (int i = 0; i < 4 * along; i += along)
          at[i] /= sum;
      }
    for (int i = 0; i < 16; i++)
      setElement(&c->arguments[1], first + i, m[i] * (1 + error));
  }
}

static void testLoop(MlirContext context) {
  Case *c = caseOpen(
      context,
      "!m = tensor<200x4x4xf32> func.func @f(%x: !m) -> !m {"
      " %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %n = arith.constant 20 : "
      "index"
      " %y = scf.for %i = %c0 to %n step %c1 iter_args(%m = %x) -> !m {"
      "   %r = norm.reduce sum(%m) axes [2] : (!m) -> tensor<200x4x1xf32>"
      "   %rs = norm.broadcast %r : tensor<200x4x1xf32> -> !m  %a = arith.divf %m, %rs : !m"
      "   %s = norm.reduce sum(%a) axes [1] : (!m) -> tensor<200x1x4xf32>"
      "   %ss = norm.broadcast %s : tensor<200x1x4xf32> -> !m  %b = arith.divf %a, %ss : !m"
      "   scf.yield %b : !m }"
      " return %y : !m }");
  for (int i = 0; i < 3200; i++)
    setElement(&c->arguments[0], i, exp(4 * sin(i * i)));
  runSinkhorn(c, 20, 0);
  expectOutcome(c, true, "20 rounds");
  runSinkhorn(c, 19, 0);
  expectOutcome(c, false, "19 rounds");
  runSinkhorn(c, 20, 1e-4F);
  EXPECT(caseCheck(c).wrong > 3000);
  caseClose(c);
}

// `steps` makes %page and %row of %slot, for 10 pages of 8 rows.
static void testSeededSlots(MlirContext context, const char *steps, int first, int end) {
  char text[1024];
  (void)snprintf(
      text, sizeof text,
      "!i = tensor<60xi64> !c = tensor<10x8xf32> func.func @f(%%s: tensor<60xi32>, %%c: !c, %%v: "
      "tensor<60xf32>) -> !c {"
      " %%slot = arith.extsi %%s : tensor<60xi32> to !i  %%zero = arith.constant dense<0> : !i"
      " %%one = arith.constant dense<1> : !i  %%eight = arith.constant dense<8> : !i  %s"
      " %%y = norm.scatter %%v into %%c[%%page, %%row] axes [0, 1] : tensor<60xf32> into !c, !i, !i"
      " return %%y : !c }",
      steps);
  Case *c = caseOpen(context, text);
  caseFill(c, 3);
  EXPECT_OK(referenceEvaluate(&c->call));
  bool isTaken[128] = {0};
  int distinct = 0, largest = 0;
  for (int i = 0; i < 60; i++) {
    int slot = (int)getElement(&c->arguments[0], i);
    EXPECTF(slot >= first && slot < end, "%d in %s", slot, steps);
    distinct += !isTaken[slot];
    isTaken[slot] = true;
    largest = slot > largest ? slot : largest;
  }
  EXPECTF(distinct == (end - first < 60 ? end - first : 60) && largest > end - 8, "%s", steps);
  caseClose(c);
}

int main(void) {
  MlirContext context = createContext();
  testEqualIndices(context);
  testWindowFollowsScatter(context);
  testNearTies(context);
  testScan(context);
  testCombiner(context);
  testLoop(context);
  testSeededSlots(context,
                  "%page = arith.divsi %slot, %eight : !i  %row = arith.remsi %slot, %eight : !i",
                  0, 80);
  testSeededSlots(context,
                  "%less = arith.subi %slot, %one : !i  %page = arith.floordivsi %less, %eight : !i"
                  " %start = arith.muli %page, %eight : !i  %row = arith.subi %less, %start : !i",
                  1, 81);
  testSeededSlots(
      context,
      "%back = arith.addi %slot, %eight : !i  %wraps = arith.cmpi slt, %slot, %zero : !i"
      " %row = arith.select %wraps, %back, %slot : tensor<60xi1>, !i  %page = arith.addi %slot, "
      "%slot : !i",
      0, 5);
  mlirContextDestroy(context);
  return 0;
}
