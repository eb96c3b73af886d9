// The nodes of a row program: adding them, slicing them, and merging equal ones.
#include "lib/rows/program.h"

#include "lib/rows/verify.h"

#include <math.h>

Node *nodeAdd(RowProgram *program, Node node) {
  INVARIANT(node.inputCount <= MAX_NODE_INPUTS);
  Node *added = ARENA_NEW(program->arena, Node, 1);
  *added = node;
  added->id = program->nodes.count;
  added->isUniform = !node.access.terms.count;
  for (int i = 0; i < node.inputCount; i++) {
    INVARIANT(node.inputs[i]->id < added->id);
    added->isUniform &= node.inputs[i]->isUniform;
  }
  added->isUniform &= node.kind != NODE_REDUCE;
  ARRAY_PUSH(program->arena, program->nodes, added);
  return added;
}

Node *nodeAddOp(RowProgram *program, ElementOp op, MlirType type, Node *first, Node *second) {
  INVARIANT(elementOpInfo(op)->arity == (second ? 2 : 1));
  return nodeAdd(program, (Node){.kind = NODE_OP,
                                 .type = type,
                                 .location = first->location,
                                 .inputs = {first, second},
                                 .inputCount = second ? 2 : 1,
                                 .op = op});
}

Node *nodeAddFloat(RowProgram *program, MlirType type, MlirLocation location, double value) {
  MlirAttribute number = mlirFloatAttrDoubleGet(mlirTypeGetContext(type), type, value);
  return nodeAdd(
      program,
      (Node){.kind = NODE_CONSTANT, .type = type, .location = location, .attribute = number});
}

double nodeNumber(const Node *node) {
  if (node->kind != NODE_CONSTANT)
    return NAN;
  return mlirAttributeIsAFloat(node->attribute)
             ? mlirFloatAttrGetValueDouble(node->attribute)
             : (double)mlirIntegerAttrGetValueInt(node->attribute);
}

bool nodeIsShortcut(const Node *node) {
  return nodeIs(node, OP_SELECT) && node->source.ptr &&
         opHasAttribute(node->source, "norm.shortcut");
}

bool *nodeNewMarks(const RowProgram *program) {
  return ARENA_NEW(program->arena, bool, program->nodes.count);
}

void nodeMarkInputs(const RowProgram *program, bool *marks) {
  for (size_t id = program->nodes.count; id-- > 0;)
    for (int i = 0; marks[id] && i < program->nodes.items[id]->inputCount; i++)
      marks[program->nodes.items[id]->inputs[i]->id] = true;
}

// A reduction that does not keep any of the cut axes is the same all along them.
static bool ignoresCut(RowProgram *program, const Node *node, AxisArray leaves) {
  if (node->kind != NODE_REDUCE)
    return node->isUniform;
  return axesCountShared(program, node->over, leaves) ==
         axesCountShared(program, node->along, leaves);
}

static Node *cutOne(RowProgram *program, Node *node, const Cut *cut, AxisArray leaves,
                    Node *const *copies) {
  if (ignoresCut(program, node, leaves))
    return node;
  Node copy = *node;
  for (int i = 0; i < node->inputCount; i++)
    copy.inputs[i] = copies[node->inputs[i]->id];
  if (node->kind == NODE_REDUCE) {
    if (axesCountShared(program, node->over, leaves) < leaves.count ||
        axesCountShared(program, node->along, leaves))
      return NULL;
    copy.over = axesReplace(program, node->over, leaves, cut->to);
  }
  return accessCut(program, &copy.access, cut) ? nodeAdd(program, copy) : NULL;
}

