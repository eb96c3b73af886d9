// From a sum of terms to ops. Conditions come outermost, and then the factors that terms share:
//
//   [kept] * dy * y - [kept] * y * s     becomes     select(kept, (dy - s) * y, 0)
//
// Every op has the whole shape. The row graph has no broadcasts, so it computes a product of values
// that are the same along a row once for that row.
#include "lib/frontend/autodiff/terms.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_TERMS = 8, MOST_FACTORS = 12, MOST_POWER = 6 };
static const double LARGEST_COEFFICIENT = 0x1p40;

typedef struct Evaluation {
  Algebra *a;
  Builder *b;
  MlirValue like;
  MlirType compute;
  MlirAttribute contract;
} Evaluation;

MlirValue buildSpread(Builder *b, MlirValue value, DimMask dims, MlirValue like) {
  if (!valueIsTensor(like) && !valueIsTensor(value))
    return value;
  MlirType type = typeWithElement(mlirValueGetType(like), valueElementType(value));
  if (mlirTypeEqual(type, mlirValueGetType(value)) && dims == valueLongDims(like))
    return value;
  if (valueIsTensor(value))
    value = buildDropUnitDims(b, value, valueDims(value) & ~valueLongDims(value));
  return valueIsTensor(like) ? buildBroadcastLike(b, value, dims, like)
                             : buildTensorElement(b, value);
}

MlirValue buildNumberAs(Builder *b, double number, MlirType element, MlirValue like) {
  MlirValue scalar = mlirTypeIsAFloat(element) ? buildFloat(b, element, number)
                                               : buildInt(b, element, (int64_t)number);
  return buildSpread(b, scalar, 0, like);
}

static MlirValue number(const Evaluation *e, double value) {
  return buildNumberAs(e->b, value, e->compute, e->like);
}

static MlirValue fused(const Evaluation *e, const char *name, MlirValue x, MlirValue y) {
  return buildValue(e->b, name, mlirValueGetType(x), VALUES(x, y),
                    ATTRIBUTES({"fastmath", e->contract}));
}

// A null value is 1.
static MlirValue times(const Evaluation *e, MlirValue x, MlirValue y) {
  return x.ptr && y.ptr ? fused(e, "arith.mulf", x, y) : x.ptr ? x : y;
}

static MlirValue behindCasts(MlirValue value) {
  MlirOperation op = valueDefinition(value);
  bool casts = opIs(op, "arith.extf") || opIs(op, "arith.truncf");
  return casts ? behindCasts(mlirOperationGetOperand(op, 0)) : value;
}

static void noteDivisor(Algebra *a, MlirValue divisor) {
  MlirOperation op = valueDefinition(behindCasts(divisor));
  for (int side = 0; side < 2 && opIs(op, "arith.addf"); side++)
    mapSet(a->arena, &a->divided, behindCasts(mlirOperationGetOperand(op, side)).ptr, a);
}

// The factor's value, or its reciprocal if the power is negative.
static MlirValue baseOf(const Evaluation *e, Factor factor) {
  MlirValue value = buildFloatCast(e->b, factor.value, e->compute);
  if (factor.power < 0) {
    noteDivisor(e->a, factor.value);
    value = buildBinary(e->b, "arith.divf", buildNumberAs(e->b, 1, e->compute, value), value);
    if (factor.approximates && !mlirTypeIsAF64(e->compute))
      withFastMath(e->b, value, "afn");
  }
  return buildSpread(e->b, value, factor.dims, e->like);
}

static MlirValue timesPower(const Evaluation *e, MlirValue x, Factor factor) {
  MlirValue base = baseOf(e, factor);
  for (int i = abs(factor.power); i > 0; i--)
    x = times(e, x, base);
  return x;
}

static Term without(Algebra *a, Term term, size_t position) {
  Term before = {term.coefficient, term.factors, position};
  return termTimes(a, before, (Term){1, term.factors + position + 1, term.count - position - 1});
}

