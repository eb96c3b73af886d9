// lib/frontend/decompose says what each norm-like op means. In comes an op such as norm.rms_norm.
// Out go elementwise ops, broadcasts and reductions, so no later stage knows any such op by name.
//
// What the decompositions share: reading an op's operands into one shape and compute type, and
// writing results back in the shapes and types that the op declares.
#ifndef NORM_FRONTEND_DECOMPOSE_DECOMPOSE_H
#define NORM_FRONTEND_DECOMPOSE_DECOMPOSE_H

#include "lib/ir/arith_ops.h" // IWYU pragma: export
#include "lib/ir/row_ops.h"   // IWYU pragma: export

enum { NO_SPLIT = -1 };

/// One op's view of its data. "Whole" values have the shape of `x`; a "statistic" has that shape
/// without `axes`. Both are in the compute type.
typedef struct Frame {
  Builder *b;
  MlirOperation op;
  MlirType compute;
  MlirValue source; ///< The operand that `x` was made from.
  MlirValue x;
  DimMask axes;
  /// Ops with groups see this dimension of their whole operands as two, the first of size `groups`;
  /// `x` and `axes` count both.
  int split;
  int64_t groups;
  /// Ops with blocks see each of their axes as two, of which the second is in `axes`.
  bool inBlocks;
} Frame;

/// Frames for the op's `axes`, its `groups` of channels, and its `block` or `group` if it has one.
Frame frameOverAxes(Builder *b, MlirOperation op, MlirValue x);
Frame frameOverChannelGroups(Builder *b, MlirOperation op, MlirValue x);
Frame frameOverBlocks(Builder *b, MlirOperation op, MlirValue x);
/// The frame of a norm or of its backward op.
Frame frameOfNorm(Builder *b, MlirOperation op, MlirValue x);

MlirValue frameReadWhole(const Frame *f, MlirValue operand);
/// A weight or bias, as a whole value.
MlirValue frameReadParameter(const Frame *f, MlirValue operand);
/// If `stretch` is set, static sizes of 1 stay, and the result is only fit for frameSpread.
MlirValue frameReadStatistic(const Frame *f, MlirValue operand, bool stretch);
/// The scalar that the op has as the attribute `name` or as `operand`; null if it has neither.
MlirValue frameReadScalar(const Frame *f, const char *name, MlirValue operand);

/// Makes the launch check the sizes of what `whole` was made from, even if no result needs it.
void frameCheckSizes(const Frame *f, MlirValue whole);

/// These replace the uses of `result`, and do nothing if it is null.
void frameWriteWhole(const Frame *f, MlirValue result, MlirValue whole);
void frameWriteStatistic(const Frame *f, MlirValue result, MlirValue statistic);
/// Sums `whole` over the dimensions that a parameter like `result` is repeated along, and
/// multiplies the sums by `factor`.
void frameWriteGradient(const Frame *f, MlirValue result, MlirValue whole, double factor);

MlirValue frameReduce(const Frame *f, ReduceKind kind, MlirValue whole);
/// A statistic or a scalar as a whole value.
MlirValue frameSpread(const Frame *f, MlirValue statistic);
/// A constant of the shape and type of `like`.
MlirValue frameConstant(const Frame *f, double value, MlirValue like);
/// Rounds once; to types of 8 bits or fewer it saturates.
MlirValue frameRound(const Frame *f, MlirValue value, MlirType element);

/// Arithmetic that may fuse into multiply-adds.
MlirValue frameAdd(const Frame *f, MlirValue x, MlirValue y);
MlirValue frameSub(const Frame *f, MlirValue x, MlirValue y);
MlirValue frameMul(const Frame *f, MlirValue x, MlirValue y);
/// A math op that may use the hardware's approximation, unless the compute type is f64.
MlirValue frameApproximate(const Frame *f, const char *name, MlirValue x);

/// The operands and results that a norm or its backward op may have; null where this one does not.
typedef struct NormOp {
  bool centers;
  MlirValue dy, x, weight, bias, savedMean, savedRstd, eps;
  MlirValue y, mean, rstd, dx, dw, db;
} NormOp;

NormOp readNorm(MlirOperation op);
NormOp readNormBackward(MlirOperation op);

/// Replaces `op` by its decomposition, if it has one. False after an error.
bool decomposeIfKnown(Builder *b, MlirOperation op);

// Each of these replaces the uses of the op's results, building before it.

void decomposeNorm(Builder *b, MlirOperation op);
void decomposeNormBackward(Builder *b, MlirOperation op);
void decomposeSoftmax(Builder *b, MlirOperation op);
void decomposeLogSoftmax(Builder *b, MlirOperation op);
void decomposeSoftmaxBackward(Builder *b, MlirOperation op);
void decomposeLogSoftmaxBackward(Builder *b, MlirOperation op);
void decomposeQuantize(Builder *b, MlirOperation op);
/// For derivatives: computed scales are constants, and what clamps or rounds is straight-through.
void decomposeQuantizeStraight(Builder *b, MlirOperation op);
void decomposeDequantize(Builder *b, MlirOperation op);
void decomposeSwizzle(Builder *b, MlirOperation op);
void decomposeUnswizzle(Builder *b, MlirOperation op);
void decomposeArgmax(Builder *b, MlirOperation op);
void decomposeTopK(Builder *b, MlirOperation op);

#endif
