// Elementwise ops, by the derivatives in lib/ir/ops.def. A formula is evaluated as it is read. Its
// products stay terms, and its sums and functions become ops.
#include "lib/frontend/autodiff/reverse.h"

#include "lib/ir/ops.h"
#include "lib/support/invariant.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { MOST_ARGUMENTS = 3, MOST_WHOLE_POWER = 4, MOST_OPS_SEARCHED = 32 };

typedef struct Formula {
  Reverse *r;
  Algebra *a;
  Builder *b;
  MlirOperation op;
  MlirValue result;
  const char *at;
} Formula;

static MlirValue built(const Formula *f, Term term) {
  return termBuild(f->a, term, f->result);
}

static MlirValue operand(const Formula *f, intptr_t position) {
  return mlirOperationGetOperand(f->op, position);
}

static Term compare(const Formula *f, FloatPredicate predicate, Term x, Term y) {
  MlirValue left = built(f, x), right = built(f, y);
  return termOfValue(f->a, buildCompareFloat(f->b, predicate, left, right));
}

static Term either(const Formula *f, Term x, Term y) {
  return termOfValue(f->a, buildBinary(f->b, "arith.ori", x.factors[0].value, y.factors[0].value));
}

static Term choose(const Formula *f, Term condition, Term held, Term failed) {
  MlirValue x = built(f, held), y = built(f, failed);
  return termOfValue(f->a, buildSelect(f->b, condition.factors[0].value, x, y));
}

// The functions that are not ops

// A bound that is one number, as in a relu or a clamp.
static bool isFixedBound(const Formula *f, Term term) {
  for (size_t i = 0; i < term.count; i++)
    if (term.factors[i].dims || isActive(f->r, term.factors[i].value))
      return false;
  return true;
}

// Equal tensors share a gradient, and a value that is at a fixed bound has none.
static Term winsIf(const Formula *f, const Term *x, bool winsNan) {
  if (isFixedBound(f, x[0]) || isFixedBound(f, x[1]))
    return compare(f, winsNan ? FLOAT_UGT : FLOAT_OGT, x[0], x[1]);
  return compare(f, winsNan ? FLOAT_UGE : FLOAT_OGE, x[0], x[1]);
}

static Term withTies(const Formula *f, Term wins, const Term *x) {
  if (isFixedBound(f, x[0]) || isFixedBound(f, x[1]))
    return wins;
  Term isTie = compare(f, FLOAT_OEQ, x[0], x[1]);
  return termTimes(f->a, wins, choose(f, isTie, termNumber(0.5), termNumber(1)));
}

static Term above(const Formula *f, const Term *x) {
  return withTies(f, winsIf(f, x, true), x);
}

// The same, where a NaN in the third argument is skipped.
static Term beats(const Formula *f, const Term *x) {
  Term wins = winsIf(f, x, false);
  if (x[2].count)
    wins = either(f, wins, compare(f, FLOAT_UNO, x[2], x[2]));
  return withTies(f, wins, x);
}

static Term sign(const Formula *f, const Term *x) {
  Term isZero = compare(f, FLOAT_OEQ, x[0], termNumber(0));
  MlirValue one = built(f, termNumber(1));
  MlirValue unit = buildBinary(f->b, "math.copysign", one, built(f, x[0]));
  return termTimes(f->a, termPower(f->a, isZero, -1), termOfValue(f->a, unit));
}

static Term nonzero(const Formula *f, const Term *x) {
  return x[0].count ? compare(f, FLOAT_UNE, x[0], termNumber(0)) : termNumber(1);
}

// Where a power has a gradient along its exponent.
static Term regular(const Formula *f, const Term *x) {
  Term hasBase = compare(f, FLOAT_UNE, x[0], termNumber(0));
  return either(f, hasBase, compare(f, FLOAT_ULT, x[1], termNumber(0)));
}

static Term applyOp(const Formula *f, const char *name, const Term *x, size_t count) {
  MlirValue values[MOST_ARGUMENTS] = {0};
  for (size_t i = 0; i < count; i++)
    values[i] = built(f, x[i]);
  return termOfValue(f->a,
                     buildValue(f->b, name, mlirValueGetType(values[0]), (ValueList){values, count},
                                ATTRIBUTES({"fastmath", opAttribute(f->op, "fastmath")})));
}

static Term power(const Formula *f, const Term *x) {
  double exponent = x[1].coefficient;
  if (!x[1].count && exponent == trunc(exponent) && fabs(exponent) <= MOST_WHOLE_POWER)
    return termPower(f->a, x[0], (int)exponent);
  return applyOp(f, "math.powf", x, 2);
}

