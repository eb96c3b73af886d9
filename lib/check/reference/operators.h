// Elementwise operators on intervals. Float results are exact here, up to f64; the caller rounds.
#ifndef NORM_CHECK_REFERENCE_OPERATORS_H
#define NORM_CHECK_REFERENCE_OPERATORS_H

#include "lib/check/reference/strip.h"

typedef enum Opcode {
  // Floats to floats.
  OP_COPY,
  OP_NEGATE,
  OP_ABS,
  OP_SQUARE,
  OP_ADD,
  OP_SUBTRACT,
  OP_MULTIPLY,
  OP_DIVIDE,
  OP_MAXIMUM, // This and the next propagate NaN.
  OP_MINIMUM,
  OP_MAX_NUMBER,
  OP_MIN_NUMBER,
  OP_EXP,
  OP_CALL, // `function`, which is monotonic on each side of zero.
  OP_WAVE, // `function`, which is sin or cos.
  OP_TAN,
  OP_POWER,
  OP_ATAN2,
  OP_COPY_SIGN,
  OP_REMAINDER,

  // Floats to floats, for reasoning about the bounds themselves.
  OP_UPPER_END,     // As a point.
  OP_MIDDLE,        // As a point, unless it is unbounded.
  OP_WIDTH,         // As a point; 0 if it is not finite.
  OP_SPACING,       // Of `source`, at the operand.
  OP_AROUND,        // The first operand, give or take the second.
  OP_MEET,          // What both operands allow.
  OP_GUARD_PRODUCT, // A product of `source`s, given the largest that a partial product can be.

  // Integers to integers.
  OP_INT_ADD,
  OP_INT_SUBTRACT,
  OP_INT_MULTIPLY,
  OP_INT_MULTIPLY_HIGH,
  OP_INT_DIVIDE,
  OP_INT_FLOOR_DIVIDE,
  OP_INT_CEIL_DIVIDE,
  OP_INT_REMAINDER,
  OP_INT_MAX,
  OP_INT_MIN,
  OP_INT_SHIFT_LEFT,
  OP_INT_SHIFT_RIGHT,
  OP_INT_AND,
  OP_INT_OR,
  OP_INT_XOR,
  OP_INT_POWER,
  OP_INT_ABS,
  OP_INT_POPULATION,
  OP_INT_LEADING_ZEROS,
  OP_INT_TRAILING_ZEROS,
  OP_INT_RESIZE,

  // Between kinds of type.
  OP_COMPARE,
  OP_SELECT,
  OP_INT_TO_FLOAT,
  OP_FLOAT_TO_INT, // Toward zero. Out of range, anything.
  OP_SATURATE_TO_INT,
  OP_BITCAST,
} Opcode;

enum { OUTCOME_LESS = 1, OUTCOME_EQUAL = 2, OUTCOME_GREATER = 4, OUTCOME_UNORDERED = 8 };

typedef struct Operator {
  Opcode code;
  NormElementType source; ///< The first operand's type.
  NormElementType result;
  bool isUnsigned;
  int outcomes; ///< Those that make a comparison true.
  double (*function)(double);
} Operator;

/// `operands` has three entries, with the first repeated for those that the operator lacks. `out`
/// overlaps none of them.
void operatorApply(const Operator *op, const Strip *operands, Strip *out, int count);

/// The same for one element.
Interval operatorApplyOnce(const Operator *op, Interval a, Interval b);

/// Its halves, for the first two groups of opcodes and for the third.
void operatorApplyToFloats(const Operator *op, const Strip *a, const Strip *b, Strip *out,
                           int count);
Interval operatorOfIntegers(const Operator *op, Interval a, Interval b);

/// The least interval that holds two float intervals, or two of any type.
Interval intervalJoin(Interval a, Interval b);
Interval intervalJoinAs(NormElementType element, Interval a, Interval b);

#endif
