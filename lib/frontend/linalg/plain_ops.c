#include "lib/frontend/linalg/plain_ops.h"

#include "dialect/host_shims.h"
#include "lib/frontend/linalg/concatenation.h"
#include "lib/frontend/linalg/extracts.h"
#include "lib/frontend/linalg/from_linalg.h"
#include "lib/frontend/linalg/indexed_ops.h"
#include "lib/frontend/linalg/windows.h"
#include "lib/ir/arith_ops.h"
#include "lib/ir/index_ops.h"

#include <mlir-c/AffineExpr.h>

// Moves a region's ops ahead of `op`, and returns its terminator.
static MlirOperation hoistRegion(MlirOperation op, intptr_t region) {
  MlirOperation yield = mlirBlockGetTerminator(opBlock(op, region));
  FOR_EACH_OP (inner, opBlock(op, region))
    if (!mlirOperationEqual(inner, yield))
      mlirOperationMoveBefore(inner, op);
  return yield;
}

static bool hasNoEffectsButAsserts(MlirOperation op) {
  if (shimOpHasNoEffects(op) || opIs(op, "cf.assert"))
    return true;
  bool nests = opIs(op, "scf.if") || linalgConverts(op);
  for (intptr_t i = 0; nests && i < mlirOperationGetNumRegions(op); i++)
    if (opBlock(op, i).ptr)
      FOR_EACH_OP (inner, opBlock(op, i))
        nests &= hasNoEffectsButAsserts(inner);
  return nests;
}

static bool hasConstantIndices(MlirOperation extract) {
  int64_t index = 0;
  for (intptr_t i = 1; i < mlirOperationGetNumOperands(extract); i++)
    if (!matchInt(mlirOperationGetOperand(extract, i), &index))
      return false;
  return true;
}

static void maskIndexed(Builder *b, MlirOperation op, MlirValue taken) {
  Indexing indexing = indexingOf(op);
  if (valueIsTensor(indexing.indices[0]))
    taken = buildBroadcastLike(b, taken, 0, indexing.indices[0]);
  indexing.mask = buildBoth(b, indexing.mask, taken);
  MlirValue masked = opIs(op, "norm.gather")
                         ? buildGather(b, &indexing, mlirValueGetType(opResult(op)))
                         : buildScatter(b, &indexing);
  opReplace(op, &masked);
}

// In a branch that is not taken, an assert holds and no index is out of range.
static void excuse(Builder *b, MlirBlock block, MlirValue taken) {
  FOR_EACH_OP (op, block) {
    for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++)
      if (opBlock(op, i).ptr)
        excuse(b, opBlock(op, i), taken);
    builderSetBefore(b, op);
    if (opIs(op, "cf.assert")) {
      MlirValue skipped = buildCompareInt(b, INT_NE, taken, buildInt(b, b->i1, 1));
      mlirOperationSetOperand(op, 0,
                              buildBinary(b, "arith.ori", skipped, mlirOperationGetOperand(op, 0)));
    } else if (opIs(op, "tensor.extract") && !hasConstantIndices(op)) {
      extractGuard(b, op, taken);
    } else if ((opIs(op, "norm.gather") || opIs(op, "norm.scatter")) && opHasRowTypes(op)) {
      maskIndexed(b, op, taken);
    }
  }
}

// Both branches are computed, and the condition selects.
static bool rewriteIf(Arena *arena, Builder *b, MlirOperation op) {
  (void)arena;
  if (!hasNoEffectsButAsserts(op) || !opHasRowTypes(op))
    return false;
  MlirOperation yields[2] = {0};
  for (int i = 0; i < 2 && opBlock(op, i).ptr; i++) {
    builderSetBefore(b, op);
    MlirValue taken = mlirOperationGetOperand(op, 0);
    if (i == 1)
      taken = buildCompareInt(b, INT_EQ, taken, buildInt(b, b->i1, 0));
    excuse(b, opBlock(op, i), taken);
    yields[i] = hoistRegion(op, i);
  }
  builderSetBefore(b, op);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, i),
                                  buildSelect(b, mlirOperationGetOperand(op, 0),
                                              mlirOperationGetOperand(yields[0], i),
                                              mlirOperationGetOperand(yields[1], i)));
  return true;
}

