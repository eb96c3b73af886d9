#include "lib/frontend/linalg/probes.h"

#include <math.h>

enum { ORDINARY, TIED, SPREAD, AROUND_CONSTANTS, STYLE_COUNT };

// Knuth's linear congruential generator, whose high bits are the good ones.
static uint32_t nextWord(Probes *probes) {
  probes->state = probes->state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (uint32_t)(probes->state >> 32);
}

size_t probesChoose(Probes *probes, size_t count) {
  return nextWord(probes) % count;
}

void probesBeginTrial(Probes *probes) {
  probes->style = (probes->style + 1) % STYLE_COUNT;
  probes->largest = 0;
}

// One of the formula's constants, as both a float and an integer; zero if it has none.
static Number drawConstant(Probes *probes) {
  Number drawn = {0};
  for (size_t i = 0, seen = 0; i < probes->formula->steps.count; i++) {
    const FormulaStep *step = &probes->formula->steps.items[i];
    if (step->constant.ptr && isfinite(step->value.real) && !probesChoose(probes, ++seen))
      drawn = (Number){step->value.real + (double)step->value.integer, step->value.integer};
  }
  return drawn;
}

static double drawReal(Probes *probes) {
  static const double factors[] = {1, 1, -1, 0.5, 0.75, 2, -2};
  double ordinary = ldexp(nextWord(probes), -29) - 4;
  if (probes->style == TIED)
    return (double)probesChoose(probes, 5) - 2;
  if (probes->style == SPREAD)
    return ldexp(ordinary, (int)probesChoose(probes, 11) - 7);
  if (probes->style == ORDINARY || !probesChoose(probes, 3))
    return ordinary;
  double constant = drawConstant(probes).real;
  return constant * factors[probesChoose(probes, COUNT_OF(factors))];
}

static uint64_t drawInteger(Probes *probes, int bits) {
  uint64_t small = (uint64_t)probesChoose(probes, 5) - 2;
  if (probes->style == TIED)
    return small;
  if (probes->style == ORDINARY)
    return probesChoose(probes, 100);
  if (probes->style == AROUND_CONSTANTS)
    return small + (probesChoose(probes, 3) ? (uint64_t)drawConstant(probes).integer : 0);
  uint64_t high = (uint64_t)nextWord(probes) << 32;
  return probesChoose(probes, 4) ? high | nextWord(probes) : (UINT64_C(1) << (bits - 1)) + small;
}

Number probesDraw(Probes *probes, MlirType type) {
  int bits = typeBits(type);
  if (!mlirTypeIsAFloat(type))
    return (Number){.integer = numberWrap((int64_t)drawInteger(probes, bits), bits)};
  double real = drawReal(probes);
  probes->largest = fmax(probes->largest, fabs(real));
  return (Number){.real = real};
}

// The bound is far below the spacing of f32, so no factor in an f32 body is too near 1 to show.
bool probesAgree(const Probes *probes, Number a, Number b) {
  double bound = 1e-10 * (fmin(fabs(a.real), fabs(b.real)) + probes->largest);
  return numberEqual(a, b) || (a.integer == b.integer && fabs(a.real - b.real) <= bound);
}
