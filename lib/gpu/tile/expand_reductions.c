// Expands each norm.reduce in a kernel into scalar code. With 128 threads a row on 32 lanes:
//
//   %s = norm.reduce sum(%x) axes [1] : (tensor<1x256xf32, #l>) -> tensor<1x1xf32, #l>
//
// becomes
//
//   %r:2 = norm.unpack %x
//   %t = arith.addf %r#0, %r#1
//   %w = norm.warp_reduce "sum" %t lanes 31
//   %scratch = norm.local_alloc : !norm.local<4xf32>
//   norm.local_store %w, %scratch[%warp] mask %firstLane disjoint
//   norm.barrier
//   %all = norm.local_load %scratch[%c0] : ... -> vector<4xf32>
//   ... three additions ...
//   %s = norm.pack %total
//
// reduce_route.h gives the order of the additions. A sum that has anchors is moved to their centre
// before each step: see lib/rows/reducer.h.

#include "lib/gpu/tile/passes.h"
#include "lib/gpu/tile/reduce_exchange.h"
#include "lib/gpu/tile/thread_math.h"
#include "lib/gpu/tile/tile_pass.h"
#include "lib/ir/arith_ops.h"
#include "lib/ir/scf_ops.h"
#include "lib/support/integer.h"
#include "lib/support/invariant.h"
#include "lib/support/map.h"

enum {
  // A thread chains this many values at least and at most; a chain lets products fuse into it.
  SHORTEST_CHAIN = 4,
  LONGEST_CHAIN = 16,
  // Beyond this much scratch memory, a reduction takes turns.
  MOST_SCRATCH_BYTES = 32 * 1024,
};

typedef struct Scratch {
  MlirOperation alloc, barrier;
  int64_t bytes;
} Scratch;

typedef struct Expansion {
  Arena *arena;
  Builder *b;
  int laneCount;
  int64_t scratchBudget;
  ARRAY(Scratch) scratches;
} Expansion;

// Within a thread

static MlirValue widen(Builder *b, MlirValue tile) {
  MlirType element = valueElementType(tile);
  if (mlirTypeIsAFloat(element))
    return typeBits(element) < 32 ? buildFloatCast(b, tile, b->f32) : tile;
  return buildIntCast(b, tile, typeBits(element) > 32 ? b->i64 : b->i32);
}

// A mask for each register, null where it is always true. It looks through broadcasts, so that
// registers that share a mask have the same value.
static MlirValue *unpackMask(Expansion *e, MlirValue mask, const Distribution *tile) {
  MlirValue *masks = ARENA_NEW(e->arena, MlirValue, (size_t)tile->registerCount);
  while (mask.ptr && opIs(valueDefinition(mask), "norm.broadcast"))
    mask = mlirOperationGetOperand(valueDefinition(mask), 0);
  int64_t constant = 0;
  if (!mask.ptr || (matchInt(mask, &constant) && constant))
    return masks;
  Distribution source;
  MlirValue *held = tileDistribution(mlirValueGetType(mask), &source)
                        ? buildUnpackNew(e->b, e->arena, mask)
                        : NULL;
  for (int64_t reg = 0; reg < tile->registerCount; reg++)
    masks[reg] = held ? held[layoutBroadcastRegister(&source, tile, reg)] : mask;
  return masks;
}

static MlirValue orIdentity(Builder *b, ReduceKind kind, MlirValue mask, MlirValue x) {
  return mask.ptr ? buildSelect(b, mask, x, buildIdentity(b, kind, mlirValueGetType(x))) : x;
}

static MlirValue reduceChain(Builder *b, ReduceKind kind, const MlirValue *values,
                             const MlirValue *masks, int64_t count) {
  bool shareMask = true;
  for (int64_t i = 1; i < count; i++)
    shareMask &= masks[i].ptr == masks[0].ptr;
  MlirValue total = noValue;
  for (int64_t i = 0; i < count; i++) {
    MlirValue x = shareMask ? values[i] : orIdentity(b, kind, masks[i], values[i]);
    total = i ? buildCombine(b, kind, total, x) : x;
    if (i && opIs(valueDefinition(total), "arith.addf"))
      withFastMath(b, total, "contract");
  }
  return shareMask ? orIdentity(b, kind, masks[0], total) : total;
}

