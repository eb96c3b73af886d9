// Sums along axes, which are the gradients of broadcasts. With r and k the same along a row,
//
//   sum(g * r + (x - mean(x)) * k)     becomes     sum(g) * r
//
// which is how a layer norm that is written out gets the two independent sums of a written
// backward.
#include "lib/frontend/autodiff/terms.h"

#include "lib/ir/index_ops.h"

#include <math.h>

// How far a rounded 1 / n may be from the true one.
static const double RECIPROCAL_ERROR = 0x1p-23;

static MlirValue shapeKey(Sum terms, MlirValue like) {
  DimMask dims = 0;
  for (size_t i = 0; i < terms.count; i++)
    dims |= termDims(terms.items[i]);
  return dims == valueLongDims(like) ? noValue : extentOrigin((Extent){like, 0}).tensor;
}

static void record(Algebra *a, Sum terms, DimMask axes, MlirValue like, Term total) {
  ARRAY_PUSH(a->arena, a->sums,
             (KnownSum){terms, axes & valueLongDims(like), shapeKey(terms, like), total});
}

void sumsRecord(Algebra *a, Term term, DimMask axes, MlirValue like, Term total) {
  record(a, sumOfTerm(a, term), axes, like, total);
}

// A reduction's result, in the shape of what was reduced.
static Term totalIn(Algebra *a, MlirValue total, DimMask axes, MlirValue like) {
  DimMask kept = valueDims(like) & (valueRank(total) == valueRank(like) ? ~0U : ~axes);
  return termMove(a, termOfValue(a, total), valueDims(total), kept, like);
}

void sumsLearn(Algebra *a, MlirOperation reduce) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(reduce); i++) {
    ReduceKind kind = reduceKind(reduce, (size_t)i);
    MlirValue x = mlirOperationGetOperand(reduce, i);
    if ((kind != REDUCE_SUM && kind != REDUCE_MEAN) || !valueIsFloat(x))
      continue;
    DimMask axes = opAxes(reduce, valueRank(x));
    Term total = totalIn(a, mlirOperationGetResult(reduce, i), axes, x);
    if (kind == REDUCE_MEAN)
      total = termTimes(a, total, termOfCount(a, x, axes));
    sumsRecord(a, termOfValue(a, x), axes, x, total);
  }
}

// The number that `known` must be multiplied by to give `terms`, or 0 if there is none.
static double ratioOf(Sum terms, Sum known) {
  double ratio = 0;
  size_t found = 0;
  for (size_t i = 0; i < terms.count && terms.count == known.count; i++)
    for (size_t j = 0; j < known.count; j++) {
      double own = terms.items[i].coefficient / known.items[j].coefficient;
      if (termsHaveSameFactors(terms.items[i], known.items[j]) && (!found || own == ratio)) {
        ratio = own;
        found++;
      }
    }
  return found == terms.count ? ratio : 0;
}

static bool findRecorded(Algebra *a, Sum terms, DimMask axes, MlirValue like, Term *out_total) {
  MlirValue key = shapeKey(terms, like);
  for (size_t i = 0; i < a->sums.count; i++) {
    const KnownSum *known = &a->sums.items[i];
    double ratio =
        known->axes == axes && known->like.ptr == key.ptr ? ratioOf(terms, known->terms) : 0;
    if (ratio != 0) {
      *out_total = termTimes(a, termNumber(ratio), known->total);
      return true;
    }
  }
  return false;
}

// An operand of the op that gives a factor.
static Term operandOfFactor(Algebra *a, Factor factor, int position, MlirValue like) {
  MlirValue operand = mlirOperationGetOperand(valueDefinition(factor.value), position);
  return termMove(a, termOfParts(a, operand), valueLongDims(factor.value), factor.dims, like);
}

// Whether the term is x - mean(x), or the reverse.
static bool isCentered(Algebra *a, Term term, DimMask axes, MlirValue like) {
  if (term.count != 1 || term.factors[0].power != 1 ||
      !opIs(valueDefinition(term.factors[0].value), "arith.subf") ||
      typeBits(valueElementType(term.factors[0].value)) < 32)
    return false;
  Factor difference = term.factors[0];
  for (int side = 0; side < 2; side++) {
    MlirValue operand = mlirOperationGetOperand(valueDefinition(difference.value), side);
    Term x = termMove(a, termOfValue(a, operand), valueLongDims(operand), difference.dims, like);
    Term mean = operandOfFactor(a, difference, 1 - side, like), total;
    if ((termDims(mean) & axes) || !x.count ||
        !findRecorded(a, sumOfTerm(a, x), axes, like, &total))
      continue;
    mean = termTimes(a, mean, termOfCount(a, like, axes));
    if (termsHaveSameFactors(mean, total) &&
        fabs(mean.coefficient / total.coefficient - 1) <= RECIPROCAL_ERROR)
      return true;
  }
  return false;
}

