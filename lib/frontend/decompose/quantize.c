// quantize: q = convert(x / scale), with the scale given or taken from the largest magnitude, and
// dequantize, its inverse. No step here may fuse or be approximate: each order of operations is
// some library's, and its bytes depend on every rounding.
#include "lib/frontend/decompose/decompose.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { X_OPERAND, SCALE_OPERAND, UPPER_BOUND_OPERAND, MULTIPLIER_OPERAND };
enum { GLOBAL_SCALE_OPERAND = MULTIPLIER_OPERAND + 1, GLOBAL_MULTIPLIER_OPERAND, SEED_OPERAND };
enum { Q_RESULT, SCALE_RESULT, AMAX_RESULT };

// The default floor of a scale is 1 / (FLOOR_FACTOR * maximum).
static const double FLOOR_FACTOR = 512;

// The values of a type: 2^fractionBits of them from each power of two to the next, and below
// `leastNormal` the same step as above it. Integers are the floats that have no exponent to spare.
typedef struct Grid {
  double largest, leastNormal;
  int fractionBits;
} Grid;

static Grid gridOf(MlirType element) {
  switch (typeToElementType(element)) {
  case NORM_F64:
    return (Grid){DBL_MAX, DBL_MIN, DBL_MANT_DIG - 1};
  case NORM_F32:
    return (Grid){FLT_MAX, FLT_MIN, FLT_MANT_DIG - 1};
  case NORM_BF16:
    return (Grid){0x1.fep127, FLT_MIN, 7};
  case NORM_F16:
    return (Grid){65504, 0x1p-14, 10};
  case NORM_F8E4M3FN:
    return (Grid){448, 0x1p-6, 3};
  case NORM_F8E4M3FNUZ:
    return (Grid){240, 0x1p-7, 3};
  case NORM_F8E5M2:
    return (Grid){57344, 0x1p-14, 2};
  case NORM_F8E8M0FNU:
    return (Grid){0x1p127, 0x1p-127, 0};
  case NORM_F4E2M1FN:
    return (Grid){6, 1, 1};
  case NORM_I4:
    return (Grid){7, 4, 2};
  default:
    return (Grid){INT8_MAX, 64, 6};
  }
}

// What becomes of x, and the scale that says so.
typedef struct Scaling {
  MlirValue scale; ///< In its result's element type; null if it was given.
  const char *op;  ///< arith.mulf or arith.divf,
  MlirValue by;    ///< by this statistic or scalar.
} Scaling;

// Clauses

static double numberOr(const Frame *f, const char *name, double fallback) {
  MlirAttribute number = opAttribute(f->op, name);
  return number.ptr ? mlirFloatAttrGetValueDouble(number) : fallback;
}

static bool says(const Frame *f, const char *name, const char *word) {
  MlirAttribute clause = opAttribute(f->op, name);
  return clause.ptr && !strcmp(attributeString(clause), word);
}

static MlirType resultElement(const Frame *f, intptr_t segment) {
  return valueElementType(opOptionalResult(f->op, segment));
}

static double maximumOf(const Frame *f) {
  return numberOr(f, "maximum", gridOf(resultElement(f, Q_RESULT)).largest);
}

// A scalar if it has one element, and else a statistic that may stretch.
static MlirValue readFactor(const Frame *f, const char *name, MlirValue operand) {
  TensorShape shape = operand.ptr ? tensorShapeOf(operand) : (TensorShape){0};
  if (tensorShapeUnitDims(shape) == dimsBelow(shape.rank))
    return frameReadScalar(f, name, operand);
  return frameReadStatistic(f, operand, true);
}

static MlirValue stretch(const Frame *f, MlirValue factor, MlirValue like) {
  return buildBroadcastLike(f->b, factor, dimsBelow(tensorShapeOf(factor).rank), like);
}

// Arithmetic

static MlirValue withConstant(const Frame *f, const char *name, MlirValue x, double constant) {
  return buildBinary(f->b, name, x, frameConstant(f, constant, x));
}

static MlirValue compareWith(const Frame *f, FloatPredicate predicate, MlirValue x, double with) {
  return buildCompareFloat(f->b, predicate, x, frameConstant(f, with, x));
}

static MlirValue reciprocal(const Frame *f, MlirValue x) {
  return buildBinary(f->b, "arith.divf", frameConstant(f, 1, x), x);
}

