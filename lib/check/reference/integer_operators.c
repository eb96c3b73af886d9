// Integers are exact until they come from a float whose bound straddles a boundary. From there on
// they are intervals, which stay narrow through the operators that can keep them so.
#include "lib/check/reference/formats.h"
#include "lib/check/reference/operators.h"
#include "lib/support/integer.h"

__extension__ typedef __int128 Wide;
__extension__ typedef unsigned __int128 UnsignedWide;

enum { MAX_ENUMERATED = 4 };

static uint64_t lowBits(const Operator *op, int64_t value) {
  return (uint64_t)value & UINT64_MAX >> (64 - formatOf(op->source)->bits);
}

static Wide widen(const Operator *op, int64_t value) {
  return op->isUnsigned ? (Wide)lowBits(op, value) : (Wide)value;
}

static Wide power(Wide base, Wide exponent) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  uint64_t result = 1, factor = (uint64_t)base;
  for (uint64_t rest = (uint64_t)exponent; rest; rest >>= 1, factor *= factor)
    result *= rest & 1 ? factor : 1;
  return (int64_t)result;
}

static bool isDefined(const Operator *op, Wide a, Wide b) {
  if (op->code >= OP_INT_DIVIDE && op->code <= OP_INT_REMAINDER)
    return b != 0 && !(b == -1 && a == formatRange(op->source).low.integer);
  if (op->code == OP_INT_SHIFT_LEFT || op->code == OP_INT_SHIFT_RIGHT)
    return b >= 0 && b < formatOf(op->source)->bits;
  return op->code != OP_INT_POWER || a != 0 || b >= 0;
}

// The result before it wraps around.
static Wide atPoint(const Operator *op, Wide a, Wide b) {
  int bits = formatOf(op->source)->bits;
  uint64_t word = lowBits(op, (int64_t)a);
  switch (op->code) {
  case OP_INT_ADD:
    return a + b;
  case OP_INT_SUBTRACT:
    return a - b;
  case OP_INT_MULTIPLY:
    return a * b;
  case OP_INT_MULTIPLY_HIGH:
    return (Wide)(((UnsignedWide)a * (UnsignedWide)b) >> bits);
  case OP_INT_DIVIDE:
    return a / b;
  case OP_INT_FLOOR_DIVIDE:
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
  case OP_INT_CEIL_DIVIDE:
    return a / b + (a % b != 0 && (a < 0) == (b < 0));
  case OP_INT_REMAINDER:
    return a % b;
  case OP_INT_MAX:
    return a > b ? a : b;
  case OP_INT_MIN:
    return a < b ? a : b;
  case OP_INT_SHIFT_LEFT:
    return a * ((Wide)1 << (int)b);
  case OP_INT_SHIFT_RIGHT:
    return a >> (int)b;
  case OP_INT_AND:
    return a & b;
  case OP_INT_OR:
    return a | b;
  case OP_INT_XOR:
    return a ^ b;
  case OP_INT_POWER:
    return power(a, b);
  case OP_INT_ABS:
    return a < 0 ? -a : a;
  case OP_INT_POPULATION:
    return __builtin_popcountll(word);
  case OP_INT_LEADING_ZEROS:
    return word ? __builtin_clzll(word) - (64 - bits) : bits;
  case OP_INT_TRAILING_ZEROS:
    return word ? __builtin_ctzll(word) : bits;
  default:
    return a;
  }
}

static uint64_t span(Interval a) {
  return (uint64_t)a.high.integer - (uint64_t)a.low.integer;
}

static bool straddlesZero(Interval a) {
  return a.low.integer < 0 && a.high.integer >= 0;
}

static Interval including(Interval a, int64_t value) {
  return intervalOfIntegers(minInt(a.low.integer, value), maxInt(a.high.integer, value));
}

static Interval overEveryPair(const Operator *op, Interval a, Interval b) {
  Interval result = intervalOfIntegers(INT64_MAX, INT64_MIN);
  for (int64_t i = 0; i <= (int64_t)span(a); i++)
    for (int64_t j = 0; j <= (int64_t)span(b); j++) {
      Wide x = widen(op, a.low.integer + i), y = widen(op, b.low.integer + j);
      if (!isDefined(op, x, y))
        return formatRange(op->result);
      result = including(result, formatWrap(op->result, (int64_t)atPoint(op, x, y)));
    }
  return result;
}

static bool isMonotonic(const Operator *op, Interval a, Interval b) {
  if (op->isUnsigned && (straddlesZero(a) || straddlesZero(b)))
    return false;
  if (op->code >= OP_INT_DIVIDE && op->code <= OP_INT_CEIL_DIVIDE)
    return !straddlesZero(b);
  if (op->code == OP_INT_ABS)
    return !straddlesZero(a);
  return op->code <= OP_INT_MULTIPLY || op->code == OP_INT_RESIZE ||
         (op->code >= OP_INT_MAX && op->code <= OP_INT_SHIFT_RIGHT);
}

static Interval overCorners(const Operator *op, Interval a, Interval b) {
  Interval result = intervalOfIntegers(INT64_MAX, INT64_MIN);
  for (int corner = 0; corner < 4; corner++) {
    Wide x = widen(op, (corner & 1 ? a.high : a.low).integer);
    Wide y = widen(op, (corner & 2 ? b.high : b.low).integer);
    if (!isDefined(op, x, y))
      return formatRange(op->result);
    Wide value = atPoint(op, x, y);
    if (value != formatWrap(op->result, (int64_t)value))
      return formatRange(op->result);
    result = including(result, (int64_t)value);
  }
  return result;
}

// The bits in which the members of an interval can differ.
static int64_t openBits(Interval a) {
  uint64_t differing = (uint64_t)(a.low.integer ^ a.high.integer);
  return differing ? (int64_t)(UINT64_MAX >> __builtin_clzll(differing)) : 0;
}

static Interval overBits(const Operator *op, Interval a, Interval b) {
  int64_t p = openBits(a), q = openBits(b);
  int64_t surelySet = (int64_t)atPoint(op, a.low.integer & ~p, b.low.integer & ~q);
  int64_t maybeSet = (int64_t)atPoint(op, a.low.integer | p, b.low.integer | q);
  if (op->code == OP_INT_XOR) {
    surelySet &= ~(p | q);
    maybeSet |= p | q;
  }
  return (surelySet ^ maybeSet) < 0 ? formatRange(op->result)
                                    : intervalOfIntegers(surelySet, maybeSet);
}

Interval operatorOfIntegers(const Operator *op, Interval a, Interval b) {
  if (span(a) < MAX_ENUMERATED && span(b) < MAX_ENUMERATED)
    return overEveryPair(op, a, b);
  if (isMonotonic(op, a, b))
    return overCorners(op, a, b);
  if (op->code >= OP_INT_AND && op->code <= OP_INT_XOR)
    return overBits(op, a, b);
  return formatRange(op->result);
}
