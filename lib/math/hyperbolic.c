// The hyperbolic functions and their inverses, but for tanh.
#include "lib/math/functions.h"

/// Above this, x^2 + 1 and x^2 - 1 both round to x^2.
static const double large = 0x1p28;

static double sinhCoefficient(int k) {
  return mathInverseFactorial(2 * k + 3);
}

Lazy mathSinh(Lazy x) {
  Lazy z = MUL(x, x);
  Lazy near = FMA(MUL(z, lazySeries(z, sinhCoefficient, lazyIsDouble(x) ? 9 : 5)), x, x);
  Lazy half = mathHalfExp(x);
  return SELECT(LESS(z, 1), near, COPY_SIGN(SUB(half, FAST_DIV(0.25, half)), x));
}

Lazy mathCosh(Lazy x) {
  Lazy half = mathHalfExp(x);
  return MAXIMUM(ADD(half, FAST_DIV(0.25, half)), 1);
}

/// log(1 + `excess`), or log(2 x) for a large x.
static Lazy logOrAsymptote(Lazy x, Lazy excess) {
  Lazy isLarge = LESS(large, x);
  Lazy logarithm = mathLog1p(SELECT(isLarge, SUB(x, 1), excess));
  return SELECT(isLarge, ADD(logarithm, mathLn2), logarithm);
}

Lazy mathAsinh(Lazy x) {
  Lazy a = ABS(x);
  Lazy excess = FMA(a, FAST_DIV(a, ADD(SQRT(FMA(a, a, 1)), 1)), a);
  return COPY_SIGN(logOrAsymptote(a, excess), x);
}

Lazy mathAcosh(Lazy x) {
  Lazy t = SUB(x, 1);
  return SELECT(LESS(x, 1), NAN, logOrAsymptote(x, ADD(t, SQRT(FMA(t, t, ADD(t, t))))));
}

Lazy mathAtanh(Lazy x) {
  Lazy a = ABS(x);
  return COPY_SIGN(MUL(mathLog1p(DIV(ADD(a, a), SUB(1, a))), 0.5), x);
}
