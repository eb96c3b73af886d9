// A part's share of the reductions over rows.
#include "lib/gpu/emit/accumulate.h"

#include <math.h>

TileShape sumShape(Emitter *e, const Piece *piece, const Output *output) {
  TileShape shape = pieceShape(e, piece, output->axes);
  if (e->plan->isTransposed && !planTilesKept(e->plan))
    shape.extents[e->geometry.vectorDimension] = 1;
  return shape;
}

MlirValue sumOverBlock(Emitter *e, const Output *output, MlirValue value, MlirValue mask) {
  ReduceKind kind = output->accumulator->reduction;
  if (planTilesKept(e->plan))
    return tileSelect(e, mask, value, buildIdentity(e->b, kind, output->value->type));
  return reduceOne(e, kind, (ReducePiece){value, mask}, TILE_ROWS, TILE_ROWS + 1);
}

// Rows past the end repeat the last one, whose sum they must leave alone if it is that row's own.
static MlirValue ownRows(Emitter *e, const Piece *piece) {
  return planTilesKept(e->plan) ? piece->masks[GROUP_ROWS] : noValue;
}

// Those rows, and the first of the threads that hold copies of a tile's elements; null for all.
static MlirValue firstCopies(Emitter *e, const Piece *piece, MlirValue tile) {
  TileShape shape = tileShapeOf(mlirValueGetType(tile));
  MlirValue mask = ownRows(e, piece);
  for (int d = 0; d < shape.rank; d++) {
    int64_t threads = d == TILE_ROWS ? e->geometry.shape.extents[d]
                                     : e->geometry.layout.threads[d] * e->geometry.layout.blocks[d];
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
  MlirValue owners = firstCopies(e, piece, value);
  MlirValue mask = tileAnd(e, started, owners);
  mask = tileAnd(e, mask, pieceFirstRepeats(e, piece, output->axes));
  MlirValue identity = buildIdentity(e->b, kind, output->value->type);
  MlirValue operands[] = {emitLoad(e, piece, output->access, mask, identity), value};
  tileStretchAll(e, operands, 2);
  emitStore(e, piece, output, buildCombine(e->b, kind, operands[0], operands[1]), owners);
}

// The part of `added` that was rounded away when it joined `before`; nothing if that overflowed.
static MlirValue roundedAway(Emitter *e, MlirValue before, MlirValue added, MlirValue total,
                             MlirValue owners) {
  Builder *b = e->b;
  MlirValue lost = buildSub(b, added, buildSub(b, total, before));
  MlirValue size = buildUnary(b, "math.absf", lost);
  MlirValue infinity = buildFloat(b, mlirValueGetType(lost), INFINITY);
  MlirValue counts = tileAnd(e, buildCompareFloat(b, FLOAT_OLT, size, infinity), owners);
  return tileSelect(e, counts, lost, buildIdentity(b, REDUCE_SUM, b->f32));
}

// The rounding error of the sum in the workspace starts the next stretch, as in Kahan's method, so
// the number of stretches does not count.
static MlirValue addToEarlier(Emitter *e, const Piece *piece, const Output *output,
                              MlirValue added) {
  MlirValue owners = firstCopies(e, piece, added);
  MlirValue mask = tileAnd(e, owners, pieceFirstRepeats(e, piece, output->axes));
  MlirValue operands[] = {emitLoad(e, piece, output->access, mask, noValue), added};
  tileStretchAll(e, operands, 2);
  MlirValue total = buildAdd(e->b, operands[0], operands[1]);
  emitStore(e, piece, output, total, owners);
  return roundedAway(e, operands[0], operands[1], total, owners);
}

MlirValue accumulatorFlush(Emitter *e, const Piece *piece, const Output *output, MlirValue sum,
                           MlirValue hasFlushed) {
  Builder *b = e->b;
  b->location = output->location;
  MlirValue added = sumOverBlock(e, output, sum, noValue);
  if (!hasFlushed.ptr || !accumulatorDrifts(output->accumulator)) {
    emitStore(e, piece, output, added, ownRows(e, piece));
    return sum;
  }
  MlirType type = mlirValueGetType(sum);
  MlirOperation branch = beginIf(b, hasFlushed, TYPES(type));
  ifKeepApart(b, branch);
  MlirValue lost = addToEarlier(e, piece, output, added);
  beginElse(b, branch, VALUES(buildPack(b, buildUnpackNew(b, e->arena, lost), type)));
  emitStore(e, piece, output, added, ownRows(e, piece));
  endRegion(b, branch, VALUES(buildIdentity(b, REDUCE_SUM, type)));
  return opResult(branch);
}

void accumulate(Emitter *e, Piece *piece, size_t position, MlirValue value, MlirValue rows) {
  const Output *output = &e->plan->outputs.items[position];
  TileShape shape = pieceShape(e, piece, output->axes);
  value = tileStretch(e, value, &shape);
  int vector = e->geometry.vectorDimension;
  if (e->plan->isTransposed && !planTilesKept(e->plan))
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
