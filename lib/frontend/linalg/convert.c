// Builds the row-level form of a structured op. Each operand becomes a view over the loops, and
// each scalar op of the body the same op on tensors; what no loop varies stays scalar.
#include "lib/frontend/linalg/structured.h"
#include "lib/ir/arith_ops.h"
#include "lib/ir/scf_ops.h"

#include <math.h>

typedef struct Conversion {
  Arena *arena;
  Builder *b;
  const Structured *s;
  MlirValue domain; // Some tensor with the shape of the loops.
  Map values;       // From the body's values to their row-level forms.
} Conversion;

// Views

// For each dimension of an operand that is not fixed, its position among the loops that index it.
static void loopOrder(const OperandAccess *access, int64_t *out_positions) {
  int64_t dims[TENSOR_SHAPE_CAPACITY];
  int rank = dimsCount(access->loops) + dimsCount(access->fixed);
  int count = dimsList(dimsBelow(rank) & ~access->fixed, dims);
  for (int i = 0; i < count; i++)
    out_positions[i] = dimsCount(access->loops & dimsBelow(access->loopOrIndex[dims[i]]));
}

// A tensor with one dimension for each loop that indexes it, in the loops' order.
static MlirValue viewThrough(const Conversion *c, MlirValue view, const OperandAccess *access) {
  for (int dim = 0; dim < TENSOR_MAX_RANK; dim++)
    if (access->fixed & dimBit(dim))
      view = buildTensorSliceAt(c->b, view, dim, access->loopOrIndex[dim]);
  view = buildDropUnitDims(c->b, view, access->fixed);
  int64_t order[TENSOR_SHAPE_CAPACITY];
  int64_t inverse[TENSOR_SHAPE_CAPACITY];
  loopOrder(access, order);
  for (int i = 0; i < dimsCount(access->loops); i++)
    inverse[order[i]] = i;
  view = buildTranspose(c->b, view, inverse);
  return buildTensorCast(c->b, view, tensorShapeSelect(c->s->loops, access->loops));
}

static MlirValue viewOperand(const Conversion *c, intptr_t position) {
  return viewThrough(c, mlirOperationGetOperand(c->s->op, position), &c->s->accesses[position]);
}

// The reverse of viewOperand, for a value with one dimension for each of `loops`.
static MlirValue viewAsResult(const Conversion *c, intptr_t result, MlirValue value,
                              DimMask loops) {
  const OperandAccess *access = &c->s->accesses[c->s->inputCount + result];
  int64_t order[TENSOR_SHAPE_CAPACITY];
  loopOrder(access, order);
  value = buildDropUnitDims(c->b, value, dimsWithin(~access->loops, loops));
  value = buildInsertUnitDims(c->b, buildTranspose(c->b, value, order), access->fixed);
  return buildTensorCast(c->b, value, tensorShapeOf(mlirOperationGetResult(c->s->op, result)));
}

// The body

static void define(Conversion *c, MlirValue value, MlirValue converted) {
  mapSet(c->arena, &c->values, value.ptr, converted.ptr);
}

// A value from outside the body is its own form.
static MlirValue lookUp(const Conversion *c, MlirValue value) {
  MlirValue converted = {mapGet(&c->values, value.ptr)};
  return converted.ptr ? converted : value;
}

// Tensors hold indices as i64.
static MlirType storedType(const Conversion *c, MlirValue scalar) {
  MlirType type = mlirValueGetType(scalar);
  return mlirTypeIsAIndex(type) ? c->b->i64 : type;
}

static MlirValue overLoops(const Conversion *c, MlirValue value) {
  MlirValue converted = lookUp(c, value);
  if (valueIsTensor(converted))
    return converted;
  converted = buildCast(c->b, "arith.index_cast", converted, storedType(c, value));
  return buildBroadcastLike(c->b, converted, 0, c->domain);
}

static void convertArguments(Conversion *c) {
  const Structured *s = c->s;
  MlirValue spanning = viewOperand(c, s->spanning);
  DimMask missing = dimsBelow(s->loops.rank) & ~s->accesses[s->spanning].loops;
  c->domain = buildInsertUnitDims(c->b, spanning, missing);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(s->body); i++) {
    MlirValue argument = mlirBlockGetArgument(s->body, i);
    MlirValue operand = mlirOperationGetOperand(s->op, i);
    if (!mapGet(&s->needed, argument.ptr))
      continue;
    if (i == s->spanning)
      operand = c->domain;
    else if (valueIsTensor(operand))
      operand = buildBroadcastLike(c->b, viewOperand(c, i), s->accesses[i].loops, c->domain);
    define(c, argument, operand);
  }
}