static Term when(const Formula *f, const Term *x) {
  (void)f;
  return x[0];
}

static Term unless(const Formula *f, const Term *x) {
  return termPower(f->a, x[0], -1);
}

static const struct {
  const char *name;
  Term (*apply)(const Formula *f, const Term *arguments);
} functions[] = {{"above", above},     {"beats", beats}, {"nonzero", nonzero}, {"power", power},
                 {"regular", regular}, {"sign", sign},   {"unless", unless},   {"when", when}};

static const struct {
  const char *name;
  double value;
} constants[] = {{"ln2", M_LN2}, {"ln10", M_LN10}, {"rootpi", 2 / M_2_SQRTPI}};

// Reading

static bool take(Formula *f, char wanted) {
  while (*f->at == ' ')
    f->at++;
  bool isNext = *f->at == wanted;
  f->at += isNext;
  return isNext;
}

static Term readSum(Formula *f);

static Term readOperand(const Formula *f, intptr_t position) {
  MlirValue value = operand(f, position);
  int64_t whole = 0;
  // A comparison must see the very value that the op saw, so only a product's are taken apart.
  bool multiplies = opIs(f->op, "arith.mulf") || opIs(f->op, "math.fma");
  if (valueIsFloat(value))
    return multiplies ? termOfParts(f->a, value) : termOfValue(f->a, value);
  Term integer = termOfValue(f->a, value);
  if (factorIsCondition(integer.factors[0]))
    return integer;
  if (matchInt(integer.factors[0].value, &whole))
    return termNumber((double)whole);
  MlirType compute = sumComputeType(f->a, (Sum){0}, f->result);
  return termOfValue(f->a, buildCast(f->b, "arith.sitofp", value, compute));
}

static Term unroundedResult(const Formula *f) {
  if (typeBits(valueElementType(f->result)) >= 32)
    return termOfValue(f->a, f->result);
  Term operands[MOST_ARGUMENTS];
  intptr_t count = mlirOperationGetNumOperands(f->op);
  for (intptr_t i = 0; i < count; i++)
    operands[i] = termOfValue(f->a, operand(f, i));
  return applyOp(f, opName(f->op), operands, (size_t)count);
}

static Term readCall(Formula *f, const char *name) {
  Term arguments[MOST_ARGUMENTS];
  size_t count = 0;
  do
    arguments[count++] = readSum(f);
  while (count < MOST_ARGUMENTS && take(f, ','));
  take(f, ')');
  for (size_t i = 0; i < COUNT_OF(functions); i++)
    if (!strcmp(name, functions[i].name))
      return functions[i].apply(f, arguments);
  const char *full = arenaFormat(f->a->arena, "math.%s", name);
  full = elementOpNamed(full) ? full : arenaFormat(f->a->arena, "arith.%s", name);
  INVARIANT(elementOpNamed(full));
  return applyOp(f, full, arguments, count);
}

// Not strtod, which follows the host program's locale.
static Term readNumber(Formula *f) {
  double digits = 0, divisor = 1;
  for (bool isFraction = false; isdigit((unsigned char)*f->at) || *f->at == '.'; f->at++) {
    divisor *= isFraction ? 10 : 1;
    isFraction |= *f->at == '.';
    digits = *f->at == '.' ? digits : 10 * digits + (*f->at - '0');
  }
  return termNumber(digits / divisor);
}

static Term readPrimary(Formula *f) {
  if (take(f, '-'))
    return termTimes(f->a, termNumber(-1), readPrimary(f));
  if (take(f, '(')) {
    Term inner = readSum(f);
    take(f, ')');
    return inner;
  }
  if (isdigit((unsigned char)*f->at))
    return readNumber(f);
  const char *start = f->at;
  while (isalnum((unsigned char)*f->at))
    f->at++;
  const char *name = arenaCopyString(f->a->arena, start, (size_t)(f->at - start));
  if (take(f, '('))
    return readCall(f, name);
  for (size_t i = 0; i < COUNT_OF(constants); i++)
    if (!strcmp(name, constants[i].name))
      return termNumber(constants[i].value);
  if (*name == 'y' || *name == 'z')
    return *name == 'y' ? termOfValue(f->a, f->result) : unroundedResult(f);
  return readOperand(f, *name - 'a');
}

static Term reciprocal(const Formula *f, Term term) {
  if (term.coefficient == 0) {
    MlirValue zero = buildFloat(f->b, f->b->f32, 0);
    term = termOfFactor(f->a, (Factor){.value = zero, .power = 1});
  }
  return termReciprocal(f->a, term, opFastMath(f->op) & FAST_MATH_AFN);
}

