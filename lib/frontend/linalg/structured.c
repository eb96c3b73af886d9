// Reads a structured op, and decides whether it fits a row program. Nothing here changes the IR.
#include "lib/frontend/linalg/structured.h"

#include "dialect/host_shims.h"
#include "lib/frontend/linalg/extracts.h"
#include "lib/ir/arith_ops.h"

#include <mlir-c/AffineExpr.h>

static bool contains(const Map *set, MlirValue value) {
  return mapGet(set, value.ptr) != NULL;
}

static void insert(Arena *arena, Map *set, MlirValue value) {
  if (value.ptr)
    mapSet(arena, set, value.ptr, value.ptr);
}

static bool anyOperandIn(const Map *set, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    if (contains(set, mlirOperationGetOperand(op, i)))
      return true;
  return false;
}

// Adds to `set` the body's values that are computed from its members.
static void addDependents(Arena *arena, MlirBlock body, Map *set) {
  FOR_EACH_OP (op, body)
    if (anyOperandIn(set, op))
      for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
        insert(arena, set, mlirOperationGetResult(op, i));
}

// Loops

static OperandAccess readAccess(Structured *s, MlirAffineMap map, TensorShape shape) {
  OperandAccess access = {0};
  bool isComputed = false;
  for (int dim = 0; dim < shape.rank; dim++) {
    MlirAffineExpr index = mlirAffineMapGetResult(map, dim);
    if (mlirAffineExprIsAConstant(index)) {
      access.fixed |= dimBit(dim);
      access.loopOrIndex[dim] = mlirAffineConstantExprGetValue(index);
    } else if (mlirAffineExprIsADim(index)) {
      intptr_t loop = mlirAffineDimExprGetPosition(index);
      isComputed |= (access.loops & dimBit(loop)) != 0;
      access.loops |= dimBit(loop);
      access.loopOrIndex[dim] = loop;
      if (shape.sizes[dim] != DYNAMIC_SIZE)
        s->loops.sizes[loop] = shape.sizes[dim];
    } else {
      isComputed = true;
    }
  }
  return isComputed ? (OperandAccess){.computed = map} : access;
}

static const char *readLoops(Arena *arena, Structured *s, MlirAttribute maps) {
  intptr_t count = mlirOperationGetNumOperands(s->op);
  MlirAffineMap first = mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, 0));
  if (mlirAffineMapGetNumDims(first) > TENSOR_MAX_RANK)
    return arenaFormat(arena, "has more than %d loops", TENSOR_MAX_RANK);
  s->loops.rank = (int)mlirAffineMapGetNumDims(first);
  for (int loop = 0; loop < s->loops.rank; loop++) {
    s->loops.sizes[loop] = DYNAMIC_SIZE;
    s->reduced |= shimLinalgLoopReduces(s->op, loop) ? dimBit(loop) : 0;
  }
  s->accesses = ARENA_NEW(arena, OperandAccess, (size_t)count);
  for (intptr_t i = 0; i < count; i++) {
    MlirAffineMap map = mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(maps, i));
    s->accesses[i] = readAccess(s, map, tensorShapeOf(mlirOperationGetOperand(s->op, i)));
  }
  return NULL;
}

static DimMask longLoops(const Structured *s) {
  return dimsBelow(s->loops.rank) & ~tensorShapeUnitDims(s->loops);
}

static const char *checkOutputs(const Structured *s) {
  for (intptr_t i = s->inputCount; i < mlirOperationGetNumOperands(s->op); i++) {
    const OperandAccess *access = &s->accesses[i];
    DimMask units = tensorShapeUnitDims(tensorShapeOf(mlirOperationGetOperand(s->op, i)));
    if (access->computed.ptr)
      return "writes its result at computed indices; index it by a permutation of the loops";
    if (access->fixed & ~units)
      return "writes only a part of its result";
    if ((access->loops & s->reduced) || (longLoops(s) & ~s->reduced & ~access->loops))
      return "has a result that is not indexed by exactly its parallel loops";
  }
  return NULL;
}

