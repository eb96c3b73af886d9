// Each operator has a general rule, one element at a time. The common ones also have a vectorized
// loop that is right for finite operands; the general rule then mends the other elements.
#include "lib/check/reference/formats.h"
#include "lib/check/reference/operators.h"

// These two take -0 to be less than +0, and propagate NaN.
static inline double maximum(double a, double b) {
  double tie = realFromBits(realToBits(a) & realToBits(b));
  return a == b ? tie : (b > a || b != b ? b : a);
}

static inline double minimum(double a, double b) {
  double tie = realFromBits(realToBits(a) | realToBits(b));
  return a == b ? tie : (b < a || b != b ? b : a);
}

Interval intervalJoin(Interval a, Interval b) {
  if (intervalIsNan(a) != intervalIsNan(b))
    return intervalAnything();
  return intervalOfReals(minimum(a.low.real, b.low.real), maximum(a.high.real, b.high.real));
}

static double atPoint(const Operator *op, double a, double b) {
  switch (op->code) {
  case OP_NEGATE:
    return -a;
  case OP_ABS:
    return fabs(a);
  case OP_SQUARE:
    return a * a;
  case OP_ADD:
    return a + b;
  case OP_SUBTRACT:
    return a - b;
  case OP_MULTIPLY:
    return a * b;
  case OP_DIVIDE:
    return a / b;
  case OP_MAXIMUM:
    return maximum(a, b);
  case OP_MINIMUM:
    return minimum(a, b);
  case OP_MAX_NUMBER:
    return isnan(a) || isnan(b) ? fmax(a, b) : maximum(a, b);
  case OP_MIN_NUMBER:
    return isnan(a) || isnan(b) ? fmin(a, b) : minimum(a, b);
  case OP_EXP:
    return exp(a);
  case OP_CALL:
  case OP_WAVE:
    return op->function(a);
  case OP_TAN:
    return tan(a);
  case OP_POWER:
    return pow(a, b);
  case OP_ATAN2:
    return atan2(a, b);
  case OP_COPY_SIGN:
    return copysign(a, b);
  case OP_REMAINDER:
    return fmod(a, b);
  default:
    return a;
  }
}

static bool straddlesZero(Interval a) {
  return signbit(a.low.real) && !signbit(a.high.real);
}

// The points of `a` at which a function that is monotonic on each side of zero can be extreme.
static int extremePoints(Interval a, double *out_points) {
  out_points[0] = a.low.real;
  out_points[1] = a.high.real;
  out_points[2] = -0.0;
  out_points[3] = 0.0;
  if (intervalIsPoint(a) || intervalIsNan(a))
    return 1;
  return straddlesZero(a) ? 4 : 2;
}

static Interval overCorners(const Operator *op, Interval a, Interval b) {
  double as[4], bs[4];
  int aCount = extremePoints(a, as);
  int bCount = extremePoints(b, bs);
  Interval result = intervalAnything();
  for (int i = 0; i < aCount; i++)
    for (int j = 0; j < bCount; j++) {
      double value = atPoint(op, as[i], bs[j]);
      Interval point = intervalOfReals(value, value);
      result = i + j == 0 ? point : intervalJoin(result, point);
    }
  return result;
}

static double width(Interval a) {
  return a.high.real - a.low.real;
}

// Between two points, sin and cos leave the chord by no more than an eighth of the squared
// distance.
static Interval overWave(Interval ends, Interval a) {
  if (intervalIsPoint(a) || intervalIsNan(ends) || intervalIsAnything(ends))
    return ends;
  double bulge = width(a) * width(a) / 8;
  return intervalOfReals(fmax(ends.low.real - bulge, -1), fmin(ends.high.real + bulge, 1));
}

// A negative base has a real power for some exponents only, and 1 has one even for NaN.
static Interval overPower(Interval corners, Interval a, Interval b) {
  if (intervalIsNan(a))
    return corners;
  if (intervalIsNan(b))
    return a.low.real < 1 && a.high.real > 1 ? intervalAnything() : corners;
  bool passesFiniteNegatives = a.low.real == -INFINITY && !intervalIsPoint(a);
  if (signbit(a.low.real) && (width(b) > 0 || passesFiniteNegatives))
    return intervalAnything();
  return corners;
}