static void copyOp(Conversion *c, MlirOperation op, bool varies) {
  intptr_t count = mlirOperationGetNumOperands(op);
  MlirValue *operands = ARENA_NEW(c->arena, MlirValue, (size_t)count + 1);
  for (intptr_t i = 0; i < count; i++) {
    MlirValue operand = mlirOperationGetOperand(op, i);
    operands[i] = varies ? overLoops(c, operand) : lookUp(c, operand);
  }
  MlirOperation copy = mlirOperationClone(op);
  mlirOperationSetOperands(copy, count, operands);
  mlirBlockInsertOwnedOperationBefore(c->b->at.block, c->b->at.before, copy);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    MlirValue result = mlirOperationGetResult(copy, i);
    if (varies)
      mlirValueSetType(result, tensorTypeOf(c->s->loops, storedType(c, result)));
    define(c, mlirOperationGetResult(op, i), result);
  }
}

static MlirValue convertIndexCast(const Conversion *c, MlirOperation op) {
  MlirValue source = overLoops(c, mlirOperationGetOperand(op, 0));
  MlirType type = storedType(c, opResult(op));
  if (opIs(op, "arith.index_castui") && typeBits(type) > typeBits(valueElementType(source)))
    return buildCast(c->b, "arith.extui", source, type);
  return buildIntCast(c->b, source, type);
}

// A dynamic size never stretches in a row program, so it must be the loop's; then `size == 1` makes
// no difference, provided that `size` is this dimension's.
static MlirValue convertExtract(const Conversion *c, MlirOperation op, const ViewExtract *view) {
  Builder *b = c->b;
  MlirValue source = mlirOperationGetOperand(op, 0);
  for (int dim = 0; dim < TENSOR_MAX_RANK; dim++) {
    if (!view->testedSizes[dim].ptr)
      continue;
    MlirValue tested = buildIntCast(b, lookUp(c, view->testedSizes[dim]), b->index);
    MlirValue same = buildCompareInt(b, INT_EQ, tested, buildTensorDim(b, source, dim));
    buildAssert(b, same, "a broadcast must test its source's size");
  }
  return buildBroadcastLike(b, viewThrough(c, source, &view->access), view->access.loops,
                            c->domain);
}

static void convertAssert(Conversion *c, MlirOperation op) {
  MlirValue condition = mlirOperationGetOperand(op, 0);
  if (!mapGet(&c->s->varying, condition.ptr)) {
    copyOp(c, op, false);
    return;
  }
  MlirLocation outer = c->b->location;
  c->b->location = mlirOperationGetLocation(op);
  buildElementAssert(c->b, overLoops(c, condition), assertMessage(op), noValue, noValue);
  c->b->location = outer;
}

static void convertBodyOp(Conversion *c, MlirOperation op) {
  if (opIs(op, "cf.assert"))
    convertAssert(c, op);
  if (!mlirOperationGetNumResults(op) || !mapGet(&c->s->needed, opResult(op).ptr))
    return;
  bool varies = mapGet(&c->s->varying, opResult(op).ptr);
  ViewExtract view;
  if (structuredReadExtract(c->s, op, &view))
    define(c, opResult(op), convertExtract(c, op, &view));
  else if (opIs(op, "linalg.index"))
    define(c, opResult(op), buildIotaLike(c->b, (int)opInteger(op, "dim", 0), c->domain));
  else if (varies && (opIs(op, "arith.index_cast") || opIs(op, "arith.index_castui")))
    define(c, opResult(op), convertIndexCast(c, op));
  else
    copyOp(c, op, varies);
}

// Reductions

