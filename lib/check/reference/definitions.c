// The norm dialect's ops, from their textbook definitions. Inside one of them a kernel is free to
// fuse, reorder products, and multiply by a reciprocal, so each step is allowed an ulp or a few.
#include "lib/check/reference/quantization.h"
#include "lib/check/reference/setting.h"
#include "lib/check/reference/statistics.h"

enum { STEP_ULPS = 1, DIVISION_ULPS = 4 };

static Setting openNormSetting(Importer *importer, MlirOperation op) {
  Setting setting = settingOpen(importer, op);
  if (opHasAttribute(op, "groups")) {
    int axis = (int)opInteger(op, "channel_axis", 1);
    settingSplit(&setting, axis, opInteger(op, "groups", 1), 0);
    setting.axes = (((Axes)1 << setting.shape.rank) - 1) & ~(1U | 1U << axis);
  }
  return setting;
}

// Arithmetic in a setting

static Vertex *add(const Setting *setting, Vertex *a, Vertex *b) {
  return arithmeticApply(setting->graph, OP_ADD, STEP_ULPS, a, b);
}

static Vertex *subtract(const Setting *setting, Vertex *a, Vertex *b) {
  return arithmeticApply(setting->graph, OP_SUBTRACT, STEP_ULPS, a, b);
}

static Vertex *multiply(const Setting *setting, Vertex *a, Vertex *b) {
  return arithmeticApply(setting->graph, OP_MULTIPLY, STEP_ULPS, a, b);
}

static Vertex *rowMean(const Setting *setting, Vertex *a) {
  return arithmeticMean(setting->graph, a, setting->axes);
}

// `a` times a row's rstd.
static Vertex *timesRstd(const Setting *setting, Vertex *a, const RowStatistics *stats) {
  a = multiply(setting, a, settingSpread(setting, stats->rstd));
  return stats->unit ? multiply(setting, a, settingSpread(setting, stats->unit)) : a;
}

static Vertex *rstdOf(const Setting *setting, const RowStatistics *stats) {
  return stats->unit ? multiply(setting, stats->rstd, stats->unit)
                     : arithmeticApply(setting->graph, OP_COPY, 0, stats->rstd, NULL);
}

// For steps in which underflow may take up to `amount`.
static Vertex *giveOrTake(const Setting *setting, Vertex *a, double amount) {
  return graphExact(setting->graph, OP_AROUND, a, graphNumber(setting->graph, a, amount));
}

static double leastDenormal(const Setting *setting) {
  return formatSpacing(setting->compute, 0);
}

// Operands and results

// Unrounded, since it may be too small for the compute type. A backward op with saved statistics
// has none; the usual one then says what they stand for.
static Vertex *epsOf(const Setting *setting, intptr_t segment) {
  MlirValue operand = opOptionalOperand(setting->op, segment);
  double number = settingNumber(setting, "eps", 1e-5);
  if (!operand.ptr)
    return graphSplat(setting->graph, NORM_F64, &(Shape){0}, intervalOfReals(number, number));
  Vertex *eps = arithmeticCast(setting->graph, importValue(setting->importer, operand), NORM_F64);
  vertexDemand(eps, ROLE_UNDER_ROOT);
  return eps;
}

static RowStatistics trueStatistics(const Setting *setting, intptr_t x, bool centres,
                                    intptr_t eps) {
  return referenceStatistics(setting->graph, settingOperand(setting, x), setting->axes, centres,
                             epsOf(setting, eps),
                             importElement(mlirOperationGetOperand(setting->op, x)));
}

// The setting's dimension for each one of a weight of this rank, when it has no groups.
static void weightDimensions(const Setting *setting, int rank, int64_t *out_dims) {
  bool alongAxes = rank == __builtin_popcount(setting->axes);
  for (int d = 0, next = 0; d < setting->shape.rank; d++)
    if (alongAxes ? axesHas(setting->axes, d) : d >= setting->shape.rank - rank)
      out_dims[next++] = d;
}

static Axes channelAxes(const Setting *setting) {
  return (Axes)3 << setting->splitAxis;
}

static Vertex *weightOperand(const Setting *setting, intptr_t segment) {
  Vertex *weight = settingValue(setting, opOptionalOperand(setting->op, segment));
  if (!weight)
    return NULL;
  if (setting->splitAxis >= 0) {
    Shape channels = shapeWithUnitAxes(&setting->shape, ~channelAxes(setting));
    return settingSpread(
        setting, weight->count == 1 ? weight : graphReshape(setting->graph, weight, &channels));
  }
  int64_t dims[SHAPE_MAX_RANK];
  weightDimensions(setting, weight->shape.rank, dims);
  return graphBroadcast(setting->graph, weight, &setting->shape, dims);
}

