// The IR and an executable hold an expression as text, so that they can be printed and stored. A
// table keeps the tree beside each text, so that what the compiler printed is never parsed.
#ifndef NORM_ABI_EXPR_TABLE_H
#define NORM_ABI_EXPR_TABLE_H

#include "lib/abi/expr.h"

/// Zeroed, it is empty. Destroy its arena. A NULL table keeps nothing.
typedef struct ExprTable {
  Arena arena;
  const struct ExprEntry *last;
} ExprTable;

/// Keeps a copy of `expr`, which `text` must parse to, if memory allows.
void exprTableAdd(ExprTable *table, const char *text, const Expr *expr);

/// As exprParse, but it parses only a text that the table lacks, and then adds that.
NORM_MUST_USE NormStatus exprTableRead(ExprTable *table, Arena *arena, const char *text,
                                       const Expr **out_expr);

#endif
