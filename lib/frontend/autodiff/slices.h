// The boxes of tensor.extract_slice and insert_slice, whose numbers may each be static or not.
#ifndef NORM_FRONTEND_AUTODIFF_SLICES_H
#define NORM_FRONTEND_AUTODIFF_SLICES_H

#include "lib/frontend/autodiff/reverse.h"

/// `number`, unless there is a value.
typedef struct Amount {
  int64_t number;
  MlirValue value;
} Amount;

/// Its tensor has the rank of the whole one, or else lacks the dimensions `dropped`.
typedef struct Slice {
  int rank;
  Amount starts[TENSOR_SHAPE_CAPACITY], sizes[TENSOR_SHAPE_CAPACITY], steps[TENSOR_SHAPE_CAPACITY];
  DimMask dropped;
} Slice;

Amount amountAdd(Builder *b, Amount x, Amount y);
Amount amountSubtract(Builder *b, Amount x, Amount y);
Slice sliceOfAll(Builder *b, MlirValue tensor);
/// The slice of a gradient, in the shape of `like`.
MlirValue sliceOfGradient(Reverse *r, const Slice *slice, MlirValue gradient, MlirValue like);
/// The reverse: a tensor like `like` that has `part` in the slice, and zeros elsewhere.
MlirValue sliceIntoZeros(Builder *b, const Slice *slice, MlirValue part, MlirValue like);

#endif
