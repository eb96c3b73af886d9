// The circular functions and their inverses.
#include "lib/math/functions.h"

/// The sine and cosine of what is left of an angle after whole quarter turns.
typedef struct ReducedAngle {
  Lazy sine, cosine;
  Lazy quarters; // An integer; only its two lowest bits count.
} ReducedAngle;

// 1 / (2 pi) to 106 bits. An f32 of at least `from` is a multiple of 2^-23 `from`, so the leading
// bits would only add whole turns, and are left out to make room for later ones.
static const struct {
  double from, high, low;
} turnsPerRadian[] = {
    {0, 0x1.45f306dc9c883p-3, -0x1.6b01ec5417056p-57},
    {0x1p50, 0x1.b9391054a7f0ap-28, -0x1.505c1596447e5p-83},
    {0x1p77, 0x1.4a7f09d5f47d5p-56, -0x1.6447e493ad4cep-111},
    {0x1p104, 0x1.57d1f534ddc0ep-82, -0x1.275a99b0ef1bfp-136},
};

static double sineCoefficient(int k) {
  return (k % 2 ? 1 : -1) * mathInverseFactorial(2 * k + 3);
}

static double cosineCoefficient(int k) {
  return (k % 2 ? -1 : 1) * mathInverseFactorial(2 * k);
}

/// x in turns, less whole ones: the result plus `out_low`, in f64.
static Lazy fractionOfTurn(Lazy x, Lazy *out_low) {
  Lazy wide = lazyToFloat("arith.extf", x, 64);
  Lazy high = LIKE(wide, turnsPerRadian[0].high);
  Lazy low = LIKE(wide, turnsPerRadian[0].low);
  for (size_t i = 1; i < COUNT_OF(turnsPerRadian); i++) {
    Lazy isBelow = LESS(ABS(x), turnsPerRadian[i].from);
    high = SELECT(isBelow, high, turnsPerRadian[i].high);
    low = SELECT(isBelow, low, turnsPerRadian[i].low);
  }
  Lazy turns = MUL(wide, high);
  *out_low = FMA(wide, low, FMA(wide, high, NEG(turns)));
  return SUB(turns, NEAREST(turns));
}

static ReducedAngle reduceAngle(Lazy x) {
  Lazy low;
  Lazy turns = fractionOfTurn(x, &low);
  double shifter = 0x1.8p52; // Adding it leaves the nearest integer in the lowest bits.
  Lazy shifted = FMA(ADD(turns, low), 4, shifter);
  Lazy rest = ADD(FMA(SUB(shifted, shifter), -0.25, turns), low);
  Lazy angle = lazyToFloat("arith.truncf", MUL(rest, 2 * mathPi), 32);
  Lazy z = MUL(angle, angle);
  return (ReducedAngle){
      .sine = FMA(MUL(z, lazySeries(z, sineCoefficient, 4)), angle, angle),
      .cosine = lazySeries(z, cosineCoefficient, 6),
      .quarters = lazyToInteger("arith.trunci", lazyBits(shifted), 32),
  };
}

static Lazy sineAfter(ReducedAngle angle, Lazy quarters) {
  Lazy magnitude = SELECT(HAS_BIT(quarters, 1), angle.cosine, angle.sine);
  return SELECT(HAS_BIT(quarters, 2), NEG(magnitude), magnitude);
}

/// An odd function with slope 1 is its argument near zero, down to the sign of a zero.
static Lazy withIdentityNearZero(Lazy x, Lazy elsewhere) {
  return SELECT(LESS(ABS(x), 0x1p-13), x, elsewhere);
}

Lazy mathSin(Lazy x) {
  ReducedAngle angle = reduceAngle(x);
  return withIdentityNearZero(x, sineAfter(angle, angle.quarters));
}

Lazy mathCos(Lazy x) {
  ReducedAngle angle = reduceAngle(x);
  return sineAfter(angle, ADD(angle.quarters, 1));
}

Lazy mathTan(Lazy x) {
  ReducedAngle angle = reduceAngle(x);
  Lazy isOdd = HAS_BIT(angle.quarters, 1);
  Lazy dividend = SELECT(isOdd, NEG(angle.cosine), angle.sine);
  return withIdentityNearZero(x, FAST_DIV(dividend, SELECT(isOdd, angle.sine, angle.cosine)));
}

static double atanCoefficient(int k) {
  return (k % 2 ? 1.0 : -1.0) / (2 * k + 3);
}

/// For t from 0 to 1. Above tan(pi / 8), the angle is measured from pi / 4.
static Lazy atanOfRatio(Lazy t) {
  Lazy isSteep = LESS(0.41421356, t);
  Lazy u = SELECT(isSteep, FAST_DIV(SUB(t, 1), ADD(t, 1)), t);
  Lazy z = MUL(u, u);
  Lazy angle = FMA(MUL(z, lazySeries(z, atanCoefficient, lazyIsDouble(t) ? 20 : 9)), u, u);
  return SELECT(isSteep, ADD(angle, mathPi / 4), angle);
}

Lazy mathAtan2(Lazy y, Lazy x) {
  Lazy least = MINIMUM(ABS(x), ABS(y));
  Lazy most = MAXIMUM(ABS(x), ABS(y));
  Lazy ratio = SELECT(EQUAL(least, most), 1, DIV(least, most));
  Lazy angle = atanOfRatio(SELECT(EQUAL(most, 0), 0, ratio));
  angle = SELECT(LESS(ABS(x), ABS(y)), SUB(mathPi / 2, angle), angle);
  angle = SELECT(COMPARE_INTEGERS(INT_SLT, lazyBits(x), 0), SUB(mathPi, angle), angle);
  return COPY_SIGN(angle, y);
}

Lazy mathAtan(Lazy x) {
  return mathAtan2(x, LIKE(x, 1));
}

Lazy mathAsin(Lazy x) {
  return mathAtan2(x, SQRT(FMA(NEG(x), x, 1)));
}

Lazy mathAcos(Lazy x) {
  return mathAtan2(SQRT(FMA(NEG(x), x, 1)), x);
}