static MlirValue widen(const Frame *f, MlirValue x) {
  return buildFloatCast(f->b, x, f->compute);
}

static MlirValue toBits(const Frame *f, MlirValue x) {
  return buildCast(f->b, "arith.bitcast", x, mlirTypeIsAF64(f->compute) ? f->b->i64 : f->b->i32);
}

static MlirValue fromBits(const Frame *f, MlirValue bits) {
  return buildCast(f->b, "arith.bitcast", bits, f->compute);
}

static MlirValue wordLike(const Frame *f, int64_t word, MlirValue like) {
  return buildBroadcastLike(f->b, buildInt(f->b, valueElementType(like), word), 0, like);
}

static MlirValue withWord(const Frame *f, const char *name, MlirValue bits, int64_t word) {
  return buildBinary(f->b, name, bits, wordLike(f, word, bits));
}

// The lowest bit of the exponent.
static int64_t exponentUnit(const Frame *f) {
  return INT64_C(1) << gridOf(f->compute).fractionBits;
}

// The bits of a positive normal number, rounded down to a power of two once `carry` is added.
static MlirValue exponentBits(const Frame *f, MlirValue x, int64_t carry) {
  MlirValue bits = toBits(f, x);
  bits = carry ? withWord(f, "arith.addi", bits, carry) : bits;
  return withWord(f, "arith.andi", bits, -exponentUnit(f));
}

// 1 / x for the bits of a power of two, where that is a normal number.
static MlirValue reciprocalOfPower(const Frame *f, MlirValue bits) {
  int64_t bias = ilogb(gridOf(f->compute).largest);
  return fromBits(f, buildSub(f->b, wordLike(f, 2 * bias * exponentUnit(f), bits), bits));
}

// x, or NaN where `witness` is not finite, in one instruction.
static MlirValue nanUnlessFinite(const Frame *f, MlirValue x, MlirValue witness) {
  MlirValue zero = frameConstant(f, 0, x);
  return buildValue(f->b, "math.fma", mlirValueGetType(x), VALUES(witness, zero, x), noAttributes);
}

// Computed scales

// What a rule adds to the bits of amax, so that they carry into the exponent where it rounds up.
static int64_t carryOfRule(const Frame *f, Grid grid) {
  int64_t unit = exponentUnit(f);
  if (says(f, "rule", "ceil"))
    return unit - 1;
  if (says(f, "rule", "even"))
    return unit >> (grid.fractionBits + 1);
  if (says(f, "rule", "rceil"))
    return 2 * unit - 1 - (int64_t)ldexp(grid.largest * (double)unit, -ilogb(grid.largest));
  return 0;
}

// An exponent of 0 stands for 2^-127, which is what both the reciprocal and the truncation make of
// it.
static Scaling scaleByRule(const Frame *f, MlirValue amax) {
  Builder *b = f->b;
  Grid grid = gridOf(resultElement(f, Q_RESULT));
  MlirValue bits = exponentBits(f, amax, carryOfRule(f, grid));
  bits = withWord(f, "arith.subi", bits, ilogb(grid.largest) * exponentUnit(f));
  bits = withWord(f, "arith.maxsi", bits, 0);
  MlirValue scale = fromBits(f, bits), by = reciprocalOfPower(f, bits);
  if (opHasAttribute(f->op, "skip_nan")) {
    MlirValue finite = compareWith(f, FLOAT_OLT, amax, INFINITY);
    scale = buildSelect(b, finite, scale, frameConstant(f, 0x1p127, amax));
    by = buildSelect(b, finite, by, frameConstant(f, 0x1p-127, amax));
  } else {
    scale = nanUnlessFinite(f, scale, amax);
    by = nanUnlessFinite(f, by, amax);
  }
  scale = buildCast(b, "arith.truncf", scale, mlirFloat8E8M0FNUTypeGet(b->context));
  return (Scaling){buildFloatCast(b, scale, resultElement(f, SCALE_RESULT)), "arith.mulf", by};
}