// The constant that every element of `value` is, or a null attribute.
static MlirAttribute uniformConstant(MlirValue value) {
  MlirOperation op = valueDefinition(value);
  while (opIs(op, "norm.broadcast") || opIs(op, "norm.transpose") || opIs(op, "tensor.splat") ||
         opIs(op, "tensor.extract") || opIs(op, "tensor.cast") || opIs(op, "tensor.expand_shape") ||
         opIs(op, "tensor.collapse_shape"))
    op = valueDefinition(mlirOperationGetOperand(op, 0));
  if (!opIs(op, "arith.constant"))
    return noAttribute;
  MlirAttribute constant = opAttribute(op, "value");
  if (mlirAttributeIsADenseElements(constant) && mlirDenseElementsAttrIsSplat(constant))
    return mlirDenseElementsAttrGetSplatValue(constant);
  return mlirAttributeIsAFloat(constant) || mlirAttributeIsAInteger(constant) ? constant
                                                                              : noAttribute;
}

static double floatIdentity(ReduceKind kind) {
  if (kind == REDUCE_MAX || kind == REDUCE_MIN)
    return kind == REDUCE_MAX ? -INFINITY : INFINITY;
  return kind == REDUCE_PRODUCT;
}

static bool isIdentity(ReduceKind kind, MlirAttribute start) {
  if (!start.ptr)
    return false;
  if (mlirAttributeIsAFloat(start))
    return mlirFloatAttrGetValueDouble(start) == floatIdentity(kind);
  if (typeBits(mlirAttributeGetType(start)) > 64)
    return false;
  int64_t value = mlirIntegerAttrGetValueInt(start);
  return ((kind == REDUCE_SUM || kind == REDUCE_OR) && value == 0) ||
         (kind == REDUCE_PRODUCT && value == 1) || (kind == REDUCE_AND && value == -1);
}

static MlirValue floatLike(const Conversion *c, double value, MlirValue like) {
  return buildBroadcastLike(c->b, buildFloat(c->b, valueElementType(like), value), 0, like);
}

static MlirValue combine(const Conversion *c, Combiner combiner, MlirValue x, MlirValue y) {
  bool greatest = combiner.kind == REDUCE_MAX;
  if (combiner.isUnsigned)
    return buildBinary(c->b, greatest ? "arith.maxui" : "arith.minui", x, y);
  if (combiner.nan != NAN_PROPAGATES)
    return buildBinary(c->b, greatest ? "arith.maxnumf" : "arith.minnumf", x, y);
  return buildCombine(c->b, combiner.kind, x, y);
}

static MlirValue widened(const Conversion *c, MlirValue x) {
  MlirType element = valueElementType(x);
  bool narrow = mlirTypeIsAFloat(element) && typeBits(element) < 32;
  return narrow ? buildFloatCast(c->b, x, c->b->f32) : x;
}

// What an iteration that is masked out contributes.
static MlirValue neutralLike(const Conversion *c, Combiner combiner, MlirValue like) {
  if (combiner.nan != NAN_PROPAGATES)
    return floatLike(c, NAN, like);
  MlirType element = valueElementType(like);
  MlirValue neutral = combiner.isUnsigned ? buildInt(c->b, element, -(combiner.kind == REDUCE_MIN))
                                          : buildIdentity(c->b, combiner.kind, element);
  return buildBroadcastLike(c->b, neutral, 0, like);
}

// A null value stands for no contribution.
static MlirValue masked(const Conversion *c, Combiner combiner, MlirValue condition,
                        MlirValue chosen, MlirValue otherwise) {
  if (!chosen.ptr && !otherwise.ptr)
    return noValue;
  chosen = chosen.ptr ? chosen : neutralLike(c, combiner, otherwise);
  otherwise = otherwise.ptr ? otherwise : neutralLike(c, combiner, chosen);
  return buildSelect(c->b, overLoops(c, condition), chosen, otherwise);
}

static MlirValue termOf(const Conversion *c, const AccumulationStep *step) {
  MlirValue value = widened(c, overLoops(c, step->value));
  if (step->factor.ptr) {
    MlirValue factor = widened(c, overLoops(c, step->factor));
    value = withFastMath(c->b, buildMul(c->b, value, factor), "contract");
  }
  if (!step->negated)
    return value;
  if (mlirTypeIsAFloat(valueElementType(value)))
    return buildUnary(c->b, "arith.negf", value);
  return buildSub(c->b, neutralLike(c, (Combiner){.kind = REDUCE_SUM}, value), value);
}

