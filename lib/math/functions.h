// lib/math computes the math functions that a GPU has no instruction for, since no vendor's library
// is linked. In come kernels with ops such as math.tanh. Out go the same kernels with arithmetic in
// their place. expand_math.c has the table from ops to formulas.
//
// The math functions, as formulas without branches. Each takes and gives f32 or f64 terms unless it
// says otherwise. docs/math.md states their error bounds.
#ifndef NORM_MATH_FUNCTIONS_H
#define NORM_MATH_FUNCTIONS_H

#include "lib/math/term.h"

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

Term mathExp(Term x);
/// exp(high + low), for a finite `low` no larger than 1.
Term mathExpOfSum(Term high, Term low);
Term mathExp2(Term x);
Term mathExpm1(Term x);
Term mathLog(Term x);
Term mathLog2(Term x);
Term mathLog10(Term x);
Term mathLog1p(Term x);
Term mathPow(Term x, Term y);
/// x to the power of the integer term `n`.
Term mathPowInteger(Term x, Term n);
Term mathRsqrt(Term x);
Term mathCbrt(Term x);

// sigmoid.c

Term mathTanh(Term x);
Term mathErf(Term x);
Term mathErfc(Term x);

// hyperbolic.c

Term mathSinh(Term x);
Term mathCosh(Term x);
Term mathAsinh(Term x);
Term mathAcosh(Term x);
Term mathAtanh(Term x);

// trigonometric.c

/// These three are for f32 only.
Term mathSin(Term x);
Term mathCos(Term x);
Term mathTan(Term x);
Term mathAtan2(Term y, Term x);
Term mathAtan(Term x);
Term mathAsin(Term x);
Term mathAcos(Term x);

#endif