static Interval overRemainder(Interval corners, Interval a, Interval b) {
  if ((intervalIsPoint(a) && intervalIsPoint(b)) || intervalIsNan(corners) ||
      intervalIsAnything(corners))
    return corners;
  Interval quotient = overCorners(&(Operator){.code = OP_DIVIDE}, a, b);
  if (trunc(quotient.low.real * (1 - 0x1p-50)) == trunc(quotient.high.real * (1 + 0x1p-50)) &&
      trunc(quotient.low.real * (1 + 0x1p-50)) == trunc(quotient.high.real * (1 - 0x1p-50)))
    return corners;
  double limit = fmax(fabs(b.low.real), fabs(b.high.real));
  return intervalOfReals(a.low.real < 0 ? -limit : 0, a.high.real > 0 ? limit : 0);
}

// Whether a partial product overflows or underflows depends on the order of the factors.
static Interval guardProduct(const Format *format, Interval product, double largestPartial) {
  double least = fmin(fabs(product.low.real), fabs(product.high.real));
  if (isnan(largestPartial))
    return product;
  if (largestPartial > format->largest)
    return isinf(least) && intervalIsPoint(product) ? product : intervalAnything();
  double underflow = format->smallestNormal * largestPartial;
  if (least >= underflow)
    return product;
  return intervalOfReals(product.low.real - underflow, product.high.real + underflow);
}

static Interval aboutBounds(const Operator *op, Interval a, Interval b) {
  const Format *format = formatOf(op->source);
  double low = a.low.real, high = a.high.real;
  double value = 0;
  switch (op->code) {
  case OP_AROUND:
    return isfinite(low) ? intervalOfReals(low - b.high.real, high + b.high.real) : a;
  case OP_MEET:
    return intervalIsAnything(a)
               ? b
               : intervalOfReals(greater(low, b.low.real), lesser(high, b.high.real));
  case OP_GUARD_PRODUCT:
    return guardProduct(format, a, b.high.real);
  case OP_UPPER_END:
    if (high == INFINITY)
      return a;
    value = high;
    break;
  case OP_MIDDLE:
    if (!isfinite(width(a)))
      return a;
    value = low + width(a) / 2;
    break;
  case OP_WIDTH:
    value = isfinite(width(a)) ? width(a) : 0;
    break;
  default:
    value = formatSpacing(op->source, high);
  }
  return intervalOfReals(value, value);
}

static bool isBinary(Opcode code) {
  return (code >= OP_ADD && code <= OP_MIN_NUMBER) || (code >= OP_POWER && code <= OP_REMAINDER);
}

static Interval generalRule(const Operator *op, Interval a, Interval b) {
  if (op->code >= OP_UPPER_END)
    return aboutBounds(op, a, b);
  if (intervalIsAnything(a) || intervalIsAnything(b))
    return intervalAnything();
  Interval corners = overCorners(op, a, isBinary(op->code) ? b : intervalOfReals(0, 0));
  switch (op->code) {
  case OP_WAVE:
    return overWave(corners, a);
  case OP_TAN:
    return width(a) > 1 || tan(a.low.real) > tan(a.high.real) ? intervalAnything() : corners;
  case OP_POWER:
    return overPower(corners, a, b);
  case OP_REMAINDER:
    return overRemainder(corners, a, b);
  default:
    return corners;
  }
}

static inline Interval spanning(double p, double q, double r, double s) {
  return intervalOfReals(lesser(lesser(p, q), lesser(r, s)), greater(greater(p, q), greater(r, s)));
}

// The rule for finite operands, [a0, a1] and [b0, b1]; a divisor must not straddle zero.
__attribute__((always_inline)) static inline Interval finiteRule(Opcode code, double a0, double a1,
                                                                 double b0, double b1) {
  double least = fabs(greater(greater(a0, -a1), 0)), most = greater(fabs(a0), fabs(a1));
  switch (code) {
  case OP_NEGATE:
    return intervalOfReals(-a1, -a0);
  case OP_ABS:
    return intervalOfReals(least, most);
  case OP_SQUARE:
    return intervalOfReals(least * least, most * most);
  case OP_ADD:
    return intervalOfReals(a0 + b0, a1 + b1);
  case OP_SUBTRACT:
    return intervalOfReals(a0 - b1, a1 - b0);
  case OP_MULTIPLY:
    return spanning(a0 * b0, a0 * b1, a1 * b0, a1 * b1);
  case OP_DIVIDE:
    return spanning(a0 / b0, a0 / b1, a1 / b0, a1 / b1);
  case OP_MAXIMUM:
    return intervalOfReals(maximum(a0, b0), maximum(a1, b1));
  case OP_MINIMUM:
    return intervalOfReals(minimum(a0, b0), minimum(a1, b1));
  default:
    return intervalOfReals(a0, a1);
  }
}

