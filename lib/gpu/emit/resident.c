// Rows that stay in registers: every load is issued first, and each pass works on what the one
// before it kept.
#include "lib/gpu/emit/emitter.h"

#include "lib/support/integer.h"

enum { IMPOSSIBLE_BITS = 1 << 30 };

NodeArray listLoads(Emitter *e, bool shared) {
  NodeArray loads = {0};
  for (size_t i = 0; i < e->plan->part->nodes.count; i++) {
    Node *node = e->plan->part->nodes.items[i];
    if (node->kind == NODE_LOAD && planIsSharedLoad(e->plan, node) == shared)
      ARRAY_PUSH(e->arena, loads, node);
  }
  return loads;
}

// The bits that it takes to have a node's value again without keeping the node itself.
static int64_t bitsToRecompute(Emitter *e, const Node *node, const int64_t *bits) {
  if (node->kind == NODE_REDUCE || (node->kind == NODE_LOAD && !planIsSharedLoad(e->plan, node)))
    return IMPOSSIBLE_BITS;
  int64_t total = 0;
  for (int j = 0; j < node->inputCount; j++)
    total += j && node->inputs[j] == node->inputs[0] ? 0 : bits[node->inputs[j]->id];
  return minInt(total, IMPOSSIBLE_BITS);
}

// Which computed values take no more registers than what they would be computed again from.
static bool *findWorthKeeping(Emitter *e, const Piece *piece) {
  const Plan *plan = e->plan;
  bool *keep = nodeNewMarks(plan->program);
  int64_t *bits = ARENA_NEW(e->arena, int64_t, plan->program->nodes.count);
  for (size_t i = 0; i < plan->part->nodes.count; i++) {
    const Node *node = plan->part->nodes.items[i];
    MlirValue value = piece->values[node->id];
    if (!plan->inPiece[node->id])
      continue;
    bits[node->id] = isStaged(piece, node) ? 0 : bitsToRecompute(e, node, bits);
    if (!value.ptr)
      continue;
    int64_t own = tileRegisterCount(mlirValueGetType(value)) * maxInt(typeBits(node->type), 8);
    // A shared load stays too, since the back end would merge a second one with it. A block that
    // walks over rows holds it in any case.
    bool isShared = node->kind == NODE_LOAD && planIsSharedLoad(e->plan, node);
    keep[node->id] = isShared || own <= bits[node->id];
    if (keep[node->id] && !(isShared && plan->part->walker))
      bits[node->id] = own;
  }
  return keep;
}

// Leaves a piece with only the cheapest values from which the passes after `pass`, and `also`, can
// go on. Narrow ones are copied opaquely; otherwise their widened forms would be kept too, at twice
// the registers.
static void keepLeast(Emitter *e, Piece *piece, int pass, NodeArray also) {
  const NodeArray *nodes = &e->plan->part->nodes;
  const bool *keep = findWorthKeeping(e, piece);
  bool *needed = nodeNewMarks(e->plan->program);
  for (size_t i = 0; i < also.count; i++)
    needed[also.items[i]->id] = true;
  for (int later = pass + 1; later < e->passes.count; later++) {
    NodeArray roots = rootsOf(e, later);
    for (size_t i = 0; i < roots.count; i++)
      needed[roots.items[i]->id] = true;
  }
  for (size_t i = nodes->count; i-- > 0;) {
    const Node *node = nodes->items[i];
    MlirValue *value = &piece->values[node->id];
    if (!e->plan->inPiece[node->id])
      continue;
    for (int j = 0; needed[node->id] && !keep[node->id] && j < node->inputCount; j++)
      needed[node->inputs[j]->id] = true;
    if (!needed[node->id] || !keep[node->id])
      *value = noValue;
    else if (typeBits(node->type) < 32 && typeBits(node->type) > 1 && valueHasUses(*value))
      *value = emitFreshCopy(e, *value, also.count ? e->passes.count + 1 + pass : pass);
  }
}

