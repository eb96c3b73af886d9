// A norm gives its backward op, which is right for rows whose squares overflow, and a softmax that
// is returned gives its own, which reads that result.
#include "lib/frontend/autodiff/reverse.h"

#include "lib/frontend/decompose/decompose.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

bool opIsNorm(MlirOperation op) {
  return opIs(op, "norm.rms_norm") || opIs(op, "norm.layer_norm") || opIs(op, "norm.group_norm");
}

// Building the ops

// Null result types are left out.
static MlirOperation buildLike(Builder *b, MlirOperation model, const char *name,
                               ValueList operands, TypeList results, bool hasEps) {
  int32_t segments[3];
  for (size_t i = 0; i < results.count; i++)
    segments[i] = results.items[i].ptr != NULL;
  MlirAttribute counts = results.count == COUNT_OF(segments)
                             ? attributeI32Array(b, segments, results.count)
                             : noAttribute;
  AttributeList attributes = ATTRIBUTES(
      {"eps", hasEps ? opAttribute(model, "eps") : noAttribute},
      {"axes", opAttribute(model, "axes")}, {"groups", opAttribute(model, "groups")},
      {"channel_axis", opAttribute(model, "channel_axis")}, {"resultSegmentSizes", counts});
  return buildOp(b, (OpSpec){.name = name,
                             .operands = operands,
                             .results = results,
                             .attributes = attributes,
                             .optionalOperands = true});
}

static MlirType typeOf(MlirValue value) {
  return value.ptr ? mlirValueGetType(value) : noType;
}

static MlirType typeAs(MlirValue value, MlirType element) {
  return value.ptr ? typeWithElement(mlirValueGetType(value), element) : noType;
}

// It has both statistics in the compute type, in the shapes of those of `norm` if it has any.
static NormOp buildForward(const Frame *f, const char *name, const NormOp *norm) {
  MlirType rows = tensorTypeOf(tensorShapeSelect(tensorShapeOf(f->x), ~f->axes), f->compute);
  MlirType y = typeOf(norm->y.ptr ? norm->y : norm->x);
  MlirType mean = norm->mean.ptr ? typeAs(norm->mean, f->compute) : rows;
  MlirType rstd = norm->rstd.ptr ? typeAs(norm->rstd, f->compute) : rows;
  return readNorm(buildLike(f->b, f->op, name, VALUES(norm->x, norm->weight, norm->bias, norm->eps),
                            norm->centers ? TYPES(y, mean, rstd) : TYPES(y, rstd), true));
}

// It computes the statistics itself unless `norm` has saved ones.
static MlirOperation buildBackward(Builder *b, MlirOperation model, const char *name,
                                   const NormOp *norm, TypeList results) {
  MlirValue eps = norm->savedRstd.ptr ? noValue : norm->eps;
  ValueList operands =
      norm->centers ? VALUES(norm->dy, norm->x, norm->weight, norm->savedMean, norm->savedRstd, eps)
                    : VALUES(norm->dy, norm->x, norm->weight, norm->savedRstd, eps);
  return buildLike(b, model, name, operands, results, !norm->savedRstd.ptr);
}

void normExposeStatistics(Builder *b, MlirOperation op) {
  builderSetBefore(b, op);
  NormOp old = readNorm(op);
  Frame f = frameOfNorm(b, op, old.x);
  NormOp made = buildForward(&f, opName(op), &old);
  mlirValueReplaceAllUsesOfWith(old.y, made.y);
  if (old.mean.ptr)
    mlirValueReplaceAllUsesOfWith(old.mean, frameRound(&f, made.mean, valueElementType(old.mean)));
  if (old.rstd.ptr)
    mlirValueReplaceAllUsesOfWith(old.rstd, frameRound(&f, made.rstd, valueElementType(old.rstd)));
  mlirOperationDestroy(op);
}

MlirOperation normBackwardWithStatistics(Builder *b, MlirOperation op) {
  NormOp norm = readNormBackward(op);
  if (norm.savedRstd.ptr)
    return op;
  builderSetBefore(b, op);
  char name[64];
  (void)snprintf(name, sizeof name, "%.*s", (int)(strrchr(opName(op), '_') - opName(op)),
                 opName(op));
  Frame f = frameOfNorm(b, op, norm.x);
  NormOp bare = {
      .centers = norm.centers, .x = buildFloatCast(b, norm.x, f.compute), .eps = norm.eps};
  NormOp forward = buildForward(&f, name, &bare);
  norm.savedMean = forward.mean;
  norm.savedRstd = forward.rstd;
  MlirOperation made = buildBackward(b, op, opName(op), &norm,
                                     TYPES(typeOf(norm.dx), typeOf(norm.dw), typeOf(norm.db)));
  MlirValue results[3];
  for (intptr_t i = 0; i < mlirOperationGetNumResults(made); i++)
    results[i] = mlirOperationGetResult(made, i);
  opReplace(op, results);
  return made;
}

