// rms_norm, layer_norm and group_norm, forward and backward. They are one computation: rms_norm
// skips the mean, and group_norm has another frame.
#include "lib/frontend/decompose/statistics.h"

NormOp readNorm(MlirOperation op) {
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

NormOp readNormBackward(MlirOperation op) {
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

Frame frameOfNorm(Builder *b, MlirOperation op, MlirValue x) {
  bool grouped = opIs(op, "norm.group_norm") || opIs(op, "norm.group_norm_backward");
  return grouped ? frameOverChannelGroups(b, op, x) : frameOverAxes(b, op, x);
}

void decomposeNorm(Builder *b, MlirOperation op) {
  NormOp norm = readNorm(op);
  Frame frame = frameOfNorm(b, op, norm.x);
  const Frame *f = &frame;
  Statistics stats =
      statisticsCompute(f, &(StatisticsRequest){.centers = norm.centers, .eps = norm.eps});
  MlirValue y = stats.normalized;
  if (norm.weight.ptr)
    y = frameMul(f, y, frameReadParameter(f, norm.weight));
  if (norm.bias.ptr)
    y = frameAdd(f, y, frameReadParameter(f, norm.bias));
  frameWriteWhole(f, norm.y, y);
  frameWriteStatistic(f, norm.mean, stats.mean);
  Boosted rstd = stats.rstd;
  if (norm.rstd.ptr)
    frameWriteStatistic(f, norm.rstd,
                        rstd.boost.ptr ? buildMul(b, rstd.value, rstd.boost) : rstd.value);
}

// g = dy * weight. Where the product rounds, it must round alike in g and in mean(g), or the two
// would not cancel in a row of width 1.
static MlirValue weightedGradient(const Frame *f, const NormOp *norm, MlirValue dy) {
  if (!norm->weight.ptr)
    return dy;
  MlirValue weight = frameReadParameter(f, norm->weight);
  bool exact =
      typeBits(valueElementType(norm->dy)) <= 16 && typeBits(valueElementType(norm->weight)) <= 16;
  return exact || !norm->centers ? frameMul(f, dy, weight) : buildMul(f->b, dy, weight);
}

// x - mean can overflow, and half of it cannot. So with a saved mean, `normalized` is half of the
// true value, and `projection` twice, which costs no more than the true ones would.
static Statistics readStatistics(const Frame *f, const NormOp *norm, MlirValue g) {
  Statistics stats = {.rstd = {.value = frameReadStatistic(f, norm->savedRstd, false)}};
  MlirValue centered = f->x;
  if (norm->centers) {
    MlirValue mean = frameReadStatistic(f, norm->savedMean, false);
    mean = buildMul(f->b, mean, frameConstant(f, 0.5, mean));
    centered = frameMul(f, f->x, frameConstant(f, 0.5, f->x));
    centered = frameSub(f, centered, frameSpread(f, mean));
  }
  stats.normalized = statisticsTimes(f, centered, stats.rstd);
  if (!g.ptr)
    return stats;
  stats.projection = frameReduce(f, REDUCE_MEAN, frameMul(f, g, stats.normalized));
  if (norm->centers)
    stats.projection = buildMul(f->b, stats.projection, frameConstant(f, 4, stats.projection));
  return stats;
}

// dx = rstd * (g - mean(g) - normalized * mean(g * normalized))
static MlirValue inputGradient(const Frame *f, const Statistics *stats, MlirValue g,
                               MlirValue meanG) {
  MlirValue along = frameMul(f, stats->normalized, frameSpread(f, stats->projection));
  // The mean goes first: where g is nearly constant, the projection would be lost beside it.
  if (meanG.ptr)
    g = frameSub(f, g, frameSpread(f, meanG));
  return statisticsTimes(f, frameSub(f, g, along), stats->rstd);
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
  NormOp norm = readNormBackward(op);
  Frame frame = frameOfNorm(b, op, norm.x);
  const Frame *f = &frame;
  MlirValue dy = frameReadWhole(f, norm.dy);
  frameWriteGradient(f, norm.db, dy, 1);
  if (!norm.dx.ptr)
    checkUnreadSizes(f, &norm, dy);
  if (!norm.dx.ptr && !norm.dw.ptr)
    return;
  MlirValue g = norm.dx.ptr ? weightedGradient(f, &norm, dy) : noValue;
  MlirValue meanG = g.ptr && norm.centers ? frameReduce(f, REDUCE_MEAN, g) : noValue;
  Statistics stats =
      norm.savedRstd.ptr
          ? readStatistics(f, &norm, g)
          : statisticsCompute(f, &(StatisticsRequest){norm.centers, norm.eps, g, meanG});
  if (norm.dw.ptr)
    frameWriteGradient(f, norm.dw, frameMul(f, dy, stats.normalized), norm.savedMean.ptr ? 2 : 1);
  if (norm.dx.ptr)
    frameWriteWhole(f, norm.dx, inputGradient(f, &stats, g, meanG));
}
