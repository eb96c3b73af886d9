// Quantizing promises exact bytes, so each step is correctly rounded and none is allowed an error.
// Powers of two come from the numbers here, where the compiler takes them from the bits.
#include "lib/check/reference/quantization.h"

#include "lib/check/reference/ideal.h"
#include "lib/check/reference/philox.h"
#include "lib/check/reference/setting.h"

#include <float.h>

// The groups of operands. norm.dequantize has no upper bound, so its later ones come one earlier.
enum { SCALE = 1, UPPER_BOUND, MULTIPLIER, GLOBAL_SCALE, GLOBAL_MULTIPLIER, SEED };

static Setting openBlocks(Importer *importer, MlirOperation op) {
  Setting setting = settingOpen(importer, op);
  int64_t lengths[SHAPE_MAX_RANK] = {opInteger(op, "group", 0)};
  int count = lengths[0] ? 1 : 0, rank = setting.shape.rank;
  if (opHasAttribute(op, "block"))
    count = (int)attributeIntegers(opAttribute(op, "block"), lengths, SHAPE_MAX_RANK);
  if (!count)
    return setting;
  Axes given = opHasAttribute(op, "axes") ? setting.axes : ((1U << count) - 1) << (rank - count);
  setting.axes = 0;
  for (int d = 0, done = 0; d < rank; d++)
    if (axesHas(given, d)) {
      settingSplit(&setting, d + done, 0, lengths[done]);
      done++;
      setting.axes |= (Axes)1 << (d + done);
    }
  return setting;
}

static bool has(const Setting *s, const char *clause) {
  return opHasAttribute(s->op, clause);
}

static bool clauseIs(const Setting *s, const char *clause, const char *word) {
  return has(s, clause) && !strcmp(attributeString(opAttribute(s->op, clause)), word);
}

// Arithmetic

static Vertex *number(const Setting *s, const Vertex *like, double value) {
  return graphNumber(s->graph, like, formatRound(s->compute, value));
}

static Vertex *times(const Setting *s, Vertex *a, Vertex *b) {
  return arithmeticApply(s->graph, OP_MULTIPLY, 0, a, b);
}

static Vertex *over(const Setting *s, Vertex *a, Vertex *b) {
  return arithmeticApply(s->graph, OP_DIVIDE, 0, a, b);
}

static Vertex *inverse(const Setting *s, Vertex *a) {
  return over(s, number(s, a, 1), a);
}

static Vertex *exactly(const Setting *s, Opcode code, Vertex *a, double b) {
  return graphExact(s->graph, code, a, number(s, a, b));
}

static Vertex *compared(const Setting *s, Vertex *a, int outcomes, double b) {
  return graphCompare(s->graph, outcomes, a, number(s, a, b));
}

static Vertex *mapped(const Setting *s, double (*function)(double), Vertex *a) {
  return arithmeticCall(s->graph, function, (Rounding){0}, a);
}

static double powerBelow(double value) {
  return isfinite(value) && value > 0 ? ldexp(1, ilogb(value)) : value;
}

static double powerAbove(double value) {
  return powerBelow(value) < value ? 2 * powerBelow(value) : value;
}

// Operands

// In the shape of a statistic, or NULL. A tensor has the axes dropped or kept with size 1.
static Vertex *factor(const Setting *s, intptr_t group) {
  Vertex *given = settingValue(s, opOptionalOperand(s->op, group));
  Shape shape = shapeWithUnitAxes(&s->shape, s->axes);
  if (!given)
    return NULL;
  vertexDemand(given, ROLE_POSITIVE);
  if (given->count == 1)
    given = graphReshape(s->graph, given, &(Shape){0});
  int64_t dims[SHAPE_MAX_RANK];
  for (int d = 0, next = 0; d < shape.rank; d++)
    if (given->shape.rank == shape.rank || !axesHas(s->axes, d))
      dims[next++] = d;
  return graphBroadcast(s->graph, given, &shape, dims);
}

static Vertex *numberOrFactor(const Setting *s, const char *name, intptr_t group) {
  if (!has(s, name))
    return factor(s, group);
  Shape shape = shapeWithUnitAxes(&s->shape, s->axes);
  double value = formatRound(s->compute, settingNumber(s, name, 0));
  return graphSplat(s->graph, s->compute, &shape, intervalOfReals(value, value));
}

static NormElementType quantizedType(const Setting *s) {
  return importElement(opResult(s->op));
}

static double maximumOf(const Setting *s) {
  const Format *format = formatOf(quantizedType(s));
  bool isFloat = normElementTypeIsFloat(quantizedType(s));
  return settingNumber(s, "maximum", isFloat ? format->largest : ldexp(1, format->bits - 1) - 1);
}

// Computed scales. Each function gives the scale result, and returns what becomes of x.

typedef struct Step {
  Opcode code;
  Vertex *by;
} Step;

