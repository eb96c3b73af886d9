// Turns the graph's nodes into tile ops, each once for a piece.
#include "lib/gpu/emit/relay.h"

#include "lib/support/integer.h"

#include <string.h>

enum { TINY_WIDTH = 8192, TINY_ELEMENTS = 1 << 20 };

static MlirValue *slotOf(Emitter *e, const Piece *piece, const Node *node) {
  return &(e->plan->inPiece[node->id] ? piece : &e->rows)->values[node->id];
}

MlirValue valueOf(Emitter *e, const Piece *piece, const Node *node) {
  return *slotOf(e, piece, node);
}

// Whether a multiply and an add are fused depends on the code around them, which differs between
// the variants of a function. Only the choice of approximate functions may stay.
static MlirAttribute repeatableFlags(Emitter *e, MlirAttribute flags) {
  Text text = {0};
  mlirAttributePrint(flags, irAppendToText, &text);
  bool approximate = strstr(textString(&text), "afn") || strstr(textString(&text), "<fast>");
  textDestroy(&text);
  return approximate ? attributeParse(e->b, "#arith.fastmath<afn>") : noAttribute;
}

static AttributeList copyAttributes(Emitter *e, MlirOperation source) {
  size_t count = source.ptr ? (size_t)mlirOperationGetNumAttributes(source) : 0;
  NamedAttribute *items = ARENA_NEW(e->arena, NamedAttribute, count);
  for (size_t i = 0; i < count; i++) {
    MlirNamedAttribute named = mlirOperationGetAttribute(source, (intptr_t)i);
    items[i] = (NamedAttribute){mlirIdentifierStr(named.name).data, named.attribute};
    if (e->plan->target->batchInvariant && !strcmp(items[i].name, "fastmath"))
      items[i].value = repeatableFlags(e, named.attribute);
  }
  return (AttributeList){items, count};
}

static MlirValue emitOp(Emitter *e, const Node *node, MlirValue *inputs) {
  tileStretchAll(e, inputs, (size_t)node->inputCount);
  MlirType shape = mlirValueGetType(inputs[0]);
  MlirType results[2] = {typeWithElement(shape, node->type)};
  for (intptr_t i = 0; node->source.ptr && i < mlirOperationGetNumResults(node->source); i++) {
    MlirType element = valueElementType(mlirOperationGetResult(node->source, i));
    results[i] = typeWithElement(shape, mlirTypeIsAIndex(element) ? e->b->i64 : element);
  }
  if (node->attribute.ptr)
    return buildCompareInt(e->b, (IntPredicate)nodePredicate(node), inputs[0], inputs[1]);
  MlirOperation op = buildOp(e->b, (OpSpec){.name = elementOpInfo(node->op)->name,
                                            .operands = {inputs, (size_t)node->inputCount},
                                            .results = {results, COUNT_OF(results)},
                                            .attributes = copyAttributes(e, node->source)});
  return mlirOperationGetResult(op, node->resultNumber);
}

static bool dividesIntegers(const Node *node) {
  return !mlirTypeIsAFloat(node->type) && nodeHas(node, OP_DIVIDES);
}

// A division by a count that the graph made up itself.
static bool isF32Mean(const Node *node) {
  return !node->source.ptr && nodeIs(node, OP_DIVF) && mlirTypeIsAF32(node->type) &&
         node->inputs[1]->inputCount == 1 && node->inputs[1]->inputs[0]->kind == NODE_SCALAR;
}

// Such a kernel is bound by latency, and there a true division keeps the loads of weights ahead of
// the reduction. In batch-invariant mode the number of rows must not decide.
static bool isTiny(Emitter *e) {
  RowProgram *program = e->plan->program;
  int64_t width = sizeRange(e->sizes, axisSetSize(program, e->plan->columns)).max;
  Size rows = axisSetSize(program, e->plan->part->domain & ~e->plan->columns);
  return !e->plan->target->batchInvariant && width < TINY_WIDTH &&
         sizeRange(e->sizes, rows).max <= TINY_ELEMENTS / maxInt(width, 1);
}

static MlirValue buildFma(Builder *b, MlirValue x, MlirValue y, MlirValue z) {
  return buildValue(b, "math.fma", mlirValueGetType(x), VALUES(x, y, z), noAttributes);
}

