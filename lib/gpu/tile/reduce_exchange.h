// The steps of a reduction or a scan in which warps talk to each other.
#ifndef NORM_GPU_TILE_REDUCE_EXCHANGE_H
#define NORM_GPU_TILE_REDUCE_EXCHANGE_H

#include "lib/gpu/tile/partials.h"
#include "lib/rows/reducer.h"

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
