// Rows that are walked in chunks, once for each pass.
#include "lib/gpu/emit/emitter.h"

#include "lib/support/integer.h"

enum { SHORT_SUM = 16, LONGEST_F32_SUM = 256 };

void emitPiece(Emitter *e, Piece *piece, int pass, Gathering *gathering) {
  evaluate(e, piece, rootsOf(e, pass));
  emitOutputs(e, piece, pass);
  stashesStore(e, piece, pass);
  gatherPiece(e, piece, gathering);
}

Size chunkCount(Emitter *e) {
  Size count =
      sizeApplyInt(e->sizes, EXPR_CDIV, e->geometry.counts[GROUP_COLUMNS], e->geometry.chunk);
  return sizeRange(e->sizes, count).min >= 1 ? count : sizeApplyInt(e->sizes, EXPR_MAX, count, 1);
}

// The first chunks of a row, which a grid's blocks hold, are no part of its loops.
static int64_t heldChunks(const Emitter *e) {
  return e->schedule->held * e->schedule->split;
}

// Every other pass starts at the end, which the cache still has from the one before. A scan has a
// direction of its own.
static Piece pieceOfTurn(Emitter *e, int pass, MlirValue turn) {
  bool isBounded = sizeRange(e->sizes, chunkCount(e)).max <= INT32_MAX;
  bool goesBack = (pass % 2 != 0) != e->plan->part->isBackwards && !e->redone.ptr && isBounded;
  if (!(e->plan->scan ? e->plan->scan->isReverse : goesBack))
    return pieceOfChunk(e, turn);
  MlirValue last = tileBinaryInt(e, "arith.subi", emitSize(e, chunkCount(e)), 1 - heldChunks(e));
  return pieceOfChunk(e, buildSub(e->b, last, turn));
}

typedef struct Turns {
  MlirValue first, end, step;
} Turns;

// Where the part's gate holds for all of the block's rows, their sums are 0 without a look.
static MlirValue chunksToRead(Emitter *e) {
  MlirValue count = emitSize(e, chunkCount(e));
  Node *gate = partGate(e->plan->part);
  if (!gate)
    return count;
  MlirValue holds = tileStretch(e, valueOf(e, &e->rows, gate), &e->rows.shape);
  holds = reduceOne(e, REDUCE_AND, (ReducePiece){.value = holds}, TILE_ROWS, e->rows.shape.rank);
  return tileSelect(e, buildToScalar(e->b, holds), buildInt(e->b, e->b->i64, 0), count);
}

// Blocks that share a row take turns along it, but for a scan each takes one stretch.
static Turns turnsOf(Emitter *e) {
  Builder *b = e->b;
  bool isSplit = scheduleIsSplit(e->schedule);
  Turns turns = {.first = isSplit ? e->share : buildInt(b, b->i64, 0)};
  if (heldChunks(e))
    turns.first = tileBinaryInt(e, "arith.addi", turns.first, heldChunks(e));
  turns.end = chunksToRead(e);
  turns.step = buildInt(b, b->i64, isSplit && !e->plan->scan ? e->schedule->split : 1);
  if (!isSplit || !e->plan->scan)
    return turns;
  MlirValue each =
      emitSize(e, sizeApplyInt(e->sizes, EXPR_CDIV, chunkCount(e), e->schedule->split));
  turns.first = buildMul(b, turns.first, each);
  turns.end = buildBinary(b, "arith.minsi", buildAdd(b, turns.first, each), turns.end);
  return turns;
}

static int64_t mostTurns(Emitter *e) {
  return sizeRange(e->sizes, chunkCount(e)).max / maxInt(e->schedule->split, 1);
}

// The error of a running sum grows with its length. It may grow as the root of the row's length
// does, so fewer turns are too many where chunks are short.
static bool takesManyTurns(Emitter *e) {
  int64_t turns = mostTurns(e);
  int64_t width = sizeRange(e->sizes, axisSetSize(e->plan->program, e->plan->columns)).max;
  return turns > LONGEST_F32_SUM || (turns > SHORT_SUM && turns * turns / 4 > width);
}

// A program's own combiner cannot be widened, so its states are set aside every so many turns.
static MlirValue isDueAt(Emitter *e, MlirValue turn, MlirValue step) {
  int64_t turns = mostTurns(e);
  int64_t period = SHORT_SUM;
  while (period < LONGEST_F32_SUM && period * period < turns)
    period *= 2;
  MlirValue count = buildBinary(e->b, "arith.divui", turn, step);
  return tileCompare(e, INT_EQ, tileBinaryInt(e, "arith.andi", count, period - 1),
                     buildInt(e->b, e->b->i64, 0));
}

/// The places of the values that a loop carries.
typedef ARRAY(MlirValue *) Carried;

static Carried listCarried(Emitter *e, Gathering *gathering, Gathering *aside, NodeArray scans) {
  Carried carried = {0};
  for (size_t i = 0; i < gathering->reductions.count; i++)
    ARRAY_PUSH(e->arena, carried, &gathering->partials[i]);
  for (size_t i = 0; i < aside->reductions.count; i++)
    ARRAY_PUSH(e->arena, carried, &aside->partials[i]);
  for (size_t i = 0; i < scans.count; i++)
    ARRAY_PUSH(e->arena, carried, &e->carries[scans.items[i]->id]);
  return carried;
}