// A product with the reciprocal, corrected by its exact remainder, rounds as a division does. A
// true one has a call for its rare cases, around which the assembler spills a resident row.
static MlirValue divideByCount(Emitter *e, MlirValue sum, MlirValue reciprocal, MlirValue negated) {
  Builder *b = e->b;
  MlirValue all[] = {sum, reciprocal, negated};
  tileStretchAll(e, all, COUNT_OF(all));
  MlirValue rough = buildMul(b, all[0], all[1]);
  MlirValue rest = buildFma(b, rough, all[2], all[0]);
  MlirValue corrected = buildFma(b, rest, all[1], rough);
  // An infinite sum has no remainder.
  return buildSelect(b, buildCompareFloat(b, FLOAT_UNO, corrected, corrected), rough, corrected);
}

// One step of Newton's method refines the hardware's reciprocal.
static MlirValue divideByUnknownCount(Emitter *e, MlirValue sum, MlirValue count) {
  Builder *b = e->b;
  MlirValue one = buildFloat(b, mlirValueGetType(count), 1);
  MlirValue guess = withFastMath(b, buildBinary(b, "arith.divf", one, count), "afn");
  MlirValue negated = buildSub(b, buildFloat(b, mlirValueGetType(count), 0), count);
  MlirValue miss = buildFma(b, guess, negated, one);
  return divideByCount(e, sum, buildFma(b, miss, guess, guess), negated);
}

// Null where a true division does as well.
static MlirValue emitMean(Emitter *e, const Node *node, const MlirValue *inputs) {
  Size size = node->inputs[1]->inputs[0]->size;
  int64_t count = 0;
  if (!sizeIsConstant(e->sizes, size, &count)) {
    Range range = sizeRange(e->sizes, size);
    bool isInRange = range.min > 0 && range.max < UNBOUNDED;
    return isInRange && !isTiny(e) ? divideByUnknownCount(e, inputs[0], inputs[1]) : noValue;
  }
  if (!count || isPowerOfTwo(count))
    return noValue;
  MlirType type = mlirValueGetType(inputs[0]);
  MlirValue reciprocal = buildFloat(e->b, type, 1 / (float)count);
  return divideByCount(e, inputs[0], reciprocal, buildFloat(e->b, type, -(float)count));
}

// A matrix waits in registers for its reductions both ways. Each user widens it anew, since the
// widened values would otherwise wait too.
static MlirValue inputOf(Emitter *e, const Piece *piece, const Node *user, const Node *input) {
  if (!partIsCrossed(e->plan->part) || e->geometry.threadElements <= FEW_ELEMENTS ||
      !nodeIs(input, OP_EXTF) || input->varies != e->plan->part->domain ||
      !valueOf(e, piece, input->inputs[0]).ptr)
    return valueOf(e, piece, input);
  MlirValue narrow = emitFreshCopy(e, valueOf(e, piece, input->inputs[0]), (int)user->id);
  return buildFloatCast(e->b, narrow, input->type);
}

static MlirValue evaluateOp(Emitter *e, const Piece *piece, const Node *node) {
  MlirValue inputs[MAX_NODE_INPUTS] = {0};
  for (int i = 0; i < node->inputCount; i++) {
    inputs[i] = inputOf(e, piece, node, node->inputs[i]);
    INVARIANT(inputs[i].ptr);
  }
  MlirValue mean = isF32Mean(node) ? emitMean(e, node, inputs) : noValue;
  if (mean.ptr)
    return mean;
  // Elements outside the rows may hold zeros, which must not become divisors.
  if (dividesIntegers(node)) {
    MlirValue mask = pieceMask(e, piece, node->inputs[1]->varies);
    if (node->inputs[1]->varies & e->plan->groups[GROUP_ROWS].axes)
      mask = tileAnd(e, mask, piece->masks[GROUP_ROWS]);
    inputs[1] = tileSelect(e, mask, inputs[1], buildInt(e->b, node->type, 1));
  }
  return emitOp(e, node, inputs);
}