static Term readProduct(Formula *f) {
  Term product = readPrimary(f);
  for (bool divides = false; (divides = take(f, '/')) || take(f, '*');) {
    Term next = readPrimary(f);
    product = termTimes(f->a, product, divides ? reciprocal(f, next) : next);
  }
  return product;
}

static Term readSum(Formula *f) {
  Term first = readProduct(f);
  Sum sum = sumOfTerm(f->a, first);
  for (bool subtracts = false; (subtracts = take(f, '-')) || take(f, '+');)
    sumAdd(f->a, &sum, termTimes(f->a, termNumber(subtracts ? -1 : 1), readProduct(f)));
  if (sum.count > 1)
    return termOfValue(f->a, sumBuild(f->a, sum, f->result));
  return sum.count ? sum.items[0] : termNumber(0);
}

// Conditions that need not wait

// Whether no derivative below `value` can be infinite while the values are finite, as far back as
// its shape goes.
static bool isTame(const Reverse *r, MlirValue value, int *budget) {
  static const char *const tame[] = {"arith.addf", "arith.subf", "arith.mulf",  "arith.negf",
                                     "math.fma",   "arith.extf", "arith.truncf"};
  MlirOperation op = valueDefinition(value);
  if (!op.ptr || !isActive(r, value) || opIsNorm(op))
    return true;
  Term bare = termOfValue(r->a, value);
  if (bare.count && !mlirValueEqual(bare.factors[0].value, value))
    return bare.factors[0].dims != valueLongDims(value) || isTame(r, bare.factors[0].value, budget);
  size_t i = 0;
  while (i < COUNT_OF(tame) && !opIs(op, tame[i]))
    i++;
  bool isFinite = i < COUNT_OF(tame) && --*budget > 0;
  for (intptr_t j = 0; isFinite && j < mlirOperationGetNumOperands(op); j++)
    isFinite = isTame(r, mlirOperationGetOperand(op, j), budget);
  return isFinite;
}

// A relu, however it is spelled. Its condition is applied at once, since one that waits is applied
// again in each sum.
static bool isRectifier(const Formula *f, MlirValue input) {
  if (opIs(f->op, "arith.select")) {
    MlirOperation comparison = valueDefinition(operand(f, 0));
    int64_t predicate = opIs(comparison, "arith.cmpf") ? opInteger(comparison, "predicate", 0) : 0;
    if (predicate < FLOAT_OGT || predicate > FLOAT_OLE ||
        !mlirValueEqual(mlirOperationGetOperand(comparison, 0), input) ||
        termOfValue(f->a, mlirOperationGetOperand(comparison, 1)).count)
      return false;
  }
  return valueRank(input) > 1 && isTame(f->r, input, &(int){MOST_OPS_SEARCHED});
}

static bool hasCondition(Term term) {
  for (size_t i = 0; i < term.count; i++)
    if (factorIsCondition(term.factors[i]))
      return true;
  return false;
}

// The rule

static const char *formulaFor(const char *derivative, intptr_t result, intptr_t position) {
  for (intptr_t i = 0; i < result + position; i++) {
    derivative = strchr(derivative, i < result ? '|' : ';');
    INVARIANT(derivative);
    derivative++;
  }
  return derivative;
}

static void deriveResult(Formula *f, intptr_t result) {
  Sum gradient = gradientSum(f->r, f->result);
  const char *derivative = elementOpInfo(elementOpNamed(opName(f->op)))->derivative;
  // A rounding that a decomposition has marked passes the gradient to its first operand.
  bool isStraight = opHasAttribute(f->op, "norm.straight_through");
  for (intptr_t i = 0; gradient.count && i < mlirOperationGetNumOperands(f->op); i++) {
    if (!isActive(f->r, operand(f, i)) || (isStraight && i > 0))
      continue;
    f->at = formulaFor(derivative, result, i);
    Term partial = isStraight ? termNumber(1) : readSum(f);
    Sum share = sumTimes(f->a, gradient, partial);
    if (hasCondition(partial) && share.count && isRectifier(f, operand(f, i)))
      gradientAddValue(f->r, operand(f, i), sumBuild(f->a, share, f->result), (Sum){0});
    else
      gradientAdd(f->r, operand(f, i), share);
  }
}

void deriveElementwise(Reverse *r, MlirOperation op) {
  // A cast hands on the slices as they are, so that each can be rounded by itself.
  if (opIs(op, "arith.extf") || opIs(op, "arith.truncf")) {
    gradientAddAll(r, mlirOperationGetOperand(op, 0), gradientOf(r, opResult(op)));
    return;
  }
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    deriveResult(&(Formula){r, r->a, r->b, op, mlirOperationGetResult(op, i), NULL}, i);
}
