// Formulas over scalars or tiles. Making a term emits nothing, so terms nest freely; termEmit then
// builds the arith and math ops, operands first and left to right.
//
// Wherever the macros below take a term they also take a C number, which gets the type of the other
// operands. Terms live as long as the arena of the term that they were made from.
#ifndef NORM_MATH_TERM_H
#define NORM_MATH_TERM_H

#include "lib/ir/arith_ops.h"

typedef struct Term {
  struct TermNode *node; // NULL for a number that has no type yet.
  double real;
  int64_t integer;
} Term;

Term termOfValue(Arena *arena, Builder *b, MlirValue value);
MlirValue termEmit(Term term);

MlirType termElementType(Term term);
static inline bool termIsDouble(Term term) {
  return mlirTypeIsAF64(termElementType(term));
}

/// `number` with the type of `model`.
Term termTyped(Term model, Term number);
/// An op whose result has its operands' type. `integerName` serves integer operands.
Term termApply(const char *name, const char *integerName, int count, const Term *operands);
Term termCompare(FloatPredicate predicate, Term x, Term y);
Term termCompareIntegers(IntPredicate predicate, Term x, Term y);
/// Lets the op that gives `term` be the hardware's approximation.
Term termApproximate(Term term);
/// A cast by name to a float or an integer of so many bits.
Term termToFloat(const char *name, Term x, int bits);
Term termToInteger(const char *name, Term x, int bits);

/// c[0] + c[1] x + ... + c[count - 1] x^(count - 1).
Term termPolynomial(Term x, const double *c, int count);
/// The same, with c[k] = coefficient(k).
Term termSeries(Term x, double (*coefficient)(int), int count);

static inline Term termOfTerm(Term term) {
  return term;
}

static inline Term termOfReal(double value) {
  return (Term){.real = value};
}

static inline Term termOfInteger(int64_t value) {
  return (Term){.real = (double)value, .integer = value};
}

#define TERM(x)                                                                                    \
  _Generic((x), Term: termOfTerm, double: termOfReal, float: termOfReal, default: termOfInteger)(x)
#define UNARY(name, x) termApply(name, name, 1, (Term[]){TERM(x)})
#define BINARY(name, integerName, x, y) termApply(name, integerName, 2, (Term[]){TERM(x), TERM(y)})
#define TERNARY(name, x, y, z) termApply(name, name, 3, (Term[]){TERM(x), TERM(y), TERM(z)})

#define LIKE(model, number) termTyped(model, TERM(number))
#define ADD(x, y) BINARY("arith.addf", "arith.addi", x, y)
#define SUB(x, y) BINARY("arith.subf", "arith.subi", x, y)
#define MUL(x, y) BINARY("arith.mulf", "arith.muli", x, y)
#define DIV(x, y) BINARY("arith.divf", "arith.divsi", x, y)
/// In f32, x times the hardware's reciprocal of y, which must lie in [2^-126, 2^126].
#define FAST_DIV(x, y) termApproximate(DIV(x, y))
#define FMA(x, y, z) TERNARY("math.fma", x, y, z)
#define NEG(x) UNARY("arith.negf", x)
#define ABS(x) UNARY("math.absf", x)
#define SQRT(x) UNARY("math.sqrt", x)
#define NEAREST(x) UNARY("math.roundeven", x)
#define TRUNC(x) UNARY("math.trunc", x)
#define COPY_SIGN(x, y) BINARY("math.copysign", NULL, x, y)
/// These two propagate NaN.
#define MINIMUM(x, y) BINARY("arith.minimumf", "arith.minsi", x, y)
#define MAXIMUM(x, y) BINARY("arith.maximumf", "arith.maxsi", x, y)
/// These two drop it.
#define MIN_NUMBER(x, y) BINARY("arith.minnumf", NULL, x, y)
#define MAX_NUMBER(x, y) BINARY("arith.maxnumf", NULL, x, y)
#define SELECT(condition, x, y) TERNARY("arith.select", condition, x, y)

/// False if either side is NaN.
#define LESS(x, y) termCompare(FLOAT_OLT, TERM(x), TERM(y))
#define EQUAL(x, y) termCompare(FLOAT_OEQ, TERM(x), TERM(y))
/// True if either side is NaN.
#define DIFFERENT(x, y) termCompare(FLOAT_UNE, TERM(x), TERM(y))
#define COMPARE_INTEGERS(predicate, x, y) termCompareIntegers(predicate, TERM(x), TERM(y))

#define AND(x, y) BINARY(NULL, "arith.andi", x, y)
#define OR(x, y) BINARY(NULL, "arith.ori", x, y)
#define SHIFT_LEFT(x, y) BINARY(NULL, "arith.shli", x, y)
#define SHIFT_RIGHT(x, y) BINARY(NULL, "arith.shrsi", x, y)
#define HAS_BIT(x, bit) COMPARE_INTEGERS(INT_NE, AND(x, bit), 0)

static inline Term termBits(Term x) {
  return termToInteger("arith.bitcast", x, typeBits(termElementType(x)));
}

static inline Term termFromBits(Term bits) {
  return termToFloat("arith.bitcast", bits, typeBits(termElementType(bits)));
}

#endif
