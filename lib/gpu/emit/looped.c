// Rows that are walked in chunks, once for each pass. Each thread gathers its own partial results,
// and the threads combine theirs after the loop. Under a split schedule the blocks of a row then
// combine theirs the same way, through the workspace, at the start of the next kernel.
#include "lib/gpu/emit/emitter.h"

#include "lib/support/integer.h"

#include <math.h>

enum { LONGEST_F32_SUM = 256 };

// The reductions of one pass, and a partial result of each.
typedef struct Gathering {
  NodeArray reductions;
  MlirValue *partials;
} Gathering;

static Gathering gatheringOf(Emitter *e, int pass) {
  NodeArray reductions = reductionsOf(e, pass);
  return (Gathering){reductions, ARENA_NEW(e->arena, MlirValue, reductions.count)};
}

static size_t positionOf(const Gathering *gathering, const Node *node) {
  size_t position = 0;
  while (gathering->reductions.items[position] != node)
    position++;
  return position;
}

static MlirValue isMinusInfinity(Emitter *e, MlirValue x) {
  return buildCompareFloat(e->b, FLOAT_OEQ, x, buildFloat(e->b, mlirValueGetType(x), -INFINITY));
}

// exp(x - max) with the ops of `sum`. While the maximum is -inf so is x, and that counts as 0.
static MlirValue expBelow(Emitter *e, const Node *sum, MlirValue x, MlirValue max) {
  MlirValue empty = isMinusInfinity(e, max);
  MlirValue operands[] = {
      x, buildSelect(e->b, empty, buildFloat(e->b, mlirValueGetType(max), 0), max)};
  MlirValue difference = emitOp(e, sum->inputs[0]->inputs[0], operands);
  return emitOp(e, sum->inputs[0], &difference);
}

// A maximum soon stops moving, so a warp seldom needs to scale its sums.
static MlirValue rescaleIfMoved(Emitter *e, const Node *sum, MlirValue partial, MlirValue oldMax,
                                MlirValue newMax) {
  Builder *b = e->b;
  MlirValue moved = buildCompareFloat(b, FLOAT_UNE, newMax, oldMax);
  MlirValue votes = buildBallot(b, buildInt(b, b->i64, -1), moved);
  MlirOperation branch = beginIf(b, tileIsZero(e, votes), TYPES(mlirValueGetType(partial)));
  beginElse(b, branch, VALUES(partial));
  MlirValue factor = expBelow(e, sum, oldMax, newMax);
  MlirValue scaled = buildMul(b, partial, buildFloatCast(b, factor, valueElementType(partial)));
  endRegion(b, branch, VALUES(scaled));
  return opResult(branch);
}

static MlirValue addPiece(Emitter *e, const Piece *piece, const Node *node, MlirValue partial,
                          MlirValue value) {
  ReducePiece input = reducePieceOf(e, piece, node, value);
  MlirValue own = reduceOne(e, node->reduction, input, TILE_REPEATS, TILE_REPEATS + 1);
  own = buildCast(e->b, "arith.extf", own, valueElementType(partial));
  return buildCombine(e->b, node->reduction, partial, own);
}

// A maximum comes before its sum, so by then it has taken in the piece.
static void runPiece(Emitter *e, Piece *piece, int pass, Gathering *gathering) {
  evaluate(e, piece, rootsOf(e, pass));
  emitOutputs(e, piece, pass);
  stashesStore(e, piece, pass);
  const MlirValue *before = gathering->partials;
  gathering->partials = ARENA_NEW(e->arena, MlirValue, gathering->reductions.count);
  for (size_t i = 0; i < gathering->reductions.count; i++) {
    const Node *node = gathering->reductions.items[i];
    const Node *max = e->passes.runningMax[node->id];
    e->b->location = node->location;
    MlirValue partial = before[i];
    MlirValue value = valueOf(e, piece, (max ? max : node)->inputs[0]);
    if (max) {
      size_t at = positionOf(gathering, max);
      partial = rescaleIfMoved(e, node, partial, before[at], gathering->partials[at]);
      value = expBelow(e, node, value, gathering->partials[at]);
    }
    gathering->partials[i] = addPiece(e, piece, node, partial, value);
  }
}

Size chunkCount(Emitter *e) {
  Size count =
      sizeApplyInt(e->sizes, EXPR_CDIV, e->geometry.counts[GROUP_COLUMNS], e->geometry.chunk);
  return sizeRange(e->sizes, count).min >= 1 ? count : sizeApplyInt(e->sizes, EXPR_MAX, count, 1);
}

