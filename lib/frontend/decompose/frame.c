#include "lib/frontend/decompose/decompose.h"

#include "lib/ir/index_ops.h"
#include "lib/ir/scf_ops.h"

static MlirType computeType(Builder *b, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    MlirType type = mlirValueGetType(mlirOperationGetOperand(op, i));
    if (typeRank(type) > 0 && mlirTypeIsAF64(typeElement(type)))
      return b->f64;
  }
  return b->f32;
}

static DimMask declaredAxes(MlirOperation op, MlirValue x) {
  return opAxes(op, tensorShapeOf(x).rank);
}

static MlirValue splitIntoBlocks(const Frame *f, MlirValue value) {
  MlirAttribute block = opAttribute(f->op, "block");
  int64_t inner[TENSOR_SHAPE_CAPACITY];
  int count = dimsList(f->axes, inner);
  for (int i = 0; i < count; i++) {
    int64_t length =
        block.ptr ? mlirDenseI64ArrayGetElement(block, i) : opInteger(f->op, "group", 1);
    value = buildSplitDim(f->b, value, (int)inner[i] - 1, DYNAMIC_SIZE, length);
  }
  return value;
}

static MlirValue splitAndWiden(const Frame *f, MlirValue value, int dim) {
  if (f->split != NO_SPLIT)
    value = buildSplitDim(f->b, value, dim, f->groups, DYNAMIC_SIZE);
  if (f->inBlocks)
    value = splitIntoBlocks(f, value);
  if (!mlirTypeIsAFloat(valueElementType(value)))
    return buildCast(f->b, "arith.sitofp", value, f->compute);
  return buildFloatCast(f->b, value, f->compute);
}

static Frame withInput(Frame f, MlirValue x) {
  f.compute = computeType(f.b, f.op);
  f.source = x;
  f.x = splitAndWiden(&f, x, f.split);
  return f;
}

Frame frameOverAxes(Builder *b, MlirOperation op, MlirValue x) {
  return withInput((Frame){.b = b, .op = op, .axes = declaredAxes(op, x), .split = NO_SPLIT}, x);
}

Frame frameOverChannelGroups(Builder *b, MlirOperation op, MlirValue x) {
  Frame f = {.b = b, .op = op, .groups = opInteger(op, "groups", 1)};
  f.split = (int)opInteger(op, "channel_axis", 1);
  f.axes = dimsBelow(tensorShapeOf(x).rank + 1) & ~dimBit(0) & ~dimBit(f.split);
  return withInput(f, x);
}

Frame frameOverBlocks(Builder *b, MlirOperation op, MlirValue x) {
  MlirAttribute block = opAttribute(op, "block");
  if (!block.ptr && !opHasAttribute(op, "group"))
    return frameOverAxes(b, op, x);
  DimMask axes = declaredAxes(op, x);
  int rank = tensorShapeOf(x).rank;
  if (block.ptr && !opHasAttribute(op, "axes"))
    axes = dimsBelow(rank) & ~dimsBelow(rank - mlirDenseArrayGetNumElements(block));
  Frame f = {.b = b, .op = op, .split = NO_SPLIT, .inBlocks = true};
  int64_t dims[TENSOR_SHAPE_CAPACITY];
  for (int i = 0, count = dimsList(axes, dims); i < count; i++)
    f.axes |= dimBit(dims[i] + i + 1);
  return withInput(f, x);
}

static int rankOf(MlirValue value) {
  return typeRank(mlirValueGetType(value));
}

static DimMask rowDims(const Frame *f) {
  return dimsBelow(rankOf(f->x)) & ~f->axes;
}

// The dimensions of `x` that those of a parameter run along, once it is split.
static DimMask parameterDims(const Frame *f, MlirValue parameter) {
  if (f->split != NO_SPLIT)
    return dimBit(f->split) | dimBit(f->split + 1);
  if (rankOf(parameter) == dimsCount(f->axes))
    return f->axes;
  return dimsBelow(rankOf(f->x)) & ~dimsBelow(rankOf(f->x) - rankOf(parameter));
}

// The dimensions of a declared statistic that stand for the axes.
static DimMask keptAxes(const Frame *f, MlirValue statistic) {
  return rankOf(statistic) == rankOf(f->x) ? f->axes : 0;
}

static void requireSameSize(Builder *b, MlirValue x, int xDim, MlirValue y, int yDim) {
  if (tensorShapeOf(x).sizes[xDim] != DYNAMIC_SIZE)
    return;
  MlirValue expected = buildTensorDim(b, x, xDim);
  MlirValue size = buildTensorDim(b, y, yDim);
  buildAssert(b, buildCompareInt(b, INT_EQ, expected, size), "the sizes must be equal");
}

void frameCheckSizes(const Frame *f, MlirValue whole) {
  for (int dim = 0; dim < rankOf(f->x); dim++)
    requireSameSize(f->b, f->x, dim, whole, dim);
}

// Sizes are tied before a split, which would leave only their quotients equal.
MlirValue frameReadWhole(const Frame *f, MlirValue operand) {
  operand = buildTensorCast(f->b, operand, tensorShapeOf(f->source));
  if (f->split != NO_SPLIT)
    requireSameSize(f->b, f->source, f->split, operand, f->split);
  return splitAndWiden(f, operand, f->split);
}

