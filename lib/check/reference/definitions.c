// The norm dialect's ops, from their textbook definitions. Inside one of them a kernel is free to
// fuse, reorder products, and multiply by a reciprocal, so each step is allowed an ulp or a few.
#include "lib/check/reference/import.h"
#include "lib/check/reference/statistics.h"

#include <inttypes.h>

enum { STEP_ULPS = 1, DIVISION_ULPS = 4 };

// Where an op works: the shape of x, with a grouped axis split in two.
typedef struct Frame {
  Importer *importer;
  Graph *graph;
  MlirOperation op;
  NormElementType compute;
  Shape outer;
  Shape shape;
  Axes axes;
  int splitAxis; ///< -1 if there are no groups.
} Frame;

static Frame openFrame(Importer *importer, MlirOperation op) {
  Frame frame = {importer, importer->graph, op, NORM_F32, .splitAxis = -1};
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    MlirValue operand = mlirOperationGetOperand(op, i);
    if (typeRank(mlirValueGetType(operand)) > 0 && importElement(operand) == NORM_F64)
      frame.compute = NORM_F64;
  }
  frame.outer = frame.shape = importOperand(importer, op, 0)->shape;
  frame.axes = importAxes(op, frame.shape.rank);
  return frame;
}

// Splits `axis` into `outerSize` x `innerSize`, of which one is 0 and follows from the other.
static void splitAxis(Frame *frame, int axis, int64_t outerSize, int64_t innerSize) {
  int64_t size = frame->shape.sizes[axis], given = outerSize + innerSize;
  if (size % given != 0 || frame->shape.rank == SHAPE_MAX_RANK)
    graphFail(frame->graph, "%" PRId64 " does not divide the size %" PRId64, given, size);
  for (int d = frame->shape.rank++; d > axis; d--)
    frame->shape.sizes[d] = frame->shape.sizes[d - 1];
  frame->shape.sizes[axis] = outerSize ? outerSize : size / given;
  frame->shape.sizes[axis + 1] = innerSize ? innerSize : size / given;
  frame->splitAxis = axis;
}

static Frame openNormFrame(Importer *importer, MlirOperation op) {
  Frame frame = openFrame(importer, op);
  if (opHasAttribute(op, "groups")) {
    int axis = (int)opInteger(op, "channel_axis", 1);
    splitAxis(&frame, axis, opInteger(op, "groups", 1), 0);
    frame.axes = (((Axes)1 << frame.shape.rank) - 1) & ~(1U | 1U << axis);
  }
  return frame;
}

// Arithmetic in a frame

static Node *spread(const Frame *frame, Node *node) {
  return graphBroadcast(frame->graph, node, &frame->shape, NULL);
}

static Node *add(const Frame *frame, Node *a, Node *b) {
  return arithmeticApply(frame->graph, OP_ADD, STEP_ULPS, a, b);
}

static Node *subtract(const Frame *frame, Node *a, Node *b) {
  return arithmeticApply(frame->graph, OP_SUBTRACT, STEP_ULPS, a, b);
}

static Node *multiply(const Frame *frame, Node *a, Node *b) {
  return arithmeticApply(frame->graph, OP_MULTIPLY, STEP_ULPS, a, b);
}

static Node *rowMean(const Frame *frame, Node *a) {
  return arithmeticMean(frame->graph, a, frame->axes);
}

// `a` times a row's rstd.
static Node *timesRstd(const Frame *frame, Node *a, const RowStatistics *stats) {
  a = multiply(frame, a, spread(frame, stats->rstd));
  return stats->unit ? multiply(frame, a, spread(frame, stats->unit)) : a;
}

static Node *rstdOf(const Frame *frame, const RowStatistics *stats) {
  return stats->unit ? multiply(frame, stats->rstd, stats->unit)
                     : arithmeticApply(frame->graph, OP_COPY, 0, stats->rstd, NULL);
}

// For steps in which underflow may take up to `amount`.
static Node *giveOrTake(const Frame *frame, Node *a, double amount) {
  return graphExact(frame->graph, OP_AROUND, a, graphNumber(frame->graph, a, amount));
}

static double leastDenormal(const Frame *frame) {
  return formatSpacing(frame->compute, 0);
}

// Operands and results

static Node *computed(const Frame *frame, MlirValue value) {
  if (!value.ptr)
    return NULL;
  return arithmeticCast(frame->graph, importValue(frame->importer, value), frame->compute);
}

static Node *fullOperand(const Frame *frame, intptr_t position) {
  Node *node = computed(frame, mlirOperationGetOperand(frame->op, position));
  if (!shapeEquals(&node->shape, &frame->outer))
    graphFail(frame->graph, "its operands differ in shape");
  return graphReshape(frame->graph, node, &frame->shape);
}

