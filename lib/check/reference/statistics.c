#include "lib/check/reference/statistics.h"

#include "lib/check/reference/arithmetic.h"

// A row in the units that the rest is worked out in: `values` is (x - pivot) * unit.
typedef struct Row {
  Graph *graph;
  Axes axes;
  double harmlessOffset; // A kernel may leave a mean uncorrected within so many deviations of zero.
  Node *values;
  Node *pivot, *unit; // NULL for 0 and 1.
  Node *range;        // Of x, if it has a pivot.
} Row;

static Node *number(Graph *graph, const Node *like, double value) {
  return graphSplat(graph, like->element, &like->shape, intervalOfReals(value, value));
}

// These round nothing. `b` is stretched to the shape of `a`, and may be NULL for no change.
static Node *exact(Graph *graph, Opcode code, Node *a, Node *b) {
  return b ? graphExact(graph, code, a, graphBroadcast(graph, b, &a->shape, NULL)) : a;
}

static Node *times(Graph *graph, Node *a, double factor) {
  return graphExact(graph, OP_MULTIPLY, a, number(graph, a, factor));
}

static Node *widen(Graph *graph, Node *a, double relative) {
  return graphApply(graph, (Operator){.code = OP_COPY}, (Rounding){.relative = relative}, a, NULL,
                    NULL);
}

static Node *exactMean(const Row *row, Node *a) {
  Node *sum = graphReduce(row->graph, (Operator){.code = OP_ADD}, a, row->axes, (Interval){0});
  double count = (double)shapeCountAlong(&a->shape, row->axes);
  return graphExact(row->graph, OP_DIVIDE, sum, number(row->graph, sum, count));
}

static Node *extreme(const Row *row, Opcode code, Node *a) {
  Node *end = arithmeticReduce(row->graph, (Operator){.code = code}, a, row->axes);
  return graphExact(row->graph, OP_UPPER_END, end, NULL);
}

static double exponentOfUnit(double size) {
  return isnan(size) ? 0 : -fmin(fmax(logb(size), -1000), 1000);
}

// f64 holds the squares of any f32, and the sum of a constant row of them. A row of f64 is first
// moved to about its mean, and scaled to about 1.
static void bringIntoRange(Row *row, bool centres, Node *eps) {
  Graph *graph = row->graph;
  Node *x = row->values, *size = NULL;
  if (centres) {
    Node *low = extreme(row, OP_MINIMUM, x), *high = extreme(row, OP_MAXIMUM, x);
    Node *mean = times(graph, exactMean(row, times(graph, x, 0x1p-64)), 0x1p64);
    mean = exact(graph, OP_MINIMUM, exact(graph, OP_MAXIMUM, mean, low), high);
    Node *isFinite = graphApply(
        graph, (Operator){.code = OP_COMPARE, .result = NORM_I1, .outcomes = OUTCOME_LESS},
        (Rounding){0}, graphExact(graph, OP_ABS, mean, NULL), number(graph, mean, INFINITY), NULL);
    mean = graphApply(graph, (Operator){.code = OP_SELECT, .result = NORM_F64}, (Rounding){0},
                      isFinite, mean, number(graph, mean, 0));
    row->pivot = graphExact(graph, OP_UPPER_END, mean, NULL);
    size = row->range = exact(graph, OP_SUBTRACT, high, low);
  } else {
    size = extreme(row, OP_MAXIMUM, graphExact(graph, OP_ABS, x, NULL));
  }
  Node *root = arithmeticCall(graph, sqrt, (Rounding){0}, graphExact(graph, OP_ABS, eps, NULL));
  size = graphExact(graph, OP_UPPER_END, exact(graph, OP_MAXIMUM, size, root), NULL);
  Node *exponent = arithmeticCall(graph, exponentOfUnit, (Rounding){0}, size);
  row->unit = arithmeticCall(graph, exp2, (Rounding){0}, exponent);
  // Scaling down comes before the difference, which might overflow, and scaling up after it.
  Node *one = number(graph, size, 1), *down = exact(graph, OP_MINIMUM, row->unit, one);
  x = exact(graph, OP_MULTIPLY, x, down);
  if (centres)
    x = exact(graph, OP_SUBTRACT, x, exact(graph, OP_MULTIPLY, row->pivot, down));
  row->values = exact(graph, OP_MULTIPLY, x, exact(graph, OP_MAXIMUM, row->unit, one));
}

