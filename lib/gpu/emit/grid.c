// Rows that the blocks of one cooperative kernel share. The passes are those of split.c, with a
// grid barrier where that ends a kernel:
//
//   loop over the block's chunks, but for the held ones
//   load the held chunks, and take them in too
//   store the block's partial results; norm.grid_barrier; combine those of all blocks
//   the held chunks again, from registers
//   the loop again, from its end, which the cache still has
//
// Shares are combined in the order of their numbers, never of their arrival, so results are the
// same from run to run.
#include "lib/gpu/emit/emitter.h"

#include "lib/abi/signature.h"

// The row's chunk number `index * split + share`, which may lie past its end.
static Piece heldPiece(Emitter *e, int64_t index) {
  int64_t split = e->schedule->split, chunk = e->geometry.chunk;
  MlirValue number = tileBinaryInt(e, "arith.addi", e->share, index * split);
  int64_t least = sizeRange(e->sizes, e->geometry.counts[GROUP_COLUMNS]).min;
  return pieceOfBody(e, tileBinaryInt(e, "arith.muli", number, chunk), e->schedule->unroll,
                     least >= (index + 1) * split * chunk);
}

// Gives the piece the loads that the pass needs: from `kept`, or else from memory. What is kept is
// copied opaquely; otherwise all that an earlier pass computed from it would be held too.
static void fetchLoads(Emitter *e, Piece *piece, int pass, MlirValue *kept) {
  const bool *needed = markNeeded(e, piece, rootsOf(e, pass));
  NodeArray loads = listLoads(e, false);
  for (size_t i = 0; i < loads.count; i++) {
    Node *load = loads.items[i];
    if (!needed[load->id] || !e->plan->inPiece[load->id])
      continue;
    if (kept[load->id].ptr) {
      piece->values[load->id] =
          typeBits(load->type) > 1 ? emitFreshCopy(e, kept[load->id], pass) : kept[load->id];
    } else {
      evaluate(e, piece, (NodeArray){&load, 1});
      kept[load->id] = piece->values[load->id];
    }
  }
}

// All loads are issued before any is used.
void emitHeldChunks(Emitter *e, int pass, Gathering *gathering) {
  int64_t count = e->schedule->held;
  Piece *pieces = ARENA_NEW(e->arena, Piece, (size_t)count);
  for (int64_t i = 0; i < count; i++) {
    pieces[i] = heldPiece(e, i);
    fetchLoads(e, &pieces[i], pass, e->held[i]);
  }
  for (int64_t i = 0; i < count; i++)
    emitPiece(e, &pieces[i], pass, gathering);
}

void emitGrid(Emitter *e, const Size *partials) {
  INVARIANT(e->schedule->split > 0 && e->plan->target->mayCooperate);
  MlirValue counters = emitPointer(e, sizeName(e->sizes, SIGNATURE_COUNTERS), e->b->i32);
  e->held = ARENA_NEW(e->arena, MlirValue *, (size_t)e->schedule->held);
  for (int64_t i = 0; i < e->schedule->held; i++)
    e->held[i] = ARENA_NEW(e->arena, MlirValue, e->plan->program->nodes.count);
  for (int pass = 0; pass < e->passes.count; pass++) {
    Gathering gathering = emitLoopedPass(e, pass);
    if (!gathering.reductions.count)
      continue;
    storeShares(e, &gathering, partials);
    buildGridBarrier(e->b, counters);
    combineShares(e, pass, partials);
  }
  emitRowOutputs(e);
}