static void runChunks(Emitter *e, int pass, Gathering *gathering) {
  Builder *b = e->b;
  bool isSplit = e->schedule->kind == SCHEDULE_SPLIT;
  if (isSplit && !e->schedule->split) {
    Piece piece = pieceOfChunk(e, e->share);
    runPiece(e, &piece, pass, gathering);
    return;
  }
  size_t count = gathering->reductions.count;
  MlirValue first = isSplit ? e->share : buildInt(b, b->i64, 0);
  MlirValue end = emitSize(e, chunkCount(e));
  MlirValue step = buildInt(b, b->i64, isSplit ? e->schedule->split : 1);
  MlirOperation loop = beginFor(b, first, end, step, (ValueList){gathering->partials, count});
  if (e->redone.ptr || e->stashes)
    forKeepRolled(b, loop);
  for (size_t i = 0; i < count; i++)
    gathering->partials[i] = forCarried(loop, i);
  Piece piece = pieceOfChunk(e, forIndex(loop));
  runPiece(e, &piece, pass, gathering);
  endRegion(b, loop, (ValueList){gathering->partials, count});
  for (size_t i = 0; i < count; i++)
    gathering->partials[i] = mlirOperationGetResult(loop, (intptr_t)i);
}

// Combines the partial results that the threads hold. A sum beneath a running maximum waits for the
// row's maximum, and is scaled to it first.
static void combineThreads(Emitter *e, Gathering *gathering) {
  size_t count = gathering->reductions.count;
  MlirValue *combined = ARENA_NEW(e->arena, MlirValue, count);
  ReduceGroup *groups = ARENA_NEW(e->arena, ReduceGroup, count);
  ReducePiece *pieces = ARENA_NEW(e->arena, ReducePiece, count);
  size_t *positions = ARENA_NEW(e->arena, size_t, count);
  for (int scaled = 0; scaled < 2; scaled++) {
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
      const Node *node = gathering->reductions.items[i];
      const Node *max = e->passes.runningMax[node->id];
      if ((max != NULL) != scaled)
        continue;
      pieces[i].value = gathering->partials[i];
      if (max) {
        size_t at = positionOf(gathering, max);
        MlirValue factor = expBelow(e, node, gathering->partials[at], combined[at]);
        pieces[i].value = buildMul(e->b, pieces[i].value, factor);
      }
      positions[taken] = i;
      groups[taken++] =
          (ReduceGroup){.kind = node->reduction, .pieces = &pieces[i], .pieceCount = 1};
    }
    MlirOperation op =
        taken ? reduceAlong(e, groups, taken, TILE_REPEATS, e->geometry.vectorDimension) : noOp;
    for (size_t i = 0; i < taken; i++)
      combined[positions[i]] = mlirOperationGetResult(op, (intptr_t)i);
  }
  gathering->partials = combined;
}

// The error of a running sum grows with its length, so a thread that may add up very many chunks
// does so in f64. That costs two instructions a chunk.
static MlirType gatheringType(Emitter *e, const Node *reduce) {
  int64_t turns = sizeRange(e->sizes, chunkCount(e)).max / maxInt(e->schedule->split, 1);
  bool isLong =
      reduce->reduction == REDUCE_SUM && mlirTypeIsAF32(reduce->type) && turns > LONGEST_F32_SUM;
  return isLong ? e->b->f64 : reduce->type;
}

// Runs a pass over the block's share of its rows, and gives the block's results.
static Gathering runPass(Emitter *e, int pass) {
  e->pass = pass;
  evaluate(e, &e->rows, rootsOf(e, pass));
  Gathering gathering = gatheringOf(e, pass);
  TileShape shape = e->geometry.shape;
  shape.extents[TILE_REPEATS] = 1;
  shape.extents[e->geometry.vectorDimension] = e->rows.vector;
  for (size_t i = 0; i < gathering.reductions.count; i++) {
    const Node *node = gathering.reductions.items[i];
    gathering.partials[i] =
        buildIdentity(e->b, node->reduction, tileType(e, &shape, gatheringType(e, node)));
  }
  runChunks(e, pass, &gathering);
  if (e->geometry.edgeCount) {
    Piece edges = pieceOfEdges(e);
    if (e->schedule->kind == SCHEDULE_SPLIT)
      edges.masks[GROUP_COLUMNS] = tileAnd(e, edges.masks[GROUP_COLUMNS], tileIsZero(e, e->share));
    runPiece(e, &edges, pass, &gathering);
  }
  for (size_t i = 0; i < gathering.reductions.count; i++)
    gathering.partials[i] =
        buildCast(e->b, "arith.truncf", gathering.partials[i], gathering.reductions.items[i]->type);
  combineThreads(e, &gathering);
  return gathering;
}