static MlirValue spreadStatistic(const Frame *f, MlirValue statistic) {
  return frameSpread(f, frameReadStatistic(f, statistic, false));
}

static MlirValue centered(const Frame *f, const NormOp *norm) {
  return norm->centers ? frameSub(f, f->x, spreadStatistic(f, norm->mean)) : f->x;
}

// In halves, as the backward op has it, so that x - mean cannot overflow and is computed once.
static MlirValue normalized(const Frame *f, const NormOp *norm) {
  MlirValue rstd = spreadStatistic(f, norm->rstd);
  if (!norm->centers)
    return frameMul(f, f->x, rstd);
  MlirValue mean = frameReadStatistic(f, norm->mean, false);
  mean = buildMul(f->b, mean, frameConstant(f, 0.5, mean));
  MlirValue half = frameMul(f, f->x, frameConstant(f, 0.5, f->x));
  half = frameMul(f, frameSub(f, half, frameSpread(f, mean)), rstd);
  return frameAdd(f, half, half);
}

void normApplyStatistics(Builder *b, MlirOperation op) {
  builderSetAfter(b, op);
  NormOp norm = readNorm(op);
  Frame f = frameOfNorm(b, op, norm.x);
  MlirValue y = normalized(&f, &norm);
  if (norm.weight.ptr)
    y = frameMul(&f, y, frameReadParameter(&f, norm.weight));
  if (norm.bias.ptr)
    y = frameAdd(&f, y, frameReadParameter(&f, norm.bias));
  // The op itself still gives the sizes.
  MlirValue stand = buildUnary(b, "norm.stop_gradient", norm.y);
  for (MlirOpOperand use = mlirValueGetFirstUse(norm.y), next; use.ptr; use = next) {
    next = mlirOpOperandGetNextUse(use);
    MlirOperation user = mlirOpOperandGetOwner(use);
    intptr_t position = mlirOpOperandGetOperandNumber(use);
    if (!operandGivesOnlySizes(user, position) && !mlirOperationEqual(user, valueDefinition(stand)))
      mlirOperationSetOperand(user, position, stand);
  }
  frameWriteWhole(&f, stand, y);
}

// The rules

// A backward op reads a narrow gradient as it is, and knows that its products are exact.
static MlirValue narrowestForm(Reverse *r, Sum gradient, MlirValue like) {
  MlirValue value = sumBuild(r->a, gradient, like);
  MlirOperation op = valueDefinition(value);
  return opIs(op, "arith.extf") ? mlirOperationGetOperand(op, 0) : value;
}

static MlirValue zeroWhere(Builder *b, MlirValue condition, MlirValue value) {
  return buildSelect(b, condition, buildNumberAs(b, 0, valueElementType(value), value), value);
}

// A row that is not finite may be one that the program does not select. So it becomes a row of
// zeros, and its NaN goes into those elements of dy that are selected.
static void spareUnselectedRows(const Frame *f, NormOp *norm) {
  Builder *b = f->b;
  MlirValue rstd = frameReadStatistic(f, norm->rstd, false);
  MlirValue mean = norm->centers ? frameReadStatistic(f, norm->mean, false) : noValue;
  MlirValue test = buildBinary(b, "arith.divf", rstd, rstd);
  test = mean.ptr ? buildMul(b, test, mean) : test;
  MlirValue isBad = buildCompareFloat(b, FLOAT_UNO, buildSub(b, test, test), test);
  norm->savedRstd = zeroWhere(b, isBad, rstd);
  norm->savedMean = mean.ptr ? zeroWhere(b, isBad, mean) : noValue;
  isBad = frameSpread(f, isBad);
  isBad = f->split == NO_SPLIT ? isBad : buildMergeDims(b, isBad, f->split);
  isBad = buildTensorCast(b, isBad, tensorShapeOf(norm->x));
  norm->x = zeroWhere(b, isBad, norm->x);
  MlirValue dy = buildTensorCast(b, norm->dy, tensorShapeOf(norm->x));
  MlirValue zero = buildNumberAs(b, 0, valueElementType(dy), dy);
  MlirValue spoils = buildBinary(b, "arith.andi", isBad, buildCompareFloat(b, FLOAT_UNE, dy, zero));
  norm->dy = buildSelect(b, spoils, buildNumberAs(b, NAN, valueElementType(dy), dy), dy);
}

