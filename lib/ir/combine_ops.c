#include "lib/ir/combine_ops.h"

#include "lib/ir/arith_ops.h"
#include "lib/ir/tile_ops.h"
#include "lib/support/invariant.h"
#include "lib/support/map.h"

bool reduceHasCombiner(MlirOperation op) {
  return opIs(op, "norm.reduce") && mlirOperationGetNumRegions(op) > 0;
}

MlirAttribute combinerIdentity(MlirOperation reduce, size_t member) {
  return mlirArrayAttrGetElement(opAttribute(reduce, "identity"), (intptr_t)member);
}

static MlirOperation buildEmptyCombiner(Builder *b, const CombinerSpec *spec) {
  size_t count = spec->inputs.count;
  const char *kinds[MAX_COMBINED_VALUES];
  int32_t pieces[MAX_COMBINED_VALUES];
  int masked[MAX_COMBINED_VALUES] = {0};
  for (size_t i = 0; i < MAX_COMBINED_VALUES; i++) {
    kinds[i] = reduceKindName(REDUCE_COMBINER);
    pieces[i] = 1;
  }
  AttributeList attributes =
      ATTRIBUTES({"kinds", attributeFromStrings(b, kinds, count)},
                 {"pieces", attributeI32Array(b, pieces, count)},
                 {"masked", mlirDenseBoolArrayGet(b->context, (intptr_t)count, masked)},
                 {"axes", attributeI64Array(b, spec->axes, spec->axisCount)},
                 {"identity", mlirArrayAttrGet(b->context, (intptr_t)count, spec->identity)});
  return buildOp(b, (OpSpec){.name = "norm.reduce",
                             .operands = spec->inputs,
                             .results = {spec->results, count},
                             .attributes = attributes,
                             .regions = 1});
}

MlirOperation beginCombiner(Builder *b, const CombinerSpec *spec, MlirValue *out_left,
                            MlirValue *out_right) {
  size_t count = spec->inputs.count;
  INVARIANT(count >= 1 && count <= MAX_COMBINED_VALUES);
  MlirOperation op = buildEmptyCombiner(b, spec);
  MlirBlock body = builderEnterNewBlock(b, op, 0, noTypes);
  for (size_t i = 0; i < count; i++)
    out_left[i] = mlirBlockAddArgument(body, valueElementType(spec->inputs.items[i]), b->location);
  for (size_t i = 0; i < count; i++)
    out_right[i] = mlirBlockAddArgument(body, mlirValueGetType(out_left[i]), b->location);
  return op;
}

void endCombiner(Builder *b, MlirOperation reduce, const MlirValue *state) {
  ValueList operands = {state, (size_t)mlirOperationGetNumResults(reduce)};
  buildOp(b, (OpSpec){.name = "norm.yield", .operands = operands});
  builderSetAfter(b, reduce);
}

MlirOperation buildReduceLike(Builder *b, MlirOperation model, const MlirValue *inputs,
                              const MlirType *results, const int64_t *axes, size_t axisCount) {
  size_t count = (size_t)mlirOperationGetNumResults(model);
  MlirAttribute identity[MAX_COMBINED_VALUES];
  for (size_t i = 0; i < count; i++)
    identity[i] = combinerIdentity(model, i);
  CombinerSpec spec = {{inputs, count}, results, identity, axes, axisCount};
  MlirValue left[MAX_COMBINED_VALUES] = {0}, right[MAX_COMBINED_VALUES] = {0};
  MlirOperation op = beginCombiner(b, &spec, left, right);
  buildCombiner(b, model, left, right, left);
  endCombiner(b, op, left);
  return op;
}

typedef struct Inlining {
  Arena arena;
  Map copies;
  /// Every value gets the shape and layout of this type.
  MlirType shape;
} Inlining;

static MlirValue copyOfOperand(const Inlining *inlining, MlirOperation op, intptr_t operand) {
  return (MlirValue){mapGet(&inlining->copies, mlirOperationGetOperand(op, operand).ptr)};
}

static void inlineOp(Builder *b, Inlining *inlining, MlirOperation op) {
  if (opIs(op, "arith.constant")) {
    MlirType type = typeWithElement(inlining->shape, mlirValueGetType(opResult(op)));
    MlirValue constant = buildConstant(b, type, opAttribute(op, "value"));
    mapSet(&inlining->arena, &inlining->copies, opResult(op).ptr, constant.ptr);
    return;
  }
  MlirOperation copy = mlirOperationClone(op);
  mlirBlockInsertOwnedOperationBefore(b->at.block, b->at.before, copy);
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    mlirOperationSetOperand(copy, i, copyOfOperand(inlining, op, i));
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    MlirValue result = mlirOperationGetResult(copy, i);
    mlirValueSetType(result, typeWithElement(inlining->shape, mlirValueGetType(result)));
    mapSet(&inlining->arena, &inlining->copies, mlirOperationGetResult(op, i).ptr, result.ptr);
  }
}

void buildCombiner(Builder *b, MlirOperation model, const MlirValue *left, const MlirValue *right,
                   MlirValue *out) {
  MlirBlock body = opBlock(model, 0);
  MlirOperation yield = mlirBlockGetTerminator(body);
  intptr_t count = mlirOperationGetNumResults(model);
  Inlining inlining = {.shape = mlirValueGetType(left[0])};
  for (intptr_t i = 0; i < 2 * count; i++)
    mapSet(&inlining.arena, &inlining.copies, mlirBlockGetArgument(body, i).ptr,
           i < count ? left[i].ptr : right[i - count].ptr);
  FOR_EACH_OP (op, body)
    if (op.ptr != yield.ptr)
      inlineOp(b, &inlining, op);
  for (intptr_t i = 0; i < count; i++)
    out[i] = copyOfOperand(&inlining, yield, i);
  arenaDestroy(&inlining.arena);
}
