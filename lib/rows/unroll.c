// Short axes that a program asks to have written out. The k results of a top-k are k reductions of
// one row. Along an axis of their own they would be a second iteration domain, and so a second
// kernel. Written out, they and all that follows from them are values of the row:
//
//   y[i, k] = v[i, k] / sum(v[i, k])   becomes   y[i, 0] = v0[i] / (v0[i] + v1[i]);  y[i, 1] = ...
#include "lib/rows/program.h"

enum {
  LONGEST_UNROLLED = 32,
  LONGEST_SIDE_AXIS = 16,
  MOST_UNROLLED_BLOCKS = 4,
  MOST_UNROLLED_NODES = 20000,
};

typedef struct Unroller {
  RowProgram *program;
  Axis *axis;
  int64_t count;
  Node ***steps; // By id: what a node that varies along the axis is at each step.
  Node **copies; // By id: what any other becomes.
} Unroller;

static Node *nodeAt(const Unroller *u, const Node *node, int64_t step) {
  return u->steps[node->id] ? u->steps[node->id][step] : u->copies[node->id];
}

static Access accessAt(const Unroller *u, Access access, int64_t step) {
  Sizes *sizes = &u->program->sizes;
  Cut cut = {u->axis, NULL, sizeConstant(sizes, step), sizeConstant(sizes, 1), NULL};
  accessCut(u->program, &access, &cut, NULL);
  return access;
}

// Follows just the ops that choose by a step: those of a top-k's results, and of a tensor's blocks.
static bool isKnown(RowProgram *program, const Node *node, int64_t *out_value) {
  int64_t x = 0, y = 0;
  if (node->kind == NODE_CONSTANT)
    *out_value = mlirIntegerAttrGetValueInt(node->attribute);
  if (node->kind != NODE_OP)
    return node->kind == NODE_CONSTANT ||
           (node->kind == NODE_INDEX && !node->access.terms.count &&
            sizeIsConstant(&program->sizes, node->access.starts[0], out_value));
  const Node *test = nodeIs(node, OP_TRUNCI) ? node->inputs[0] : node;
  bool isBit = test != node && nodeIs(test, OP_SHRUI);
  if (!(isBit || (nodeIs(node, OP_CMPI) && nodePredicate(node) == INT_EQ)) ||
      typeBits(node->type) != 1 || typeBits(test->inputs[0]->type) != 64 ||
      !isKnown(program, test->inputs[0], &x) || !isKnown(program, test->inputs[1], &y))
    return false;
  *out_value = isBit ? (int64_t)((uint64_t)x >> (y & 63) & 1) : x == y;
  return true;
}

// What a select by the step chooses; NULL for any other node.
static Node *choiceOf(RowProgram *program, const Node *node) {
  int64_t holds = 0;
  return nodeIs(node, OP_SELECT) && isKnown(program, node->inputs[0], &holds)
             ? node->inputs[holds ? 1 : 2]
             : NULL;
}

static Node *copyAt(const Unroller *u, const Node *node, int64_t step) {
  RowProgram *program = u->program;
  AxisArray axis = {(Axis *[]){u->axis}, 1};
  Node copy = *node;
  for (int i = 0; i < node->inputCount; i++)
    copy.inputs[i] = nodeAt(u, node->inputs[i], step);
  copy.access = accessAt(u, node->access, step);
  copy.over = axesReplace(program, node->over, axis, NULL);
  copy.along = axesReplace(program, node->along, axis, NULL);
  Node *choice = choiceOf(program, &copy);
  return choice ? choice : nodeAdd(program, copy);
}

static Node *addCombined(const Unroller *u, const Node *node, Node *x, Node *y) {
  return nodeAddOp(u->program, elementOpCombining(node->reduction, node->type), node->type, x, y);
}

// The first step of an exclusive scan is never read.
static void scanSteps(const Unroller *u, const Node *scan, Node **steps) {
  Node *total = NULL;
  for (int64_t i = 0; i < u->count; i++) {
    int64_t step = scan->isReverse ? u->count - 1 - i : i;
    Node *before = total, *own = nodeAt(u, scan->inputs[0], step);
    total = before ? addCombined(u, scan, before, own) : own;
    steps[step] = scan->isExclusive && before ? before : total;
  }
}

static void unrollNode(Unroller *u, const Node *node) {
  AxisSet bit = axisBit(u->axis);
  if (!(node->varies & bit)) {
    Node *total = copyAt(u, node, 0);
    for (int64_t step = 1; (node->reduced & bit) && step < u->count; step++)
      total = addCombined(u, node, total, copyAt(u, node, step));
    u->copies[node->id] = total;
    return;
  }
  Node **steps = ARENA_NEW(u->program->arena, Node *, (size_t)u->count);
  if (node->scanned & bit)
    scanSteps(u, node, steps);
  for (int64_t step = 0; !(node->scanned & bit) && step < u->count; step++)
    steps[step] = copyAt(u, node, step);
  u->steps[node->id] = steps;
}

