// The nodes of a row program: adding them, and merging equal ones.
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
  added->isUniform &= node.kind != NODE_REDUCE && node.kind != NODE_SCAN;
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

Node *nodeAddInt(RowProgram *program, MlirType type, MlirLocation location, int64_t value) {
  MlirAttribute number = mlirIntegerAttrGet(type, value);
  return nodeAdd(
      program,
      (Node){.kind = NODE_CONSTANT, .type = type, .location = location, .attribute = number});
}

Node *nodeAddScalar(RowProgram *program, MlirType type, MlirLocation location, Size size) {
  return nodeAdd(program,
                 (Node){.kind = NODE_SCALAR, .type = type, .location = location, .size = size});
}

Node *nodeAddIndex(RowProgram *program, MlirLocation location, Axis *axis) {
  return nodeAdd(program, (Node){.kind = NODE_INDEX,
                                 .type = program->builder->i64,
                                 .location = location,
                                 .access = accessWhole(program, NULL, &axis)});
}

Node *nodeAddCompare(RowProgram *program, IntPredicate predicate, Node *x, Node *y) {
  Node *node = nodeAddOp(program, OP_CMPI, program->builder->i1, x, y);
  node->attribute = attributeI64(program->builder, predicate);
  return node;
}

Node *nodeAddSelect(RowProgram *program, Node *condition, Node *chosen, Node *otherwise) {
  return nodeAdd(program, (Node){.kind = NODE_OP,
                                 .type = chosen->type,
                                 .location = chosen->location,
                                 .inputs = {condition, chosen, otherwise},
                                 .inputCount = 3,
                                 .op = OP_SELECT});
}

Node *nodeAddResize(RowProgram *program, Node *node, MlirType type) {
  if (mlirTypeEqual(node->type, type))
    return node;
  bool widens = typeBits(node->type) < typeBits(type);
  ElementOp op =
      mlirTypeIsAFloat(type) ? (widens ? OP_EXTF : OP_TRUNCF) : (widens ? OP_EXTSI : OP_TRUNCI);
  return nodeAddOp(program, op, type, node, NULL);
}

Node *nodeAddBundle(RowProgram *program, Node *const *inputs, int count, int chosen) {
  Node bundle = {.kind = NODE_BUNDLE,
                 .type = inputs[chosen]->type,
                 .location = inputs[chosen]->location,
                 .inputCount = count,
                 .resultNumber = chosen};
  for (int i = 0; i < count; i++)
    bundle.inputs[i] = inputs[i];
  return nodeAdd(program, bundle);
}

int64_t nodePredicate(const Node *node) {
  INVARIANT(nodeIs(node, OP_CMPI) || nodeIs(node, OP_CMPF));
  return node->source.ptr ? opInteger(node->source, "predicate", 0)
                          : mlirIntegerAttrGetValueInt(node->attribute);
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

// `inputs` are the distance and the mask of its jump.
static void scatterAccess(RowProgram *program, Access *access, Node *const *inputs) {
  access->scattered = inputs[0]->varies | inputs[1]->varies;
  AxisArray axes = {0};
  for (int i = 0; i < program->axisCount; i++)
    if (access->scattered & axisBit(program->axes[i]))
      ARRAY_PUSH(program->arena, axes, program->axes[i]);
  accessSpread(program, access, axes);
}

static bool finishNode(RowProgram *program, Node *node) {
  if (!finishAccess(program, &node->access, node->location, &node->varies) ||
      !finishAxes(program, &node->over, node->location, &node->spans) ||
      !finishAxes(program, &node->along, node->location,
                  node->kind == NODE_SCAN ? &node->scanned : &node->reduced))
    return false;
  if (node->access.jump)
    scatterAccess(program, &node->access, node->inputs);
  node->domain = node->varies | node->spans;
  node->varies |= node->scanned;
  for (int i = 0; i < node->inputCount; i++) {
    node->varies |= node->inputs[i]->varies & ~node->reduced;
    node->domain |= node->inputs[i]->domain;
  }
  return true;
}

static bool sameView(RowProgram *program, const Access *a, const Access *b) {
  Access x = accessFixedPart(a), y = accessFixedPart(b);
  return accessEqual(program, &x, &y);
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
    return sameView(program, &a->access, &b->access);
  case NODE_OP:
    return a->op == b->op && a->resultNumber == b->resultNumber &&
           a->attribute.ptr == b->attribute.ptr && sameAttributes(a->source, b->source);
  case NODE_REDUCE:
    return a->reduction == b->reduction && a->reduced == b->reduced && a->spans == b->spans &&
           a->isPrefix == b->isPrefix &&
           (nodeIsCombined(a) ? a->source.ptr == b->source.ptr
                              : sameAttributes(a->source, b->source));
  case NODE_SCAN:
    return a->reduction == b->reduction && axesEqual(a->along, b->along) && a->spans == b->spans &&
           a->isReverse == b->isReverse && a->isExclusive == b->isExclusive;
  case NODE_RANDOM:
  case NODE_BUNDLE:
    return a->resultNumber == b->resultNumber;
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

bool *programMarkLive(const RowProgram *program) {
  bool *live = nodeNewMarks(program);
  for (size_t i = 0; i < program->stores.count; i++)
    live[program->stores.items[i].value->id] = true;
  nodeMarkInputs(program, live);
  return live;
}

bool programFinish(RowProgram *program) {
  const bool *live = programMarkLive(program);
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
    // A reduction or a scan along dimensions of size 1 is its input.
    bool trivial = (node->kind == NODE_REDUCE || node->kind == NODE_SCAN) && !node->along.count;
    merged[id] = trivial ? node->inputs[0] : nodeMerge(program, &seen, node);
  }
  for (size_t i = 0; i < program->stores.count; i++) {
    Store *store = &program->stores.items[i];
    store->value = merged[store->value->id];
    if (!finishAccess(program, &store->access, store->location, &store->axes))
      return false;
    if (store->access.jump)
      scatterAccess(program, &store->access, store->value->inputs + SCATTER_DISTANCE);
  }
  VERIFY(programFindFault(program));
  return true;
}

void programCopyNodes(RowProgram *program) {
  size_t count = program->nodes.count;
  bool *live = programMarkLive(program);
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
