// Reads a structured op, and decides whether it fits a row program. Nothing here changes the IR.
#include "lib/frontend/linalg/structured.h"

#include "dialect/host_shims.h"
#include "lib/ir/arith_ops.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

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

static bool readAccess(Structured *s, MlirAffineMap map, TensorShape shape, OperandAccess *access) {
  for (int dim = 0; dim < shape.rank; dim++) {
    MlirAffineExpr index = mlirAffineMapGetResult(map, dim);
    if (mlirAffineExprIsAConstant(index)) {
      access->fixed |= dimBit(dim);
      access->loopOrIndex[dim] = mlirAffineConstantExprGetValue(index);
      continue;
    }
    if (!mlirAffineExprIsADim(index))
      return false;
    intptr_t loop = mlirAffineDimExprGetPosition(index);
    if (access->loops & dimBit(loop))
      return false;
    access->loops |= dimBit(loop);
    access->loopOrIndex[dim] = loop;
    if (shape.sizes[dim] != DYNAMIC_SIZE)
      s->loops.sizes[loop] = shape.sizes[dim];
  }
  return true;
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
    MlirValue operand = mlirOperationGetOperand(s->op, i);
    if (valueIsTensor(operand) && mlirTypeIsAIndex(valueElementType(operand)))
      return "has a tensor of index; use i32 or i64";
    if (!readAccess(s, map, tensorShapeOf(operand), &s->accesses[i]))
      return arenaFormat(
          arena, "indexes operand %d by more than a permutation or broadcast of its loops", (int)i);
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
    if (access->fixed & ~units)
      return "writes only a part of its result";
    if ((access->loops & s->reduced) || (longLoops(s) & ~s->reduced & ~access->loops))
      return "has a result that is not indexed by exactly its parallel loops";
  }
  return NULL;
}

static const char *findSpanning(Structured *s) {
  bool isGeneral = opIs(s->op, "linalg.generic") || opIs(s->op, "linalg.reduce");
  for (s->spanning = 0; s->spanning < mlirOperationGetNumOperands(s->op); s->spanning++)
    if ((isGeneral || !s->reduced) && !(longLoops(s) & ~s->accesses[s->spanning].loops) &&
        valueIsTensor(mlirOperationGetOperand(s->op, s->spanning)))
      return NULL;
  return "is a contraction, not a reduction over rows";
}

// Accumulations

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
  for (intptr_t i = 0; i < count; i++) {
    if (!valueHasUses(mlirOperationGetResult(s->op, i)))
      continue;
    Accumulation *accumulation = &s->accumulations[i];
    MlirValue yielded = mlirOperationGetOperand(mlirBlockGetTerminator(s->body), i);
    const char *refusal = accumulationRead(arena, mlirBlockGetArgument(s->body, s->inputCount + i),
                                           yielded, &carried, accumulation);
    if (refusal)
      return arenaFormat(arena, "result %d %s", (int)i, refusal);
    if (opIs(valueDefinition(mlirOperationGetOperand(s->op, s->inputCount + i)), "tensor.empty"))
      return "starts its reduction from an uninitialized tensor; fill it first";
    for (size_t k = 0; k < accumulation->steps.count; k++) {
      insert(arena, &s->needed, accumulation->steps.items[k].value);
      insert(arena, &s->needed, accumulation->steps.items[k].factor);
      insert(arena, &s->needed, accumulation->steps.items[k].condition);
    }
  }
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

// Looks through `size == 1 ? 0 : index`.
static MlirValue unguardedIndex(const Structured *s, MlirValue index, MlirValue *out_size) {
  MlirOperation select = valueDefinition(index);
  if (!opIs(select, "arith.select"))
    return index;
  MlirOperation compare = valueDefinition(mlirOperationGetOperand(select, 0));
  int64_t one = 0;
  int64_t zero = 0;
  if (!opIs(compare, "arith.cmpi") || opInteger(compare, "predicate", 0) != INT_EQ ||
      anyOperandIn(&s->varying, compare) || !matchInt(mlirOperationGetOperand(compare, 1), &one) ||
      !matchInt(mlirOperationGetOperand(select, 1), &zero) || one != 1 || zero != 0)
    return index;
  *out_size = mlirOperationGetOperand(compare, 0);
  return mlirOperationGetOperand(select, 2);
}

bool structuredReadExtract(const Structured *structured, MlirOperation op, ViewExtract *out_view) {
  *out_view = (ViewExtract){0};
  if (!opIs(op, "tensor.extract") || !opHasRowTypes(op) ||
      !anyOperandIn(&structured->varying, op) || mlirTypeIsAIndex(mlirValueGetType(opResult(op))))
    return false;
  OperandAccess *access = &out_view->access;
  TensorShape shape = tensorShapeOf(mlirOperationGetOperand(op, 0));
  for (int dim = 0; dim < shape.rank; dim++) {
    MlirValue index = mlirOperationGetOperand(op, dim + 1);
    int64_t size = shape.sizes[dim];
    int64_t *at = &access->loopOrIndex[dim];
    if (matchInt(index, at) && *at >= 0 && (size == DYNAMIC_SIZE || *at < size)) {
      access->fixed |= dimBit(dim);
      continue;
    }
    MlirOperation loop =
        valueDefinition(unguardedIndex(structured, index, &out_view->testedSizes[dim]));
    if (!opIs(loop, "linalg.index"))
      return false;
    *at = opInteger(loop, "dim", 0);
    int64_t length = structured->loops.sizes[*at];
    if ((access->loops & dimBit(*at)) ||
        (size != length && size != DYNAMIC_SIZE && length != DYNAMIC_SIZE))
      return false;
    access->loops |= dimBit(*at);
  }
  return true;
}

static const char *checkBodyOp(Arena *arena, const Structured *s, MlirOperation op) {
  if (opIs(op, "tensor.extract") && anyOperandIn(&s->varying, op))
    return "gathers with tensor.extract, which is no strided view";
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
    ViewExtract view;
    if (structuredReadExtract(s, op, &view)) {
      for (int dim = 0; needed && dim < TENSOR_MAX_RANK; dim++)
        insert(arena, &s->needed, view.testedSizes[dim]);
      continue;
    }
    // Even an unneeded op is checked if it could have side effects.
    const char *refusal = needed || !shimOpIsDead(op) ? checkBodyOp(arena, s, op) : NULL;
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
  if (refusal || (refusal = checkOutputs(s)) || (refusal = findSpanning(s)))
    return refusal;
  findVarying(arena, s);
  if (!s->reduced)
    needYielded(arena, s);
  else if ((refusal = readAccumulations(arena, s)))
    return refusal;
  return readBody(arena, s);
}
