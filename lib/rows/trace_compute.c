// Ops that compute: elementwise ones, constants, broadcasts and reductions.
#include "lib/ir/arith_ops.h"
#include "lib/rows/tracer.h"
#include "lib/support/invariant.h"

static MlirType resultType(Tracer *t, intptr_t position) {
  return mlirValueGetType(mlirOperationGetResult(t->op, position));
}

static Node *addResize(Tracer *t, Node *node, MlirType type, ElementOp widen) {
  if (mlirTypeEqual(node->type, type))
    return node;
  ElementOp narrow = mlirTypeIsAFloat(type) ? OP_TRUNCF : OP_TRUNCI;
  return nodeAddOp(t->program, typeBits(node->type) < typeBits(type) ? widen : narrow, type, node,
                   NULL);
}

// By arith's predicate.
static const ExprKind comparisons[] = {EXPR_EQ, EXPR_NE, EXPR_LT, EXPR_LE, EXPR_GT,
                                       EXPR_GE, EXPR_LT, EXPR_LE, EXPR_GT, EXPR_GE};

// The op's result as a size, where its operands are sizes.
static Size foldSizes(Tracer *t, ElementOp op, const Size *in) {
  Sizes *sizes = t->sizes;
  int bits = typeBits(resultType(t, 0));
  if (op == OP_CMPI)
    return sizeApply(sizes, comparisons[opInteger(t->op, "predicate", 0)], in[0], in[1]);
  if (bits == 1 && (op == OP_ANDI || op == OP_ORI))
    return sizeApply(sizes, op == OP_ORI ? EXPR_OR : EXPR_AND, in[0], in[1]);
  if (bits != 64)
    return NULL;
  if (elementOpHas(op, OP_CASTS_INDEX) || op == OP_EXTSI)
    return typeBits(mlirValueGetType(mlirOperationGetOperand(t->op, 0))) > 1 ? in[0] : NULL;
  if (op == OP_SELECT)
    return sizeAdd(sizes, in[2], sizeMul(sizes, in[0], sizeApply(sizes, EXPR_SUB, in[1], in[2])));
  // The division of sizes truncates, which is the floor only where nothing is negative.
  if (op == OP_FLOORDIVSI && (sizeRange(sizes, in[0]).min < 0 || sizeRange(sizes, in[1]).min < 0)) {
    Size up = sizeApply(sizes, EXPR_CDIV, sizeApplyInt(sizes, EXPR_MUL, in[0], -1), in[1]);
    return sizeApplyInt(sizes, EXPR_MUL, up, -1);
  }
  ExprKind kind = elementOpInfo(op)->sizeOperator;
  return kind == NO_SIZE ? NULL : sizeApply(sizes, kind, in[0], in[1]);
}

static Size resultSize(Tracer *t, ElementOp op) {
  Size in[MAX_NODE_INPUTS] = {0};
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(t->op); i++) {
    in[i] = traceOperand(t, i)->size;
    if (!in[i])
      return NULL;
  }
  Size size = foldSizes(t, op, in);
  return size && sizeWeight(size) <= MAX_SIZE_WEIGHT ? size : NULL;
}

// A value that is the same everywhere has no axes to speak of: only its sizes must fit. That lets
// one constant serve tensors that are otherwise unrelated.
static bool joinShapes(Tracer *t, const Traced *shape, Traced *other) {
  bool isUniform = other->node->isUniform && !other->patches.count;
  if (!isUniform && !other->patches.count)
    traceUncross(t, shape, other, NULL);
  for (int i = 0; i < other->rank; i++) {
    Axis *first = shape->dimensions[i];
    Axis *second = other->dimensions[i];
    bool fits = isUniform ? programRequireEqual(t->program, axisSize(t->program, first),
                                                axisSize(t->program, second), t->location)
                          : axisUnify(t->program, first, second, t->location);
    if (!fits)
      return false;
  }
  return true;
}

static const Traced *leadingOperand(const Traced *operands, int count) {
  const Traced *leader = operands;
  for (const Traced *operand = operands + 1; operand < operands + count; operand++)
    if (operand->rank > leader->rank ||
        (operand->rank == leader->rank && leader->node->isUniform && !operand->node->isUniform))
      leader = operand;
  return leader;
}