// Makes whole rows' results known. As written, a row that is all -inf sums exp(-inf + inf), a NaN.
static void publish(Emitter *e, const Gathering *gathering) {
  for (size_t i = 0; i < gathering->reductions.count; i++) {
    const Node *node = gathering->reductions.items[i];
    const Node *max = e->passes.runningMax[node->id];
    MlirValue result = gathering->partials[i];
    if (max) {
      Size filled =
          sizeApplyInt(e->sizes, EXPR_GT, axisSetSize(e->plan->program, node->reduced), 0);
      MlirValue undefined = isMinusInfinity(e, gathering->partials[positionOf(gathering, max)]);
      MlirValue empty = tileIsZero(e, emitSize(e, filled));
      MlirValue nan = tileSelect(e, empty, result, buildFloat(e->b, node->type, NAN));
      result = tileSelect(e, undefined, nan, result);
    }
    setReduced(e, node, result);
  }
}

void emitLooped(Emitter *e) {
  for (int pass = 0; pass < e->passes.count; pass++) {
    Gathering gathering = runPass(e, pass);
    publish(e, &gathering);
  }
  emitRowOutputs(e);
}

// Partial results lie as neighbouring threads read them: by share, or by row if rows are vectors.
static GlobalAccess partialsAt(Emitter *e, Size address, MlirType element, MlirValue share,
                               MlirValue mask) {
  int64_t vector = e->rows.vector;
  int64_t bytes = typeBits(element) / 8;
  GlobalAccess access = {.base = emitPointer(e, address, element)};
  MlirValue row = tileBinaryInt(e, "arith.muli", e->rowIndex,
                                e->plan->isTransposed ? vector : e->schedule->split);
  if (e->plan->isTransposed) {
    share = tileBinary(e, "arith.muli", share, emitSize(e, e->plan->groups[GROUP_ROWS].size));
    row = tileAdd(e, row, tileIota(e, e->geometry.vectorDimension, vector, e->b->i64));
    access.contiguity = vector;
    access.alignment = minInt(vector * bytes, VECTOR_BYTES);
  }
  MlirValue operands[] = {tileStretch(e, row, &e->rows.shape), mask};
  operands[0] = tileAdd(e, operands[0], share);
  tileStretchAll(e, operands, 2);
  access.offsets = operands[0];
  access.mask = operands[1];
  return access;
}

static void combineShares(Emitter *e, int pass, const Size *addresses) {
  Gathering gathering = gatheringOf(e, pass);
  int64_t split = e->schedule->split;
  int64_t threads = e->geometry.shape.extents[TILE_THREADS];
  MlirValue share = chunkIota(e, ceilDiv(split, threads), e->b->i64);
  MlirValue inside = tileCompare(e, INT_ULT, share, buildInt(e->b, e->b->i64, split));
  for (size_t i = 0; i < gathering.reductions.count; i++) {
    const Node *node = gathering.reductions.items[i];
    GlobalAccess access = partialsAt(e, addresses[node->id], node->type, share, inside);
    access.other = buildIdentity(e->b, node->reduction, node->type);
    gathering.partials[i] = buildLoad(e->b, &access);
  }
  combineThreads(e, &gathering);
  publish(e, &gathering);
}

// The passes whose results the kernel of `pass` reads. The last kernel also makes the row's
// outputs.
static bool *findNeededPasses(Emitter *e, int pass) {
  e->pass = pass;
  NodeArray roots = rootsOf(e, pass);
  NodeArray last = reductionsOf(e, pass).count ? (NodeArray){0} : rootsOf(e, e->passes.count);
  for (size_t i = 0; i < last.count; i++)
    ARRAY_PUSH(e->arena, roots, last.items[i]);
  const bool *needed = markNeeded(e, &e->rows, roots);
  bool *passes = ARENA_NEW(e->arena, bool, (size_t)e->passes.count + 1);
  for (size_t i = 0; i < e->plan->part->nodes.count; i++) {
    const Node *node = e->plan->part->nodes.items[i];
    if (needed[node->id] && planIsRowReduction(e->plan, node))
      passes[e->passes.of[node->id]] = true;
  }
  return passes;
}

void emitSplit(Emitter *e, int pass, const Size *partials) {
  const bool *isNeeded = findNeededPasses(e, pass);
  for (int earlier = 0; earlier < pass; earlier++)
    if (isNeeded[earlier])
      combineShares(e, earlier, partials);
  Gathering gathering = pass < e->passes.count ? runPass(e, pass) : (Gathering){0};
  for (size_t i = 0; i < gathering.reductions.count; i++) {
    const Node *node = gathering.reductions.items[i];
    GlobalAccess access =
        partialsAt(e, partials[node->id], node->type, e->share, e->rows.masks[GROUP_ROWS]);
    buildStore(e->b, gathering.partials[i], &access);
  }
  if (!gathering.reductions.count)
    emitRowOutputs(e);
}
