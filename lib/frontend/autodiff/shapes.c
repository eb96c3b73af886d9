// What the types and the ops say about sizes.
#include "lib/frontend/autodiff/terms.h"

#include "lib/ir/ops.h"

int valueRank(MlirValue value) {
  return typeRank(mlirValueGetType(value));
}

DimMask valueDims(MlirValue value) {
  return dimsBelow(valueRank(value));
}

DimMask valueLongDims(MlirValue value) {
  return valueDims(value) & ~tensorShapeUnitDims(tensorShapeOf(value));
}

bool valueIsFloat(MlirValue value) {
  return mlirTypeIsAFloat(valueElementType(value));
}

bool valueIsEmpty(MlirValue value) {
  TensorShape shape = tensorShapeOf(value);
  for (int dim = 0; dim < shape.rank; dim++)
    if (shape.sizes[dim] == 0)
      return true;
  return false;
}

DimMask broadcastDims(MlirOperation op) {
  int rank = valueRank(opResult(op)), count = valueRank(mlirOperationGetOperand(op, 0));
  int64_t listed[TENSOR_SHAPE_CAPACITY];
  if (!attributeIntegers(opAttribute(op, "dims"), listed, TENSOR_SHAPE_CAPACITY))
    return dimsBelow(rank) & ~dimsBelow(rank - count);
  DimMask dims = 0;
  for (int i = 0; i < count; i++)
    dims |= dimBit(listed[i]);
  return dims;
}

// An operand with the sizes of the op's results, or a null value.
static MlirValue operandOfSameShape(MlirOperation op) {
  intptr_t count = op.ptr ? mlirOperationGetNumOperands(op) : 0;
  if (opIs(op, "norm.broadcast"))
    return count > 1 ? mlirOperationGetOperand(op, 1) : noValue;
  bool keepsShape = count && (elementOpNamed(opName(op)) || opIs(op, "tensor.cast") ||
                              opIs(op, "norm.iota") || opIs(op, "norm.stop_gradient"));
  if (!keepsShape)
    return noValue;
  return mlirOperationGetOperand(op, opIs(op, "arith.select") ? 1 : 0);
}

Extent extentOrigin(Extent extent) {
  for (MlirValue earlier = extent.tensor; earlier.ptr;
       earlier = operandOfSameShape(valueDefinition(earlier)))
    extent.tensor = earlier;
  return extent;
}

bool extentsEqual(Extent x, Extent y) {
  x = extentOrigin(x);
  y = extentOrigin(y);
  return mlirValueEqual(x.tensor, y.tensor) && x.dim == y.dim;
}
