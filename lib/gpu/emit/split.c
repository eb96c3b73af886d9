// Rows that several blocks share. Each block leaves its partial results in the workspace, and the
// blocks of the next kernel all start by combining them.
#include "lib/gpu/emit/emitter.h"

#include "lib/support/integer.h"

// Partial results lie as neighbouring threads read them: by share, or by row if rows are vectors.
static GlobalAccess partialsAt(Emitter *e, Size address, MlirType element, MlirValue share,
                               MlirValue mask) {
  INVARIANT(address && e->schedule->split > 0);
  int64_t vector = e->rows.vector;
  int64_t bytes = elementWholeBytes(tileElementSize(element));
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

void storeShares(Emitter *e, const Gathering *gathering, const Size *partials) {
  for (size_t i = 0; i < gathering->reductions.count; i++) {
    const Node *node = gathering->reductions.items[i];
    GlobalAccess access =
        partialsAt(e, partials[node->id], node->type, e->share, e->rows.masks[GROUP_ROWS]);
    buildStore(e->b, tileStretch(e, gathering->partials[i], &e->rows.shape), &access);
  }
}

void combineShares(Emitter *e, int pass, const Size *partials) {
  Gathering gathering = gatheringOf(e, pass);
  int64_t split = e->schedule->split;
  int64_t threads = e->geometry.shape.extents[TILE_THREADS];
  MlirValue share = chunkIota(e, ceilDiv(split, threads), e->b->i64);
  MlirValue inside = tileCompare(e, INT_ULT, share, buildInt(e->b, e->b->i64, split));
  for (size_t i = 0; i < gathering.reductions.count; i++) {
    const Node *node = gathering.reductions.items[i];
    MlirValue counts =
        node->isPrefix && e->share.ptr ? tileCompare(e, INT_ULT, share, e->share) : inside;
    GlobalAccess access = partialsAt(e, partials[node->id], node->type, share, counts);
    access.other = identityOf(e, node, node->type);
    gathering.partials[i] = buildLoad(e->b, &access);
  }
  gatherThreads(e, &gathering);
  gatherPublish(e, &gathering);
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
  Gathering gathering = pass < e->passes.count ? emitLoopedPass(e, pass) : (Gathering){0};
  storeShares(e, &gathering, partials);
  if (!gathering.reductions.count)
    emitRowOutputs(e);
}
