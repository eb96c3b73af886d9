// Typed helpers for a norm.reduce with a combiner. Its state has one member for each operand and
// result, and arrays here have that length. reduceGroups gives a group of REDUCE_COMBINER for each.
#ifndef NORM_IR_COMBINE_OPS_H
#define NORM_IR_COMBINE_OPS_H

#include "lib/ir/builder.h"

enum { MAX_COMBINED_VALUES = 8 };

/// False for any op but a norm.reduce with a combiner.
bool reduceHasCombiner(MlirOperation op);
/// An integer or float attribute of the member's element type.
MlirAttribute combinerIdentity(MlirOperation reduce, size_t member);

typedef struct CombinerSpec {
  ValueList inputs;
  const MlirType *results;
  const MlirAttribute *identity;
  const int64_t *axes;
  size_t axisCount;
} CombinerSpec;

/// Opens the op and moves into its combiner, whose two states it writes out.
MlirOperation beginCombiner(Builder *b, const CombinerSpec *spec, MlirValue *out_left,
                            MlirValue *out_right);
/// Yields `state`, and moves to just after the op.
void endCombiner(Builder *b, MlirOperation reduce, const MlirValue *state);

/// A new norm.reduce with a copy of the combiner and the identity of `model`.
MlirOperation buildReduceLike(Builder *b, MlirOperation model, const MlirValue *inputs,
                              const MlirType *results, const int64_t *axes, size_t axisCount);

/// One step of the combiner of `model`, on scalars or on tiles of one shape and layout. `out` may
/// be `left` or `right`.
void buildCombiner(Builder *b, MlirOperation model, const MlirValue *left, const MlirValue *right,
                   MlirValue *out);

#endif
