// A norm.reduce with a region of its own. The region is applied to the two halves of each row until
// one state is left. A kernel may take any other order, so the terms of the first sums get the
// error of a whole sum, and no step is rounded.
#include "lib/check/reference/import.h"

enum { MAX_VALUES = 8 };

// A matrix for each value.
typedef struct States {
  Vertex *values[MAX_VALUES];
} States;

typedef struct Combiner {
  Importer *importer;
  MlirOperation op;
  int count;
} Combiner;

static States columnsOf(const Combiner *c, States states, int64_t first, int64_t width) {
  Shape shape = {2, {states.values[0]->shape.sizes[0], width}};
  for (int i = 0; i < c->count; i++)
    states.values[i] = graphView(c->importer->graph, states.values[i], &shape,
                                 (Coordinate[]){{0, 0, 1}, {1, first, 1}});
  return states;
}

// Identities in `width` columns, with `states` over the first ones.
static States padded(const Combiner *c, States states, int64_t width) {
  Graph *graph = c->importer->graph;
  Shape shape = {2, {states.values[0]->shape.sizes[0], width}};
  for (int i = 0; i < c->count && width != states.values[i]->shape.sizes[1]; i++) {
    NormElementType element = states.values[i]->element;
    MlirAttribute identity = mlirArrayAttrGetElement(opAttribute(c->op, "identity"), i);
    Vertex *all = graphSplat(graph, element, &shape, importNumber(identity, element));
    states.values[i] =
        graphInsert(graph, all, states.values[i], (Coordinate[]){{0, 0, 1}, {1, 0, 1}});
  }
  return states;
}

static States combine(const Combiner *c, States a, States b, double reordering) {
  Importer inner = {.graph = c->importer->graph, .reordering = reordering, .log = c->importer->log};
  MlirBlock body = opBlock(c->op, 0);
  for (int i = 0; i < c->count; i++) {
    importBind(&inner, mlirBlockGetArgument(body, i), a.values[i]);
    importBind(&inner, mlirBlockGetArgument(body, c->count + i), b.values[i]);
  }
  MlirOperation yield = importBlock(&inner, body);
  for (int i = 0; i < c->count; i++) {
    Vertex *value =
        graphBroadcast(inner.graph, importOperand(&inner, yield, i), &a.values[i]->shape, NULL);
    value->stored |= value->kind == VERTEX_APPLY;
    a.values[i] = value;
  }
  return a;
}

static States reduceRows(const Combiner *c, States states) {
  int64_t width = states.values[0]->shape.sizes[1];
  double reordering = 1 + arithmeticSumError(NORM_F32, width) / (formatOf(NORM_F32)->step / 2);
  for (; width > 1; reordering = 1) {
    int64_t half = width - width / 2;
    States rest = padded(c, columnsOf(c, states, half, width - half), half);
    states = combine(c, columnsOf(c, states, 0, half), rest, reordering);
    width = half;
  }
  return padded(c, states, 1);
}

bool importCombinerRegion(Importer *importer, MlirOperation op) {
  if (!opIs(op, "norm.reduce") || mlirOperationGetNumRegions(op) == 0)
    return false;
  Graph *graph = importer->graph;
  Combiner c = {importer, op, (int)mlirOperationGetNumResults(op)};
  const Shape *shape = &importOperand(importer, op, 0)->shape;
  Axes axes = importAxes(op, shape->rank);
  States states = {{graphToRows(graph, importOperand(importer, op, 0), axes)}};
  for (int i = 1; i < c.count; i++) {
    if (i == MAX_VALUES || !shapeEquals(&importOperand(importer, op, i)->shape, shape))
      graphFail(graph, "it takes up to %d values of one shape", MAX_VALUES);
    states.values[i] = graphToRows(graph, importOperand(importer, op, i), axes);
  }
  states = reduceRows(&c, states);
  Shape kept = shapeWithUnitAxes(shape, axes);
  for (int i = 0; i < c.count; i++) {
    Vertex *total = graphFromRows(graph, states.values[i], &kept, axes);
    if (normElementTypeIsFloat(total->element))
      total = arithmeticApply(graph, OP_COPY, 0, total, NULL);
    MlirValue result = mlirOperationGetResult(op, i);
    importBind(importer, result, importReduced(importer, total, axes, result));
  }
  return true;
}