// Chains follow the layout's vectors, since masks do.
static int64_t chainLength(const Distribution *piece, unsigned axes) {
  for (int i = 0; i < piece->shape.rank; i++) {
    int64_t d = piece->layout.order[i];
    if ((axes >> d & 1) && piece->dims[d].elements > 1)
      return minInt(piece->dims[d].elements, LONGEST_CHAIN);
  }
  return SHORTEST_CHAIN;
}

// Whether this thread's copy of a piece is the one that counts.
static MlirValue buildCounts(Builder *b, const Partials *partials, const Distribution *piece,
                             unsigned axes) {
  if (partials->kind != REDUCE_SUM && partials->kind != REDUCE_PRODUCT)
    return noValue;
  Digits threads, blocks;
  reduceRouteCopies(partials->route, piece, axes, &threads, &blocks);
  MlirValue copy = threadGetDigits(b, partials->thread, partials->threadCount, &threads);
  copy = threadAdd(b, copy, threadGetDigits(b, partials->rank, partials->blockCount, &blocks));
  return threadIsBelow(b, copy, INT32_MAX, 1);
}

static void addPiece(Expansion *e, const Partials *partials, const Distribution *result,
                     const MlirValue *registers, MlirValue mask, const Distribution *tile,
                     unsigned axes) {
  Builder *b = e->b;
  MlirValue *masks = unpackMask(e, mask, tile);
  MlirValue counts = buildCounts(b, partials, tile, axes);
  int64_t perRow = tile->registerCount / result->registerCount, length = chainLength(tile, axes);
  MlirValue rowValues[perRow], rowMasks[perRow], chains[perRow];
  for (int64_t row = 0; row < result->registerCount; row++) {
    int64_t found = 0, chainCount = 0;
    for (int64_t reg = 0; reg < tile->registerCount; reg++) {
      if (layoutBroadcastRegister(result, tile, reg) != row)
        continue;
      rowValues[found] = registers[reg];
      rowMasks[found++] = masks[reg];
    }
    for (int64_t i = 0; i < found; i += length)
      chains[chainCount++] =
          reduceChain(b, partials->kind, rowValues + i, rowMasks + i, minInt(length, found - i));
    MlirValue total =
        orIdentity(b, partials->kind, counts, reduceTree(b, partials->kind, chains, chainCount));
    MlirValue *sum = &partials->values[row];
    *sum = sum->ptr ? buildCombine(b, partials->kind, *sum, total) : total;
  }
}

// A scalar result goes through a tile of one element, which marks it as uniform.
static MlirType resultTileType(const ReduceGroup *group) {
  if (mlirTypeIsARankedTensor(group->type))
    return group->type;
  MlirType piece = mlirValueGetType(group->pieces[0].value);
  TileShape shape = tileShapeOf(piece);
  for (int d = 0; d < shape.rank; d++)
    shape.extents[d] = 1;
  return tileTypeGet(&shape, group->type, mlirRankedTensorTypeGetEncoding(piece));
}

// The registers of a tile of type `type`, as they lie under those of `tile`.
static MlirValue *spreadOver(Expansion *e, const MlirValue *registers, MlirType type,
                             const Distribution *tile) {
  Distribution own;
  tileDistribution(type, &own);
  MlirValue *spread = ARENA_NEW(e->arena, MlirValue, (size_t)tile->registerCount);
  for (int64_t reg = 0; reg < tile->registerCount; reg++)
    spread[reg] = registers[layoutBroadcastRegister(&own, tile, reg)];
  return spread;
}

static MlirValue *unpackWide(Expansion *e, MlirValue tile) {
  return buildUnpackNew(e->b, e->arena, widen(e->b, tile));
}

