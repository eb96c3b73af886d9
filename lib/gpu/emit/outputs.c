// What a part leaves behind: its outputs, each in the pass that has its value.
#include "lib/gpu/emit/relay.h"

int outputPass(Emitter *e, const Output *output) {
  if (!planOutputIsInPiece(e->plan, output))
    return e->passes.count;
  // A row that is read again must not be overwritten before its last pass.
  if (output->access->operand->overwrites && !scheduleIsResident(e->schedule))
    return e->passes.count - 1;
  return planOutputReadyAt(e->plan, &e->passes, output);
}

NodeArray rootsOf(Emitter *e, int pass) {
  NodeArray roots = stashesOf(e, pass);
  for (size_t i = 0; i < e->plan->outputs.count; i++)
    if (outputPass(e, &e->plan->outputs.items[i]) == pass)
      ARRAY_PUSH(e->arena, roots, e->plan->outputs.items[i].value);
  for (size_t i = 0; pass == e->passes.verdict && i < e->plan->part->conditions.count; i++)
    ARRAY_PUSH(e->arena, roots, e->plan->part->conditions.items[i]);
  NodeArray reductions = reductionsOf(e, pass);
  for (size_t i = 0; i < reductions.count; i++)
    ARRAY_PUSH(e->arena, roots, reductions.items[i]->inputs[0]);
  return roots;
}

// The rows that this plan makes an output for, or null for all.
static MlirValue rowsOf(Emitter *e, const Output *output) {
  return planOutputIsHeld(e->plan, output) ? redoSoundRows(e) : e->redone;
}

static bool hasCopies(const Emitter *e, TileShape shape) {
  const Layout *layout = &e->geometry.layout;
  for (int d = TILE_REPEATS; d < shape.rank; d++)
    if (shape.extents[d] < layout->threads[d] * layout->blocks[d])
      return true;
  return false;
}

// Every thread with a copy of an element loads it, and must have done so before one overwrites it.
static void awaitRowsLoads(Emitter *e) {
  Builder *b = e->b;
  if (e->schedule->cluster > 1) {
    buildClusterArrive(b, false);
    buildClusterWait(b);
  } else if (exchangesStayInWarp(e)) {
    buildBallot(b, buildInt(b, b->i64, -1), buildInt(b, b->i1, 1));
  } else {
    buildBarrier(b);
  }
}

void emitOutputs(Emitter *e, Piece *piece, int pass) {
  MlirLocation location = e->b->location;
  for (size_t i = 0; i < e->plan->outputs.count; i++) {
    const Output *output = &e->plan->outputs.items[i];
    if (outputPass(e, output) != pass)
      continue;
    e->b->location = output->location;
    MlirValue value = valueOf(e, piece, output->value);
    if (output->accumulator) {
      accumulate(e, piece, i, value, rowsOf(e, output));
      continue;
    }
    if (relayApplies(e, piece, output->access) && !planOutputIsHeld(e->plan, output)) {
      relayStore(e, piece, output, value);
      continue;
    }
    bool jumps = output->access->jump;
    if (!jumps && crossingApplies(e, piece, output->access) && !planOutputIsHeld(e->plan, output)) {
      emitCrossedStore(e, piece, output, value);
      continue;
    }
    MlirValue mask = tileAnd(e, piece->masks[GROUP_ROWS], rowsOf(e, output));
    if (output->access->operand->overwrites && !jumps &&
        hasCopies(e, pieceShape(e, piece, output->axes)))
      awaitRowsLoads(e);
    emitStore(e, piece, output, value, mask);
  }
  e->b->location = location;
}

// Of the blocks that share a row, only the first makes them, or loads what they overwrite.
void emitRowOutputs(Emitter *e) {
  NodeArray roots = rootsOf(e, e->passes.count);
  bool isShared =
      roots.count && scheduleIsSplit(e->schedule) && e->share.ptr && !e->plan->part->sharer;
  MlirOperation branch = isShared ? beginIf(e->b, tileIsZero(e, e->share), noTypes) : noOp;
  evaluate(e, &e->rows, roots);
  emitOutputs(e, &e->rows, e->passes.count);
  if (!isShared)
    return;
  beginElse(e->b, branch, noValues);
  endRegion(e->b, branch, noValues);
}
