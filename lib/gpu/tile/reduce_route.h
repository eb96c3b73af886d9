// Who talks to whom in a reduction. This is arithmetic on layouts; it builds no IR.
//
// A thread's number is a mixed-radix number with a digit for each dimension. The reduced digits
// number the threads of a row, and a row's values are combined in a pairwise tree over that
// number: 0 with 1, 2 with 3, then those pairs, and so on. Shuffles do the lowest levels and local
// memory the rest. The tree is the same wherever that boundary falls, so the result does not depend
// on the warp size or on the other dimensions.
#ifndef NORM_GPU_TILE_REDUCE_ROUTE_H
#define NORM_GPU_TILE_REDUCE_ROUTE_H

#include "lib/layout/layout.h"

/// The number whose digits, lowest first, are `n / stride % count`.
typedef struct Digits {
  struct {
    int64_t stride, count;
  } items[2 * LAYOUT_MAX_RANK + 1];
  int length;
} Digits;

/// Adds a highest digit.
void digitsAppend(Digits *digits, int64_t stride, int64_t count);
/// How many values the number takes.
int64_t digitsRange(const Digits *digits);
/// The bits of a lane number that make up the lowest digits, up to a range of `count`.
int64_t digitsLaneBits(const Digits *lanes, int64_t count);

typedef struct ReduceRoute {
  /// Digits of the thread number: the reduced ones that shuffles cover, the other reduced ones, and
  /// those that tell rows apart.
  Digits lanes, partials, rows;
  /// The reduced digits of the block's rank.
  Digits blocks;
  /// Per dimension, the threads and blocks that take part.
  int64_t threadsAlong[LAYOUT_MAX_RANK], blocksAlong[LAYOUT_MAX_RANK];
  /// Whether all pieces lay out their threads alike.
  bool sameThreads;
  /// Whether partial results must cross warps.
  bool needsMemory;
} ReduceRoute;

/// `result` has extent 1 along the dimensions whose bit is set in `axes`.
ReduceRoute reduceRoute(const Distribution *result, const Distribution *pieces, size_t pieceCount,
                        unsigned axes, int laneCount);

/// The route among the threads and blocks that differ only in these digits, which may come in any
/// order. It is for a scan, and has nothing for reduceRouteCopies.
ReduceRoute reduceRouteAlong(const Digits *threads, const Digits *blocks, int64_t threadCount,
                             int laneCount);
/// Whether a row's threads can read all of its partial results back in one trip, cheaply.
bool reduceRouteIsShort(const ReduceRoute *route);

/// Where a piece is replicated within a row, only one copy may count: that of the thread and block
/// in which these digits are all 0.
void reduceRouteCopies(const ReduceRoute *route, const Distribution *piece, unsigned axes,
                       Digits *out_threads, Digits *out_blocks);

/// How a row's threads read its partial results back. `lanes` threads each combine `each` of them,
/// and then shuffle. If `shares` is more than 1, that covers only one share of the partials, and a
/// second exchange combines the shares. The product of the three is the count, with padding.
typedef struct Gather {
  int64_t each, lanes, shares;
} Gather;

/// For `count` partials, of which `localCount` come from this block, with `laneCount` lanes each.
Gather reduceGather(int64_t count, int64_t localCount, int64_t laneCount);

#endif