// Sigmoids

static bool isExponential(Factor factor) {
  MlirOperation op = valueDefinition(factor.value);
  return factor.power > 0 && (opIs(op, "math.exp") || opIs(op, "math.exp2"));
}

// Whether `sum` is c + e, for a positive number c.
static bool isOffset(Algebra *a, MlirValue sum, MlirValue e) {
  MlirOperation op = valueDefinition(behindCasts(sum));
  for (int side = 0; side < 2 && opIs(op, "arith.addf"); side++) {
    Term c = termOfValue(a, mlirOperationGetOperand(op, side));
    if (!c.count && c.coefficient > 0 &&
        mlirValueEqual(behindCasts(mlirOperationGetOperand(op, 1 - side)), e))
      return true;
  }
  return false;
}

static bool isOffsetOf(Algebra *a, Factor divisor, Factor e) {
  return divisor.power < 0 && e.dims == divisor.dims && isOffset(a, divisor.value, e.value);
}

// Where the divisor has already gone into a value, that value is 0 wherever e has overflowed.
static Term withFiniteExponentials(const Evaluation *e, Term term) {
  for (size_t i = 0; i < term.count; i++) {
    Factor factor = term.factors[i];
    if (!isExponential(factor) || !mapGet(&e->a->divided, factor.value.ptr))
      continue;
    MlirValue wide = buildFloatCast(e->b, factor.value, e->compute);
    MlirValue largest =
        buildNumberAs(e->b, mlirTypeIsAF64(e->compute) ? DBL_MAX : FLT_MAX, e->compute, wide);
    factor.value = buildBinary(e->b, "arith.minimumf", wide, largest);
    return withFiniteExponentials(
        e, termTimes(e->a, without(e->a, term, i), termOfFactor(e->a, factor)));
  }
  return term;
}

// e / (c + e) is at most 1, and it is 1 where e has overflowed and the product is NaN.
static Factor shareOf(const Evaluation *e, Factor exponential, Factor divisor) {
  Algebra *a = e->a;
  MlirValue share = {mapGet(&a->shares, divisor.value.ptr)};
  if (!share.ptr) {
    Evaluation own = {a, e->b, divisor.value, e->compute, e->contract};
    Factor parts[] = {exponential, divisor};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
      parts[i].dims = valueLongDims(divisor.value);
      share = times(&own, share, baseOf(&own, parts[i]));
    }
    share = buildBinary(e->b, "arith.minnumf", share, number(&own, 1));
    mapSet(a->arena, &a->shares, divisor.value.ptr, share.ptr);
  }
  return (Factor){.value = share, .dims = divisor.dims, .power = 1};
}

static Term withShares(const Evaluation *e, Term term) {
  for (size_t i = 0; i < term.count; i++)
    for (size_t j = 0; j < term.count && isExponential(term.factors[i]); j++) {
      Factor exponential = term.factors[i], divisor = term.factors[j];
      if (!isOffsetOf(e->a, divisor, exponential))
        continue;
      Factor change[] = {exponential, divisor, shareOf(e, exponential, divisor)};
      change[0].power = -1;
      change[1].power = 1;
      return withShares(e, termTimes(e->a, term, (Term){1, change, COUNT_OF(change)}));
    }
  return term;
}

// Products

static bool isMasked(const Algebra *a, Factor factor) {
  return factor.power > 0 && mapGet(&a->masked, factor.value.ptr);
}

// A factor whose zeros must survive the term's other factors of that shape; -1 if there is none.
static int findMasked(const Algebra *a, Term term) {
  for (size_t i = 0; i < term.count; i++)
    for (size_t j = 0; j < term.count && isMasked(a, term.factors[i]); j++)
      if (j != i && !(term.factors[j].dims & ~term.factors[i].dims))
        return (int)i;
  return -1;
}

