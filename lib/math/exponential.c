// Exponentials, logarithms, powers and roots.
#include "lib/math/functions.h"

#include <float.h>

/// A number held as an unevaluated sum, for twice the precision.
typedef struct Pair {
  Term high, low;
} Pair;

static int fractionBits(Term x) {
  return termIsDouble(x) ? DBL_MANT_DIG - 1 : FLT_MANT_DIG - 1;
}

/// Adding this rounds to an integer, and leaves that integer's biased exponent in the lowest bits.
static double exponentShifter(Term x) {
  return termIsDouble(x) ? 0x1.8p52 + 1023 : 0x1.8p23 + 127;
}

static Term powerOfTwoFromShifted(Term shifted) {
  return termFromBits(SHIFT_LEFT(termBits(shifted), fractionBits(shifted)));
}

/// ln 2, with a high part short enough that its product with any exponent is exact.
static Pair splitLn2(Term x) {
  double high = termIsDouble(x) ? 0x1.62e42fefa38p-1 : 0x1.62e4p-1;
  return (Pair){TERM(high), TERM(mathLn2 - high + 0x1.abc9e3b39803fp-56)};
}

/// In f32: 2^n, and n, for an integer n near `estimate` that keeps 2^n normal. The hardware's
/// exponential takes the rest of the argument, and their product rounds to a denormal or overflows.
static Term nearbyPowerOfTwo(Term estimate, Term *out_n) {
  Term shifted = ADD(MAX_NUMBER(MIN_NUMBER(estimate, 126), -126), exponentShifter(estimate));
  *out_n = SUB(shifted, exponentShifter(estimate));
  return powerOfTwoFromShifted(shifted);
}

static Term hardwareExp2(Term x) {
  return termApproximate(UNARY("math.exp2", x));
}

/// In f64: exp(r) 2^n for |r| <= ln 2 / 2 and an integer n, which is applied in two halves.
static Term scaledExp(Term r, Term n) {
  Term half = NEAREST(MUL(n, 0.5));
  Term first = powerOfTwoFromShifted(ADD(half, exponentShifter(n)));
  Term second = powerOfTwoFromShifted(ADD(SUB(n, half), exponentShifter(n)));
  return MUL(MUL(termSeries(r, mathInverseFactorial, 14), first), second);
}

/// `low` may be NULL.
static Term exponential(Term x, const Term *low) {
  if (termIsDouble(x)) {
    Pair ln2 = splitLn2(x);
    x = MAXIMUM(MINIMUM(x, 750), -750);
    Term n = NEAREST(MUL(low ? ADD(x, *low) : x, mathLog2E));
    Term r = FMA(NEG(n), ln2.high, x);
    return scaledExp(FMA(NEG(n), ln2.low, low ? ADD(r, *low) : r), n);
  }
  double log2EHigh = (float)mathLog2E;
  Term n;
  Term scale = nearbyPowerOfTwo(MUL(x, log2EHigh), &n);
  Term rest = FMA(x, mathLog2E - log2EHigh, FMA(x, log2EHigh, NEG(n)));
  return MUL(hardwareExp2(low ? FMA(*low, mathLog2E, rest) : rest), scale);
}

Term mathExp(Term x) {
  return exponential(x, NULL);
}

Term mathExpOfSum(Term high, Term low) {
  return exponential(high, &low);
}

Term mathExp2(Term x) {
  if (termIsDouble(x)) {
    x = MAXIMUM(MINIMUM(x, 1100), -1100);
    Term n = NEAREST(x);
    return scaledExp(MUL(SUB(x, n), mathLn2), n);
  }
  Term n;
  Term scale = nearbyPowerOfTwo(x, &n);
  return MUL(hardwareExp2(SUB(x, n)), scale);
}

static double expm1Coefficient(int k) {
  return mathInverseFactorial(k + 1);
}

Term mathExpm1(Term x) {
  Term small = MUL(x, termSeries(x, expm1Coefficient, termIsDouble(x) ? 19 : 11));
  return SELECT(LESS(ABS(x), 1), small, SUB(mathExp(x), 1));
}

/// Writes a positive x as 2^exponent (1 + f), with 1 + f within a factor of sqrt 2 of 1; returns f.
static Term splitExponent(Term x, Term *out_exponent) {
  bool isDouble = termIsDouble(x);
  Term isDenormal = LESS(x, isDouble ? DBL_MIN : FLT_MIN);
  Term bits = termBits(SELECT(isDenormal, MUL(x, 0x1p64), x));
  int64_t rootOfHalf = isDouble ? INT64_C(0x3fe6a09e667f3bcd) : 0x3f3504f3;
  Term exponent = SHIFT_RIGHT(SUB(bits, rootOfHalf), fractionBits(x));
  Term real =
      termToFloat("arith.sitofp", termToInteger("arith.trunci", exponent, 32), isDouble ? 64 : 32);
  *out_exponent = SELECT(isDenormal, SUB(real, 64), real);
  return SUB(termFromBits(SUB(bits, SHIFT_LEFT(exponent, fractionBits(x)))), 1);
}

static double atanhCoefficient(int k) {
  return 2.0 / (2 * k + 3);
}

/// With s = f / (2 + f), log(1 + f) = 2 s + s tail(s).
static Term logTail(Term s) {
  Term z = MUL(s, s);
  return MUL(z, termSeries(z, atanhCoefficient, termIsDouble(s) ? 11 : 5));
}