static void readAmounts(Builder *b, MlirOperation op, const char *name, intptr_t *next,
                        MlirValue *out_amounts) {
  int64_t amounts[TENSOR_SHAPE_CAPACITY];
  intptr_t count = attributeIntegers(opAttribute(op, name), amounts, TENSOR_SHAPE_CAPACITY);
  for (intptr_t i = 0; i < count; i++) {
    out_amounts[i] = amounts[i] == DYNAMIC_SIZE ? mlirOperationGetOperand(op, (*next)++)
                                                : buildInt(b, b->index, amounts[i]);
    int64_t amount = 0;
    if (matchInt(out_amounts[i], &amount) && amount < 0)
      builderFail(b, "not a row program: this padding is negative; use tensor.extract_slice");
  }
}

// insert_slice(source, splat(value))
static bool rewritePad(Arena *arena, Builder *b, MlirOperation op) {
  (void)arena;
  if (!shimOpHasNoEffects(op) || !opHasRowTypes(op))
    return false;
  TensorShape shape = tensorShapeOf(opResult(op));
  for (int dim = 0; dim < shape.rank; dim++)
    if (valueHasUses(mlirBlockGetArgument(opBlock(op, 0), dim)))
      return builderFail(b, "not a row program: the value of this padding depends on its position");
  MlirValue source = mlirOperationGetOperand(op, 0);
  MlirValue low[TENSOR_SHAPE_CAPACITY] = {0};
  MlirValue high[TENSOR_SHAPE_CAPACITY] = {0};
  MlirValue sizes[TENSOR_SHAPE_CAPACITY] = {0};
  intptr_t next = 1;
  readAmounts(b, op, "static_low", &next, low);
  readAmounts(b, op, "static_high", &next, high);
  for (int dim = 0; dim < shape.rank; dim++)
    sizes[dim] = buildAdd(b, buildAdd(b, low[dim], buildTensorDim(b, source, dim)), high[dim]);
  MlirValue value = mlirOperationGetOperand(hoistRegion(op, 0), 0);
  MlirValue whole = buildTensorSplat(b, value, shape, sizes);
  mlirValueReplaceAllUsesOfWith(opResult(op), buildTensorInsert(b, source, whole, low));
  return true;
}

static bool rewriteBitcast(Arena *arena, Builder *b, MlirOperation op) {
  (void)arena;
  MlirValue source = mlirOperationGetOperand(op, 0);
  if (!opHasRowTypes(op) || typeToElementType(mlirValueGetType(source)) == NORM_ELEMENT_INVALID ||
      typeToElementType(mlirValueGetType(opResult(op))) == NORM_ELEMENT_INVALID)
    return false;
  MlirValue bits = buildCast(b, "arith.bitcast", source, valueElementType(opResult(op)));
  mlirValueReplaceAllUsesOfWith(opResult(op),
                                buildTensorCast(b, bits, tensorShapeOf(opResult(op))));
  return true;
}

