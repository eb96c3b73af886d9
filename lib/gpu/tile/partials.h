// The partial results of a reduction or a scan, and how they combine within a warp.
#ifndef NORM_GPU_TILE_PARTIALS_H
#define NORM_GPU_TILE_PARTIALS_H

#include "lib/gpu/tile/reduce_route.h"
#include "lib/ir/tile_ops.h"

/// A thread's partial results for some rows. Each step updates `values` in place.
typedef struct Partials {
  const ReduceRoute *route;
  /// A plain kind, with a value for each row; or REDUCE_COMBINER, with the words of a state of
  /// `combiner` for each.
  ReduceKind kind;
  MlirOperation combiner;
  MlirValue *values;
  int64_t valueCount;
  /// For a scan: what each value has taken in from the threads that come before this one, or null
  /// while that is nothing. The route's digits give the order.
  MlirValue *prefixes;
  bool isReversed;
  /// The thread's number and its block's rank (null if unused), with their ranges.
  MlirValue thread, rank;
  int64_t threadCount, blockCount;
} Partials;

/// With no values yet. `tile` gives the counts of threads and blocks.
Partials partialsCreate(Builder *b, const ReduceRoute *route, ReduceKind kind,
                        const Distribution *tile);

/// How many values a row has.
int64_t partialsStateSize(const Partials *partials);
/// Writes the values of a row that has taken in nothing.
void partialsIdentity(Builder *b, const Partials *partials, MlirType type, MlirValue *out_state);
/// Combines `count` states in a pairwise tree, overwriting them. Value v of state i is at
/// `values[v * count + i]`.
void partialsTree(Builder *b, const Partials *partials, MlirValue *values, int64_t count,
                  MlirValue *out_state);

/// Combines over the lowest of the route's lane digits, up to a range of `laneCount`.
void partialsReduceLanes(Builder *b, const Partials *partials, int64_t laneCount);
/// Finishes the reduction unless the route needs memory.
void partialsReduceInWarp(Builder *b, const Partials *partials);

/// buildCombine, where a null value stands for the identity.
MlirValue combineIfAny(Builder *b, ReduceKind kind, MlirValue x, MlirValue y);
/// A tile or scalar in the type that it accumulates in, which has 32 or 64 bits.
MlirValue widenToAccumulate(Builder *b, MlirValue x);
/// A tile of accumulated registers with the shape and layout of `tile`, as a value of `type`. That
/// is a scalar if the tile has one element; going through a tile marks it as uniform.
MlirValue packAccumulated(Builder *b, const MlirValue *registers, MlirType tile, MlirType type);

#endif
