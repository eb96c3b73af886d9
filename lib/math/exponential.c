// Exponentials, logarithms, powers and roots.
#include "lib/math/functions.h"

#include <float.h>

/// A number held as an unevaluated sum, for twice the precision.
typedef struct Pair {
  Lazy high, low;
} Pair;

static int fractionBits(Lazy x) {
  return lazyIsDouble(x) ? DBL_MANT_DIG - 1 : FLT_MANT_DIG - 1;
}

/// Adding this rounds to an integer, and leaves that integer's biased exponent in the lowest bits.
static double exponentShifter(Lazy x) {
  return lazyIsDouble(x) ? 0x1.8p52 + 1023 : 0x1.8p23 + 127;
}

static Lazy powerOfTwoFromShifted(Lazy shifted) {
  return lazyFromBits(SHIFT_LEFT(lazyBits(shifted), fractionBits(shifted)));
}

/// ln 2, with a high part short enough that its product with any exponent is exact.
static Pair splitLn2(Lazy x) {
  double high = lazyIsDouble(x) ? 0x1.62e42fefa38p-1 : 0x1.62e4p-1;
  return (Pair){LAZY(high), LAZY(mathLn2 - high + 0x1.abc9e3b39803fp-56)};
}

/// In f32: 2^n, and n, for the integer n nearest to x log2(e) that keeps 2^n normal. The hardware's
/// exponential takes the rest of the argument, and their product rounds to a denormal or overflows.
static Lazy nearbyPowerOfTwo(Lazy x, Lazy *out_n) {
  const double reach = 126;
  // Chips clamp a result to [0, 1] at no cost.
  Lazy share = MIN_NUMBER(MAX_NUMBER(FMA(x, mathLog2E / (2 * reach), 0.5), 0), 1);
  Lazy shifted = FMA(share, 2 * reach, exponentShifter(x) - reach);
  *out_n = SUB(shifted, exponentShifter(x));
  return powerOfTwoFromShifted(shifted);
}

static Lazy hardwareExp2(Lazy x) {
  return lazyApproximate(UNARY("math.exp2", x));
}

/// In f64: exp(r) 2^n for |r| <= ln 2 / 2 and an integer n, which is applied in two halves.
static Lazy scaledExp(Lazy r, Lazy n) {
  Lazy half = NEAREST(MUL(n, 0.5));
  Lazy first = powerOfTwoFromShifted(ADD(half, exponentShifter(n)));
  Lazy second = powerOfTwoFromShifted(ADD(SUB(n, half), exponentShifter(n)));
  return MUL(MUL(lazySeries(r, mathInverseFactorial, 14), first), second);
}

/// Slower than the hardware's, but good to an ulp or so around -1. `x` must be above -2.
static Lazy seriesExp2(Lazy x) {
  return MUL(lazySeries(FMA(x, mathLn2, mathLn2), mathInverseFactorial, 15), 0.5);
}

/// `low` may be NULL. In f32, `nearExp2` gives 2^x for what is left of the argument.
static Lazy exponential(Lazy x, const Lazy *low, Lazy (*nearExp2)(Lazy)) {
  if (lazyIsDouble(x)) {
    Pair ln2 = splitLn2(x);
    x = MAXIMUM(MINIMUM(x, 750), -750);
    Lazy n = NEAREST(MUL(low ? ADD(x, *low) : x, mathLog2E));
    Lazy r = FMA(NEG(n), ln2.high, x);
    return scaledExp(FMA(NEG(n), ln2.low, low ? ADD(r, *low) : r), n);
  }
  double log2EHigh = (float)mathLog2E;
  Lazy n;
  Lazy scale = nearbyPowerOfTwo(x, &n);
  Lazy rest = FMA(x, mathLog2E - log2EHigh, FMA(x, log2EHigh, NEG(n)));
  return MUL(nearExp2(low ? FMA(*low, mathLog2E, rest) : rest), scale);
}

Lazy mathExp(Lazy x) {
  return exponential(x, NULL, hardwareExp2);
}

Lazy mathExpOfSum(Lazy high, Lazy low) {
  return exponential(high, &low, hardwareExp2);
}

Lazy mathHalfExp(Lazy x) {
  Lazy low = LIKE(x, -mathLn2);
  return exponential(ABS(x), &low, seriesExp2);
}

