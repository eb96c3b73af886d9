// rms_norm, layer_norm and group_norm, forward and backward. They are one computation: rms_norm
// skips the mean, and group_norm has another frame.
#include "lib/decompose/decompose.h"

// The operands and results that any of the six ops may have; null where this one does not.
typedef struct NormOp {
  bool centers;
  MlirValue dy, x, weight, bias, savedMean, savedRstd, eps;
  MlirValue y, mean, rstd, dx, dw, db;
} NormOp;

typedef struct Statistics {
  MlirValue mean; // Null for rms_norm.
  MlirValue rstd;
  MlirValue centered; // x - mean, or x.
  // x minus a first estimate of the mean, which is known one reduction sooner, and the mean minus
  // that estimate. They are `centered` and null if the estimate is final.
  MlirValue roughlyCentered, correction;
} Statistics;

static NormOp readForward(MlirOperation op) {
  NormOp norm = {.centers = !opIs(op, "norm.rms_norm"),
                 .x = opOptionalOperand(op, 0),
                 .weight = opOptionalOperand(op, 1),
                 .bias = opOptionalOperand(op, 2),
                 .eps = opOptionalOperand(op, 3),
                 .y = opResult(op)};
  if (norm.centers) {
    norm.mean = opOptionalResult(op, 1);
    norm.rstd = opOptionalResult(op, 2);
  } else if (mlirOperationGetNumResults(op) > 1) {
    norm.rstd = mlirOperationGetResult(op, 1);
  }
  return norm;
}

static NormOp readBackward(MlirOperation op) {
  bool centers = !opIs(op, "norm.rms_norm_backward");
  return (NormOp){.centers = centers,
                  .dy = opOptionalOperand(op, 0),
                  .x = opOptionalOperand(op, 1),
                  .weight = opOptionalOperand(op, 2),
                  .savedMean = centers ? opOptionalOperand(op, 3) : noValue,
                  .savedRstd = opOptionalOperand(op, centers ? 4 : 3),
                  .eps = opOptionalOperand(op, centers ? 5 : 4),
                  .dx = opOptionalResult(op, 0),
                  .dw = opOptionalResult(op, 1),
                  .db = opOptionalResult(op, 2)};
}

static Frame frameFor(Builder *b, MlirOperation op, MlirValue x) {
  bool grouped = opIs(op, "norm.group_norm") || opIs(op, "norm.group_norm_backward");
  return grouped ? frameOverChannelGroups(b, op, x) : frameOverAxes(b, op, x);
}

static MlirValue subtractStatistic(const Frame *f, MlirValue whole, MlirValue statistic) {
  return buildSub(f->b, whole, frameSpread(f, statistic));
}

static MlirValue timesStatistic(const Frame *f, MlirValue whole, MlirValue statistic) {
  return frameMul(f, whole, frameSpread(f, statistic));
}

// A type of at most 8 significant bits leaves 16 of f32's spare, so 65536 equal values add up
// exactly.
static bool sumsExactly(MlirValue x) {
  MlirType element = valueElementType(x);
  return mlirTypeIsABF16(element) || typeBits(element) == 8;
}

// The rounding error of the first mean is all that a constant row would be left with, and rstd
// would magnify it. The mean of the differences measures that error, in the same round as their
// squares. Returns the variance about the corrected mean.
static MlirValue correctMean(const Frame *f, Statistics *stats, MlirValue meanSquare) {
  Builder *b = f->b;
  MlirValue rough = stats->mean;
  MlirValue error = frameReduce(f, REDUCE_MEAN, stats->roughlyCentered);
  MlirValue notFinite = buildCompareFloat(b, FLOAT_UNO, error, error);
  stats->mean = buildSelect(b, notFinite, rough, buildAdd(b, rough, error));
  stats->correction = buildSub(b, stats->mean, rough);
  stats->centered = subtractStatistic(f, f->x, stats->mean);
  MlirValue variance = buildSub(b, meanSquare, buildMul(b, error, error));
  return buildBinary(b, "arith.maximumf", variance, frameConstant(f, 0, variance));
}

static Statistics computeStatistics(const Frame *f, const NormOp *norm) {
  Statistics stats = {.centered = f->x};
  if (norm->centers) {
    stats.mean = frameReduce(f, REDUCE_MEAN, f->x);
    stats.centered = subtractStatistic(f, f->x, stats.mean);
  }
  stats.roughlyCentered = stats.centered;
  MlirValue variance = frameReduce(f, REDUCE_MEAN, frameMul(f, stats.centered, stats.centered));
  if (norm->centers && !sumsExactly(norm->x))
    variance = correctMean(f, &stats, variance);
  MlirValue eps = buildBroadcastLike(f->b, frameReadScalar(f, "eps", norm->eps), 0, variance);
  stats.rstd = frameApproximate(f, "math.rsqrt", buildAdd(f->b, variance, eps));
  return stats;
}

