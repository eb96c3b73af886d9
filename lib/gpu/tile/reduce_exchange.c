#include "lib/gpu/tile/reduce_exchange.h"

#include "lib/gpu/tile/thread_math.h"
#include "lib/ir/arith_ops.h"
#include "lib/support/integer.h"

#include <string.h>

Exchange exchangeCreate(const Partials *partials) {
  const ReduceRoute *route = partials->route;
  int64_t localCount = digitsRange(&route->partials);
  int64_t count = localCount * digitsRange(&route->blocks);
  // A thread's prefix is its own, so a scan cannot share the reading out.
  int64_t sharers = partials->prefixes ? 1 : localCount;
  return (Exchange){.partials = *partials,
                    .isRemote = route->blocks.length > 0,
                    .isCounted = route->blocks.length > 0 &&
                                 digitsRange(&route->blocks) == partials->blockCount,
                    .count = count,
                    .localCount = localCount,
                    .gather = reduceGather(count, sharers, digitsRange(&route->lanes))};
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
  partialsIdentity(b, partials, elementOf(exchange), identities);
  for (int64_t size = partialsStateSize(partials), i = size; i < partials->valueCount; i++)
    identities[i] = identities[i - size];
  for (int64_t first = exchange->count; first < padded; first += writers) {
    LocalStoreOptions options = {.mask = threadIsBelow(b, writer, writers, padded - first),
                                 .peer = exchange->isCounted ? partials->rank : noValue};
    storePartial(b, exchange, identities, threadOffset(b, writer, first), options);
  }
}

// The number of this thread's partial among those of its row.
static MlirValue ownPartial(Builder *b, const Exchange *exchange) {
  const Partials *partials = &exchange->partials;
  MlirValue block =
      threadGetDigits(b, partials->rank, partials->blockCount, &partials->route->blocks);
  return threadAdd(b, exchange->position, threadScale(b, block, exchange->localCount));
}

// The lanes that hold one partial each send it to another block.
static void storeToPeers(Builder *b, const Exchange *exchange) {
  const Partials *partials = &exchange->partials;
  const Digits *blocks = &partials->route->blocks;
  int64_t lanes = digitsRange(&partials->route->lanes), peers = digitsRange(blocks);
  MlirValue partial = ownPartial(b, exchange);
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

// Loads a thread's partials of `cells->width` values, those of each value in a row.
static void loadPartials(Builder *b, const Exchange *exchange, const Cells *cells, MlirValue index,
                         MlirValue *out_loaded) {
  int64_t each = exchange->gather.each, depth = cells->depth;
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
      out_loaded[i % cells->width * each + p + i / cells->width] = cell[i];
  }
}

// What a scan reads besides the totals: the partials that come before the thread's own.
typedef struct Earlier {
  MlirValue *masks;  // For each partial that the thread loads.
  MlirValue *values; // What those come to, for each of its values.
} Earlier;

static void findEarlier(Builder *b, const Exchange *exchange, MlirValue reader,
                        MlirValue *out_masks) {
  MlirValue own = threadValue(b, ownPartial(b, exchange));
  MlirValue first = threadScale(b, reader, exchange->gather.each);
  MlirValue distance = first.ptr ? buildSub(b, own, first) : own;
  IntPredicate predicate = exchange->partials.isReversed ? INT_SLT : INT_SGT;
  for (int64_t i = 0; i < exchange->gather.each; i++)
    out_masks[i] = buildCompareInt(b, predicate, distance, buildInt(b, b->i32, i));
}

static void gatherEarlier(Builder *b, const Exchange *exchange, const MlirValue *masks,
                          const MlirValue *loaded, MlirValue *out_value) {
  int64_t each = exchange->gather.each;
  MlirValue kept[each], identity = buildIdentity(b, exchange->partials.kind, elementOf(exchange));
  for (int64_t i = 0; i < each; i++)
    kept[i] = buildSelect(b, masks[i], loaded[i], identity);
  partialsTree(b, &exchange->partials, kept, each, out_value);
}

static void extendPrefixes(Builder *b, const Exchange *exchange, MlirValue *earlier) {
  Partials partials = exchange->partials;
  MlirValue *prefixes = partials.prefixes;
  partials.values = earlier;
  partials.prefixes = NULL;
  partialsReduceLanes(b, &partials, exchange->gather.lanes);
  for (int64_t i = 0; i < partials.valueCount; i++)
    prefixes[i] = combineIfAny(b, partials.kind, earlier[i], prefixes[i]);
}

// Loads a thread's partials and combines them, as few values at a time as fill cells and states.
static void gatherValues(Builder *b, const Exchange *exchange, MlirValue index, Earlier earlier) {
  const Partials *partials = &exchange->partials;
  Cells cells = cellsOf(exchange);
  int64_t each = exchange->gather.each, size = partialsStateSize(partials);
  int64_t step = lcmInt(cells.width, size);
  MlirValue loaded[step][each];
  for (int64_t first = 0; first < partials->valueCount; first += step) {
    for (int64_t v = 0; v < step; v += cells.width) {
      MlirValue at = threadOffset(b, index, (first + v) / cells.width * cells.valueStride);
      loadPartials(b, exchange, &cells, at, loaded[v]);
    }
    if (exchange->gathered)
      memcpy(exchange->gathered, loaded[0], sizeof loaded[0]);
    if (exchange->reducer.anchorCount)
      moveToCentre(b, exchange, loaded[0]);
    for (int64_t v = 0; v < step; v += size) {
      if (partials->prefixes)
        gatherEarlier(b, exchange, earlier.masks, loaded[v], &earlier.values[first + v]);
      partialsTree(b, partials, loaded[v], each, &partials->values[first + v]);
    }
  }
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
  MlirValue masks[gather.each], earlier[partials->valueCount];
  if (partials->prefixes)
    findEarlier(b, exchange, reader, masks);
  gatherValues(b, exchange, index, (Earlier){masks, earlier});
  if (partials->prefixes)
    extendPrefixes(b, exchange, earlier);
  Partials totals = *partials;
  totals.prefixes = NULL;
  partialsReduceLanes(b, &totals, gather.lanes);
  exchange->isRemote = exchange->isCounted = false;
  exchange->count = exchange->localCount = gather.shares;
  exchange->gather = (Gather){gather.shares, 1, 1};
  return gather.shares > 1;
}