static bool canUnroll(const Unroller *u, const bool *live) {
  AxisSet bit = axisBit(u->axis);
  int64_t added = 0;
  for (size_t id = 0; id < u->program->nodes.count; id++) {
    const Node *node = u->program->nodes.items[id];
    bool isAlong = live[id] && ((node->reduced | node->scanned) & bit);
    if (isAlong &&
        (nodeIsCombined(node) || node->reduction == REDUCE_LOGSUMEXP || (node->scanned & ~bit)))
      return false;
    added += live[id] && (node->varies & bit) ? u->count : 0;
  }
  return added <= MOST_UNROLLED_NODES;
}

static bool unrollAxis(RowProgram *program, Axis *axis) {
  Unroller u = {.program = program, .axis = axis};
  size_t count = program->nodes.count;
  const bool *live = programMarkLive(program);
  if (!axis->bit || !sizeIsConstant(&program->sizes, axis->size, &u.count) || u.count < 1 ||
      u.count > LONGEST_UNROLLED || !canUnroll(&u, live))
    return true;
  u.steps = ARENA_NEW(program->arena, Node **, count);
  u.copies = ARENA_NEW(program->arena, Node *, count);
  for (size_t id = 0; id < count; id++)
    if (live[id])
      unrollNode(&u, program->nodes.items[id]);
  StoreArray stores = program->stores;
  program->stores = (StoreArray){0};
  for (const Store *store = stores.items; store != stores.items + stores.count; store++)
    for (int64_t step = 0; step < (store->axes & axisBit(axis) ? u.count : 1); step++) {
      Store own = *store;
      own.value = nodeAt(&u, store->value, step);
      own.access = accessAt(&u, store->access, step);
      ARRAY_PUSH(program->arena, program->stores, own);
    }
  return programFinish(program);
}

// The blocks of a result in place, such as the halves of a rotated head, read each other. One
// thread then takes all of them.
static void addBlocksInPlace(RowProgram *program) {
  AxisSet axes = 0;
  for (size_t i = 0; i < program->stores.count; i++) {
    const Store *store = &program->stores.items[i];
    axes |= store->access.operand->overwrites || store->access.jump ? store->axes : 0;
  }
  AxisArray blocks = axesFlatten(program, program->blockAxes);
  for (size_t i = 0; i < blocks.count; i++)
    if (blocks.items[i]->bit && (axes & axisBit(blocks.items[i])) &&
        sizeRange(&program->sizes, blocks.items[i]->size).max <= MOST_UNROLLED_BLOCKS)
      ARRAY_PUSH(program->arena, program->shortAxes, blocks.items[i]);
}

// Whether a store's rows need a reduction along `axis`, and the work along that, which has the axes
// `beside`, knows nothing of their columns. An axis of the same size may yet become the same one.
static bool readsBesideRow(RowProgram *program, const Store *store, const Axis *axis,
                           AxisSet beside) {
  const Access *access = &store->access;
  if (!(store->value->domain & axisBit(axis)) || !access->terms.count)
    return false;
  for (size_t i = 0; i < access->terms.count; i++)
    if (sizeEqual(&program->sizes, access->terms.items[i].axis->size, axis->size))
      return false;
  const Axis *last = access->terms.items[access->terms.count - 1].axis;
  return !(axisBit(last) & beside) &&
         sizeRange(&program->sizes, last->size).max > LONGEST_SIDE_AXIS;
}

static bool liesBesideRows(RowProgram *program, const bool *live, const Axis *axis) {
  AxisSet bit = axisBit(axis), beside = 0;
  for (size_t id = 0; id < program->nodes.count; id++) {
    const Node *node = program->nodes.items[id];
    if (!live[id] || !((node->varies | node->spans) & bit))
      continue;
    if (node->scanned || (node->reduced & ~bit))
      return false;
    beside |= node->domain;
  }
  bool isRead = false;
  for (size_t i = 0; i < program->stores.count; i++) {
    if (program->stores.items[i].axes & bit)
      return false;
    isRead |= readsBesideRow(program, &program->stores.items[i], axis, beside);
  }
  return isRead;
}

// A few values for each row that are only combined, such as the gradients of a top-k's results.
static void addAxesBesideRows(RowProgram *program) {
  const bool *live = programMarkLive(program);
  for (int i = 0; i < program->axisCount; i++) {
    Axis *axis = program->axes[i];
    if (sizeRange(&program->sizes, axis->size).max <= LONGEST_SIDE_AXIS &&
        liesBesideRows(program, live, axis))
      ARRAY_PUSH(program->arena, program->shortAxes, axis);
  }
}

bool programUnroll(RowProgram *program) {
  addBlocksInPlace(program);
  addAxesBesideRows(program);
  AxisArray axes = axesFlatten(program, program->shortAxes);
  program->shortAxes = program->blockAxes = (AxisArray){0};
  for (size_t i = 0; i < axes.count; i++)
    if (!axesOverlap((AxisArray){axes.items, i}, (AxisArray){axes.items + i, 1}) &&
        !unrollAxis(program, axes.items[i]))
      return false;
  return true;
}
