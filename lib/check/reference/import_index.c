// The ops that take or give indices, scans and random numbers.
#include "lib/check/reference/import.h"
#include "lib/check/reference/philox.h"
#include "lib/check/reference/scan.h"
#include "lib/check/reference/selection.h"

// Uses of indices

// In a branch that is not taken, an index does not matter.
static void maskByBranch(Importer *importer, Indexing *indexing) {
  Graph *graph = importer->graph;
  if (!importer->taken)
    return;
  Vertex *taken = graphBroadcast(graph, importer->taken, &indexing->shape, NULL);
  indexing->mask = indexing->mask ? graphExact(graph, OP_INT_AND, taken, indexing->mask) : taken;
}

static Vertex *noteUse(Importer *importer, IndexUse use) {
  ARRAY_PUSH(&importer->graph->arena, importer->log->indexUses, use);
  return use.indexed.result;
}

Vertex *importGather(Importer *importer, MlirOperation op, Vertex *source, Indexing indexing,
                     Vertex *fill) {
  Graph *graph = importer->graph;
  maskByBranch(importer, &indexing);
  // Its bits are zero, which in f8E8M0FNU is the least value.
  double least = source->element == NORM_F8E8M0FNU ? formatDecode(source->element, 0) : 0;
  Vertex *zero = graphSplat(graph, source->element, &(Shape){0}, intervalOfReals(least, least));
  return noteUse(
      importer, (IndexUse){op, indexedGather(graph, source, &indexing, fill ? fill : zero), !fill});
}

Vertex *importScatter(Importer *importer, MlirOperation op, Vertex *dest, Indexing indexing,
                      Vertex *values, bool skips) {
  maskByBranch(importer, &indexing);
  return noteUse(importer,
                 (IndexUse){op, indexedScatter(importer->graph, dest, &indexing, values), !skips});
}

void importRequireIndices(Importer *importer) {
  Graph *graph = importer->graph;
  size_t count = importResultCount(importer);
  Vertex **results = ARENA_NEW(&graph->arena, Vertex *, count);
  for (size_t i = 0; i < count; i++)
    results[i] = importResult(importer, i);
  Map needed = graphFindNeeded(graph, results, count, false);
  for (size_t i = 0; i < importer->log->indexUses.count; i++) {
    const IndexUse *use = &importer->log->indexUses.items[i];
    if (use->isStrict && mapGet(&needed, use->indexed.result) &&
        indexedHasInvalid(graph, &use->indexed))
      graphFail(graph, "%s", importLocate(&graph->arena, use->op, "an index is out of range"));
  }
}

// Gathers and scatters

static Vertex *optionalOperand(Importer *importer, MlirOperation op, intptr_t segment) {
  MlirValue value = opOptionalOperand(op, segment);
  return value.ptr ? importValue(importer, value) : NULL;
}

// Returns the new dimension's number.
static int appendSize(Graph *graph, Shape *shape, int64_t size) {
  if (shape->rank == SHAPE_MAX_RANK)
    graphFail(graph, "the rank is too high");
  shape->sizes[shape->rank] = size;
  return shape->rank++;
}

static Vertex *spreadIndices(Graph *graph, Vertex *vertex, const Shape *own, const Shape *shape,
                             const int64_t *dims) {
  if (!shapeEquals(&vertex->shape, own))
    graphFail(graph, "the indices and the mask differ in shape");
  return graphBroadcast(graph, vertex, shape, dims);
}

// Of norm.gather and norm.scatter.
static Indexing readIndexing(Importer *importer, MlirOperation op, const Shape *tensor) {
  Graph *graph = importer->graph;
  const Shape *own = &importOperand(importer, op, 1)->shape;
  Axes axes = importAxes(op, tensor->rank);
  bool isAligned = opHasAttribute(op, "aligned");
  Indexing indexing = {0};
  int64_t dims[SHAPE_MAX_RANK];
  for (int d = 0; d < SHAPE_MAX_RANK; d++) {
    indexing.slice[d] = (Coordinate){-1, 0, 0};
    dims[d] = d;
  }
  for (int d = 0; d < tensor->rank; d++)
    if (!axesHas(axes, d))
      indexing.slice[d] = (Coordinate){appendSize(graph, &indexing.shape, tensor->sizes[d]), 0, 1};
    else if (isAligned && own->rank == tensor->rank)
      appendSize(graph, &indexing.shape, own->sizes[d]);
    else if (!isAligned && d == __builtin_ctz(axes))
      for (int i = 0; i < own->rank; i++)
        dims[i] = appendSize(graph, &indexing.shape, own->sizes[i]);
  if (isAligned && !shapeEquals(own, &indexing.shape))
    graphFail(graph, "aligned indices must have the tensor's other sizes");
  for (int d = 0, next = 1; d < tensor->rank; d++)
    if (axesHas(axes, d))
      indexing.indices[d] =
          spreadIndices(graph, importOperand(importer, op, next++), own, &indexing.shape, dims);
  Vertex *mask = optionalOperand(importer, op, 2);
  indexing.mask = mask ? spreadIndices(graph, mask, own, &indexing.shape, dims) : NULL;
  return indexing;
}

