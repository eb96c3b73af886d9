#include "lib/gpu/tile/reduce_route.h"

#include "lib/support/integer.h"
#include "lib/support/invariant.h"

enum {
  // Up to this many partials, two wide loads and the additions beat a round of shuffles.
  FEW_PARTIALS = 8,
  // One wide load of f32.
  PARTIALS_A_LOAD = 4,
  // Above this many for each thread, local memory's bandwidth costs more than a second barrier.
  MOST_PARTIALS = 16,
};

void digitsAppend(Digits *digits, int64_t stride, int64_t count) {
  INVARIANT(stride >= 1 && count >= 1);
  if (count == 1)
    return;
  int last = digits->length - 1;
  if (last >= 0 && digits->items[last].stride * digits->items[last].count == stride) {
    digits->items[last].count *= count;
    return;
  }
  INVARIANT((size_t)digits->length < sizeof digits->items / sizeof *digits->items);
  digits->items[last + 1].stride = stride;
  digits->items[last + 1].count = count;
  digits->length++;
}

int64_t digitsRange(const Digits *digits) {
  int64_t range = 1;
  for (int i = 0; i < digits->length; i++)
    range *= digits->items[i].count;
  return range;
}

int64_t digitsLaneBits(const Digits *lanes, int64_t count) {
  int64_t bits = 0;
  for (int i = 0; i < lanes->length; i++) {
    int64_t taken = minInt(count, lanes->items[i].count);
    INVARIANT(isPowerOfTwo(taken) && isPowerOfTwo(lanes->items[i].stride));
    bits |= (taken - 1) * lanes->items[i].stride;
    count /= taken;
  }
  return bits;
}

static bool haveSameThreads(const Layout *a, const Layout *b) {
  for (int d = 0; d < a->rank; d++)
    if (a->threads[d] != b->threads[d] || a->order[d] != b->order[d])
      return false;
  return true;
}

// Shuffles take the low digits for as long as they are bits of the lane number.
static void splitAtWarp(ReduceRoute *route, const Digits *reduced, int64_t threadCount,
                        int laneCount) {
  for (int i = 0; i < reduced->length; i++) {
    int64_t stride = reduced->items[i].stride, count = reduced->items[i].count;
    bool isInLane = !route->partials.length && isPowerOfTwo(stride) && stride < laneCount;
    int64_t lanes = isInLane ? gcdInt(count, laneCount / stride) : 1;
    digitsAppend(&route->lanes, stride, lanes);
    digitsAppend(&route->partials, stride * lanes, count / lanes);
  }
  route->needsMemory = route->blocks.length || (route->partials.length && threadCount > laneCount);
}

ReduceRoute reduceRoute(const Distribution *result, const Distribution *pieces, size_t pieceCount,
                        unsigned axes, int laneCount) {
  INVARIANT(pieceCount >= 1 && isPowerOfTwo(laneCount));
  ReduceRoute route = {.sameThreads = true};
  for (size_t p = 0; p < pieceCount; p++)
    route.sameThreads &= haveSameThreads(&result->layout, &pieces[p].layout);
  Digits reduced = {0};
  for (int i = 0; i < result->shape.rank; i++) {
    int d = (int)result->layout.order[i];
    const DistributedDim *dim = &result->dims[d];
    int64_t threads = 1, blocks = 1;
    for (size_t p = 0; p < pieceCount && (axes >> d & 1); p++) {
      threads = lcmInt(threads, pieces[p].dims[d].threads);
      blocks = lcmInt(blocks, pieces[p].dims[d].blocks);
    }
    // With unlike layouts, every thread that has the row's result may hold a part of the row.
    if (!route.sameThreads)
      threads = dim->threadCopies;
    int64_t stride = dim->threadStride * dim->threads;
    digitsAppend(&route.rows, dim->threadStride, dim->threads);
    digitsAppend(&reduced, stride, threads);
    digitsAppend(&route.rows, stride * threads, dim->threadCopies / threads);
    digitsAppend(&route.blocks, dim->blockStride, blocks);
    route.threadsAlong[d] = threads;
    route.blocksAlong[d] = blocks;
  }
  splitAtWarp(&route, &reduced, result->threadCount, laneCount);
  return route;
}

// The digits of a number below `range` that `taken` leaves.
static Digits otherDigits(const Digits *taken, int64_t range) {
  Digits others = {0};
  for (int64_t stride = 1; stride < range;) {
    int64_t start = range, count = 1;
    for (int i = 0; i < taken->length; i++) {
      if (taken->items[i].stride >= stride && taken->items[i].stride < start) {
        start = taken->items[i].stride;
        count = taken->items[i].count;
      }
    }
    digitsAppend(&others, stride, start / stride);
    stride = start * count;
  }
  return others;
}

ReduceRoute reduceRouteAlong(const Digits *threads, const Digits *blocks, int64_t threadCount,
                             int laneCount) {
  ReduceRoute route = {.rows = otherDigits(threads, threadCount), .blocks = *blocks};
  splitAtWarp(&route, threads, threadCount, laneCount);
  return route;
}

bool reduceRouteIsShort(const ReduceRoute *route) {
  return digitsRange(&route->partials) * digitsRange(&route->blocks) <=
             MOST_PARTIALS * digitsRange(&route->lanes) ||
         !route->needsMemory;
}

void reduceRouteCopies(const ReduceRoute *route, const Distribution *piece, unsigned axes,
                       Digits *out_threads, Digits *out_blocks) {
  *out_threads = *out_blocks = (Digits){0};
  for (int d = 0; d < piece->shape.rank; d++) {
    const DistributedDim *dim = &piece->dims[d];
    bool isReduced = axes >> d & 1;
    int64_t copies = isReduced ? route->threadsAlong[d] / dim->threads : 1;
    digitsAppend(out_threads, dim->threadStride * dim->threads,
                 route->sameThreads ? copies : dim->threadCopies);
    if (isReduced)
      digitsAppend(out_blocks, dim->blockStride * dim->blocks, route->blocksAlong[d] / dim->blocks);
  }
}

Gather reduceGather(int64_t count, int64_t localCount, int64_t laneCount) {
  INVARIANT(localCount >= 1 && count % localCount == 0);
  Gather everything = {count, 1, 1};
  if (count <= FEW_PARTIALS)
    return everything;
  int64_t padded = ceilPowerOfTwo(count);
  Gather gather = {.lanes = minInt(laneCount, padded / PARTIALS_A_LOAD), .shares = 1};
  gather.each = padded / gather.lanes;
  if (gather.each > MOST_PARTIALS) {
    int64_t available = INT64_C(1) << floorLog2(localCount);
    gather.shares = minInt(minInt(available, FEW_PARTIALS), gather.each / PARTIALS_A_LOAD);
    gather.each /= gather.shares;
  }
  INVARIANT(gather.each * gather.lanes * gather.shares == padded);
  return gather.lanes * gather.shares == 1 ? everything : gather;
}