Node *nodeCut(RowProgram *program, Node *node, const Cut *cut) {
  AxisArray leaves = {0};
  axisAppendLeaves(program, cut->from, &leaves);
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

static bool addToSet(RowProgram *program, Axis *axis, MlirLocation location, AxisSet *set) {
  if (!axis->bit && program->axisCount == MAX_AXES)
    return PROGRAM_ERROR(program, location,
                         "a row program may have at most %d different dimensions", MAX_AXES);
  if (!axis->bit) {
    program->axes[program->axisCount++] = axis;
    axis->bit = program->axisCount;
  }
  if (*set & axisBit(axis))
    return irError(location, "not a row program: two dimensions of this tensor are used as the "
                             "same one, as when a tensor meets its own transpose");
  *set |= axisBit(axis);
  return true;
}

static bool finishAxes(RowProgram *program, AxisArray *axes, MlirLocation location, AxisSet *set) {
  *axes = axesFlatten(program, *axes);
  *set = 0;
  for (size_t i = 0; i < axes->count; i++)
    if (!addToSet(program, axes->items[i], location, set))
      return false;
  return true;
}

static bool finishAccess(RowProgram *program, Access *access, MlirLocation location, AxisSet *set) {
  *access = accessFlatten(program, access);
  *set = 0;
  for (size_t i = 0; i < access->terms.count; i++)
    if (!addToSet(program, access->terms.items[i].axis, location, set))
      return false;
  return true;
}

static bool finishNode(RowProgram *program, Node *node) {
  if (!finishAccess(program, &node->access, node->location, &node->varies) ||
      !finishAxes(program, &node->over, node->location, &node->spans) ||
      !finishAxes(program, &node->along, node->location, &node->reduced))
    return false;
  node->domain = node->varies | node->spans;
  for (int i = 0; i < node->inputCount; i++) {
    node->varies |= node->inputs[i]->varies & ~node->reduced;
    node->domain |= node->inputs[i]->domain;
  }
  return true;
}

static bool sameAttributes(MlirOperation a, MlirOperation b) {
  if (!a.ptr || !b.ptr)
    return a.ptr == b.ptr;
  intptr_t count = mlirOperationGetNumAttributes(a);
  if (count != mlirOperationGetNumAttributes(b))
    return false;
  for (intptr_t i = 0; i < count; i++) {
    MlirNamedAttribute first = mlirOperationGetAttribute(a, i);
    MlirNamedAttribute second = mlirOperationGetAttribute(b, i);
    if (first.name.ptr != second.name.ptr || first.attribute.ptr != second.attribute.ptr)
      return false;
  }
  return true;
}

static bool sameNode(RowProgram *program, const Node *a, const Node *b) {
  if (a->kind != b->kind || a->type.ptr != b->type.ptr || a->inputCount != b->inputCount)
    return false;
  for (int i = 0; i < a->inputCount; i++)
    if (a->inputs[i] != b->inputs[i])
      return false;
  switch (a->kind) {
  case NODE_UNDEFINED:
  case NODE_CONSTANT:
    return a->attribute.ptr == b->attribute.ptr;
  case NODE_SCALAR:
    return sizeEqual(&program->sizes, a->size, b->size);
  case NODE_LOAD:
  case NODE_INDEX:
    return accessEqual(program, &a->access, &b->access);
  case NODE_OP:
    return a->op == b->op && a->resultNumber == b->resultNumber &&
           sameAttributes(a->source, b->source);
  case NODE_REDUCE:
    return a->reduction == b->reduction && a->reduced == b->reduced && a->spans == b->spans &&
           sameAttributes(a->source, b->source);
  }
  return false;
}

// Something that equal nodes share, and few others do.
static const void *likenessKey(const Node *node) {
  const Node *newest = NULL;
  for (int i = 0; i < node->inputCount; i++)
    if (!newest || node->inputs[i]->id > newest->id)
      newest = node->inputs[i];
  if (newest)
    return newest;
  return node->attribute.ptr ? node->attribute.ptr : node->type.ptr;
}

Node *nodeMerge(RowProgram *program, Map *seen, Node *node) {
  NodeArray *alike = mapGet(seen, likenessKey(node));
  if (!alike) {
    alike = ARENA_NEW(program->arena, NodeArray, 1);
    mapSet(program->arena, seen, likenessKey(node), alike);
  }
  for (size_t i = 0; i < alike->count; i++)
    if (sameNode(program, alike->items[i], node))
      return alike->items[i];
  ARRAY_PUSH(program->arena, *alike, node);
  return node;
}

static bool *markLive(const RowProgram *program) {
  bool *live = nodeNewMarks(program);
  for (size_t i = 0; i < program->stores.count; i++)
    live[program->stores.items[i].value->id] = true;
  nodeMarkInputs(program, live);
  return live;
}

bool programFinish(RowProgram *program) {
  const bool *live = markLive(program);
  Node **merged = ARENA_NEW(program->arena, Node *, program->nodes.count);
  Map seen = {0};
  for (size_t id = 0; id < program->nodes.count; id++) {
    Node *node = program->nodes.items[id];
    if (!live[id])
      continue;
    for (int i = 0; i < node->inputCount; i++)
      node->inputs[i] = merged[node->inputs[i]->id];
    if (!finishNode(program, node))
      return false;
    // A reduction along dimensions of size 1 is its input.
    bool trivial = node->kind == NODE_REDUCE && !node->reduced;
    merged[id] = trivial ? node->inputs[0] : nodeMerge(program, &seen, node);
  }
  for (size_t i = 0; i < program->stores.count; i++) {
    Store *store = &program->stores.items[i];
    store->value = merged[store->value->id];
    if (!finishAccess(program, &store->access, store->location, &store->axes))
      return false;
  }
  VERIFY(programFindFault(program));
  return true;
}

void programCopyNodes(RowProgram *program) {
  size_t count = program->nodes.count;
  bool *live = markLive(program);
  Node **copies = ARENA_NEW(program->arena, Node *, count);
  for (size_t id = 0; id < count; id++) {
    Node copy = *program->nodes.items[id];
    for (int i = 0; i < copy.inputCount; i++)
      copy.inputs[i] = copies[copy.inputs[i]->id];
    copies[id] = live[id] ? nodeAdd(program, copy) : NULL;
  }
  StoreArray stores = program->stores;
  program->stores = (StoreArray){0};
  for (size_t i = 0; i < stores.count; i++) {
    ARRAY_PUSH(program->arena, program->stores, stores.items[i]);
    program->stores.items[i].value = copies[stores.items[i].value->id];
  }
}