Lazy mathExp2(Lazy x) {
  if (lazyIsDouble(x)) {
    x = MAXIMUM(MINIMUM(x, 1100), -1100);
    Lazy n = NEAREST(x);
    return scaledExp(MUL(SUB(x, n), mathLn2), n);
  }
  Lazy isDenormal = LESS(x, -126);
  Lazy power = hardwareExp2(SELECT(isDenormal, ADD(x, 64), x));
  return SELECT(isDenormal, MUL(power, 0x1p-64), power);
}

static double expm1Coefficient(int k) {
  return mathInverseFactorial(k + 1);
}

Lazy mathExpm1(Lazy x) {
  Lazy small = MUL(x, lazySeries(x, expm1Coefficient, lazyIsDouble(x) ? 19 : 11));
  return SELECT(LESS(ABS(x), 1), small, SUB(mathExp(x), 1));
}

static Lazy isBelowNormal(Lazy x) {
  return LESS(x, lazyIsDouble(x) ? DBL_MIN : FLT_MIN);
}

static Lazy withoutDenormals(Lazy x) {
  return SELECT(isBelowNormal(x), MUL(x, 0x1p64), x);
}

/// Writes a positive x as 2^exponent (1 + f), with 1 + f within a factor of sqrt 2 of 1; returns f.
static Lazy splitExponent(Lazy x, Lazy *out_exponent) {
  bool isDouble = lazyIsDouble(x);
  Lazy bits = lazyBits(withoutDenormals(x));
  int64_t rootOfHalf = isDouble ? INT64_C(0x3fe6a09e667f3bcd) : 0x3f3504f3;
  Lazy exponent = SHIFT_RIGHT(SUB(bits, rootOfHalf), fractionBits(x));
  Lazy real =
      lazyToFloat("arith.sitofp", lazyToInteger("arith.trunci", exponent, 32), isDouble ? 64 : 32);
  *out_exponent = SELECT(isBelowNormal(x), SUB(real, 64), real);
  return SUB(lazyFromBits(SUB(bits, SHIFT_LEFT(exponent, fractionBits(x)))), 1);
}

static double atanhCoefficient(int k) {
  return 2.0 / (2 * k + 3);
}

/// With s = f / (2 + f), log(1 + f) = 2 s + s tail(s).
static Lazy logTail(Lazy s, int singleTerms) {
  Lazy z = MUL(s, s);
  return MUL(z, lazySeries(z, atanhCoefficient, lazyIsDouble(s) ? 11 : singleTerms));
}

/// log(1 + f). Writing 2 s as f - s f keeps the quotient's error out of the leading term.
static Lazy logNearOne(Lazy f) {
  Lazy s = FAST_DIV(f, ADD(f, 2));
  return FMA(s, SUB(logTail(s, 4), f), f);
}

/// `logarithm` where x is positive and finite, and any logarithm's value elsewhere.
static Lazy withLogLimits(Lazy x, Lazy logarithm) {
  if (!lazyIsDouble(x)) {
    Lazy rough = lazyApproximate(UNARY("math.log2", withoutDenormals(x)));
    return SELECT(LESS(ABS(rough), INFINITY), logarithm, rough);
  }
  Lazy result = SELECT(LESS(x, INFINITY), logarithm, x);
  return SELECT(LESS(x, 0), NAN, SELECT(EQUAL(x, 0), -INFINITY, result));
}

Lazy mathLog(Lazy x) {
  Lazy exponent;
  Lazy f = splitExponent(x, &exponent);
  return withLogLimits(x, FMA(exponent, mathLn2, logNearOne(f)));
}

Lazy mathLog2(Lazy x) {
  Lazy exponent;
  Lazy f = splitExponent(x, &exponent);
  return withLogLimits(x, FMA(logNearOne(f), mathLog2E, exponent));
}

Lazy mathLog10(Lazy x) {
  Lazy exponent;
  Lazy f = splitExponent(x, &exponent);
  double log10E = 0x1.bcb7b1526e50ep-2;
  return withLogLimits(x, FMA(exponent, mathLn2 * log10E, MUL(logNearOne(f), log10E)));
}

Lazy mathLog1p(Lazy x) {
  Lazy sum = ADD(x, 1);
  Lazy exponent;
  Lazy f = splitExponent(sum, &exponent);
  Lazy lostInSum = FAST_DIV(SUB(x, SUB(sum, 1)), sum);
  Lazy result = FMA(exponent, mathLn2, ADD(logNearOne(f), lostInSum));
  return SELECT(EQUAL(x, 0), x, withLogLimits(sum, result));
}

