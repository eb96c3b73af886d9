// The operators that cross between kinds of type, and the choice among all of them.
#include "lib/check/reference/operators.h"

#include "lib/check/reference/formats.h"
#include "lib/support/integer.h"

static int outcomesOfFloats(Interval a, Interval b) {
  if (intervalIsNan(a) || intervalIsNan(b))
    return OUTCOME_UNORDERED;
  return (a.low.real < b.high.real ? OUTCOME_LESS : 0) |
         (a.high.real > b.low.real ? OUTCOME_GREATER : 0) |
         (a.low.real <= b.high.real && b.low.real <= a.high.real ? OUTCOME_EQUAL : 0) |
         (intervalIsAnything(a) || intervalIsAnything(b) ? OUTCOME_UNORDERED : 0);
}

// An interval whose signed order is the unsigned order of `a`.
static Interval inUnsignedOrder(Interval a) {
  if (a.low.integer < 0 && a.high.integer >= 0)
    return formatRange(NORM_I64);
  return intervalOfIntegers(a.low.integer ^ INT64_MIN, a.high.integer ^ INT64_MIN);
}

static int outcomesOfIntegers(Interval a, Interval b) {
  return (a.low.integer < b.high.integer ? OUTCOME_LESS : 0) |
         (a.high.integer > b.low.integer ? OUTCOME_GREATER : 0) |
         (a.low.integer <= b.high.integer && b.low.integer <= a.high.integer ? OUTCOME_EQUAL : 0);
}

static Interval compare(const Operator *op, Interval a, Interval b, bool sameValue) {
  int possible = normElementTypeIsFloat(op->source) ? outcomesOfFloats(a, b)
                 : op->isUnsigned ? outcomesOfIntegers(inUnsignedOrder(a), inUnsignedOrder(b))
                                  : outcomesOfIntegers(a, b);
  if (sameValue)
    possible &= OUTCOME_EQUAL | OUTCOME_UNORDERED;
  return intervalOfIntegers(possible & op->outcomes ? -1 : 0, possible & ~op->outcomes ? 0 : -1);
}

Interval intervalJoinAs(NormElementType element, Interval a, Interval b) {
  if (normElementTypeIsFloat(element))
    return intervalJoin(a, b);
  return intervalOfIntegers(minInt(a.low.integer, b.low.integer),
                            maxInt(a.high.integer, b.high.integer));
}

static Interval choose(const Operator *op, Interval condition, Interval a, Interval b) {
  if (intervalIsPoint(condition))
    return condition.low.integer ? a : b;
  return intervalJoinAs(op->result, a, b);
}

static Interval integerToFloat(const Operator *op, Interval a) {
  double low = (double)a.low.integer, high = (double)a.high.integer;
  if (op->isUnsigned && low < 0) {
    double modulus = ldexp(1, formatOf(op->source)->bits);
    low = high < 0 ? low + modulus : 0;
    high = high < 0 ? high + modulus : modulus - 1;
  }
  if (fmax(-low, high) > 0x1p53)
    return intervalOfReals(nextafter(low, -INFINITY), nextafter(high, INFINITY));
  return intervalOfReals(low, high);
}

static Interval floatToInteger(const Operator *op, Interval a) {
  double half = ldexp(1, formatOf(op->result)->bits - 1);
  double low = trunc(a.low.real), high = trunc(a.high.real);
  if (op->isUnsigned && low >= half && high < 2 * half)
    return intervalOfIntegers((int64_t)(low - 2 * half), (int64_t)(high - 2 * half));
  if (low >= (op->isUnsigned ? 0 : -half) && high < half)
    return intervalOfIntegers((int64_t)low, (int64_t)high);
  return formatRange(op->result);
}

static int64_t saturate(Interval range, double value) {
  if (value <= (double)range.low.integer)
    return range.low.integer;
  if (value >= (double)range.high.integer)
    return range.high.integer;
  return isnan(value) ? 0 : (int64_t)nearbyint(value);
}

static Interval floatToBits(const Operator *op, Interval a) {
  int64_t p = (int64_t)formatEncode(op->source, formatRound(op->source, a.low.real));
  int64_t q = (int64_t)formatEncode(op->source, formatRound(op->source, a.high.real));
  p = formatWrap(op->result, p);
  q = formatWrap(op->result, q);
  if (intervalIsNan(a) || (p ^ q) < 0)
    return formatRange(op->result);
  return intervalOfIntegers(minInt(p, q), maxInt(p, q));
}

static Interval bitsToFloat(const Operator *op, Interval a) {
  double p = formatDecode(op->result, (uint64_t)a.low.integer);
  double q = formatDecode(op->result, (uint64_t)a.high.integer);
  if ((a.low.integer ^ a.high.integer) < 0)
    return intervalAnything();
  return intervalJoin(intervalOfReals(p, p), intervalOfReals(q, q));
}

static Interval applyOnce(const Operator *op, const Strip *operands, int i) {
  Interval a = stripGet(&operands[0], i), b = stripGet(&operands[1], i);
  switch (op->code) {
  case OP_COMPARE:
    return compare(op, a, b, operands[0].low == operands[1].low);
  case OP_SELECT:
    return choose(op, a, b, stripGet(&operands[2], i));
  case OP_INT_TO_FLOAT:
    return integerToFloat(op, a);
  case OP_FLOAT_TO_INT:
    return floatToInteger(op, a);
  case OP_SATURATE_TO_INT:
    return intervalOfIntegers(saturate(formatRange(op->result), a.low.real),
                              saturate(formatRange(op->result), a.high.real));
  case OP_BITCAST:
    return normElementTypeIsFloat(op->source) ? floatToBits(op, a) : bitsToFloat(op, a);
  default:
    return operatorOfIntegers(op, a, b);
  }
}

Interval operatorApplyOnce(const Operator *op, Interval a, Interval b) {
  Strip operands[3] = {
      {&a.low, &a.high, false}, {&b.low, &b.high, false}, {&a.low, &a.high, false}};
  Interval result = a;
  operatorApply(op, operands, &(Strip){&result.low, &result.high, false}, 1);
  return result;
}

void operatorApply(const Operator *op, const Strip *operands, Strip *out, int count) {
  if (op->code < OP_INT_ADD)
    operatorApplyToFloats(op, &operands[0], &operands[1], out, count);
  else
    for (int i = 0; i < count; i++)
      stripSet(out, i, applyOnce(op, operands, i));
}
