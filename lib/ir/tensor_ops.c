#include "lib/ir/tensor_ops.h"

#include "lib/ir/arith_ops.h"
#include "lib/ir/scf_ops.h"

#include <inttypes.h>
#include <stdio.h>

int dimsList(DimMask dims, int64_t *out_dims) {
  int count = 0;
  for (; dims; dims &= dims - 1)
    out_dims[count++] = __builtin_ctz(dims);
  return count;
}

DimMask dimsWithin(DimMask dims, DimMask within) {
  DimMask renumbered = 0;
  for (int dim = 0; dim < TENSOR_SHAPE_CAPACITY; dim++)
    if (dims & within & dimBit(dim))
      renumbered |= dimBit(dimsCount(within & dimsBelow(dim)));
  return renumbered;
}

static bool hasRowType(MlirValue value) {
  MlirType type = mlirValueGetType(value);
  if (!mlirTypeIsARankedTensor(type))
    return !mlirTypeIsAShaped(type) && typeBits(type);
  return typeBits(type) && typeRank(type) <= TENSOR_MAX_RANK &&
         !mlirRankedTensorTypeGetEncoding(type).ptr;
}

bool opHasRowTypes(MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    if (!hasRowType(mlirOperationGetOperand(op, i)))
      return false;
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    if (!hasRowType(mlirOperationGetResult(op, i)))
      return false;
  return true;
}

TensorShape tensorShapeOf(MlirValue value) {
  TensorShape shape = {0};
  shape.rank = typeShape(mlirValueGetType(value), shape.sizes);
  return shape;
}

TensorShape tensorShapeSelect(TensorShape shape, DimMask dims) {
  TensorShape selected = {0};
  for (int dim = 0; dim < shape.rank; dim++)
    if (dims & dimBit(dim))
      selected.sizes[selected.rank++] = shape.sizes[dim];
  return selected;
}

DimMask tensorShapeUnitDims(TensorShape shape) {
  DimMask dims = 0;
  for (int dim = 0; dim < shape.rank; dim++)
    if (shape.sizes[dim] == 1)
      dims |= dimBit(dim);
  return dims;
}

MlirType tensorTypeOf(TensorShape shape, MlirType element) {
  return mlirRankedTensorTypeGet(shape.rank, shape.sizes, element, noAttribute);
}

bool valueIsTensor(MlirValue value) {
  return mlirTypeIsARankedTensor(mlirValueGetType(value));
}

MlirValue buildTensorDim(Builder *b, MlirValue tensor, int dim) {
  int64_t size = mlirShapedTypeGetDimSize(mlirValueGetType(tensor), dim);
  if (size != DYNAMIC_SIZE)
    return buildInt(b, b->index, size);
  MlirValue position = buildInt(b, b->index, dim);
  return buildValue(b, "tensor.dim", b->index, VALUES(tensor, position), noAttributes);
}

// Fills `out_operands` with `first`, which may be null, and the dynamic ones of `sizes`.
static ValueList withDynamicSizes(MlirValue first, TensorShape shape, const MlirValue *sizes,
                                  MlirValue *out_operands) {
  size_t count = 0;
  out_operands[count++] = first;
  for (int dim = 0; dim < shape.rank; dim++)
    if (shape.sizes[dim] == DYNAMIC_SIZE)
      out_operands[count++] = sizes[dim];
  return (ValueList){out_operands, count};
}

// The sizes of the dynamic dimensions of `tensor`, each at its dimension.
static void buildDynamicSizes(Builder *b, MlirValue tensor, MlirValue *out_sizes) {
  TensorShape shape = tensorShapeOf(tensor);
  for (int dim = 0; dim < shape.rank; dim++)
    out_sizes[dim] = shape.sizes[dim] == DYNAMIC_SIZE ? buildTensorDim(b, tensor, dim) : noValue;
}

MlirValue buildTensorSplat(Builder *b, MlirValue value, TensorShape shape, const MlirValue *sizes) {
  MlirValue operands[TENSOR_SHAPE_CAPACITY + 1];
  return buildValue(b, "tensor.splat", tensorTypeOf(shape, mlirValueGetType(value)),
                    withDynamicSizes(value, shape, sizes, operands), noAttributes);
}

MlirValue buildTensorCast(Builder *b, MlirValue tensor, TensorShape shape) {
  MlirType type = tensorTypeOf(shape, valueElementType(tensor));
  if (mlirTypeEqual(type, mlirValueGetType(tensor)))
    return tensor;
  return buildValue(b, "tensor.cast", type, VALUES(tensor), noAttributes);
}

MlirValue buildTensorElement(Builder *b, MlirValue tensor) {
  return buildValue(b, "tensor.extract", valueElementType(tensor), VALUES(tensor), noAttributes);
}

