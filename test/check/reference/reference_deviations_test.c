// A variance that is gathered with its mean must pass, and one that cancels must not.
#include "test/check/reference/reference_harness.h"

enum { ROWS = 200, WIDTH = 480 };

typedef struct State {
  float count, sum, squares;
} State;

// An ulp off, as a product with an approximate reciprocal may be.
static float centreOf(State state) {
  return nextafterf(state.sum / state.count, INFINITY);
}

static float movedSquares(State state, float centre) {
  float distance = state.count > 0 ? centreOf(state) - centre : 0;
  return state.squares + distance * state.count * distance;
}

// Each thread takes in its elements one by one, and then the threads merge at once.
static float mergedSquares(const float *x, int width, int threads) {
  State states[WIDTH] = {0}, all = {0};
  for (int i = 0; i < width; i++) {
    State *own = &states[i % threads], next = {own->count + 1, own->sum + x[i], 0};
    float centre = centreOf(next);
    next.squares = movedSquares(*own, centre) + (x[i] - centre) * (x[i] - centre);
    *own = next;
  }
  for (int i = 0; i < threads; i++)
    all = (State){all.count + states[i].count, all.sum + states[i].sum, 0};
  for (int i = 0; i < threads; i++)
    all.squares += movedSquares(states[i], centreOf(all));
  return all.squares;
}

static float cancellingSquares(const float *x, int width) {
  float sum = 0, squares = 0;
  for (int i = 0; i < width; i++) {
    sum += x[i];
    squares += x[i] * x[i];
  }
  return squares - sum * sum / (float)width;
}

// The sum of (x - sum(x) / divisor)^2, where the squares pass through the type `through`.
static Case *openSquares(MlirContext context, int width, int divisor, const char *through) {
  char text[1024];
  (void)snprintf(text, sizeof text,
                 "!x = tensor<%dx%dxf32>\n!t = tensor<%dx%dx%s>\n!r = tensor<%dx1xf32>\n"
                 "func.func @f(%%x: !x) -> !r { %%n = arith.constant dense<%d.0> : !r"
                 " %%s = norm.reduce sum(%%x) axes [1] : (!x) -> !r"
                 " %%m = arith.divf %%s, %%n : !r  %%b = norm.broadcast %%m : !r -> !x"
                 " %%d = arith.subf %%x, %%b : !x  %%q = arith.mulf %%d, %%d : !x %s"
                 " %%v = norm.reduce sum(%%%s) axes [1] : (!x) -> !r  return %%v : !r }",
                 ROWS, width, ROWS, width, through ? through : "f32", ROWS, divisor,
                 through ? "%t = arith.truncf %q : !x to !t %u = arith.extf %t : !t to !x" : "",
                 through ? "u" : "q");
  return caseOpen(context, text);
}

// The rows lie about 1000 from zero, and their spread falls from 1000 to nothing.
static void testFarFromZero(MlirContext context, int width, int threads) {
  Case *c = openSquares(context, width, width, NULL);
  float *x = c->arguments[0].data, *results = c->arguments[1].data;
  for (int row = 0; row < ROWS; row++) {
    float *own = x + (ptrdiff_t)row * width;
    for (int i = 0; i < width; i++)
      own[i] = (float)(1000 + 5.1 * row + 1000 * exp2(-row / 6.0) * sin(i * i + row));
    results[row] = mergedSquares(own, width, threads);
  }
  ReferenceReport report = caseCheck(c);
  EXPECTF(referenceReportPassed(&report) && report.undecided == 0, "%d of %d", threads, width);
  for (int row = 0; row < ROWS; row++)
    results[row] = cancellingSquares(x + (ptrdiff_t)row * width, width);
  EXPECTF(caseCheck(c).wrong > ROWS / 4, "E[x^2] - E[x]^2, over %d", width);
  caseClose(c);
}

// Whether the first row may give `result`. The others are zero.
static bool passes(Case *c, float first, float second, float result) {
  float *x = c->arguments[0].data;
  x[0] = first;
  x[1] = second;
  *(float *)c->arguments[1].data = result;
  return caseCheck(c).wrong == 0;
}

static void testOverflow(MlirContext context) {
  Case *c = openSquares(context, 4, 4, NULL);
  EXPECTF(passes(c, 3e38F, 3e38F, INFINITY) && passes(c, 3e38F, 3e38F, NAN), "the sum overflows");
  EXPECTF(passes(c, 1e30F, 1, INFINITY) && !passes(c, 1e30F, 1, NAN), "only the squares do");
  EXPECTF(passes(c, INFINITY, 1, NAN) && !passes(c, INFINITY, 1, INFINITY), "an infinite element");
  caseClose(c);
  Case *others[] = {openSquares(context, 4, 3, NULL), openSquares(context, 4, 4, "bf16")};
  for (size_t i = 0; i < COUNT_OF(others); i++) {
    EXPECTF(passes(others[i], 3e38F, 3e38F, INFINITY) && !passes(others[i], 3e38F, 3e38F, NAN),
            "another divisor or a cast leaves the bound as written: %zu", i);
    caseClose(others[i]);
  }
}

int main(void) {
  MlirContext context = createContext();
  testFarFromZero(context, 3, 1);
  testFarFromZero(context, 6, 2);
  testFarFromZero(context, WIDTH, 16);
  testFarFromZero(context, WIDTH, 32);
  testOverflow(context);
  mlirContextDestroy(context);
  return 0;
}