// A piece's registers, from the centre that its anchors have come to. `group` and `end` are its own
// places in the arrays of groups and of partial results.
static MlirValue *unpackAtCentre(Expansion *e, const ReduceGroup *group, const Partials *end,
                                 size_t piece, const Distribution *result) {
  Reducer reducer = reducerOf(group->kind);
  MlirValue *registers = unpackWide(e, group->pieces[piece].value);
  Distribution tile;
  tileDistribution(mlirValueGetType(group->pieces[piece].value), &tile);
  const MlirValue *own[MAX_ANCHORS], *combined[MAX_ANCHORS];
  for (int a = 0; a < reducer.anchorCount; a++) {
    const ReduceGroup *anchor = &group[a - reducer.anchorCount];
    MlirValue value = anchor->pieces[piece].value;
    own[a] = spreadOver(e, unpackWide(e, value), mlirValueGetType(value), &tile);
    combined[a] =
        spreadOver(e, end[a - reducer.anchorCount].values, resultTileType(anchor), result);
  }
  for (int64_t reg = 0; reducer.anchorCount && reg < tile.registerCount; reg++) {
    MlirValue from[MAX_ANCHORS], to[MAX_ANCHORS];
    for (int a = 0; a < reducer.anchorCount; a++) {
      from[a] = own[a][reg];
      to[a] = combined[a][layoutBroadcastRegister(result, &tile, reg)];
    }
    Formula formula = {.b = e->b};
    registers[reg] = reducer.move(formula, registers[reg], from, reducer.centre(formula, to));
  }
  return registers;
}

static Partials startGroup(Expansion *e, const ReduceGroup *group, const Partials *end,
                           unsigned axes) {
  Distribution result, *pieces = ARENA_NEW(e->arena, Distribution, group->pieceCount);
  tileDistribution(resultTileType(group), &result);
  for (size_t p = 0; p < group->pieceCount; p++)
    tileDistribution(mlirValueGetType(group->pieces[p].value), &pieces[p]);
  ReduceRoute *route = ARENA_NEW(e->arena, ReduceRoute, 1);
  *route = reduceRoute(&result, pieces, group->pieceCount, axes, e->laneCount);
  Partials partials = {.route = route,
                       .kind = reducerOf(group->kind).adds,
                       .values = ARENA_NEW(e->arena, MlirValue, (size_t)result.registerCount),
                       .valueCount = result.registerCount,
                       .threadCount = result.threadCount,
                       .blockCount = result.blockCount};
  if (route->lanes.length || route->partials.length || route->needsMemory)
    partials.thread = buildThreadId(e->b, e->b->i32);
  if (route->blocks.length)
    partials.rank = buildClusterRank(e->b, e->b->i32);
  for (size_t p = 0; p < group->pieceCount; p++)
    addPiece(e, &partials, &result, unpackAtCentre(e, group, end, p, &result),
             group->pieces[p].mask, &pieces[p], axes);
  reduceInWarp(e->b, &partials);
  return partials;
}

static MlirValue finishGroup(Builder *b, const ReduceGroup *group, const Partials *partials) {
  MlirType wide = mlirValueGetType(partials->values[0]), element = typeElement(group->type);
  MlirValue tile = buildPack(b, partials->values, typeWithElement(resultTileType(group), wide));
  tile = mlirTypeIsAFloat(wide) ? buildFloatCast(b, tile, element) : buildIntCast(b, tile, element);
  return mlirTypeIsARankedTensor(group->type) ? tile : buildToScalar(b, tile);
}

// Between warps

typedef ARRAY(Exchange) Exchanges;