static Node *constant(const Frame *frame, double value) {
  value = formatRound(frame->compute, value);
  return graphSplat(frame->graph, frame->compute, &(Shape){0}, intervalOfReals(value, value));
}

static double numberOr(const Frame *frame, const char *name, double fallback) {
  MlirAttribute number = opAttribute(frame->op, name);
  return number.ptr ? mlirFloatAttrGetValueDouble(number) : fallback;
}

// An attribute, an operand, or NULL.
static Node *numberOrValue(const Frame *frame, const char *name, intptr_t segment, Role role) {
  Node *node = computed(frame, opOptionalOperand(frame->op, segment));
  if (node)
    nodeDemand(node, role);
  return opHasAttribute(frame->op, name) ? constant(frame, numberOr(frame, name, 0)) : node;
}

// Unrounded, since it may be too small for the compute type. A backward op with saved statistics
// has none; the usual one then says what they stand for.
static Node *epsOf(const Frame *frame, intptr_t segment) {
  MlirValue operand = opOptionalOperand(frame->op, segment);
  double number = numberOr(frame, "eps", 1e-5);
  if (!operand.ptr)
    return graphSplat(frame->graph, NORM_F64, &(Shape){0}, intervalOfReals(number, number));
  Node *eps = arithmeticCast(frame->graph, importValue(frame->importer, operand), NORM_F64);
  nodeDemand(eps, ROLE_UNDER_ROOT);
  return eps;
}

static RowStatistics trueStatistics(const Frame *frame, intptr_t x, bool centres, intptr_t eps) {
  return referenceStatistics(frame->graph, fullOperand(frame, x), frame->axes, centres,
                             epsOf(frame, eps),
                             importElement(mlirOperationGetOperand(frame->op, x)));
}

// The result of an optional group, or a null value.
static MlirValue optionalResult(MlirOperation op, intptr_t group) {
  MlirAttribute sizes = opAttribute(op, "resultSegmentSizes");
  intptr_t position = sizes.ptr ? 0 : group;
  for (intptr_t i = 0; sizes.ptr && i < group; i++)
    position += mlirDenseI32ArrayGetElement(sizes, i);
  bool present = sizes.ptr ? mlirDenseI32ArrayGetElement(sizes, group) != 0
                           : group < mlirOperationGetNumResults(op);
  return present ? mlirOperationGetResult(op, position) : noValue;
}

static Node *roundAs(const Frame *frame, Node *node, MlirValue result) {
  NormElementType element = importElement(result);
  return normElementTypeGetSize(element) == 1 ? arithmeticSaturate(frame->graph, node, element)
                                              : arithmeticCast(frame->graph, node, element);
}

static void giveFull(const Frame *frame, MlirValue result, Node *node) {
  importBind(frame->importer, result,
             graphReshape(frame->graph, roundAs(frame, node, result), &frame->outer));
}

static void giveStatistic(const Frame *frame, MlirValue result, Node *node) {
  if (result.ptr)
    importBind(frame->importer, result,
               importReduced(frame->importer, roundAs(frame, node, result), frame->axes, result));
}

// The frame's dimension for each one of a weight of this rank, when it has no groups.
static void weightDimensions(const Frame *frame, int rank, int64_t *out_dims) {
  bool alongAxes = rank == __builtin_popcount(frame->axes);
  for (int d = 0, next = 0; d < frame->shape.rank; d++)
    if (alongAxes ? axesHas(frame->axes, d) : d >= frame->shape.rank - rank)
      out_dims[next++] = d;
}

static Axes channelAxes(const Frame *frame) {
  return (Axes)3 << frame->splitAxis;
}

static Node *weightOperand(const Frame *frame, intptr_t segment) {
  Node *weight = computed(frame, opOptionalOperand(frame->op, segment));
  if (!weight)
    return NULL;
  if (frame->splitAxis >= 0) {
    Shape channels = shapeWithUnitAxes(&frame->shape, ~channelAxes(frame));
    return spread(frame,
                  weight->count == 1 ? weight : graphReshape(frame->graph, weight, &channels));
  }
  int64_t dims[SHAPE_MAX_RANK];
  weightDimensions(frame, weight->shape.rank, dims);
  return graphBroadcast(frame->graph, weight, &frame->shape, dims);
}

