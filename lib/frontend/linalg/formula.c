#include "lib/frontend/linalg/formula.h"

#include "dialect/host_shims.h"
#include "lib/ir/arith_ops.h"
#include "lib/ir/row_ops.h"
#include "lib/support/map.h"

#include <math.h>
#include <mlir-c/AffineMap.h>

enum { MAX_FORMULA_DEPTH = 2048 };

// Numbers

int64_t numberWrap(int64_t value, int bits) {
  return (int64_t)((uint64_t)value << (64 - bits)) >> (64 - bits);
}

bool numberEqual(Number a, Number b) {
  return a.integer == b.integer && (a.real == b.real || (isnan(a.real) && isnan(b.real)));
}

MlirAttribute numberAttribute(Builder *b, Number number, MlirType type) {
  return mlirTypeIsAFloat(type) ? mlirFloatAttrDoubleGet(b->context, type, number.real)
                                : mlirIntegerAttrGet(type, number.integer);
}

static MlirValue spreadLike(Builder *b, MlirValue scalar, MlirValue like) {
  return valueIsTensor(like) ? buildBroadcastLike(b, scalar, 0, like) : scalar;
}

MlirValue buildNumberLike(Builder *b, Number number, MlirValue like) {
  MlirType type = valueElementType(like);
  return spreadLike(b, buildConstant(b, type, numberAttribute(b, number, type)), like);
}

int comparisonRelations(bool ofIntegers, int predicate) {
  enum { L = IF_LESS, E = IF_EQUAL, G = IF_GREATER, U = IF_UNORDERED };
  static const int integers[] = {E, L | G, L, L | E, G, G | E, L, L | E, G, G | E};
  static const int floats[] = {0,         E,         G,     G | E,        L,         L | E,
                               L | G,     L | E | G, U | E, U | G,        U | G | E, U | L,
                               U | L | E, U | L | G, U,     U | L | E | G};
  return (ofIntegers ? integers : floats)[predicate];
}

// Reading

typedef struct Reader {
  Arena *arena;
  Formula *formula;
  Map positions; // From each value that was read to the position of its step.
} Reader;

static bool onlyRepeats(MlirOperation op) {
  static const char *const names[] = {"norm.broadcast",        "norm.transpose", "tensor.cast",
                                      "tensor.collapse_shape", "tensor.extract", "tensor.splat",
                                      "tensor.expand_shape"};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (opIs(op, names[i]))
      return true;
  return opIs(op, "tensor.from_elements") && mlirOperationGetNumOperands(op) == 1;
}

// Whether each iteration of a structured op writes one element of this result, and each is written.
static bool isWrittenOnce(MlirOperation op, intptr_t result) {
  intptr_t operand = mlirOperationGetNumOperands(op) - mlirOperationGetNumResults(op) + result;
  MlirAttribute map = mlirArrayAttrGetElement(shimLinalgIndexingMaps(op), operand);
  return mlirAffineMapIsPermutation(mlirAffineMapAttrGetValue(map));
}

// The value that holds the same elements as `value`, or a null one.
static MlirValue seenThrough(MlirValue value) {
  MlirOperation op = valueDefinition(value);
  if (onlyRepeats(op))
    return mlirOperationGetOperand(op, 0);
  bool isResult = op.ptr;
  op = isResult ? op : mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
  if (!shimLinalgIndexingMaps(op).ptr)
    return noValue;
  if (isResult) {
    intptr_t result = mlirOpResultGetResultNumber(value);
    MlirOperation yield = mlirBlockGetTerminator(opBlock(op, 0));
    return isWrittenOnce(op, result) ? mlirOperationGetOperand(yield, result) : noValue;
  }
  intptr_t operand = mlirBlockArgumentGetArgNumber(value);
  intptr_t result = operand - mlirOperationGetNumOperands(op) + mlirOperationGetNumResults(op);
  return result < 0 || isWrittenOnce(op, result) ? mlirOperationGetOperand(op, operand) : noValue;
}