// Halves the values until each exchange fits in the budget.
static void addExchanges(Expansion *e, Exchanges *exchanges, Partials partials) {
  Exchange exchange = exchangeCreate(&partials);
  if (partials.valueCount == 1 || exchangeBytes(&exchange) <= e->scratchBudget) {
    ARRAY_PUSH(e->arena, *exchanges, exchange);
    return;
  }
  Partials rest = partials;
  partials.valueCount = ceilPowerOfTwo(partials.valueCount) / 2;
  rest.values += partials.valueCount;
  rest.valueCount -= partials.valueCount;
  addExchanges(e, exchanges, partials);
  addExchanges(e, exchanges, rest);
}

// Runs exchanges behind one wait: a receive if all are counted, and else a barrier. Those that need
// another trip move to the front; returns their count.
static size_t runTrip(Expansion *e, Exchange *exchanges, size_t count) {
  INVARIANT(count > 0);
  Builder *b = e->b;
  bool isRemote = false, isCounted = true;
  int64_t received = 0;
  for (size_t i = 0; i < count; i++) {
    isRemote |= exchanges[i].isRemote;
    isCounted &= exchanges[i].isCounted;
    received += exchangeReceivedBytes(&exchanges[i]);
  }
  for (size_t i = 0; i < count; i++) {
    exchanges[i].isCounted = isCounted;
    exchangeWrite(b, &exchanges[i]);
  }
  MlirOperation barrier =
      isCounted ? buildClusterReceive(b, received) : tileBuildBarrier(b, isRemote);
  bool goesOn[count];
  for (size_t i = 0; i < count; i++) {
    ARRAY_PUSH(
        e->arena, e->scratches,
        (Scratch){valueDefinition(exchanges[i].buffer), barrier, exchangeBytes(&exchanges[i])});
    goesOn[i] = exchangeRead(b, &exchanges[i]);
  }
  size_t unfinished = 0;
  for (size_t i = 0; i < count; i++)
    if (goesOn[i])
      exchanges[unfinished++] = exchanges[i];
  return unfinished;
}

static void runExchanges(Expansion *e, Exchanges exchanges) {
  for (size_t first = 0, end = 0; first < exchanges.count; first = end) {
    int64_t bytes = exchangeBytes(&exchanges.items[end++]);
    while (end < exchanges.count &&
           (exchanges.items[end].followsAnchor ||
            bytes + exchangeBytes(&exchanges.items[end]) <= e->scratchBudget))
      bytes += exchangeBytes(&exchanges.items[end++]);
    for (size_t count = end - first; count;)
      count = runTrip(e, exchanges.items + first, count);
  }
}

// Whether a sum waits until its anchors are final. With several rows a thread, moving every partial
// result after the trip would cost more than a second trip does.
static bool waitsForAnchors(const ReduceGroup *group) {
  bool waits = false;
  for (int back = 1; back <= reducerOf(group->kind).anchorCount; back++)
    waits |= tileRegisterCount(group->type) > 1 || !mlirTypeEqual(group[-back].type, group->type);
  return waits;
}

// Ties the newest exchange to those of its anchors.
static void joinAnchors(Expansion *e, Exchanges exchanges, Reducer reducer) {
  Exchange *sum = &exchanges.items[exchanges.count - 1];
  sum->reducer = reducer;
  for (Exchange *anchor = sum - reducer.anchorCount; anchor < sum; anchor++) {
    anchor->gathered = ARENA_NEW(e->arena, MlirValue, maxInt(sum->gather.each, sum->gather.shares));
    anchor[1].followsAnchor = true;
  }
}

static void expandReduction(Expansion *e, MlirOperation op) {
  size_t count = (size_t)mlirOperationGetNumResults(op);
  ReduceGroup *groups = reduceGroups(e->arena, op);
  Partials *partials = ARENA_NEW(e->arena, Partials, count);
  MlirValue *results = ARENA_NEW(e->arena, MlirValue, count);
  builderSetBefore(e->b, op);
  for (int isLate = 0; isLate < 2; isLate++) {
    Exchanges exchanges = {0};
    for (size_t g = 0; g < count; g++) {
      if (waitsForAnchors(&groups[g]) != isLate)
        continue;
      partials[g] = startGroup(e, &groups[g], &partials[g], tileAxisBits(op));
      if (!partials[g].route->needsMemory)
        continue;
      addExchanges(e, &exchanges, partials[g]);
      if (!isLate)
        joinAnchors(e, exchanges, reducerOf(groups[g].kind));
    }
    runExchanges(e, exchanges);
  }
  for (size_t g = 0; g < count; g++)
    results[g] = finishGroup(e->b, &groups[g], &partials[g]);
  opReplace(op, results);
}

