// Rows that are walked in chunks, once for each pass.
#include "lib/gpu/emit/emitter.h"

#include "lib/support/integer.h"

enum { LONGEST_F32_SUM = 256 };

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

// Every other pass starts at the end, which the cache still has from the one before.
static Piece pieceOfTurn(Emitter *e, int pass, MlirValue turn) {
  bool isBounded = sizeRange(e->sizes, chunkCount(e)).max <= INT32_MAX;
  if ((pass % 2 != 0) == e->plan->part->isBackwards || e->redone.ptr || !isBounded)
    return pieceOfChunk(e, turn);
  MlirValue last = tileBinaryInt(e, "arith.subi", emitSize(e, chunkCount(e)), 1 - heldChunks(e));
  return pieceOfChunk(e, buildSub(e->b, last, turn));
}

static void runChunks(Emitter *e, int pass, Gathering *gathering) {
  Builder *b = e->b;
  bool isSplit = scheduleIsSplit(e->schedule);
  if (isSplit && !e->schedule->split) {
    Piece piece = pieceOfTurn(e, pass, e->share);
    emitPiece(e, &piece, pass, gathering);
    return;
  }
  if (sizeRange(e->sizes, chunkCount(e)).max <= heldChunks(e))
    return;
  size_t count = gathering->reductions.count;
  MlirValue first = isSplit ? e->share : buildInt(b, b->i64, 0);
  if (heldChunks(e))
    first = tileBinaryInt(e, "arith.addi", first, heldChunks(e));
  MlirValue end = emitSize(e, chunkCount(e));
  MlirValue step = buildInt(b, b->i64, isSplit ? e->schedule->split : 1);
  MlirOperation loop = beginFor(b, first, end, step, (ValueList){gathering->partials, count});
  if (e->redone.ptr || e->stashes)
    forKeepRolled(b, loop);
  for (size_t i = 0; i < count; i++)
    gathering->partials[i] = forCarried(loop, i);
  Piece piece = pieceOfTurn(e, pass, forIndex(loop));
  emitPiece(e, &piece, pass, gathering);
  endRegion(b, loop, (ValueList){gathering->partials, count});
  for (size_t i = 0; i < count; i++)
    gathering->partials[i] = mlirOperationGetResult(loop, (intptr_t)i);
}

// The error of a running sum grows with its length, so a thread that may add up very many chunks
// does so in f64. That costs two instructions a chunk.
static MlirType gatheringType(Emitter *e, const Node *reduce) {
  int64_t turns = sizeRange(e->sizes, chunkCount(e)).max / maxInt(e->schedule->split, 1);
  bool isLong = reducerOf(reduce->reduction).adds == REDUCE_SUM && mlirTypeIsAF32(reduce->type) &&
                turns > LONGEST_F32_SUM;
  return isLong ? e->b->f64 : reduce->type;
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
    gathering.partials[i] =
        buildIdentity(e->b, node->reduction, tileType(e, &shape, gatheringType(e, node)));
  }
  // The first pass comes to the held chunks last, and the last pass frees their registers first.
  if (pass)
    emitHeldChunks(e, pass, &gathering);
  runChunks(e, pass, &gathering);
  if (!pass)
    emitHeldChunks(e, pass, &gathering);
  if (e->geometry.edgeCount) {
    Piece edges = pieceOfEdges(e);
    if (scheduleIsSplit(e->schedule))
      edges.masks[GROUP_COLUMNS] = tileAnd(e, edges.masks[GROUP_COLUMNS], tileIsZero(e, e->share));
    emitPiece(e, &edges, pass, &gathering);
  }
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