static MlirAttribute constantOf(MlirOperation op) {
  int64_t dim = 0;
  if (opIs(op, "tensor.dim") && opHasRowTypes(op) &&
      matchInt(mlirOperationGetOperand(op, 1), &dim)) {
    TensorShape shape = tensorShapeOf(mlirOperationGetOperand(op, 0));
    bool isStatic = dim >= 0 && dim < shape.rank && shape.sizes[dim] != DYNAMIC_SIZE;
    return isStatic ? mlirIntegerAttrGet(valueElementType(opResult(op)), shape.sizes[dim])
                    : noAttribute;
  }
  if (!opIs(op, "arith.constant"))
    return noAttribute;
  MlirAttribute constant = opAttribute(op, "value");
  if (mlirAttributeIsADenseElements(constant) && mlirDenseElementsAttrIsSplat(constant))
    constant = mlirDenseElementsAttrGetSplatValue(constant);
  return mlirAttributeIsAFloat(constant) || mlirAttributeIsAInteger(constant) ? constant
                                                                              : noAttribute;
}

static FormulaStep stepOfType(MlirValue value) {
  MlirType type = value.ptr ? valueElementType(value) : noType;
  return (FormulaStep){.type = type, .bits = value.ptr ? typeBits(type) : 0};
}

static size_t addStep(Reader *r, MlirValue value, FormulaStep step) {
  size_t *position = ARENA_NEW(r->arena, size_t, 1);
  *position = r->formula->steps.count;
  ARRAY_PUSH(r->arena, r->formula->steps, step);
  if (value.ptr)
    mapSet(r->arena, &r->positions, value.ptr, position);
  return *position;
}

static bool readValue(Reader *r, MlirValue value, int depth, size_t *out_position) {
  const size_t *known = mapGet(&r->positions, value.ptr);
  if (known) {
    *out_position = *known;
    return true;
  }
  FormulaStep step = stepOfType(value);
  if (depth > MAX_FORMULA_DEPTH || !step.bits || step.bits > 64 ||
      (mlirTypeIsAInteger(step.type) && !mlirIntegerTypeIsSignless(step.type)))
    return false;
  MlirValue same = seenThrough(value);
  if (same.ptr)
    return mlirTypeEqual(valueElementType(same), step.type) &&
           readValue(r, same, depth + 1, out_position);
  step.source = valueDefinition(value);
  step.constant = constantOf(step.source);
  if (step.constant.ptr) {
    step.value = mlirTypeIsAFloat(step.type)
                     ? (Number){.real = mlirFloatAttrGetValueDouble(step.constant)}
                     : (Number){.integer = mlirIntegerAttrGetValueInt(step.constant)};
  } else if (!step.source.ptr || mlirOperationGetNumResults(step.source) != 1 ||
             !(step.op = elementOpNamed(opName(step.source)))) {
    return false;
  }
  if (step.op == OP_CMPI || step.op == OP_CMPF)
    step.predicate = (int)opInteger(step.source, "predicate", 0);
  for (int i = 0; step.op && i < elementOpInfo(step.op)->arity; i++)
    if (!readValue(r, mlirOperationGetOperand(step.source, i), depth + 1, &step.inputs[i]))
      return false;
  *out_position = addStep(r, value, step);
  return true;
}

Formula *formulaCreate(Arena *arena, ValueList inputs, ValueList outputs) {
  Reader r = {.arena = arena, .formula = ARENA_NEW(arena, Formula, 1)};
  r.formula->inputCount = inputs.count;
  for (size_t i = 0; i < inputs.count; i++) {
    FormulaStep input = stepOfType(inputs.items[i]);
    if (input.bits > 64)
      return NULL;
    addStep(&r, inputs.items[i], input);
  }
  for (size_t i = 0; i < outputs.count; i++) {
    size_t position = 0;
    if (!readValue(&r, outputs.items[i], 0, &position))
      return NULL;
    ARRAY_PUSH(arena, r.formula->outputs, position);
  }
  return r.formula;
}

// Evaluating

