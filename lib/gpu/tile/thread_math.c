#include "lib/gpu/tile/thread_math.h"

#include "lib/ir/arith_ops.h"
#include "lib/support/invariant.h"

static MlirValue withConstant(Builder *b, const char *name, MlirValue x, int64_t constant) {
  return buildBinary(b, name, x, buildInt(b, b->i32, constant));
}

MlirValue threadValue(Builder *b, MlirValue x) {
  return x.ptr ? x : buildInt(b, b->i32, 0);
}

MlirValue threadAdd(Builder *b, MlirValue x, MlirValue y) {
  if (x.ptr && y.ptr)
    return buildAdd(b, x, y);
  return x.ptr ? x : y;
}

MlirValue threadOffset(Builder *b, MlirValue x, int64_t offset) {
  return offset ? threadAdd(b, x, buildInt(b, b->i32, offset)) : x;
}

MlirValue threadScale(Builder *b, MlirValue x, int64_t factor) {
  return x.ptr && factor != 1 ? withConstant(b, "arith.muli", x, factor) : x;
}

MlirValue threadDigit(Builder *b, MlirValue x, int64_t range, int64_t stride, int64_t count) {
  INVARIANT(stride >= 1 && count >= 1);
  if (!x.ptr || count == 1 || stride >= range)
    return noValue;
  if (stride > 1)
    x = withConstant(b, "arith.divui", x, stride);
  return stride * count < range ? withConstant(b, "arith.remui", x, count) : x;
}

MlirValue threadGetDigits(Builder *b, MlirValue x, int64_t range, const Digits *digits) {
  MlirValue number = noValue;
  int64_t weight = 1;
  for (int i = 0; i < digits->length; i++) {
    MlirValue digit = threadDigit(b, x, range, digits->items[i].stride, digits->items[i].count);
    number = threadAdd(b, number, threadScale(b, digit, weight));
    weight *= digits->items[i].count;
  }
  return number;
}

MlirValue threadSetDigits(Builder *b, MlirValue x, int64_t range, const Digits *digits,
                          MlirValue number) {
  MlirValue result = x;
  int64_t weight = 1;
  for (int i = 0; i < digits->length; i++) {
    int64_t stride = digits->items[i].stride, count = digits->items[i].count;
    if (count == range)
      return number;
    MlirValue old = threadScale(b, threadDigit(b, x, range, stride, count), stride);
    MlirValue digit = threadDigit(b, number, digitsRange(digits), weight, count);
    result = buildSub(b, result, old);
    result = threadAdd(b, result, threadScale(b, digit, stride));
    weight *= count;
  }
  return result;
}

MlirValue threadIsBelow(Builder *b, MlirValue x, int64_t range, int64_t limit) {
  if (!x.ptr || range <= limit)
    return noValue;
  return buildCompareInt(b, INT_ULT, x, buildInt(b, b->i32, limit));
}

MlirValue threadBoth(Builder *b, MlirValue first, MlirValue second) {
  if (first.ptr && second.ptr)
    return buildBinary(b, "arith.andi", first, second);
  return first.ptr ? first : second;
}
