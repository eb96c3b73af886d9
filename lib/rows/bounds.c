#include "lib/rows/bounds.h"

// How many minima and maxima one proof may look into, along each of its branches.
enum { MAX_CASE_SPLITS = 6 };

static void addProduct(LinearSum *sum, int64_t *total, int64_t a, int64_t b) {
  int64_t product = 0;
  sum->overflows |=
      !exprApply(EXPR_MUL, a, b, &product) || !exprApply(EXPR_ADD, *total, product, total);
}

static void addMultiple(Arena *arena, LinearSum *sum, Size size, int64_t factor) {
  int64_t scaled = 0;
  if (size->kind == EXPR_CONSTANT) {
    addProduct(sum, &sum->constant, size->value, factor);
  } else if (size->kind == EXPR_ADD || size->kind == EXPR_SUB) {
    addProduct(sum, &scaled, factor, size->kind == EXPR_ADD ? 1 : -1);
    addMultiple(arena, sum, size->left, factor);
    addMultiple(arena, sum, size->right, scaled);
  } else if (size->kind == EXPR_MUL && size->right->kind == EXPR_CONSTANT) {
    addProduct(sum, &scaled, factor, size->right->value);
    addMultiple(arena, sum, size->left, scaled);
  } else {
    size_t at = 0;
    while (at < sum->multiples.count && sum->multiples.items[at].size != size)
      at++;
    if (at == sum->multiples.count)
      ARRAY_PUSH(arena, sum->multiples, (Multiple){size, 0});
    addProduct(sum, &sum->multiples.items[at].factor, factor, 1);
  }
}

static void addSum(Arena *arena, LinearSum *sum, const LinearSum *other, int64_t sign) {
  sum->overflows |= other->overflows;
  addProduct(sum, &sum->constant, other->constant, sign);
  for (size_t i = 0; i < other->multiples.count; i++) {
    int64_t factor = 0;
    addProduct(sum, &factor, other->multiples.items[i].factor, sign);
    addMultiple(arena, sum, other->multiples.items[i].size, factor);
  }
}

static LinearSum differenceOf(Sizes *sizes, Size a, Size b) {
  LinearSum sum = {0};
  addMultiple(sizes->arena, &sum, sizeResolve(sizes, a), 1);
  addMultiple(sizes->arena, &sum, sizeResolve(sizes, b), -1);
  return sum;
}

// `size`, plus the terms of `sum` that have this sign.
static Size withTerms(Sizes *sizes, Size size, const LinearSum *sum, int64_t sign) {
  ExprKind kind = sign > 0 ? EXPR_ADD : EXPR_SUB;
  for (size_t i = 0; i <= sum->multiples.count; i++) {
    Multiple term = i < sum->multiples.count ? sum->multiples.items[i]
                                             : (Multiple){sizeConstant(sizes, 1), sum->constant};
    if (term.factor && (term.factor > 0) == (sign > 0)) {
      Size multiple = sizeApplyInt(sizes, EXPR_MUL, term.size, term.factor);
      size = sizeApply(sizes, kind, size, sizeApplyInt(sizes, EXPR_MUL, multiple, sign));
    }
  }
  return size;
}

Size sizeDifference(Sizes *sizes, Size a, Size b) {
  LinearSum sum = differenceOf(sizes, a, b);
  if (sum.overflows)
    return sizeApply(sizes, EXPR_SUB, a, b);
  return withTerms(sizes, withTerms(sizes, sizeConstant(sizes, 0), &sum, 1), &sum, -1);
}

Bounds boundsCreate(RowProgram *program) {
  Bounds bounds = {.sizes = &program->sizes};
  Map seen = {0};
  for (size_t i = 0; i < program->requirements.count; i++) {
    Size condition = sizeResolve(bounds.sizes, program->requirements.items[i].condition);
    if ((condition->kind != EXPR_LE && condition->kind != EXPR_GE) || mapGet(&seen, condition))
      continue;
    mapSet(program->arena, &seen, condition, condition);
    LinearSum sum = condition->kind == EXPR_GE
                        ? differenceOf(bounds.sizes, condition->left, condition->right)
                        : differenceOf(bounds.sizes, condition->right, condition->left);
    if (!sum.overflows)
      ARRAY_PUSH(program->arena, bounds.notNegative, sum);
  }
  return bounds;
}

