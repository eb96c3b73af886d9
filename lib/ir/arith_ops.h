// Typed helpers for arith and math. Each works on scalars and on tensors; a result has its first
// operand's type unless one is given.
#ifndef NORM_IR_ARITH_OPS_H
#define NORM_IR_ARITH_OPS_H

#include "lib/ir/builder.h"

/// arith's numbering of its integer predicates.
typedef enum IntPredicate {
  INT_EQ,
  INT_NE,
  INT_SLT,
  INT_SLE,
  INT_SGT,
  INT_SGE,
  INT_ULT,
  INT_ULE,
  INT_UGT,
  INT_UGE,
} IntPredicate;

/// arith's numbering of the float predicates in use.
typedef enum FloatPredicate {
  FLOAT_OEQ = 1,
  FLOAT_OGT = 2,
  FLOAT_OGE = 3,
  FLOAT_OLT = 4,
  FLOAT_OLE = 5,
  FLOAT_ONE = 6,
  FLOAT_ORD = 7,
  FLOAT_UEQ = 8,
  FLOAT_UGT = 9,
  FLOAT_UGE = 10,
  FLOAT_ULT = 11,
  FLOAT_ULE = 12,
  FLOAT_UNE = 13,
  FLOAT_UNO = 14,
} FloatPredicate;

/// Constants; for a statically shaped type, a splat.
MlirValue buildConstant(Builder *b, MlirType type, MlirAttribute element);
MlirValue buildInt(Builder *b, MlirType type, int64_t value);
MlirValue buildFloat(Builder *b, MlirType type, double value);

/// Any op with no attributes, by name: buildBinary(b, "arith.divui", x, y).
MlirValue buildUnary(Builder *b, const char *name, MlirValue x);
MlirValue buildBinary(Builder *b, const char *name, MlirValue x, MlirValue y);
/// Any cast by name; `x` itself if it already has this element type.
MlirValue buildCast(Builder *b, const char *name, MlirValue x, MlirType element);

/// These choose the float or the integer op by the operands' type.
MlirValue buildAdd(Builder *b, MlirValue x, MlirValue y);
MlirValue buildSub(Builder *b, MlirValue x, MlirValue y);
MlirValue buildMul(Builder *b, MlirValue x, MlirValue y);

MlirValue buildCompareInt(Builder *b, IntPredicate predicate, MlirValue x, MlirValue y);
MlirValue buildCompareFloat(Builder *b, FloatPredicate predicate, MlirValue x, MlirValue y);
MlirValue buildSelect(Builder *b, MlirValue condition, MlirValue x, MlirValue y);

/// Widens or rounds to another float type; between types of one width it goes through f32.
MlirValue buildFloatCast(Builder *b, MlirValue x, MlirType element);
/// Sign-extends or truncates to another integer type, or to or from index.
MlirValue buildIntCast(Builder *b, MlirValue x, MlirType element);

/// Sets the flags ("contract", "afn", ...) of the op that gives `x`, and returns `x`.
MlirValue withFastMath(Builder *b, MlirValue x, const char *flags);

/// The value of an integer arith.constant, scalar or splat.
bool matchInt(MlirValue value, int64_t *out_value);
/// The same for a float.
bool matchFloat(MlirValue value, double *out_value);

typedef enum FastMathFlag {
  FAST_MATH_REASSOC = 1,
  FAST_MATH_NNAN = 2,
  FAST_MATH_NINF = 4,
  FAST_MATH_NSZ = 8,
  FAST_MATH_ARCP = 16,
  FAST_MATH_CONTRACT = 32,
  FAST_MATH_AFN = 64,
  FAST_MATH_ALL = 127,
} FastMathFlag;

/// The FastMathFlag bits of an arith or math op; 0 for any other.
unsigned opFastMath(MlirOperation op);
/// The name of one flag, such as "afn".
const char *fastMathName(FastMathFlag flag);

#endif
