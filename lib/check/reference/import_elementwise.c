// The arith and math ops, on scalars or tensors, with the error that docs/reference/math.md states
// for each.
#include "lib/check/reference/import.h"

typedef struct Rule {
  const char *name;
  Opcode code;
  bool isUnsigned;
  double ulps;
  double (*function)(double);
  Role demands[2]; ///< Of the operands.
} Rule;

static const Rule rules[] = {
    {"arith.negf", .code = OP_NEGATE},
    {"arith.addf", .code = OP_ADD},
    {"arith.subf", .code = OP_SUBTRACT},
    {"arith.mulf", .code = OP_MULTIPLY},
    {"arith.divf", OP_DIVIDE, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"arith.remf", OP_REMAINDER, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"arith.maximumf", .code = OP_MAXIMUM},
    {"arith.minimumf", .code = OP_MINIMUM},
    {"arith.maxnumf", .code = OP_MAX_NUMBER},
    {"arith.minnumf", .code = OP_MIN_NUMBER},
    {"arith.truncf", .code = OP_COPY},
    {"arith.addi", .code = OP_INT_ADD},
    {"arith.subi", .code = OP_INT_SUBTRACT},
    {"arith.muli", .code = OP_INT_MULTIPLY},
    {"arith.divsi", OP_INT_DIVIDE, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"arith.divui", OP_INT_DIVIDE, true, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"arith.floordivsi", OP_INT_FLOOR_DIVIDE, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"arith.ceildivsi", OP_INT_CEIL_DIVIDE, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"arith.ceildivui", OP_INT_CEIL_DIVIDE, true, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"arith.remsi", OP_INT_REMAINDER, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"arith.remui", OP_INT_REMAINDER, true, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"arith.maxsi", .code = OP_INT_MAX},
    {"arith.maxui", OP_INT_MAX, .isUnsigned = true},
    {"arith.minsi", .code = OP_INT_MIN},
    {"arith.minui", OP_INT_MIN, .isUnsigned = true},
    {"arith.shli", OP_INT_SHIFT_LEFT, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"arith.shrsi", OP_INT_SHIFT_RIGHT, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"arith.shrui", OP_INT_SHIFT_RIGHT, true, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"arith.andi", .code = OP_INT_AND},
    {"arith.ori", .code = OP_INT_OR},
    {"arith.xori", .code = OP_INT_XOR},
    {"arith.extsi", .code = OP_INT_RESIZE},
    {"arith.extui", OP_INT_RESIZE, .isUnsigned = true},
    {"arith.trunci", .code = OP_INT_RESIZE},
    {"arith.index_cast", .code = OP_INT_RESIZE},
    {"arith.index_castui", OP_INT_RESIZE, .isUnsigned = true},
    {"arith.sitofp", .code = OP_INT_TO_FLOAT},
    {"arith.uitofp", OP_INT_TO_FLOAT, .isUnsigned = true},
    {"arith.fptosi", .code = OP_FLOAT_TO_INT},
    {"arith.fptoui", OP_FLOAT_TO_INT, true, .demands = {ROLE_POSITIVE}},
    {"arith.select", .code = OP_SELECT},
    {"math.absf", .code = OP_ABS},
    {"math.copysign", .code = OP_COPY_SIGN},
    {"math.ceil", OP_CALL, .function = ceil},
    {"math.floor", OP_CALL, .function = floor},
    {"math.trunc", OP_CALL, .function = trunc},
    {"math.round", OP_CALL, .function = round},
    {"math.roundeven", OP_CALL, .function = nearbyint},
    {"math.sqrt", OP_CALL, .function = sqrt, .demands = {ROLE_UNDER_ROOT}},
    {"math.rsqrt", OP_CALL, .ulps = 4, reciprocalRoot, {ROLE_UNDER_ROOT}},
    {"math.cbrt", OP_CALL, .ulps = 4, .function = cbrt},
    {"math.exp", OP_EXP, .ulps = 4, .demands = {ROLE_SMALL}},
    {"math.exp2", OP_CALL, .ulps = 4, exp2, {ROLE_SMALL}},
    {"math.expm1", OP_CALL, .ulps = 8, expm1, {ROLE_SMALL}},
    {"math.log", OP_CALL, .ulps = 4, log, {ROLE_POSITIVE}},
    {"math.log2", OP_CALL, .ulps = 4, log2, {ROLE_POSITIVE}},
    {"math.log10", OP_CALL, .ulps = 4, log10, {ROLE_POSITIVE}},
    {"math.log1p", OP_CALL, .ulps = 4, log1p, {ROLE_POSITIVE}},
    {"math.erf", OP_CALL, .ulps = 4, .function = erf},
    {"math.erfc", OP_CALL, .ulps = 8, .function = erfc},
    {"math.sin", OP_WAVE, .ulps = 4, .function = sin},
    {"math.cos", OP_WAVE, .ulps = 4, .function = cos},
    {"math.tan", OP_TAN, .ulps = 8},
    {"math.asin", OP_CALL, .ulps = 8, asin, {ROLE_BELOW_ONE}},
    {"math.acos", OP_CALL, .ulps = 8, acos, {ROLE_BELOW_ONE}},
    {"math.atan", OP_CALL, .ulps = 4, .function = atan},
    {"math.atan2", OP_ATAN2, .ulps = 8},
    {"math.sinh", OP_CALL, .ulps = 4, sinh, {ROLE_SMALL}},
    {"math.cosh", OP_CALL, .ulps = 4, cosh, {ROLE_SMALL}},
    {"math.tanh", OP_CALL, .ulps = 4, .function = tanh},
    {"math.asinh", OP_CALL, .ulps = 8, .function = asinh},
    {"math.acosh", OP_CALL, .ulps = 8, acosh, {ROLE_ABOVE_ONE}},
    {"math.atanh", OP_CALL, .ulps = 8, atanh, {ROLE_BELOW_ONE}},
    {"math.absi", .code = OP_INT_ABS},
    {"math.ipowi", OP_INT_POWER, .demands = {ROLE_DATA, ROLE_POSITIVE}},
    {"math.ctpop", .code = OP_INT_POPULATION},
    {"math.ctlz", .code = OP_INT_LEADING_ZEROS},
    {"math.cttz", .code = OP_INT_TRAILING_ZEROS},
};

