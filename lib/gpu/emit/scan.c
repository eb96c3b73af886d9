// Scans. Each piece is scanned by itself, and then combined with a carry: the total of the pieces
// before it. Where blocks share a row, the carry starts from the totals of the shares before.
#include "lib/gpu/emit/emitter.h"

static MlirValue startOf(Emitter *e, const Node *scan) {
  MlirValue start = noValue;
  if (scan->inputCount > 1)
    start = valueOf(e, &e->rows, scan->inputs[1]);
  else if (!scheduleIsResident(e->schedule))
    start = buildIdentity(e->b, scan->reduction, scan->type);
  if (!start.ptr)
    return start;
  return buildCast(e->b, "arith.extf", tileStretch(e, start, &e->rows.shape),
                   gatheringType(e, scan));
}

NodeArray scansBegin(Emitter *e, const Piece *piece, int pass) {
  NodeArray scans = {0};
  if (!e->plan->scan)
    return scans;
  const bool *needed = markNeeded(e, piece, rootsOf(e, pass));
  e->carries = ARENA_NEW(e->arena, MlirValue, e->plan->program->nodes.count);
  for (size_t i = 0; i < e->plan->part->nodes.count; i++) {
    Node *node = e->plan->part->nodes.items[i];
    if (node->kind != NODE_SCAN || !needed[node->id] || isInStash(e, node))
      continue;
    ARRAY_PUSH(e->arena, scans, node);
    e->carries[node->id] = startOf(e, node);
  }
  return scans;
}

static MlirValue combineTiles(Emitter *e, const Node *scan, MlirValue x, MlirValue y) {
  MlirValue operands[] = {x, y};
  tileStretchAll(e, operands, 2);
  return buildCombine(e->b, scan->reduction, operands[0], operands[1]);
}

MlirValue emitScan(Emitter *e, const Piece *piece, const Node *scan) {
  INVARIANT(e->carries && e->plan->groupCount == GROUP_COLUMNS + 1);
  Builder *b = e->b;
  MlirValue value = tileStretch(e, valueOf(e, piece, scan->inputs[0]), &piece->shape);
  value = tileSelect(e, piece->masks[GROUP_COLUMNS], value,
                     buildIdentity(b, scan->reduction, scan->type));
  const int64_t axes[] = {TILE_REPEATS, TILE_THREADS, e->geometry.vectorDimension};
  MlirOperation op = buildScan(b, (ScanSpec){.kind = scan->reduction,
                                             .value = value,
                                             .axes = axes,
                                             .axisCount = e->plan->isTransposed ? 2 : 3,
                                             .reverse = scan->isReverse,
                                             .exclusive = scan->isExclusive,
                                             .result = mlirValueGetType(value),
                                             .total = tileType(e, &e->rows.shape, scan->type)});
  MlirValue *carry = &e->carries[scan->id], before = *carry;
  value = opResult(op);
  *carry = mlirOperationGetResult(op, 1);
  if (!before.ptr)
    return value;
  *carry =
      combineTiles(e, scan, before, buildCast(b, "arith.extf", *carry, valueElementType(before)));
  return combineTiles(e, scan, buildCast(b, "arith.truncf", before, scan->type), value);
}