__attribute__((always_inline)) static inline void
finiteLoop(Opcode code, Strip a, Strip b, Cell *restrict low, Cell *restrict high, int count) {
  for (int i = 0; i < count; i++) {
    Interval value = finiteRule(code, a.low[i].real, a.high[i].real, b.low[i].real, b.high[i].real);
    low[i].real = value.low.real;
    high[i].real = value.high.real;
  }
}

// Returns false for an operator that has no such loop.
VECTORIZED static bool applyToFinite(Opcode code, const Strip *a, const Strip *b, Strip *out,
                                     int count) {
#define LOOP_FOR(opcode)                                                                           \
  finiteLoop(opcode, *a, *b, out->low, out->high, count);                                          \
  return true
  switch (code) {
  case OP_COPY:
    LOOP_FOR(OP_COPY);
  case OP_NEGATE:
    LOOP_FOR(OP_NEGATE);
  case OP_ABS:
    LOOP_FOR(OP_ABS);
  case OP_SQUARE:
    LOOP_FOR(OP_SQUARE);
  case OP_ADD:
    LOOP_FOR(OP_ADD);
  case OP_SUBTRACT:
    LOOP_FOR(OP_SUBTRACT);
  case OP_MULTIPLY:
    LOOP_FOR(OP_MULTIPLY);
  case OP_DIVIDE:
    LOOP_FOR(OP_DIVIDE);
  case OP_MAXIMUM:
  case OP_MAX_NUMBER:
    LOOP_FOR(OP_MAXIMUM);
  case OP_MINIMUM:
  case OP_MIN_NUMBER:
    LOOP_FOR(OP_MINIMUM);
  default:
    return false;
  }
#undef LOOP_FOR
}

VECTORIZED static bool avoidsZero(const Strip *strip, int count) {
  int64_t touches = 0;
  for (int i = 0; i < count; i++)
    touches |= (strip->low[i].real <= 0) & (strip->high[i].real >= 0);
  return !touches;
}

static bool isFinite(Interval a) {
  return isfinite(a.low.real) && isfinite(a.high.real);
}

// One call serves both ends of a narrow interval, as e^d <= 1 + d + d^2 for d up to 1.
static void applyExp(const Operator *op, const Strip *a, Strip *out, int count) {
  for (int i = 0; i < count; i++) {
    Interval x = stripGet(a, i);
    double d = width(x), low = exp(x.low.real);
    bool narrow = d < 0x1p-14 && isfinite(low);
    stripSet(out, i,
             narrow ? intervalOfReals(low, low + low * (d + d * d)) : generalRule(op, x, x));
  }
}

static void applyCall(const Operator *op, const Strip *a, Strip *out, int count) {
  for (int i = 0; i < count; i++) {
    Interval x = stripGet(a, i);
    double p = op->function(x.low.real);
    double q = intervalIsPoint(x) ? p : op->function(x.high.real);
    bool plain = !straddlesZero(x) && !isnan(p) && !isnan(q);
    stripSet(out, i, plain ? intervalOfReals(lesser(p, q), greater(p, q)) : generalRule(op, x, x));
  }
}

void operatorApplyToFloats(const Operator *op, const Strip *a, const Strip *b, Strip *out,
                           int count) {
  if (op->code == OP_EXP || op->code == OP_CALL) {
    (op->code == OP_EXP ? applyExp : applyCall)(op, a, out, count);
    return;
  }
  bool divides = op->code == OP_DIVIDE;
  bool looped = applyToFinite(op->code, a, b, out, count);
  if (looped && a->finite && b->finite && (!divides || avoidsZero(b, count)))
    return;
  for (int i = 0; i < count; i++) {
    Interval x = stripGet(a, i), y = stripGet(b, i);
    bool nearZero = divides && y.low.real <= 0 && y.high.real >= 0;
    if (!looped || !isFinite(x) || !isFinite(y) || nearZero)
      stripSet(out, i, generalRule(op, x, y));
  }
}
