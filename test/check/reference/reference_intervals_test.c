// Soundness of the interval operators: what any points of the operands give lies in the result.
#include "lib/check/reference/operators.h"
#include "test/check/reference/reference_harness.h"

enum { TRIALS = 4000 };

static uint64_t draw(uint64_t *state, uint64_t count) {
  *state = *state * UINT64_C(6364136223846793005) + 1;
  return (*state >> 33) % count;
}

// An interval, and a point in it.
typedef struct Sample {
  Interval whole;
  Interval point;
} Sample;

static Sample drawReals(uint64_t *state) {
  static const double ladder[] = {-INFINITY, -1e30, -7,  -3.1416, -3,     -2,   -1,      -0.5,
                                  -0.0,      0.0,   0.5, 1,       1.5707, 1.58, 2,       2.00001,
                                  2.00002,   3,     4.7, 4.72,    9,      800,  INFINITY};
  if (draw(state, 30) == 0)
    return (Sample){intervalOfReals(NAN, NAN), intervalOfReals(NAN, NAN)};
  uint64_t span = draw(state, 5), low = draw(state, COUNT_OF(ladder) - span);
  double point = ladder[low + draw(state, span + 1)];
  return (Sample){intervalOfReals(ladder[low], ladder[low + span]), intervalOfReals(point, point)};
}

static Sample drawIntegers(uint64_t *state) {
  uint64_t span = draw(state, 3) ? draw(state, 9) : draw(state, 100);
  int64_t low =
      draw(state, 2) ? (int64_t)draw(state, 256 - span) - 128 : (int64_t)draw(state, 9) - 3;
  int64_t point = low + (int64_t)draw(state, span + 1);
  return (Sample){intervalOfIntegers(low, low + (int64_t)span), intervalOfIntegers(point, point)};
}

static Interval apply(const Operator *op, Interval a, Interval b) {
  bool unary = op->code <= OP_SQUARE || (op->code >= OP_EXP && op->code <= OP_TAN) ||
               (op->code >= OP_INT_ABS && op->code != OP_COMPARE);
  Interval result = {0};
  Strip first = {&a.low, &a.high, false}, second = {&b.low, &b.high, false};
  Strip out = {&result.low, &result.high, false};
  operatorApply(op, (Strip[]){first, unary ? first : second, first}, &out, 1);
  return result;
}

static bool holds(NormElementType element, Interval whole, Interval part) {
  if (!normElementTypeIsFloat(element))
    return whole.low.integer <= part.low.integer && part.high.integer <= whole.high.integer;
  if (intervalIsNan(part))
    return intervalIsNan(whole) || intervalIsAnything(whole);
  double slack = isfinite(part.high.real) ? fabs(part.high.real) * 0x1p-50 : 0;
  return whole.low.real <= part.low.real && part.high.real - slack <= whole.high.real;
}

static void testOperator(Operator op) {
  uint64_t state = op.code;
  Sample (*sample)(uint64_t *) = normElementTypeIsFloat(op.source) ? drawReals : drawIntegers;
  for (int trial = 0; trial < TRIALS; trial++) {
    Sample a = sample(&state);
    Sample b = sample(&state);
    op.outcomes = trial % 16;
    op.isUnsigned = trial / 16 % 2;
    EXPECTF(holds(op.result, apply(&op, a.whole, b.whole), apply(&op, a.point, b.point)),
            "opcode %d, trial %d: [%g, %g] and [%g, %g]", op.code, trial, a.whole.low.real,
            a.whole.high.real, b.whole.low.real, b.whole.high.real);
  }
}

int main(void) {
  double (*const functions[])(double) = {sqrt, log, cosh, acos, erfc, floor, atanh};
  for (Opcode code = OP_COPY; code <= OP_REMAINDER; code++)
    testOperator((Operator){code, NORM_F32, NORM_F32, .function = code == OP_WAVE ? sin : tanh});
  for (size_t i = 0; i < COUNT_OF(functions); i++)
    testOperator((Operator){OP_CALL, NORM_F32, NORM_F32, .function = functions[i]});
  for (Opcode code = OP_INT_ADD; code <= OP_INT_RESIZE; code++)
    testOperator((Operator){code, NORM_I8, .result = NORM_I8});
  testOperator((Operator){OP_COMPARE, NORM_F32, .result = NORM_I1});
  testOperator((Operator){OP_COMPARE, NORM_I8, .result = NORM_I1});
  testOperator((Operator){OP_INT_TO_FLOAT, NORM_I8, .result = NORM_F32});
  testOperator((Operator){OP_FLOAT_TO_INT, NORM_F32, .result = NORM_I8});
  testOperator((Operator){OP_SATURATE_TO_INT, NORM_F32, .result = NORM_I8});
  testOperator((Operator){OP_BITCAST, NORM_F32, .result = NORM_I32});
  testOperator((Operator){OP_BITCAST, NORM_I8, .result = NORM_F8E5M2});
  return 0;
}