static Node *addElementwise(Tracer *t, Node node) {
  node.type = traceElement(t, resultType(t, node.resultNumber));
  ElementOp widen = node.op == OP_INDEX_CAST ? OP_EXTSI : OP_EXTUI;
  return nodeHas(&node, OP_CASTS_INDEX) ? addResize(t, node.inputs[0], node.type, widen)
                                        : nodeAdd(t->program, node);
}

static bool applyToSegments(Tracer *t, Node node, Traced *operands, Traced *model) {
  if (!traceCutIntoSegments(t, model))
    return false;
  for (Traced *other = operands; other < operands + node.inputCount; other++)
    if (other != model && !(joinShapes(t, model, other) && traceCutLike(t, model, other)))
      return false;
  Node **nodes = ARENA_NEW(t->program->arena, Node *, model->patches.count);
  for (; node.resultNumber < mlirOperationGetNumResults(t->op); node.resultNumber++) {
    for (size_t segment = 0; segment < model->patches.count; segment++) {
      for (int i = 0; i < node.inputCount; i++)
        node.inputs[i] = operands[i].patches.items[segment].node;
      nodes[segment] = addElementwise(t, node);
    }
    if (!traceResult(t, node.resultNumber, traceFromSegments(t, model, model, nodes)))
      return false;
  }
  return true;
}

static bool applyToWhole(Tracer *t, Node node, Traced *operands) {
  for (int i = 0; i < node.inputCount; i++)
    if (!traceApplyPatches(t, &operands[i]))
      return false;
  const Traced *leader = leadingOperand(operands, node.inputCount);
  Traced value = *leader;
  for (int i = 0; i < node.inputCount; i++) {
    if (&operands[i] != leader && !joinShapes(t, &value, &operands[i]))
      return false;
    node.inputs[i] = operands[i].node;
  }
  value.size = resultSize(t, node.op);
  for (; node.resultNumber < mlirOperationGetNumResults(t->op); node.resultNumber++) {
    value.node = addElementwise(t, node);
    if (!traceResult(t, node.resultNumber, value))
      return false;
  }
  return true;
}

bool traceElementwise(Tracer *t, ElementOp op) {
  Node node = {.kind = NODE_OP,
               .location = t->location,
               .inputCount = elementOpInfo(op)->arity,
               .op = op,
               .source = t->op};
  INVARIANT(node.inputCount == mlirOperationGetNumOperands(t->op));
  Traced operands[MAX_NODE_INPUTS] = {0};
  for (int i = 0; i < node.inputCount; i++)
    operands[i] = *traceOperand(t, i);
  for (int i = 0; i < node.inputCount; i++)
    if (traceNeedsSegments(t, &operands[i]))
      return applyToSegments(t, node, operands, &operands[i]);
  return applyToWhole(t, node, operands);
}

static Node *addConstantTensor(Tracer *t, MlirAttribute contents, const Traced *shape) {
  Operand *operand = ARENA_NEW(t->program->arena, Operand, 1);
  *operand = (Operand){.name = "constant",
                       .element = traceElement(t, resultType(t, 0)),
                       .location = t->location,
                       .isTensor = true,
                       .rank = shape->rank,
                       .value = sizeConstant(t->sizes, 0),
                       .contents = contents};
  for (int i = 0; i < shape->rank; i++)
    operand->sizes[i] = axisSize(t->program, shape->dimensions[i]);
  operandPack(t->program, operand);
  return nodeAdd(t->program, (Node){.kind = NODE_LOAD,
                                    .type = operand->element,
                                    .location = t->location,
                                    .access = accessWhole(t->program, operand, shape->dimensions)});
}

