// Builds the tile level's reduce ops for the reductions of the graph.
#include "lib/gpu/emit/emitter.h"

NodeArray reductionsOf(Emitter *e, int pass) {
  NodeArray found = {0};
  for (size_t i = 0; i < e->plan->part->nodes.count; i++) {
    Node *node = e->plan->part->nodes.items[i];
    if (planIsRowReduction(e->plan, node) && e->passes.of[node->id] == pass)
      ARRAY_PUSH(e->arena, found, node);
  }
  return found;
}

MlirOperation reduceAlong(Emitter *e, ReduceGroup *groups, size_t count, int first, int end) {
  INVARIANT(count && first < end && end <= e->geometry.shape.rank);
  int64_t axes[LAYOUT_MAX_RANK];
  for (int d = first; d < end; d++)
    axes[d - first] = d;
  for (size_t i = 0; i < count; i++) {
    MlirValue value = groups[i].pieces[0].value;
    TileShape shape = tileShapeOf(mlirValueGetType(value));
    for (int d = first; d < end; d++)
      shape.extents[d] = 1;
    groups[i].type = tileType(e, &shape, valueElementType(value));
  }
  return buildReduce(e->b, groups, count, axes, (size_t)(end - first));
}

MlirValue reduceOne(Emitter *e, ReduceKind kind, ReducePiece piece, int first, int end) {
  TileShape shape = tileShapeOf(mlirValueGetType(piece.value));
  piece.mask = tileStretch(e, piece.mask, &shape);
  int64_t count = 1;
  for (int d = first; d < end; d++)
    count *= shape.extents[d];
  if (count == 1 && !piece.mask.ptr)
    return piece.value;
  ReduceGroup group = {.kind = kind, .pieces = &piece, .pieceCount = 1};
  return opResult(reduceAlong(e, &group, 1, first, end));
}

int64_t reducedVector(Emitter *e, const Node *reduce) {
  return reduce->inputs[0]->isUniform && !nodeIsCombined(reduce) && !reduce->isPrefix
             ? 1
             : e->rows.vector;
}

// A mask covers whole vectors, so combining each vector first leaves one select for all of it.
ReducePiece reducePieceOf(Emitter *e, const Piece *piece, const Node *reduce, MlirValue value) {
  TileShape shape = pieceShape(e, piece, reduce->spans);
  int vector = e->geometry.vectorDimension;
  if (e->plan->isTransposed)
    shape.extents[vector] = reducedVector(e, reduce);
  value = tileStretch(e, value, &shape);
  if (!e->plan->isTransposed)
    value = reduceOne(e, reducerOf(reduce->reduction).adds, (ReducePiece){.value = value}, vector,
                      vector + 1);
  shape = tileShapeOf(mlirValueGetType(value));
  return (ReducePiece){value, tileStretch(e, pieceMask(e, piece, reduce->reduced), &shape)};
}

// Sums start from the negative zero, which changes nothing, but a sum of nothing is the positive
// one.
void setReduced(Emitter *e, const Node *reduce, MlirValue result) {
  INVARIANT(planIsRowReduction(e->plan, reduce) && result.ptr);
  Size count = axisSetSize(e->plan->program, reduce->reduced);
  if (reducerOf(reduce->reduction).adds == REDUCE_SUM && mlirTypeIsAFloat(reduce->type) &&
      sizeRange(e->sizes, count).min < 1)
    result = buildAdd(e->b, result, buildFloat(e->b, mlirValueGetType(result), 0));
  e->rows.values[reduce->id] = result;
}