static const Rule *findRule(const char *name) {
  for (size_t i = 0; i < COUNT_OF(rules); i++)
    if (!strcmp(rules[i].name, name))
      return &rules[i];
  return NULL;
}

bool importCombiner(MlirOperation op, Operator *out_op) {
  const Rule *rule = op.ptr ? findRule(opName(op)) : NULL;
  if (!rule)
    return false;
  Opcode code = rule->code;
  *out_op = (Operator){.code = code, .isUnsigned = rule->isUnsigned};
  return code == OP_ADD || code == OP_MULTIPLY || (code >= OP_MAXIMUM && code <= OP_MIN_NUMBER) ||
         code == OP_INT_ADD || code == OP_INT_MULTIPLY || code == OP_INT_MAX ||
         code == OP_INT_MIN || (code >= OP_INT_AND && code <= OP_INT_XOR);
}

typedef struct Use {
  Importer *importer;
  Graph *graph;
  MlirOperation op;
  NormElementType element; ///< Of the first result.
  Vertex *a, *b, *c;
} Use;

static bool printsWord(MlirAttribute attribute, const char *word) {
  Text text = {0};
  if (attribute.ptr)
    mlirAttributePrint(attribute, irAppendToText, &text);
  bool found = strstr(textString(&text), word) != NULL;
  textDestroy(&text);
  return found;
}

static bool hasFlag(const Use *use, const char *flag) {
  MlirAttribute flags = opAttribute(use->op, "fastmath");
  return printsWord(flags, flag) || printsWord(flags, "<fast>");
}

// The forms that `afn` and `arcp` allow, or NULL.
static Vertex *applyApproximation(const Use *use, const Rule *rule) {
  Rounding rounding = roundingWithin(use->element, 4);
  rounding.absolute = formatOf(arithmeticComputeType(use->element))->smallestNormal;
  if (rule->code == OP_DIVIDE && (hasFlag(use, "afn") || hasFlag(use, "arcp")))
    return graphApply(use->graph, (Operator){.code = OP_DIVIDE}, rounding, use->a, use->b, NULL);
  if (!hasFlag(use, "afn"))
    return NULL;
  if (rule->code == OP_EXP)
    return arithmeticFastExp(use->graph, use->a);
  if (rule->function == exp2)
    return arithmeticCall(use->graph, exp2, rounding, use->a);
  if (rule->function == sqrt || rule->function == reciprocalRoot)
    return arithmeticFastRoot(use->graph, rule->function, use->a);
  if (rule->function == log || rule->function == log2)
    return arithmeticFastLog(use->graph, rule->function, use->a);
  return NULL;
}