static MlirValue buildSlice(Builder *b, MlirValue tensor, const int64_t *offsets, TensorShape shape,
                            const MlirValue *sizes) {
  int64_t steps[TENSOR_SHAPE_CAPACITY];
  for (int i = 0; i < shape.rank; i++)
    steps[i] = 1;
  MlirValue storage[TENSOR_SHAPE_CAPACITY + 1];
  ValueList operands = withDynamicSizes(tensor, shape, sizes, storage);
  int32_t segments[] = {1, 0, (int32_t)operands.count - 1, 0};
  size_t rank = (size_t)shape.rank;
  return buildValue(b, "tensor.extract_slice", tensorTypeOf(shape, valueElementType(tensor)),
                    operands,
                    ATTRIBUTES({"static_offsets", attributeI64Array(b, offsets, rank)},
                               {"static_sizes", attributeI64Array(b, shape.sizes, rank)},
                               {"static_strides", attributeI64Array(b, steps, rank)},
                               {"operandSegmentSizes", attributeI32Array(b, segments, 4)}));
}

MlirValue buildTensorSliceAt(Builder *b, MlirValue tensor, int dim, int64_t index) {
  TensorShape shape = tensorShapeOf(tensor);
  if (shape.sizes[dim] == 1 && index == 0)
    return tensor;
  shape.sizes[dim] = 1;
  int64_t offsets[TENSOR_SHAPE_CAPACITY] = {0};
  offsets[dim] = index;
  MlirValue sizes[TENSOR_SHAPE_CAPACITY];
  buildDynamicSizes(b, tensor, sizes);
  return buildSlice(b, tensor, offsets, shape, sizes);
}

MlirValue buildTensorCorner(Builder *b, MlirValue tensor, TensorShape shape,
                            const MlirValue *sizes) {
  static const int64_t origin[TENSOR_SHAPE_CAPACITY] = {0};
  return buildSlice(b, tensor, origin, shape, sizes);
}

MlirValue buildTensorInsert(Builder *b, MlirValue source, MlirValue into, const MlirValue *starts) {
  TensorShape shape = tensorShapeOf(source);
  size_t rank = (size_t)shape.rank;
  MlirValue operands[2 * TENSOR_SHAPE_CAPACITY + 2] = {source, into};
  int64_t offsets[TENSOR_SHAPE_CAPACITY];
  int64_t steps[TENSOR_SHAPE_CAPACITY];
  size_t count = 2;
  for (size_t dim = 0; dim < rank; dim++) {
    operands[count++] = starts[dim];
    offsets[dim] = DYNAMIC_SIZE;
    steps[dim] = 1;
  }
  for (int dim = 0; dim < shape.rank; dim++)
    if (shape.sizes[dim] == DYNAMIC_SIZE)
      operands[count++] = buildTensorDim(b, source, dim);
  int32_t segments[] = {1, 1, (int32_t)rank, (int32_t)(count - rank - 2), 0};
  return buildValue(b, "tensor.insert_slice", mlirValueGetType(into), (ValueList){operands, count},
                    ATTRIBUTES({"static_offsets", attributeI64Array(b, offsets, rank)},
                               {"static_sizes", attributeI64Array(b, shape.sizes, rank)},
                               {"static_strides", attributeI64Array(b, steps, rank)},
                               {"operandSegmentSizes", attributeI32Array(b, segments, 5)}));
}

MlirValue buildTensorConcat(Builder *b, ValueList tensors, int dim, TensorShape shape) {
  return buildValue(b, "tensor.concat", tensorTypeOf(shape, valueElementType(tensors.items[0])),
                    tensors, ATTRIBUTES({"dim", attributeI64(b, dim)}));
}

static MlirAttribute reassociation(Builder *b, int rank, DimMask firsts) {
  MlirAttribute dims[TENSOR_SHAPE_CAPACITY];
  MlirAttribute runs[TENSOR_SHAPE_CAPACITY];
  for (int dim = 0; dim < rank; dim++)
    dims[dim] = attributeI64(b, dim);
  int64_t starts[TENSOR_SHAPE_CAPACITY + 1];
  int count = dimsList(firsts, starts);
  starts[count] = rank;
  for (int i = 0; i < count; i++)
    runs[i] = mlirArrayAttrGet(b->context, starts[i + 1] - starts[i], dims + starts[i]);
  return mlirArrayAttrGet(b->context, count, runs);
}

static TensorShape collapsedShape(TensorShape shape, DimMask firsts) {
  TensorShape collapsed = {0};
  for (int dim = 0; firsts && dim < shape.rank; dim++) {
    if (dim == 0 || (firsts & dimBit(dim)))
      collapsed.sizes[collapsed.rank++] = 1;
    int64_t *size = &collapsed.sizes[collapsed.rank - 1];
    if (*size == DYNAMIC_SIZE || shape.sizes[dim] == DYNAMIC_SIZE ||
        __builtin_mul_overflow(*size, shape.sizes[dim], size))
      *size = DYNAMIC_SIZE;
  }
  return collapsed;
}

