// swizzle and unswizzle, as padding and views. With sizes and types left out,
//
//   %p = norm.swizzle %s tiles [[4, 32], [4]] order [[0, 3, 2, 1, 4]]
//
// becomes
//
//   %padded = tensor.insert_slice %s into %zeros
//   %tiled = tensor.expand_shape %padded [[0, 1, 2], [3, 4]]
//   %ordered = norm.transpose %tiled permutation [0, 3, 2, 1, 4]
//   %p = tensor.collapse_shape %ordered [[0, 1, 2, 3, 4]]
#include "lib/frontend/decompose/decompose.h"

#include "lib/ir/scf_ops.h"

// A shape, with a value for each size.
typedef struct Extents {
  TensorShape shape;
  MlirValue sizes[TENSOR_SHAPE_CAPACITY];
} Extents;

typedef struct Swizzle {
  Extents padded, tiled, ordered;
  int64_t order[TENSOR_SHAPE_CAPACITY];
  /// The dimensions of `tiled` and of `ordered` that begin one of the plain or the swizzled tensor.
  DimMask plainFirsts, swizzledFirsts;
} Swizzle;

static void append(Extents *extents, int64_t size, MlirValue value) {
  extents->sizes[extents->shape.rank] = value;
  extents->shape.sizes[extents->shape.rank++] = size;
}

static int64_t integerAt(MlirAttribute list, intptr_t position) {
  return mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(list, position));
}

static void addDimension(Builder *b, Swizzle *s, MlirAttribute tiles, int64_t size,
                         MlirValue value) {
  intptr_t count = mlirArrayAttrGetNumElements(tiles);
  int64_t length = 1;
  for (intptr_t i = 0; i < count; i++)
    length *= integerAt(tiles, i);
  int64_t whole = size == DYNAMIC_SIZE ? size : size / length + (size % length != 0);
  MlirValue by = buildInt(b, b->index, length);
  MlirValue wholeValue = length == 1 ? value : buildBinary(b, "arith.ceildivui", value, by);
  append(&s->padded, size == DYNAMIC_SIZE ? size : (int64_t)((uint64_t)whole * (uint64_t)length),
         length == 1 ? value : buildMul(b, wholeValue, by));
  s->plainFirsts |= dimBit(s->tiled.shape.rank);
  append(&s->tiled, whole, wholeValue);
  for (intptr_t i = 0; i < count; i++)
    append(&s->tiled, integerAt(tiles, i), buildInt(b, b->index, integerAt(tiles, i)));
}

static Swizzle swizzleOf(Builder *b, MlirOperation op, const Extents *plain) {
  Swizzle s = {0};
  MlirAttribute tiles = opAttribute(op, "tiles"), order = opAttribute(op, "order");
  for (int dim = 0; dim < plain->shape.rank; dim++)
    addDimension(b, &s, mlirArrayAttrGetElement(tiles, dim), plain->shape.sizes[dim],
                 plain->sizes[dim]);
  for (intptr_t i = 0; i < mlirArrayAttrGetNumElements(order); i++) {
    MlirAttribute list = mlirArrayAttrGetElement(order, i);
    s.swizzledFirsts |= dimBit(s.ordered.shape.rank);
    for (intptr_t j = 0; j < mlirArrayAttrGetNumElements(list); j++) {
      int64_t dim = s.order[s.ordered.shape.rank] = integerAt(list, j);
      append(&s.ordered, s.tiled.shape.sizes[dim], s.tiled.sizes[dim]);
    }
  }
  return s;
}

// f8E8M0FNU has no zero, and its least value has no bit set.
static MlirValue zeroBits(Builder *b, MlirType element) {
  if (!mlirTypeIsAFloat(element))
    return buildInt(b, element, 0);
  return buildFloat(b, element, mlirTypeIsAFloat8E8M0FNU(element) ? 0x1p-127 : 0);
}

static void replaceResult(Builder *b, MlirOperation op, MlirValue value) {
  MlirValue result = opResult(op);
  mlirValueReplaceAllUsesOfWith(result, buildTensorCast(b, value, tensorShapeOf(result)));
}

void decomposeSwizzle(Builder *b, MlirOperation op) {
  MlirValue x = mlirOperationGetOperand(op, 0);
  Extents plain = {.shape = tensorShapeOf(x)};
  MlirValue starts[TENSOR_SHAPE_CAPACITY] = {0};
  for (int dim = 0; dim < plain.shape.rank; dim++) {
    plain.sizes[dim] = buildTensorDim(b, x, dim);
    starts[dim] = buildInt(b, b->index, 0);
  }
  Swizzle s = swizzleOf(b, op, &plain);
  MlirValue zero = zeroBits(b, valueElementType(x));
  x = buildTensorInsert(b, x, buildTensorSplat(b, zero, s.padded.shape, s.padded.sizes), starts);
  x = buildExpandShape(b, x, s.plainFirsts, s.tiled.shape, s.tiled.sizes);
  replaceResult(b, op, buildCollapseShape(b, buildTranspose(b, x, s.order), s.swizzledFirsts));
}

static void requireSwizzledSizes(Builder *b, const Swizzle *s, MlirValue swizzled) {
  for (int dim = 0, from = 0; from < s->ordered.shape.rank; dim++) {
    MlirValue size = s->ordered.sizes[from++];
    for (; from < s->ordered.shape.rank && !(s->swizzledFirsts & dimBit(from)); from++)
      size = buildMul(b, size, s->ordered.sizes[from]);
    MlirValue fits = buildCompareInt(b, INT_EQ, buildTensorDim(b, swizzled, dim), size);
    buildAssert(b, fits, "the swizzled tensor must have the size that its tiles give");
  }
}

void decomposeUnswizzle(Builder *b, MlirOperation op) {
  Extents plain = {.shape = tensorShapeOf(opResult(op))};
  int64_t back[TENSOR_SHAPE_CAPACITY] = {0};
  for (int dim = 0, next = 1; dim < plain.shape.rank; dim++)
    plain.sizes[dim] = plain.shape.sizes[dim] == DYNAMIC_SIZE
                           ? mlirOperationGetOperand(op, next++)
                           : buildInt(b, b->index, plain.shape.sizes[dim]);
  Swizzle s = swizzleOf(b, op, &plain);
  for (int dim = 0; dim < s.ordered.shape.rank; dim++)
    back[s.order[dim]] = dim;
  MlirValue x = mlirOperationGetOperand(op, 0);
  requireSwizzledSizes(b, &s, x);
  x = buildExpandShape(b, x, s.swizzledFirsts, s.ordered.shape, s.ordered.sizes);
  x = buildCollapseShape(b, buildTranspose(b, x, back), s.plainFirsts);
  replaceResult(b, op, buildTensorCorner(b, x, plain.shape, plain.sizes));
}