MlirValue frameReadParameter(const Frame *f, MlirValue operand) {
  if (f->split != NO_SPLIT) {
    TensorShape channels = tensorShapeSelect(tensorShapeOf(f->source), dimBit(f->split));
    operand = buildTensorCast(f->b, operand, channels);
    requireSameSize(f->b, f->source, f->split, operand, 0);
  }
  MlirValue wide = splitAndWiden(f, operand, 0);
  return buildBroadcastLike(f->b, wide, parameterDims(f, operand), f->x);
}

MlirValue frameReadStatistic(const Frame *f, MlirValue operand, bool stretch) {
  MlirValue value = buildDropUnitDims(f->b, operand, keptAxes(f, operand));
  if (!stretch)
    value = buildTensorCast(f->b, value, tensorShapeSelect(tensorShapeOf(f->x), rowDims(f)));
  return buildFloatCast(f->b, value, f->compute);
}

MlirValue frameReadScalar(const Frame *f, const char *name, MlirValue operand) {
  MlirAttribute number = opAttribute(f->op, name);
  if (number.ptr)
    return buildFloat(f->b, f->compute, mlirFloatAttrGetValueDouble(number));
  if (!operand.ptr)
    return noValue;
  if (valueIsTensor(operand))
    operand = buildTensorElement(f->b, buildCollapseShape(f->b, operand, 0));
  return buildFloatCast(f->b, operand, f->compute);
}

MlirValue frameRound(const Frame *f, MlirValue value, MlirType element) {
  if (mlirTypeEqual(valueElementType(value), element))
    return value;
  return typeBits(element) <= 8 ? buildConvert(f->b, value, element)
                                : buildFloatCast(f->b, value, element);
}

static void replaceResult(const Frame *f, MlirValue result, MlirValue value) {
  mlirValueReplaceAllUsesOfWith(result, buildTensorCast(f->b, value, tensorShapeOf(result)));
}

static MlirValue joinSplits(const Frame *f, MlirValue whole) {
  if (f->inBlocks)
    return buildCollapseShape(f->b, whole, rowDims(f));
  return f->split == NO_SPLIT ? whole : buildMergeDims(f->b, whole, f->split);
}

void frameWriteWhole(const Frame *f, MlirValue result, MlirValue whole) {
  if (!result.ptr)
    return;
  MlirValue value = frameRound(f, whole, valueElementType(result));
  replaceResult(f, result, joinSplits(f, value));
}

void frameWriteStatistic(const Frame *f, MlirValue result, MlirValue statistic) {
  if (!result.ptr)
    return;
  MlirValue value = frameRound(f, statistic, valueElementType(result));
  replaceResult(f, result, buildInsertUnitDims(f->b, value, keptAxes(f, result)));
}

void frameWriteGradient(const Frame *f, MlirValue result, MlirValue whole, double factor) {
  if (!result.ptr)
    return;
  DimMask units = f->split == NO_SPLIT ? tensorShapeUnitDims(tensorShapeOf(result)) : 0;
  int64_t dims[TENSOR_SHAPE_CAPACITY];
  int count = dimsList(parameterDims(f, result), dims);
  DimMask summed = dimsBelow(rankOf(whole));
  for (int i = 0; i < count; i++)
    if (!(units & dimBit(i)))
      summed &= ~dimBit(dims[i]);
  MlirValue sum = buildReduceOver(f->b, REDUCE_SUM, whole, summed);
  if (factor != 1)
    sum = buildMul(f->b, sum, frameConstant(f, factor, sum));
  MlirValue value = buildInsertUnitDims(f->b, frameRound(f, sum, valueElementType(result)), units);
  replaceResult(f, result, f->split == NO_SPLIT ? value : buildMergeDims(f->b, value, 0));
}

MlirValue frameReduce(const Frame *f, ReduceKind kind, MlirValue whole) {
  return buildReduceOver(f->b, kind, whole, f->axes);
}

MlirValue frameSpread(const Frame *f, MlirValue statistic) {
  return buildBroadcastLike(f->b, statistic, rankOf(statistic) ? rowDims(f) : 0, f->x);
}

MlirValue frameConstant(const Frame *f, double value, MlirValue like) {
  MlirValue scalar = buildFloat(f->b, valueElementType(like), value);
  return valueIsTensor(like) ? buildBroadcastLike(f->b, scalar, 0, like) : scalar;
}

MlirValue frameAdd(const Frame *f, MlirValue x, MlirValue y) {
  return withFastMath(f->b, buildAdd(f->b, x, y), "contract");
}

MlirValue frameSub(const Frame *f, MlirValue x, MlirValue y) {
  return withFastMath(f->b, buildSub(f->b, x, y), "contract");
}

MlirValue frameMul(const Frame *f, MlirValue x, MlirValue y) {
  return withFastMath(f->b, buildMul(f->b, x, y), "contract");
}

MlirValue frameApproximate(const Frame *f, const char *name, MlirValue x) {
  MlirValue value = buildUnary(f->b, name, x);
  return mlirTypeIsAF64(f->compute) ? value : withFastMath(f->b, value, "afn");
}