// Whether the indices of some tensor.extract follow every loop, as in a sum of gathered rows.
static bool hasSpanningExtract(Arena *arena, const Structured *s) {
  Map follows[TENSOR_MAX_RANK] = {0};
  for (int loop = 0; loop < s->loops.rank; loop++) {
    for (intptr_t i = 0; i < s->inputCount; i++)
      if (s->accesses[i].loops & dimBit(loop))
        insert(arena, &follows[loop], mlirBlockGetArgument(s->body, i));
    FOR_EACH_OP (op, s->body)
      if (opIs(op, "linalg.index") && opInteger(op, "dim", 0) == loop)
        insert(arena, &follows[loop], opResult(op));
    addDependents(arena, s->body, &follows[loop]);
  }
  FOR_EACH_OP (op, s->body) {
    DimMask missing = longLoops(s);
    for (int loop = 0; opIs(op, "tensor.extract") && loop < s->loops.rank; loop++)
      if (contains(&follows[loop], opResult(op)))
        missing &= ~dimBit(loop);
    if (!missing)
      return true;
  }
  return false;
}

static const char *findSpanning(Arena *arena, Structured *s) {
  bool isGeneral = opIs(s->op, "linalg.generic") || opIs(s->op, "linalg.reduce");
  bool hasWindows = false;
  for (s->spanning = 0; s->spanning < mlirOperationGetNumOperands(s->op); s->spanning++) {
    const OperandAccess *access = &s->accesses[s->spanning];
    hasWindows |= access->computed.ptr != NULL;
    if ((isGeneral || !s->reduced) && !(longLoops(s) & ~access->loops) && !access->computed.ptr &&
        valueIsTensor(mlirOperationGetOperand(s->op, s->spanning)))
      return NULL;
  }
  s->spanning = -1;
  if (hasWindows)
    return "reduces over windows, as a convolution or a pooling does; write a scan as norm.scan";
  return hasSpanningExtract(arena, s) ? NULL : "is a contraction, not a reduction over rows";
}

// Accumulations

static const char *readFold(Arena *arena, Structured *s, intptr_t result, const Map *carried) {
  Fold *fold = ARENA_NEW(arena, Fold, 1);
  const char *refusal = foldRead(arena, s->op, result, carried, &s->varying, fold);
  for (size_t i = 0; !refusal && i < fold->count; i++) {
    const Fold **known = &s->folds[fold->results[i]];
    if (!*known || (*known)->count < fold->count)
      *known = fold;
    insert(arena, &s->needed, fold->elements[i]);
    insert(arena, &s->needed, fold->mask);
  }
  return refusal;
}

static const char *readResult(Arena *arena, Structured *s, intptr_t result, const Map *carried) {
  Accumulation *accumulation = &s->accumulations[result];
  MlirValue yielded = mlirOperationGetOperand(mlirBlockGetTerminator(s->body), result);
  AccumulationVerdict verdict = accumulationRead(
      arena, mlirBlockGetArgument(s->body, s->inputCount + result), yielded, carried, accumulation);
  if (verdict == ACCUMULATION_FORGETS_NAN)
    return "comes from an arith.select that takes a NaN and drops it at the next element, so it "
           "cannot be reordered; use arith.maximumf or minimumf to keep NaN, or maxnumf or minnumf "
           "to skip it";
  if (verdict == ACCUMULATION_OTHER)
    return readFold(arena, s, result, carried);
  for (size_t k = 0; k < accumulation->steps.count; k++) {
    insert(arena, &s->needed, accumulation->steps.items[k].value);
    insert(arena, &s->needed, accumulation->steps.items[k].factor);
    insert(arena, &s->needed, accumulation->steps.items[k].condition);
  }
  return NULL;
}

static const char *readAccumulations(Arena *arena, Structured *s) {
  intptr_t count = mlirOperationGetNumResults(s->op);
  Map carried = {0};
  for (intptr_t i = 0; i < count; i++)
    insert(arena, &carried, mlirBlockGetArgument(s->body, s->inputCount + i));
  addDependents(arena, s->body, &carried);
  FOR_EACH_OP (op, s->body)
    if (opIs(op, "cf.assert") && anyOperandIn(&carried, op))
      return "asserts something of a running total, which a reordered reduction does not have";
  s->accumulations = ARENA_NEW(arena, Accumulation, (size_t)count);
  s->folds = ARENA_NEW(arena, const Fold *, (size_t)count);
  for (intptr_t i = 0; i < count; i++) {
    bool isOpen = valueHasUses(mlirOperationGetResult(s->op, i)) && !s->folds[i];
    const char *refusal = isOpen ? readResult(arena, s, i, &carried) : NULL;
    if (refusal)
      return arenaFormat(arena, "result %d %s", (int)i, refusal);
  }
  for (intptr_t i = 0; i < count; i++)
    if ((valueHasUses(mlirOperationGetResult(s->op, i)) || s->folds[i]) &&
        opIs(valueDefinition(mlirOperationGetOperand(s->op, s->inputCount + i)), "tensor.empty"))
      return "starts its reduction from an uninitialized tensor; fill it first";
  return NULL;
}