static void giveWeightGradient(const Setting *setting, MlirValue result, Vertex *terms) {
  if (!result.ptr)
    return;
  Shape shape = importShape(setting->importer, mlirValueGetType(result), NULL);
  Axes kept = 0;
  if (setting->splitAxis >= 0) {
    kept = channelAxes(setting);
    shape.sizes[0] = setting->outer.sizes[setting->splitAxis];
  } else {
    int64_t dims[SHAPE_MAX_RANK] = {0};
    weightDimensions(setting, shape.rank, dims);
    for (int d = 0; d < shape.rank; d++) {
      kept |= shape.sizes[d] == 1 ? 0 : (Axes)1 << dims[d];
      shape.sizes[d] = shape.sizes[d] < 0 ? setting->shape.sizes[dims[d]] : shape.sizes[d];
    }
  }
  Vertex *sum = settingRound(setting, arithmeticSum(setting->graph, terms, ~kept), result);
  importBind(setting->importer, result, graphReshape(setting->graph, sum, &shape));
}

// Tells the seeded inputs what `value` stands for.
static void suggest(const Setting *setting, MlirValue value, Vertex *meaning, Role role) {
  Vertex *vertex = importValue(setting->importer, value);
  vertexDemand(vertex, role);
  while (vertex->kind == VERTEX_RESHAPE ||
         (vertex->kind == VERTEX_APPLY && vertex->op.code == OP_COPY))
    vertex = vertex->operands[0];
  if (vertex->kind == VERTEX_MEMORY && vertex->count == meaning->count)
    vertex->suggestion = graphReshape(setting->graph, meaning, &vertex->shape);
}

static Vertex *savedStatistic(const Setting *setting, intptr_t segment, Vertex *meaning,
                              Role role) {
  MlirValue value = opOptionalOperand(setting->op, segment);
  suggest(setting, value, meaning, role);
  return graphReshape(setting->graph, settingValue(setting, value), &meaning->shape);
}

// The ops

// y = (x - mean) * rstd * weight + bias, where rms_norm has no mean.
static void defineNorm(Importer *importer, MlirOperation op) {
  Setting setting = openNormSetting(importer, op);
  bool centres = !opIs(op, "norm.rms_norm");
  RowStatistics stats = trueStatistics(&setting, 0, centres, 3);
  Vertex *y = stats.normalized;
  Vertex *weight = weightOperand(&setting, 1);
  Vertex *bias = weightOperand(&setting, 2);
  y = weight ? multiply(&setting, y, weight) : y;
  settingGiveFull(&setting, settingResult(op, 0), bias ? add(&setting, y, bias) : y);
  if (centres)
    settingGiveStatistic(&setting, settingResult(op, 1), stats.mean);
  settingGiveStatistic(&setting, settingResult(op, centres ? 2 : 1), rstdOf(&setting, &stats));
}

// x - mean may be worked out at half its size, so that it cannot overflow.
static RowStatistics savedStatistics(const Setting *setting, Vertex *x,
                                     const RowStatistics *meaning) {
  bool centres = meaning->mean != NULL;
  RowStatistics saved = {
      .rstd = savedStatistic(setting, 3 + centres, rstdOf(setting, meaning), ROLE_POSITIVE)};
  if (!centres) {
    saved.normalized = timesRstd(setting, x, &saved);
    return saved;
  }
  Vertex *mean = savedStatistic(setting, 3, meaning->mean, ROLE_DATA);
  mean = graphExact(setting->graph, OP_MULTIPLY, mean, graphNumber(setting->graph, mean, 0.5));
  Vertex *half = graphExact(setting->graph, OP_MULTIPLY, x, graphNumber(setting->graph, x, 0.5));
  mean = settingSpread(setting, giveOrTake(setting, mean, leastDenormal(setting)));
  half = timesRstd(setting, arithmeticApply(setting->graph, OP_SUBTRACT, 0, half, mean), &saved);
  saved.normalized =
      graphExact(setting->graph, OP_MULTIPLY, half, graphNumber(setting->graph, x, 2));
  return saved;
}

// With n = (x - mean) * rstd and g = dy * weight: dx = rstd * (g - mean(g) - n * mean(g * n)).
// rms_norm has neither mean(x) nor mean(g).
static void defineNormBackward(Importer *importer, MlirOperation op) {
  Setting setting = openNormSetting(importer, op);
  bool centres = !opIs(op, "norm.rms_norm_backward");
  Vertex *dy = settingOperand(&setting, 0);
  Vertex *x = settingOperand(&setting, 1);
  RowStatistics stats = trueStatistics(&setting, 1, centres, 4 + centres);
  bool isSaved = opOptionalOperand(op, 3 + centres).ptr != NULL;
  if (isSaved)
    stats = savedStatistics(&setting, x, &stats);
  Vertex *n = stats.normalized;
  Vertex *weight = weightOperand(&setting, 2);
  Vertex *g = weight ? multiply(&setting, dy, weight) : dy;
  if (settingResult(op, 0).ptr) {
    // Without a saved rstd, the products are summed before they are normalized.
    double underflow = isSaved ? 4 : setting.compute == NORM_F64 ? 0x1p171 : 0x1p22;
    Vertex *along = rowMean(&setting, multiply(&setting, g, n));
    along =
        settingSpread(&setting, giveOrTake(&setting, along, underflow * leastDenormal(&setting)));
    Vertex *rest =
        centres ? subtract(&setting, g, settingSpread(&setting, rowMean(&setting, g))) : g;
    rest = subtract(&setting, rest, multiply(&setting, n, along));
    settingGiveFull(&setting, settingResult(op, 0), timesRstd(&setting, rest, &stats));
  }
  giveWeightGradient(&setting, settingResult(op, 1), multiply(&setting, dy, n));
  giveWeightGradient(&setting, settingResult(op, 2), dy);
}