static MlirValue keepZeros(const Evaluation *e, MlirValue product, Factor masked) {
  MlirValue value = baseOf(e, masked), zero = number(e, 0);
  MlirValue isZero = buildCompareFloat(e->b, FLOAT_OEQ, value, zero);
  MlirValue isNan = buildCompareFloat(e->b, FLOAT_UNO, product, product);
  return buildSelect(e->b, buildBinary(e->b, "arith.andi", isZero, isNan), zero, product);
}

// The dimensions at which each factor is multiplied in. A value for each row joins the others of
// its kind first, and a scalar joins the smallest kind.
static void chooseLevels(Term term, int masked, DimMask *out_levels) {
  DimMask least = termDims(term);
  for (size_t i = 0; i < term.count; i++) {
    DimMask dims = term.factors[i].dims;
    if (dims && dimsCount(dims) <= dimsCount(least))
      least = dims;
  }
  for (size_t i = 0; i <= term.count; i++) {
    DimMask dims = i < term.count ? term.factors[i].dims : 0;
    if (masked >= 0 && !(dims & ~term.factors[masked].dims))
      out_levels[i] = term.factors[masked].dims;
    else
      out_levels[i] = dims ? dims : least;
  }
}

// The scalars of one level, the coefficient among them.
static MlirValue scalarsOf(const Evaluation *e, Term term, const DimMask *levels, DimMask level) {
  bool isScaled = levels[term.count] == level && term.coefficient != 1;
  MlirValue product = isScaled ? number(e, term.coefficient) : noValue;
  for (size_t i = 0; i < term.count; i++)
    if (levels[i] == level && !term.factors[i].dims)
      product = timesPower(e, product, term.factors[i]);
  return product;
}

static MlirValue productOfLevel(const Evaluation *e, Term term, const DimMask *levels,
                                DimMask level) {
  MlirValue product = noValue;
  for (size_t i = 0; i < term.count; i++)
    if (levels[i] == level && term.factors[i].dims)
      product = timesPower(e, product, term.factors[i]);
  return times(e, product, scalarsOf(e, term, levels, level));
}

// The order in which factors joined is that of the chain rule, so products share their beginnings.
// A smaller level joins as one, at the place of its first factor.
static MlirValue productOf(const Evaluation *e, Term term) {
  DimMask levels[term.count + 1], whole = termDims(term);
  int masked = findMasked(e->a, term);
  chooseLevels(term, masked, levels);
  bool guardsWhole = masked >= 0 && levels[masked] == whole;
  MlirValue product = noValue;
  for (size_t i = 0; i < term.count; i++) {
    size_t first = 0;
    while (levels[first] != levels[i])
      first++;
    if (levels[i] == whole && !guardsWhole) {
      product = term.factors[i].dims ? timesPower(e, product, term.factors[i]) : product;
    } else if (first == i) {
      MlirValue part = productOfLevel(e, term, levels, levels[i]);
      bool isGuarded = masked >= 0 && levels[i] == levels[masked];
      product = times(e, product, isGuarded ? keepZeros(e, part, term.factors[masked]) : part);
    }
  }
  product = guardsWhole ? product : times(e, product, scalarsOf(e, term, levels, whole));
  return product.ptr ? product : number(e, 1);
}

// Sums

// A value and its sign, so that no negation is built where a subtraction will do. Null is zero.
typedef struct Signed {
  MlirValue value;
  bool isNegative;
} Signed;

static Signed plus(const Evaluation *e, Signed x, Signed y) {
  if (!x.value.ptr || !y.value.ptr)
    return x.value.ptr ? x : y;
  if (x.isNegative == y.isNegative)
    return (Signed){fused(e, "arith.addf", x.value, y.value), x.isNegative};
  Signed kept = x.isNegative ? y : x, taken = x.isNegative ? x : y;
  return (Signed){fused(e, "arith.subf", kept.value, taken.value), false};
}