// In loops
//
// A fast warp may write the next iteration's partial while a slow one still reads this one's. If no
// other barrier in the body separates the two, iterations take turns between two buffers.

static bool hasOtherBarrier(const Scratch *scratch) {
  bool isLocal = opIs(scratch->barrier, "norm.barrier");
  bool isCounted = opIs(scratch->barrier, "norm.cluster_receive");
  FOR_EACH_OP (op, mlirOperationGetBlock(scratch->barrier))
    if (op.ptr != scratch->barrier.ptr &&
        (opIs(op, "norm.cluster_wait") || (isLocal && opIs(op, "norm.barrier")) ||
         ((isLocal || isCounted) && opIs(op, "norm.cluster_receive"))))
      return true;
  return false;
}

// Makes the loop carry a value that alternates between 0 and 1.
static MlirValue buildParity(Builder *b, MlirOperation loop) {
  builderSetBefore(b, loop);
  MlirValue zero = buildInt(b, b->i32, 0), one = buildInt(b, b->i32, 1);
  MlirBlock body = opBlock(loop, 0);
  MlirValue parity = mlirBlockAddArgument(body, b->i32, b->location);
  builderSetBefore(b, mlirBlockGetTerminator(body));
  forExtend(b, loop, zero, buildBinary(b, "arith.xori", parity, one));
  return parity;
}

static void alternateScratch(Expansion *e, const Scratch *scratch, Map *parities) {
  Builder *b = e->b;
  MlirOperation parent = mlirOperationGetParentOperation(scratch->alloc);
  if (!opIs(parent, "scf.for") || 2 * scratch->bytes > e->scratchBudget || hasOtherBarrier(scratch))
    return;
  MlirBlock body = opBlock(parent, 0);
  if (!mapGet(parities, body.ptr))
    mapSet(e->arena, parities, body.ptr, buildParity(b, parent).ptr);
  LocalTypeParts parts;
  localTypeParts(mlirValueGetType(opResult(scratch->alloc)), &parts);
  LocalLayout plain = localLayoutRowMajor(1);
  builderSetBefore(b, scratch->alloc);
  MlirValue both = buildLocalAlloc(b, &parts.shape, parts.element, &plain, 2);
  MlirValue view = buildLocalView(b, both, (MlirValue){mapGet(parities, body.ptr)});
  opReplace(scratch->alloc, &view);
}

static bool expandKernel(Pass *pass, MlirOperation kernel) {
  OpArray reductions = opCollect(pass->arena, kernel, "norm.reduce");
  if (!reductions.count)
    return true;
  const Chip *chip = passChip(pass);
  if (!chip || !tileRequireLayouts(pass, kernel))
    return false;
  Expansion e = {.arena = pass->arena,
                 .b = pass->builder,
                 .laneCount = chip->lanes,
                 .scratchBudget = minInt(MOST_SCRATCH_BYTES, tileLocalLimit(pass, chip) / 2)};
  for (size_t i = 0; i < reductions.count; i++)
    expandReduction(&e, reductions.items[i]);
  Map parities = {0};
  for (size_t i = 0; i < e.scratches.count; i++)
    alternateScratch(&e, &e.scratches.items[i], &parities);
  return true;
}

static bool run(Pass *pass) {
  return tileForEachKernel(pass, expandKernel);
}

const PassInfo expandReductionsPass = {
    "norm-expand-reductions", "Turn reductions of tiles into shuffles and local accesses", run};
