#include "lib/rows/size.h"

#include "lib/support/integer.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_FACTORS = 32 };

// Stands for "any divisor", which is what 0 has; far above any alignment that matters.
static const int64_t anyDivisor = INT64_C(1) << 40;

typedef struct Interned {
  Expr expr; // First, so that a Size points to its Interned.
  struct Interned *collision;
  int id;
  int64_t weight;
  Size binding;
  Size resolved;
  int resolvedAt;
  Range known;
} Interned;

static Interned *interned(Size size) {
  return (Interned *)size;
}

static uintptr_t hashOf(const Expr *expr) {
  uintptr_t hash = (uintptr_t)expr->kind * 31 + (uintptr_t)expr->value;
  hash = (hash * 1000003 + (uintptr_t)expr->left) * 1000003 + (uintptr_t)expr->right;
  for (const char *c = expr->name; c && *c; c++)
    hash = hash * 131 + (unsigned char)*c;
  return hash << 1 | 1;
}

static bool sameExpr(const Expr *a, const Expr *b) {
  return a->kind == b->kind && a->value == b->value && a->left == b->left && a->right == b->right &&
         (!a->name || !strcmp(a->name, b->name));
}

static Size intern(Sizes *sizes, Expr expr, int64_t min) {
  const void *key = (const void *)hashOf(&expr); // NOLINT(performance-no-int-to-ptr)
  Interned *first = mapGet(&sizes->interned, key);
  for (Interned *node = first; node; node = node->collision)
    if (sameExpr(&node->expr, &expr))
      return &node->expr;
  Interned *node = ARENA_NEW(sizes->arena, Interned, 1);
  *node = (Interned){.expr = expr,
                     .collision = first,
                     .id = sizes->count++,
                     .weight = expr.left ? 1 + sizeWeight(expr.left) + sizeWeight(expr.right) : 1,
                     .known = {min, UNBOUNDED, 1}};
  mapSet(sizes->arena, &sizes->interned, key, node);
  return &node->expr;
}

Size sizeConstant(Sizes *sizes, int64_t value) {
  return intern(sizes, (Expr){.kind = EXPR_CONSTANT, .value = value}, -UNBOUNDED);
}

Size sizeName(Sizes *sizes, const char *name) {
  return intern(sizes, (Expr){.kind = EXPR_NAME, .name = name}, 0);
}

Size sizeSignedName(Sizes *sizes, const char *name) {
  return intern(sizes, (Expr){.kind = EXPR_NAME, .name = name}, -UNBOUNDED);
}

Size sizeStride(Sizes *sizes, const char *tensor, int dimension) {
  return intern(sizes, (Expr){.kind = EXPR_STRIDE, .name = tensor, .value = dimension}, 0);
}

static Size binary(Sizes *sizes, ExprKind kind, Size left, Size right) {
  return intern(sizes, (Expr){.kind = kind, .left = left, .right = right}, -UNBOUNDED);
}

static bool isConstant(Size size, int64_t value) {
  return size->kind == EXPR_CONSTANT && size->value == value;
}

// The normal form of a product: its factors in the order they were made, then one constant.
typedef struct Product {
  Size factors[MAX_FACTORS];
  int count;
  int64_t constant;
} Product;

static bool productGather(Product *product, Size size) {
  if (size->kind == EXPR_CONSTANT)
    return exprApply(EXPR_MUL, product->constant, size->value, &product->constant);
  if (size->kind == EXPR_MUL)
    return productGather(product, size->left) && productGather(product, size->right);
  if (product->count == MAX_FACTORS)
    return false;
  int at = product->count++;
  for (; at > 0 && sizeIsNewer(product->factors[at - 1], size); at--)
    product->factors[at] = product->factors[at - 1];
  product->factors[at] = size;
  return true;
}

static Size productSize(Sizes *sizes, const Product *product) {
  Size constant = sizeConstant(sizes, product->constant);
  if (!product->count || !product->constant)
    return constant;
  Size size = product->factors[0];
  for (int i = 1; i < product->count; i++)
    size = binary(sizes, EXPR_MUL, size, product->factors[i]);
  return product->constant == 1 ? size : binary(sizes, EXPR_MUL, size, constant);
}

static bool productRemove(Product *product, Size factor) {
  int at = 0;
  while (at < product->count && product->factors[at] != factor)
    at++;
  if (at == product->count)
    return false;
  for (product->count--; at < product->count; at++)
    product->factors[at] = product->factors[at + 1];
  return true;
}

// left / right if every factor of `right` is one of `left`, else NULL.
static Size exactQuotient(Sizes *sizes, Size left, Size right) {
  Product top = {.constant = 1};
  Product bottom = {.constant = 1};
  if (!productGather(&top, left) || !productGather(&bottom, right) || bottom.constant <= 0 ||
      top.constant % bottom.constant)
    return NULL;
  top.constant /= bottom.constant;
  for (int i = 0; i < bottom.count; i++)
    if (!productRemove(&top, bottom.factors[i]))
      return NULL;
  return productSize(sizes, &top);
}

