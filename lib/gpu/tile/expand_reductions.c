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
// before each step: see lib/rows/reducer.h. The pass also expands scans, in expand_scan.c.

#include "lib/gpu/tile/expand_scan.h"
#include "lib/gpu/tile/passes.h"
#include "lib/gpu/tile/state_words.h"
#include "lib/gpu/tile/thread_math.h"
#include "lib/gpu/tile/tile_pass.h"
#include "lib/gpu/tile/trips.h"
#include "lib/ir/arith_ops.h"
#include "lib/support/integer.h"

enum {
  // A thread chains this many values at least and at most; a chain lets products fuse into it.
  SHORTEST_CHAIN = 4,
  LONGEST_CHAIN = 16,
  // Beyond this much scratch memory, a reduction takes turns.
  MOST_SCRATCH_BYTES = 32 * 1024,
};

// Within a thread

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

static bool ignoresCopies(ReduceKind kind) {
  return kind == REDUCE_MAX || kind == REDUCE_MIN || kind == REDUCE_OR || kind == REDUCE_AND;
}

// Whether this thread's copy of a piece is the one that counts.
static MlirValue buildCounts(Builder *b, const Partials *partials, const Distribution *piece,
                             unsigned axes) {
  if (ignoresCopies(partials->kind))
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
    MlirValue total = noValue;
    partialsTree(b, partials, chains, chainCount, &total);
    total = orIdentity(b, partials->kind, counts, total);
    partials->values[row] = combineIfAny(b, partials->kind, partials->values[row], total);
  }
}

static MlirType resultTileType(const ReduceGroup *group) {
  if (mlirTypeIsARankedTensor(group->type))
    return group->type;
  return tileReducedType(mlirValueGetType(group->pieces[0].value), ~0U);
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
  return buildUnpackNew(e->b, e->arena, widenToAccumulate(e->b, tile));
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
  Partials partials = partialsCreate(e->b, route, reducerOf(group->kind).adds, &result);
  partials.valueCount = result.registerCount;
  partials.values = ARENA_NEW(e->arena, MlirValue, (size_t)partials.valueCount);
  for (size_t p = 0; p < group->pieceCount; p++)
    addPiece(e, &partials, &result, unpackAtCentre(e, group, end, p, &result),
             group->pieces[p].mask, &pieces[p], axes);
  partialsReduceInWarp(e->b, &partials);
  return partials;
}

// Where masks leave nothing of a row, the wide type's extreme would not survive being narrowed.
static bool needsNarrowIdentity(const ReduceGroup *group) {
  bool isMasked = true;
  for (size_t p = 0; p < group->pieceCount; p++)
    isMasked &= group->pieces[p].mask.ptr != NULL;
  return isMasked && (group->kind == REDUCE_MAX || group->kind == REDUCE_MIN) &&
         !mlirTypeIsAFloat(typeElement(group->type)) && typeBits(group->type) < 32;
}

static MlirValue finishGroup(Builder *b, const ReduceGroup *group, const Partials *partials) {
  for (int64_t i = 0; needsNarrowIdentity(group) && i < partials->valueCount; i++) {
    MlirValue identity = buildIdentity(b, group->kind, typeElement(group->type));
    partials->values[i] =
        buildCombine(b, group->kind, partials->values[i], widenToAccumulate(b, identity));
  }
  return packAccumulated(b, partials->values, resultTileType(group), group->type);
}

// Between warps

// Whether a sum waits until its anchors are final. With several rows a thread, moving every partial
// result after the trip would cost more than a second trip does.
static bool waitsForAnchors(const ReduceGroup *group) {
  bool waits = false;
  for (int back = 1; back <= reducerOf(group->kind).anchorCount; back++) {
    MlirType anchor = typeWithElement(group[-back].type, typeElement(group->type));
    waits |= tileRegisterCount(group->type) > 1 || !mlirTypeEqual(anchor, group->type);
  }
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
      tripsAdd(e, &exchanges, partials[g]);
      if (!isLate)
        joinAnchors(e, exchanges, reducerOf(groups[g].kind));
    }
    tripsRun(e, exchanges);
  }
  for (size_t g = 0; g < count; g++)
    results[g] = finishGroup(e->b, &groups[g], &partials[g]);
  opReplace(op, results);
}

// With a combiner