static bool mayBeUnrounded(Vertex *vertex) {
  return vertex && vertexBehindViews(vertex)->rounding.mayFuse;
}

static Rounding roundingOf(const Use *use, const Rule *rule) {
  Rounding rounding = roundingWithin(use->element, rule->ulps);
  if (rule->code == OP_NEGATE && use->element == NORM_F8E8M0FNU) // It has no sign to keep.
    return rounding;
  if (rule->code == OP_SELECT || rule->code == OP_NEGATE || rule->code == OP_ABS ||
      (rule->code >= OP_MAXIMUM && rule->code <= OP_MIN_NUMBER))
    return (Rounding){0};
  bool wide = use->element == arithmeticComputeType(use->element);
  rounding.mayFuse =
      (rule->code == OP_MULTIPLY && wide) ||
      ((rule->code == OP_MULTIPLY || rule->code == OP_COPY) && hasFlag(use, "contract"));
  // A fused sum has too many bits for f64 to hold it exactly on its way to f32.
  if (rule->code <= OP_SUBTRACT && (mayBeUnrounded(use->a) || mayBeUnrounded(use->b)))
    rounding.relative += 0x1p-52;
  return rounding;
}

// In another order a step of a reduction has other operands, so it is not rounded here, and what a
// sum may lose goes by the size of its terms. NULL for any other step.
static Vertex *applyReordered(const Use *use, const Rule *rule) {
  Graph *graph = use->graph;
  const Importer *importer = use->importer;
  if (importer->reordering == 0 || rule->code < OP_ADD || rule->code > OP_DIVIDE ||
      (importer->domain && !graphClassify(graph, use->a)->isRunning && !use->b->isRunning))
    return NULL;
  const Format *format = formatOf(use->element);
  Vertex *operands[] = {use->a, use->b};
  Rounding slack = {.relative = importer->reordering * format->step / 2};
  for (int i = 0; i < 2 && rule->code <= OP_SUBTRACT; i++)
    operands[i] = graphApply(graph, (Operator){.code = OP_COPY}, slack, operands[i], NULL, NULL);
  Rounding rounding = {.relative = format->step * (rule->code == OP_DIVIDE ? 4 : 1),
                       .absolute = format->step * format->smallestNormal};
  return graphApply(graph, (Operator){.code = rule->code}, rounding, operands[0], operands[1],
                    NULL);
}

static Vertex *applyRule(const Use *use, const Rule *rule) {
  vertexDemand(use->a, rule->demands[0]);
  if (use->b)
    vertexDemand(use->b, rule->demands[1]);
  MlirAttribute mode = opAttribute(use->op, "roundingmode");
  if (mode.ptr && mlirIntegerAttrGetValueInt(mode) != 0)
    graphFail(use->graph, "only rounding to nearest even is supported");
  Vertex *approximation = applyReordered(use, rule);
  approximation = approximation ? approximation : applyApproximation(use, rule);
  if (approximation)
    return approximation;
  Operator op = {.code = rule->code,
                 .result = use->element,
                 .isUnsigned = rule->isUnsigned,
                 .function = rule->function};
  return graphApply(use->graph, op, roundingOf(use, rule), use->a, use->b, use->c);
}

static Vertex *compare(const Use *use, int outcomes, bool isUnsigned, Vertex *a, Vertex *b) {
  Operator op = {OP_COMPARE, .result = NORM_I1, .isUnsigned = isUnsigned, .outcomes = outcomes};
  return graphApply(use->graph, op, (Rounding){0}, a, b, NULL);
}

enum { LT = OUTCOME_LESS, EQ = OUTCOME_EQUAL, GT = OUTCOME_GREATER, UN = OUTCOME_UNORDERED };