static void giveWeightGradient(const Frame *frame, MlirValue result, Node *terms) {
  if (!result.ptr)
    return;
  Shape shape = importShape(frame->importer, mlirValueGetType(result), NULL);
  Axes kept = 0;
  if (frame->splitAxis >= 0) {
    kept = channelAxes(frame);
    shape.sizes[0] = frame->outer.sizes[frame->splitAxis];
  } else {
    int64_t dims[SHAPE_MAX_RANK] = {0};
    weightDimensions(frame, shape.rank, dims);
    for (int d = 0; d < shape.rank; d++) {
      kept |= shape.sizes[d] == 1 ? 0 : (Axes)1 << dims[d];
      shape.sizes[d] = shape.sizes[d] < 0 ? frame->shape.sizes[dims[d]] : shape.sizes[d];
    }
  }
  Node *sum = roundAs(frame, arithmeticSum(frame->graph, terms, ~kept), result);
  importBind(frame->importer, result, graphReshape(frame->graph, sum, &shape));
}

// Tells the seeded inputs what `value` stands for.
static void suggest(const Frame *frame, MlirValue value, Node *meaning, Role role) {
  Node *node = importValue(frame->importer, value);
  nodeDemand(node, role);
  while (node->kind == NODE_RESHAPE || (node->kind == NODE_APPLY && node->op.code == OP_COPY))
    node = node->operands[0];
  if (node->kind == NODE_MEMORY && node->count == meaning->count)
    node->suggestion = graphReshape(frame->graph, meaning, &node->shape);
}

static Node *savedStatistic(const Frame *frame, intptr_t segment, Node *meaning, Role role) {
  MlirValue value = opOptionalOperand(frame->op, segment);
  suggest(frame, value, meaning, role);
  return graphReshape(frame->graph, computed(frame, value), &meaning->shape);
}

// The ops

// y = (x - mean) * rstd * weight + bias, where rms_norm has no mean.
static void defineNorm(Importer *importer, MlirOperation op) {
  Frame frame = openNormFrame(importer, op);
  bool centres = !opIs(op, "norm.rms_norm");
  RowStatistics stats = trueStatistics(&frame, 0, centres, 3);
  Node *y = stats.normalized;
  Node *weight = weightOperand(&frame, 1);
  Node *bias = weightOperand(&frame, 2);
  y = weight ? multiply(&frame, y, weight) : y;
  giveFull(&frame, optionalResult(op, 0), bias ? add(&frame, y, bias) : y);
  if (centres)
    giveStatistic(&frame, optionalResult(op, 1), stats.mean);
  giveStatistic(&frame, optionalResult(op, centres ? 2 : 1), rstdOf(&frame, &stats));
}

// x - mean may be worked out at half its size, so that it cannot overflow.
static RowStatistics savedStatistics(const Frame *frame, Node *x, const RowStatistics *meaning) {
  bool centres = meaning->mean != NULL;
  RowStatistics saved = {
      .rstd = savedStatistic(frame, 3 + centres, rstdOf(frame, meaning), ROLE_POSITIVE)};
  if (!centres) {
    saved.normalized = timesRstd(frame, x, &saved);
    return saved;
  }
  Node *mean = savedStatistic(frame, 3, meaning->mean, ROLE_DATA);
  mean = graphExact(frame->graph, OP_MULTIPLY, mean, graphNumber(frame->graph, mean, 0.5));
  Node *half = graphExact(frame->graph, OP_MULTIPLY, x, graphNumber(frame->graph, x, 0.5));
  mean = spread(frame, giveOrTake(frame, mean, leastDenormal(frame)));
  half = timesRstd(frame, arithmeticApply(frame->graph, OP_SUBTRACT, 0, half, mean), &saved);
  saved.normalized = graphExact(frame->graph, OP_MULTIPLY, half, graphNumber(frame->graph, x, 2));
  return saved;
}

// With n = (x - mean) * rstd and g = dy * weight: dx = rstd * (g - mean(g) - n * mean(g * n)).
// rms_norm has neither mean(x) nor mean(g).
static void defineNormBackward(Importer *importer, MlirOperation op) {
  Frame frame = openNormFrame(importer, op);
  bool centres = !opIs(op, "norm.rms_norm_backward");
  Node *dy = fullOperand(&frame, 0);
  Node *x = fullOperand(&frame, 1);
  RowStatistics stats = trueStatistics(&frame, 1, centres, 4 + centres);
  bool isSaved = opOptionalOperand(op, 3 + centres).ptr != NULL;
  if (isSaved)
    stats = savedStatistics(&frame, x, &stats);
  Node *n = stats.normalized;
  Node *weight = weightOperand(&frame, 2);
  Node *g = weight ? multiply(&frame, dy, weight) : dy;
  if (optionalResult(op, 0).ptr) {
    // Without a saved rstd, the products are summed before they are normalized.
    double underflow = isSaved ? 4 : frame.compute == NORM_F64 ? 0x1p171 : 0x1p22;
    Node *along = rowMean(&frame, multiply(&frame, g, n));
    along = spread(&frame, giveOrTake(&frame, along, underflow * leastDenormal(&frame)));
    Node *rest = centres ? subtract(&frame, g, spread(&frame, rowMean(&frame, g))) : g;
    rest = subtract(&frame, rest, multiply(&frame, n, along));
    giveFull(&frame, optionalResult(op, 0), timesRstd(&frame, rest, &stats));
  }
  giveWeightGradient(&frame, optionalResult(op, 1), multiply(&frame, dy, n));
  giveWeightGradient(&frame, optionalResult(op, 2), dy);
}

