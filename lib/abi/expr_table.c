#include "lib/abi/expr_table.h"

#include <string.h>

typedef struct ExprEntry {
  const struct ExprEntry *before;
  const char *text;
  const Expr *expr;
} ExprEntry;

static const Expr *find(const ExprTable *table, const char *text) {
  for (const ExprEntry *entry = table ? table->last : NULL; entry; entry = entry->before)
    if (!strcmp(entry->text, text))
      return entry->expr;
  return NULL;
}

// NULL if memory runs out, or if the tree is deeper than `depth`.
static const Expr *copyOf(Arena *arena, const Expr *expr, int depth) {
  Expr *copy = depth ? ARENA_NEW(arena, Expr, 1) : NULL;
  if (!copy)
    return NULL;
  *copy = *expr;
  copy->name = expr->name ? arenaCopyString(arena, expr->name, strlen(expr->name)) : NULL;
  copy->left = expr->left ? copyOf(arena, expr->left, depth - 1) : NULL;
  copy->right = expr->right ? copyOf(arena, expr->right, depth - 1) : NULL;
  bool isWhole =
      !copy->name == !expr->name && !copy->left == !expr->left && !copy->right == !expr->right;
  return isWhole ? copy : NULL;
}

// What may be past the parser's limits is left for it to judge, since a bundle must read back.
void exprTableAdd(ExprTable *table, const char *text, const Expr *expr) {
  if (!table || strlen(text) > EXPR_MAX_TERMS || find(table, text))
    return;
  ExprEntry *entry = ARENA_NEW(&table->arena, ExprEntry, 1);
  if (!entry)
    return;
  *entry = (ExprEntry){table->last, arenaCopyString(&table->arena, text, strlen(text)),
                       copyOf(&table->arena, expr, EXPR_MAX_NESTING / 2)};
  if (entry->text && entry->expr)
    table->last = entry;
}

NormStatus exprTableRead(ExprTable *table, Arena *arena, const char *text, const Expr **out_expr) {
  const Expr *known = find(table, text);
  if (known) {
    *out_expr = copyOf(arena, known, EXPR_MAX_NESTING);
    return *out_expr ? normStatusOk() : statusOutOfMemory();
  }
  RETURN_IF_FAILED(exprParse(arena, text, strlen(text), out_expr));
  exprTableAdd(table, text, *out_expr);
  return normStatusOk();
}
