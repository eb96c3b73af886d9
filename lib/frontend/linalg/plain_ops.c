#include "lib/frontend/linalg/plain_ops.h"

#include "dialect/host_shims.h"
#include "lib/frontend/linalg/from_linalg.h"
#include "lib/ir/arith_ops.h"
#include "lib/ir/tensor_ops.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>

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

// An assert in a branch that is not taken holds.
static void excuseAsserts(Builder *b, MlirBlock block, MlirValue condition, bool takenIf) {
  FOR_EACH_OP (op, block) {
    for (intptr_t i = 0; i < mlirOperationGetNumRegions(op); i++)
      if (opBlock(op, i).ptr)
        excuseAsserts(b, opBlock(op, i), condition, takenIf);
    if (!opIs(op, "cf.assert"))
      continue;
    builderSetBefore(b, op);
    MlirValue skipped = buildCompareInt(b, INT_NE, condition, buildInt(b, b->i1, takenIf));
    mlirOperationSetOperand(op, 0,
                            buildBinary(b, "arith.ori", skipped, mlirOperationGetOperand(op, 0)));
  }
}

// Both branches are computed, and the condition selects.
static bool rewriteIf(Builder *b, MlirOperation op) {
  if (!hasNoEffectsButAsserts(op) || !opHasRowTypes(op))
    return false;
  MlirOperation yields[2] = {0};
  for (int i = 0; i < 2 && opBlock(op, i).ptr; i++) {
    excuseAsserts(b, opBlock(op, i), mlirOperationGetOperand(op, 0), i == 0);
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
static bool rewritePad(Builder *b, MlirOperation op) {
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

static bool rewriteBitcast(Builder *b, MlirOperation op) {
  MlirValue source = mlirOperationGetOperand(op, 0);
  if (!opHasRowTypes(op) || typeToElementType(mlirValueGetType(source)) == NORM_ELEMENT_INVALID ||
      typeToElementType(mlirValueGetType(opResult(op))) == NORM_ELEMENT_INVALID)
    return false;
  MlirValue bits = buildCast(b, "arith.bitcast", source, valueElementType(opResult(op)));
  mlirValueReplaceAllUsesOfWith(opResult(op),
                                buildTensorCast(b, bits, tensorShapeOf(opResult(op))));
  return true;
}

static MlirValue buildAffine(Builder *b, MlirOperation op, MlirAffineMap map, MlirAffineExpr expr) {
  if (mlirAffineExprIsAConstant(expr))
    return buildInt(b, b->index, mlirAffineConstantExprGetValue(expr));
  if (mlirAffineExprIsADim(expr))
    return mlirOperationGetOperand(op, mlirAffineDimExprGetPosition(expr));
  if (mlirAffineExprIsASymbol(expr))
    return mlirOperationGetOperand(op, mlirAffineMapGetNumDims(map) +
                                           mlirAffineSymbolExprGetPosition(expr));
  MlirValue left = buildAffine(b, op, map, mlirAffineBinaryOpExprGetLHS(expr));
  MlirValue right = buildAffine(b, op, map, mlirAffineBinaryOpExprGetRHS(expr));
  if (mlirAffineExprIsAAdd(expr))
    return buildAdd(b, left, right);
  if (mlirAffineExprIsAMul(expr))
    return buildMul(b, left, right);
  if (mlirAffineExprIsACeilDiv(expr))
    return buildBinary(b, "arith.ceildivsi", left, right);
  MlirValue quotient = buildBinary(b, "arith.floordivsi", left, right);
  return mlirAffineExprIsAMod(expr) ? buildSub(b, left, buildMul(b, quotient, right)) : quotient;
}

static bool rewriteApply(Builder *b, MlirOperation op) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(opAttribute(op, "map"));
  mlirValueReplaceAllUsesOfWith(opResult(op),
                                buildAffine(b, op, map, mlirAffineMapGetResult(map, 0)));
  return true;
}

static const struct {
  const char *name;
  bool (*rewrite)(Builder *b, MlirOperation op);
} rewrites[] = {
    {"affine.apply", rewriteApply},
    {"scf.if", rewriteIf},
    {"tensor.bitcast", rewriteBitcast},
    {"tensor.pad", rewritePad},
};

static bool rewrite(Builder *b, MlirOperation op) {
  for (size_t i = 0; i < COUNT_OF(rewrites); i++) {
    if (opIs(op, rewrites[i].name)) {
      builderSetBefore(b, op);
      return rewrites[i].rewrite(b, op);
    }
  }
  return false;
}

bool plainOpsRewrite(Arena *arena, Builder *b, MlirOperation function) {
  // Without results it is no row program, and its branches may guard what must not run.
  if (!mlirFunctionTypeGetNumResults(mlirTypeAttrGetValue(opAttribute(function, "function_type"))))
    return false;
  OpArray ops = opCollect(arena, function, NULL);
  bool hasChanged = false;
  for (size_t i = ops.count; i-- > 0;) {
    if (rewrite(b, ops.items[i])) {
      mlirOperationDestroy(ops.items[i]);
      hasChanged = true;
    }
  }
  return hasChanged;
}
