// Formulas over scalars or tiles. Making a lazy value emits nothing, so they nest freely; lazyEmit
// then builds the arith and math ops, operands first and left to right.
//
// Wherever the macros below take a lazy value they also take a C number, which gets the type of the
// other operands. Lazy values live as long as the arena of the lazy value that they were made from.
#ifndef NORM_MATH_LAZY_H
#define NORM_MATH_LAZY_H

#include "lib/ir/arith_ops.h"

typedef struct Lazy {
  struct LazyStep *step; // NULL for a number that has no type yet.
  double real;
  int64_t integer;
} Lazy;

Lazy lazyOfValue(Arena *arena, Builder *b, MlirValue value);
MlirValue lazyEmit(Lazy lazy);

MlirType lazyElementType(Lazy lazy);
static inline bool lazyIsDouble(Lazy lazy) {
  return mlirTypeIsAF64(lazyElementType(lazy));
}

/// `number` with the type of `model`.
Lazy lazyTyped(Lazy model, Lazy number);
/// An op whose result has its operands' type. `integerName` serves integer operands.
Lazy lazyApply(const char *name, const char *integerName, int count, const Lazy *operands);
Lazy lazyCompare(FloatPredicate predicate, Lazy x, Lazy y);
Lazy lazyCompareIntegers(IntPredicate predicate, Lazy x, Lazy y);
/// Lets the op that gives `lazy` be the hardware's approximation.
Lazy lazyApproximate(Lazy lazy);
/// A cast by name to a float or an integer of so many bits.
Lazy lazyToFloat(const char *name, Lazy x, int bits);
Lazy lazyToInteger(const char *name, Lazy x, int bits);

/// c[0] + c[1] x + ... + c[count - 1] x^(count - 1).
Lazy lazyPolynomial(Lazy x, const double *c, int count);
/// The same, with c[k] = coefficient(k).
Lazy lazySeries(Lazy x, double (*coefficient)(int), int count);

static inline Lazy lazyOfLazy(Lazy lazy) {
  return lazy;
}

static inline Lazy lazyOfReal(double value) {
  return (Lazy){.real = value};
}

static inline Lazy lazyOfInteger(int64_t value) {
  return (Lazy){.real = (double)value, .integer = value};
}

#define LAZY(x)                                                                                    \
  _Generic((x), Lazy: lazyOfLazy, double: lazyOfReal, float: lazyOfReal, default: lazyOfInteger)(x)
#define UNARY(name, x) lazyApply(name, name, 1, (Lazy[]){LAZY(x)})
#define BINARY(name, integerName, x, y) lazyApply(name, integerName, 2, (Lazy[]){LAZY(x), LAZY(y)})
#define TERNARY(name, x, y, z) lazyApply(name, name, 3, (Lazy[]){LAZY(x), LAZY(y), LAZY(z)})

#define LIKE(model, number) lazyTyped(model, LAZY(number))
#define ADD(x, y) BINARY("arith.addf", "arith.addi", x, y)
#define SUB(x, y) BINARY("arith.subf", "arith.subi", x, y)
#define MUL(x, y) BINARY("arith.mulf", "arith.muli", x, y)
#define DIV(x, y) BINARY("arith.divf", "arith.divsi", x, y)
/// In f32, x times the hardware's reciprocal of y, which must lie in [2^-126, 2^126].
#define FAST_DIV(x, y) lazyApproximate(DIV(x, y))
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
#define LESS(x, y) lazyCompare(FLOAT_OLT, LAZY(x), LAZY(y))
#define EQUAL(x, y) lazyCompare(FLOAT_OEQ, LAZY(x), LAZY(y))
/// True if either side is NaN.
#define DIFFERENT(x, y) lazyCompare(FLOAT_UNE, LAZY(x), LAZY(y))
#define COMPARE_INTEGERS(predicate, x, y) lazyCompareIntegers(predicate, LAZY(x), LAZY(y))

#define AND(x, y) BINARY(NULL, "arith.andi", x, y)
#define OR(x, y) BINARY(NULL, "arith.ori", x, y)
#define SHIFT_LEFT(x, y) BINARY(NULL, "arith.shli", x, y)
#define SHIFT_RIGHT(x, y) BINARY(NULL, "arith.shrsi", x, y)
#define HAS_BIT(x, bit) COMPARE_INTEGERS(INT_NE, AND(x, bit), 0)

static inline Lazy lazyBits(Lazy x) {
  return lazyToInteger("arith.bitcast", x, typeBits(lazyElementType(x)));
}

static inline Lazy lazyFromBits(Lazy bits) {
  return lazyToFloat("arith.bitcast", bits, typeBits(lazyElementType(bits)));
}

#endif