// The masked pieces, which are the last, are loaded and reduced first. Otherwise the assembler
// delays their loads until the others have arrived, and the row waits for memory twice.
static void reducePieces(Emitter *e, const Pieces *pieces, NodeArray reductions) {
  ReduceGroup *groups = ARENA_NEW(e->arena, ReduceGroup, reductions.count);
  e->b->location = reductions.items[0]->location;
  for (size_t i = 0; i < reductions.count; i++) {
    const Node *node = reductions.items[i];
    ReducePiece *inputs = ARENA_NEW(e->arena, ReducePiece, pieces->count);
    for (size_t j = 0; j < pieces->count; j++)
      inputs[pieces->count - 1 - j] =
          reducePieceOf(e, &pieces->items[j], node, valueOf(e, &pieces->items[j], node->inputs[0]));
    groups[i] =
        (ReduceGroup){.kind = node->reduction, .pieces = inputs, .pieceCount = pieces->count};
  }
  MlirOperation op =
      reduceAlong(e, groups, reductions.count, TILE_REPEATS, e->geometry.vectorDimension);
  for (size_t i = 0; i < reductions.count; i++)
    setReduced(e, reductions.items[i], mlirOperationGetResult(op, (intptr_t)i));
}

static void keepLeastOfAll(Emitter *e, Pieces *pieces, int pass, NodeArray also) {
  bool savesRegisters = e->geometry.threadElements > FEW_ELEMENTS / (e->plan->part->walker ? 2 : 1);
  for (size_t i = 0; savesRegisters && i < pieces->count; i++)
    if (!pieces->items[i].isEdges)
      keepLeast(e, &pieces->items[i], pass, also);
}

// The elements that the pass's sums with anchors are of.
static NodeArray anchoredInputs(Emitter *e, NodeArray reductions) {
  NodeArray inputs = {0};
  for (size_t i = 0; i < reductions.count; i++)
    if (reductions.items[i]->inputCount > 1)
      ARRAY_PUSH(e->arena, inputs, reductions.items[i]->inputs[0]);
  return inputs;
}

// These are two passes over a thread's own elements, with no exchange between them.
static void gatherFromCentres(Emitter *e, Pieces *pieces, int pass, NodeArray inputs) {
  Gathering gathering = gatheringOf(e, pass);
  for (size_t i = pieces->count; i-- > 0;)
    gatherAnchors(e, &pieces->items[i], &gathering);
  keepLeastOfAll(e, pieces, pass, inputs);
  for (size_t i = pieces->count; i-- > 0;) {
    evaluate(e, &pieces->items[i], inputs);
    gatherTerms(e, &pieces->items[i], &gathering, NULL);
  }
  gatherThreads(e, &gathering);
  gatherPublish(e, &gathering);
}

void emitResidentPasses(Emitter *e, Pieces *pieces) {
  for (int pass = 0; pass < e->passes.count; pass++) {
    // Before a redo, the masked pieces go first. Otherwise the assembler holds the others' results
    // until after their branches, and spills them.
    bool reverses = e->plan->careful && pass + 1 == e->passes.count;
    for (size_t i = 0; i < pieces->count; i++) {
      Piece *piece = &pieces->items[reverses ? pieces->count - 1 - i : i];
      evaluate(e, piece, rootsOf(e, pass));
      emitOutputs(e, piece, pass);
    }
    NodeArray reductions = reductionsOf(e, pass), inputs = anchoredInputs(e, reductions);
    if (inputs.count)
      gatherFromCentres(e, pieces, pass, inputs);
    else if (reductions.count)
      reducePieces(e, pieces, reductions);
    keepLeastOfAll(e, pieces, pass, (NodeArray){0});
  }
  emitRowOutputs(e);
}

void emitResident(Emitter *e) {
  Pieces pieces = piecesOfRow(e);
  for (size_t i = pieces.count; i-- > 0;)
    evaluate(e, &pieces.items[i], listLoads(e, false));
  for (size_t i = 0; i < pieces.count; i++)
    if (pieces.items[i].isEdges || e->geometry.threadElements <= FEW_ELEMENTS)
      evaluate(e, &pieces.items[i], listLoads(e, true));
  emitResidentPasses(e, &pieces);
}