static MlirValue buildExpression(Builder *b, MlirAffineMap map, MlirAffineExpr expr,
                                 const MlirValue *operands, MlirValue like) {
  if (mlirAffineExprIsAConstant(expr))
    return buildNumberLike(b, (Number){.integer = mlirAffineConstantExprGetValue(expr)}, like);
  if (mlirAffineExprIsADim(expr))
    return operands[mlirAffineDimExprGetPosition(expr)];
  if (mlirAffineExprIsASymbol(expr))
    return operands[mlirAffineMapGetNumDims(map) + mlirAffineSymbolExprGetPosition(expr)];
  MlirValue left = buildExpression(b, map, mlirAffineBinaryOpExprGetLHS(expr), operands, like);
  MlirValue right = buildExpression(b, map, mlirAffineBinaryOpExprGetRHS(expr), operands, like);
  if (mlirAffineExprIsAAdd(expr))
    return buildAdd(b, left, right);
  if (mlirAffineExprIsAMul(expr))
    return buildMul(b, left, right);
  if (mlirAffineExprIsACeilDiv(expr))
    return buildBinary(b, "arith.ceildivsi", left, right);
  MlirValue quotient = buildBinary(b, "arith.floordivsi", left, right);
  return mlirAffineExprIsAMod(expr) ? buildSub(b, left, buildMul(b, quotient, right)) : quotient;
}

MlirValue buildAffine(Builder *b, MlirAffineMap map, intptr_t result, const MlirValue *operands,
                      MlirValue like) {
  return buildExpression(b, map, mlirAffineMapGetResult(map, result), operands, like);
}

static bool rewriteApply(Arena *arena, Builder *b, MlirOperation op) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(opAttribute(op, "map"));
  MlirValue *operands = ARENA_NEW(arena, MlirValue, (size_t)mlirOperationGetNumOperands(op) + 1);
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    operands[i] = mlirOperationGetOperand(op, i);
  mlirValueReplaceAllUsesOfWith(opResult(op), buildAffine(b, map, 0, operands, opResult(op)));
  return true;
}

// JAX wraps the scalars of a body in tensors of rank 0 to call a function on them.
static bool rewriteScalarOp(Builder *b, MlirOperation op) {
  MlirAttribute maps = shimLinalgIndexingMaps(op);
  if (!maps.ptr || !linalgConverts(op) ||
      !opInDialect(mlirOperationGetParentOperation(op), "linalg") || !opHasRowTypes(op))
    return false;
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    if (tensorShapeOf(mlirOperationGetOperand(op, i)).rank)
      return false;
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(opBlock(op, 0)); i++) {
    MlirValue operand = mlirOperationGetOperand(op, i);
    mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(opBlock(op, 0), i),
                                  valueIsTensor(operand) ? buildTensorElement(b, operand)
                                                         : operand);
  }
  MlirOperation yield = hoistRegion(op, 0);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    mlirValueReplaceAllUsesOfWith(
        mlirOperationGetResult(op, i),
        buildTensorSplat(b, mlirOperationGetOperand(yield, i), (TensorShape){0}, NULL));
  return true;
}

static const struct {
  const char *name;
  bool (*rewrite)(Arena *arena, Builder *b, MlirOperation op);
} rewrites[] = {
    {"affine.apply", rewriteApply},           {"scf.if", rewriteIf},
    {"tensor.bitcast", rewriteBitcast},       {"tensor.gather", rewriteTensorGather},
    {"tensor.insert", rewriteTensorInsert},   {"tensor.pad", rewritePad},
    {"tensor.scatter", rewriteTensorScatter},
};

static bool rewrite(Arena *arena, Builder *b, MlirOperation op) {
  builderSetBefore(b, op);
  for (size_t i = 0; i < COUNT_OF(rewrites); i++)
    if (opIs(op, rewrites[i].name))
      return rewrites[i].rewrite(arena, b, op);
  return rewriteScalarOp(b, op) || concatenationRewrite(arena, b, op) ||
         windowRewriteAsScan(arena, b, op);
}

// The last op goes first, so an op meets its regions rewritten and its operands as they were.
bool plainOpsRewrite(Arena *arena, Builder *b, MlirOperation function) {
  OpArray ops = opCollect(arena, function, NULL);
  bool hasChanged = false;
  for (size_t i = ops.count; i-- > 0;) {
    if (rewrite(arena, b, ops.items[i])) {
      mlirOperationDestroy(ops.items[i]);
      hasChanged = true;
    }
  }
  return hasChanged;
}
