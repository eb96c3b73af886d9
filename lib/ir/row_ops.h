// Typed helpers for broadcasts, reductions and transposes in row programs, where sizes may be
// dynamic. A helper that would change nothing returns its operand.
#ifndef NORM_IR_ROW_OPS_H
#define NORM_IR_ROW_OPS_H

#include "lib/ir/tensor_ops.h" // IWYU pragma: export
#include "lib/ir/tile_ops.h"   // IWYU pragma: export

/// A result of an op with `resultSegmentSizes`, or a null value if it is absent.
MlirValue opOptionalResult(MlirOperation op, intptr_t segment);

/// Repeats a scalar or tensor to the shape of `like`, whose `dims` are those of `x`.
MlirValue buildBroadcastLike(Builder *b, MlirValue x, DimMask dims, MlirValue like);
/// The i64 index along `dim`, in the shape of `like`.
MlirValue buildIotaLike(Builder *b, int dim, MlirValue like);
/// The result drops `axes`.
MlirValue buildReduceOver(Builder *b, ReduceKind kind, MlirValue x, DimMask axes);
/// A shortcut: an arith.select, marked `norm.shortcut`, whose condition holds for nearly all rows.
/// A kernel may take `careful` for all the shortcuts of a row, whatever their conditions say.
MlirValue buildShortcut(Builder *b, MlirValue isSound, MlirValue quick, MlirValue careful);
/// Dimension i of the result is dimension `permutation[i]` of `x`.
MlirValue buildTranspose(Builder *b, MlirValue x, const int64_t *permutation);
MlirValue buildSoftmax(Builder *b, MlirValue x, int64_t axis, MlirType type);

#endif