static bool evaluateFloat(ElementOp op, double x, double y, double z, double *out) {
  static double (*const unary[OP_COUNT])(double) = {
      [OP_ABSF] = fabs, [OP_CEIL] = ceil, [OP_FLOOR] = floor, [OP_SQRT] = sqrt,
      [OP_CBRT] = cbrt, [OP_EXP] = exp,   [OP_EXP2] = exp2,   [OP_EXPM1] = expm1,
      [OP_LOG] = log,   [OP_LOG2] = log2, [OP_LOG10] = log10, [OP_LOG1P] = log1p};
  static double (*const binary[OP_COUNT])(double, double) = {
      [OP_MAXNUMF] = fmax, [OP_MINNUMF] = fmin, [OP_POWF] = pow, [OP_COPYSIGN] = copysign};
  // clang-format off
  switch (op) {
  case OP_ADDF:     *out = x + y; return true;
  case OP_SUBF:     *out = x - y; return true;
  case OP_MULF:     *out = x * y; return true;
  case OP_DIVF:     *out = x / y; return true;
  case OP_FMA:      *out = x * y + z; return true;
  case OP_NEGF:     *out = -x; return true;
  case OP_RSQRT:    *out = 1 / sqrt(x); return true;
  case OP_MAXIMUMF: *out = isnan(x) || x > y ? x : y; return true;
  case OP_MINIMUMF: *out = isnan(x) || x < y ? x : y; return true;
  case OP_EXTF:
  case OP_TRUNCF:   *out = x; return true;
  default:          break;
  }
  // clang-format on
  if (unary[op] || binary[op])
    *out = unary[op] ? unary[op](x) : binary[op](x, y);
  return unary[op] || binary[op];
}

static uint64_t unsignedOf(const FormulaStep *step) {
  return step->bits ? (uint64_t)step->value.integer & (UINT64_MAX >> (64 - step->bits)) : 0;
}

static bool divide(ElementOp op, const FormulaStep *left, const FormulaStep *right, uint64_t *out) {
  int64_t x = left->value.integer, y = right->value.integer;
  uint64_t u = unsignedOf(left), v = unsignedOf(right);
  if (!y || (x == INT64_MIN && y == -1))
    return false;
  // clang-format off
  switch (op) {
  case OP_DIVSI:      *out = (uint64_t)(x / y); return true;
  case OP_REMSI:      *out = (uint64_t)(x % y); return true;
  case OP_FLOORDIVSI: *out = (uint64_t)(x / y - (x % y && (x < 0) != (y < 0))); return true;
  case OP_CEILDIVSI:  *out = (uint64_t)(x / y + (x % y && (x < 0) == (y < 0))); return true;
  case OP_DIVUI:      *out = u / v; return true;
  case OP_REMUI:      *out = u % v; return true;
  case OP_CEILDIVUI:  *out = u / v + (u % v != 0); return true;
  default:            return false;
  }
  // clang-format on
}

static bool compare(const FormulaStep *step, const FormulaStep *left, const FormulaStep *right) {
  Number x = left->value, y = right->value;
  bool isLess = step->op == OP_CMPF          ? x.real < y.real
                : step->predicate >= INT_ULT ? unsignedOf(left) < unsignedOf(right)
                                             : x.integer < y.integer;
  int relation = isunordered(x.real, y.real) ? IF_UNORDERED
                 : numberEqual(x, y)         ? IF_EQUAL
                 : isLess                    ? IF_LESS
                                             : IF_GREATER;
  return comparisonRelations(step->op == OP_CMPI, step->predicate) & relation;
}

static bool evaluateInteger(const FormulaStep *step, const FormulaStep *left,
                            const FormulaStep *right, uint64_t *out) {
  int64_t x = left->value.integer, y = right->value.integer;
  uint64_t u = unsignedOf(left), v = unsignedOf(right);
  // clang-format off
  switch (step->op) {
  case OP_ADDI:         *out = u + v; return true;
  case OP_SUBI:         *out = u - v; return true;
  case OP_MULI:         *out = u * v; return true;
  case OP_ANDI:         *out = u & v; return true;
  case OP_ORI:          *out = u | v; return true;
  case OP_XORI:         *out = u ^ v; return true;
  case OP_MAXSI:        *out = x > y ? u : v; return true;
  case OP_MINSI:        *out = x < y ? u : v; return true;
  case OP_MAXUI:        *out = u > v ? u : v; return true;
  case OP_MINUI:        *out = u < v ? u : v; return true;
  case OP_ABSI:         *out = x < 0 ? -u : u; return true;
  case OP_SHLI:         *out = u << (v & 63); return v < (uint64_t)step->bits;
  case OP_SHRUI:        *out = u >> (v & 63); return v < (uint64_t)step->bits;
  case OP_SHRSI:        *out = (uint64_t)(x >> (v & 63)); return v < (uint64_t)step->bits;
  case OP_EXTSI:
  case OP_TRUNCI:
  case OP_INDEX_CAST:   *out = (uint64_t)x; return true;
  case OP_EXTUI:
  case OP_INDEX_CASTUI: *out = u; return true;
  case OP_CMPI:
  case OP_CMPF:         *out = compare(step, left, right); return true;
  case OP_ISNAN:        *out = isnan(left->value.real) != 0; return true;
  case OP_ISINF:        *out = isinf(left->value.real) != 0; return true;
  case OP_ISFINITE:     *out = isfinite(left->value.real) != 0; return true;
  default:              return divide(step->op, left, right, out);
  }
  // clang-format on
}

