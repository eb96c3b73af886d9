#include "lib/check/sim/lanewise.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

static inline double asDouble(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline float asSingle(uint64_t bits) {
  uint32_t word = (uint32_t)bits;
  float value;
  memcpy(&value, &word, sizeof value);
  return value;
}

static inline uint64_t doubleBits(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline uint64_t singleBits(float value) {
  uint32_t word;
  memcpy(&word, &value, sizeof word);
  return word;
}

static inline uint64_t singleResult(float value, uint64_t nan) {
  return isnan(value) ? nan : singleBits(value);
}

// Integers

static inline uint64_t signedQuotient(uint64_t a, uint64_t b, uint64_t bits) {
  int64_t divisor = signExtend(b, bits);
  if (divisor == 0)
    return SIM_GARBAGE;
  return divisor == -1 ? -a : (uint64_t)(signExtend(a, bits) / divisor);
}

static uint64_t reverseBits(uint64_t value) {
  uint64_t reversed = 0;
  for (int i = 0; i < 64; i++)
    reversed |= (value >> i & 1) << (63 - i);
  return reversed;
}

// Each nibble of `selector` picks a byte, or with its top bit that byte's sign.
static uint64_t permuteBytes(uint64_t bytes, uint64_t selector) {
  uint64_t word = 0;
  for (int i = 0; i < 4; i++, selector >>= 4) {
    uint64_t byte = bytes >> (8 * (selector & 7)) & 0xff;
    word |= (selector & 8 ? (byte >> 7) * 0xff : byte) << (8 * i);
  }
  return word;
}

static uint64_t toSigned(double value, uint64_t bits, bool saturate) {
  double limit = (double)(UINT64_C(1) << (bits - 1));
  if (trunc(value) >= -limit && value < limit)
    return (uint64_t)(int64_t)value;
  if (!saturate)
    return SIM_GARBAGE;
  return isnan(value) ? 0 : lowBits(bits - 1) + (value < 0);
}

static uint64_t toUnsigned(double value, uint64_t bits, bool saturate) {
  if (value > -1 && value < 2 * (double)(UINT64_C(1) << (bits - 1)))
    return (uint64_t)value;
  if (!saturate)
    return SIM_GARBAGE;
  return value > 0 ? UINT64_MAX : 0;
}

// Floats of 16 bits or fewer

typedef struct SmallFormat {
  int fractionBits;
  int bias;
  uint64_t sign;
  uint64_t largest;  ///< The finite value of the greatest magnitude.
  uint64_t infinity; ///< 0 if there is none.
  uint64_t nan;      ///< What NaN becomes; `sign` where there is no negative zero.
} SmallFormat;

static const SmallFormat smallFormats[] = {
    [SMALL_F16] = {10, 15, 0x8000, 0x7bff, 0x7c00, 0x7fff},
    [SMALL_BF16] = {7, 127, 0x8000, 0x7f7f, 0x7f80, 0x7fff},
    [SMALL_E4M3FN] = {3, 7, 0x80, 0x7e, 0, 0x7f},
    [SMALL_E5M2] = {2, 15, 0x80, 0x7b, 0x7c, 0x7f},
    [SMALL_E4M3FNUZ] = {3, 8, 0x80, 0x7f, 0, 0x80},
    [SMALL_E5M2FNUZ] = {2, 16, 0x80, 0x7f, 0, 0x80},
    [SMALL_E2M1] = {1, 1, 0x8, 0x7, 0, 0x7},
};

static inline double powerOfTwo(int exponent) {
  return asDouble((uint64_t)(exponent + 1023) << 52);
}

static inline double widen(uint64_t bits, const SmallFormat *format) {
  uint64_t magnitude = bits & (format->sign - 1);
  double sign = bits & format->sign ? -1 : 1;
  if (magnitude > format->largest || (bits == format->nan && !magnitude))
    return magnitude && magnitude == format->infinity ? sign * INFINITY : NAN;
  int exponent = (int)(magnitude >> format->fractionBits);
  exponent += !exponent;
  int steps = (int)magnitude - ((exponent - 1) << format->fractionBits);
  return sign * steps * powerOfTwo(exponent - format->bias - format->fractionBits);
}

// Rounds the f64 in `bits` to the nearest value, ties to even.
static inline uint64_t narrow(uint64_t bits, const SmallFormat *format, bool saturate) {
  double value = fabs(asDouble(bits));
  if (isnan(value))
    return format->nan;
  value = value < 0x1p200 ? value : 0x1p200;
  int exponent = (int)(doubleBits(value) >> 52) - 1023 + format->bias;
  exponent = exponent < 1 ? 1 : exponent;
  // Adding 2^52 rounds the count of last places to an integer, in the sum's low bits.
  double places = value * powerOfTwo(format->fractionBits + format->bias - exponent) + 0x1p52;
  uint64_t magnitude =
      (doubleBits(places) & UINT32_MAX) + ((uint64_t)(exponent - 1) << format->fractionBits);
  if (magnitude > format->largest) {
    if (!saturate && !format->infinity)
      return format->nan;
    magnitude = saturate ? format->largest : format->infinity;
  }
  bool negative = bits >> 63 && (magnitude || format->nan != format->sign);
  return negative ? magnitude | format->sign : magnitude;
}

// The rounded f32 `result` of `op`, moved up, down or not at all by the error that PTX allows its
// approximation. The argument's bits decide which. Roots and powers of powers of two stay exact.
static inline uint64_t spoil(uint64_t result, uint64_t argument, LaneOp op) {
  float x = asSingle(argument), y = asSingle(result);
  if (!isnormal(y) || !((op == LANE_LOG2 ? argument : result) & 0x7fffff))
    return result;
  int direction = (int)((argument * UINT64_C(0x9e3779b97f4a7c15) >> 40) % 3) - 1;
  int ulps = op == LANE_RECIPROCAL || op == LANE_SQRT ? 1 : 2;
  float moved = asSingle(result + (uint64_t)(direction * ulps));
  if (op == LANE_LOG2 && fabsf(y) < 1)
    moved = y + (float)direction * 0x1p-22F;
  // NVIDIA's own exact reciprocal is this step, which rules out 33 of the 3 * 2^23 values.
  if (op == LANE_RECIPROCAL && fmaf(fmaf(-x, moved, 1), moved, moved) != y)
    return result;
  return isnormal(moved) ? singleBits(moved) : result;
}

// The functions, and their table

#define DEFINE(function, Type, read, result)                                                       \
  static void function(uint64_t *restrict out, const uint64_t *first, const uint64_t *second,      \
                       const uint64_t *third, uint64_t detail) {                                   \
    for (int i = 0; i < LANE_GROUP; i++) {                                                         \
      Type a = read(first[i]), b = read(second[i]), c = read(third[i]);                            \
      (void)a, (void)b, (void)c, (void)detail;                                                     \
      out[i] = (result);                                                                           \
    }                                                                                              \
  }

#define LANE_OP(name, arity, result) DEFINE(run##name, uint64_t, , result)
#define LANE_INTEGER(name, arity, result) DEFINE(run##name, uint64_t, , lowBits(detail) & (result))
#define LANE_DOUBLE(name, arity, result) DEFINE(run##name, double, asDouble, doubleBits(result))
#define LANE_REAL(name, arity, result)                                                             \
  LANE_DOUBLE(name, arity, result)                                                                 \
  DEFINE(runSingle##name, float, asSingle, singleResult(result, detail))
#define LANE_TEST(name, arity, result)                                                             \
  DEFINE(run##name, double, asDouble, result)                                                      \
  DEFINE(runSingle##name, float, asSingle, result)
#include "lib/check/sim/lanewise.def"

static const LaneOpInfo laneOps[LANE_OP_COUNT] = {
#define LANE_OP(name, arity, result) {run##name, NULL, arity},
#define LANE_INTEGER LANE_OP
#define LANE_DOUBLE LANE_OP
#define LANE_REAL(name, arity, result) {run##name, runSingle##name, arity},
#define LANE_TEST LANE_REAL
#include "lib/check/sim/lanewise.def"
};

const LaneOpInfo *laneOpInfo(LaneOp op) {
  return &laneOps[op];
}

uint64_t laneApply(LaneFunction *function, uint64_t a, uint64_t b, uint64_t c, uint64_t detail) {
  uint64_t first[LANE_GROUP] = {a}, second[LANE_GROUP] = {b}, third[LANE_GROUP] = {c};
  uint64_t out[LANE_GROUP];
  function(out, first, second, third, detail);
  return out[0];
}
