// Operands whose fast axis is not that of the others, as in a cast with a transpose. Such an access
// is made in a second layout of the same tile, in which vectors and neighbouring threads run its
// own way, and the value changes layout through swizzled local memory:
//
//   %q = ... : tensor<64x2x8x8xf8, #alongColumns>
//   %t = norm.convert_layout %q : ... -> tensor<64x2x8x8xf8, #alongRows>
//   norm.store %t, %out[%offsets] contiguity 8
#include "lib/gpu/emit/emitter.h"

#include "lib/support/integer.h"

static int64_t crossingThreads(Emitter *e) {
  return e->geometry.layout.threads[geometryCrossing(e->plan)];
}

// What is done again has masks that differ from row to row. A pinned tile that has no room to cross
// takes its elements one by one.
bool crossingApplies(Emitter *e, const Piece *piece, const Access *access) {
  return piece != &e->rows && !piece->isEdges && !e->schedule->box && !e->redone.ptr &&
         planCrosses(e->plan, access) && crossingThreads(e) > 1 &&
         geometryLocalBytes(e->plan, e->schedule) <= e->plan->target->localBytes;
}

// Each thread trades its vector for a run of the crossing, as far as sizes and alignment allow.
static int64_t chooseRun(Emitter *e, const Access *access) {
  int64_t run = gcdInt(e->schedule->vector, crossingThreads(e));
  run = gcdInt(run, sizeRange(e->sizes, e->plan->crossing->size).divisor);
  int64_t bytes = planAlignmentAlong(e->plan, access, e->plan->crossing, run);
  return bytes == planFullAlignment(access, run)
             ? run
             : maxInt(elementsInBytes(operandElementSize(access->operand), bytes), 1);
}

static Emitter emitterAcross(Emitter *e, const Piece *piece, const Access *access,
                             Piece *out_piece) {
  Emitter across = *e;
  across.crossedRun = chooseRun(e, access);
  INVARIANT(across.crossedRun > 0 && crossingThreads(e) % across.crossedRun == 0);
  Layout *layout = &across.geometry.layout;
  int crossing = geometryCrossing(e->plan), vector = e->geometry.vectorDimension;
  layout->elements[crossing] = layout->threads[vector] = across.crossedRun;
  layout->threads[crossing] /= across.crossedRun;
  // A short crossing goes on in memory along the vector, so neighbouring threads take that too.
  int along = e->plan->isTransposed ? TILE_ROWS : e->geometry.vectorDimension - 1;
  int64_t moved = gcdInt(e->schedule->vector / across.crossedRun, layout->threads[along]);
  layout->threads[along] /= moved;
  layout->threads[vector] *= moved;
  layout->elements[vector] = 1;
  // A small matrix is whole in the tile, so neighbouring threads can cover all of its crossing.
  while (e->plan->crossingGroup > GROUP_COLUMNS && along != crossing &&
         layout->threads[along] % 2 == 0 &&
         e->geometry.shape.extents[crossing] %
                 (2 * layout->threads[crossing] * across.crossedRun) ==
             0) {
    layout->threads[along] /= 2;
    layout->threads[crossing] *= 2;
  }
  int at = 0;
  layout->order[at++] = crossing;
  for (int i = 0; i < layout->rank; i++)
    if (e->geometry.layout.order[i] != crossing)
      layout->order[at++] = e->geometry.layout.order[i];
  across.layout = layoutToAttribute(e->b->context, layout);
  enterRows(&across, piece->rowStep, piece->mayOverrun);
  across.rows.isPrefetch = piece->isPrefetch;
  *out_piece =
      pieceOfBody(&across, piece->first, piece->shape.extents[TILE_REPEATS], piece->isFull);
  return across;
}

static MlirValue changeLayout(Emitter *to, MlirValue tile) {
  TileShape shape = tileShapeOf(mlirValueGetType(tile));
  return buildConvertLayout(to->b, tile, tileType(to, &shape, valueElementType(tile)));
}

// Rows past the end repeat the last one, which would break a run, so they are masked instead.
MlirValue emitCrossedLoad(Emitter *e, const Piece *piece, const Node *load) {
  Piece own;
  Emitter across = emitterAcross(e, piece, &load->access, &own);
  MlirValue mask = tileAnd(&across, own.masks[GROUP_ROWS], pieceMask(&across, &own, load->varies));
  return changeLayout(e, emitLoad(&across, &own, &load->access, mask, noValue));
}

void emitCrossedStore(Emitter *e, const Piece *piece, const Output *output, MlirValue value) {
  Piece own;
  Emitter across = emitterAcross(e, piece, output->access, &own);
  value = changeLayout(&across, tileStretch(e, value, &piece->shape));
  emitStore(&across, &own, output, value, own.masks[GROUP_ROWS]);
}