// Combines the registers of one of a thread's rows. `members` has those of each operand.
static void combineRow(Expansion *e, MlirOperation op, MlirValue *const *members,
                       const Distribution *tile, const Distribution *result, int64_t row,
                       MlirValue *out_words) {
  MlirValue *states = ARENA_NEW(e->arena, MlirValue,
                                tile->registerCount / result->registerCount * MAX_COMBINED_VALUES);
  int64_t end = 0;
  for (int64_t reg = 0; reg < tile->registerCount; reg++) {
    if (layoutBroadcastRegister(result, tile, reg) != row)
      continue;
    for (intptr_t m = 0; m < mlirOperationGetNumResults(op); m++)
      states[end + m] = members[m][reg];
    end += MAX_COMBINED_VALUES;
  }
  for (int64_t gap = MAX_COMBINED_VALUES; gap < end; gap *= 2)
    for (int64_t i = 0; i + gap < end; i += 2 * gap)
      buildCombiner(e->b, op, states + i, states + i + gap, states + i);
  stateToWords(e->b, op, states, out_words);
}

static Partials startCombiner(Expansion *e, MlirOperation op, const ReduceGroup *groups) {
  Builder *b = e->b;
  Distribution tile, result;
  tileDistribution(mlirValueGetType(groups->pieces->value), &tile);
  tileDistribution(resultTileType(groups), &result);
  ReduceRoute *route = ARENA_NEW(e->arena, ReduceRoute, 1);
  *route = reduceRoute(&result, &tile, 1, tileAxisBits(op), e->laneCount);
  int64_t size = stateWordCount(op);
  Partials partials = partialsCreate(b, route, REDUCE_COMBINER, &result);
  partials.combiner = op;
  partials.valueCount = result.registerCount * size;
  partials.values = ARENA_NEW(e->arena, MlirValue, (size_t)partials.valueCount);
  MlirValue *members[MAX_COMBINED_VALUES] = {0}, identity[MAX_STATE_WORDS];
  for (intptr_t m = 0; m < mlirOperationGetNumResults(op); m++)
    members[m] = buildUnpackNew(b, e->arena, groups[m].pieces->value);
  for (int64_t row = 0; row < result.registerCount; row++)
    combineRow(e, op, members, &tile, &result, row, partials.values + row * size);
  MlirValue counts = buildCounts(b, &partials, &tile, tileAxisBits(op));
  if (!counts.ptr)
    return partials;
  stateIdentity(b, op, identity);
  for (int64_t i = 0; i < partials.valueCount; i++)
    partials.values[i] = buildSelect(b, counts, partials.values[i], identity[i % size]);
  return partials;
}

static void expandCombiner(Expansion *e, MlirOperation op) {
  ReduceGroup *groups = reduceGroups(e->arena, op);
  builderSetBefore(e->b, op);
  Partials partials = startCombiner(e, op, groups);
  tripsFinish(e, partials);
  int64_t size = stateWordCount(op), rows = partials.valueCount / size;
  MlirValue states[rows][MAX_COMBINED_VALUES], registers[rows], results[MAX_COMBINED_VALUES];
  for (int64_t row = 0; row < rows; row++)
    stateFromWords(e->b, op, partials.values + row * size, states[row]);
  for (intptr_t m = 0; m < mlirOperationGetNumResults(op); m++) {
    for (int64_t row = 0; row < rows; row++)
      registers[row] = states[row][m];
    results[m] = packAccumulated(e->b, registers, resultTileType(&groups[m]), groups[m].type);
  }
  opReplace(op, results);
}

static bool expandKernel(Pass *pass, MlirOperation kernel) {
  OpArray reductions = opCollect(pass->arena, kernel, "norm.reduce");
  OpArray scans = opCollect(pass->arena, kernel, "norm.scan");
  if (!reductions.count && !scans.count)
    return true;
  const Chip *chip = passChip(pass);
  if (!chip || !tileRequireLayouts(pass, kernel))
    return false;
  Expansion e = {.arena = pass->arena,
                 .b = pass->builder,
                 .laneCount = chip->lanes,
                 .scratchBudget = minInt(MOST_SCRATCH_BYTES, tileLocalLimit(pass, chip) / 2)};
  for (size_t i = 0; i < reductions.count; i++) {
    if (reduceHasCombiner(reductions.items[i]))
      expandCombiner(&e, reductions.items[i]);
    else
      expandReduction(&e, reductions.items[i]);
  }
  for (size_t i = 0; i < scans.count; i++)
    expandScan(&e, scans.items[i]);
  tripsAlternateInLoops(&e);
  return true;
}

static bool run(Pass *pass) {
  return tileForEachKernel(pass, expandKernel);
}

const PassInfo expandReductionsPass = {
    "norm-expand-reductions", "Turn reductions and scans of tiles into shuffles and local accesses",
    run};