/// x + y with its rounding error, where x is zero or the larger.
static Pair exactSum(Lazy x, Lazy y) {
  Lazy sum = ADD(x, y);
  return (Pair){sum, ADD(SUB(x, sum), y)};
}

static Pair preciseLog(Lazy x) {
  Lazy exponent;
  Lazy f = splitExponent(x, &exponent);
  Pair divisor = exactSum(LAZY(2), f);
  Lazy reciprocal = FAST_DIV(1, divisor.high);
  Lazy s = MUL(f, reciprocal);
  Lazy sLow = MUL(FMA(NEG(s), divisor.low, FMA(NEG(s), divisor.high, f)), reciprocal);
  Pair ln2 = splitLn2(x);
  Pair leading = exactSum(MUL(exponent, ln2.high), ADD(s, s));
  Lazy small = FMA(sLow, FMA(ADD(s, s), s, 2), FMA(exponent, ln2.low, leading.low));
  return exactSum(leading.high, FMA(s, logTail(s, 5), small));
}

/// |x|^y, but for the cases that are 1 by convention.
static Lazy powerOfMagnitude(Lazy x, Lazy y) {
  Pair logarithm = preciseLog(ABS(x));
  Lazy high = MUL(y, withLogLimits(ABS(x), logarithm.high));
  Lazy low = FMA(y, logarithm.low, FMA(y, logarithm.high, NEG(high)));
  return mathExpOfSum(high, SELECT(LESS(ABS(high), 1000), low, 0));
}

Lazy mathPow(Lazy x, Lazy y) {
  Lazy magnitude = powerOfMagnitude(x, y);
  Lazy half = MUL(y, 0.5);
  Lazy isOdd = AND(EQUAL(TRUNC(y), y), DIFFERENT(TRUNC(half), half));
  Lazy result = SELECT(isOdd, COPY_SIGN(magnitude, x), magnitude);
  Lazy isComplex = AND(AND(LESS(x, 0), LESS(-INFINITY, x)), DIFFERENT(TRUNC(y), y));
  Lazy isOne = OR(OR(EQUAL(x, 1), EQUAL(y, 0)), AND(EQUAL(x, -1), EQUAL(ABS(y), INFINITY)));
  return SELECT(isOne, 1, SELECT(isComplex, NAN, result));
}

Lazy mathPowInteger(Lazy x, Lazy n) {
  // f32 does not hold every exponent, so this is done in f64.
  Lazy wide = lazyToFloat("arith.extf", x, 64);
  Lazy magnitude = powerOfMagnitude(wide, lazyToFloat("arith.sitofp", n, 64));
  Lazy result = SELECT(HAS_BIT(n, 1), COPY_SIGN(magnitude, wide), magnitude);
  result = SELECT(COMPARE_INTEGERS(INT_EQ, n, 0), 1, result);
  return lazyToFloat("arith.truncf", result, typeBits(lazyElementType(x)));
}

Lazy mathRsqrt(Lazy x) {
  if (lazyIsDouble(x))
    return DIV(1, SQRT(x));
  Lazy isDenormal = LESS(x, FLT_MIN);
  Lazy root = lazyApproximate(UNARY("math.rsqrt", SELECT(isDenormal, MUL(x, 0x1p24), x)));
  return SELECT(isDenormal, MUL(root, 0x1p12), root);
}

Lazy mathPowHalves(Lazy x, int halves) {
  // Unlike a root, a power takes -0 for 0 and -inf for inf.
  Lazy base = SELECT(EQUAL(x, -INFINITY), INFINITY, ADD(x, 0));
  if (halves < 0)
    return halves == -1 ? mathRsqrt(base) : DIV(mathRsqrt(base), base);
  Lazy root = lazyApproximate(SQRT(withoutDenormals(base)));
  root = SELECT(isBelowNormal(base), MUL(root, 0x1p-32), root);
  return halves == 1 ? root : MUL(root, base);
}

Lazy mathCbrt(Lazy x) {
  Lazy a = ABS(x);
  Lazy estimate = mathExp(MUL(mathLog(a), 1.0 / 3));
  Lazy root = FMA(SUB(DIV(a, MUL(estimate, estimate)), estimate), 1.0 / 3, estimate);
  return SELECT(AND(LESS(0, a), LESS(a, INFINITY)), COPY_SIGN(root, x), x);
}