static Vertex *largestMagnitude(const Setting *s, Vertex *x, Axes axes) {
  Vertex *sizes = graphExact(s->graph, OP_ABS, x, NULL);
  if (has(s, "skip_nan"))
    sizes = graphSelect(s->graph, graphCompare(s->graph, OUTCOME_UNORDERED, x, number(s, x, 0)),
                        number(s, x, 0), sizes);
  return graphReduce(s->graph, (Operator){.code = OP_MAXIMUM}, sizes, axes, intervalOfReals(0, 0));
}

// Returns the scale as it was stored.
static Vertex *giveScale(const Setting *s, Vertex *scale) {
  MlirValue result = settingResult(s->op, 1);
  // An ideal norm.convert does not saturate, so neither does this.
  if (idealIsStraight(s->importer, s->op)) {
    importBind(
        s->importer, result,
        importReduced(s->importer, idealUnrounded(s->importer, scale, result), s->axes, result));
    return scale;
  }
  settingGiveStatistic(s, result, scale);
  return arithmeticCast(s->graph, settingRound(s, scale, result), s->compute);
}

static Step byRule(const Setting *s, Vertex *amax) {
  const Format *format = formatOf(quantizedType(s));
  int precision =
      normElementTypeIsFloat(quantizedType(s)) ? format->mantissaBits : format->bits - 2;
  double maximum = maximumOf(s);
  bool isUp = clauseIs(s, "rule", "ceil") || clauseIs(s, "rule", "rceil");
  double divisor = clauseIs(s, "rule", "rceil") ? maximum : powerBelow(maximum);
  if (clauseIs(s, "rule", "even"))
    divisor *= 1 - ldexp(1, -precision - 2);
  Vertex *scale = mapped(s, isUp ? powerAbove : powerBelow, exactly(s, OP_DIVIDE, amax, divisor));
  scale = exactly(s, OP_MAXIMUM, scale, 0x1p-127);
  if (has(s, "skip_nan"))
    scale = exactly(s, OP_MINIMUM, scale, 0x1p127);
  else
    scale = graphSelect(s->graph, compared(s, amax, OUTCOME_LESS, INFINITY), scale,
                        number(s, scale, NAN));
  return (Step){OP_DIVIDE, giveScale(s, scale)};
}

static Step byQuotient(const Setting *s, Vertex *amax) {
  double maximum = maximumOf(s);
  double least = settingNumber(s, "floor", has(s, "lower_bound") ? 0 : 1 / (512 * maximum));
  least = fmax(least, fmax(formatSpacing(importElement(settingResult(s->op, 1)), 0), FLT_MIN));
  Vertex *scale = exactly(s, OP_MAXIMUM, over(s, amax, number(s, amax, maximum)), least);
  if (has(s, "power_of_two"))
    scale = arithmeticCall(s->graph, powerAbove, roundingWithin(s->compute, 0), scale);
  scale = giveScale(s, scale);
  if (clauseIs(s, "order", "reciprocal"))
    return (Step){OP_MULTIPLY, inverse(s, scale)};
  return (Step){OP_DIVIDE, scale};
}

static Step byMultiplier(const Setting *s, Vertex *amax) {
  Vertex *r = over(s, number(s, amax, maximumOf(s)), amax), *one = number(s, amax, 1);
  r = exactly(s, OP_MINIMUM, r, formatOf(s->compute)->largest);
  r = has(s, "power_of_two") ? mapped(s, powerBelow, r) : r;
  r = graphSelect(s->graph, compared(s, amax, OUTCOME_GREATER, 0), r, one);
  r = graphSelect(s->graph, compared(s, amax, OUTCOME_LESS, INFINITY), r, one);
  giveScale(s, inverse(s, r));
  return (Step){OP_MULTIPLY, r};
}

static Step asVllm(const Setting *s, Vertex *amax, Vertex *global) {
  Vertex *share = times(s, amax, number(s, amax, 1 / maximumOf(s)));
  Vertex *scale = giveScale(s, times(s, global, share));
  Vertex *r = inverse(s, times(s, scale, inverse(s, global)));
  r = graphSelect(s->graph, compared(s, scale, OUTCOME_EQUAL, 0), number(s, r, 0), r);
  return (Step){OP_MULTIPLY, r};
}

static Step asTransformerEngine(const Setting *s, Vertex *amax, Vertex *global) {
  Vertex *share = times(s, global, number(s, global, 1 / maximumOf(s)));
  Vertex *scale = giveScale(s, times(s, amax, share));
  Vertex *r = inverse(s, times(s, scale, inverse(s, global)));
  return (Step){OP_MULTIPLY, exactly(s, OP_MINIMUM, r, formatOf(s->compute)->largest)};
}

