// Expressions over 64-bit sizes, strides and addresses: the language of signatures, facts, guards,
// grids and kernel arguments.
//
//   stride(x, 0) % 8 == 0 && cdiv(M, 4) <= 65535
#ifndef NORM_ABI_EXPR_H
#define NORM_ABI_EXPR_H

#include "lib/support/arena.h"
#include "lib/support/integer.h"
#include "lib/support/status.h"
#include "lib/support/text.h"

#include <stdint.h>

typedef enum ExprKind {
  EXPR_CONSTANT,   // value
  EXPR_NAME,       // name
  EXPR_SIZE,       // size(name, value)
  EXPR_STRIDE,     // stride(name, value)
  EXPR_CONTIGUOUS, // contiguous(name)
  EXPR_NOT,        // !left
  EXPR_ADD,        // This one and the rest take left and right; -a is 0 - a.
  EXPR_SUB,
  EXPR_MUL,
  EXPR_DIV,
  EXPR_MOD,
  EXPR_CDIV,
  EXPR_MIN,
  EXPR_MAX,
  EXPR_EQ,
  EXPR_NE,
  EXPR_LT,
  EXPR_LE,
  EXPR_GT,
  EXPR_GE,
  EXPR_AND,
  EXPR_OR,
} ExprKind;

typedef struct Expr {
  ExprKind kind;
  int64_t value;
  const char *name;
  const struct Expr *left;
  const struct Expr *right;
} Expr;

/// Parses all of `text`. The tree lives in `arena`.
NORM_MUST_USE NormStatus exprParse(Arena *arena, const char *text, size_t length,
                                   const Expr **out_expr);

/// Appends text that parses back to `expr`, with no needless parentheses.
void exprPrint(const Expr *expr, Text *out_text);

// Guards mostly divide by powers of two, and a launch evaluates dozens of them.
static inline bool exprDivide(ExprKind kind, int64_t left, int64_t right, int64_t *out_value) {
  if (right == 0 || (left == INT64_MIN && right == -1))
    return false;
  int64_t quotient = left >= 0 && isPowerOfTwo(right) ? left >> floorLog2(right) : left / right;
  int64_t rest = left - quotient * right;
  bool up = kind == EXPR_CDIV && rest != 0 && (rest < 0) == (right < 0);
  *out_value = kind == EXPR_MOD ? rest : quotient + up;
  return true;
}

/// Applies a binary operator; / and % truncate. False on overflow or division by zero.
static inline bool exprApply(ExprKind kind, int64_t left, int64_t right, int64_t *out_value) {
  switch (kind) {
  case EXPR_ADD:
    return !__builtin_add_overflow(left, right, out_value);
  case EXPR_SUB:
    return !__builtin_sub_overflow(left, right, out_value);
  case EXPR_MUL:
    return !__builtin_mul_overflow(left, right, out_value);
  case EXPR_DIV:
  case EXPR_MOD:
  case EXPR_CDIV:
    return exprDivide(kind, left, right, out_value);
  case EXPR_MIN:
    *out_value = minInt(left, right);
    return true;
  case EXPR_MAX:
    *out_value = maxInt(left, right);
    return true;
  case EXPR_EQ:
    *out_value = left == right;
    return true;
  case EXPR_NE:
    *out_value = left != right;
    return true;
  case EXPR_LT:
    *out_value = left < right;
    return true;
  case EXPR_LE:
    *out_value = left <= right;
    return true;
  case EXPR_GT:
    *out_value = left > right;
    return true;
  case EXPR_GE:
    *out_value = left >= right;
    return true;
  case EXPR_AND:
    *out_value = left && right;
    return true;
  case EXPR_OR:
    *out_value = left || right;
    return true;
  default:
    return false;
  }
}

/// How deep parentheses, calls and unary operators may nest, and the nodes of a tree. These bound
/// the depth of every tree, so code that walks one may recurse.
enum { EXPR_MAX_NESTING = 64, EXPR_MAX_TERMS = 2048 };

/// For grammars that hold expressions. Set the first three fields. The first failure sticks: after
/// it nothing is accepted, and what the functions return is valid but means nothing.
typedef struct ExprParser {
  Arena *arena;
  const char *text;
  size_t length;
  size_t at;
  int depth;
  int subexpressions;
  NormStatus status;
} ExprParser;

bool exprParserAccept(ExprParser *parser, const char *token);
void exprParserExpect(ExprParser *parser, const char *token);
const char *exprParserName(ExprParser *parser);
const Expr *exprParserExpression(ExprParser *parser);
__attribute__((format(printf, 2, 3))) void exprParserFail(ExprParser *parser, const char *format,
                                                          ...);
/// Expects the end of the text, and hands over the status.
NORM_MUST_USE NormStatus exprParserFinish(ExprParser *parser);

#endif
