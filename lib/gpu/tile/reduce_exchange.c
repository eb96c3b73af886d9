#include "lib/gpu/tile/reduce_exchange.h"

#include "lib/gpu/tile/thread_math.h"
#include "lib/ir/arith_ops.h"
#include "lib/support/integer.h"
#include "lib/support/invariant.h"

#include <string.h>

MlirValue reduceTree(Builder *b, ReduceKind kind, MlirValue *values, int64_t count) {
  INVARIANT(count >= 1);
  for (int64_t gap = 1; gap < count; gap *= 2)
    for (int64_t i = 0; i + gap < count; i += 2 * gap)
      values[i] = buildCombine(b, kind, values[i], values[i + gap]);
  return values[0];
}

static void reduceLanes(Builder *b, const Partials *partials, int64_t laneCount) {
  int64_t bits = digitsLaneBits(&partials->route->lanes, laneCount);
  for (int64_t i = 0; bits && i < partials->valueCount; i++)
    partials->values[i] = buildWarpReduce(b, partials->kind, partials->values[i], bits);
}

// The upper levels of the tree in a block of one warp, whose count need not be a power of two: each
// subtree reads the first thread of its sibling, if it has one.
static void reduceSubtrees(Builder *b, const Partials *partials) {
  const Digits *digits = &partials->route->partials;
  int64_t count = digitsRange(digits);
  MlirValue position = threadGetDigits(b, partials->thread, partials->threadCount, digits);
  for (int64_t size = 1; size < count; size *= 2) {
    MlirValue first = buildBinary(b, "arith.andi", position, buildInt(b, b->i32, -size));
    MlirValue sibling = buildBinary(b, "arith.xori", first, buildInt(b, b->i32, size));
    MlirValue exists = buildCompareInt(b, INT_ULT, sibling, buildInt(b, b->i32, count));
    sibling = buildSelect(b, exists, sibling, position);
    MlirValue lane = threadSetDigits(b, partials->thread, partials->threadCount, digits, sibling);
    for (int64_t i = 0; i < partials->valueCount; i++) {
      MlirValue mine = partials->values[i];
      MlirValue both = buildCombine(b, partials->kind, mine, buildShuffle(b, mine, lane));
      partials->values[i] = buildSelect(b, exists, both, mine);
    }
  }
}

void reduceInWarp(Builder *b, const Partials *partials) {
  reduceLanes(b, partials, digitsRange(&partials->route->lanes));
  if (!partials->route->needsMemory)
    reduceSubtrees(b, partials);
}

// Through local memory

Exchange exchangeCreate(const Partials *partials) {
  const ReduceRoute *route = partials->route;
  int64_t localCount = digitsRange(&route->partials);
  int64_t count = localCount * digitsRange(&route->blocks);
  return (Exchange){.partials = *partials,
                    .isRemote = route->blocks.length > 0,
                    .isCounted = route->blocks.length > 0 &&
                                 digitsRange(&route->blocks) == partials->blockCount,
                    .count = count,
                    .localCount = localCount,
                    .gather = reduceGather(count, localCount, digitsRange(&route->lanes))};
}

// The buffer is made of cells that one instruction loads. A cell holds `depth` consecutive partials
// of `width` of a thread's values. Cells that neighbouring lanes load are neighbours.
typedef struct Cells {
  int64_t width, depth;
  /// In elements: to the next cell of a row, to the next row, and to the next `width` values.
  int64_t cellStride, rowStride, valueStride;
} Cells;

static MlirType elementOf(const Exchange *exchange) {
  return mlirValueGetType(exchange->partials.values[0]);
}

static int64_t paddedCount(const Exchange *exchange) {
  return exchange->gather.each * exchange->gather.lanes * exchange->gather.shares;
}

static Cells cellsOf(const Exchange *exchange) {
  const Digits *rows = &exchange->partials.route->rows;
  int64_t capacity = elementsInBytes(tileElementSize(elementOf(exchange)), LAYOUT_ACCESS_BYTES);
  Cells cells = {.width = gcdInt(exchange->partials.valueCount, capacity)};
  cells.depth = minInt(capacity / cells.width, ceilPowerOfTwo(exchange->gather.each));
  int64_t size = cells.width * cells.depth, perRow = ceilDiv(paddedCount(exchange), cells.depth);
  bool rowsAreFastest = rows->length && rows->items[0].stride == 1;
  cells.cellStride = rowsAreFastest ? size * digitsRange(rows) : size;
  cells.rowStride = rowsAreFastest ? size : size * perRow;
  cells.valueStride = size * perRow * digitsRange(rows);
  return cells;
}