/// log(1 + f). Writing 2 s as f - s f keeps the quotient's error out of the leading term.
static Term logNearOne(Term f) {
  Term s = FAST_DIV(f, ADD(f, 2));
  return FMA(s, SUB(logTail(s), f), f);
}

/// `logarithm` where x is positive and finite, and any logarithm's value elsewhere.
static Term withLogLimits(Term x, Term logarithm) {
  Term result = SELECT(LESS(x, INFINITY), logarithm, x);
  return SELECT(LESS(x, 0), NAN, SELECT(EQUAL(x, 0), -INFINITY, result));
}

Term mathLog(Term x) {
  Term exponent;
  Term f = splitExponent(x, &exponent);
  return withLogLimits(x, FMA(exponent, mathLn2, logNearOne(f)));
}

Term mathLog2(Term x) {
  Term exponent;
  Term f = splitExponent(x, &exponent);
  return withLogLimits(x, FMA(logNearOne(f), mathLog2E, exponent));
}

Term mathLog10(Term x) {
  Term exponent;
  Term f = splitExponent(x, &exponent);
  double log10E = 0x1.bcb7b1526e50ep-2;
  return withLogLimits(x, FMA(exponent, mathLn2 * log10E, MUL(logNearOne(f), log10E)));
}

Term mathLog1p(Term x) {
  Term sum = ADD(x, 1);
  Term exponent;
  Term f = splitExponent(sum, &exponent);
  Term lostInSum = FAST_DIV(SUB(x, SUB(sum, 1)), sum);
  Term result = FMA(exponent, mathLn2, ADD(logNearOne(f), lostInSum));
  return SELECT(EQUAL(x, 0), x, withLogLimits(sum, result));
}

/// x + y with its rounding error, where x is zero or the larger.
static Pair exactSum(Term x, Term y) {
  Term sum = ADD(x, y);
  return (Pair){sum, ADD(SUB(x, sum), y)};
}

static Pair preciseLog(Term x) {
  Term exponent;
  Term f = splitExponent(x, &exponent);
  Pair divisor = exactSum(TERM(2), f);
  Term reciprocal = FAST_DIV(1, divisor.high);
  Term s = MUL(f, reciprocal);
  Term sLow = MUL(FMA(NEG(s), divisor.low, FMA(NEG(s), divisor.high, f)), reciprocal);
  Pair ln2 = splitLn2(x);
  Pair leading = exactSum(MUL(exponent, ln2.high), ADD(s, s));
  Term small = FMA(sLow, FMA(ADD(s, s), s, 2), FMA(exponent, ln2.low, leading.low));
  return exactSum(leading.high, FMA(s, logTail(s), small));
}

/// |x|^y, but for the cases that are 1 by convention.
static Term powerOfMagnitude(Term x, Term y) {
  Pair logarithm = preciseLog(ABS(x));
  Term high = MUL(y, withLogLimits(ABS(x), logarithm.high));
  Term low = FMA(y, logarithm.low, FMA(y, logarithm.high, NEG(high)));
  return mathExpOfSum(high, SELECT(LESS(ABS(high), 1000), low, 0));
}

Term mathPow(Term x, Term y) {
  Term magnitude = powerOfMagnitude(x, y);
  Term half = MUL(y, 0.5);
  Term isOdd = AND(EQUAL(TRUNC(y), y), DIFFERENT(TRUNC(half), half));
  Term result = SELECT(isOdd, COPY_SIGN(magnitude, x), magnitude);
  Term isComplex = AND(AND(LESS(x, 0), LESS(-INFINITY, x)), DIFFERENT(TRUNC(y), y));
  Term isOne = OR(OR(EQUAL(x, 1), EQUAL(y, 0)), AND(EQUAL(x, -1), EQUAL(ABS(y), INFINITY)));
  return SELECT(isOne, 1, SELECT(isComplex, NAN, result));
}

Term mathPowInteger(Term x, Term n) {
  // f32 does not hold every exponent, so this is done in f64.
  Term wide = termToFloat("arith.extf", x, 64);
  Term magnitude = powerOfMagnitude(wide, termToFloat("arith.sitofp", n, 64));
  Term result = SELECT(HAS_BIT(n, 1), COPY_SIGN(magnitude, wide), magnitude);
  result = SELECT(COMPARE_INTEGERS(INT_EQ, n, 0), 1, result);
  return termToFloat("arith.truncf", result, typeBits(termElementType(x)));
}

Term mathRsqrt(Term x) {
  if (termIsDouble(x))
    return DIV(1, SQRT(x));
  Term isDenormal = LESS(x, FLT_MIN);
  Term root = termApproximate(UNARY("math.rsqrt", SELECT(isDenormal, MUL(x, 0x1p24), x)));
  return SELECT(isDenormal, MUL(root, 0x1p12), root);
}

Term mathCbrt(Term x) {
  Term a = ABS(x);
  Term estimate = mathExp(MUL(mathLog(a), 1.0 / 3));
  Term root = FMA(SUB(DIV(a, MUL(estimate, estimate)), estimate), 1.0 / 3, estimate);
  return SELECT(AND(LESS(0, a), LESS(a, INFINITY)), COPY_SIGN(root, x), x);
}