MlirValue buildExpandShape(Builder *b, MlirValue tensor, DimMask firsts, TensorShape shape,
                           const MlirValue *sizes) {
  tensor = buildTensorCast(b, tensor, collapsedShape(shape, firsts));
  if (firsts == dimsBelow(shape.rank))
    return tensor;
  MlirValue operands[TENSOR_SHAPE_CAPACITY + 1];
  return buildValue(
      b, "tensor.expand_shape", tensorTypeOf(shape, valueElementType(tensor)),
      withDynamicSizes(tensor, shape, sizes, operands),
      ATTRIBUTES({"reassociation", reassociation(b, shape.rank, firsts)},
                 {"static_output_shape", attributeI64Array(b, shape.sizes, (size_t)shape.rank)}));
}

MlirValue buildCollapseShape(Builder *b, MlirValue tensor, DimMask firsts) {
  TensorShape shape = tensorShapeOf(tensor);
  if (firsts == dimsBelow(shape.rank))
    return tensor;
  return buildValue(b, "tensor.collapse_shape",
                    tensorTypeOf(collapsedShape(shape, firsts), valueElementType(tensor)),
                    VALUES(tensor),
                    ATTRIBUTES({"reassociation", reassociation(b, shape.rank, firsts)}));
}

// A unit dimension joins the run before it, or the first run if it leads.
static DimMask firstsWithout(int rank, DimMask units) {
  DimMask kept = dimsBelow(rank) & ~units;
  return kept ? (kept & (kept - 1)) | 1 : 0;
}

MlirValue buildDropUnitDims(Builder *b, MlirValue tensor, DimMask dims) {
  TensorShape shape = tensorShapeOf(tensor);
  for (int dim = 0; dim < shape.rank; dim++)
    if (dims & dimBit(dim))
      shape.sizes[dim] = 1;
  return buildCollapseShape(b, buildTensorCast(b, tensor, shape), firstsWithout(shape.rank, dims));
}

MlirValue buildInsertUnitDims(Builder *b, MlirValue tensor, DimMask dims) {
  if (!dims)
    return tensor;
  TensorShape source = tensorShapeOf(tensor);
  TensorShape shape = {.rank = source.rank + dimsCount(dims)};
  MlirValue sourceSizes[TENSOR_SHAPE_CAPACITY] = {0};
  MlirValue sizes[TENSOR_SHAPE_CAPACITY];
  buildDynamicSizes(b, tensor, sourceSizes);
  for (int dim = 0, from = 0; dim < shape.rank; dim++) {
    bool unit = dims & dimBit(dim);
    sizes[dim] = sourceSizes[from];
    shape.sizes[dim] = unit ? 1 : source.sizes[from++];
  }
  return buildExpandShape(b, tensor, firstsWithout(shape.rank, dims), shape, sizes);
}

static MlirValue buildExactQuotient(Builder *b, MlirValue size, int64_t divisor) {
  MlirValue by = buildInt(b, b->index, divisor);
  MlirValue rest = buildBinary(b, "arith.remui", size, by);
  MlirValue zero = buildInt(b, b->index, 0);
  MlirValue divides = buildCompareInt(b, INT_EQ, rest, zero);
  char message[64];
  (void)snprintf(message, sizeof message, "the size must be a multiple of %" PRId64, divisor);
  buildAssert(b, divides, message);
  return buildBinary(b, "arith.divui", size, by);
}

MlirValue buildSplitDim(Builder *b, MlirValue tensor, int dim, int64_t outer, int64_t inner) {
  TensorShape shape = tensorShapeOf(tensor);
  MlirValue sizes[TENSOR_SHAPE_CAPACITY];
  buildDynamicSizes(b, tensor, sizes);
  for (int i = shape.rank++; i > dim; i--) {
    shape.sizes[i] = shape.sizes[i - 1];
    sizes[i] = sizes[i - 1];
  }
  int rest = outer == DYNAMIC_SIZE ? dim : dim + 1;
  int64_t known = outer == DYNAMIC_SIZE ? inner : outer;
  if (shape.sizes[rest] == DYNAMIC_SIZE)
    sizes[rest] = buildExactQuotient(b, sizes[rest], known);
  else
    shape.sizes[rest] /= known;
  shape.sizes[rest == dim ? dim + 1 : dim] = known;
  return buildExpandShape(b, tensor, dimsBelow(shape.rank) & ~dimBit(dim + 1), shape, sizes);
}

MlirValue buildMergeDims(Builder *b, MlirValue tensor, int dim) {
  return buildCollapseShape(b, tensor, dimsBelow(tensorShapeOf(tensor).rank) & ~dimBit(dim + 1));
}