static int64_t bufferExtent(const Exchange *exchange) {
  Cells cells = cellsOf(exchange);
  return exchange->partials.valueCount / cells.width * cells.valueStride;
}

int64_t exchangeBytes(const Exchange *exchange) {
  return bytesOfElements(tileElementSize(elementOf(exchange)), bufferExtent(exchange));
}

int64_t exchangeReceivedBytes(const Exchange *exchange) {
  const Partials *partials = &exchange->partials;
  int64_t count =
      paddedCount(exchange) * digitsRange(&partials->route->rows) * partials->valueCount;
  return bytesOfElements(tileElementSize(elementOf(exchange)), count);
}

static MlirValue indexOfPartial(Builder *b, const Exchange *exchange, MlirValue partial) {
  Cells cells = cellsOf(exchange);
  MlirValue index = threadScale(b, exchange->row, cells.rowStride);
  if (cells.cellStride == cells.width * cells.depth)
    return threadAdd(b, index, threadScale(b, partial, cells.width));
  int64_t range = paddedCount(exchange);
  MlirValue cell = threadDigit(b, partial, range, cells.depth, range);
  index = threadAdd(b, index, threadScale(b, cell, cells.cellStride));
  MlirValue within = threadDigit(b, partial, range, 1, cells.depth);
  return threadAdd(b, index, threadScale(b, within, cells.width));
}

static MlirType vectorOrScalar(MlirType element, int64_t count) {
  return count == 1 ? element : mlirVectorTypeGet(1, &count, element);
}

static void storePartial(Builder *b, const Exchange *exchange, const MlirValue *values,
                         MlirValue partial, LocalStoreOptions options) {
  Cells cells = cellsOf(exchange);
  MlirType type = vectorOrScalar(elementOf(exchange), cells.width);
  MlirValue index = indexOfPartial(b, exchange, partial);
  options.disjoint = true;
  options.counted = exchange->isCounted;
  for (int64_t i = 0; i < exchange->partials.valueCount; i += cells.width) {
    options.index = threadValue(b, threadOffset(b, index, i / cells.width * cells.valueStride));
    MlirValue value = cells.width == 1 ? values[i] : buildPack(b, values + i, type);
    buildLocalStore(b, value, exchange->buffer, options);
  }
}

// Fills the places past the last partial with the identity, so that the readers need no masks.
static void storePadding(Builder *b, const Exchange *exchange) {
  const Partials *partials = &exchange->partials;
  int64_t padded = paddedCount(exchange);
  if (padded == exchange->count)
    return;
  int64_t lanes = digitsRange(&partials->route->lanes), writers = lanes * exchange->localCount;
  MlirValue writer = threadAdd(b, exchange->lane, threadScale(b, exchange->position, lanes));
  MlirValue identities[partials->valueCount];
  identities[0] = buildIdentity(b, partials->kind, elementOf(exchange));
  for (int64_t i = 1; i < partials->valueCount; i++)
    identities[i] = identities[0];
  for (int64_t first = exchange->count; first < padded; first += writers) {
    LocalStoreOptions options = {.mask = threadIsBelow(b, writer, writers, padded - first),
                                 .peer = exchange->isCounted ? partials->rank : noValue};
    storePartial(b, exchange, identities, threadOffset(b, writer, first), options);
  }
}

// The lanes that hold one partial each send it to another block.
static void storeToPeers(Builder *b, const Exchange *exchange) {
  const Partials *partials = &exchange->partials;
  const Digits *blocks = &partials->route->blocks;
  int64_t lanes = digitsRange(&partials->route->lanes), peers = digitsRange(blocks);
  MlirValue block = threadGetDigits(b, partials->rank, partials->blockCount, blocks);
  MlirValue partial = threadAdd(b, exchange->position, threadScale(b, block, exchange->localCount));
  for (int64_t first = 0; first < peers; first += lanes) {
    MlirValue peer = threadOffset(b, exchange->lane, first);
    peer = threadValue(b, threadSetDigits(b, partials->rank, partials->blockCount, blocks, peer));
    LocalStoreOptions options = {.peer = peer,
                                 .mask = threadIsBelow(b, exchange->lane, lanes, peers - first)};
    storePartial(b, exchange, partials->values, partial, options);
  }
}