Operator importComparison(MlirOperation op) {
  // eq ne slt sle sgt sge ult ule ugt uge
  static const int integers[] = {EQ, LT | GT, LT, LT | EQ, GT, GT | EQ, LT, LT | EQ, GT, GT | EQ};
  // false, then oeq ogt oge olt ole one ord, then the same or unordered, with uno last, then true.
  static const int ordered[] = {0, EQ, GT, GT | EQ, LT, LT | EQ, LT | GT, LT | EQ | GT};
  int64_t predicate = opInteger(op, "predicate", 0);
  if (opIs(op, "arith.cmpi"))
    return (Operator){OP_COMPARE, .isUnsigned = predicate >= 6, .outcomes = integers[predicate]};
  int outcomes = predicate < 8    ? ordered[predicate]
                 : predicate < 14 ? ordered[predicate - 7] | UN
                                  : (predicate == 14 ? UN : LT | EQ | GT | UN);
  return (Operator){OP_COMPARE, .outcomes = outcomes};
}

static Vertex *importFloatComparison(const Use *use) {
  return compare(use, importComparison(use->op).outcomes, false, use->a, use->b);
}

static Vertex *withoutIntegerCasts(Vertex *vertex) {
  vertex = vertexBehindViews(vertex);
  while (vertex->kind == VERTEX_APPLY && vertex->op.code == OP_INT_RESIZE)
    vertex = vertexBehindViews(vertex->operands[0]);
  return vertex;
}

// What is compared with an index along a dimension is a label or a length.
static void noticeLabel(Vertex *index, Vertex *other) {
  index = withoutIntegerCasts(index);
  if (index->kind != VERTEX_IOTA)
    return;
  vertexDemand(other, ROLE_LABEL);
  other->labelCount = index->shape.sizes[index->dim];
}

static Vertex *importIntegerComparison(const Use *use) {
  Operator op = importComparison(use->op);
  noticeLabel(use->a, use->b);
  noticeLabel(use->b, use->a);
  return compare(use, op.outcomes, op.isUnsigned, use->a, use->b);
}

static Vertex *compareMagnitude(const Use *use, int outcomes, double limit) {
  Vertex *magnitude =
      arithmeticCast(use->graph, graphExact(use->graph, OP_ABS, use->a, NULL), NORM_F64);
  return compare(use, outcomes, false, magnitude, graphNumber(use->graph, magnitude, limit));
}

static Vertex *importIsNan(const Use *use) {
  return compareMagnitude(use, UN, 0);
}

static Vertex *importIsInf(const Use *use) {
  return compareMagnitude(use, EQ, INFINITY);
}

static Vertex *importIsFinite(const Use *use) {
  return compareMagnitude(use, LT, INFINITY);
}

static Vertex *importIsNormal(const Use *use) {
  Vertex *large = compareMagnitude(use, GT | EQ, formatOf(use->a->element)->smallestNormal);
  return graphExact(use->graph, OP_INT_AND, large, importIsFinite(use));
}

static Vertex *importExtension(const Use *use) {
  return arithmeticCast(use->graph, use->a, use->element);
}

static Vertex *importBitcast(const Use *use) {
  Vertex *vertex = use->a;
  bool toFloat = normElementTypeIsFloat(use->element);
  if (vertex->element == use->element)
    return vertex;
  if (toFloat && normElementTypeIsFloat(vertex->element)) {
    Operator toBits = {OP_BITCAST,
                       .result = formatOf(use->element)->bits == 8 ? NORM_I8 : NORM_I16};
    vertex = graphApply(use->graph, toBits, (Rounding){0}, vertex, NULL, NULL);
  }
  return graphApply(use->graph, (Operator){OP_BITCAST, .result = use->element}, (Rounding){0},
                    vertex, NULL, NULL);
}

static Vertex *importClamp(const Use *use) {
  Vertex *lowered = graphExact(use->graph, OP_MINIMUM, use->a, use->c);
  return graphExact(use->graph, OP_MAXIMUM, lowered, use->b);
}

// A 16-bit result may be rounded to f32 first.
static Vertex *importFma(const Use *use) {
  Rounding unrounded = {.mayFuse = use->element == NORM_F64};
  Vertex *product =
      graphApply(use->graph, (Operator){.code = OP_MULTIPLY}, unrounded, use->a, use->b, NULL);
  bool wide = use->element == arithmeticComputeType(use->element);
  Rounding rounding = {.relative = wide ? 0x1p-52 : 0x1p-24, .rounds = true};
  return graphApply(use->graph, (Operator){.code = OP_ADD}, rounding, product, use->c, NULL);
}