static Step asTorchao(const Setting *s, Vertex *amax, Vertex *global) {
  Vertex *scale = over(s, over(s, amax, number(s, amax, maximumOf(s))), global);
  double least = formatOf(importElement(settingResult(s->op, 1)))->smallestNormal;
  scale = giveScale(s, exactly(s, OP_MAXIMUM, scale, least));
  return (Step){OP_MULTIPLY, over(s, inverse(s, global), scale)};
}

static Step stepFromAmax(const Setting *s, Vertex *amax, Vertex *global) {
  if (opOptionalOperand(s->op, GLOBAL_SCALE).ptr)
    return asTorchao(s, amax, global);
  if (clauseIs(s, "order", "transformer_engine"))
    return asTransformerEngine(s, amax, global);
  if (global)
    return asVllm(s, amax, global);
  if (has(s, "rule"))
    return byRule(s, amax);
  return clauseIs(s, "order", "multiplier") ? byMultiplier(s, amax) : byQuotient(s, amax);
}

static Vertex *held(const Setting *s, Vertex *vertex) {
  return vertex && idealIsStraight(s->importer, s->op) ? idealHold(s->importer, vertex) : vertex;
}

static Step computedStep(const Setting *s, Vertex *x) {
  Vertex *amax = largestMagnitude(s, x, s->axes);
  Vertex *upperBound = numberOrFactor(s, "upper_bound", UPPER_BOUND);
  if (upperBound)
    amax = graphExact(s->graph, OP_MINIMUM, amax, upperBound);
  if (has(s, "lower_bound"))
    amax = exactly(s, OP_MAXIMUM, amax, settingNumber(s, "lower_bound", 0));
  amax = held(s, amax);
  Vertex *global = factor(s, GLOBAL_SCALE);
  global = held(s, global ? global : factor(s, GLOBAL_MULTIPLIER));
  // A held scale of E8M0 is a power of two, even where nothing else is rounded.
  bool isPower = importElement(settingResult(s->op, 1)) == NORM_F8E8M0FNU;
  bool isIdeal = s->graph->isIdeal;
  s->graph->isIdeal = isIdeal && !(isPower && has(s, "norm.straight_through"));
  Step step = stepFromAmax(s, amax, global);
  s->graph->isIdeal = isIdeal;
  return step;
}

// With t the magnitude in steps, ceil(t - u) is the step above t if u is less than t's fraction.
static Vertex *roundedAtRandom(const Setting *s, Vertex *x, MlirValue seed) {
  Graph *graph = s->graph;
  int64_t stream = opInteger(s->op, "stream", 0);
  Vertex *words[] = {importValue(s->importer, seed), NULL,
                     graphSplat(graph, NORM_I64, &(Shape){0}, intervalOfIntegers(stream, stream))};
  Vertex *u = arithmeticCast(graph, philoxCreate(graph, NORM_F32, &x->shape, words), s->compute);
  const Format *format = formatOf(quantizedType(s));
  Vertex *size = exactly(s, OP_MINIMUM, graphExact(graph, OP_ABS, x, NULL), 0x1p20);
  Vertex *step = number(s, x, 1);
  if (normElementTypeIsFloat(quantizedType(s))) {
    step = mapped(s, powerBelow, exactly(s, OP_MAXIMUM, size, format->smallestNormal));
    step = exactly(s, OP_MULTIPLY, step, format->step);
  }
  Vertex *steps = graphExact(graph, OP_SUBTRACT, graphExact(graph, OP_DIVIDE, size, step), u);
  size = graphExact(graph, OP_MULTIPLY, mapped(s, ceil, steps), step);
  return graphExact(graph, OP_COPY_SIGN, size, x);
}

static void giveAmax(const Setting *s, Vertex *x, MlirValue result) {
  Vertex *amax = largestMagnitude(s, x, ((Axes)1 << x->shape.rank) - 1);
  amax = settingRound(s, held(s, amax), result);
  Shape shape = importShape(s->importer, mlirValueGetType(result), NULL);
  importBind(s->importer, result, graphReshape(s->graph, amax, &shape));
}

void defineQuantize(Importer *importer, MlirOperation op) {
  Setting setting = openBlocks(importer, op), *s = &setting;
  Vertex *x = settingOperand(s, 0);
  Vertex *scale = numberOrFactor(s, "scale", SCALE), *multiplier = factor(s, MULTIPLIER);
  Step step = scale        ? (Step){OP_DIVIDE, scale}
              : multiplier ? (Step){OP_MULTIPLY, multiplier}
                           : computedStep(s, x);
  Vertex *q = arithmeticApply(s->graph, step.code, 0, x, settingSpread(s, step.by));
  if (settingResult(op, 2).ptr)
    giveAmax(s, x, settingResult(op, 2));
  if (idealIsStraight(importer, op)) {
    q = graphReshape(s->graph, q, &s->outer);
    importBind(importer, opResult(op), idealUnrounded(importer, q, opResult(op)));
    return;
  }
  if (has(s, "maximum"))
    q = arithmeticClamp(s->graph, q, formatRound(s->compute, maximumOf(s)));
  if (opOptionalOperand(op, SEED).ptr)
    q = roundedAtRandom(s, q, opOptionalOperand(op, SEED));
  settingGiveFull(s, opResult(op), q);
}

