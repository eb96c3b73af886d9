// scf.for, by unrolling.
//
// Intervals forget that two values share an error, so those of a loop may grow with every round
// even where the true error shrinks: a row divided by its sum doubles them, and Sinkhorn's 20
// rounds would pass anything. So a long loop is also run a few times with each round starting from
// one end of the last round's bounds. These runs make far larger errors than a kernel does, and the
// loop passes what lies near them. That is an estimate, unlike the reference's other bounds.
#include "lib/check/reference/import.h"
#include "lib/check/reference/philox.h"

enum {
  MAX_ROUNDS = 4096,
  STRICT_ROUNDS = 4,
  SPREADS_ALLOWED = 4,
  ROUNDS_PER_STORE = 4, // Between stores, each sweep computes the earlier rounds again.
  MAX_STORED_ELEMENTS = 1 << 19,
};

// The ends that each round starts from.
typedef enum Ends {
  ENDS_BOTH,
  ENDS_LOW,
  ENDS_HIGH,
  ENDS_RANDOM,
  ENDS_OTHER_RANDOM,
  ENDS_COUNT
} Ends;

typedef struct Loop {
  Importer *importer;
  MlirOperation op;
  int64_t first, step, rounds;
} Loop;

static Vertex *takeEnd(Graph *graph, Vertex *value, Ends ends, int64_t round) {
  if (ends == ENDS_BOTH || !normElementTypeIsFloat(value->element))
    return value;
  Vertex *high = graphExact(graph, OP_UPPER_END, value, NULL);
  Vertex *negated = graphExact(graph, OP_NEGATE, value, NULL);
  Vertex *low = graphExact(graph, OP_NEGATE, graphExact(graph, OP_UPPER_END, negated, NULL), NULL);
  if (ends < ENDS_RANDOM)
    return ends == ENDS_LOW ? low : high;
  int64_t key = round * ENDS_COUNT + ends;
  Vertex *words[3] = {graphSplat(graph, NORM_I64, &(Shape){0}, intervalOfIntegers(key, key))};
  Vertex *bits = philoxCreate(graph, NORM_I32, &value->shape, words);
  return graphSelect(graph, graphCompare(graph, OUTCOME_LESS, bits, graphNumber(graph, bits, 0)),
                     low, high);
}

static Vertex **runLoop(const Loop *loop, Ends ends) {
  Importer *importer = loop->importer;
  Graph *graph = importer->graph;
  MlirBlock body = opBlock(loop->op, 0);
  intptr_t count = mlirOperationGetNumResults(loop->op);
  Vertex **carried = ARENA_NEW(&graph->arena, Vertex *, (size_t)count);
  for (intptr_t i = 0; i < count; i++)
    carried[i] = importOperand(importer, loop->op, 3 + i);
  MlirValue counter = mlirBlockGetArgument(body, 0);
  for (int64_t round = 0; round < loop->rounds; round++) {
    int64_t at = (int64_t)((uint64_t)loop->first + (uint64_t)round * (uint64_t)loop->step);
    importBind(importer, counter,
               graphSplat(graph, importElement(counter), &(Shape){0}, intervalOfIntegers(at, at)));
    for (intptr_t i = 0; i < count; i++) {
      Vertex *value = takeEnd(graph, carried[i], ends, round);
      value->stored |= (round + 1) % ROUNDS_PER_STORE == 0 && value->kind == VERTEX_APPLY &&
                       value->count <= MAX_STORED_ELEMENTS &&
                       !graphClassify(graph, value)->isRunning;
      importBind(importer, mlirBlockGetArgument(body, 1 + i), value);
    }
    MlirOperation yield = importBlock(importer, body);
    for (intptr_t i = 0; i < count; i++)
      carried[i] = importOperand(importer, yield, i);
  }
  return carried;
}

// What lies near the runs from single ends, and within the strict bounds.
static Vertex *narrow(Graph *graph, Vertex **const *runs, intptr_t result) {
  Vertex *strict = runs[ENDS_BOTH][result], *all = runs[ENDS_LOW][result];
  Vertex *either = graphSplat(graph, NORM_I1, &strict->shape, formatRange(NORM_I1));
  for (int ends = ENDS_HIGH; ends < ENDS_COUNT; ends++)
    all = graphSelect(graph, either, all, runs[ends][result]);
  Vertex *spread = graphExact(graph, OP_WIDTH, all, NULL);
  spread = graphExact(graph, OP_MULTIPLY, spread, graphNumber(graph, spread, SPREADS_ALLOWED));
  return graphExact(graph, OP_MEET, strict, graphExact(graph, OP_AROUND, all, spread));
}

bool importLoop(Importer *importer, MlirOperation op) {
  if (!opIs(op, "scf.for"))
    return false;
  Loop loop = {importer, op, importIndex(importer, mlirOperationGetOperand(op, 0)), 0, 0};
  int64_t end = importIndex(importer, mlirOperationGetOperand(op, 1));
  loop.step = importIndex(importer, mlirOperationGetOperand(op, 2));
  bool runsAtAll =
      opHasAttribute(op, "unsignedCmp") ? (uint64_t)loop.first < (uint64_t)end : loop.first < end;
  uint64_t last =
      loop.step > 0 ? ((uint64_t)end - (uint64_t)loop.first - 1) / (uint64_t)loop.step : MAX_ROUNDS;
  if (runsAtAll && last >= MAX_ROUNDS)
    graphFail(importer->graph, "a loop must have a positive step, and %d rounds at most",
              MAX_ROUNDS);
  loop.rounds = runsAtAll ? (int64_t)last + 1 : 0;
  Vertex **runs[ENDS_COUNT] = {runLoop(&loop, ENDS_BOTH)};
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    Vertex *result = runs[ENDS_BOTH][i];
    bool narrows = loop.rounds > STRICT_ROUNDS && normElementTypeIsFloat(result->element);
    for (int ends = ENDS_LOW; narrows && ends < ENDS_COUNT; ends++)
      runs[ends] = runs[ends] ? runs[ends] : runLoop(&loop, (Ends)ends);
    importBind(importer, mlirOperationGetResult(op, i),
               narrows ? narrow(importer->graph, runs, i) : result);
  }
  return true;
}
