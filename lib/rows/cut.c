// Slices and gathers. Neither makes a node of its own: each replaces an axis in all the loads,
// indices and reductions beneath a value.
//
//   exp(x[i, j])  cut by  i = 2 + k      is   exp(x[2 + k, j])
//   exp(x[i, j])  cut by  i = ids[k]     is   exp(x[0, j] and ids[k] * stride(x, 0) further on)
#include "lib/rows/program.h"

// Whether the terms from `first` on are `leaves`, each right above the next.
static bool runsThrough(RowProgram *program, const Access *access, const Term *first,
                        AxisArray leaves) {
  if (!first || first + leaves.count > access->terms.items + access->terms.count)
    return false;
  for (size_t i = 1; i < leaves.count; i++) {
    Size span = sizeMul(&program->sizes, first[i].step, first[i].axis->size);
    if (first[i].axis != leaves.items[i] || first[i].dimension != first->dimension ||
        !sizeEqual(&program->sizes, first[i - 1].step, span))
      return false;
  }
  return true;
}

// The access moves `index` steps of a term further.
static void addJump(RowProgram *program, Access *access, Term term, Node *index, Node **distance) {
  Sizes *sizes = &program->sizes;
  Size stride = term.step;
  if (access->operand) {
    stride = sizeMul(sizes, stride, operandMemory(access->operand)->strides[term.dimension]);
    Size count = sizeName(sizes, arenaFormat(program->arena, "index %d", program->jumpCount++));
    Size jump = sizeMul(sizes, count, stride);
    access->jump = access->jump ? sizeAdd(sizes, access->jump, jump) : jump;
    access->jumpedDimensions |= 1U << term.dimension;
  }
  Node *factor = nodeAddScalar(program, index->type, index->location, stride);
  Node *product = nodeAddOp(program, OP_MULI, index->type, index, factor);
  *distance = *distance ? nodeAddOp(program, OP_ADDI, index->type, *distance, product) : product;
}

// Where a dimension is groups that do not lie evenly, an index is split into one for each.
static void jumpByGroups(RowProgram *program, Access *flat, Node *index, AxisArray leaves,
                         Node **distance) {
  for (size_t i = leaves.count; i-- > 0;) {
    Node *own = index;
    if (i) {
      Size size = sizeApplyInt(&program->sizes, EXPR_MAX, leaves.items[i]->size, 1);
      Node *divisor = nodeAddScalar(program, index->type, index->location, size);
      own = nodeAddOp(program, OP_REMUI, index->type, index, divisor);
      index = nodeAddOp(program, OP_DIVUI, index->type, index, divisor);
    }
    Term *term = (Term *)accessTerm(flat, leaves.items[i]);
    if (!term)
      continue;
    addJump(program, flat, *term, own, distance);
    term->axis = NULL;
  }
}

static void cutRun(RowProgram *program, Access *flat, Term *run, size_t length, const Cut *cut,
                   Node **distance) {
  Sizes *sizes = &program->sizes;
  Term inner = run[length - 1];
  flat->starts[inner.dimension] =
      sizeAdd(sizes, flat->starts[inner.dimension], sizeMul(sizes, cut->start, inner.step));
  if (cut->jump)
    addJump(program, flat, inner, cut->jump->index, distance);
  for (size_t i = 0; i < length; i++)
    run[i].axis = NULL;
  *run = (Term){cut->to, inner.dimension, sizeMul(sizes, inner.step, cut->step)};
}

static AxisArray axesOf(RowProgram *program, const Access *access) {
  AxisArray axes = {0};
  for (size_t i = 0; i < access->terms.count; i++)
    axisAppendLeaves(program, access->terms.items[i].axis, &axes);
  return axes;
}

bool accessCut(RowProgram *program, Access *access, const Cut *cut, Node **io_distance) {
  AxisArray leaves = axesLeaves(program, &cut->from, 1);
  if (!axesOverlap(axesOf(program, access), leaves))
    return true;
  Access flat = accessFlatten(program, access);
  Term *first = (Term *)accessTerm(&flat, leaves.items[0]);
  if (runsThrough(program, &flat, first, leaves))
    cutRun(program, &flat, first, leaves.count, cut, io_distance);
  else if (cut->jump && !cut->to && sizeIs(&program->sizes, cut->start, 0))
    jumpByGroups(program, &flat, cut->jump->index, leaves, io_distance);
  else
    return false;
  *access = accessFlatten(program, &flat);
  return true;
}

Cut cutAsJump(RowProgram *program, const Cut *cut, MlirLocation location, AxisArray result) {
  Builder *b = program->builder;
  Node index = {
      .kind = NODE_INDEX, .type = b->i64, .location = location, .access.starts = {cut->start}};
  if (cut->to)
    ARRAY_PUSH(program->arena, index.access.terms, (Term){cut->to, 0, cut->step});
  Jump *jump = ARENA_NEW(program->arena, Jump, 1);
  jump->index = nodeAdd(program, index);
  if (cut->jump)
    jump->index = nodeAddOp(program, OP_ADDI, b->i64, jump->index, cut->jump->index);
  jump->isSafe = cut->jump ? cut->jump->isSafe : nodeAddInt(program, b->i1, location, 1);
  jump->axes = nodeFreeAxes(program, jump->index);
  jump->result = result;
  return (Cut){cut->from, NULL, sizeConstant(&program->sizes, 0), sizeConstant(&program->sizes, 1),
               jump};
}

