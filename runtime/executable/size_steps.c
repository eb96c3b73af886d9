// Spells a size out in the few operations that every symbolic algebra has, so that a host needs to
// know neither the syntax of expressions nor what their operators mean:
//
//   a / 2   ->   floor(max(a, 0) / 2) - floor(max(0 - a, 0) / 2)
//   a < b   ->   min(max(b - a, 0), 1)

#include "runtime/executable/signature.h"

typedef struct Steps {
  const Signature *syntax;
  NormSizeBuilder builder;
  void *userData;
  int64_t zero; // the steps of these two constants
  int64_t one;
} Steps;

typedef struct Operand {
  int64_t step;
  bool natural; // it is never negative
} Operand;

static int64_t take(const Steps *s, NormSizeOp op, int64_t left, int64_t right) {
  return s->builder(s->userData, op, left, right);
}

static int64_t negate(const Steps *s, int64_t value) {
  return take(s, NORM_SIZE_SUBTRACT, s->zero, value);
}

static int64_t magnitude(const Steps *s, int64_t value) {
  return take(s, NORM_SIZE_MAX, value, negate(s, value));
}

static int64_t isNonzero(const Steps *s, int64_t value) {
  return take(s, NORM_SIZE_MIN, magnitude(s, value), s->one);
}

static int64_t isLess(const Steps *s, int64_t left, int64_t right) {
  int64_t excess = take(s, NORM_SIZE_MAX, take(s, NORM_SIZE_SUBTRACT, right, left), s->zero);
  return take(s, NORM_SIZE_MIN, excess, s->one);
}

static int64_t opposite(const Steps *s, int64_t truth) {
  return take(s, NORM_SIZE_SUBTRACT, s->one, truth);
}

static int64_t dividePositivePart(const Steps *s, int64_t value, int64_t divisor) {
  return take(s, NORM_SIZE_FLOOR_DIVIDE, take(s, NORM_SIZE_MAX, value, s->zero), divisor);
}

static int64_t divideTowardsZero(const Steps *s, Operand left, Operand right) {
  if (!right.natural) {
    Operand length = {magnitude(s, right.step), true};
    int64_t sign = take(s, NORM_SIZE_FLOOR_DIVIDE, right.step, length.step);
    return take(s, NORM_SIZE_MULTIPLY, sign, divideTowardsZero(s, left, length));
  }
  if (left.natural)
    return take(s, NORM_SIZE_FLOOR_DIVIDE, left.step, right.step);
  int64_t above = dividePositivePart(s, left.step, right.step);
  int64_t below = dividePositivePart(s, negate(s, left.step), right.step);
  return take(s, NORM_SIZE_SUBTRACT, above, below);
}

static int64_t takeRemainder(const Steps *s, Operand left, Operand right) {
  int64_t whole = take(s, NORM_SIZE_MULTIPLY, divideTowardsZero(s, left, right), right.step);
  return take(s, NORM_SIZE_SUBTRACT, left.step, whole);
}

static int64_t divideUp(const Steps *s, Operand left, Operand right) {
  if (!right.natural)
    return negate(s, take(s, NORM_SIZE_FLOOR_DIVIDE, negate(s, left.step), right.step));
  int64_t padding = take(s, NORM_SIZE_SUBTRACT, right.step, s->one);
  return take(s, NORM_SIZE_FLOOR_DIVIDE, take(s, NORM_SIZE_ADD, left.step, padding), right.step);
}

static int64_t compare(const Steps *s, ExprKind kind, int64_t left, int64_t right) {
  switch (kind) {
  case EXPR_LT:
    return isLess(s, left, right);
  case EXPR_GT:
    return isLess(s, right, left);
  case EXPR_GE:
    return opposite(s, isLess(s, left, right));
  case EXPR_LE:
    return opposite(s, isLess(s, right, left));
  case EXPR_NE:
    return isNonzero(s, take(s, NORM_SIZE_SUBTRACT, left, right));
  case EXPR_EQ:
    return opposite(s, compare(s, EXPR_NE, left, right));
  default: {
    int64_t first = isNonzero(s, left);
    return take(s, kind == EXPR_AND ? NORM_SIZE_MIN : NORM_SIZE_MAX, first, isNonzero(s, right));
  }
  }
}

