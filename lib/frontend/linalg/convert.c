// Builds the row-level form of a structured op. Each operand becomes a view over the loops, and
// each scalar op of the body the same op on tensors; what no loop varies stays scalar.
#include "dialect/host_shims.h"
#include "lib/frontend/linalg/extracts.h"
#include "lib/frontend/linalg/plain_ops.h"
#include "lib/frontend/linalg/structured.h"
#include "lib/ir/arith_ops.h"
#include "lib/ir/index_ops.h"
#include "lib/ir/scf_ops.h"

#include <math.h>
#include <mlir-c/AffineExpr.h>

typedef struct Conversion {
  Arena *arena;
  Builder *b;
  const Structured *s;
  MlirValue domain; // Some tensor with the shape of the loops.
  Map values;       // From the body's values to their row-level forms.
} Conversion;

// Tensors hold indices as i64.
static MlirType storedType(const Conversion *c, MlirValue value) {
  MlirType type = valueElementType(value);
  return mlirTypeIsAIndex(type) ? c->b->i64 : type;
}

static MlirValue stored(const Conversion *c, MlirValue value) {
  return buildCast(c->b, "arith.index_cast", value, storedType(c, value));
}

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
  view = buildDropUnitDims(c->b, stored(c, view), access->fixed);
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

static MlirValue overLoops(const Conversion *c, MlirValue value) {
  MlirValue converted = lookUp(c, value);
  if (valueIsTensor(converted))
    return converted;
  return buildBroadcastLike(c->b, stored(c, converted), 0, c->domain);
}

static MlirValue buildLoopSize(const Conversion *c, int loop) {
  MlirAttribute maps = shimLinalgIndexingMaps(c->s->op);
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(maps); i++) {
    MlirAffineMap map = mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, i));
    for (int dim = 0; dim < mlirAffineMapGetNumResults(map); dim++) {
      MlirAffineExpr index = mlirAffineMapGetResult(map, dim);
      if (mlirAffineExprIsADim(index) && mlirAffineDimExprGetPosition(index) == loop)
        return buildTensorDim(c->b, mlirOperationGetOperand(c->s->op, i), dim);
    }
  }
  return noValue; // linalg's verifier has seen to it that there is one.
}

static MlirValue buildDomain(const Conversion *c) {
  const Structured *s = c->s;
  if (s->spanning >= 0)
    return buildInsertUnitDims(c->b, viewOperand(c, s->spanning),
                               dimsBelow(s->loops.rank) & ~s->accesses[s->spanning].loops);
  MlirValue sizes[TENSOR_SHAPE_CAPACITY];
  for (int loop = 0; loop < s->loops.rank; loop++)
    sizes[loop] = buildLoopSize(c, loop);
  return buildTensorSplat(c->b, buildInt(c->b, c->b->i1, 0), s->loops, sizes);
}

// `indexing` has an index over the loops for every axis. The row graph sees which are affine.
static MlirValue gatherOverLoops(const Conversion *c, Indexing *indexing) {
  indexing->axes = dimsBelow(tensorShapeOf(indexing->tensor).rank);
  MlirType type = tensorTypeOf(c->s->loops, storedType(c, indexing->tensor));
  indexing->tensor = stored(c, indexing->tensor);
  return buildGather(c->b, indexing, type);
}

static MlirValue gatherOperand(const Conversion *c, MlirValue operand, MlirAffineMap map) {
  MlirValue loops[TENSOR_SHAPE_CAPACITY] = {0};
  for (int loop = 0; loop < c->s->loops.rank; loop++)
    loops[loop] = buildIotaLike(c->b, loop, c->domain);
  Indexing indexing = {.tensor = operand};
  for (intptr_t dim = 0; dim < mlirAffineMapGetNumResults(map); dim++)
    indexing.indices[dim] = buildAffine(c->b, map, dim, loops, loops[0]);
  return gatherOverLoops(c, &indexing);
}

