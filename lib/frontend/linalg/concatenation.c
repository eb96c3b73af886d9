#include "lib/frontend/linalg/concatenation.h"

#include "dialect/host_shims.h"
#include "lib/frontend/linalg/extracts.h"

enum { MAX_CHECKED_LENGTH = 1 << 20 };

typedef struct Concatenation {
  Arena *arena;
  TensorShape shape;
  int dim;
  MlirValue position; // The linalg.index along it.
  ARRAY(MlirValue) sources;
  int64_t length; // Of the sources so far.
} Concatenation;

static bool isLoopIndex(MlirValue value, int loop) {
  MlirOperation op = valueDefinition(value);
  return opIs(op, "linalg.index") && opInteger(op, "dim", 0) == loop;
}

// Whether the next source fills the positions after those before it. `condition` chooses it over
// those after it, and is null for the last.
static bool readSource(Concatenation *c, MlirValue element, MlirValue condition) {
  MlirOperation op = valueDefinition(element);
  if (!opIs(op, "tensor.extract") || !opHasRowTypes(op) ||
      mlirOperationGetNumOperands(op) != 1 + c->shape.rank)
    return false;
  MlirValue source = mlirOperationGetOperand(op, 0);
  TensorShape shape = tensorShapeOf(source);
  MlirValue indices[TENSOR_SHAPE_CAPACITY] = {0};
  for (int dim = 0; dim < shape.rank; dim++) {
    indices[dim] = extractUnguarded(c->arena, mlirOperationGetOperand(op, 1 + dim), NULL);
    if (dim != c->dim &&
        (!isLoopIndex(indices[dim], dim) || shape.sizes[dim] != c->shape.sizes[dim]))
      return false;
  }
  int64_t size = shape.sizes[c->dim];
  MlirValue outputs[] = {indices[c->dim], condition};
  Formula *formula =
      formulaCreate(c->arena, VALUES(c->position), (ValueList){outputs, condition.ptr ? 2 : 1});
  if (!formula || size < 1 || size > c->shape.sizes[c->dim] - c->length)
    return false;
  for (int64_t at = 0; c->length + at < c->shape.sizes[c->dim]; at++) {
    Number found[2] = {{0}, {.integer = -1}};
    if (!formulaEvaluate(formula, &(Number){.integer = c->length + at}, found) ||
        (at < size ? !found[1].integer || found[0].integer != at : found[1].integer != 0))
      return false;
  }
  c->length += size;
  ARRAY_PUSH(c->arena, c->sources, source);
  return true;
}

static bool readSources(Concatenation *c, MlirValue chosen) {
  for (MlirOperation op; opIs(op = valueDefinition(chosen), "arith.select");
       chosen = mlirOperationGetOperand(op, 2))
    if (!readSource(c, mlirOperationGetOperand(op, 1), mlirOperationGetOperand(op, 0)))
      return false;
  return c->sources.count && readSource(c, chosen, noValue);
}

// Only a tensor from outside the body is still there once the op is gone.
static bool makesTensors(MlirBlock body) {
  FOR_EACH_OP (op, body)
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
      if (valueIsTensor(mlirOperationGetResult(op, i)))
        return true;
  return false;
}

bool concatenationRewrite(Arena *arena, Builder *b, MlirOperation op) {
  if (!opIs(op, "linalg.generic") || mlirOperationGetNumOperands(op) != 1 ||
      mlirOperationGetNumResults(op) != 1 || !opHasRowTypes(op) || !shimOpHasNoEffects(op) ||
      !mlirAffineMapIsIdentity(
          mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(shimLinalgIndexingMaps(op), 0))) ||
      makesTensors(opBlock(op, 0)))
    return false;
  MlirValue chosen = mlirOperationGetOperand(mlirBlockGetTerminator(opBlock(op, 0)), 0);
  FOR_EACH_OP (index, opBlock(op, 0)) {
    if (!opIs(index, "linalg.index"))
      continue;
    Concatenation c = {arena, tensorShapeOf(opResult(op)), (int)opInteger(index, "dim", 0),
                       .position = opResult(index)};
    int64_t length = c.shape.sizes[c.dim];
    if (length < 1 || length > MAX_CHECKED_LENGTH || !readSources(&c, chosen))
      continue;
    MlirValue joined =
        buildTensorConcat(b, (ValueList){c.sources.items, c.sources.count}, c.dim, c.shape);
    mlirValueReplaceAllUsesOfWith(opResult(op), joined);
    return true;
  }
  return false;
}
