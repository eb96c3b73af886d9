// Structured linalg ops. Each operand is viewed over all the loops, so the body's scalar ops apply
// to whole tensors. An output that lacks some loops is reduced over them: by one operator
// in any order where the body allows that, and otherwise step by step.
#include "lib/check/reference/recurrence.h"

#include "lib/check/reference/sweep.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/AffineMap.h>
#include <mlir-c/Dialect/Linalg.h>

static const Rounding mayRound = {.rounds = true, .mayFuse = true};

typedef struct Nest {
  MlirOperation op;
  MlirAttribute maps;
  Shape domain;
  intptr_t position; ///< The operand at hand.
  MlirOperation yield;
} Nest;

enum { STEP_HALF_ULPS = 2 };

// Whether a view can follow the expression: it depends on one loop at most, and evenly.
static bool readExpression(MlirAffineExpr expression, Coordinate *out_coordinate) {
  Coordinate a = {0}, b = {0};
  if (mlirAffineExprIsADim(expression))
    *out_coordinate = (Coordinate){(int)mlirAffineDimExprGetPosition(expression), 0, 1};
  else if (mlirAffineExprIsAConstant(expression))
    *out_coordinate = (Coordinate){-1, mlirAffineConstantExprGetValue(expression), 0};
  else if ((!mlirAffineExprIsAAdd(expression) && !mlirAffineExprIsAMul(expression)) ||
           !readExpression(mlirAffineBinaryOpExprGetLHS(expression), &a) ||
           !readExpression(mlirAffineBinaryOpExprGetRHS(expression), &b) || b.dim >= 0)
    return false;
  else if (mlirAffineExprIsAAdd(expression))
    *out_coordinate = (Coordinate){a.dim, a.offset + b.offset, a.step};
  else
    *out_coordinate = (Coordinate){a.dim, a.offset * b.offset, a.step * b.offset};
  return true;
}

static bool takeLoop(MlirAffineExpr expression, Axes *loops, Coordinate *out_coordinate) {
  Coordinate coordinate;
  if (!readExpression(expression, &coordinate) ||
      (coordinate.dim >= 0 && axesHas(*loops, coordinate.dim)))
    return false;
  *loops |= coordinate.dim >= 0 ? (Axes)1 << coordinate.dim : 0;
  *out_coordinate = coordinate;
  return true;
}

// Returns the loops that a view of the operand at hand follows. What it cannot follow, as in a
// sliding window or a diagonal, is left in `out_rest` to be added to the coordinates.
static Axes splitMap(const Nest *nest, Coordinate *out_coordinates, MlirAffineExpr *out_rest) {
  MlirAffineMap map =
      mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(nest->maps, nest->position));
  Axes loops = 0;
  for (intptr_t d = 0; d < mlirAffineMapGetNumResults(map) && d < SHAPE_MAX_RANK; d++) {
    MlirAffineExpr whole = mlirAffineMapGetResult(map, d);
    out_coordinates[d] = (Coordinate){-1, 0, 0};
    if (takeLoop(whole, &loops, &out_coordinates[d]))
      continue;
    bool slides = mlirAffineExprIsAAdd(whole) &&
                  mlirAffineExprIsADim(mlirAffineBinaryOpExprGetRHS(whole)) &&
                  takeLoop(mlirAffineBinaryOpExprGetRHS(whole), &loops, &out_coordinates[d]);
    out_rest[d] = slides ? mlirAffineBinaryOpExprGetLHS(whole) : whole;
  }
  return loops;
}

// The same for an output.
static Axes readMap(Graph *graph, const Nest *nest, Coordinate *out_coordinates) {
  MlirAffineExpr rest[SHAPE_MAX_RANK] = {0};
  Axes loops = splitMap(nest, out_coordinates, rest);
  for (int d = 0; d < SHAPE_MAX_RANK; d++)
    if (rest[d].ptr)
      graphFail(graph, "each index of an output must depend on a loop of its own");
  return loops;
}

static bool isPlainLoop(Coordinate coordinate) {
  return coordinate.dim >= 0 && coordinate.offset == 0 && coordinate.step == 1;
}

