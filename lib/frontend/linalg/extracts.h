// What a tensor.extract in a linalg body reads: a view of its source, or a gather.
#ifndef NORM_FRONTEND_LINALG_EXTRACTS_H
#define NORM_FRONTEND_LINALG_EXTRACTS_H

#include "lib/frontend/linalg/structured.h"

/// Replaces each index by `taken ? index : 0`, for an extract that leaves a branch.
void extractGuard(Builder *b, MlirOperation op, MlirValue taken);

/// The index that was guarded. Adds the conditions to `guards`, which may be NULL.
typedef ARRAY(MlirValue) Guards;
MlirValue extractUnguarded(Arena *arena, MlirValue index, Guards *guards);

/// An extract whose indices are loops or constants, as in torch-mlir's broadcast, or come from
/// constant tables that spell out a reshape, as in its as_strided.
typedef struct ViewExtract {
  OperandAccess access;
  /// For a dimension indexed by `size == 1 ? 0 : loop`, that size; else null.
  MlirValue testedSizes[TENSOR_SHAPE_CAPACITY];
  /// The access is to the source's elements in this shape.
  bool isReshaped;
  TensorShape shape;
} ViewExtract;

/// NULL for a gather. Some index of `op` varies.
const ViewExtract *extractReadView(Arena *arena, const Structured *s, MlirOperation op);

#endif
