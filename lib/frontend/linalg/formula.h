// Scalar arith and math, cut out of the IR as a function of some of its values. A formula can be
// evaluated while compiling, to learn what a body computes, and built again on other operands.
//
// A tensor that is the same everywhere counts as its one element, so a formula sees through splats,
// fills, views, and linalg ops on such tensors.
#ifndef NORM_FRONTEND_LINALG_FORMULA_H
#define NORM_FRONTEND_LINALG_FORMULA_H

#include "lib/ir/ops.h"

/// Every float is evaluated as a double, without rounding. Integers are sign-extended, so true is
/// -1. The field that the type does not use is 0.
typedef struct Number {
  double real;
  int64_t integer;
} Number;

/// An input, a constant, or an op on earlier steps.
typedef struct FormulaStep {
  ElementOp op;
  MlirOperation source;
  MlirAttribute constant;
  MlirType type;
  int bits, predicate;
  size_t inputs[3];
  Number value; ///< From the last evaluation.
} FormulaStep;

typedef struct Formula {
  ARRAY(FormulaStep) steps; ///< The inputs come first.
  size_t inputCount;
  ARRAY(size_t) outputs;
} Formula;

/// NULL if the outputs need more than the inputs and constants. A null input is one that nothing
/// reads.
Formula *formulaCreate(Arena *arena, ValueList inputs, ValueList outputs);

/// False if an op is undefined for these numbers, or is one that is not evaluated. `out` may be
/// `inputs`.
bool formulaEvaluate(Formula *formula, const Number *inputs, Number *out);

/// Builds the ops on scalars, or on tensors of one shape, with i64 in the place of index.
void formulaBuild(Arena *arena, Builder *b, const Formula *formula, const MlirValue *inputs,
                  MlirValue *out);

/// The number that a scalar, or every element of a tensor, is known to be exactly.
bool formulaFindConstant(Arena *arena, MlirValue value, Number *out_number);

/// The low bits of `value`, sign-extended.
int64_t numberWrap(int64_t value, int bits);
/// NaN equals NaN.
bool numberEqual(Number a, Number b);
MlirAttribute numberAttribute(Builder *b, Number number, MlirType type);
/// A constant of the type of `like`, which is a scalar or a tensor.
MlirValue buildNumberLike(Builder *b, Number number, MlirValue like);

/// The relations of its first operand to its second under which a comparison is true.
enum { IF_LESS = 1, IF_EQUAL = 2, IF_GREATER = 4, IF_UNORDERED = 8 };
int comparisonRelations(bool ofIntegers, int predicate);

#endif