static void convertArguments(Conversion *c) {
  const Structured *s = c->s;
  c->domain = buildDomain(c);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(s->body); i++) {
    MlirValue argument = mlirBlockGetArgument(s->body, i);
    MlirValue operand = mlirOperationGetOperand(s->op, i);
    if (!mapGet(&s->needed, argument.ptr))
      continue;
    if (i == s->spanning)
      operand = c->domain;
    else if (s->accesses[i].computed.ptr)
      operand = gatherOperand(c, operand, s->accesses[i].computed);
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
static MlirValue convertView(const Conversion *c, MlirOperation op, const ViewExtract *view) {
  Builder *b = c->b;
  MlirValue source = mlirOperationGetOperand(op, 0);
  for (int dim = 0; dim < TENSOR_MAX_RANK; dim++) {
    if (!view->testedSizes[dim].ptr)
      continue;
    MlirValue tested = buildIntCast(b, lookUp(c, view->testedSizes[dim]), b->index);
    MlirValue same = buildCompareInt(b, INT_EQ, tested, buildTensorDim(b, source, dim));
    buildAssert(b, same, "a broadcast must test its source's size");
  }
  if (view->isReshaped)
    source =
        buildExpandShape(b, buildCollapseShape(b, source, dimBit(0)), dimBit(0), view->shape, NULL);
  return buildBroadcastLike(b, viewThrough(c, source, &view->access), view->access.loops,
                            c->domain);
}

static MlirValue convertGather(const Conversion *c, MlirOperation op) {
  Indexing indexing = {.tensor = mlirOperationGetOperand(op, 0)};
  Guards guards = {0};
  for (intptr_t i = 1; i < mlirOperationGetNumOperands(op); i++) {
    MlirValue index = mlirOperationGetOperand(op, i);
    indexing.indices[i - 1] =
        overLoops(c, extractUnguarded(c->arena, index, i == 1 ? &guards : NULL));
  }
  for (size_t i = 0; i < guards.count; i++)
    indexing.mask = buildBoth(c->b, indexing.mask, overLoops(c, guards.items[i]));
  MlirLocation outer = c->b->location;
  c->b->location = mlirOperationGetLocation(op); // Where an index out of range is reported.
  MlirValue gathered = gatherOverLoops(c, &indexing);
  c->b->location = outer;
  return gathered;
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
  const ViewExtract *view = mapGet(&c->s->views, op.ptr);
  if (view)
    define(c, opResult(op), convertView(c, op, view));
  else if (varies && opIs(op, "tensor.extract"))
    define(c, opResult(op), convertGather(c, op));
  else if (opIs(op, "linalg.index"))
    define(c, opResult(op), buildIotaLike(c->b, (int)opInteger(op, "dim", 0), c->domain));
  else if (varies && (opIs(op, "arith.index_cast") || opIs(op, "arith.index_castui")))
    define(c, opResult(op), convertIndexCast(c, op));
  else
    copyOp(c, op, varies);
}

// Reductions

static double floatIdentity(ReduceKind kind) {
  if (kind == REDUCE_MAX || kind == REDUCE_MIN)
    return kind == REDUCE_MAX ? -INFINITY : INFINITY;
  return kind == REDUCE_PRODUCT;
}

// `start` is NULL if it is not a constant.
static bool isIdentity(ReduceKind kind, const Number *start, MlirType type) {
  if (!start)
    return false;
  if (mlirTypeIsAFloat(type))
    return start->real == floatIdentity(kind);
  int64_t value = start->integer;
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
  MlirValue value = buildWidened(c->b, overLoops(c, step->value));
  if (step->factor.ptr) {
    MlirValue factor = buildWidened(c->b, overLoops(c, step->factor));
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
                            const Number *start) {
  if (combiner.isUnsigned)
    return withSignFlipped(
        c, buildReduceOver(c->b, combiner.kind, withSignFlipped(c, x), c->s->reduced));
  if (combiner.nan == NAN_PROPAGATES)
    return buildReduceOver(c->b, combiner.kind, x, c->s->reduced);
  bool mayStartAsNan = !start || isnan(start->real);
  return reduceSkippingNan(c, combiner.kind, x, combiner.nan == NAN_SKIPPED && mayStartAsNan);
}

static MlirValue convertReduction(const Conversion *c, intptr_t result) {
  const Structured *s = c->s;
  Combiner combiner = s->accumulations[result].combiner;
  MlirValue start = stored(c, mlirOperationGetOperand(s->op, s->inputCount + result));
  Number number = {0};
  const Number *constant = formulaFindConstant(c->arena, start, &number) ? &number : NULL;
  MlirValue value = reduceRows(c, combiner, contributed(c, &s->accumulations[result]), constant);
  value = viewAsResult(c, result, value, dimsBelow(s->loops.rank) & ~s->reduced);
  if (combiner.nan == NAN_SKIPPED_IN_DATA)
    combiner.nan = NAN_PROPAGATES; // Only the start can still be one.
  if (!isIdentity(combiner.kind, constant, valueElementType(start)))
    value = combine(c, combiner, buildWidened(c->b, start), value);
  return buildCast(c->b, "arith.truncf", value, valueElementType(start));
}

// Gives each member that takes its value from this fold.
static void convertFold(const Conversion *c, const Fold *fold, MlirValue *out_results) {
  const Structured *s = c->s;
  DimMask kept = dimsBelow(s->loops.rank) & ~s->reduced;
  FoldOperands operands = {.domain = c->domain, .reduced = s->reduced};
  for (size_t i = 0; i < fold->count; i++) {
    intptr_t output = s->inputCount + fold->results[i];
    DimMask units = dimsWithin(~s->accesses[output].loops, kept);
    operands.starts[i] = buildInsertUnitDims(c->b, viewOperand(c, output), units);
    operands.elements[i] = fold->elements[i].ptr ? overLoops(c, fold->elements[i]) : noValue;
  }
  operands.mask = fold->mask.ptr ? overLoops(c, fold->mask) : noValue;
  if (fold->mask.ptr && !fold->maskPasses)
    operands.mask = buildCompareInt(c->b, INT_EQ, operands.mask,
                                    buildNumberLike(c->b, (Number){0}, operands.mask));
  MlirValue state[MAX_MEMBERS] = {0};
  fold->form->build(c->arena, c->b, fold, &operands, state);
  for (size_t i = 0; i < fold->count; i++)
    if (s->folds[fold->results[i]] == fold)
      out_results[fold->results[i]] = viewAsResult(c, fold->results[i], state[i], kept);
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
  intptr_t count = mlirOperationGetNumResults(structured->op);
  MlirValue *converted = ARENA_NEW(arena, MlirValue, (size_t)count);
  for (intptr_t i = 0; i < count; i++) {
    MlirValue result = mlirOperationGetResult(structured->op, i);
    if (!valueHasUses(result))
      continue;
    if (!structured->reduced)
      converted[i] = convertYielded(&c, i);
    else if (!structured->folds[i])
      converted[i] = convertReduction(&c, i);
    else if (!converted[i].ptr)
      convertFold(&c, structured->folds[i], converted);
    mlirValueReplaceAllUsesOfWith(
        result, buildCast(b, "arith.index_cast", converted[i], valueElementType(result)));
  }
}
