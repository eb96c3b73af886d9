#include "lib/frontend/autodiff/terms.h"

#include <math.h>

enum { MOST_NESTED_PARTS = 4 };

// A constant beyond this stays a factor, so that no coefficient leaves the range of f32.
static const double LARGEST_FOLDED = 0x1p24;
// What is left of two coefficients that cancel.
static const double CANCELLED = 0x1p-40;

Term termOfFactor(Algebra *a, Factor factor) {
  Factor *kept = ARENA_NEW(a->arena, Factor, 1);
  *kept = factor;
  return (Term){1, kept, 1};
}

// The members of `to` at the places that `dims` have among `from`.
static DimMask dimsMoved(DimMask dims, DimMask from, DimMask to) {
  DimMask moved = 0;
  for (; from && to; from &= from - 1, to &= to - 1)
    if (dims & from & -from)
      moved |= to & -to;
  return moved;
}

// The long dimensions of the op's result that those of its source run along. False unless the op
// only repeats, reshapes static 1s or widens.
static bool repeatsSource(MlirOperation op, DimMask *out_dims) {
  MlirValue result = opResult(op), source = mlirOperationGetOperand(op, 0);
  DimMask own = valueLongDims(source), whole = valueLongDims(result);
  *out_dims = whole;
  if (opIs(op, "norm.broadcast"))
    *out_dims = dimsMoved(own, valueDims(source), broadcastDims(op));
  else if (opIs(op, "tensor.cast"))
    *out_dims = own;
  else if (opIs(op, "tensor.splat"))
    *out_dims = 0;
  else if (!opIs(op, "arith.extf") && !opIs(op, "tensor.expand_shape") &&
           !opIs(op, "tensor.collapse_shape") && !opIs(op, "tensor.extract"))
    return false;
  return !(*out_dims & ~whole) && dimsCount(*out_dims) == dimsCount(own);
}

static Factor factorOf(MlirValue value) {
  Factor factor = {.value = value, .dims = valueLongDims(value), .power = 1};
  DimMask dims = 0;
  for (MlirOperation op = valueDefinition(value);
       op.ptr && mlirOperationGetNumOperands(op) && repeatsSource(op, &dims);
       op = valueDefinition(factor.value)) {
    factor.dims = dimsMoved(dims, valueLongDims(factor.value), factor.dims);
    factor.value = mlirOperationGetOperand(op, 0);
  }
  return factor;
}

// One value stands for each size, however the program spells it.
static Term termOfExtent(Algebra *a, Extent extent) {
  int64_t size = tensorShapeOf(extent.tensor).sizes[extent.dim];
  if (size != DYNAMIC_SIZE)
    return termNumber((double)size);
  size_t i = 0;
  while (i < a->counts.count && !extentsEqual(a->counts.items[i].extent, extent))
    i++;
  if (i == a->counts.count) {
    extent = extentOrigin(extent);
    MlirValue count =
        buildIntCast(a->b, buildTensorDim(a->b, extent.tensor, extent.dim), a->b->i64);
    ARRAY_PUSH(a->arena, a->counts,
               (Count){extent, buildCast(a->b, "arith.sitofp", count, a->countType)});
  }
  return termOfFactor(a, (Factor){.value = a->counts.items[i].number, .power = 1});
}

Term termOfCount(Algebra *a, MlirValue like, DimMask axes) {
  Term count = termNumber(1);
  for (; axes; axes &= axes - 1)
    count = termTimes(a, count, termOfExtent(a, (Extent){like, __builtin_ctz(axes)}));
  return count;
}

static bool matchExtent(MlirValue value, Extent *out_extent) {
  MlirOperation op = valueDefinition(value);
  if (!(opIs(op, "arith.sitofp") || opIs(op, "arith.uitofp")) ||
      typeBits(valueElementType(value)) < 32)
    return false;
  op = valueDefinition(mlirOperationGetOperand(op, 0));
  if (!opIs(op, "arith.index_cast") || typeBits(valueElementType(opResult(op))) < 32)
    return false;
  op = valueDefinition(mlirOperationGetOperand(op, 0));
  int64_t dim = 0;
  if (!opIs(op, "tensor.dim") || !matchInt(mlirOperationGetOperand(op, 1), &dim))
    return false;
  *out_extent = (Extent){mlirOperationGetOperand(op, 0), (int)dim};
  return dim >= 0 && dim < valueRank(out_extent->tensor);
}