// Whether `sum` is `size` and a constant.
static bool variesOnlyWith(const LinearSum *sum, Size size) {
  bool found = false;
  for (size_t i = 0; i < sum->multiples.count; i++) {
    Multiple term = sum->multiples.items[i];
    if (term.factor != (term.size == size))
      return false;
    found |= term.size == size;
  }
  return found;
}

static int64_t leastValue(const Bounds *bounds, Size size) {
  int64_t least = sizeRange(bounds->sizes, size).min;
  for (size_t i = 0; i < bounds->notNegative.count; i++) {
    const LinearSum *known = &bounds->notNegative.items[i];
    if (known->constant != INT64_MIN && variesOnlyWith(known, size))
      least = maxInt(least, -known->constant);
  }
  return least;
}

static bool termsAreNotNegative(const Bounds *bounds, LinearSum sum) {
  for (size_t i = 0; i < sum.multiples.count && !sum.overflows; i++) {
    Multiple term = sum.multiples.items[i];
    if (!term.factor)
      continue;
    int64_t worst =
        term.factor > 0 ? leastValue(bounds, term.size) : sizeRange(bounds->sizes, term.size).max;
    if (worst == UNBOUNDED || worst == -UNBOUNDED)
      return false;
    addProduct(&sum, &sum.constant, term.factor, worst);
  }
  return !sum.overflows && sum.constant >= 0;
}

static bool followsFromRequirement(const Bounds *bounds, const LinearSum *sum) {
  for (size_t i = 0; i < bounds->notNegative.count; i++) {
    LinearSum rest = {0};
    addSum(bounds->sizes->arena, &rest, sum, 1);
    addSum(bounds->sizes->arena, &rest, &bounds->notNegative.items[i], -1);
    if (termsAreNotNegative(bounds, rest))
      return true;
  }
  return false;
}

static bool isNotNegative(const Bounds *bounds, const LinearSum *sum, int splits);

// With `choice` in the place of `term`.
static bool isNotNegativeWith(const Bounds *bounds, const LinearSum *sum, Multiple term,
                              Size choice, int splits) {
  LinearSum changed = {0};
  addSum(bounds->sizes->arena, &changed, sum, 1);
  addSum(bounds->sizes->arena, &changed, &(LinearSum){.multiples = {&term, 1}}, -1);
  addMultiple(bounds->sizes->arena, &changed, choice, term.factor);
  return isNotNegative(bounds, &changed, splits + 1);
}

static bool isNotNegative(const Bounds *bounds, const LinearSum *sum, int splits) {
  bool varies = false;
  for (size_t i = 0; i < sum->multiples.count; i++) {
    Multiple term = sum->multiples.items[i];
    varies |= term.factor != 0;
    if (!term.factor || splits == MAX_CASE_SPLITS ||
        (term.size->kind != EXPR_MIN && term.size->kind != EXPR_MAX))
      continue;
    // A maximum that is added is at least either operand, and one that is subtracted is one of
    // them.
    bool eitherDoes = (term.size->kind == EXPR_MAX) == (term.factor > 0);
    if (isNotNegativeWith(bounds, sum, term, term.size->left, splits) == eitherDoes)
      return eitherDoes;
    return isNotNegativeWith(bounds, sum, term, term.size->right, splits);
  }
  return termsAreNotNegative(bounds, *sum) || (varies && followsFromRequirement(bounds, sum));
}

bool boundsAtMost(const Bounds *bounds, Size a, Size b) {
  int64_t first = 0;
  int64_t second = 0;
  if (sizeIsConstant(bounds->sizes, a, &first) && sizeIsConstant(bounds->sizes, b, &second))
    return first <= second;
  LinearSum room = differenceOf(bounds->sizes, b, a);
  return isNotNegative(bounds, &room, 0);
}

Size boundsMin(const Bounds *bounds, Size a, Size b) {
  if (boundsAtMost(bounds, a, b))
    return a;
  return boundsAtMost(bounds, b, a) ? b : sizeApply(bounds->sizes, EXPR_MIN, a, b);
}

Size boundsMax(const Bounds *bounds, Size a, Size b) {
  if (boundsAtMost(bounds, b, a))
    return a;
  return boundsAtMost(bounds, a, b) ? b : sizeApply(bounds->sizes, EXPR_MAX, a, b);
}
