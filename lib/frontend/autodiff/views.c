// Views that show each element once. Their gradient is the inverse view.
#include "lib/frontend/autodiff/reverse.h"

#include "lib/frontend/autodiff/slices.h"
#include "lib/ir/index_ops.h"

static MlirValue sourceOf(MlirOperation op) {
  return mlirOperationGetOperand(op, 0);
}

void deriveCast(Reverse *r, MlirOperation op) {
  gradientAdd(r, sourceOf(op), sumMove(r->a, gradientSum(r, opResult(op)), ~0U, ~0U, sourceOf(op)));
}

// The first dimension of each run of the op's reassociation.
static DimMask firstsOf(MlirOperation op) {
  MlirAttribute runs = opAttribute(op, "reassociation");
  DimMask firsts = 0;
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(runs); i++)
    firsts |= dimBit(
        mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(mlirArrayAttrGetElement(runs, i), 0)));
  return firsts;
}

static MlirValue reshapeBack(Builder *b, MlirOperation op, MlirValue value) {
  TensorShape shape = tensorShapeOf(sourceOf(op));
  if (opIs(op, "tensor.expand_shape"))
    return buildTensorCast(b, buildCollapseShape(b, value, firstsOf(op)), shape);
  MlirValue sizes[TENSOR_SHAPE_CAPACITY];
  for (int dim = 0; dim < shape.rank; dim++)
    sizes[dim] = buildTensorDim(b, sourceOf(op), dim);
  return buildExpandShape(b, value, firstsOf(op), shape, sizes);
}

void deriveReshape(Reverse *r, MlirOperation op) {
  MlirValue result = opResult(op), source = sourceOf(op);
  Sum gradient = gradientSum(r, result);
  DimMask from = valueLongDims(result), to = valueLongDims(source);
  if (dimsCount(from) == dimsCount(to))
    gradientAdd(r, source, sumMove(r->a, gradient, from, to, source));
  else
    gradientAddValue(r, source, reshapeBack(r->b, op, sumBuild(r->a, gradient, result)), gradient);
}

void deriveTranspose(Reverse *r, MlirOperation op) {
  int64_t forth[TENSOR_SHAPE_CAPACITY], back[TENSOR_SHAPE_CAPACITY];
  intptr_t rank = attributeIntegers(opAttribute(op, "permutation"), forth, TENSOR_SHAPE_CAPACITY);
  for (intptr_t dim = 0; dim < rank; dim++)
    back[forth[dim]] = dim;
  Sum gradient = gradientSum(r, opResult(op));
  MlirValue value = buildTranspose(r->b, sumBuild(r->a, gradient, opResult(op)), back);
  gradientAddValue(r, sourceOf(op), value, gradient);
}

void deriveReversal(Reverse *r, MlirOperation op) {
  Sum gradient = gradientSum(r, opResult(op));
  MlirValue value = sumBuild(r->a, gradient, opResult(op));
  gradientAddValue(r, sourceOf(op), buildReverse(r->b, value, opAxes(op, valueRank(value))),
                   gradient);
}

void deriveConcat(Reverse *r, MlirOperation op) {
  Sum gradient = gradientSum(r, opResult(op));
  MlirValue whole = sumBuild(r->a, gradient, opResult(op));
  int along = (int)opInteger(op, "dim", 0);
  Amount start = {0};
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    MlirValue part = mlirOperationGetOperand(op, i);
    Slice slice = sliceOfAll(r->b, part);
    slice.starts[along] = start;
    start = amountAdd(r->b, start, slice.sizes[along]);
    if (isActive(r, part))
      gradientAddValue(r, part, sliceOfGradient(r, &slice, whole, part), gradient);
  }
}
