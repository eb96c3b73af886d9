// tanh and erf, which activations apply to every element, and erfc. The f32 forms are kept short
// enough for such kernels to stay bound by memory. The tables are minimax or Chebyshev fits of the
// functions named above them.
#include "lib/math/functions.h"

#define POLYNOMIAL(x, table) lazyPolynomial(x, table, COUNT_OF(table))

// (tanh(x) / x - 1) / z in z = x^2, for |x| <= 0.7, is offset + residue / (z + pole).
static const struct {
  double offset, residue, pole;
} tanhNearZero = {-0.003782681326558234, -0.8145656115873763, 2.47175};

// erf(x) / x - 1 in x^2, for |x| <= 0.75.
static const double erfNearZero[] = {0.128379086, -0.376119293, 0.112737319, -0.0263601326,
                                     0.00415870987};

// log2(erfc(x)), for x from 0.75 to 4. Beyond that it keeps falling.
static const double erfFarExponent[] = {-0.00147623179, -1.62074645,  -0.932000243,
                                        -0.136333907,   0.0241742387, -0.00203457589};

// (1 + 2 x) exp(x^2) erfc(x) in (x - 2) / (x + 2), for x from 0 to 10.5.
static const double erfcScaledSingle[] = {
    1.27697837,   -0.0927639902, -0.166031539,  0.164055556,    -0.0542029366,
    -0.008060514, 0.00862624869, 0.00131227856, -0.00122320175, -0.000396339543};

// The same in (x - 4) / (x + 4), for x from 0 to 28.
static const double erfcScaledDouble[] = {
    1.2329951186255526,      -0.1396211168405629,     0.01537965210262074,
    0.06809705425473732,     -0.10103906603635213,    0.09373283499679412,
    -0.06633036581152939,    0.03716751556249286,     -0.016197734059115006,
    0.005031969755895426,    -0.00075777334141333,    -0.00019925550755614952,
    0.000150622243948303,    -2.4403169244974074e-05, -1.1224789135154701e-05,
    5.7178872846321855e-06,  3.0135049944875397e-07,  -8.351619688696847e-07,
    6.270727157198311e-08,   1.1534943745754157e-07,  -7.71541861441783e-09,
    -1.3670989863347383e-08, -1.8206098680308682e-09};

Lazy mathTanh(Lazy x) {
  Lazy a = ABS(x);
  if (lazyIsDouble(x)) {
    Lazy grown = mathExpm1(MUL(MINIMUM(a, 20), 2));
    return COPY_SIGN(DIV(grown, ADD(grown, 2)), x);
  }
  // One reciprocal serves both the fit near 0 and 1 - 2 / (exp(2 a) + 1).
  Lazy isNear = LESS(a, 0.7);
  Lazy z = MUL(x, x);
  Lazy grown = lazyApproximate(UNARY("math.exp2", MUL(a, 2 * mathLog2E)));
  Lazy reciprocal = FAST_DIV(1, SELECT(isNear, ADD(z, tanhNearZero.pole), ADD(grown, 1)));
  Lazy near = FMA(MUL(z, FMA(reciprocal, tanhNearZero.residue, tanhNearZero.offset)), a, a);
  return COPY_SIGN(SELECT(isNear, near, FMA(reciprocal, -2, 1)), x);
}

static Lazy erfcOfMagnitude(Lazy x) {
  bool isDouble = lazyIsDouble(x);
  Lazy a = MINIMUM(ABS(x), isDouble ? 28 : 10.5);
  int centre = isDouble ? 4 : 2;
  Lazy q = FAST_DIV(SUB(a, centre), ADD(a, centre));
  Lazy scaled = isDouble ? POLYNOMIAL(q, erfcScaledDouble) : POLYNOMIAL(q, erfcScaledSingle);
  Lazy square = MUL(a, a);
  Lazy decay = mathExpOfSum(NEG(square), FMA(NEG(a), a, square));
  return MUL(FAST_DIV(scaled, FMA(a, 2, 1)), decay);
}

Lazy mathErfc(Lazy x) {
  Lazy tail = erfcOfMagnitude(x);
  return SELECT(LESS(x, 0), SUB(2, tail), tail);
}

/// The series of erf(x) / x - 1 in x^2.
static double erfCoefficient(int k) {
  double twoOverRootPi = 0x1.20dd750429b6dp+0;
  return (k % 2 ? -twoOverRootPi : twoOverRootPi) * mathInverseFactorial(k) / (2 * k + 1) - !k;
}

Lazy mathErf(Lazy x) {
  Lazy a = ABS(x);
  Lazy z = MUL(x, x);
  Lazy near;
  Lazy tail;
  if (lazyIsDouble(x)) {
    near = lazySeries(z, erfCoefficient, 17);
    tail = erfcOfMagnitude(x);
  } else {
    near = POLYNOMIAL(z, erfNearZero);
    tail = lazyApproximate(UNARY("math.exp2", POLYNOMIAL(a, erfFarExponent)));
  }
  return SELECT(LESS(lazyIsDouble(x) ? 0.875 : 0.75, a), COPY_SIGN(SUB(1, tail), x),
                FMA(near, x, x));
}