static MlirValue plain(const Evaluation *e, Signed x) {
  if (!x.value.ptr)
    return number(e, 0);
  return x.isNegative ? buildUnary(e->b, "arith.negf", x.value) : x.value;
}

static Signed evaluate(const Evaluation *e, Sum sum);

// The place of a factor that `factor` divides; -1 if there is none.
static int findDivisible(Term term, Factor factor) {
  for (size_t i = 0; i < term.count; i++) {
    Factor own = term.factors[i];
    own.power = own.power > 0 ? 1 : -1;
    if (factorsEqual(own, factor))
      return (int)i;
  }
  return -1;
}

static Signed evaluateByCondition(const Evaluation *e, Sum sum, Factor condition) {
  Sum sides[2] = {0}, rest = {0};
  for (size_t i = 0; i < sum.count; i++) {
    Sum *side = &rest;
    Term term = sum.items[i];
    for (int fails = 0; fails < 2 && side == &rest; fails++) {
      condition.power = fails ? -1 : 1;
      int at = findDivisible(term, condition);
      side = at < 0 ? side : &sides[fails];
      term = at < 0 ? term : without(e->a, term, (size_t)at);
    }
    sumAdd(e->a, side, term);
  }
  MlirValue held = plain(e, evaluate(e, sides[0]));
  MlirValue failed = plain(e, evaluate(e, sides[1]));
  MlirValue holds = buildSpread(e->b, condition.value, condition.dims, e->like);
  Signed chosen = {buildSelect(e->b, holds, held, failed), false};
  return plus(e, evaluate(e, rest), chosen);
}

static bool sharesFactor(const Evaluation *e, Term term, Factor factor) {
  return findMasked(e->a, term) < 0 && findDivisible(term, factor) >= 0;
}

// Whether a factor costs the term nothing, since it joins another that is not of the whole shape.
static bool joinsAnother(Term term, Factor factor) {
  size_t partners = 0;
  for (size_t i = 0; i < term.count; i++) {
    DimMask dims = term.factors[i].dims, both = dims | factor.dims;
    if (both != termDims(term) && (both == dims || both == factor.dims))
      partners += (size_t)abs(term.factors[i].power);
  }
  return partners > 1;
}

// The products of the sum's own shape that go if the factor is taken out.
static size_t countSavings(const Evaluation *e, Sum sum, Factor factor) {
  DimMask dims = 0;
  for (size_t i = 0; i < sum.count; i++)
    dims |= termDims(sum.items[i]);
  size_t savings = 0;
  for (size_t i = 0; i < sum.count; i++) {
    Term term = sum.items[i];
    savings +=
        sharesFactor(e, term, factor) && termDims(term) == dims && !joinsAnother(term, factor);
  }
  return savings;
}

// The latest of the best, which undoes the last step of the chain rule.
static bool findShared(const Evaluation *e, Sum sum, Factor *out_factor) {
  size_t best = 1;
  for (size_t i = 0; i < sum.count; i++)
    for (size_t j = sum.items[i].count; j-- > 0;) {
      Factor factor = sum.items[i].factors[j];
      factor.power = factor.power > 0 ? 1 : -1;
      size_t savings = countSavings(e, sum, factor);
      if (savings > best) {
        best = savings;
        *out_factor = factor;
      }
    }
  return best > 1;
}

static Signed evaluateByFactor(const Evaluation *e, Sum sum, Factor factor) {
  Term divisor = termPower(e->a, termOfFactor(e->a, factor), -1);
  Sum inner = {0}, rest = {0};
  for (size_t i = 0; i < sum.count; i++) {
    if (sharesFactor(e, sum.items[i], factor))
      sumAdd(e->a, &inner, termTimes(e->a, sum.items[i], divisor));
    else
      sumAdd(e->a, &rest, sum.items[i]);
  }
  Signed shared = evaluate(e, inner);
  shared.value = timesPower(e, shared.value, factor);
  return plus(e, evaluate(e, rest), shared);
}