// Any shift gives the same softmax, so the maximum's own uncertainty is left out.
Node *defineSoftmax(Graph *graph, Node *x, Axes axes, bool logarithm) {
  Frame frame = {.graph = graph, .shape = x->shape};
  x = arithmeticCast(graph, x, arithmeticComputeType(x->element));
  Node *largest = arithmeticReduce(graph, (Operator){.code = OP_MAXIMUM}, x, axes);
  Node *shifted =
      subtract(&frame, x, spread(&frame, graphExact(graph, OP_UPPER_END, largest, NULL)));
  Node *terms = arithmeticFastExp(graph, shifted);
  Node *sum = arithmeticSum(graph, terms, axes);
  if (logarithm)
    return subtract(&frame, shifted, spread(&frame, arithmeticFastLog(graph, log, sum)));
  return arithmeticApply(graph, OP_DIVIDE, DIVISION_ULPS, terms, spread(&frame, sum));
}

static void defineSoftmaxOp(Importer *importer, MlirOperation op) {
  Frame frame = openFrame(importer, op);
  Node *x = fullOperand(&frame, 0);
  giveFull(&frame, opResult(op),
           defineSoftmax(frame.graph, x, frame.axes, !opIs(op, "norm.softmax")));
}

// dx = y * (dy - sum(dy * y)), or for the logarithm, dy - exp(y) * sum(dy).
static void defineSoftmaxBackward(Importer *importer, MlirOperation op) {
  Frame frame = openFrame(importer, op);
  bool logarithm = !opIs(op, "norm.softmax_backward");
  Node *dy = fullOperand(&frame, 0);
  Node *y = fullOperand(&frame, 1);
  suggest(&frame, mlirOperationGetOperand(op, 1),
          defineSoftmax(frame.graph, y, frame.axes, logarithm), logarithm ? ROLE_SMALL : ROLE_DATA);
  Node *terms = logarithm ? dy : multiply(&frame, dy, y);
  Node *sum = spread(&frame, arithmeticSum(frame.graph, terms, frame.axes));
  Node *dx = logarithm
                 ? subtract(&frame, dy, multiply(&frame, arithmeticFastExp(frame.graph, y), sum))
                 : multiply(&frame, y, subtract(&frame, dy, sum));
  giveFull(&frame, opResult(op), dx);
}

static double nextPowerOfTwo(double value) {
  int exponent = 0;
  double fraction = frexp(value, &exponent);
  return isfinite(value) && fraction > 0.5 ? ldexp(1, exponent) : value;
}

// scale = max(min(max(|x|), upper bound) / maximum, floor)
static Node *defineScale(const Frame *frame, Node *x, double maximum) {
  Graph *graph = frame->graph;
  Node *magnitudes = graphExact(graph, OP_ABS, x, NULL);
  Node *scale = arithmeticReduce(graph, (Operator){.code = OP_MAXIMUM}, magnitudes, frame->axes);
  Node *upperBound = numberOrValue(frame, "upper_bound", 2, ROLE_POSITIVE);
  if (upperBound)
    scale = graphExact(graph, OP_MINIMUM, scale,
                       graphBroadcast(graph, upperBound, &scale->shape, NULL));
  bool powerOfTwo = opHasAttribute(frame->op, "power_of_two");
  scale = arithmeticApply(graph, OP_DIVIDE, powerOfTwo ? 0 : STEP_ULPS, scale,
                          graphNumber(graph, scale, maximum));
  double least = numberOr(frame, "floor", 1 / (512 * maximum));
  scale = graphExact(graph, OP_MAXIMUM, scale, graphNumber(graph, scale, least));
  return powerOfTwo
             ? arithmeticCall(graph, nextPowerOfTwo, roundingWithin(frame->compute, 0), scale)
             : scale;
}