bool traceConstant(Tracer *t) {
  Traced value = {0};
  if (!traceNewShape(t, 0, &value))
    return false;
  MlirAttribute contents = opAttribute(t->op, "value");
  if (mlirAttributeIsADenseElements(contents) && mlirDenseElementsAttrIsSplat(contents))
    contents = mlirDenseElementsAttrGetSplatValue(contents);
  MlirType type = traceElement(t, resultType(t, 0));
  if (mlirAttributeIsAInteger(contents)) {
    int64_t number = mlirIntegerAttrGetValueInt(contents);
    contents = mlirIntegerAttrGet(type, number);
    if (!mlirTypeIsAShaped(resultType(t, 0)))
      value.size = sizeConstant(t->sizes, typeBits(type) == 1 ? number != 0 : number);
  }
  if (mlirAttributeIsAInteger(contents) || mlirAttributeIsAFloat(contents))
    value.node = nodeAdd(t->program, (Node){.kind = NODE_CONSTANT,
                                            .type = type,
                                            .location = t->location,
                                            .attribute = contents});
  else if (value.rank <= NORM_MAX_RANK && (mlirAttributeIsADenseElements(contents) ||
                                           mlirAttributeIsADenseResourceElements(contents)))
    value.node = addConstantTensor(t, contents, &value);
  else
    return irError(t->location,
                   "a constant tensor must be dense or a dense_resource, of rank %d "
                   "at most",
                   NORM_MAX_RANK);
  return traceResult(t, 0, value);
}

// The shape of the operand at `like`, or else the result's static shape.
static bool shapeLike(Tracer *t, intptr_t like, Traced *value) {
  if (like == mlirOperationGetNumOperands(t->op))
    return traceNewShape(t, 0, value);
  const Traced *model = traceOperand(t, like);
  value->rank = model->rank;
  // A model that is the same everywhere, such as tensor.empty, may serve unrelated tensors.
  for (int i = 0; i < model->rank; i++)
    value->dimensions[i] = model->node->isUniform
                               ? axisCreate(t->program, axisSize(t->program, model->dimensions[i]))
                               : model->dimensions[i];
  return true;
}

bool traceBroadcast(Tracer *t) {
  Traced source = *traceOperand(t, 0);
  Traced value = {0};
  bool keepsPatches = traceNeedsSegments(t, &source);
  if ((!keepsPatches && !traceApplyPatches(t, &source)) || !shapeLike(t, 1, &value))
    return false;
  MlirType sourceType = mlirValueGetType(mlirOperationGetOperand(t->op, 0));
  int64_t positions[MAX_VALUE_RANK];
  for (int i = 0; i < source.rank; i++)
    positions[i] = value.rank - source.rank + i;
  attributeIntegers(opAttribute(t->op, "dims"), positions, MAX_VALUE_RANK);
  if (!keepsPatches)
    traceUncross(t, &value, &source, positions);
  value.node = source.node;
  value.patches = source.patches;
  for (int i = 0; i < source.rank; i++)
    if (mlirShapedTypeGetDimSize(sourceType, i) != 1 &&
        !axisUnify(t->program, source.dimensions[i], value.dimensions[positions[i]], t->location))
      return false;
  return traceResult(t, 0, value);
}

bool traceIota(Tracer *t) {
  Traced value = {0};
  if (!shapeLike(t, 0, &value))
    return false;
  Axis **along = &value.dimensions[opInteger(t->op, "dim", 0)];
  Node *index = nodeAdd(t->program, (Node){.kind = NODE_INDEX,
                                           .type = t->program->builder->i64,
                                           .location = t->location,
                                           .access = accessWhole(t->program, NULL, along)});
  value.node = addResize(t, index, traceElement(t, resultType(t, 0)), OP_EXTSI);
  return traceResult(t, 0, value);
}

static Node *divideByCount(Tracer *t, Node *sum, AxisArray along) {
  Size count = sizeConstant(t->sizes, 1);
  for (size_t i = 0; i < along.count; i++)
    count = sizeMul(t->sizes, count, along.items[i]->size);
  Node *scalar = nodeAdd(t->program, (Node){.kind = NODE_SCALAR,
                                            .type = t->program->builder->i64,
                                            .location = t->location,
                                            .size = count});
  Node *divisor = nodeAddOp(t->program, OP_SITOFP, sum->type, scalar, NULL);
  return nodeAddOp(t->program, OP_DIVF, sum->type, sum, divisor);
}