static Statistics readStatistics(const Frame *f, const NormOp *norm) {
  Statistics stats = {.centered = f->x, .rstd = frameReadStatistic(f, norm->savedRstd, false)};
  if (norm->centers) {
    stats.mean = frameReadStatistic(f, norm->savedMean, false);
    stats.centered = subtractStatistic(f, f->x, stats.mean);
  }
  stats.roughlyCentered = stats.centered;
  return stats;
}

void decomposeNorm(Builder *b, MlirOperation op) {
  NormOp norm = readForward(op);
  Frame frame = frameFor(b, op, norm.x);
  const Frame *f = &frame;
  Statistics stats = computeStatistics(f, &norm);
  MlirValue y = timesStatistic(f, stats.centered, stats.rstd);
  if (norm.weight.ptr)
    y = frameMul(f, y, frameReadParameter(f, norm.weight));
  if (norm.bias.ptr)
    y = frameAdd(f, y, frameReadParameter(f, norm.bias));
  frameWriteWhole(f, norm.y, y);
  frameWriteStatistic(f, norm.mean, stats.mean);
  frameWriteStatistic(f, norm.rstd, stats.rstd);
}

// g = dy * weight. Where the product rounds, it must round alike in g and in mean(g), or the two
// would not cancel in a row of width 1.
static MlirValue weightedGradient(const Frame *f, const NormOp *norm, MlirValue dy,
                                  MlirValue weight) {
  if (!weight.ptr)
    return dy;
  bool exact =
      typeBits(valueElementType(norm->dy)) <= 16 && typeBits(valueElementType(norm->weight)) <= 16;
  return exact || !norm->centers ? frameMul(f, dy, weight) : buildMul(f->b, dy, weight);
}

// With d = x - mean, and `product` = dy * d, which dw needs too:
//
//   dx = rstd * (g - mean(g) - d * slope)    slope = mean(product * weight) * rstd * rstd
//
// Neither mean waits for rstd, so recomputing the statistics adds no round of reductions to
// rms_norm, and one to layer_norm.
static MlirValue inputGradient(const Frame *f, const NormOp *norm, const Statistics *stats,
                               MlirValue dy, MlirValue product) {
  MlirValue weight = norm->weight.ptr ? frameReadParameter(f, norm->weight) : noValue;
  MlirValue g = weightedGradient(f, norm, dy, weight);
  MlirValue meanG = norm->centers ? frameReduce(f, REDUCE_MEAN, g) : noValue;
  if (stats->correction.ptr)
    product = frameMul(f, dy, stats->roughlyCentered);
  MlirValue dot = frameReduce(f, REDUCE_MEAN, weight.ptr ? frameMul(f, product, weight) : product);
  if (stats->correction.ptr)
    dot = frameSub(f, dot, frameMul(f, stats->correction, meanG));
  MlirValue slope = frameMul(f, frameMul(f, dot, stats->rstd), stats->rstd);
  MlirValue projection = timesStatistic(f, stats->centered, slope);
  // The mean goes first: where g is nearly constant, the projection would be lost beside it.
  if (norm->centers)
    g = frameSub(f, g, frameSpread(f, meanG));
  return timesStatistic(f, frameSub(f, g, projection), stats->rstd);
}

// Only dx reads every operand.
static void checkUnreadSizes(const Frame *f, const NormOp *norm, MlirValue dy) {
  frameCheckSizes(f, dy);
  if (norm->weight.ptr)
    frameCheckSizes(f, frameReadParameter(f, norm->weight));
  const MlirValue saved[] = {norm->savedMean, norm->savedRstd};
  for (size_t i = 0; i < COUNT_OF(saved) && !norm->dw.ptr; i++)
    if (saved[i].ptr)
      frameCheckSizes(f, frameSpread(f, frameReadStatistic(f, saved[i], false)));
}

void decomposeNormBackward(Builder *b, MlirOperation op) {
  NormOp norm = readBackward(op);
  Frame frame = frameFor(b, op, norm.x);
  const Frame *f = &frame;
  MlirValue dy = frameReadWhole(f, norm.dy);
  frameWriteGradient(f, norm.db, dy);
  if (!norm.dx.ptr)
    checkUnreadSizes(f, &norm, dy);
  if (!norm.dx.ptr && !norm.dw.ptr)
    return;
  Statistics stats = norm.savedRstd.ptr ? readStatistics(f, &norm) : computeStatistics(f, &norm);
  MlirValue product = frameMul(f, dy, stats.centered);
  if (norm.dw.ptr)
    frameWriteGradient(f, norm.dw, timesStatistic(f, product, stats.rstd));
  if (norm.dx.ptr)
    frameWriteWhole(f, norm.dx, inputGradient(f, &norm, &stats, dy, product));
}
