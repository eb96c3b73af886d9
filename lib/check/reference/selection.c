// Each element has a worst and a best standing, at the two ends of its interval. One comes before
// another for certain if its worst beats the other's best. The element in place j then stands
// between the j-th of the worst standings and the j-th of the best. Exact elements have one order
// only.
#include "lib/check/reference/selection.h"

#include "lib/check/reference/sweep.h"
#include "lib/support/integer.h"

#include <inttypes.h>

typedef struct Standing {
  int64_t key;
  int64_t index;
} Standing;

typedef struct Row {
  Ranking ranking;
  bool isReal;
  const Strip *values;
  int64_t width;
  Standing worst[SELECTION_MAX_K], best[SELECTION_MAX_K]; // The first k of each.
} Row;

static bool beats(Standing a, Standing b) {
  return a.key > b.key || (a.key == b.key && a.index < b.index);
}

static Standing standingOf(const Row *row, int64_t index, bool isBest) {
  Interval value = stripGet(row->values, index);
  int64_t key = (isBest == row->ranking.ascends ? value.low : value.high).integer;
  bool nanIsThisEnd = isBest == row->ranking.nanLeads;
  if (row->isReal && (intervalIsNan(value) || (nanIsThisEnd && intervalIsAnything(value))))
    return (Standing){row->ranking.nanLeads ? INT64_MAX : INT64_MIN, index};
  if (row->isReal && key < 0)
    key = -(key & INT64_MAX); // Both zeros become 0.
  return (Standing){row->ranking.ascends ? ~key : key, index};
}

static void findLeaders(const Row *row, bool isBest, Standing *out_leaders) {
  int k = row->ranking.k;
  for (int64_t i = 0; i < row->width; i++) {
    Standing next = standingOf(row, i, isBest);
    if (i >= k && !beats(next, out_leaders[k - 1]))
      continue;
    int place = (int)minInt(i, k - 1);
    for (; place > 0 && beats(next, out_leaders[place - 1]); place--)
      out_leaders[place] = out_leaders[place - 1];
    out_leaders[place] = next;
  }
}

static void boundValues(const Row *row, Strip out) {
  for (int j = 0; j < row->ranking.k; j++) {
    Interval a = stripGet(row->values, row->worst[j].index),
             b = stripGet(row->values, row->best[j].index);
    bool isOpen = row->isReal && (intervalIsAnything(a) || intervalIsAnything(b) ||
                                  intervalIsNan(a) != intervalIsNan(b));
    Interval value = row->ranking.ascends ? (Interval){b.low, a.high} : (Interval){a.low, b.high};
    stripSet(&out, j, isOpen ? intervalAnything() : value);
  }
}

static void boundIndices(const Row *row, Strip out) {
  int k = row->ranking.k;
  for (int j = 0; j < k; j++)
    stripSet(&out, j, intervalOfIntegers(INT64_MAX, 0));
  for (int64_t i = 0; i < row->width; i++) {
    Standing best = standingOf(row, i, true);
    for (int j = 0; j < k && j < SELECTION_MAX_K; j++)
      if (!beats(row->worst[j], best) && !beats(standingOf(row, i, false), row->best[j]))
        stripSet(&out, j,
                 intervalOfIntegers(minInt(out.low[j].integer, i), maxInt(out.high[j].integer, i)));
  }
}

static bool isAmong(const Cell *indices, int count, int64_t index) {
  for (int j = 0; j < count; j++)
    if (indices[j].integer == index)
      return true;
  return false;
}

// `out` holds a kernel's indices. Each one stays unless it is no index, is taken already, or is
// beaten for certain by an element that is still there.
static void followWitness(const Row *row, Strip out) {
  for (int j = 0; j < row->ranking.k; j++) {
    const Standing *rival = row->worst;
    while (isAmong(out.low, j, rival->index))
      rival++;
    int64_t index = out.low[j].integer;
    if (index < 0 || index >= row->width || isAmong(out.low, j, index) ||
        beats(*rival, standingOf(row, index, true)))
      index = rival->index;
    stripSet(&out, j, intervalOfIntegers(index, index));
  }
}

static void visitRow(void *context, int64_t index, const Strip *values) {
  const Vertex *vertex = context, *matrix = vertex->operands[0];
  Row row = {.ranking = *(const Ranking *)vertex->detail,
             .isReal = normElementTypeIsFloat(matrix->element),
             .values = values,
             .width = matrix->shape.sizes[1]};
  Strip out = stripFrom(&vertex->values, index * row.ranking.k);
  findLeaders(&row, false, row.worst);
  if (vertex->witness) {
    followWitness(&row, out);
    return;
  }
  findLeaders(&row, true, row.best);
  (vertex->takesWitness ? boundIndices : boundValues)(&row, out);
}

static void prepareSelection(Graph *graph, Vertex *vertex) {
  vertex->values = vertex->witness ? sweepWhole(graph, vertex->witness)
                                   : stripCreate(&graph->arena, vertex->count);
  sweepRows(graph, vertex->operands[0], visitRow, vertex);
}

static Vertex *addSelection(Graph *graph, Vertex *matrix, Ranking ranking,
                            NormElementType element) {
  const int64_t *sizes = matrix->shape.sizes;
  if (ranking.k > SELECTION_MAX_K || (sizes[0] > 0 && sizes[1] < ranking.k))
    graphFail(graph, "cannot take %d of %" PRId64 " elements", ranking.k, sizes[1]);
  Vertex *vertex = graphAddVertex(graph, VERTEX_WHOLE, element, &(Shape){2, {sizes[0], ranking.k}});
  Ranking *kept = ARENA_NEW(&graph->arena, Ranking, 1);
  *kept = ranking;
  vertex->operands[0] = matrix;
  vertex->detail = kept;
  vertex->prepare = prepareSelection;
  vertex->stored = true;
  return vertex;
}

Vertex *selectionValues(Graph *graph, Vertex *matrix, Ranking ranking) {
  return addSelection(graph, matrix, ranking, matrix->element);
}

Vertex *selectionIndices(Graph *graph, Vertex *matrix, Ranking ranking) {
  Vertex *vertex = addSelection(graph, matrix, ranking, NORM_I64);
  vertex->op.code = OP_COMPARE; // So no role passes through it.
  vertex->takesWitness = true;
  return vertex;
}
