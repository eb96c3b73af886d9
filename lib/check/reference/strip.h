// The reference's values. Each is an interval that holds every result that a right kernel can give,
// and they are worked on a strip at a time, in loops that the C compiler vectorizes.
//
// A float interval with both ends NaN is NaN for certain. [-inf, inf] is "anything", NaN included.
// Integers are sign-extended, so a true i1 is -1.
#ifndef NORM_CHECK_REFERENCE_STRIP_H
#define NORM_CHECK_REFERENCE_STRIP_H

#include "norm/Element.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) && defined(__GLIBC__)
#define VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORIZED
#endif

enum { STRIP_LENGTH = 512 };

typedef union Cell {
  double real;
  int64_t integer;
} Cell;

typedef struct Interval {
  Cell low;
  Cell high;
} Interval;

typedef struct Strip {
  Cell *low;
  Cell *high;  ///< May be `low` itself, in a strip of exact values.
  bool finite; ///< Of floats: no end is known to be infinite or NaN.
} Strip;

static inline Interval intervalOfReals(double low, double high) {
  return (Interval){{.real = low}, {.real = high}};
}

static inline Interval intervalOfIntegers(int64_t low, int64_t high) {
  return (Interval){{.integer = low}, {.integer = high}};
}

static inline Interval intervalAnything(void) {
  return intervalOfReals(-INFINITY, INFINITY);
}

static inline bool intervalIsAnything(Interval a) {
  return a.low.real == -INFINITY && a.high.real == INFINITY;
}

static inline bool intervalIsNan(Interval a) {
  return isnan(a.low.real);
}

static inline bool intervalIsPoint(Interval a) {
  return a.low.integer == a.high.integer;
}

static inline bool intervalAllows(bool real, Interval allowed, Cell got) {
  if (!real)
    return got.integer >= allowed.low.integer && got.integer <= allowed.high.integer;
  if (isnan(got.real))
    return intervalIsNan(allowed) || intervalIsAnything(allowed);
  return got.real >= allowed.low.real && got.real <= allowed.high.real;
}

static inline Interval stripGet(const Strip *strip, int64_t i) {
  return (Interval){strip->low[i], strip->high[i]};
}

static inline void stripSet(Strip *strip, int64_t i, Interval value) {
  strip->low[i] = value.low;
  strip->high[i] = value.high;
}

static inline Strip stripFrom(const Strip *strip, int64_t first) {
  return (Strip){strip->low + first, strip->high + first, strip->finite};
}

static inline void stripCopy(Strip to, Strip from, int count) {
  memcpy(to.low, from.low, (size_t)count * sizeof(Cell));
  memcpy(to.high, from.high, (size_t)count * sizeof(Cell));
}

static inline double realFromBits(uint64_t bits) {
  return (Cell){.integer = (int64_t)bits}.real;
}

static inline uint64_t realToBits(double real) {
  return (uint64_t)(Cell){.real = real}.integer;
}

/// These two give `a` if either is NaN.
static inline double lesser(double a, double b) {
  return b < a ? b : a;
}

static inline double greater(double a, double b) {
  return b > a ? b : a;
}

#endif