static Scaling scaleByQuotient(const Frame *f, MlirValue amax) {
  Builder *b = f->b;
  MlirType element = resultElement(f, SCALE_RESULT);
  Grid grid = gridOf(element);
  double maximum = maximumOf(f);
  double usual = opHasAttribute(f->op, "lower_bound") ? 0 : 1 / (FLOOR_FACTOR * maximum);
  double least = fmax(ldexp(grid.leastNormal, -grid.fractionBits), FLT_MIN);
  MlirValue scale = withConstant(f, "arith.divf", amax, maximum);
  scale = withConstant(f, "arith.maximumf", scale, fmax(numberOr(f, "floor", usual), least));
  bool isPower = opHasAttribute(f->op, "power_of_two");
  if (isPower) {
    MlirValue power = fromBits(f, exponentBits(f, scale, exponentUnit(f) - 1));
    scale = buildSelect(b, buildCompareFloat(b, FLOAT_UNO, scale, scale), scale, power);
  }
  scale = frameRound(f, scale, element);
  // Where fp8 saturates, a power of two does not stay one.
  isPower &= typeBits(element) > 8 || !grid.fractionBits;
  if (isPower || says(f, "order", "reciprocal"))
    return (Scaling){scale, "arith.mulf", reciprocal(f, widen(f, scale))};
  return (Scaling){scale, "arith.divf", widen(f, scale)};
}

static Scaling scaleByMultiplier(const Frame *f, MlirValue amax) {
  Builder *b = f->b;
  MlirValue by = buildBinary(b, "arith.divf", frameConstant(f, maximumOf(f), amax), amax);
  by = withConstant(f, "arith.minimumf", by, gridOf(f->compute).largest);
  if (opHasAttribute(f->op, "power_of_two"))
    by = fromBits(f, exponentBits(f, by, 0));
  MlirValue positive = compareWith(f, FLOAT_OGT, amax, 0);
  MlirValue finite = compareWith(f, FLOAT_OLT, amax, INFINITY);
  MlirValue usable = buildBinary(b, "arith.andi", positive, finite);
  by = buildSelect(b, usable, by, frameConstant(f, 1, by));
  MlirValue scale = frameRound(f, reciprocal(f, by), resultElement(f, SCALE_RESULT));
  return (Scaling){scale, "arith.mulf", by};
}

static Scaling scaleUnderGlobalScale(const Frame *f, MlirValue amax, MlirValue global) {
  MlirType element = resultElement(f, SCALE_RESULT);
  MlirValue scale = withConstant(f, "arith.divf", amax, maximumOf(f));
  scale = buildBinary(f->b, "arith.divf", scale, stretch(f, global, amax));
  scale = withConstant(f, "arith.maximumf", scale, gridOf(element).leastNormal);
  scale = frameRound(f, scale, element);
  MlirValue inverse = stretch(f, reciprocal(f, global), amax);
  return (Scaling){scale, "arith.mulf", buildBinary(f->b, "arith.divf", inverse, widen(f, scale))};
}

static Scaling scaleUnderGlobalMultiplier(const Frame *f, MlirValue amax, MlirValue global) {
  Builder *b = f->b;
  bool isVllm = !says(f, "order", "transformer_engine");
  double share = 1 / maximumOf(f);
  MlirValue first = isVllm ? withConstant(f, "arith.mulf", amax, share) : amax;
  MlirValue second = isVllm ? global : withConstant(f, "arith.mulf", global, share);
  MlirValue scale = buildMul(b, first, stretch(f, second, amax));
  scale = frameRound(f, scale, resultElement(f, SCALE_RESULT));
  MlirValue wide = widen(f, scale);
  MlirValue divisor = buildMul(b, wide, stretch(f, reciprocal(f, global), amax));
  if (!isVllm)
    return (Scaling){
        scale, "arith.mulf",
        withConstant(f, "arith.minimumf", reciprocal(f, divisor), gridOf(f->compute).largest)};
  MlirValue isZero = compareWith(f, FLOAT_OEQ, wide, 0);
  MlirValue by = reciprocal(f, divisor);
  return (Scaling){scale, "arith.mulf", buildSelect(b, isZero, frameConstant(f, 0, by), by)};
}

