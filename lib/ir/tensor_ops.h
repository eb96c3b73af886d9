// Shapes of row-level tensors, and typed helpers for the tensor dialect's sizes and views. A helper
// that would change nothing returns its operand.
#ifndef NORM_IR_TENSOR_OPS_H
#define NORM_IR_TENSOR_OPS_H

#include "lib/ir/builder.h"

#include <stdint.h>

/// Passes accept ranks up to TENSOR_MAX_RANK; a shape has room for the dimensions that they add.
enum { TENSOR_MAX_RANK = 12, TENSOR_SHAPE_CAPACITY = 16 };

/// MLIR's marker for a size that is not in the type.
#define DYNAMIC_SIZE INT64_MIN

typedef struct TensorShape {
  int rank;
  int64_t sizes[TENSOR_SHAPE_CAPACITY];
} TensorShape;

/// A set of dimensions: bit d stands for dimension d.
typedef uint32_t DimMask;

static inline DimMask dimBit(int64_t dim) {
  return (DimMask)1 << dim;
}

static inline DimMask dimsBelow(int64_t rank) {
  return dimBit(rank) - 1;
}

static inline int dimsCount(DimMask dims) {
  return __builtin_popcount(dims);
}

/// Writes the members in increasing order and returns their count.
int dimsList(DimMask dims, int64_t *out_dims);

/// Renumbers the members of `dims` by their position among those of `within`.
DimMask dimsWithin(DimMask dims, DimMask within);

/// Whether every operand and result is a scalar, or a plain tensor that a TensorShape can hold.
bool opHasRowTypes(MlirOperation op);

/// A scalar has rank 0.
TensorShape tensorShapeOf(MlirValue value);
TensorShape tensorShapeSelect(TensorShape shape, DimMask dims);
/// The dimensions whose size is a static 1.
DimMask tensorShapeUnitDims(TensorShape shape);
MlirType tensorTypeOf(TensorShape shape, MlirType element);
bool valueIsTensor(MlirValue value);

/// The size as an index; a constant if it is static.
MlirValue buildTensorDim(Builder *b, MlirValue tensor, int dim);
/// `sizes` has an entry for each dimension, and those of the dynamic ones are read.
MlirValue buildTensorSplat(Builder *b, MlirValue value, TensorShape shape, const MlirValue *sizes);
MlirValue buildTensorCast(Builder *b, MlirValue tensor, TensorShape shape);
/// The element of a 0-d tensor.
MlirValue buildTensorElement(Builder *b, MlirValue tensor);
/// The slice that keeps only `index` along `dim`.
MlirValue buildTensorSliceAt(Builder *b, MlirValue tensor, int dim, int64_t index);
/// The slice of this shape that starts at the first element. `sizes` is as for buildTensorSplat.
MlirValue buildTensorCorner(Builder *b, MlirValue tensor, TensorShape shape,
                            const MlirValue *sizes);
/// Writes all of `source` into a tensor of the same rank, from an index in each dimension.
MlirValue buildTensorInsert(Builder *b, MlirValue source, MlirValue into, const MlirValue *starts);

/// Joins tensors along `dim`, into one of this shape.
MlirValue buildTensorConcat(Builder *b, ValueList tensors, int dim, TensorShape shape);

/// Each member of `firsts` begins a run of dimensions of the higher rank that is one dimension of
/// the lower. `sizes` is as for buildTensorSplat.
MlirValue buildExpandShape(Builder *b, MlirValue tensor, DimMask firsts, TensorShape shape,
                           const MlirValue *sizes);
MlirValue buildCollapseShape(Builder *b, MlirValue tensor, DimMask firsts);

/// Removes dimensions whose size is 1.
MlirValue buildDropUnitDims(Builder *b, MlirValue tensor, DimMask dims);
/// Adds dimensions of size 1, which are `dims` of the result.
MlirValue buildInsertUnitDims(Builder *b, MlirValue tensor, DimMask dims);

/// Splits `dim` into two of sizes `outer` and `inner`, one of which is DYNAMIC_SIZE for "the rest".
/// A dynamic size is asserted to divide.
MlirValue buildSplitDim(Builder *b, MlirValue tensor, int dim, int64_t outer, int64_t inner);
/// Merges `dim` with the next one.
MlirValue buildMergeDims(Builder *b, MlirValue tensor, int dim);

#endif