// Any shift gives the same softmax, so the maximum's own uncertainty is left out.
Vertex *defineSoftmax(Graph *graph, Vertex *x, Axes axes, bool logarithm) {
  Setting setting = {.graph = graph, .shape = x->shape};
  x = arithmeticCast(graph, x, arithmeticComputeType(x->element));
  Vertex *largest = arithmeticReduce(graph, (Operator){.code = OP_MAXIMUM}, x, axes);
  Vertex *shifted = subtract(
      &setting, x, settingSpread(&setting, graphExact(graph, OP_UPPER_END, largest, NULL)));
  Vertex *terms = arithmeticFastExp(graph, shifted);
  Vertex *sum = arithmeticSum(graph, terms, axes);
  if (logarithm)
    return subtract(&setting, shifted, settingSpread(&setting, arithmeticFastLog(graph, log, sum)));
  return arithmeticApply(graph, OP_DIVIDE, DIVISION_ULPS, terms, settingSpread(&setting, sum));
}

static void defineSoftmaxOp(Importer *importer, MlirOperation op) {
  Setting setting = settingOpen(importer, op);
  Vertex *x = settingOperand(&setting, 0);
  settingGiveFull(&setting, opResult(op),
                  defineSoftmax(setting.graph, x, setting.axes, !opIs(op, "norm.softmax")));
}

// dx = y * (dy - sum(dy * y)), or for the logarithm, dy - exp(y) * sum(dy).
static void defineSoftmaxBackward(Importer *importer, MlirOperation op) {
  Setting setting = settingOpen(importer, op);
  bool logarithm = !opIs(op, "norm.softmax_backward");
  Vertex *dy = settingOperand(&setting, 0);
  Vertex *y = settingOperand(&setting, 1);
  suggest(&setting, mlirOperationGetOperand(op, 1),
          defineSoftmax(setting.graph, y, setting.axes, logarithm),
          logarithm ? ROLE_SMALL : ROLE_DATA);
  Vertex *terms = logarithm ? dy : multiply(&setting, dy, y);
  Vertex *sum = settingSpread(&setting, arithmeticSum(setting.graph, terms, setting.axes));
  Vertex *dx = logarithm ? subtract(&setting, dy,
                                    multiply(&setting, arithmeticFastExp(setting.graph, y), sum))
                         : multiply(&setting, y, subtract(&setting, dy, sum));
  settingGiveFull(&setting, opResult(op), dx);
}

Opcode importKind(Graph *graph, const char *kind, NormElementType element) {
  static const struct {
    const char *kind;
    Opcode ofFloats;
    Opcode ofIntegers;
  } kinds[] = {
      {"sum", OP_ADD, OP_INT_ADD},     {"product", OP_MULTIPLY, OP_INT_MULTIPLY},
      {"max", OP_MAXIMUM, OP_INT_MAX}, {"min", OP_MINIMUM, OP_INT_MIN},
      {"or", OP_INT_OR, OP_INT_OR},    {"and", OP_INT_AND, OP_INT_AND},
  };
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    if (!strcmp(kind, kinds[i].kind))
      return normElementTypeIsFloat(element) ? kinds[i].ofFloats : kinds[i].ofIntegers;
  graphFail(graph, "'%s' is not supported on %s", kind, normElementTypeGetName(element));
}

static Vertex *defineReduction(Graph *graph, const char *kind, Vertex *x, Axes axes) {
  bool real = normElementTypeIsFloat(x->element);
  if (real && !strcmp(kind, "mean"))
    return arithmeticMean(graph, x, axes);
  Operator op = {.code = importKind(graph, kind, x->element)};
  Vertex *total = arithmeticReduce(graph, op, x, axes);
  return real ? arithmeticApply(graph, OP_COPY, 0, total, NULL) : total;
}

static void defineReduce(Importer *importer, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    Vertex *x = importOperand(importer, op, i);
    Axes axes = importAxes(op, x->shape.rank);
    const char *kind = attributeString(mlirArrayAttrGetElement(opAttribute(op, "kinds"), i));
    Vertex *total = arithmeticCast(importer->graph, defineReduction(importer->graph, kind, x, axes),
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
    {"norm.dequantize", defineDequantize},
    {"norm.swizzle", defineSwizzle},
    {"norm.unswizzle", defineUnswizzle},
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