bool sumsFind(Algebra *a, Term term, DimMask axes, MlirValue like, Term *out_total) {
  axes &= valueLongDims(like);
  if (!(termDims(term) & axes)) {
    *out_total = termTimes(a, term, termOfCount(a, like, axes));
    return true;
  }
  *out_total = termNumber(0);
  return isCentered(a, term, axes, like) ||
         findRecorded(a, sumOfTerm(a, term), axes, like, out_total);
}

static Term reduceTerms(Algebra *a, Sum terms, DimMask axes, MlirValue like) {
  Term total;
  if (findRecorded(a, terms, axes, like, &total))
    return total;
  // Several terms are left as they are, since the same sum may be built for another gradient.
  Term scale = termNumber(terms.count == 1 ? terms.items[0].coefficient : 1);
  terms = sumTimes(a, terms, termPower(a, scale, -1));
  MlirValue sum = buildReduceOver(a->b, REDUCE_SUM, sumBuild(a, terms, like), axes);
  total = totalIn(a, sumLeavesZerosIn(a, terms, sum), axes, like);
  record(a, terms, axes, like, total);
  return termTimes(a, total, scale);
}

// A term as what is the same along the axes, times the rest.
typedef struct Split {
  Term shared, rest;
} Split;

static bool isReturned(MlirValue value) {
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr; use = mlirOpOperandGetNextUse(use))
    if (opIs(mlirOpOperandGetOwner(use), "func.return"))
      return true;
  return false;
}

// A product, such as a normalized value, may hide a factor that is the same along the axes. A
// result stays whole, since it can be read in place of its factors.
static bool splitProduct(Algebra *a, Factor factor, DimMask axes, MlirValue like, Split *split) {
  if (factor.power != 1 || !opIs(valueDefinition(factor.value), "arith.mulf") ||
      isReturned(factor.value))
    return false;
  for (int side = 0; side < 2; side++) {
    Term shared = operandOfFactor(a, factor, side, like);
    Term rest = operandOfFactor(a, factor, 1 - side, like);
    if (!(termDims(shared) & axes) && shared.coefficient != 0 && rest.count == 1) {
      split->shared = termTimes(a, split->shared, shared);
      split->rest = termTimes(a, split->rest, rest);
      return true;
    }
  }
  return false;
}

static Split splitTerm(Algebra *a, Term term, DimMask axes, MlirValue like) {
  Split split = {termNumber(1), termNumber(term.coefficient)};
  for (size_t i = 0; i < term.count; i++) {
    Factor factor = term.factors[i];
    if (!(factor.dims & axes))
      split.shared = termTimes(a, split.shared, termOfFactor(a, factor));
    else if (term.count == 1 || !splitProduct(a, factor, axes, like, &split))
      split.rest = termTimes(a, split.rest, termOfFactor(a, factor));
  }
  split.rest.coefficient *= split.shared.coefficient;
  split.shared.coefficient = 1;
  return split;
}

// The terms of a sum that have the same shared part.
typedef struct Group {
  Term shared;
  Sum rest;
} Group;

// The statistics of no elements are NaN, and must not spoil a sum of no terms that they moved out
// of.
static Term unlessEmpty(Algebra *a, Term shared, DimMask axes, MlirValue like) {
  Term count = termOfCount(a, like, axes);
  if (!count.count || !shared.count)
    return shared;
  MlirValue number = termBuild(a, count, count.factors[0].value);
  MlirValue zero = buildFloat(a->b, valueElementType(number), 0);
  return termTimes(a, shared, termOfValue(a, buildCompareFloat(a->b, FLOAT_OGT, number, zero)));
}

Sum sumAlong(Algebra *a, Sum sum, DimMask axes, MlirValue like, bool splits) {
  axes &= valueLongDims(like);
  if (!axes || !sum.count)
    return sum;
  if (!splits && sum.count > 1)
    return sumOfTerm(a, reduceTerms(a, sum, axes, like));
  ARRAY(Group) groups = {0};
  Sum totals = {0};
  for (size_t i = 0; i < sum.count; i++) {
    Split split = splitTerm(a, sum.items[i], axes, like);
    Term total;
    if (split.rest.coefficient == 0)
      continue;
    if (!splits)
      split.shared = unlessEmpty(a, split.shared, axes, like);
    if (sumsFind(a, split.rest, axes, like, &total)) {
      sumAdd(a, &totals, termTimes(a, total, split.shared));
      continue;
    }
    size_t at = 0;
    while (at < groups.count && !termsHaveSameFactors(groups.items[at].shared, split.shared))
      at++;
    if (at == groups.count)
      ARRAY_PUSH(a->arena, groups, (Group){.shared = split.shared});
    sumAdd(a, &groups.items[at].rest, split.rest);
  }
  for (const Group *group = groups.items; group && group < groups.items + groups.count; group++)
    if (group->rest.count)
      sumAdd(a, &totals, termTimes(a, reduceTerms(a, group->rest, axes, like), group->shared));
  return totals;
}
