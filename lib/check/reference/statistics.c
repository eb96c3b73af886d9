#include "lib/check/reference/statistics.h"

#include "lib/check/reference/arithmetic.h"

// A row in the units that the rest is worked out in: `values` is (x - pivot) * unit.
typedef struct Row {
  Graph *graph;
  Axes axes;
  double harmlessOffset; // A kernel may leave a mean uncorrected within so many deviations of zero.
  Vertex *values;
  Vertex *pivot, *unit; // NULL for 0 and 1.
  Vertex *range;        // Of x, if it has a pivot.
} Row;

static Vertex *number(Graph *graph, const Vertex *like, double value) {
  return graphSplat(graph, like->element, &like->shape, intervalOfReals(value, value));
}

// These round nothing. `b` is stretched to the shape of `a`, and may be NULL for no change.
static Vertex *exact(Graph *graph, Opcode code, Vertex *a, Vertex *b) {
  return b ? graphExact(graph, code, a, graphBroadcast(graph, b, &a->shape, NULL)) : a;
}

static Vertex *times(Graph *graph, Vertex *a, double factor) {
  return graphExact(graph, OP_MULTIPLY, a, number(graph, a, factor));
}

static Vertex *widen(Graph *graph, Vertex *a, double relative) {
  return graphApply(graph, (Operator){.code = OP_COPY}, (Rounding){.relative = relative}, a, NULL,
                    NULL);
}

static Vertex *exactMean(const Row *row, Vertex *a) {
  Vertex *sum = graphReduce(row->graph, (Operator){.code = OP_ADD}, a, row->axes, (Interval){0});
  double count = (double)shapeCountAlong(&a->shape, row->axes);
  return graphExact(row->graph, OP_DIVIDE, sum, number(row->graph, sum, count));
}

static Vertex *extreme(const Row *row, Opcode code, Vertex *a) {
  Vertex *end = arithmeticReduce(row->graph, (Operator){.code = code}, a, row->axes);
  return graphExact(row->graph, OP_UPPER_END, end, NULL);
}

static double exponentOfUnit(double size) {
  return isnan(size) ? 0 : -fmin(fmax(logb(size), -1000), 1000);
}

// f64 holds the squares of any f32, and the sum of a constant row of them. A row of f64 is first
// moved to about its mean, and scaled to about 1.
static void bringIntoRange(Row *row, bool centres, Vertex *eps) {
  Graph *graph = row->graph;
  Vertex *x = row->values, *size = NULL;
  if (centres) {
    Vertex *low = extreme(row, OP_MINIMUM, x), *high = extreme(row, OP_MAXIMUM, x);
    Vertex *mean = times(graph, exactMean(row, times(graph, x, 0x1p-64)), 0x1p64);
    mean = exact(graph, OP_MINIMUM, exact(graph, OP_MAXIMUM, mean, low), high);
    Vertex *isFinite = graphApply(
        graph, (Operator){.code = OP_COMPARE, .result = NORM_I1, .outcomes = OUTCOME_LESS},
        (Rounding){0}, graphExact(graph, OP_ABS, mean, NULL), number(graph, mean, INFINITY), NULL);
    mean = graphApply(graph, (Operator){.code = OP_SELECT, .result = NORM_F64}, (Rounding){0},
                      isFinite, mean, number(graph, mean, 0));
    row->pivot = graphExact(graph, OP_UPPER_END, mean, NULL);
    size = row->range = exact(graph, OP_SUBTRACT, high, low);
  } else {
    size = extreme(row, OP_MAXIMUM, graphExact(graph, OP_ABS, x, NULL));
  }
  Vertex *root = arithmeticCall(graph, sqrt, (Rounding){0}, graphExact(graph, OP_ABS, eps, NULL));
  size = graphExact(graph, OP_UPPER_END, exact(graph, OP_MAXIMUM, size, root), NULL);
  Vertex *exponent = arithmeticCall(graph, exponentOfUnit, (Rounding){0}, size);
  row->unit = arithmeticCall(graph, exp2, (Rounding){0}, exponent);
  // Scaling down comes before the difference, which might overflow, and scaling up after it.
  Vertex *one = number(graph, size, 1), *down = exact(graph, OP_MINIMUM, row->unit, one);
  x = exact(graph, OP_MULTIPLY, x, down);
  if (centres)
    x = exact(graph, OP_SUBTRACT, x, exact(graph, OP_MULTIPLY, row->pivot, down));
  row->values = exact(graph, OP_MULTIPLY, x, exact(graph, OP_MAXIMUM, row->unit, one));
}

typedef struct Errors {
  Vertex *ofMean, *ofVariance;
} Errors;

// Where eps set the unit, the variance itself may vanish.
static Vertex *deviationAtMost(const Row *row, Vertex *variance) {
  Graph *graph = row->graph;
  if (!row->range)
    return arithmeticCall(graph, sqrt, (Rounding){0}, variance);
  variance = exact(graph, OP_ADD, variance, number(graph, variance, 0x1p-1000));
  return exact(graph, OP_MINIMUM, arithmeticCall(graph, sqrt, (Rounding){0}, variance),
               exact(graph, OP_MULTIPLY, row->range, row->unit));
}

// A first mean errs by `share` of the mean magnitude, and by no more than the row's range. Far from
// zero a kernel corrects it by the mean of the differences, and takes that out of their squares.
static Errors errorsOfCentring(const Row *row, Vertex *x, Vertex *variance, double share) {
  Graph *graph = row->graph;
  Vertex *deviation = deviationAtMost(row, variance);
  Vertex *scaled = exact(graph, OP_MULTIPLY, x, row->unit);
  Vertex *magnitude = exactMean(row, graphExact(graph, OP_ABS, scaled, NULL));
  double count = (double)shapeCountAlong(&x->shape, row->axes);
  Vertex *first = exact(graph, OP_MINIMUM, times(graph, magnitude, share),
                        times(graph, deviation, sqrt(2 * count)));
  Vertex *summed =
      exact(graph, OP_MINIMUM, magnitude, times(graph, deviation, row->harmlessOffset));
  Vertex *ofMean = times(graph, exact(graph, OP_ADD, summed, first), share);
  Vertex *cancelled = exact(graph, OP_MULTIPLY, first, exact(graph, OP_ADD, deviation, first));
  return (Errors){ofMean, exact(graph, OP_ADD, exact(graph, OP_MULTIPLY, ofMean, ofMean),
                                times(graph, cancelled, 3 * share))};
}

RowStatistics referenceStatistics(Graph *graph, Vertex *x, Axes axes, bool centres, Vertex *eps,
                                  NormElementType given) {
  Row row = {graph, axes, formatOf(given)->bits <= 16 ? 260 : 18, .values = x};
  if (x->element == NORM_F64)
    bringIntoRange(&row, centres, eps);
  double ulp = roundingWithin(x->element, 1).relative;
  double share = arithmeticSumError(x->element, shapeCountAlong(&x->shape, axes)) + 3 * ulp;
  Vertex *mean = centres ? exactMean(&row, row.values) : NULL;
  Vertex *centred = exact(graph, OP_SUBTRACT, row.values, mean);
  Vertex *variance = exactMean(&row, exact(graph, OP_MULTIPLY, centred, centred));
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
  Vertex *sum = widen(graph, exact(graph, OP_ADD, variance, widen(graph, eps, ulp / 2)), ulp);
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