// The smallest terms come first, so that each larger one fuses with its addition.
static Signed evaluateApart(const Evaluation *e, Sum sum) {
  Signed total = {0};
  for (int rank = 0; rank <= valueRank(e->like); rank++)
    for (size_t i = 0; i < sum.count; i++) {
      Term term = sum.items[i];
      if (dimsCount(termDims(term)) != rank)
        continue;
      bool isNegative = term.coefficient == -1 && term.count;
      term.coefficient = isNegative ? 1 : term.coefficient;
      total = plus(e, total, (Signed){productOf(e, term), isNegative});
    }
  return total;
}

static Signed evaluate(const Evaluation *e, Sum sum) {
  for (size_t i = 0; i < sum.count; i++)
    for (size_t j = 0; j < sum.items[i].count; j++)
      if (factorIsCondition(sum.items[i].factors[j]))
        return evaluateByCondition(e, sum, sum.items[i].factors[j]);
  Factor shared;
  return findShared(e, sum, &shared) ? evaluateByFactor(e, sum, shared) : evaluateApart(e, sum);
}

MlirType sumComputeType(Algebra *a, Sum sum, MlirValue like) {
  bool isWide = mlirTypeIsAF64(valueElementType(like));
  for (size_t i = 0; i < sum.count; i++)
    for (size_t j = 0; j < sum.items[i].count; j++)
      isWide |= mlirTypeIsAF64(valueElementType(sum.items[i].factors[j].value));
  return isWide ? a->b->f64 : a->b->f32;
}

MlirValue sumBuild(Algebra *a, Sum sum, MlirValue like) {
  if (!a->contract.ptr)
    a->contract = attributeParse(a->b, "#arith.fastmath<contract>");
  Evaluation e = {a, a->b, like, sumComputeType(a, sum, like), a->contract};
  Sum safe = {0};
  for (size_t i = 0; i < sum.count; i++)
    sumAdd(a, &safe, withFiniteExponentials(&e, withShares(&e, sum.items[i])));
  return plain(&e, evaluate(&e, safe));
}

MlirValue termBuild(Algebra *a, Term term, MlirValue like) {
  return sumBuild(a, sumOfTerm(a, term), like);
}

bool sumHasZeros(const Algebra *a, Sum sum) {
  for (size_t i = 0; i < sum.count; i++) {
    bool hasZeros = false;
    for (size_t j = 0; j < sum.items[i].count; j++)
      hasZeros |=
          factorIsCondition(sum.items[i].factors[j]) || isMasked(a, sum.items[i].factors[j]);
    if (!hasZeros)
      return false;
  }
  return true;
}

MlirValue sumLeavesZerosIn(Algebra *a, Sum sum, MlirValue value) {
  if (!sumHasZeros(a, sum))
    return value;
  Term bare = termOfValue(a, value);
  if (bare.count)
    mapSet(a->arena, &a->masked, bare.factors[0].value.ptr, value.ptr);
  return value;
}

static bool isTooLong(Term term) {
  bool isLong = term.count > MOST_FACTORS || fabs(term.coefficient) > LARGEST_COEFFICIENT ||
                fabs(term.coefficient) < 1 / LARGEST_COEFFICIENT;
  for (size_t i = 0; i < term.count; i++)
    isLong |= abs(term.factors[i].power) > MOST_POWER;
  return isLong;
}

Sum sumShorten(Algebra *a, Sum sum, MlirValue like) {
  bool isLong = sum.count > MOST_TERMS;
  for (size_t i = 0; i < sum.count; i++)
    isLong |= isTooLong(sum.items[i]);
  if (!isLong)
    return sum;
  return sumOfTerm(a, termOfValue(a, sumLeavesZerosIn(a, sum, sumBuild(a, sum, like))));
}