static bool evaluateStep(const FormulaStep *steps, FormulaStep *step) {
  const FormulaStep *x = &steps[step->inputs[0]];
  const FormulaStep *y = &steps[step->inputs[1]];
  const FormulaStep *z = &steps[step->inputs[2]];
  uint64_t bits = 0;
  if (step->op == OP_SELECT)
    step->value = x->value.integer ? y->value : z->value;
  else if (step->op == OP_SITOFP || step->op == OP_UITOFP)
    step->value.real = step->op == OP_SITOFP ? (double)x->value.integer : (double)unsignedOf(x);
  else if (mlirTypeIsAFloat(step->type))
    return evaluateFloat(step->op, x->value.real, y->value.real, z->value.real, &step->value.real);
  else if (evaluateInteger(step, x, y, &bits))
    step->value.integer = numberWrap((int64_t)bits, step->bits);
  else
    return false;
  return true;
}

bool formulaEvaluate(Formula *formula, const Number *inputs, Number *out) {
  FormulaStep *steps = formula->steps.items;
  for (size_t i = 0; i < formula->inputCount; i++)
    steps[i].value = inputs[i];
  for (size_t i = formula->inputCount; i < formula->steps.count; i++)
    if (steps[i].op && !evaluateStep(steps, &steps[i]))
      return false;
  for (size_t i = 0; i < formula->outputs.count; i++)
    out[i] = steps[formula->outputs.items[i]].value;
  return true;
}

bool formulaFindConstant(Arena *arena, MlirValue value, Number *out_number) {
  Formula *formula = formulaCreate(arena, noValues, VALUES(value));
  // An op on floats would not round as the program's does.
  for (size_t i = 0; formula && formula->steps.count > 1 && i < formula->steps.count; i++)
    if (mlirTypeIsAFloat(formula->steps.items[i].type))
      return false;
  return formula && formulaEvaluate(formula, out_number, out_number);
}

// Building

static MlirValue buildStep(Builder *b, const FormulaStep *step, const MlirValue *built) {
  MlirType element = mlirTypeIsAIndex(step->type) ? b->i64 : step->type;
  MlirValue first = built[step->inputs[0]];
  if (!step->op)
    return spreadLike(b, buildConstant(b, element, numberAttribute(b, step->value, element)),
                      built[0]);
  if (step->op == OP_INDEX_CASTUI && step->bits > typeBits(valueElementType(first)))
    return buildCast(b, "arith.extui", first, element);
  if (elementOpHas(step->op, OP_CASTS_INDEX))
    return buildIntCast(b, first, element);
  MlirOperation copy = mlirOperationClone(step->source);
  mlirBlockInsertOwnedOperationBefore(b->at.block, b->at.before, copy);
  for (int i = 0; i < elementOpInfo(step->op)->arity; i++)
    mlirOperationSetOperand(copy, i, built[step->inputs[i]]);
  mlirValueSetType(opResult(copy), typeWithElement(mlirValueGetType(first), element));
  return opResult(copy);
}

void formulaBuild(Arena *arena, Builder *b, const Formula *formula, const MlirValue *inputs,
                  MlirValue *out) {
  MlirValue *built = ARENA_NEW(arena, MlirValue, formula->steps.count);
  for (size_t i = 0; i < formula->steps.count; i++)
    built[i] = i < formula->inputCount ? inputs[i] : buildStep(b, &formula->steps.items[i], built);
  for (size_t i = 0; i < formula->outputs.count; i++)
    out[i] = built[formula->outputs.items[i]];
}