static void deriveOutput(Reverse *r, const Frame *f, NormOp norm, Sum gradient) {
  MlirValue inputs[] = {norm.x, norm.weight, norm.bias};
  MlirType types[COUNT_OF(inputs)] = {0};
  for (size_t i = 0; i < COUNT_OF(inputs); i++)
    types[i] = isActive(r, inputs[i]) ? typeAs(inputs[i], f->compute) : noType;
  if (!types[0].ptr && !types[1].ptr && !types[2].ptr)
    return;
  if (sumHasZeros(r->a, gradient)) {
    spareUnselectedRows(f, &norm);
  } else if (mapGet(&r->small, norm.rstd.ptr)) {
    norm.savedMean = norm.mean;
    norm.savedRstd = norm.rstd;
  }
  const char *name = arenaFormat(r->a->arena, "%s_backward", opName(f->op));
  MlirOperation made = buildBackward(r->b, f->op, name, &norm, (TypeList){types, COUNT_OF(types)});
  for (size_t i = 0; i < COUNT_OF(inputs); i++)
    if (types[i].ptr)
      gradientAddValue(r, inputs[i], opOptionalResult(made, (intptr_t)i), gradient);
}

// The gradient of a statistic, in the shape of the frame's whole values.
static Sum statisticGradient(Reverse *r, const Frame *f, MlirValue statistic) {
  Sum gradient = statistic.ptr ? gradientSum(r, statistic) : (Sum){0};
  if (!gradient.count)
    return gradient;
  MlirValue whole = spreadStatistic(f, sumBuild(r->a, gradient, statistic));
  return sumOfTerm(r->a, termOfValue(r->a, whole));
}

// What the variance gets from a gradient of rstd.
static Sum throughRoot(Reverse *r, const Frame *f, const NormOp *norm, Sum gradient) {
  Term cube = termPower(r->a, termOfValue(r->a, spreadStatistic(f, norm->rstd)), 3);
  return sumTimes(r->a, gradient, termTimes(r->a, termNumber(-0.5), cube));
}

static void deriveStatistics(Reverse *r, const Frame *f, const NormOp *norm) {
  Algebra *a = r->a;
  Sum dx = statisticGradient(r, f, norm->mean), ofRstd = statisticGradient(r, f, norm->rstd);
  if (ofRstd.count) {
    Term twice = termTimes(a, termNumber(2), termOfValue(a, centered(f, norm)));
    sumAddAll(a, &dx, sumTimes(a, throughRoot(r, f, norm, ofRstd), twice));
  }
  Term count = termOfCount(a, f->x, f->axes);
  if (!dx.count || count.coefficient == 0)
    return;
  MlirValue whole = sumBuild(a, sumTimes(a, dx, termPower(a, count, -1)), f->x);
  whole = f->split == NO_SPLIT ? whole : buildMergeDims(r->b, whole, f->split);
  gradientAddValue(r, norm->x, whole, (Sum){0});
}

// eps is added to the variance, which reaches y through rstd.
static void deriveEps(Reverse *r, const Frame *f, const NormOp *norm) {
  Algebra *a = r->a;
  Sum ofRstd = statisticGradient(r, f, norm->rstd);
  if (norm->dy.ptr) {
    Term term = termOfValue(a, frameReadWhole(f, norm->dy));
    if (norm->weight.ptr)
      term = termTimes(a, term, termOfValue(a, frameReadParameter(f, norm->weight)));
    term = termTimes(a, term, termOfValue(a, centered(f, norm)));
    sumAddAll(a, &ofRstd, sumAlong(a, sumOfTerm(a, term), f->axes, f->x, false));
  }
  MlirValue rows = frameReadStatistic(f, norm->rstd, false);
  Sum sum = sumMove(a, throughRoot(r, f, norm, ofRstd), ~f->axes, ~0U, rows);
  gradientAdd(r, norm->eps, sumAlong(a, sum, valueDims(rows), rows, false));
}

void deriveNorm(Reverse *r, MlirOperation op) {
  NormOp norm = readNorm(op);
  Frame f = frameOfNorm(r->b, op, norm.x);
  Sum gradient = gradientSum(r, norm.y);
  if (gradient.count) {
    norm.dy = narrowestForm(r, gradient, norm.y);
    deriveOutput(r, &f, norm, gradient);
  }
  deriveStatistics(r, &f, &norm);
  if (isActive(r, norm.eps))
    deriveEps(r, &f, &norm);
}

void deriveSoftmax(Reverse *r, MlirOperation op) {
  MlirValue x = mlirOperationGetOperand(op, 0), y = returnedForm(r->terminator, opResult(op));
  Sum gradient = gradientSum(r, opResult(op));
  MlirValue dy = narrowestForm(r, gradient, y);
  MlirValue dx = buildValue(r->b, arenaFormat(r->a->arena, "%s_backward", opName(op)),
                            typeAs(x, sumComputeType(r->a, gradient, y)), VALUES(dy, y),
                            ATTRIBUTES({"axes", opAttribute(op, "axes")}));
  gradientAddValue(r, x, dx, (Sum){0});
}