void defineDequantize(Importer *importer, MlirOperation op) {
  Setting setting = openBlocks(importer, op), *s = &setting;
  Vertex *x = settingOperand(s, 0), *scale = numberOrFactor(s, "scale", SCALE);
  Vertex *globalScale = factor(s, GLOBAL_SCALE - 1), *global = factor(s, GLOBAL_MULTIPLIER - 1);
  scale = globalScale ? times(s, scale, globalScale) : global ? over(s, scale, global) : scale;
  settingGiveFull(s, opResult(op),
                  scale ? times(s, x, settingSpread(s, scale))
                        : over(s, x, settingSpread(s, factor(s, MULTIPLIER - 1))));
}

// Layouts

typedef struct Tiling {
  Shape padded, tiled, ordered, swizzled;
  Coordinate toOrdered[SHAPE_MAX_RANK]; ///< For each dimension of `tiled`.
  Coordinate toTiled[SHAPE_MAX_RANK];   ///< For each of `ordered`.
  Coordinate corner[SHAPE_MAX_RANK];    ///< The plain tensor within the padded one.
} Tiling;

static int listOf(MlirAttribute lists, int position, int64_t *out_numbers) {
  MlirAttribute list = mlirArrayAttrGetElement(lists, position);
  int count = (int)mlirArrayAttrGetNumElements(list);
  for (int i = 0; i < count; i++)
    out_numbers[i] = mlirIntegerAttrGetValueInt(mlirArrayAttrGetElement(list, i));
  return count;
}

static Tiling tilingOf(MlirOperation op, const Shape *plain) {
  Tiling t = {.padded = *plain};
  int64_t numbers[SHAPE_MAX_RANK];
  for (int d = 0; d < plain->rank; d++) {
    int64_t length = 1, *count = &t.tiled.sizes[t.tiled.rank++];
    for (int i = 0, n = listOf(opAttribute(op, "tiles"), d, numbers); i < n; i++)
      length *= t.tiled.sizes[t.tiled.rank++] = numbers[i];
    *count = (plain->sizes[d] + length - 1) / length;
    t.padded.sizes[d] = *count * length;
    t.corner[d] = (Coordinate){d, 0, 1};
  }
  for (; t.ordered.rank < t.tiled.rank; t.swizzled.rank++) {
    t.swizzled.sizes[t.swizzled.rank] = 1;
    for (int i = 0, n = listOf(opAttribute(op, "order"), t.swizzled.rank, numbers); i < n; i++) {
      int d = t.ordered.rank++;
      t.swizzled.sizes[t.swizzled.rank] *= t.ordered.sizes[d] = t.tiled.sizes[numbers[i]];
      t.toOrdered[numbers[i]] = (Coordinate){d, 0, 1};
      t.toTiled[d] = (Coordinate){(int)numbers[i], 0, 1};
    }
  }
  return t;
}

void defineSwizzle(Importer *importer, MlirOperation op) {
  Graph *graph = importer->graph;
  Vertex *x = importOperand(importer, op, 0);
  Tiling t = tilingOf(op, &x->shape);
  double zero = normElementTypeIsFloat(x->element) ? formatDecode(x->element, 0) : 0;
  x = graphInsert(graph, graphSplat(graph, x->element, &t.padded, intervalOfReals(zero, zero)), x,
                  t.corner);
  x = graphView(graph, graphReshape(graph, x, &t.tiled), &t.ordered, t.toOrdered);
  importBind(importer, opResult(op), graphReshape(graph, x, &t.swizzled));
}

void defineUnswizzle(Importer *importer, MlirOperation op) {
  Graph *graph = importer->graph;
  Shape plain = {0};
  plain.rank = typeShape(mlirValueGetType(opResult(op)), plain.sizes);
  for (int d = 0, next = 1; d < plain.rank; d++)
    if (plain.sizes[d] < 0)
      plain.sizes[d] = importIndex(importer, mlirOperationGetOperand(op, next++));
  Tiling t = tilingOf(op, &plain);
  Vertex *x = importOperand(importer, op, 0);
  if (!shapeEquals(&x->shape, &t.swizzled))
    graphFail(graph, "the swizzled tensor does not have the size that its tiles give");
  x = graphView(graph, graphReshape(graph, x, &t.ordered), &t.tiled, t.toTiled);
  importBind(importer, opResult(op),
             graphView(graph, graphReshape(graph, x, &t.padded), &plain, t.corner));
}