// The body

static void findVarying(Arena *arena, Structured *s) {
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(s->body); i++)
    if (valueIsTensor(mlirOperationGetOperand(s->op, i)))
      insert(arena, &s->varying, mlirBlockGetArgument(s->body, i));
  FOR_EACH_OP (op, s->body)
    if (opIs(op, "linalg.index"))
      insert(arena, &s->varying, opResult(op));
  addDependents(arena, s->body, &s->varying);
}

static bool isNeeded(const Structured *s, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    if (contains(&s->needed, mlirOperationGetResult(op, i)))
      return true;
  return opIs(op, "cf.assert");
}

// Whether `op` is a view, of whose operands only some sizes are needed.
static bool readExtract(Arena *arena, Structured *s, MlirOperation op) {
  if (!opIs(op, "tensor.extract") || !opHasRowTypes(op) || !anyOperandIn(&s->varying, op))
    return false;
  const ViewExtract *view = extractReadView(arena, s, op);
  s->gathers |= !view;
  if (!view)
    return false;
  mapSet(arena, &s->views, op.ptr, view);
  for (int dim = 0; dim < TENSOR_MAX_RANK; dim++)
    insert(arena, &s->needed, view->testedSizes[dim]);
  return true;
}

static const char *checkBodyOp(Arena *arena, MlirOperation op) {
  bool known = opInDialect(op, "arith") || opInDialect(op, "math") || opIs(op, "linalg.index") ||
               opIs(op, "tensor.extract") || opIs(op, "tensor.dim") || opIs(op, "cf.assert");
  if (known && opHasRowTypes(op))
    return NULL;
  return arenaFormat(arena, "holds %s, which is not scalar arith or math", opName(op));
}

static const char *readBody(Arena *arena, Structured *s) {
  OpArray ops = {0};
  FOR_EACH_OP (op, s->body)
    if (!opIs(op, "linalg.yield"))
      ARRAY_PUSH(arena, ops, op);
  for (size_t i = ops.count; i-- > 0;) {
    MlirOperation op = ops.items[i];
    bool needed = isNeeded(s, op);
    if (needed && readExtract(arena, s, op))
      continue;
    // Even an unneeded op is checked if it could have side effects.
    const char *refusal = needed || !shimOpIsDead(op) ? checkBodyOp(arena, op) : NULL;
    if (refusal)
      return refusal;
    for (intptr_t k = 0; needed && k < mlirOperationGetNumOperands(op); k++)
      insert(arena, &s->needed, mlirOperationGetOperand(op, k));
    for (intptr_t k = 0; needed && k < mlirOperationGetNumResults(op); k++)
      insert(arena, &s->needed, mlirOperationGetResult(op, k));
  }
  return NULL;
}

static void needYielded(Arena *arena, Structured *s) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(s->op); i++)
    if (valueHasUses(mlirOperationGetResult(s->op, i)))
      insert(arena, &s->needed, mlirOperationGetOperand(mlirBlockGetTerminator(s->body), i));
}

const char *structuredRead(Arena *arena, MlirOperation op, Structured *out_structured) {
  MlirAttribute maps = shimLinalgIndexingMaps(op);
  if (!maps.ptr)
    return "is not an elementwise op, a broadcast or a reduction";
  if (!opHasRowTypes(op))
    return arenaFormat(arena, "needs numbers, or plain tensors of them of rank %d at most",
                       TENSOR_MAX_RANK);
  Structured *s = out_structured;
  *s = (Structured){.op = op, .body = opBlock(op, 0)};
  s->inputCount = mlirOperationGetNumOperands(op) - mlirOperationGetNumResults(op);
  const char *refusal = readLoops(arena, s, maps);
  if (refusal || (refusal = checkOutputs(s)) || (refusal = findSpanning(arena, s)))
    return refusal;
  findVarying(arena, s);
  if (!s->reduced)
    needYielded(arena, s);
  else if ((refusal = readAccumulations(arena, s)))
    return refusal;
  return readBody(arena, s);
}
