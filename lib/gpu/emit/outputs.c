// What a part leaves behind: its stores, and its share of the reductions over rows.
#include "lib/gpu/emit/emitter.h"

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

TileShape sumShape(Emitter *e, const Piece *piece, const Output *output) {
  TileShape shape = pieceShape(e, piece, output->axes);
  if (e->plan->isTransposed)
    shape.extents[e->geometry.vectorDimension] = 1;
  return shape;
}

MlirValue sumOverBlock(Emitter *e, const Output *output, MlirValue value, MlirValue mask) {
  ReduceKind kind = output->accumulator->reduction;
  return reduceOne(e, kind, (ReducePiece){value, mask}, TILE_ROWS, TILE_ROWS + 1);
}

// The first of the threads that hold copies of a tile's elements; null if there are no copies.
static MlirValue firstCopies(Emitter *e, MlirValue tile) {
  TileShape shape = tileShapeOf(mlirValueGetType(tile));
  MlirValue mask = noValue;
  for (int d = 0; d < shape.rank; d++) {
    int64_t threads = e->geometry.layout.threads[d];
    if (shape.extents[d] == 1 && threads > 1)
      mask = tileAnd(e, mask, tileIsZero(e, tileIota(e, d, threads, e->b->i32)));
  }
  return mask;
}

// A row too wide for registers keeps its accumulators in the block's own part of the workspace.
// Only the thread that stores one may load it: any other would race with that store.
static void accumulateInMemory(Emitter *e, const Piece *piece, const Output *output,
                               MlirValue value, MlirValue rows) {
  INVARIANT(e->plan->part->walker && e->share.ptr);
  ReduceKind kind = output->accumulator->reduction;
  value = sumOverBlock(e, output, value, rows);
  MlirValue started = e->redone.ptr ? noValue : tileCompare(e, INT_NE, e->step, e->share);
  MlirValue owners = firstCopies(e, value);
  MlirValue mask = tileAnd(e, tileAnd(e, started, owners), pieceMask(e, piece, output->axes));
  MlirValue identity = buildIdentity(e->b, kind, output->value->type);
  MlirValue operands[] = {emitLoad(e, piece, output->access, mask, identity), value};
  tileStretchAll(e, operands, 2);
  emitStore(e, piece, output, buildCombine(e->b, kind, operands[0], operands[1]), owners);
}

// The rows that this plan makes an output for, or null for all.
static MlirValue rowsOf(Emitter *e, const Output *output) {
  return planOutputIsHeld(e->plan, output) ? redoSoundRows(e) : e->redone;
}

static void accumulate(Emitter *e, Piece *piece, size_t position, MlirValue value) {
  const Output *output = &e->plan->outputs.items[position];
  TileShape shape = pieceShape(e, piece, output->axes);
  value = tileStretch(e, value, &shape);
  int vector = e->geometry.vectorDimension;
  if (e->plan->isTransposed)
    value = reduceOne(e, output->accumulator->reduction, (ReducePiece){.value = value}, vector,
                      vector + 1);
  MlirValue rows = rowsOf(e, output);
  if (!piece->sums) {
    accumulateInMemory(e, piece, output, value, tileAnd(e, piece->masks[GROUP_ROWS], rows));
    return;
  }
  MlirValue *sum = &piece->sums[position];
  MlirValue updated = buildCombine(e->b, output->accumulator->reduction, *sum, value);
  if (mlirTypeIsAFloat(output->value->type) && !e->plan->target->batchInvariant)
    withFastMath(e->b, updated, "contract");
  *sum = tileSelect(e, tileAnd(e, piece->masks[GROUP_ROWS], rows), updated, *sum);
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
      accumulate(e, piece, i, value);
      continue;
    }
    if (crossingApplies(e, piece, output->access) && !planOutputIsHeld(e->plan, output)) {
      emitCrossedStore(e, piece, output, value);
      continue;
    }
    MlirValue mask = tileAnd(e, piece->masks[GROUP_ROWS], rowsOf(e, output));
    if (output->access->operand->overwrites && hasCopies(e, pieceShape(e, piece, output->axes)))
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