static void measureLoops(Importer *importer, Nest *nest) {
  MlirAffineMap first = mlirAffineMapAttrGetValue(mlirArrayAttrGetElement(nest->maps, 0));
  nest->domain.rank = (int)mlirAffineMapGetNumDims(first);
  if (nest->domain.rank > SHAPE_MAX_RANK)
    graphFail(importer->graph, "there are too many loops");
  Axes measured = 0;
  for (nest->position = 0; nest->position < mlirOperationGetNumOperands(nest->op);
       nest->position++) {
    const Shape *shape = &importOperand(importer, nest->op, nest->position)->shape;
    Coordinate coordinates[SHAPE_MAX_RANK] = {0};
    MlirAffineExpr rest[SHAPE_MAX_RANK] = {0};
    splitMap(nest, coordinates, rest);
    for (int d = 0; d < shape->rank; d++) {
      if (!isPlainLoop(coordinates[d]) || rest[d].ptr)
        continue;
      int loop = coordinates[d].dim;
      if (axesHas(measured, loop) && nest->domain.sizes[loop] != shape->sizes[d])
        graphFail(importer->graph, "the operands disagree on the length of loop %d", loop);
      nest->domain.sizes[loop] = shape->sizes[d];
      measured |= (Axes)1 << loop;
    }
  }
}

static Axes allLoops(const Nest *nest) {
  return ((Axes)1 << nest->domain.rank) - 1;
}

static intptr_t firstOutput(const Nest *nest) {
  return mlirOperationGetNumOperands(nest->op) - mlirOperationGetNumResults(nest->op);
}

static Vertex *evaluateOverLoops(Graph *graph, const Nest *nest, MlirAffineExpr expression) {
  Vertex *counters[SHAPE_MAX_RANK] = {0};
  for (int loop = 0; loop < nest->domain.rank; loop++)
    counters[loop] = graphIota(graph, &nest->domain, loop);
  return importAffine(graph, expression, counters, nest->domain.rank);
}

static Vertex *viewOperand(Importer *importer, void *context) {
  const Nest *nest = context;
  Graph *graph = importer->graph;
  Indexing indexing = {.shape = nest->domain};
  MlirAffineExpr rest[SHAPE_MAX_RANK] = {0};
  Axes loops = splitMap(nest, indexing.slice, rest);
  if (nest->position >= firstOutput(nest) && loops != allLoops(nest))
    graphFail(graph, "%s", notAReduction);
  Vertex *operand = importOperand(importer, nest->op, nest->position);
  bool gathers = false;
  for (int d = 0; d < operand->shape.rank; d++) {
    indexing.indices[d] = rest[d].ptr ? evaluateOverLoops(graph, nest, rest[d]) : NULL;
    gathers |= rest[d].ptr != NULL;
  }
  if (gathers)
    return importGather(importer, nest->op, operand, indexing, NULL);
  return operand->shape.rank == 0 ? operand
                                  : graphView(graph, operand, &nest->domain, indexing.slice);
}

static void bindOperands(Importer *importer, Nest nest) {
  MlirBlock body = opBlock(nest.op, 0);
  for (nest.position = 0; nest.position < mlirBlockGetNumArguments(body); nest.position++)
    importBindAttempt(importer, mlirBlockGetArgument(body, nest.position), viewOperand, &nest);
}

// From the loops' order and rank to those of the output at hand.
static Vertex *viewAsOutput(Importer *importer, const Nest *nest, Vertex *vertex,
                            const Shape *shape) {
  Coordinate forward[SHAPE_MAX_RANK] = {0}, backward[SHAPE_MAX_RANK];
  readMap(importer->graph, nest, forward);
  for (int loop = 0; loop < nest->domain.rank; loop++)
    backward[loop] = (Coordinate){-1, 0, 0};
  for (int d = 0; d < shape->rank; d++) {
    if (isPlainLoop(forward[d]))
      backward[forward[d].dim] = (Coordinate){d, 0, 1};
    else if (forward[d].dim >= 0 || shape->sizes[d] != 1)
      graphFail(importer->graph, "%s: it writes only a part of its output", opName(nest->op));
  }
  return graphView(importer->graph, vertex, shape, backward);
}

