// How the body of a linalg reduction gets from an accumulator to its next value, where that is one
// of norm.reduce's own kinds. fold.h has the others.
#ifndef NORM_FRONTEND_LINALG_ACCUMULATION_H
#define NORM_FRONTEND_LINALG_ACCUMULATION_H

#include "lib/ir/row_ops.h"
#include "lib/support/map.h"

/// What a maximum or a minimum does with NaN.
typedef enum NanRule {
  NAN_PROPAGATES,
  NAN_SKIPPED,
  NAN_SKIPPED_IN_DATA, ///< An accumulator that starts as NaN stays so.
} NanRule;

typedef struct Combiner {
  ReduceKind kind;
  NanRule nan;
  bool isUnsigned;
} Combiner;

/// Gives `after` from `before`, which is the accumulator or another step's `after`. It either
/// combines that with `value`, times `factor` if there is one, or it is a mask:
/// `condition ? before : otherwise`.
typedef struct AccumulationStep {
  MlirValue after, before;
  MlirValue value, factor;
  bool negated;
  MlirValue condition, otherwise;
} AccumulationStep;

typedef struct Accumulation {
  Combiner combiner;
  ARRAY(AccumulationStep) steps; ///< The last one comes first.
} Accumulation;

typedef enum AccumulationVerdict {
  ACCUMULATION_PLAIN,
  ACCUMULATION_OTHER,       ///< No sum, product, maximum, minimum or logical reduction.
  ACCUMULATION_FORGETS_NAN, ///< A select that takes a NaN, and drops it at the next element.
} AccumulationVerdict;

/// `carried` holds the body's values that depend on any accumulator.
AccumulationVerdict accumulationRead(Arena *arena, MlirValue accumulator, MlirValue yielded,
                                     const Map *carried, Accumulation *out_accumulation);

#endif
