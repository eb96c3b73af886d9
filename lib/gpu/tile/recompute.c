#include "lib/gpu/tile/recompute.h"

#include "lib/ir/arith_ops.h"
#include "lib/ir/tile_ops.h"

typedef struct Copy {
  MlirAttribute layout;
  MlirValue value;
} Copy;
typedef ARRAY(Copy) Copies;

static bool isTile(MlirValue value) {
  return mlirTypeIsARankedTensor(mlirValueGetType(value));
}

bool isRecomputed(const Recomputation *recomputation, MlirValue value) {
  return mapGet(&recomputation->copies, value.ptr) != NULL;
}

static bool canRecompute(const Recomputation *recomputation, MlirOperation op) {
  if (mlirOperationGetNumResults(op) != 1 || !isTile(opResult(op)) ||
      !tileLacksLayout(mlirValueGetType(opResult(op))))
    return false;
  if (!opInDialect(op, "arith") && !opIs(op, "norm.iota") && !opIs(op, "norm.broadcast"))
    return false;
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    MlirValue operand = mlirOperationGetOperand(op, i);
    if (isTile(operand) && !isRecomputed(recomputation, operand))
      return false;
  }
  return true;
}

Recomputation recomputationStart(Arena *arena, Builder *b, MlirOperation kernel) {
  Recomputation recomputation = {.arena = arena};
  OpArray ops = opCollect(arena, kernel, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (canRecompute(&recomputation, op)) {
      ARRAY_PUSH(arena, recomputation.ops, op);
      mapSet(arena, &recomputation.copies, opResult(op).ptr, ARENA_NEW(arena, Copies, 1));
      continue;
    }
    builderSetBefore(b, op);
    for (intptr_t k = 0; k < mlirOperationGetNumOperands(op); k++) {
      MlirValue operand = mlirOperationGetOperand(op, k);
      if (isRecomputed(&recomputation, operand) && !opIs(op, "norm.convert_layout"))
        mlirOperationSetOperand(op, k, buildConvertLayout(b, operand, mlirValueGetType(operand)));
    }
  }
  return recomputation;
}

static MlirValue copyInLayout(Recomputation *recomputation, MlirValue value, MlirAttribute layout) {
  Copies *copies = mapGet(&recomputation->copies, value.ptr);
  if (!copies)
    return value;
  for (size_t i = 0; i < copies->count; i++)
    if (mlirAttributeEqual(copies->items[i].layout, layout))
      return copies->items[i].value;
  MlirOperation op = valueDefinition(value), copy = mlirOperationClone(op);
  mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(op), op, copy);
  ARRAY_PUSH(recomputation->arena, *copies, (Copy){layout, opResult(copy)});
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    mlirOperationSetOperand(copy, i,
                            copyInLayout(recomputation, mlirOperationGetOperand(op, i), layout));
  tileSetLayout(opResult(copy), layout);
  return opResult(copy);
}

void recomputationFinish(Recomputation *recomputation, MlirOperation kernel) {
  OpArray conversions = opCollect(recomputation->arena, kernel, "norm.convert_layout");
  for (size_t i = 0; i < conversions.count; i++) {
    MlirOperation op = conversions.items[i];
    MlirValue source = mlirOperationGetOperand(op, 0);
    if (!isRecomputed(recomputation, source))
      continue;
    MlirAttribute layout = mlirRankedTensorTypeGetEncoding(mlirValueGetType(opResult(op)));
    MlirValue copy = copyInLayout(recomputation, source, layout);
    opReplace(op, &copy);
  }
  for (size_t i = recomputation->ops.count; i-- > 0;)
    mlirOperationDestroy(recomputation->ops.items[i]);
}

// Steps of offsets

enum { UNKNOWN_STEP = INT32_MAX, MOST_VISITS = 1000 };

static bool matchSplat(MlirValue value, int64_t *out_value) {
  while (opIs(valueDefinition(value), "norm.broadcast") ||
         opIs(valueDefinition(value), "norm.convert_layout"))
    value = mlirOperationGetOperand(valueDefinition(value), 0);
  return matchInt(value, out_value) && *out_value > -UNKNOWN_STEP && *out_value < UNKNOWN_STEP;
}

static int64_t combineSteps(MlirOperation op, int64_t x, int64_t y) {
  int64_t factor = 0;
  if (x == UNKNOWN_STEP || y == UNKNOWN_STEP)
    return UNKNOWN_STEP;
  if (opIs(op, "arith.addi") || opIs(op, "arith.subi"))
    return opIs(op, "arith.addi") ? x + y : x - y;
  if (opIs(op, "arith.muli") && matchSplat(mlirOperationGetOperand(op, x != 0), &factor))
    return (x + y) * factor;
  return x || y ? UNKNOWN_STEP : 0;
}

// How much an element grows from one index to the next along `dim`.
static int64_t stepAlong(MlirValue value, int dim, int *visits) {
  int64_t step = 0;
  if (!isTile(value) || tileShapeOf(mlirValueGetType(value)).extents[dim] == 1 ||
      matchInt(value, &step))
    return 0;
  MlirOperation op = valueDefinition(value);
  if (++*visits > MOST_VISITS)
    return UNKNOWN_STEP;
  if (!op.ptr) {
    MlirOperation loop = mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
    intptr_t position = mlirBlockArgumentGetArgNumber(value);
    return opIs(loop, "scf.for")
               ? stepAlong(mlirOperationGetOperand(loop, position + 2), dim, visits)
               : UNKNOWN_STEP;
  }
  if (opIs(op, "norm.iota"))
    return opInteger(op, "dim", 0) == dim;
  intptr_t count = opInDialect(op, "arith") ? mlirOperationGetNumOperands(op) : 0;
  if (count == 1 || opIs(op, "norm.broadcast") || opIs(op, "norm.convert_layout"))
    return stepAlong(mlirOperationGetOperand(op, 0), dim, visits);
  if (count != 2)
    return UNKNOWN_STEP;
  int64_t first = stepAlong(mlirOperationGetOperand(op, 0), dim, visits);
  step = combineSteps(op, first, stepAlong(mlirOperationGetOperand(op, 1), dim, visits));
  return step > -UNKNOWN_STEP && step < UNKNOWN_STEP ? step : UNKNOWN_STEP;
}

int offsetsContiguousDim(MlirValue offsets) {
  int dim = typeRank(mlirValueGetType(offsets)) - 1;
  while (dim >= 0 && stepAlong(offsets, dim, &(int){0}) != 1)
    dim--;
  return dim;
}
