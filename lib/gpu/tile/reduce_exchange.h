// The steps of a reduction in which threads talk to each other.
#ifndef NORM_GPU_TILE_REDUCE_EXCHANGE_H
#define NORM_GPU_TILE_REDUCE_EXCHANGE_H

#include "lib/gpu/tile/reduce_route.h"
#include "lib/rows/reducer.h"

/// A thread's partial results for some rows. Each step updates `values` in place.
typedef struct Partials {
  const ReduceRoute *route;
  ReduceKind kind; // A plain one.
  MlirValue *values;
  int64_t valueCount;
  /// The thread's number and its block's rank (null if unused), with their ranges.
  MlirValue thread, rank;
  int64_t threadCount, blockCount;
} Partials;

/// Combines `count` values in a pairwise tree, overwriting them.
MlirValue reduceTree(Builder *b, ReduceKind kind, MlirValue *values, int64_t count);

/// Finishes the reduction unless the route needs memory.
void reduceInWarp(Builder *b, const Partials *partials);

/// One trip through local memory: exchangeWrite, the caller's barrier, and exchangeRead.
typedef struct Exchange {
  Partials partials;
  /// Whether the partials go to other blocks, so that the barrier must be the cluster's.
  bool isRemote;
  /// Whether they go to all of them, so that counted stores and a receive can replace that barrier.
  bool isCounted;
  /// A row has `count` partials, `localCount` of them from this block.
  int64_t count, localCount;
  Gather gather;
  /// Set by exchangeWrite. `position` is the route's partial digits.
  MlirValue buffer, lane, position, row;
  /// These three are for the values of one state, which make their trips together with one row for
  /// each thread. The sum has the reducer, and each anchor keeps what it read in `gathered`.
  bool followsAnchor;
  Reducer reducer;
  MlirValue *gathered;
} Exchange;

Exchange exchangeCreate(const Partials *partials);
/// The size of the exchange's buffer.
int64_t exchangeBytes(const Exchange *exchange);
/// What the stores of a counted exchange bring each block.
int64_t exchangeReceivedBytes(const Exchange *exchange);
void exchangeWrite(Builder *b, Exchange *exchange);
/// Returns true if another trip is needed, for which `exchange` is then ready. Its anchors are the
/// exchanges before it in their array, and must have been read.
bool exchangeRead(Builder *b, Exchange *exchange);

#endif
