// quantize: q = convert(x / scale), with the scale given or taken from the largest magnitude.
#include "lib/frontend/decompose/decompose.h"

enum { X_OPERAND, SCALE_OPERAND, UPPER_BOUND_OPERAND };

// The default floor of a scale is 1 / (FLOOR_FACTOR * maximum).
static const double FLOOR_FACTOR = 512;

static double largestValue(MlirType element) {
  switch (typeToElementType(element)) {
  case NORM_F8E4M3FN:
    return 448;
  case NORM_F8E4M3FNUZ:
    return 240;
  case NORM_F8E5M2:
    return 57344;
  default:
    return INT8_MAX;
  }
}

static double numberOr(MlirOperation op, const char *name, double fallback) {
  MlirAttribute number = opAttribute(op, name);
  return number.ptr ? mlirFloatAttrGetValueDouble(number) : fallback;
}

static MlirValue withConstant(const Frame *f, const char *name, MlirValue x, double constant) {
  return buildBinary(f->b, name, x, frameConstant(f, constant, x));
}

// For a positive normal number: any bit in the mantissa carries into the exponent.
static MlirValue roundUpToPowerOfTwo(const Frame *f, MlirValue x) {
  Builder *b = f->b;
  bool wide = mlirTypeIsAF64(f->compute);
  MlirType word = wide ? b->i64 : b->i32;
  int64_t mantissa = (INT64_C(1) << (wide ? 52 : 23)) - 1;
  MlirValue bits = buildCast(b, "arith.bitcast", x, word);
  bits = buildAdd(b, bits, buildBroadcastLike(b, buildInt(b, word, mantissa), 0, x));
  MlirValue exponentMask = buildBroadcastLike(b, buildInt(b, word, ~mantissa), 0, x);
  bits = buildBinary(b, "arith.andi", bits, exponentMask);
  MlirValue power = buildCast(b, "arith.bitcast", bits, f->compute);
  return buildSelect(b, buildCompareFloat(b, FLOAT_UNO, x, x), x, power);
}

static MlirValue computeScale(const Frame *f, MlirValue result) {
  Builder *b = f->b;
  double maximum = numberOr(f->op, "maximum", largestValue(valueElementType(opResult(f->op))));
  MlirValue amax = frameReduce(f, REDUCE_MAX, buildUnary(b, "math.absf", f->x));
  MlirValue bound =
      frameReadScalar(f, "upper_bound", opOptionalOperand(f->op, UPPER_BOUND_OPERAND));
  if (bound.ptr)
    amax = buildBinary(b, "arith.minimumf", amax, buildBroadcastLike(b, bound, 0, amax));
  MlirValue scale = withConstant(f, "arith.divf", amax, maximum);
  double floor = numberOr(f->op, "floor", 1 / (FLOOR_FACTOR * maximum));
  scale = withConstant(f, "arith.maximumf", scale, floor);
  if (opHasAttribute(f->op, "power_of_two"))
    scale = roundUpToPowerOfTwo(f, scale);
  scale = frameRound(f, scale, valueElementType(result));
  frameWriteStatistic(f, result, scale);
  return buildFloatCast(b, scale, f->compute);
}

static MlirValue readScale(const Frame *f) {
  MlirValue given = opOptionalOperand(f->op, SCALE_OPERAND);
  if (given.ptr && tensorShapeOf(given).rank > 0)
    return frameReadStatistic(f, given, true);
  return frameReadScalar(f, "scale", given);
}

void decomposeQuantize(Builder *b, MlirOperation op) {
  MlirValue x = opOptionalOperand(op, X_OPERAND);
  Frame f = opHasAttribute(op, "group") ? frameOverRuns(b, op, x) : frameOverAxes(b, op, x);
  bool computes = mlirOperationGetNumResults(op) > 1;
  MlirValue scale = computes ? computeScale(&f, mlirOperationGetResult(op, 1)) : readScale(&f);
  MlirValue q = buildBinary(b, "arith.divf", f.x, frameSpread(&f, scale));
  if (opHasAttribute(op, "maximum")) {
    double maximum = numberOr(op, "maximum", 0);
    q = withConstant(&f, "arith.minimumf", q, maximum);
    q = withConstant(&f, "arith.maximumf", q, -maximum);
  }
  frameWriteWhole(&f, opResult(op), q);
}
