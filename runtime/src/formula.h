// An expression in the flat form that a launch evaluates: steps on an accumulator, each with its
// right operand folded in, so `stride(x, 0) % 8 == 0` is three steps.
#ifndef NORM_RUNTIME_FORMULA_H
#define NORM_RUNTIME_FORMULA_H

#include "lib/base/expr.h"
#include "norm/Signature.h"

typedef struct Formula {
  const struct FormulaStep *steps;
  int stepCount;
  const Expr *expr;
} Formula;

/// `expr` must have been checked against the signature, and must outlive the formula.
NORM_MUST_USE NormStatus formulaCompile(const NormSignature *signature, Arena *arena,
                                        const Expr *expr, Formula *out_formula);

/// False on overflow or division by zero. && and || evaluate no more than they need.
bool formulaEvaluate(const Formula *formula, const int64_t *slots, int64_t *out_value);

/// A guard that cannot be evaluated does not hold.
static inline bool formulaHolds(const Formula *guard, const int64_t *slots) {
  int64_t value = 0;
  return formulaEvaluate(guard, slots, &value) && value;
}

#endif