// Each term is reduced by itself, and may or may not be rounded before it joins the total.
static Vertex *reduceOutput(Importer *importer, const Nest *nest, MlirValue value, Axes loops) {
  Graph *graph = importer->graph;
  MlirBlock body = opBlock(nest->op, 0);
  if (nest->position >= mlirBlockGetNumArguments(body))
    graphFail(graph, "%s: %s", opName(nest->op), notAReduction);
  Vertex *total = importOperand(importer, nest->op, nest->position);
  Recurrence recurrence =
      recurrenceImport(importer, &nest->domain, mlirBlockGetArgument(body, nest->position), value);
  Operator op = recurrence.op;
  for (size_t i = 0; i < recurrence.terms.count; i++) {
    Vertex *reduced = arithmeticReduce(graph, op, recurrence.terms.items[i], loops);
    Vertex *part = viewAsOutput(importer, nest, reduced, &total->shape);
    if (op.code == OP_ADD || op.code == OP_MULTIPLY)
      part = graphApply(graph, (Operator){OP_COPY, .result = total->element}, mayRound, part, NULL,
                        NULL);
    Vertex *next = graphApply(graph, op, mayRound, total, part, NULL);
    Opcode propagating = op.code == OP_MAX_NUMBER ? OP_MAXIMUM : OP_MINIMUM;
    total = recurrence.keepsFirstNan ? graphExact(graph, propagating, total, next) : next;
  }
  return normElementTypeIsFloat(total->element) ? arithmeticApply(graph, OP_COPY, 0, total, NULL)
                                                : total;
}

static Vertex *makeOutput(Importer *importer, void *context) {
  const Nest *nest = context;
  Coordinate coordinates[SHAPE_MAX_RANK];
  Axes reduced = allLoops(nest) & ~readMap(importer->graph, nest, coordinates);
  MlirValue value = mlirOperationGetOperand(nest->yield, nest->position - firstOutput(nest));
  if (reduced)
    return reduceOutput(importer, nest, value, reduced);
  Vertex *vertex =
      graphBroadcast(importer->graph, importValue(importer, value), &nest->domain, NULL);
  return viewAsOutput(importer, nest, vertex,
                      &importOperand(importer, nest->op, nest->position)->shape);
}

// Reductions step by step

// `others` has the first values, and then the next ones.
static void prepareFold(Graph *graph, Vertex *vertex) {
  Fold *fold = vertex->detail;
  if (!fold->totals[0].low) {
    for (int k = 0; k < fold->count; k++)
      fold->totals[k] = sweepWhole(graph, vertex->others[k]);
    sweepFold(graph, fold);
  }
  vertex->values = fold->totals[vertex->dim];
}

static Axes reducedLoops(Graph *graph, Nest *nest, intptr_t output) {
  Coordinate coordinates[SHAPE_MAX_RANK];
  nest->position = firstOutput(nest) + output;
  return allLoops(nest) & ~readMap(graph, nest, coordinates);
}

// Returns the first value.
static Vertex *addState(Importer *importer, const Nest *nest, Fold *fold) {
  Graph *graph = importer->graph;
  if (fold->count == FOLD_MAX_STATES ||
      nest->position >= mlirBlockGetNumArguments(opBlock(nest->op, 0)))
    graphFail(graph, "%s: %s", opName(nest->op), notAReduction);
  Coordinate coordinates[SHAPE_MAX_RANK];
  readMap(graph, nest, coordinates);
  Shape kept = shapeWithUnitAxes(&nest->domain, fold->axes);
  Vertex *start =
      graphView(graph, importOperand(importer, nest->op, nest->position), &kept, coordinates);
  Vertex *state = graphAddVertex(graph, VERTEX_STATE, start->element, &nest->domain);
  state->value = formatRange(state->element);
  importBind(importer, mlirBlockGetArgument(opBlock(nest->op, 0), nest->position), state);
  fold->states[fold->count++] = state;
  return start;
}

static void importBody(Importer *importer, Nest *nest, double reordering) {
  Importer outer = *importer;
  importer->domain = &nest->domain;
  importer->reordering = reordering;
  nest->yield = importBlock(importer, opBlock(nest->op, 0));
  importer->domain = outer.domain;
  importer->reordering = outer.reordering;
}