// A scale's shape has the axes dropped, kept with size 1, or counted in groups.
static Node *alignScale(const Frame *frame, Node *scale) {
  if (scale->shape.rank == 0 || scale->shape.rank == frame->shape.rank)
    return spread(frame, scale);
  int64_t dims[SHAPE_MAX_RANK];
  for (int d = 0, next = 0; d < frame->shape.rank; d++)
    if (!axesHas(frame->axes, d))
      dims[next++] = d;
  return graphBroadcast(frame->graph, scale, &frame->shape, dims);
}

static void defineQuantize(Importer *importer, MlirOperation op) {
  Frame frame = openFrame(importer, op);
  if (opHasAttribute(op, "group")) {
    splitAxis(&frame, __builtin_ctz(frame.axes), 0, opInteger(op, "group", 1));
    frame.axes <<= 1;
  }
  Node *x = fullOperand(&frame, 0);
  MlirValue q = optionalResult(op, 0), scaleResult = optionalResult(op, 1);
  double maximum = numberOr(
      &frame, "maximum", importElement(q) == NORM_I8 ? 127 : formatOf(importElement(q))->largest);
  Node *scale = numberOrValue(&frame, "scale", 1, ROLE_POSITIVE);
  if (!scale) {
    scale = defineScale(&frame, x, maximum);
    giveStatistic(&frame, scaleResult, scale);
    if (scaleResult.ptr)
      scale = computed(&frame, scaleResult);
  }
  Node *quotient =
      arithmeticApply(frame.graph, OP_DIVIDE, 2 * STEP_ULPS, x, alignScale(&frame, scale));
  if (opHasAttribute(op, "maximum"))
    quotient = arithmeticClamp(frame.graph, quotient, maximum);
  giveFull(&frame, q, quotient);
}

static Node *defineReduction(Graph *graph, const char *kind, Node *x, Axes axes) {
  static const struct {
    const char *kind;
    Opcode ofFloats;
    Opcode ofIntegers;
  } kinds[] = {
      {"sum", OP_ADD, OP_INT_ADD},     {"product", OP_MULTIPLY, OP_INT_MULTIPLY},
      {"max", OP_MAXIMUM, OP_INT_MAX}, {"min", OP_MINIMUM, OP_INT_MIN},
      {"or", OP_INT_OR, OP_INT_OR},    {"and", OP_INT_AND, OP_INT_AND},
  };
  bool real = normElementTypeIsFloat(x->element);
  if (real && !strcmp(kind, "mean"))
    return arithmeticMean(graph, x, axes);
  for (size_t i = 0; i < COUNT_OF(kinds); i++) {
    if (strcmp(kind, kinds[i].kind) != 0)
      continue;
    Operator op = {.code = real ? kinds[i].ofFloats : kinds[i].ofIntegers};
    Node *total = arithmeticReduce(graph, op, x, axes);
    return real ? arithmeticApply(graph, OP_COPY, 0, total, NULL) : total;
  }
  graphFail(graph, "'%s' is not supported on %s", kind, normElementTypeGetName(x->element));
}

static void defineReduce(Importer *importer, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    Node *x = importOperand(importer, op, i);
    Axes axes = importAxes(op, x->shape.rank);
    const char *kind = attributeString(mlirArrayAttrGetElement(opAttribute(op, "kinds"), i));
    Node *total = arithmeticCast(importer->graph, defineReduction(importer->graph, kind, x, axes),
                                 x->element);
    MlirValue result = mlirOperationGetResult(op, i);
    importBind(importer, result, importReduced(importer, total, axes, result));
  }
}

static const struct {
  const char *name;
  void (*define)(Importer *importer, MlirOperation op);
} definitions[] = {
    {"norm.rms_norm", defineNorm},
    {"norm.layer_norm", defineNorm},
    {"norm.group_norm", defineNorm},
    {"norm.rms_norm_backward", defineNormBackward},
    {"norm.layer_norm_backward", defineNormBackward},
    {"norm.group_norm_backward", defineNormBackward},
    {"norm.softmax", defineSoftmaxOp},
    {"norm.log_softmax", defineSoftmaxOp},
    {"norm.softmax_backward", defineSoftmaxBackward},
    {"norm.log_softmax_backward", defineSoftmaxBackward},
    {"norm.quantize", defineQuantize},
    {"norm.reduce", defineReduce},
};

bool importNormOp(Importer *importer, MlirOperation op) {
  for (size_t i = 0; i < COUNT_OF(definitions); i++)
    if (opIs(op, definitions[i].name)) {
      definitions[i].define(importer, op);
      return true;
    }
  return false;
}
