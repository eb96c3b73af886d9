// Reductions whose state and combiner the program defines.
#include "lib/gpu/emit/emitter.h"

#include "lib/ir/combine_ops.h"

MlirValue identityOf(Emitter *e, const Node *reduce, MlirType type) {
  if (!nodeIsCombined(reduce))
    return buildIdentity(e->b, reduce->reduction, type);
  MlirAttribute identity = combinerIdentity(reduce->source, (size_t)reduce->resultNumber);
  if (mlirAttributeIsAInteger(identity))
    return buildInt(e->b, type, mlirIntegerAttrGetValueInt(identity));
  return buildConstant(e->b, type, identity);
}

static bool isSameState(const Node *a, const Node *b) {
  if (!nodeIsCombined(b) || a->source.ptr != b->source.ptr || a->reduced != b->reduced ||
      a->spans != b->spans)
    return false;
  for (int i = 0; i < a->inputs[0]->inputCount; i++)
    if (a->inputs[0]->inputs[i] != b->inputs[0]->inputs[i])
      return false;
  return true;
}

NodeArray stateOf(Emitter *e, const Node *node) {
  INVARIANT(nodeIsCombined(node));
  size_t count = (size_t)node->inputs[0]->inputCount;
  NodeArray state = {ARENA_NEW(e->arena, Node *, count), count};
  for (size_t i = 0; i < e->plan->part->nodes.count; i++) {
    Node *other = e->plan->part->nodes.items[i];
    if (isSameState(node, other))
      state.items[other->resultNumber] = other;
  }
  for (size_t i = 0; i < count; i++)
    INVARIANT(state.items[i]);
  return state;
}

static void combineAxes(Emitter *e, NodeArray state, const int64_t *axes, size_t count,
                        MlirValue *values) {
  tileStretchAll(e, values, state.count);
  TileShape shape = tileShapeOf(mlirValueGetType(values[0]));
  for (size_t i = 0; i < count; i++)
    shape.extents[axes[i]] = 1;
  MlirType types[MAX_COMBINED_VALUES];
  for (size_t i = 0; i < state.count; i++)
    types[i] = tileType(e, &shape, state.items[i]->type);
  MlirOperation op = buildReduceLike(e->b, state.items[0]->source, values, types, axes, count);
  for (size_t i = 0; i < state.count; i++)
    values[i] = mlirOperationGetResult(op, (intptr_t)i);
}

static size_t listAxes(int first, int end, int64_t *out_axes) {
  for (int d = first; d < end; d++)
    out_axes[d - first] = d;
  return (size_t)(end - first);
}

void combineAlong(Emitter *e, NodeArray state, int first, int end, MlirValue *values) {
  int64_t axes[LAYOUT_MAX_RANK];
  size_t count = listAxes(first, end, axes);
  combineAxes(e, state, axes, count, values);
}

void combinePiece(Emitter *e, const Piece *piece, NodeArray state, int first, int end,
                  bool keepsVector, MlirValue *out) {
  const Node *model = state.items[0];
  TileShape shape = pieceShape(e, piece, model->spans);
  MlirValue mask = pieceMask(e, piece, model->reduced);
  for (size_t i = 0; i < state.count; i++) {
    MlirValue value = tileStretch(e, valueOf(e, piece, model->inputs[0]->inputs[i]), &shape);
    out[i] = tileSelect(e, mask, value, identityOf(e, state.items[i], state.items[i]->type));
  }
  int64_t axes[LAYOUT_MAX_RANK];
  size_t count = listAxes(first, end, axes);
  if (!keepsVector && !e->plan->isTransposed)
    axes[count++] = e->geometry.vectorDimension;
  combineAxes(e, state, axes, count, out);
}