// A reduction that does not keep any of the cut axes is the same all along them.
static bool ignoresCut(RowProgram *program, const Node *node, AxisArray leaves) {
  if (node->kind != NODE_REDUCE)
    return node->isUniform;
  return axesCountShared(program, node->over, leaves) ==
         axesCountShared(program, node->along, leaves);
}

static bool hasRepeats(AxisArray axes) {
  for (size_t i = 1; i < axes.count; i++)
    if (axesOverlap((AxisArray){axes.items, i}, (AxisArray){axes.items + i, 1}))
      return true;
  return false;
}

// A gather computes a reduction again for each index. That is no more work than the result is only
// if it takes whole rows.
static bool spreadOverJump(RowProgram *program, Node *node, const Jump *jump) {
  AxisArray along = axesFlatten(program, node->along), axes = axesFlatten(program, jump->axes);
  if (axesOverlap(along, axes) || axesCountShared(program, jump->result, along) < along.count)
    return false;
  AxisArray over = {0};
  for (size_t i = 0; i < axes.count; i++)
    if (!axesOverlap(node->over, (AxisArray){axes.items + i, 1}))
      ARRAY_PUSH(program->arena, over, axes.items[i]);
  for (size_t i = 0; i < node->over.count; i++)
    ARRAY_PUSH(program->arena, over, node->over.items[i]);
  node->over = over;
  return true;
}

// For a reduction or a scan.
static bool cutSpan(RowProgram *program, Node *node, const Cut *cut, AxisArray leaves) {
  size_t shared = axesCountShared(program, node->over, leaves);
  if (!shared)
    return true;
  if (shared < leaves.count || axesCountShared(program, node->along, leaves))
    return false;
  node->over = axesFlatten(program, axesReplace(program, node->over, leaves, cut->to));
  return !hasRepeats(node->over) && (!cut->jump || spreadOverJump(program, node, cut->jump));
}

static Node *cutOne(RowProgram *program, Node *node, const Cut *cut, AxisArray leaves,
                    Node *const *copies) {
  if (ignoresCut(program, node, leaves))
    return node;
  Node copy = *node;
  for (int i = 0; i < node->inputCount; i++)
    copy.inputs[i] = copies[node->inputs[i]->id];
  Node *before = node->access.jump ? copy.inputs[0] : NULL, *distance = before;
  if (!cutSpan(program, &copy, cut, leaves) || !accessCut(program, &copy.access, cut, &distance) ||
      hasRepeats(axesOf(program, &copy.access)))
    return NULL;
  if (distance == before)
    return nodeAdd(program, copy);
  if (node->kind == NODE_INDEX)
    return nodeAddOp(program, OP_ADDI, node->type, nodeAdd(program, copy), distance);
  Node *isSafe = cut->jump->isSafe;
  copy.inputs[0] = distance;
  copy.inputs[1] =
      before ? nodeAddOp(program, OP_ANDI, isSafe->type, copy.inputs[1], isSafe) : isSafe;
  copy.inputCount = 2;
  return nodeAdd(program, copy);
}

Node *nodeCut(RowProgram *program, Node *node, const Cut *cut) {
  AxisArray leaves = axesLeaves(program, &cut->from, 1);
  bool *marks = nodeNewMarks(program);
  marks[node->id] = true;
  for (size_t id = node->id + 1; id-- > 0;) {
    const Node *user = program->nodes.items[id];
    for (int i = 0; marks[id] && i < user->inputCount && !ignoresCut(program, user, leaves); i++)
      marks[user->inputs[i]->id] = true;
  }
  Node **copies = ARENA_NEW(program->arena, Node *, node->id + 1);
  for (size_t id = 0; id <= node->id; id++) {
    if (!marks[id])
      continue;
    copies[id] = cutOne(program, program->nodes.items[id], cut, leaves, copies);
    if (!copies[id])
      return NULL;
  }
  return copies[node->id];
}

AxisArray nodeFreeAxes(RowProgram *program, const Node *node) {
  bool *marks = nodeNewMarks(program);
  marks[node->id] = true;
  AxisArray found = {0};
  for (size_t id = node->id + 1; id-- > 0;) {
    const Node *user = program->nodes.items[id];
    if (!marks[id])
      continue;
    for (int i = 0; i < user->inputCount && user->kind != NODE_REDUCE; i++)
      marks[user->inputs[i]->id] = true;
    AxisArray own =
        user->over.count ? axesFlatten(program, user->over) : axesOf(program, &user->access);
    for (size_t i = 0; i < own.count; i++) {
      AxisArray one = {own.items + i, 1};
      if (!axesOverlap(found, one) &&
          !(user->kind == NODE_REDUCE && axesCountShared(program, user->along, one)))
        ARRAY_PUSH(program->arena, found, own.items[i]);
    }
  }
  return found;
}
