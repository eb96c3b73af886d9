// The size arithmetic that front ends wrap around dynamic shapes.
#ifndef NORM_FRONTEND_LINALG_SIZES_H
#define NORM_FRONTEND_LINALG_SIZES_H

#include "lib/ir/builder.h"

/// Replaces the uses of `op` if it is a needlessly indirect size, so that equal sizes look equal:
/// `n < 0 ? 1 : n` is n, and `(n * 16 * h) / (n * 4)` is 4 * h. Operands must be simplified first.
/// Integer arithmetic on constants, such as an unrolled loop leaves, becomes a constant.
void sizesSimplify(Arena *arena, Builder *b, MlirOperation op);

/// Whether a tensor.reshape says what each size of its result is.
bool reshapeHasKnownSizes(MlirOperation op);

/// Replaces the uses of such a reshape by a collapse_shape and an expand_shape.
void reshapeConvert(Builder *b, MlirOperation op);

#endif