// All that one iteration contributes, in f32 or wider.
static MlirValue contributed(const Conversion *c, const Accumulation *accumulation) {
  Map totals = {0}; // What the iteration has contributed up to each step.
  MlirValue total = noValue;
  for (size_t i = accumulation->steps.count; i-- > 0;) {
    const AccumulationStep *step = &accumulation->steps.items[i];
    total = (MlirValue){mapGet(&totals, step->before.ptr)};
    if (step->condition.ptr) {
      MlirValue otherwise = {mapGet(&totals, step->otherwise.ptr)};
      total = masked(c, accumulation->combiner, step->condition, total, otherwise);
    } else {
      MlirValue term = termOf(c, step);
      total = total.ptr ? combine(c, accumulation->combiner, total, term) : term;
    }
    if (total.ptr)
      mapSet(c->arena, &totals, step->after.ptr, total.ptr);
  }
  return total;
}

// Turns the unsigned order into the signed one, and back.
static MlirValue withSignFlipped(const Conversion *c, MlirValue x) {
  MlirValue least = neutralLike(c, (Combiner){.kind = REDUCE_MAX}, x);
  return buildBinary(c->b, "arith.xori", x, least);
}

// norm.reduce propagates NaN, so NaN is replaced by the identity first. That is wrong only for a
// row of nothing but NaN that also starts from NaN, which `mayStartAsNan` pays to get right.
static MlirValue reduceSkippingNan(const Conversion *c, ReduceKind kind, MlirValue x,
                                   bool mayStartAsNan) {
  Builder *b = c->b;
  MlirValue isNan = buildCompareFloat(b, FLOAT_UNO, x, x);
  MlirValue numbers = buildSelect(b, isNan, floatLike(c, floatIdentity(kind), x), x);
  MlirValue extreme = buildReduceOver(b, kind, numbers, c->s->reduced);
  if (!mayStartAsNan)
    return extreme;
  MlirValue allNan = buildReduceOver(b, REDUCE_AND, isNan, c->s->reduced);
  return buildSelect(b, allNan, floatLike(c, NAN, extreme), extreme);
}

static MlirValue reduceRows(const Conversion *c, Combiner combiner, MlirValue x,
                            MlirAttribute start) {
  if (combiner.isUnsigned)
    return withSignFlipped(
        c, buildReduceOver(c->b, combiner.kind, withSignFlipped(c, x), c->s->reduced));
  if (combiner.nan == NAN_PROPAGATES)
    return buildReduceOver(c->b, combiner.kind, x, c->s->reduced);
  bool mayStartAsNan = !start.ptr || isnan(mlirFloatAttrGetValueDouble(start));
  return reduceSkippingNan(c, combiner.kind, x, combiner.nan == NAN_SKIPPED && mayStartAsNan);
}

static MlirValue convertReduction(const Conversion *c, intptr_t result) {
  const Structured *s = c->s;
  Combiner combiner = s->accumulations[result].combiner;
  MlirValue start = mlirOperationGetOperand(s->op, s->inputCount + result);
  MlirAttribute constant = uniformConstant(start);
  MlirValue value = reduceRows(c, combiner, contributed(c, &s->accumulations[result]), constant);
  value = viewAsResult(c, result, value, dimsBelow(s->loops.rank) & ~s->reduced);
  if (combiner.nan == NAN_SKIPPED_IN_DATA)
    combiner.nan = NAN_PROPAGATES; // Only the start can still be one.
  if (!isIdentity(combiner.kind, constant))
    value = combine(c, combiner, widened(c, start), value);
  return buildCast(c->b, "arith.truncf", value, valueElementType(start));
}

static MlirValue convertYielded(const Conversion *c, intptr_t result) {
  MlirValue yielded = mlirOperationGetOperand(mlirBlockGetTerminator(c->s->body), result);
  return viewAsResult(c, result, overLoops(c, yielded), dimsBelow(c->s->loops.rank));
}

void structuredConvert(Arena *arena, Builder *b, const Structured *structured) {
  Conversion c = {.arena = arena, .b = b, .s = structured};
  builderSetBefore(b, structured->op);
  convertArguments(&c);
  FOR_EACH_OP (op, structured->body)
    convertBodyOp(&c, op);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(structured->op); i++) {
    MlirValue result = mlirOperationGetResult(structured->op, i);
    if (valueHasUses(result))
      mlirValueReplaceAllUsesOfWith(result, structured->reduced ? convertReduction(&c, i)
                                                                : convertYielded(&c, i));
  }
}