static Operand combine(const Steps *s, ExprKind kind, Operand left, Operand right) {
  bool natural = left.natural && right.natural;
  switch (kind) {
  case EXPR_ADD:
    return (Operand){take(s, NORM_SIZE_ADD, left.step, right.step), natural};
  case EXPR_SUB:
    return (Operand){take(s, NORM_SIZE_SUBTRACT, left.step, right.step), false};
  case EXPR_MUL:
    return (Operand){take(s, NORM_SIZE_MULTIPLY, left.step, right.step), natural};
  case EXPR_DIV:
    return (Operand){divideTowardsZero(s, left, right), natural};
  case EXPR_MOD:
    return (Operand){takeRemainder(s, left, right), left.natural};
  case EXPR_CDIV:
    return (Operand){divideUp(s, left, right), natural};
  case EXPR_MIN:
    return (Operand){take(s, NORM_SIZE_MIN, left.step, right.step), natural};
  case EXPR_MAX:
    return (Operand){take(s, NORM_SIZE_MAX, left.step, right.step), left.natural || right.natural};
  default:
    return (Operand){compare(s, kind, left.step, right.step), true};
  }
}

// A launch takes either reading of a narrow integer's bits, and computes with the signed one.
static int64_t readScalar(const Steps *s, int input) {
  NormElementType element = s->syntax->parameters[input].element;
  int64_t value = take(s, NORM_SIZE_SCALAR, input, 0);
  if (element == NORM_I64 || element == NORM_I1)
    return value;
  int64_t range = INT64_C(1) << elementSizeOf(element).bits;
  int64_t shifted = take(s, NORM_SIZE_ADD, value, take(s, NORM_SIZE_CONSTANT, range / 2, 0));
  int64_t whole = take(s, NORM_SIZE_CONSTANT, range, 0);
  int64_t wraps = take(s, NORM_SIZE_FLOOR_DIVIDE, shifted, whole);
  return take(s, NORM_SIZE_SUBTRACT, value, take(s, NORM_SIZE_MULTIPLY, wraps, whole));
}

static Operand readName(const Steps *s, const Expr *leaf) {
  int dimension = (int)leaf->value;
  int input = signatureFindParameter(s->syntax, leaf->name);
  if (input < 0)
    input = signatureFindSymbol(s->syntax, leaf->name, &dimension);
  else if (leaf->kind == EXPR_NAME)
    return (Operand){readScalar(s, input), false};
  return (Operand){take(s, NORM_SIZE_DIMENSION, input, dimension), true};
}

static Operand spell(const Steps *s, const Expr *expr) {
  if (expr->kind == EXPR_CONSTANT)
    return (Operand){take(s, NORM_SIZE_CONSTANT, expr->value, 0), expr->value >= 0};
  if (expr->name)
    return readName(s, expr);
  Operand left = spell(s, expr->left);
  if (expr->kind == EXPR_NOT)
    return (Operand){opposite(s, isNonzero(s, left.step)), true};
  return combine(s, expr->kind, left, spell(s, expr->right));
}

NormStatus normSignatureBuildSize(const NormSignature *signature, size_t parameter, int dimension,
                                  NormSizeBuilder builder, void *userData, int64_t *out_step) {
  const NormParameter *info = normSignatureGetParameter(signature, parameter);
  if (!info || dimension < 0 || dimension >= info->rank)
    return INVALID_ARGUMENT("parameter %zu has no dimension %d: %s", parameter, dimension,
                            signature->text);
  Steps steps = {.syntax = &signature->syntax, .builder = builder, .userData = userData};
  steps.zero = take(&steps, NORM_SIZE_CONSTANT, 0, 0);
  steps.one = take(&steps, NORM_SIZE_CONSTANT, 1, 0);
  *out_step = spell(&steps, signature->syntax.parameters[parameter].sizes[dimension]).step;
  return normStatusOk();
}