// An empty row gives the identity of the wide type, which the narrow one does not hold.
static Node *limitToType(Tracer *t, Node *extreme, ReduceKind kind, MlirType type) {
  if (mlirTypeIsAFloat(type) || mlirTypeEqual(extreme->type, type))
    return extreme;
  int64_t largest = INT64_MAX >> (64 - typeBits(type));
  Node identity = {
      .kind = NODE_CONSTANT,
      .type = extreme->type,
      .location = t->location,
      .attribute = mlirIntegerAttrGet(extreme->type, kind == REDUCE_MIN ? largest : -largest - 1)};
  return nodeAddOp(t->program, elementOpCombining(kind, type), extreme->type, extreme,
                   nodeAdd(t->program, identity));
}

static bool traceGroup(Tracer *t, intptr_t position, const ReduceGroup *group,
                       const bool *isReduced) {
  Traced source = *(const Traced *)mapGet(&t->values, group->pieces[0].value.ptr);
  if (group->pieceCount != 1 || group->pieces[0].mask.ptr)
    return irError(t->location, "in a row program, a reduction takes one tensor and no mask");
  bool inSegments = traceNeedsSegments(t, &source);
  if (!(inSegments ? traceCutIntoSegments(t, &source) : traceApplyPatches(t, &source)))
    return false;
  Builder *b = t->program->builder;
  bool isFloat = mlirTypeIsAFloat(source.node->type);
  ElementOp widen = isFloat ? OP_EXTF : OP_EXTSI;
  MlirType type = traceElement(t, group->type);
  MlirType wide = typeBits(type) > typeBits(source.node->type) ? type : source.node->type;
  if (typeBits(wide) < 32)
    wide = isFloat ? b->f32 : b->i32;
  size_t count = inSegments ? source.patches.count : 1;
  Node **nodes = ARENA_NEW(t->program->arena, Node *, count);
  for (size_t i = 0; i < count; i++)
    nodes[i] = addResize(t, inSegments ? source.patches.items[i].node : source.node, wide, widen);
  Node node = {.kind = NODE_REDUCE,
               .type = wide,
               .location = t->location,
               .inputs = {nodes[0]},
               .inputCount = 1,
               .reduction = group->kind == REDUCE_MEAN ? REDUCE_SUM : group->kind};
  Traced value = {0};
  for (int i = 0; i < source.rank; i++) {
    axisAppendLeaves(t->program, source.dimensions[i], &node.over);
    if (isReduced[i])
      axisAppendLeaves(t->program, source.dimensions[i], &node.along);
    if (!isReduced[i] || typeRank(group->type) == source.rank)
      value.dimensions[value.rank++] = isReduced[i] ? NULL : source.dimensions[i];
  }
  bool isWhole = true;
  if (!inSegments)
    nodes[0] = nodeAdd(t->program, node);
  else if (!traceReduceSegments(t, &source, &node, nodes, &isWhole))
    return false;
  for (size_t i = 0; i < (isWhole ? 1 : count); i++) {
    if (group->kind == REDUCE_MEAN)
      nodes[i] = divideByCount(t, nodes[i], node.along);
    if (group->kind == REDUCE_MAX || group->kind == REDUCE_MIN)
      nodes[i] = limitToType(t, nodes[i], group->kind, type);
    nodes[i] = addResize(t, nodes[i], type, widen);
  }
  value.node = nodes[0];
  return traceResult(t, position, isWhole ? value : traceFromSegments(t, &source, &value, nodes));
}

bool traceReduce(Tracer *t) {
  int64_t axes[MAX_VALUE_RANK];
  intptr_t count = attributeIntegers(opAttribute(t->op, "axes"), axes, MAX_VALUE_RANK);
  bool isReduced[MAX_VALUE_RANK] = {0};
  for (intptr_t i = 0; i < count; i++)
    isReduced[axes[i]] = true;
  const ReduceGroup *groups = reduceGroups(t->program->arena, t->op);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(t->op); i++)
    if (!traceGroup(t, i, &groups[i], isReduced))
      return false;
  return true;
}
