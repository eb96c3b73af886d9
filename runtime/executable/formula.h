// An expression in the flat form that a launch evaluates: steps on an accumulator, each with its
// right operand folded in. Most arguments are one slot, and most guards bound one slot or its low
// bits; those are evaluated in line, with no steps.
#ifndef NORM_RUNTIME_EXECUTABLE_FORMULA_H
#define NORM_RUNTIME_EXECUTABLE_FORMULA_H

#include "lib/abi/expr.h"
#include "norm/Signature.h"

typedef enum FormulaForm {
  FORMULA_STEPS,
  FORMULA_SLOT,  // slots[slot]
  FORMULA_RANGE, // slots[slot] & mask is from low to high
} FormulaForm;

/// When zeroed it gives 0.
typedef struct Formula {
  FormulaForm form;
  int slot;
  int64_t mask;
  int64_t low;
  int64_t high;
  const struct FormulaStep *steps;
  int stepCount;
  const Expr *expr;
} Formula;

/// `expr` must have been checked against the signature, and must outlive the formula.
NORM_MUST_USE NormStatus formulaCompile(const NormSignature *signature, Arena *arena,
                                        const Expr *expr, Formula *out_formula);

bool formulaRunSteps(const Formula *formula, const int64_t *slots, int64_t *out_value);

/// False on overflow or division by zero. && and || evaluate no more than they need.
static inline bool formulaEvaluate(const Formula *formula, const int64_t *slots,
                                   int64_t *out_value) {
  if (formula->form == FORMULA_STEPS)
    return formulaRunSteps(formula, slots, out_value);
  int64_t value = slots[formula->slot] & formula->mask;
  *out_value =
      formula->form == FORMULA_SLOT ? value : value >= formula->low && value <= formula->high;
  return true;
}

/// A guard that cannot be evaluated does not hold.
static inline bool formulaHolds(const Formula *guard, const int64_t *slots) {
  int64_t value = 0;
  return formulaEvaluate(guard, slots, &value) && value;
}

#endif