// a / k * k is a, where k is known to divide it.
static Size productUndivided(Sizes *sizes, Product *product) {
  for (int i = 0; i < product->count; i++) {
    Size factor = product->factors[i];
    int64_t by = factor->kind == EXPR_DIV ? factor->right->value : 0;
    if (by <= 0 || factor->right->kind != EXPR_CONSTANT || product->constant % by ||
        sizeRange(sizes, factor->left).divisor % by)
      continue;
    productRemove(product, factor);
    product->constant /= by;
    return sizeMul(sizes, productSize(sizes, product), factor->left);
  }
  return productSize(sizes, product);
}

// NULL where no rule applies.
static Size simplify(Sizes *sizes, ExprKind kind, Size left, Size right) {
  Product product = {.constant = 1};
  switch (kind) {
  case EXPR_ADD:
    if (isConstant(left, 0))
      return right;
    return isConstant(right, 0) ? left : NULL;
  case EXPR_SUB:
    if (left == right)
      return sizeConstant(sizes, 0);
    return isConstant(right, 0) ? left : NULL;
  case EXPR_MUL:
    if (productGather(&product, left) && productGather(&product, right))
      return productUndivided(sizes, &product);
    return NULL;
  case EXPR_DIV:
  case EXPR_CDIV:
    return exactQuotient(sizes, left, right);
  case EXPR_MOD:
    return exactQuotient(sizes, left, right) ? sizeConstant(sizes, 0) : NULL;
  case EXPR_MIN:
  case EXPR_MAX:
    return left == right ? left : NULL;
  case EXPR_EQ:
  case EXPR_LE:
  case EXPR_GE:
    return left == right ? sizeConstant(sizes, 1) : NULL;
  default:
    return NULL;
  }
}

Size sizeApply(Sizes *sizes, ExprKind kind, Size left, Size right) {
  left = sizeResolve(sizes, left);
  right = sizeResolve(sizes, right);
  int64_t value = 0;
  if (left->kind == EXPR_CONSTANT && right->kind == EXPR_CONSTANT &&
      exprApply(kind, left->value, right->value, &value))
    return sizeConstant(sizes, value);
  Size simpler = simplify(sizes, kind, left, right);
  Size size = simpler ? simpler : binary(sizes, kind, left, right);
  interned(size)->resolved = size;
  interned(size)->resolvedAt = sizes->generation;
  return size;
}

Size sizeApplyInt(Sizes *sizes, ExprKind kind, Size left, int64_t right) {
  return sizeApply(sizes, kind, left, sizeConstant(sizes, right));
}

Size sizeAdd(Sizes *sizes, Size left, Size right) {
  return sizeApply(sizes, EXPR_ADD, left, right);
}

Size sizeMul(Sizes *sizes, Size left, Size right) {
  return sizeApply(sizes, EXPR_MUL, left, right);
}

void sizeBind(Sizes *sizes, Size atom, Size value) {
  interned(atom)->binding = value;
  sizes->generation++;
}

Size sizeResolve(Sizes *sizes, Size size) {
  Interned *node = interned(size);
  if (node->binding)
    return sizeResolve(sizes, node->binding);
  if (!size->left)
    return size;
  if (!node->resolved || node->resolvedAt != sizes->generation) {
    node->resolved = sizeApply(sizes, size->kind, size->left, size->right);
    node->resolvedAt = sizes->generation;
  }
  return node->resolved;
}

bool sizeIsAtom(Size size) {
  return size->name != NULL;
}

bool sizeContains(Size size, Size atom) {
  return size == atom ||
         (size->left && (sizeContains(size->left, atom) || sizeContains(size->right, atom)));
}

Size sizeNewestAtom(Size size) {
  if (!size->left)
    return sizeIsAtom(size) ? size : NULL;
  Size left = sizeNewestAtom(size->left);
  Size right = sizeNewestAtom(size->right);
  return !left || (right && sizeIsNewer(right, left)) ? right : left;
}

bool sizeIsNewer(Size a, Size b) {
  return interned(a)->id > interned(b)->id;
}

int64_t sizeWeight(Size size) {
  return interned(size)->weight;
}

bool sizeEqual(Sizes *sizes, Size a, Size b) {
  return sizeResolve(sizes, a) == sizeResolve(sizes, b);
}

bool sizeIs(Sizes *sizes, Size size, int64_t value) {
  return isConstant(sizeResolve(sizes, size), value);
}

