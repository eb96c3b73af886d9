// Rows that are prefetched into local memory. Each thread copies its own vectors and reads them
// back, so no barrier is needed, and a row that waits takes no registers.
#include "lib/gpu/emit/emitter.h"

#include "lib/support/integer.h"

enum { SMALLEST_COPY_BYTES = 4 };

bool stagingApplies(Emitter *e, const Piece *piece, const Node *load) {
  return e->schedule->localStages && e->plan->inPiece[load->id] &&
         !planIsSharedLoad(e->plan, load) && typeBits(load->type) >= 8 &&
         accessRunBytes(e, piece, &load->access) >= SMALLEST_COPY_BYTES;
}

// A tile of the block alone, in which each thread has the same registers as in `type`.
static MlirType blockTileType(Emitter *e, MlirType type, int64_t run) {
  int64_t threads = e->schedule->threads * e->schedule->rows;
  Layout layout = layoutUnit(2);
  layout.order[0] = 1;
  layout.order[1] = 0;
  layout.threads[1] = threads;
  layout.elements[1] = run;
  TileShape shape = {2, {tileRegisterCount(type) / run, threads * run}};
  return tileTypeGet(&shape, typeElement(type), layoutToAttribute(e->b->context, &layout));
}

static MlirValue repack(Emitter *e, MlirValue tile, MlirType like) {
  if (!tile.ptr)
    return tile;
  return buildPack(e->b, buildUnpackNew(e->b, e->arena, tile),
                   typeWithElement(like, valueElementType(tile)));
}

void stagingCopy(Emitter *e, const Piece *piece, const Node *load, MlirValue slot, Staged *stage) {
  INVARIANT(e->schedule->localStages > 0);
  Builder *b = e->b;
  b->location = load->location;
  GlobalAccess global = describeLoad(e, piece, &load->access, pieceMask(e, piece, load->varies));
  global.alignment = accessRunBytes(e, piece, &load->access);
  global.contiguity = elementsInBytes(operandElementSize(load->access.operand), global.alignment);
  if (!stage->buffers.ptr) {
    stage->type = typeWithElement(mlirValueGetType(global.offsets), load->access.operand->element);
    stage->blockType = blockTileType(e, stage->type, global.contiguity);
    TileShape shape = tileShapeOf(stage->blockType);
    LocalLayout plain = localLayoutRowMajor(shape.rank);
    stage->buffers =
        buildLocalAlloc(b, &shape, typeElement(stage->type), &plain, e->schedule->localStages);
  }
  global.offsets = repack(e, global.offsets, stage->blockType);
  global.mask = repack(e, global.mask, stage->blockType);
  buildAsyncCopy(b, &global, buildLocalView(b, stage->buffers, slot));
}

MlirValue stagingLoad(Emitter *e, const Staged *stage) {
  INVARIANT(stage->buffers.ptr && e->slot.ptr);
  MlirValue view = buildLocalView(e->b, stage->buffers, e->slot);
  return repack(e, buildLocalLoad(e->b, view, noValue, stage->blockType), stage->type);
}
