#include "lib/check/reference/estimate.h"

#include "lib/check/reference/philox.h"
#include "lib/support/integer.h"

enum {
  STRICT_ROUNDS = 4,
  STRICT_SUMS = 16,
  SPREADS_ALLOWED = 4,
  ENDS_PER_STORE = 8, // Between stores, each sweep computes the earlier steps again.
};

static bool isShared(MlirValue value) {
  MlirOpOperand use = mlirValueGetFirstUse(value);
  return !mlirOpOperandIsNull(use) && !mlirOpOperandIsNull(mlirOpOperandGetNextUse(use));
}

static Vertex *takeEnd(Graph *graph, Vertex *vertex, Ends ends, int64_t key) {
  Vertex *high = graphExact(graph, OP_UPPER_END, vertex, NULL);
  Vertex *negated = graphExact(graph, OP_NEGATE, vertex, NULL);
  Vertex *low = graphExact(graph, OP_NEGATE, graphExact(graph, OP_UPPER_END, negated, NULL), NULL);
  if (ends < ENDS_RANDOM)
    return ends == ENDS_LOW ? low : high;
  Vertex *words[3] = {graphSplat(graph, NORM_I64, &(Shape){0}, intervalOfIntegers(key, key))};
  Vertex *bits = philoxCreate(graph, NORM_I32, &vertex->shape, words);
  return graphSelect(graph, graphCompare(graph, OUTCOME_LESS, bits, graphNumber(graph, bits, 0)),
                     low, high);
}

Vertex *estimateTakeEnd(Importer *importer, MlirValue value, Vertex *vertex) {
  ImportLog *log = importer->log;
  if (log->ends == ENDS_BOTH || importer->domain || importer->reordering > 0 || !isShared(value) ||
      !normElementTypeIsFloat(vertex->element) || vertexBehindViews(vertex)->kind <= VERTEX_IOTA)
    return vertex;
  vertex = takeEnd(importer->graph, vertex, log->ends, ++log->endsTaken * ENDS_COUNT + log->ends);
  if (log->endsTaken % ENDS_PER_STORE == 0)
    graphStoreIfSmall(importer->graph, vertex);
  return vertex;
}

static int countLongestChain(const Graph *graph) {
  int longest = 0;
  for (size_t i = 0; i < graph->vertices.count; i++) {
    Vertex *vertex = graph->vertices.items[i];
    int before = 0;
    for (int j = 0; j < 3 && vertex->operands[j]; j++)
      before = (int)maxInt(before, vertex->operands[j]->sumsBefore);
    vertex->sumsBefore = before + (vertex->kind == VERTEX_REDUCE && vertex->op.code == OP_ADD);
    longest = (int)maxInt(longest, vertex->sumsBefore);
  }
  return longest;
}

// One more step of the type allows for a rounding that went the same way in all the runs.
static Vertex *near(Graph *graph, Importer *const *runs, size_t result) {
  Vertex *all = importResult(runs[ENDS_LOW], result);
  Vertex *either = graphSplat(graph, NORM_I1, &all->shape, formatRange(NORM_I1));
  for (int ends = ENDS_HIGH; ends < ENDS_COUNT; ends++)
    all = graphSelect(graph, either, all, importResult(runs[ends], result));
  Vertex *spread = graphExact(graph, OP_WIDTH, all, NULL);
  spread = graphExact(graph, OP_MULTIPLY, spread, graphNumber(graph, spread, SPREADS_ALLOWED));
  Vertex *step = graphExact(graph, OP_SPACING, all, NULL);
  return graphExact(graph, OP_AROUND, all, graphExact(graph, OP_ADD, spread, step));
}

void estimateNarrow(Importer *importer) {
  Graph *graph = importer->graph;
  if (importer->log->mostRounds <= STRICT_ROUNDS && countLongestChain(graph) <= STRICT_SUMS)
    return;
  Importer *runs[ENDS_COUNT] = {importer};
  for (int ends = ENDS_LOW; ends < ENDS_COUNT; ends++)
    runs[ends] = importAgain(importer, (Ends)ends);
  for (size_t i = 0; i < importResultCount(importer); i++) {
    Vertex *strict = importResult(importer, i);
    if (normElementTypeIsFloat(strict->element) && !strict->takesWitness)
      importBind(importer, mlirOperationGetOperand(importer->terminator, (intptr_t)i),
                 graphExact(graph, OP_MEET, strict, near(graph, runs, i)));
  }
}