bool sizeIsConstant(Sizes *sizes, Size size, int64_t *out_value) {
  size = sizeResolve(sizes, size);
  if (size->kind == EXPR_CONSTANT)
    *out_value = size->value;
  return size->kind == EXPR_CONSTANT;
}

const char *sizeText(Sizes *sizes, Size size) {
  return sizeTextOfTree(sizes, sizeResolve(sizes, size));
}

const char *sizeTextOfTree(Sizes *sizes, const Expr *tree) {
  Text text = {0};
  exprPrint(tree, &text);
  const char *copy = arenaCopyString(sizes->arena, textString(&text), text.length);
  textDestroy(&text);
  exprTableAdd(sizes->printed, copy, tree);
  return copy;
}

// Bounds are worked out only over values that are not negative, where arithmetic is monotonic.

static int64_t saturating(ExprKind kind, int64_t a, int64_t b) {
  int64_t value = 0;
  return exprApply(kind, a, b, &value) ? value : UNBOUNDED;
}

static int64_t divisorProduct(int64_t a, int64_t b) {
  int64_t product = saturating(EXPR_MUL, a, b);
  return product <= anyDivisor ? product : maxInt(a, b);
}

static Range rangeOfQuotient(ExprKind kind, Range a, Range b) {
  int64_t least = maxInt(b.min, 1);
  bool exact = b.min == b.max && a.divisor % least == 0;
  return (Range){b.max == UNBOUNDED ? 0 : saturating(kind, a.min, maxInt(b.max, 1)),
                 a.max == UNBOUNDED ? UNBOUNDED : saturating(kind, a.max, least),
                 exact ? a.divisor / least : 1};
}

static Range rangeOfOperator(ExprKind kind, Range a, Range b) {
  int64_t common = gcdInt(a.divisor, b.divisor);
  if (a.min < 0 || b.min < 0) {
    int64_t divisor = kind == EXPR_ADD || kind == EXPR_SUB ? common : 1;
    return (Range){-UNBOUNDED, UNBOUNDED,
                   kind == EXPR_MUL ? divisorProduct(a.divisor, b.divisor) : divisor};
  }
  switch (kind) {
  case EXPR_ADD:
  case EXPR_MIN:
  case EXPR_MAX:
    return (Range){saturating(kind, a.min, b.min), saturating(kind, a.max, b.max), common};
  case EXPR_SUB:
    return (Range){a.min - b.max, a.max == UNBOUNDED ? UNBOUNDED : a.max - b.min, common};
  case EXPR_MUL:
    return (Range){saturating(kind, a.min, b.min), saturating(kind, a.max, b.max),
                   divisorProduct(a.divisor, b.divisor)};
  case EXPR_DIV:
  case EXPR_CDIV:
    return rangeOfQuotient(kind, a, b);
  case EXPR_MOD:
    if (b.min == b.max && common == b.min)
      return (Range){0, 0, anyDivisor};
    return (Range){0, minInt(a.max, maxInt(b.max, 1) - 1), common};
  default:
    return (Range){0, 1, 1};
  }
}

static Range rangeIntersect(Range a, Range b) {
  return (Range){maxInt(a.min, b.min), minInt(a.max, b.max),
                 divisorProduct(a.divisor / gcdInt(a.divisor, b.divisor), b.divisor)};
}

// A fact about the product of the rows should also bound that product times a constant, which the
// normal form gives as (product) * constant, so the recursion finds it.
static Range rangeOfResolved(Size size) {
  if (size->kind == EXPR_CONSTANT) {
    bool usable = size->value && size->value != INT64_MIN;
    return (Range){size->value, size->value, usable ? llabs(size->value) : anyDivisor};
  }
  if (!size->left)
    return interned(size)->known;
  Range derived =
      rangeOfOperator(size->kind, rangeOfResolved(size->left), rangeOfResolved(size->right));
  return rangeIntersect(derived, interned(size)->known);
}

bool sizeConstrain(Sizes *sizes, Size size, Range range) {
  size = sizeResolve(sizes, size);
  if (size->kind == EXPR_CONSTANT)
    return range.min <= size->value && size->value <= range.max && size->value % range.divisor == 0;
  interned(size)->known = rangeIntersect(interned(size)->known, range);
  sizes->generation++;
  Range left = rangeOfResolved(size);
  return left.min <= left.max;
}

Range sizeRange(Sizes *sizes, Size size) {
  return rangeOfResolved(sizeResolve(sizes, size));
}

Size sizeSubstitute(Sizes *sizes, const Map *values, Size size) {
  size = sizeResolve(sizes, size);
  Size value = mapGet(values, size);
  if (value || !size->left)
    return value ? value : size;
  Size left = sizeSubstitute(sizes, values, size->left);
  return sizeApply(sizes, size->kind, left, sizeSubstitute(sizes, values, size->right));
}