static Vertex *importPower(const Use *use) {
  const Vertex *exponent = vertexBehindViews(use->b);
  bool whole = !normElementTypeIsFloat(exponent->element) ||
               (exponent->kind == VERTEX_SPLAT && exponent->value.low.real >= 1 &&
                exponent->value.low.real == trunc(exponent->value.low.real));
  vertexDemand(use->a, whole ? ROLE_DATA : ROLE_UNDER_ROOT);
  vertexDemand(use->b, ROLE_SMALL);
  return arithmeticApply(use->graph, OP_POWER, use->element == NORM_F64 ? 32 : 8, use->a,
                         arithmeticCast(use->graph, use->b, NORM_F64));
}

static Vertex *withSecondResult(const Use *use, Vertex *first, Vertex *second) {
  importBind(use->importer, mlirOperationGetResult(use->op, 1), second);
  return first;
}

static Vertex *importSinCos(const Use *use) {
  Vertex *sine = applyRule(use, findRule("math.sin"));
  return withSecondResult(use, sine, applyRule(use, findRule("math.cos")));
}

static Vertex *importAddWithCarry(const Use *use) {
  Vertex *sum = graphExact(use->graph, OP_INT_ADD, use->a, use->b);
  return withSecondResult(use, sum, compare(use, LT, true, sum, use->a));
}

static Vertex *importWideProduct(const Use *use) {
  Operator op = {OP_INT_MULTIPLY_HIGH, .isUnsigned = opIs(use->op, "arith.mului_extended")};
  Vertex *high = graphApply(use->graph, op, (Rounding){0}, use->a, use->b, NULL);
  return withSecondResult(use, graphExact(use->graph, OP_INT_MULTIPLY, use->a, use->b), high);
}

static Vertex *importConvert(const Use *use) {
  return arithmeticSaturate(use->graph, use->a, use->element);
}

static const struct {
  const char *name;
  Vertex *(*import)(const Use *use);
} composites[] = {
    {"arith.cmpf", importFloatComparison},
    {"arith.cmpi", importIntegerComparison},
    {"arith.extf", importExtension},
    {"arith.bitcast", importBitcast},
    {"tensor.bitcast", importBitcast},
    {"arith.addui_extended", importAddWithCarry},
    {"arith.mulsi_extended", importWideProduct},
    {"arith.mului_extended", importWideProduct},
    {"math.isnan", importIsNan},
    {"math.isinf", importIsInf},
    {"math.isfinite", importIsFinite},
    {"math.isnormal", importIsNormal},
    {"math.clampf", importClamp},
    {"math.fma", importFma},
    {"math.powf", importPower},
    {"math.fpowi", importPower},
    {"math.sincos", importSinCos},
    {"norm.convert", importConvert},
};

// Scalars meet tensors in a select's condition, and everywhere in a linalg body.
static Use readUse(Importer *importer, MlirOperation op) {
  Vertex *operands[3] = {NULL, NULL, NULL};
  intptr_t count = mlirOperationGetNumOperands(op);
  Shape shape = {0};
  for (intptr_t i = 0; i < count && i < 3; i++) {
    operands[i] = importOperand(importer, op, i);
    shape = operands[i]->shape.rank > shape.rank ? operands[i]->shape : shape;
  }
  for (int i = 0; i < 3; i++)
    if (operands[i] && operands[i]->shape.rank == 0)
      operands[i] = graphBroadcast(importer->graph, operands[i], &shape, NULL);
  NormElementType element = importElement(mlirOperationGetResult(op, 0));
  if (element == NORM_ELEMENT_INVALID)
    graphFail(importer->graph, "its element type is not supported");
  return (Use){importer, importer->graph, op, element, operands[0], operands[1], operands[2]};
}

bool importElementwise(Importer *importer, MlirOperation op) {
  const Rule *rule = findRule(opName(op));
  size_t composite = 0;
  while (composite < COUNT_OF(composites) && !opIs(op, composites[composite].name))
    composite++;
  if (!rule && composite == COUNT_OF(composites))
    return false;
  Use use = readUse(importer, op);
  importBind(importer, mlirOperationGetResult(op, 0),
             rule ? applyRule(&use, rule) : composites[composite].import(&use));
  return true;
}