static void storeToBlock(Builder *b, const Exchange *exchange) {
  const ReduceRoute *route = exchange->partials.route;
  MlirValue isFirst = threadIsBelow(b, exchange->lane, digitsRange(&route->lanes), 1);
  MlirValue hasPartial =
      threadIsBelow(b, exchange->position, digitsRange(&route->partials), exchange->count);
  LocalStoreOptions options = {.mask = threadBoth(b, isFirst, hasPartial)};
  storePartial(b, exchange, exchange->partials.values, exchange->position, options);
}

void exchangeWrite(Builder *b, Exchange *exchange) {
  const Partials *partials = &exchange->partials;
  const ReduceRoute *route = partials->route;
  LocalLayout plain = localLayoutRowMajor(1);
  TileShape shape = {1, {bufferExtent(exchange)}};
  exchange->buffer = buildLocalAlloc(b, &shape, elementOf(exchange), &plain, 0);
  exchange->lane = threadGetDigits(b, partials->thread, partials->threadCount, &route->lanes);
  exchange->position =
      threadGetDigits(b, partials->thread, partials->threadCount, &route->partials);
  exchange->row = threadGetDigits(b, partials->thread, partials->threadCount, &route->rows);
  storePadding(b, exchange);
  if (exchange->isRemote)
    storeToPeers(b, exchange);
  else
    storeToBlock(b, exchange);
}

// Each partial sum comes from its own centre, and the anchors now give that of them all.
static void moveToCentre(Builder *b, const Exchange *exchange, MlirValue *sums) {
  const Reducer *reducer = &exchange->reducer;
  const Exchange *anchors = exchange - reducer->anchorCount;
  MlirValue values[MAX_ANCHORS];
  for (int a = 0; a < reducer->anchorCount; a++)
    values[a] = anchors[a].partials.values[0];
  MlirValue centre = reducer->centre((Formula){.b = b}, values);
  for (int64_t i = 0; i < exchange->gather.each; i++) {
    for (int a = 0; a < reducer->anchorCount; a++)
      values[a] = anchors[a].gathered[i];
    sums[i] = reducer->move((Formula){.b = b}, sums[i], values, centre);
  }
}

// Loads a thread's partials of `cells->width` values, and combines them into `out_values`.
static void gatherValues(Builder *b, const Exchange *exchange, const Cells *cells, MlirValue index,
                         MlirValue *out_values) {
  int64_t each = exchange->gather.each, depth = cells->depth;
  // Each value's partials are a row of this.
  MlirValue loaded[cells->width][each];
  for (int64_t p = 0; p < each; p += depth) {
    while (p + depth > each)
      depth /= 2;
    int64_t offset = p / cells->depth * cells->cellStride + p % cells->depth * cells->width;
    MlirType type = vectorOrScalar(elementOf(exchange), depth * cells->width);
    MlirValue cell[LAYOUT_ACCESS_BYTES] = {0};
    cell[0] =
        buildLocalLoad(b, exchange->buffer, threadValue(b, threadOffset(b, index, offset)), type);
    if (depth * cells->width > 1)
      buildUnpack(b, cell[0], cell);
    for (int64_t i = 0; i < depth * cells->width; i++)
      loaded[i % cells->width][p + i / cells->width] = cell[i];
  }
  if (exchange->gathered)
    memcpy(exchange->gathered, loaded[0], sizeof loaded[0]);
  if (exchange->reducer.anchorCount)
    moveToCentre(b, exchange, loaded[0]);
  for (int64_t i = 0; i < cells->width; i++)
    out_values[i] = reduceTree(b, exchange->partials.kind, loaded[i], each);
}

bool exchangeRead(Builder *b, Exchange *exchange) {
  const Partials *partials = &exchange->partials;
  Gather gather = exchange->gather;
  Cells cells = cellsOf(exchange);
  MlirValue share = threadDigit(b, exchange->position, exchange->localCount, 1, gather.shares);
  MlirValue lane =
      threadDigit(b, exchange->lane, digitsRange(&partials->route->lanes), 1, gather.lanes);
  MlirValue reader = threadAdd(b, lane, threadScale(b, share, gather.lanes));
  MlirValue index = threadScale(b, reader, gather.each / cells.depth * cells.cellStride);
  index = threadAdd(b, index, threadScale(b, exchange->row, cells.rowStride));
  for (int64_t i = 0; i < partials->valueCount; i += cells.width)
    gatherValues(b, exchange, &cells, threadOffset(b, index, i / cells.width * cells.valueStride),
                 partials->values + i);
  reduceLanes(b, partials, gather.lanes);
  exchange->isRemote = exchange->isCounted = false;
  exchange->count = exchange->localCount = gather.shares;
  exchange->gather = (Gather){gather.shares, 1, 1};
  return gather.shares > 1;
}