static ValueList valuesOf(Emitter *e, Carried carried) {
  MlirValue *values = ARENA_NEW(e->arena, MlirValue, carried.count);
  for (size_t i = 0; i < carried.count; i++)
    values[i] = *carried.items[i];
  return (ValueList){values, carried.count};
}

static void runChunks(Emitter *e, int pass, Gathering *gathering, NodeArray scans) {
  Builder *b = e->b;
  if (scheduleIsSplit(e->schedule) && !e->schedule->split) {
    Piece piece = pieceOfTurn(e, pass, e->share);
    emitPiece(e, &piece, pass, gathering);
    return;
  }
  if (sizeRange(e->sizes, chunkCount(e)).max <= heldChunks(e))
    return;
  Turns turns = turnsOf(e);
  Gathering aside = takesManyTurns(e) ? gatheringAside(e, gathering) : (Gathering){0};
  Carried carried = listCarried(e, gathering, &aside, scans);
  MlirOperation loop = beginFor(b, turns.first, turns.end, turns.step, valuesOf(e, carried));
  if (e->redone.ptr || e->stashes)
    forKeepRolled(b, loop);
  for (size_t i = 0; i < carried.count; i++)
    *carried.items[i] = forCarried(loop, i);
  Piece piece = pieceOfTurn(e, pass, forIndex(loop));
  emitPiece(e, &piece, pass, gathering);
  if (aside.reductions.count)
    gatherSetAside(e, gathering, &aside, isDueAt(e, forIndex(loop), turns.step));
  carried = listCarried(e, gathering, &aside, scans);
  endRegion(b, loop, valuesOf(e, carried));
  for (size_t i = 0; i < carried.count; i++)
    *carried.items[i] = mlirOperationGetResult(loop, (intptr_t)i);
  gatherTakeBack(e, gathering, &aside);
}

// A scan has only a tail, which belongs to the share that ends the row.
static void runEdges(Emitter *e, int pass, Gathering *gathering) {
  if (!e->geometry.edgeCount)
    return;
  Piece edges = pieceOfEdges(e);
  if (scheduleIsSplit(e->schedule)) {
    bool isLast = e->plan->scan && !e->plan->scan->isReverse;
    MlirValue owner = buildInt(e->b, e->b->i64, isLast ? e->schedule->split - 1 : 0);
    edges.masks[GROUP_COLUMNS] =
        tileAnd(e, edges.masks[GROUP_COLUMNS], tileCompare(e, INT_EQ, e->share, owner));
  }
  emitPiece(e, &edges, pass, gathering);
}

// A thread that may add up very many chunks does so in f64. That costs two instructions a chunk.
MlirType gatheringType(Emitter *e, const Node *reduce) {
  bool isLong = reducerOf(reduce->reduction).adds == REDUCE_SUM && mlirTypeIsAF32(reduce->type) &&
                takesManyTurns(e);
  return isLong ? e->b->f64 : reduce->type;
}

// Sums start from the negative zero, but the zeros behind a gate are positive, read or not.
static MlirValue startOf(Emitter *e, const Node *reduce, MlirType type) {
  MlirValue identity = identityOf(e, reduce, type);
  Node *gate = partGate(e->plan->part);
  if (!gate)
    return identity;
  MlirValue zero = buildFloat(e->b, type, 0);
  return tileSelect(e, valueOf(e, &e->rows, gate), zero, identity);
}

Gathering emitLoopedPass(Emitter *e, int pass) {
  e->pass = pass;
  evaluate(e, &e->rows, rootsOf(e, pass));
  Gathering gathering = gatheringOf(e, pass);
  TileShape shape = e->geometry.shape;
  shape.extents[TILE_REPEATS] = 1;
  for (size_t i = 0; i < gathering.reductions.count; i++) {
    const Node *node = gathering.reductions.items[i];
    shape.extents[e->geometry.vectorDimension] = reducedVector(e, node);
    gathering.partials[i] = startOf(e, node, tileType(e, &shape, gatheringType(e, node)));
  }
  NodeArray scans = scansBegin(e, &e->rows, pass);
  bool startsAtEnd = e->plan->scan && e->plan->scan->isReverse;
  if (startsAtEnd)
    runEdges(e, pass, &gathering);
  // The first pass comes to the held chunks last, and the last pass frees their registers first.
  if (pass)
    emitHeldChunks(e, pass, &gathering);
  runChunks(e, pass, &gathering, scans);
  if (!pass)
    emitHeldChunks(e, pass, &gathering);
  if (!startsAtEnd)
    runEdges(e, pass, &gathering);
  for (size_t i = 0; i < gathering.reductions.count; i++)
    gathering.partials[i] =
        buildCast(e->b, "arith.truncf", gathering.partials[i], gathering.reductions.items[i]->type);
  gatherThreads(e, &gathering);
  return gathering;
}

void emitLooped(Emitter *e) {
  for (int pass = 0; pass < e->passes.count; pass++) {
    Gathering gathering = emitLoopedPass(e, pass);
    gatherPublish(e, &gathering);
  }
  emitRowOutputs(e);
}