// PyTorch's constants are f64 numbers that the program rounds.
static bool matchNumber(MlirValue value, double *out_number) {
  MlirOperation op = valueDefinition(value);
  if (!opIs(op, "arith.truncf") || !mlirTypeIsAF32(valueElementType(value)))
    return matchFloat(value, out_number);
  if (!matchFloat(mlirOperationGetOperand(op, 0), out_number))
    return false;
  *out_number = (float)*out_number;
  return true;
}

Term termOfValue(Algebra *a, MlirValue value) {
  Factor factor = factorOf(value);
  double number = 0;
  Extent extent;
  if (matchNumber(factor.value, &number) &&
      (number == 0 || (fabs(number) <= LARGEST_FOLDED && fabs(number) >= 1 / LARGEST_FOLDED)))
    return termNumber(number);
  return matchExtent(factor.value, &extent) ? termOfExtent(a, extent) : termOfFactor(a, factor);
}

static Term partsOf(Algebra *a, MlirValue value, int depth) {
  Term whole = termOfValue(a, value);
  MlirOperation op = whole.count ? valueDefinition(whole.factors[0].value) : noOp;
  bool divides = opIs(op, "arith.divf");
  if (!depth || !(divides || opIs(op, "arith.mulf") || opIs(op, "arith.negf")))
    return whole;
  MlirValue left = mlirOperationGetOperand(op, 0);
  Term parts = termNumber(-1);
  if (opIs(op, "arith.mulf") && mlirValueEqual(left, mlirOperationGetOperand(op, 1)))
    return termMove(a, termPower(a, termOfValue(a, left), 2), valueLongDims(left),
                    whole.factors[0].dims, value);
  if (mlirOperationGetNumOperands(op) > 1) {
    MlirValue right = mlirOperationGetOperand(op, 1);
    parts = termOfValue(a, right);
    if (!divides && parts.count) {
      parts = termOfValue(a, left);
      left = right;
    }
    if (parts.coefficient == 0 || (!divides && parts.count))
      return whole;
    if (divides)
      parts = termReciprocal(a, parts, opFastMath(op) & FAST_MATH_AFN);
  }
  // Below a true quotient the parts would cost more than they save.
  parts = termTimes(a, partsOf(a, left, termDims(parts) ? 0 : depth - 1), parts);
  return termMove(a, parts, valueLongDims(opResult(op)), whole.factors[0].dims, value);
}

Term termOfParts(Algebra *a, MlirValue value) {
  return partsOf(a, value, MOST_NESTED_PARTS);
}

static bool haveSameBase(Factor x, Factor y) {
  return mlirValueEqual(x.value, y.value) && x.dims == y.dims;
}

bool factorsEqual(Factor x, Factor y) {
  return haveSameBase(x, y) && x.power == y.power;
}

Term termTimes(Algebra *a, Term x, Term y) {
  Factor *factors = ARENA_NEW(a->arena, Factor, x.count + y.count + 1);
  size_t count = 0;
  for (size_t i = 0; i < x.count + y.count; i++) {
    Factor next = i < x.count ? x.factors[i] : y.factors[i - x.count];
    size_t at = 0;
    while (at < count && !haveSameBase(factors[at], next))
      at++;
    if (at == count) {
      factors[count++] = next;
    } else if (!factorIsCondition(next)) {
      factors[at].power += next.power;
      factors[at].approximates |= next.approximates;
    } else if (factors[at].power != next.power) {
      return termNumber(0);
    }
  }
  Term product = {x.coefficient * y.coefficient, factors, 0};
  for (size_t i = 0; i < count; i++)
    if (factors[i].power)
      factors[product.count++] = factors[i];
  return product;
}