typedef struct Errors {
  Node *ofMean, *ofVariance;
} Errors;

// Where eps set the unit, the variance itself may vanish.
static Node *deviationAtMost(const Row *row, Node *variance) {
  Graph *graph = row->graph;
  if (!row->range)
    return arithmeticCall(graph, sqrt, (Rounding){0}, variance);
  variance = exact(graph, OP_ADD, variance, number(graph, variance, 0x1p-1000));
  return exact(graph, OP_MINIMUM, arithmeticCall(graph, sqrt, (Rounding){0}, variance),
               exact(graph, OP_MULTIPLY, row->range, row->unit));
}

// A first mean errs by `share` of the mean magnitude, and by no more than the row's range. Far from
// zero a kernel corrects it by the mean of the differences, and takes that out of their squares.
static Errors errorsOfCentring(const Row *row, Node *x, Node *variance, double share) {
  Graph *graph = row->graph;
  Node *deviation = deviationAtMost(row, variance);
  Node *scaled = exact(graph, OP_MULTIPLY, x, row->unit);
  Node *magnitude = exactMean(row, graphExact(graph, OP_ABS, scaled, NULL));
  double count = (double)shapeCountAlong(&x->shape, row->axes);
  Node *first = exact(graph, OP_MINIMUM, times(graph, magnitude, share),
                      times(graph, deviation, sqrt(2 * count)));
  Node *summed = exact(graph, OP_MINIMUM, magnitude, times(graph, deviation, row->harmlessOffset));
  Node *ofMean = times(graph, exact(graph, OP_ADD, summed, first), share);
  Node *cancelled = exact(graph, OP_MULTIPLY, first, exact(graph, OP_ADD, deviation, first));
  return (Errors){ofMean, exact(graph, OP_ADD, exact(graph, OP_MULTIPLY, ofMean, ofMean),
                                times(graph, cancelled, 3 * share))};
}

RowStatistics referenceStatistics(Graph *graph, Node *x, Axes axes, bool centres, Node *eps,
                                  NormElementType given) {
  Row row = {graph, axes, formatOf(given)->bits <= 16 ? 260 : 18, .values = x};
  if (x->element == NORM_F64)
    bringIntoRange(&row, centres, eps);
  double ulp = roundingWithin(x->element, 1).relative;
  double share = arithmeticSumError(x->element, shapeCountAlong(&x->shape, axes)) + 3 * ulp;
  Node *mean = centres ? exactMean(&row, row.values) : NULL;
  Node *centred = exact(graph, OP_SUBTRACT, row.values, mean);
  Node *variance = exactMean(&row, exact(graph, OP_MULTIPLY, centred, centred));
  Errors errors = centres ? errorsOfCentring(&row, x, variance, share) : (Errors){0};
  variance = widen(graph, variance, share + (1 + centres) * ulp);
  if (centres) {
    mean = exact(graph, OP_AROUND, mean, errors.ofMean);
    centred = widen(graph, exact(graph, OP_SUBTRACT, row.values, mean), ulp / 2);
    variance = exact(graph, OP_AROUND, variance, errors.ofVariance);
    variance = exact(graph, OP_MAXIMUM, variance, number(graph, variance, 0));
  }
  eps = graphBroadcast(graph, eps, &variance->shape, NULL);
  eps = exact(graph, OP_MULTIPLY, exact(graph, OP_MULTIPLY, eps, row.unit), row.unit);
  Node *sum = widen(graph, exact(graph, OP_ADD, variance, widen(graph, eps, ulp / 2)), ulp);
  Rounding ofRoot = roundingWithin(x->element, 4);
  ofRoot.rounds = false;
  RowStatistics stats = {.rstd = arithmeticCall(graph, reciprocalRoot, ofRoot, sum),
                         .unit = row.unit};
  stats.normalized = arithmeticApply(graph, OP_MULTIPLY, 1, centred,
                                     graphBroadcast(graph, stats.rstd, &x->shape, NULL));
  if (centres) {
    mean = exact(graph, OP_ADD, exact(graph, OP_DIVIDE, mean, row.unit), row.pivot);
    stats.mean = arithmeticApply(graph, OP_COPY, 1, mean, NULL);
  }
  return stats;
}