// The output at hand, in a fold with all those that are reduced over the same loops.
static Vertex *foldOutput(Importer *importer, void *context) {
  Graph *graph = importer->graph;
  Nest nest = *(const Nest *)context;
  intptr_t wanted = nest.position - firstOutput(&nest), outputs[FOLD_MAX_STATES] = {0};
  Fold *fold = ARENA_NEW(&graph->arena, Fold, 1);
  fold->axes = reducedLoops(graph, &nest, wanted);
  Vertex **others = ARENA_NEW(&graph->arena, Vertex *, ROUTINE_MAX_ROOTS);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(nest.op); i++)
    if (reducedLoops(graph, &nest, i) == fold->axes) {
      Vertex *start = addState(importer, &nest, fold);
      others[fold->count - 1] = start;
      outputs[fold->count - 1] = i;
    }
  importBody(importer, &nest, STEP_HALF_ULPS);
  int own = 0;
  for (int k = 0; k < fold->count; k++) {
    Vertex *next = importOperand(importer, nest.yield, outputs[k]);
    fold->nexts[k] = others[fold->count + k] = graphBroadcast(graph, next, &nest.domain, NULL);
    own = outputs[k] == wanted ? k : own;
  }
  Vertex *total = graphAddVertex(graph, VERTEX_WHOLE, others[own]->element, &others[own]->shape);
  total->others = others;
  total->otherCount = 2 * fold->count;
  total->dim = own;
  total->detail = fold;
  total->prepare = prepareFold;
  total->stored = true;
  if (normElementTypeIsFloat(total->element))
    total = arithmeticApply(graph, OP_COPY, 0, total, NULL);
  nest.position = firstOutput(&nest) + wanted;
  return viewAsOutput(importer, &nest, total,
                      &importOperand(importer, nest.op, nest.position)->shape);
}

// An op with no loops in another's body is just more steps of that body.
static void importInline(Importer *importer, MlirOperation op) {
  MlirBlock body = opBlock(op, 0);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); i++)
    importBind(importer, mlirBlockGetArgument(body, i), importOperand(importer, op, i));
  MlirOperation yield = importBlock(importer, body);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    importBind(importer, mlirOperationGetResult(op, i), importOperand(importer, yield, i));
}

static void importStructured(Importer *importer, Nest *nest) {
  measureLoops(importer, nest);
  if (importer->domain && nest->domain.rank == 0) {
    importInline(importer, nest->op);
    return;
  }
  bindOperands(importer, *nest);
  importBody(importer, nest, 0);
  for (intptr_t i = 0; i < mlirOperationGetNumResults(nest->op); i++) {
    nest->position = firstOutput(nest) + i;
    importBindAttempt(importer, mlirOperationGetResult(nest->op, i), makeOutput, nest);
  }
  for (intptr_t i = 0; i < mlirOperationGetNumResults(nest->op); i++) {
    MlirValue result = mlirOperationGetResult(nest->op, i);
    if (!importHasFailed(importer, result) || !reducedLoops(importer->graph, nest, i))
      continue;
    bindOperands(importer, *nest);
    importBindAttempt(importer, result, foldOutput, nest);
  }
}

bool importLinalg(Importer *importer, MlirOperation op) {
  Graph *graph = importer->graph;
  MlirValue result = mlirOperationGetResult(op, 0);
  if (opIs(op, "linalg.index") && importer->domain) {
    importBind(importer, result, graphIota(graph, importer->domain, (int)opInteger(op, "dim", 0)));
    return true;
  }
  if (opIs(op, "linalg.softmax")) {
    Axes axes = (Axes)1 << opInteger(op, "dimension", 0);
    Vertex *y = defineSoftmax(graph, importOperand(importer, op, 0), axes, false);
    importBind(importer, result, arithmeticCast(graph, y, importElement(result)));
    return true;
  }
  Nest nest = {.op = op, .maps = mlirLinalgGetIndexingMapsAttribute(op)};
  if (!nest.maps.ptr)
    return false;
  importStructured(importer, &nest);
  return true;
}