Term termPower(Algebra *a, Term x, int power) {
  Factor *factors = ARENA_NEW(a->arena, Factor, x.count + 1);
  for (size_t i = 0; i < x.count; i++) {
    factors[i] = x.factors[i];
    factors[i].power *= power;
  }
  return (Term){pow(x.coefficient, power), factors, power ? x.count : 0};
}

Term termReciprocal(Algebra *a, Term x, bool approximates) {
  Factor *factors = ARENA_NEW(a->arena, Factor, x.count + 1);
  for (size_t i = 0; i < x.count; i++)
    factors[i] = (Factor){x.factors[i].value, x.factors[i].dims, -x.factors[i].power, approximates};
  return (Term){1 / x.coefficient, factors, x.count};
}

// A dynamic size that lands on a static 1 is 1.
static Factor withoutUnitDims(Algebra *a, Factor factor, DimMask units) {
  DimMask own = dimsMoved(factor.dims & units, factor.dims, valueLongDims(factor.value));
  TensorShape shape = tensorShapeOf(factor.value);
  for (; own; own &= own - 1)
    shape.sizes[__builtin_ctz(own)] = 1;
  factor.value = buildTensorCast(a->b, factor.value, shape);
  factor.dims &= ~units;
  return factor;
}

Term termMove(Algebra *a, Term term, DimMask from, DimMask to, MlirValue like) {
  Factor *factors = ARENA_NEW(a->arena, Factor, term.count + 1);
  DimMask units = ~valueLongDims(like);
  for (size_t i = 0; i < term.count; i++) {
    factors[i] = term.factors[i];
    factors[i].dims = dimsMoved(factors[i].dims, from, to);
    if (factors[i].dims & units)
      factors[i] = withoutUnitDims(a, factors[i], units);
  }
  return (Term){term.coefficient, factors, term.count};
}

DimMask termDims(Term term) {
  DimMask dims = 0;
  for (size_t i = 0; i < term.count; i++)
    dims |= term.factors[i].dims;
  return dims;
}

bool termsHaveSameFactors(Term x, Term y) {
  size_t found = 0;
  for (size_t i = 0; i < x.count && x.count == y.count; i++)
    for (size_t j = 0; j < y.count; j++)
      found += factorsEqual(x.factors[i], y.factors[j]);
  return x.count == y.count && found == x.count;
}

Sum sumOfTerm(Algebra *a, Term term) {
  Sum sum = {0};
  sumAdd(a, &sum, term);
  return sum;
}

// The list is made anew, since others may hold the old one.
void sumAdd(Algebra *a, Sum *sum, Term term) {
  Sum grown = {0};
  for (size_t i = 0; i < sum->count; i++) {
    Term own = sum->items[i];
    if (term.coefficient != 0 && termsHaveSameFactors(own, term)) {
      own.coefficient += term.coefficient;
      if (fabs(own.coefficient) <= CANCELLED * fabs(term.coefficient))
        own.coefficient = 0;
      term.coefficient = 0;
    }
    if (own.coefficient != 0)
      ARRAY_PUSH(a->arena, grown, own);
  }
  if (term.coefficient != 0)
    ARRAY_PUSH(a->arena, grown, term);
  *sum = grown;
}

void sumAddAll(Algebra *a, Sum *sum, Sum other) {
  for (size_t i = 0; i < other.count; i++)
    sumAdd(a, sum, other.items[i]);
}

Sum sumTimes(Algebra *a, Sum sum, Term term) {
  Sum product = {0};
  for (size_t i = 0; i < sum.count; i++)
    sumAdd(a, &product, termTimes(a, sum.items[i], term));
  return product;
}

Sum sumMove(Algebra *a, Sum sum, DimMask from, DimMask to, MlirValue like) {
  Sum moved = {0};
  for (size_t i = 0; i < sum.count; i++)
    sumAdd(a, &moved, termMove(a, sum.items[i], from, to, like));
  return moved;
}