static Vertex *defineGather(Importer *importer, MlirOperation op) {
  Vertex *source = importOperand(importer, op, 0);
  return importGather(importer, op, source, readIndexing(importer, op, &source->shape),
                      optionalOperand(importer, op, 3));
}

static Vertex *defineScatter(Importer *importer, MlirOperation op) {
  Vertex *dest = importOperand(importer, op, 0);
  return importScatter(importer, op, dest, readIndexing(importer, op, &dest->shape),
                       optionalOperand(importer, op, 3), opHasAttribute(op, "skip"));
}

// Of tensor.gather and tensor.scatter: the last dimension of `list` has the coordinates. What is
// moved has its other dimensions and then the tensor's, where an indexed one has size 1 or is gone.
static Indexing readCoordinateList(Graph *graph, MlirAttribute listed, const Shape *tensor,
                                   Vertex *list, int movedRank) {
  int64_t indexed[SHAPE_MAX_RANK];
  intptr_t count = attributeIntegers(listed, indexed, SHAPE_MAX_RANK);
  Axes axes = 0;
  for (intptr_t i = 0; i < count; i++)
    axes |= (Axes)1 << indexed[i];
  Indexing indexing = {.shape = list->shape};
  int leading = --indexing.shape.rank;
  for (int d = 0; d < tensor->rank; d++) {
    indexing.slice[d] = (Coordinate){-1, 0, 0};
    if (!axesHas(axes, d))
      indexing.slice[d] = (Coordinate){appendSize(graph, &indexing.shape, tensor->sizes[d]), 0, 1};
    else if (movedRank == leading + tensor->rank)
      appendSize(graph, &indexing.shape, 1);
  }
  Coordinate column[SHAPE_MAX_RANK];
  for (int d = 0; d < leading; d++)
    column[d] = (Coordinate){d, 0, 1};
  for (intptr_t i = 0; i < count; i++) {
    column[leading] = (Coordinate){-1, i, 0};
    indexing.indices[indexed[i]] = graphView(graph, list, &indexing.shape, column);
  }
  return indexing;
}

static Vertex *defineTensorGather(Importer *importer, MlirOperation op) {
  Vertex *source = importOperand(importer, op, 0);
  Indexing indexing =
      readCoordinateList(importer->graph, opAttribute(op, "gather_dims"), &source->shape,
                         importOperand(importer, op, 1), typeRank(mlirValueGetType(opResult(op))));
  return importGather(importer, op, source, indexing, NULL);
}

static Vertex *defineTensorScatter(Importer *importer, MlirOperation op) {
  Vertex *values = importOperand(importer, op, 0), *dest = importOperand(importer, op, 1);
  Indexing indexing =
      readCoordinateList(importer->graph, opAttribute(op, "scatter_dims"), &dest->shape,
                         importOperand(importer, op, 2), values->shape.rank);
  return importScatter(importer, op, dest, indexing, values, false);
}

static Vertex *defineReverse(Importer *importer, MlirOperation op) {
  Vertex *source = importOperand(importer, op, 0);
  return graphReverse(importer->graph, source, importAxes(op, source->shape.rank));
}

// Selection

static void giveSelected(Importer *importer, MlirOperation op, intptr_t position, Vertex *matrix) {
  Graph *graph = importer->graph;
  const Shape *whole = &importOperand(importer, op, 0)->shape;
  Axes axes = importAxes(op, whole->rank);
  Shape shape = shapeWithUnitAxes(whole, axes);
  if (axes)
    shape.sizes[__builtin_ctz(axes)] = matrix->shape.sizes[1];
  MlirValue result = mlirOperationGetResult(op, position);
  Vertex *vertex =
      graphFromRows(graph, arithmeticCast(graph, matrix, importElement(result)), &shape, axes);
  importBind(importer, result, importReduced(importer, vertex, axes, result));
}

