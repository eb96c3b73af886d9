// Gradients as algebra. A gradient is a sum of terms, and a term is a number times powers of values
// of the program, each repeated to the term's shape. No op is built until a gradient is needed as a
// value. Until then:
//
//   - what a sum's terms share along its axes moves out of it, so that the sums of a row do not
//     wait for each other;
//   - what cancels is never computed, such as the gradient of the maximum in a softmax;
//   - a condition stays a factor and is applied last, so that 0 * inf cannot arise behind it.
#ifndef NORM_FRONTEND_AUTODIFF_TERMS_H
#define NORM_FRONTEND_AUTODIFF_TERMS_H

#include "lib/ir/arith_ops.h" // IWYU pragma: export
#include "lib/ir/row_ops.h"   // IWYU pragma: export
#include "lib/support/map.h"

typedef struct Factor {
  MlirValue value;
  /// The dimensions of the term that those of `value` run along, in order, but for its static 1s.
  DimMask dims;
  int power;         ///< Of a condition: 1 where it must hold, and -1 where it must not.
  bool approximates; ///< The program divides by it with `afn`.
} Factor;

/// Factors are in the order in which they joined. Lists are never changed, so terms may share them.
typedef struct Term {
  double coefficient;
  const Factor *factors;
  size_t count;
} Term;

/// With no terms it is zero.
typedef ARRAY(Term) Sum;

/// A sum along some axes that has been worked out, or that the program itself computes.
typedef struct KnownSum {
  Sum terms;
  DimMask axes;
  MlirValue like; ///< Null if the terms run along every dimension, and so fix the shape.
  Term total;
} KnownSum;

/// One size of a tensor.
typedef struct Extent {
  MlirValue tensor;
  int dim;
} Extent;

typedef struct Count {
  Extent extent;
  MlirValue number;
} Count;

typedef struct Algebra {
  Arena *arena;
  Builder *b;
  MlirType countType;
  MlirAttribute contract;
  ARRAY(KnownSum) sums;
  ARRAY(Count) counts;
  Map masked;  ///< Values that are zero wherever some condition did not hold.
  Map divided; ///< The summands of what has been divided by.
  Map shares;  ///< From c + exp(x) to exp(x) / (c + exp(x)).
} Algebra;

// Shapes

int valueRank(MlirValue value);
DimMask valueDims(MlirValue value);
/// The dimensions that are not a static 1.
DimMask valueLongDims(MlirValue value);
bool valueIsFloat(MlirValue value);
/// Whether its type has a size of 0.
bool valueIsEmpty(MlirValue value);
/// The earliest size that this one is a copy of.
Extent extentOrigin(Extent extent);
bool extentsEqual(Extent x, Extent y);
/// Where the dimensions of a norm.broadcast's source go. They are in order.
DimMask broadcastDims(MlirOperation op);

// terms.c

static inline Term termNumber(double number) {
  return (Term){.coefficient = number};
}

static inline bool factorIsCondition(Factor factor) {
  return typeBits(valueElementType(factor.value)) == 1;
}

/// `value` in its own shape, seen through exact casts, broadcasts and reshapes of static 1s.
Term termOfValue(Algebra *a, MlirValue value);
/// The same, with a quotient, a square or a multiple taken apart.
Term termOfParts(Algebra *a, MlirValue value);
Term termOfFactor(Algebra *a, Factor factor);
/// The number of elements of `like` along `axes`.
Term termOfCount(Algebra *a, MlirValue like, DimMask axes);

Term termTimes(Algebra *a, Term x, Term y);
Term termPower(Algebra *a, Term x, int power);
Term termReciprocal(Algebra *a, Term x, bool approximates);
/// The term in the shape of `like`, where the dimensions `from` have become `to`, in order.
Term termMove(Algebra *a, Term term, DimMask from, DimMask to, MlirValue like);
DimMask termDims(Term term);
bool factorsEqual(Factor x, Factor y);
bool termsHaveSameFactors(Term x, Term y);

Sum sumOfTerm(Algebra *a, Term term);
void sumAdd(Algebra *a, Sum *sum, Term term);
void sumAddAll(Algebra *a, Sum *sum, Sum other);
Sum sumTimes(Algebra *a, Sum sum, Term term);
Sum sumMove(Algebra *a, Sum sum, DimMask from, DimMask to, MlirValue like);

// evaluate.c

/// f64 if `like` or a factor is, and otherwise f32.
MlirType sumComputeType(Algebra *a, Sum sum, MlirValue like);
/// Builds the ops. The result has the shape of `like`, and the compute type.
MlirValue sumBuild(Algebra *a, Sum sum, MlirValue like);
MlirValue termBuild(Algebra *a, Term term, MlirValue like);
/// Whether each term has a condition, or a factor that had one.
bool sumHasZeros(const Algebra *a, Sum sum);
/// Notes that `value`, which was made from `sum`, has the zeros of its conditions. Returns it.
MlirValue sumLeavesZerosIn(Algebra *a, Sum sum, MlirValue value);
/// The sum as one value, if it has grown too long to be kept apart.
Sum sumShorten(Algebra *a, Sum sum, MlirValue like);

/// A tensor or a scalar in the shape of `like`, whose `dims` its long dimensions run along.
MlirValue buildSpread(Builder *b, MlirValue value, DimMask dims, MlirValue like);
MlirValue buildNumberAs(Builder *b, double number, MlirType element, MlirValue like);

// sums.c

/// Learns what the program's own reduction adds up.
void sumsLearn(Algebra *a, MlirOperation reduce);
void sumsRecord(Algebra *a, Term term, DimMask axes, MlirValue like, Term total);
/// The sum of one term, if that needs no new reduction.
bool sumsFind(Algebra *a, Term term, DimMask axes, MlirValue like, Term *out_total);
/// The sum along `axes`, still in the shape of `like`. Unless it `splits`, it takes one reduction.
Sum sumAlong(Algebra *a, Sum sum, DimMask axes, MlirValue like, bool splits);

#endif
