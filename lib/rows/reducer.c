#include "lib/rows/reducer.h"

#include "lib/ir/arith_ops.h"

#include <math.h>

static MlirValue numberLike(Builder *b, MlirValue like, double number) {
  return buildFloat(b, mlirValueGetType(like), number);
}

static MlirValue isMinusInfinity(Builder *b, MlirValue x) {
  return buildCompareFloat(b, FLOAT_OEQ, x, numberLike(b, x, -INFINITY));
}

// Exponentials

// While the maximum is -inf so is every element, and each then counts as 0.
static MlirValue finiteMaximum(Formula f, const MlirValue *anchors) {
  MlirValue isEmpty = isMinusInfinity(f.b, anchors[0]);
  return buildSelect(f.b, isEmpty, numberLike(f.b, anchors[0], 0), anchors[0]);
}

static MlirValue exponential(Formula f, MlirValue x, MlirValue centre) {
  MlirValue value = buildUnary(f.b, "math.exp", buildSub(f.b, x, centre));
  return f.isApproximate ? withFastMath(f.b, value, "afn") : value;
}

static MlirValue moveExponentials(Formula f, MlirValue sum, const MlirValue *anchors,
                                  MlirValue centre) {
  MlirValue factor = exponential(f, anchors[0], centre);
  return buildMul(f.b, sum, buildFloatCast(f.b, factor, valueElementType(sum)));
}

// As written, a row that is all -inf sums exp(-inf + inf).
static MlirValue finishExponentials(Formula f, MlirValue sum, const MlirValue *anchors) {
  MlirValue isUndefined = isMinusInfinity(f.b, anchors[0]);
  return buildSelect(f.b, isUndefined, numberLike(f.b, sum, NAN), sum);
}

// Deviations

// An error in the centre enters the result only as its square, so a rough quotient will do.
static MlirValue mean(Formula f, const MlirValue *anchors) {
  MlirValue count = buildBinary(f.b, "arith.maxnumf", anchors[0], numberLike(f.b, anchors[0], 1));
  return withFastMath(f.b, buildBinary(f.b, "arith.divf", anchors[1], count), "afn");
}

static MlirValue square(Formula f, MlirValue x, MlirValue centre) {
  MlirValue difference = buildSub(f.b, x, centre);
  return withFastMath(f.b, buildMul(f.b, difference, difference), "contract");
}

// The count comes between the two factors, so that an empty state adds 0 however far it moves.
static MlirValue moveDeviations(Formula f, MlirValue sum, const MlirValue *anchors,
                                MlirValue centre) {
  MlirValue distance = buildSub(f.b, mean(f, anchors), centre);
  MlirValue added = buildMul(f.b, buildMul(f.b, distance, anchors[0]), distance);
  return buildAdd(f.b, sum, buildFloatCast(f.b, added, valueElementType(sum)));
}

// The first place of the maximum

static MlirValue maximum(Formula f, const MlirValue *anchors) {
  (void)f;
  return anchors[0];
}

// A NaN makes the maximum NaN, and then no number equals it.
static MlirValue attains(Formula f, MlirValue x, MlirValue centre) {
  if (!mlirTypeIsAFloat(valueElementType(x)))
    return buildCompareInt(f.b, INT_EQ, x, centre);
  MlirValue isEqual = buildCompareFloat(f.b, FLOAT_OEQ, x, centre);
  return buildBinary(f.b, "arith.ori", isEqual, buildCompareFloat(f.b, FLOAT_UNO, x, x));
}

static MlirValue moveFirst(Formula f, MlirValue index, const MlirValue *anchors, MlirValue centre) {
  MlirValue stays = attains(f, anchors[0], centre);
  return buildSelect(f.b, stays, index, buildIdentity(f.b, REDUCE_MIN, mlirValueGetType(index)));
}

Reducer reducerOf(ReduceKind kind) {
  switch (kind) {
  case REDUCE_EXPONENTIALS:
    return (Reducer){.adds = REDUCE_SUM,
                     .anchorCount = 1,
                     .anchors = {REDUCE_MAX},
                     .seldomMoves = true,
                     .centre = finiteMaximum,
                     .term = exponential,
                     .move = moveExponentials,
                     .finish = finishExponentials};
  case REDUCE_DEVIATIONS:
    return (Reducer){.adds = REDUCE_SUM,
                     .anchorCount = 2,
                     .anchors = {REDUCE_SUM, REDUCE_SUM},
                     .centre = mean,
                     .term = square,
                     .move = moveDeviations};
  case REDUCE_FIRST:
    return (Reducer){.adds = REDUCE_MIN,
                     .anchorCount = 1,
                     .anchors = {REDUCE_MAX},
                     .centre = maximum,
                     .term = attains,
                     .move = moveFirst};
  default:
    return (Reducer){.adds = kind};
  }
}