static Vertex *rowsOfOperand(Importer *importer, MlirOperation op) {
  Vertex *x = importOperand(importer, op, 0);
  return graphToRows(importer->graph, x, importAxes(op, x->shape.rank));
}

static Vertex *defineArg(Importer *importer, MlirOperation op) {
  Ranking ranking = {.k = 1, .ascends = opIs(op, "norm.argmin"), .nanLeads = true};
  Vertex *matrix = rowsOfOperand(importer, op);
  giveSelected(importer, op, 0, selectionIndices(importer->graph, matrix, ranking));
  if (mlirOperationGetNumResults(op) > 1)
    giveSelected(importer, op, 1, selectionValues(importer->graph, matrix, ranking));
  return importValue(importer, mlirOperationGetResult(op, 0));
}

static Vertex *defineTopK(Importer *importer, MlirOperation op) {
  Shape shape = importShape(importer, mlirValueGetType(mlirOperationGetResult(op, 0)), NULL);
  bool ascends = opHasAttribute(op, "smallest");
  Ranking ranking = {(int)shapeCountAlong(&shape, importAxes(op, shape.rank)), ascends, !ascends};
  Vertex *matrix = rowsOfOperand(importer, op);
  giveSelected(importer, op, 0, selectionValues(importer->graph, matrix, ranking));
  giveSelected(importer, op, 1, selectionIndices(importer->graph, matrix, ranking));
  return importValue(importer, mlirOperationGetResult(op, 0));
}

// Scans and random numbers

static Vertex *defineScan(Importer *importer, MlirOperation op) {
  Graph *graph = importer->graph;
  Vertex *x = importOperand(importer, op, 0);
  NormElementType element = importElement(mlirOperationGetResult(op, 0)), compute = element;
  if (normElementTypeIsFloat(element))
    compute = x->element == NORM_F64 ? NORM_F64 : arithmeticComputeType(element);
  const char *kind = opString(op, "kind");
  Opcode code = strcmp(kind, "logsumexp") ? importKind(graph, kind, element) : OP_EXP;
  Axes axes = importAxes(op, x->shape.rank), reversed = opHasAttribute(op, "reverse") ? axes : 0;
  Vertex *terms = graphReverse(graph, arithmeticCast(graph, x, compute), reversed);
  Vertex *totals =
      scanRows(graph, code, graphToRows(graph, terms, axes), opHasAttribute(op, "exclusive"));
  if (normElementTypeIsFloat(element))
    totals = graphApply(graph, (Operator){OP_COPY, .result = element}, (Rounding){.rounds = true},
                        totals, NULL, NULL);
  return graphReverse(graph, graphFromRows(graph, totals, &x->shape, axes), reversed);
}

static Vertex *defineRandom(Importer *importer, MlirOperation op) {
  Vertex *words[3];
  for (int i = 0; i < 3; i++)
    words[i] = optionalOperand(importer, op, i);
  Vertex *like = optionalOperand(importer, op, 3);
  Shape shape = importShape(importer, mlirValueGetType(opResult(op)), like ? &like->shape : NULL);
  return philoxCreate(importer->graph, importElement(opResult(op)), &shape, words);
}

// Each gives the first result.
static const struct {
  const char *name;
  Vertex *(*define)(Importer *importer, MlirOperation op);
} definitions[] = {
    {"norm.gather", defineGather},
    {"norm.scatter", defineScatter},
    {"tensor.gather", defineTensorGather},
    {"tensor.scatter", defineTensorScatter},
    {"norm.reverse", defineReverse},
    {"norm.argmax", defineArg},
    {"norm.argmin", defineArg},
    {"norm.top_k", defineTopK},
    {"norm.scan", defineScan},
    {"norm.random", defineRandom},
};

bool importIndexOp(Importer *importer, MlirOperation op) {
  for (size_t i = 0; i < COUNT_OF(definitions); i++)
    if (opIs(op, definitions[i].name)) {
      importBind(importer, mlirOperationGetResult(op, 0), definitions[i].define(importer, op));
      return true;
    }
  return false;
}
