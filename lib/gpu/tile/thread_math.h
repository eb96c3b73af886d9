// Unsigned i32 arithmetic on thread numbers. A null value stands for the number 0 and for a
// condition that always holds, so trivial terms build nothing.
#ifndef NORM_GPU_TILE_THREAD_MATH_H
#define NORM_GPU_TILE_THREAD_MATH_H

#include "lib/gpu/tile/reduce_route.h"
#include "lib/ir/builder.h"

/// `x` as a value that is never null.
MlirValue threadValue(Builder *b, MlirValue x);

MlirValue threadAdd(Builder *b, MlirValue x, MlirValue y);
MlirValue threadOffset(Builder *b, MlirValue x, int64_t offset);
MlirValue threadScale(Builder *b, MlirValue x, int64_t factor);
/// x / stride % count, for an `x` below `range`.
MlirValue threadDigit(Builder *b, MlirValue x, int64_t range, int64_t stride, int64_t count);

/// The number that `digits` pick out of `x`, which is below `range`.
MlirValue threadGetDigits(Builder *b, MlirValue x, int64_t range, const Digits *digits);
/// `x` with those digits replaced by the digits of `number`.
MlirValue threadSetDigits(Builder *b, MlirValue x, int64_t range, const Digits *digits,
                          MlirValue number);

/// Whether `x`, which is below `range`, is below `limit`, which is positive.
MlirValue threadIsBelow(Builder *b, MlirValue x, int64_t range, int64_t limit);
MlirValue threadBoth(Builder *b, MlirValue first, MlirValue second);

#endif
