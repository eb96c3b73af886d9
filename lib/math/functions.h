// lib/math computes the math functions that a GPU has no instruction for, since no vendor's library
// is linked. In come kernels with ops such as math.tanh. Out go the same kernels with arithmetic in
// their place. lib/ir/ops.def gives each op its formula.
//
// The math functions, as formulas without branches. Each takes and gives f32 or f64 lazy values
// unless it says otherwise. docs/reference/math.md states their error bounds.
#ifndef NORM_MATH_FUNCTIONS_H
#define NORM_MATH_FUNCTIONS_H

#include "lib/math/lazy.h"

#include <math.h> // IWYU pragma: export

static const double mathLn2 = 0x1.62e42fefa39efp-1;
static const double mathLog2E = 0x1.71547652b82fep+0;
static const double mathPi = 0x1.921fb54442d18p+1;

static inline double mathInverseFactorial(int n) {
  double product = 1;
  for (int k = 2; k <= n; k++)
    product *= k;
  return 1 / product;
}

// exponential.c

Lazy mathExp(Lazy x);
/// exp(high + low), for a finite `low` no larger than 1.
Lazy mathExpOfSum(Lazy high, Lazy low);
/// exp(|x|) / 2, which is finite a little further than exp(|x|) is, and in f32 more accurate.
Lazy mathHalfExp(Lazy x);
Lazy mathExp2(Lazy x);
Lazy mathExpm1(Lazy x);
Lazy mathLog(Lazy x);
Lazy mathLog2(Lazy x);
Lazy mathLog10(Lazy x);
Lazy mathLog1p(Lazy x);
Lazy mathPow(Lazy x, Lazy y);
/// x to the power of the integer lazy value `n`.
Lazy mathPowInteger(Lazy x, Lazy n);
/// x to the power of `halves` / 2, where `halves` is -3, -1, 1 or 3.
Lazy mathPowHalves(Lazy x, int halves);
Lazy mathRsqrt(Lazy x);
Lazy mathCbrt(Lazy x);

// sigmoid.c

Lazy mathTanh(Lazy x);
Lazy mathErf(Lazy x);
Lazy mathErfc(Lazy x);

// hyperbolic.c

Lazy mathSinh(Lazy x);
Lazy mathCosh(Lazy x);
Lazy mathAsinh(Lazy x);
Lazy mathAcosh(Lazy x);
Lazy mathAtanh(Lazy x);

// trigonometric.c

/// These three are for f32 only.
Lazy mathSin(Lazy x);
Lazy mathCos(Lazy x);
Lazy mathTan(Lazy x);
Lazy mathAtan2(Lazy y, Lazy x);
Lazy mathAtan(Lazy x);
Lazy mathAsin(Lazy x);
Lazy mathAcos(Lazy x);

#endif
