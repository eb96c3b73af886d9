// Expressions over 64-bit sizes, strides and addresses: the language of signatures, facts, guards,
// grids and kernel arguments.
//
//   stride(x, 0) % 8 == 0 && cdiv(M, 4) <= 65535
#ifndef NORM_BASE_EXPR_H
#define NORM_BASE_EXPR_H

#include "lib/base/arena.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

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

/// Applies a binary operator. False on overflow or division by zero.
bool exprApply(ExprKind kind, int64_t left, int64_t right, int64_t *out_value);

#endif
