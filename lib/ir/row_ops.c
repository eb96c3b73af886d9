#include "lib/ir/row_ops.h"

MlirValue opOptionalResult(MlirOperation op, intptr_t segment) {
  MlirAttribute sizes = opAttribute(op, "resultSegmentSizes");
  intptr_t position = 0;
  for (intptr_t i = 0; i < segment; i++)
    position += mlirDenseI32ArrayGetElement(sizes, i);
  return mlirDenseI32ArrayGetElement(sizes, segment) ? mlirOperationGetResult(op, position)
                                                     : noValue;
}

// A static shape needs no `like`, and leaving it out keeps nothing alive for its sizes.
static MlirValue ifDynamic(MlirValue like) {
  return mlirShapedTypeHasStaticShape(mlirValueGetType(like)) ? noValue : like;
}

// Gives `x` the sizes of `wanted`, static or not, except where it stretches.
static MlirValue conform(Builder *b, MlirValue x, TensorShape wanted) {
  if (!valueIsTensor(x))
    return x;
  DimMask units = tensorShapeUnitDims(tensorShapeOf(x));
  for (int dim = 0; dim < wanted.rank; dim++)
    if (units & dimBit(dim))
      wanted.sizes[dim] = 1;
  return buildTensorCast(b, x, wanted);
}

MlirValue buildBroadcastLike(Builder *b, MlirValue x, DimMask dims, MlirValue like) {
  TensorShape shape = tensorShapeOf(like);
  MlirType type = tensorTypeOf(shape, valueElementType(x));
  x = conform(b, x, tensorShapeSelect(shape, dims));
  if (mlirTypeEqual(mlirValueGetType(x), type))
    return x;
  int64_t list[TENSOR_SHAPE_CAPACITY];
  int count = dimsList(dims, list);
  bool trailing = !count || list[0] == shape.rank - count;
  return buildBroadcastDims(b, x, ifDynamic(like), trailing ? NULL : list, type);
}

MlirValue buildIotaLike(Builder *b, int dim, MlirValue like) {
  return buildIota(b, dim, ifDynamic(like), tensorTypeOf(tensorShapeOf(like), b->i64));
}

MlirValue buildReduceOver(Builder *b, ReduceKind kind, MlirValue x, DimMask axes) {
  if (!axes)
    return x;
  int64_t list[TENSOR_SHAPE_CAPACITY];
  int count = dimsList(axes, list);
  ReducePiece piece = {.value = x};
  MlirType type = tensorTypeOf(tensorShapeSelect(tensorShapeOf(x), ~axes), valueElementType(x));
  ReduceGroup group = {.kind = kind, .pieces = &piece, .pieceCount = 1, .type = type};
  return opResult(buildReduce(b, &group, 1, list, (size_t)count));
}

MlirValue buildShortcut(Builder *b, MlirValue isSound, MlirValue quick, MlirValue careful) {
  return buildValue(b, "arith.select", mlirValueGetType(quick), VALUES(isSound, quick, careful),
                    ATTRIBUTES({"norm.shortcut", attributeUnit(b, true)}));
}

MlirValue buildTranspose(Builder *b, MlirValue x, const int64_t *permutation) {
  TensorShape source = tensorShapeOf(x);
  TensorShape shape = source;
  bool moves = false;
  for (int dim = 0; dim < shape.rank; dim++) {
    shape.sizes[dim] = source.sizes[permutation[dim]];
    moves |= permutation[dim] != dim;
  }
  if (!moves)
    return x;
  return buildValue(
      b, "norm.transpose", tensorTypeOf(shape, valueElementType(x)), VALUES(x),
      ATTRIBUTES({"permutation", attributeI64Array(b, permutation, (size_t)shape.rank)}));
}

MlirValue buildSoftmax(Builder *b, MlirValue x, int64_t axis, MlirType type) {
  return buildValue(b, "norm.softmax", type, VALUES(x),
                    ATTRIBUTES({"axes", attributeI64Array(b, &axis, 1)}));
}