// To skip NaN, this ranks the bits: doubling them drops the sign, and the offset makes infinity the
// largest integer, so that NaN wraps around to below zero. It costs less than a maxnumf of each.
static MlirValue largestMagnitude(const Frame *f, DimMask axes) {
  Builder *b = f->b;
  if (!opHasAttribute(f->op, "skip_nan")) {
    MlirValue amax = buildReduceOver(b, REDUCE_MAX, buildUnary(b, "math.absf", f->x), axes);
    TensorShape covered = tensorShapeSelect(tensorShapeOf(f->x), axes);
    for (int dim = 0; dim < covered.rank; dim++)
      if (covered.sizes[dim] <= 0) // It may be empty.
        return withConstant(f, "arith.maximumf", amax, 0);
    return amax;
  }
  int64_t offset = (mlirTypeIsAF64(f->compute) ? INT64_MIN : INT32_MIN) + 2 * exponentUnit(f) - 1;
  MlirValue rank = withWord(f, "arith.shli", toBits(f, f->x), 1);
  rank = buildReduceOver(b, REDUCE_MAX, withWord(f, "arith.addi", rank, offset), axes);
  rank = withWord(f, "arith.subi", withWord(f, "arith.maxsi", rank, offset), offset);
  return fromBits(f, withWord(f, "arith.shrui", rank, 1));
}

static MlirValue boundedAmax(const Frame *f) {
  MlirValue amax = largestMagnitude(f, f->axes);
  MlirValue bound =
      frameReadScalar(f, "upper_bound", opOptionalOperand(f->op, UPPER_BOUND_OPERAND));
  if (bound.ptr)
    amax = buildBinary(f->b, "arith.minimumf", amax, stretch(f, bound, amax));
  if (opHasAttribute(f->op, "lower_bound"))
    amax = withConstant(f, "arith.maximumf", amax, numberOr(f, "lower_bound", 0));
  return amax;
}

static MlirValue readOperand(const Frame *f, intptr_t segment) {
  return readFactor(f, segment == SCALE_OPERAND ? "scale" : "", opOptionalOperand(f->op, segment));
}

static Scaling computedScaling(const Frame *f) {
  MlirValue amax = boundedAmax(f);
  MlirValue globalScale = readOperand(f, GLOBAL_SCALE_OPERAND);
  MlirValue globalMultiplier = readOperand(f, GLOBAL_MULTIPLIER_OPERAND);
  if (globalScale.ptr)
    return scaleUnderGlobalScale(f, amax, globalScale);
  if (globalMultiplier.ptr)
    return scaleUnderGlobalMultiplier(f, amax, globalMultiplier);
  if (opHasAttribute(f->op, "rule"))
    return scaleByRule(f, amax);
  return says(f, "order", "multiplier") ? scaleByMultiplier(f, amax) : scaleByQuotient(f, amax);
}

static Scaling scalingOf(const Frame *f) {
  if (opOptionalResult(f->op, SCALE_RESULT).ptr)
    return computedScaling(f);
  MlirValue multiplier = readOperand(f, MULTIPLIER_OPERAND);
  if (multiplier.ptr)
    return (Scaling){.op = "arith.mulf", .by = multiplier};
  MlirValue given = opOptionalOperand(f->op, SCALE_OPERAND), scale = readOperand(f, SCALE_OPERAND);
  if (given.ptr && mlirTypeIsAFloat8E8M0FNU(valueElementType(given)))
    return (Scaling){.op = "arith.mulf", .by = reciprocal(f, scale)};
  return (Scaling){.op = "arith.divf", .by = scale};
}

// Stochastic rounding

static MlirValue uniformNumbers(const Frame *f) {
  Builder *b = f->b;
  MlirValue seed = opOptionalOperand(f->op, SEED_OPERAND);
  MlirValue stream = buildInt(b, b->i64, opInteger(f->op, "stream", 0));
  static const int32_t segments[] = {1, 0, 1, 1};
  MlirValue numbers = buildValue(
      b, "norm.random", tensorTypeOf(tensorShapeOf(f->x), b->f32), VALUES(seed, stream, f->x),
      ATTRIBUTES({"operandSegmentSizes", attributeI32Array(b, segments, COUNT_OF(segments))}));
  return widen(f, numbers);
}

// Counts the steps of q's type in each magnitude, and rounds that count. Every step is exact, so
// the conversion that follows has nothing left to round. An infinity is first made a number that
// still saturates.
static MlirValue roundAtRandom(const Frame *f, MlirValue x) {
  Builder *b = f->b;
  Grid grid = gridOf(resultElement(f, Q_RESULT));
  MlirValue size =
      withConstant(f, "arith.minimumf", buildUnary(b, "math.absf", x), 2 * grid.largest);
  MlirValue step = exponentBits(f, withConstant(f, "arith.maxnumf", size, grid.leastNormal), 0);
  step = withWord(f, "arith.subi", step, grid.fractionBits * exponentUnit(f));
  MlirValue steps = buildMul(b, size, reciprocalOfPower(f, step));
  MlirValue whole = buildUnary(b, "math.floor", steps);
  MlirValue lost = buildSub(b, steps, whole);
  MlirValue goesUp = buildCompareFloat(b, FLOAT_OLT, uniformNumbers(f), lost);
  whole = buildSelect(b, goesUp, withConstant(f, "arith.addf", whole, 1), whole);
  return buildBinary(b, "math.copysign", buildMul(b, whole, fromBits(f, step)), x);
}

