// Small integer arithmetic. Arguments are not negative, except for minInt and maxInt.
#ifndef NORM_SUPPORT_INTEGER_H
#define NORM_SUPPORT_INTEGER_H

#include <stdbool.h>
#include <stdint.h>

static inline int64_t minInt(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t maxInt(int64_t a, int64_t b) {
  return a > b ? a : b;
}

static inline int64_t ceilDiv(int64_t a, int64_t b) {
  return a / b + (a % b != 0);
}

static inline int64_t roundUp(int64_t a, int64_t multiple) {
  return ceilDiv(a, multiple) * multiple;
}

static inline int64_t gcdInt(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

static inline int64_t lcmInt(int64_t a, int64_t b) {
  return a / gcdInt(a, b) * b;
}

static inline bool isPowerOfTwo(int64_t a) {
  return a > 0 && !(a & (a - 1));
}

/// The largest n with 2^n <= a, for a >= 1.
static inline int floorLog2(int64_t a) {
  return 63 - __builtin_clzll((uint64_t)a);
}

/// The smallest power of two that is at least `a`.
static inline int64_t ceilPowerOfTwo(int64_t a) {
  return a <= 1 ? 1 : INT64_C(2) << floorLog2(a - 1);
}

#endif
