// A part's share of the reductions over rows.
#include "lib/gpu/emit/emitter.h"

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

void accumulate(Emitter *e, Piece *piece, size_t position, MlirValue value, MlirValue rows) {
  const Output *output = &e->plan->outputs.items[position];
  TileShape shape = pieceShape(e, piece, output->axes);
  value = tileStretch(e, value, &shape);
  int vector = e->geometry.vectorDimension;
  if (e->plan->isTransposed)
    value = reduceOne(e, output->accumulator->reduction, (ReducePiece){.value = value}, vector,
                      vector + 1);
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