// A reduction of a combiner's state sets all of its values.
static MlirValue evaluateInnerReduction(Emitter *e, const Piece *piece, const Node *node) {
  INVARIANT(!planIsRowReduction(e->plan, node) && node->inputCount == 1);
  int group = GROUP_COLUMNS + 1;
  while (group + 1 < GROUP_COUNT && !(e->plan->groups[group].axes & node->reduced))
    group++;
  // The outer way of a matrix that is reduced both ways leaves the inner one alone.
  bool isOuter = !(e->plan->groups[e->plan->groupCount - 1].axes & node->reduced);
  int first = geometryDimension(group), end = isOuter ? first + 1 : e->geometry.vectorDimension;
  if (nodeIsCombined(node)) {
    NodeArray state = stateOf(e, node);
    MlirValue values[MAX_NODE_INPUTS];
    combinePiece(e, piece, state, first, end, isOuter, values);
    for (size_t i = 0; i < state.count; i++)
      *slotOf(e, piece, state.items[i]) = values[i];
    return values[node->resultNumber];
  }
  MlirValue value = valueOf(e, piece, node->inputs[0]);
  if (!isOuter)
    return reduceOne(e, node->reduction, reducePieceOf(e, piece, node, value), first, end);
  TileShape shape = pieceShape(e, piece, node->spans);
  ReducePiece input = {.value = tileStretch(e, value, &shape)};
  input.mask = pieceMask(e, piece, node->reduced);
  return reduceOne(e, node->reduction, input, first, end);
}

static MlirValue evaluateNode(Emitter *e, const Piece *piece, const Node *node) {
  e->b->location = node->location;
  if (isInStash(e, node))
    return stashLoad(e, piece, node);
  switch (node->kind) {
  case NODE_CONSTANT:
    return buildConstant(e->b, node->type, node->attribute);
  case NODE_SCALAR:
    return emitScalar(e, node->size, node->type);
  case NODE_LOAD:
    if (!node->access.jump && crossingApplies(e, piece, &node->access))
      return emitCrossedLoad(e, piece, node);
    return isStaged(piece, node) ? stagingLoad(e, &piece->stages[node->id])
                                 : emitLoadNode(e, piece, node);
  case NODE_INDEX:
    return emitOffsets(e, piece, &node->access);
  case NODE_OP:
    return evaluateOp(e, piece, node);
  case NODE_REDUCE:
    return evaluateInnerReduction(e, piece, node);
  case NODE_SCAN:
    return emitScan(e, piece, node);
  case NODE_RANDOM:
    return emitRandom(e, piece, node);
  case NODE_BUNDLE:
    return valueOf(e, piece, node->inputs[node->resultNumber]);
  case NODE_UNDEFINED:
    break;
  }
  return mlirTypeIsAFloat(node->type) ? buildFloat(e->b, node->type, 0)
                                      : buildInt(e->b, node->type, 0);
}

bool *markNeeded(Emitter *e, const Piece *piece, NodeArray roots) {
  const NodeArray *nodes = &e->plan->part->nodes;
  bool *needed = nodeNewMarks(e->plan->program);
  for (size_t i = 0; i < roots.count; i++)
    needed[roots.items[i]->id] = true;
  for (size_t i = nodes->count; i-- > 0;) {
    const Node *node = nodes->items[i];
    needed[node->id] = needed[node->id] && !valueOf(e, piece, node).ptr;
    bool isComputed = needed[node->id] && !isInStash(e, node) && !planIsRowReduction(e->plan, node);
    for (int j = 0; isComputed && j < node->inputCount; j++)
      needed[node->inputs[j]->id] = true;
  }
  return needed;
}

void evaluate(Emitter *e, Piece *piece, NodeArray roots) {
  const NodeArray *nodes = &e->plan->part->nodes;
  bool *needed = markNeeded(e, piece, roots);
  MlirLocation location = e->b->location;
  relayLoads(e, piece, needed);
  for (size_t i = 0; i < nodes->count; i++) {
    const Node *node = nodes->items[i];
    bool inPiece = e->plan->inPiece[node->id];
    if (needed[node->id] && (!inPiece || piece != &e->rows) && !valueOf(e, piece, node).ptr)
      *slotOf(e, piece, node) = evaluateNode(e, inPiece ? piece : &e->rows, node);
  }
  e->b->location = location;
}