// The ops

static MlirValue hold(const Frame *f, MlirValue value, bool isStraight) {
  return isStraight ? buildUnary(f->b, "norm.stop_gradient", value) : value;
}

static MlirValue passGradient(const Frame *f, MlirValue value, bool isStraight) {
  if (isStraight && !f->b->failed)
    opSetAttribute(valueDefinition(value), "norm.straight_through", attributeUnit(f->b, true));
  return value;
}

static MlirValue clamp(const Frame *f, MlirValue x, MlirValue low, MlirValue high,
                       bool isStraight) {
  x = passGradient(f, buildBinary(f->b, "arith.minimumf", x, high), isStraight);
  return passGradient(f, buildBinary(f->b, "arith.maximumf", x, low), isStraight);
}

static void writeAmax(const Frame *f, MlirValue result, bool isStraight) {
  if (!result.ptr)
    return;
  MlirValue amax = largestMagnitude(f, dimsBelow(tensorShapeOf(f->x).rank));
  amax = frameRound(f, amax, valueElementType(result));
  amax = hold(f, amax, isStraight);
  mlirValueReplaceAllUsesOfWith(
      result, buildInsertUnitDims(f->b, amax, dimsBelow(tensorShapeOf(result).rank)));
}

static void quantize(Builder *b, MlirOperation op, bool isStraight) {
  Frame f = frameOverBlocks(b, op, opOptionalOperand(op, X_OPERAND));
  Scaling scaling = scalingOf(&f);
  if (scaling.scale.ptr) {
    frameWriteStatistic(&f, opOptionalResult(op, SCALE_RESULT),
                        hold(&f, scaling.scale, isStraight));
    scaling.by = hold(&f, scaling.by, isStraight);
  }
  MlirValue q = buildBinary(b, scaling.op, f.x, frameSpread(&f, scaling.by));
  if (opHasAttribute(op, "maximum")) {
    MlirValue high = frameConstant(&f, maximumOf(&f), q);
    q = clamp(&f, q, frameConstant(&f, -maximumOf(&f), q), high, isStraight);
  }
  if (opOptionalOperand(op, SEED_OPERAND).ptr) {
    // A clamp to one value gives that value, and lets the gradient pass.
    MlirValue rounded = hold(&f, roundAtRandom(&f, q), isStraight);
    q = isStraight ? clamp(&f, q, rounded, rounded, true) : rounded;
  }
  q = passGradient(&f, frameRound(&f, q, resultElement(&f, Q_RESULT)), isStraight);
  frameWriteWhole(&f, opOptionalResult(op, Q_RESULT), q);
  writeAmax(&f, opOptionalResult(op, AMAX_RESULT), isStraight);
}

void decomposeQuantize(Builder *b, MlirOperation op) {
  quantize(b, op, false);
}

void decomposeQuantizeStraight(Builder *b, MlirOperation op) {
  quantize(b, op, true);
}

// Its operands are those of quantize, less the upper bound and the seed.
void decomposeDequantize(Builder *b, MlirOperation op) {
  Frame f = frameOverBlocks(b, op, opOptionalOperand(op, X_OPERAND));
  MlirValue multiplier = readOperand(&f, MULTIPLIER_OPERAND - 1);
  MlirValue globalScale = readOperand(&f, GLOBAL_SCALE_OPERAND - 1);
  MlirValue globalMultiplier = readOperand(&f, GLOBAL_MULTIPLIER_OPERAND - 1);
  MlirValue by = frameSpread(&f, multiplier.ptr ? multiplier : readOperand(&f, SCALE_OPERAND));
  if (globalScale.ptr)
    by = buildMul(b, by, frameSpread(&f, globalScale));
  if (globalMultiplier.ptr)
    by = buildBinary(b, "arith.divf", by, frameSpread(&f, globalMultiplier));
  frameWriteWhole(&f, opResult(op),
                  buildBinary(b, multiplier.ptr ? "arith.divf" : "arith.mulf", f.x, by));
}
