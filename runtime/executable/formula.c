#include "runtime/executable/formula.h"

#include "lib/support/invariant.h"
#include "runtime/executable/signature.h"

// Steps beside the binary operators of ExprKind.
enum {
  STEP_LOAD = EXPR_OR + 1,
  STEP_PUSH,
  STEP_SKIP_IF_FALSE, // `operand` counts the steps to skip
  STEP_SKIP_IF_TRUE,
};

typedef enum Source { FROM_CONSTANT, FROM_SLOT, FROM_STACK } Source;

// With FROM_STACK the accumulator is the right operand, and the left one is popped.
typedef struct FormulaStep {
  int kind;
  Source source;
  int64_t operand;
} FormulaStep;

// Each level of nesting leaves at most one value pending for each precedence, and for a call.
enum { STACK_DEPTH = 8 * (EXPR_MAX_NESTING + 1) };

typedef struct Compiler {
  const NormSignature *signature;
  FormulaStep *steps; // NULL while the steps are only counted
  int count;
} Compiler;

static void emit(Compiler *compiler, int kind, Source source, int64_t operand) {
  if (compiler->steps)
    compiler->steps[compiler->count] = (FormulaStep){kind, source, operand};
  compiler->count++;
}

static void emitWithLeaf(Compiler *compiler, int kind, const Expr *leaf) {
  if (leaf->kind == EXPR_CONSTANT)
    emit(compiler, kind, FROM_CONSTANT, leaf->value);
  else
    emit(compiler, kind, FROM_SLOT, signatureSlotOf(compiler->signature, leaf));
}

static void compile(Compiler *compiler, const Expr *expr) {
  if (!expr->left) {
    emitWithLeaf(compiler, STEP_LOAD, expr);
    return;
  }
  compile(compiler, expr->left);
  if (expr->kind == EXPR_NOT) {
    emit(compiler, EXPR_EQ, FROM_CONSTANT, 0);
  } else if (!expr->right->left) {
    emitWithLeaf(compiler, expr->kind, expr->right);
  } else if (expr->kind == EXPR_AND || expr->kind == EXPR_OR) {
    int skip = compiler->count;
    emit(compiler, expr->kind == EXPR_AND ? STEP_SKIP_IF_FALSE : STEP_SKIP_IF_TRUE, FROM_CONSTANT,
         0);
    compile(compiler, expr->right);
    if (compiler->steps)
      compiler->steps[skip].operand = compiler->count - skip - 1;
    emit(compiler, EXPR_NE, FROM_CONSTANT, 0);
  } else {
    emit(compiler, STEP_PUSH, FROM_CONSTANT, 0);
    compile(compiler, expr->right);
    emit(compiler, expr->kind, FROM_STACK, 0);
  }
}

// `a == 3`, `a < 3` and the like, where a reads a slot; and `a % 16 == 0`.
static bool findComparison(const NormSignature *signature, const Expr *expr, Formula *out_range) {
  ExprKind kind = expr->kind;
  if (kind < EXPR_EQ || kind > EXPR_GE || kind == EXPR_NE || expr->right->kind != EXPR_CONSTANT)
    return false;
  const Expr *subject = expr->left;
  int64_t bound = expr->right->value;
  int64_t mask = -1;
  if (kind == EXPR_EQ && bound == 0 && subject->kind == EXPR_MOD &&
      subject->right->kind == EXPR_CONSTANT && isPowerOfTwo(subject->right->value)) {
    mask = subject->right->value - 1;
    subject = subject->left;
  }
  if (!subject->name || bound == INT64_MIN || bound == INT64_MAX)
    return false;
  *out_range =
      (Formula){FORMULA_RANGE, signatureSlotOf(signature, subject), mask,
                .low = kind == EXPR_LT || kind == EXPR_LE ? INT64_MIN : bound + (kind == EXPR_GT),
                .high = kind == EXPR_GT || kind == EXPR_GE ? INT64_MAX : bound - (kind == EXPR_LT)};
  return true;
}

static bool findShortForm(const NormSignature *signature, const Expr *expr, Formula *out_formula) {
  if (expr->name) {
    *out_formula = (Formula){FORMULA_SLOT, signatureSlotOf(signature, expr), .mask = -1};
    return true;
  }
  if (expr->kind != EXPR_AND)
    return findComparison(signature, expr, out_formula);
  Formula other;
  if (!findComparison(signature, expr->left, out_formula) ||
      !findComparison(signature, expr->right, &other))
    return false;
  out_formula->low = maxInt(out_formula->low, other.low);
  out_formula->high = minInt(out_formula->high, other.high);
  return out_formula->slot == other.slot && out_formula->mask == other.mask;
}

NormStatus formulaCompile(const NormSignature *signature, Arena *arena, const Expr *expr,
                          Formula *out_formula) {
  if (findShortForm(signature, expr, out_formula)) {
    out_formula->expr = expr;
    return normStatusOk();
  }
  Compiler compiler = {.signature = signature};
  compile(&compiler, expr);
  compiler.steps = ARENA_NEW(arena, FormulaStep, (size_t)compiler.count);
  if (!compiler.steps)
    return statusOutOfMemory();
  compiler.count = 0;
  compile(&compiler, expr);
  *out_formula = (Formula){.steps = compiler.steps, .stepCount = compiler.count, .expr = expr};
  return normStatusOk();
}

bool formulaRunSteps(const Formula *formula, const int64_t *slots, int64_t *out_value) {
  int64_t stack[STACK_DEPTH];
  int depth = 0;
  int64_t value = 0;
  for (int at = 0; at < formula->stepCount; at++) {
    const FormulaStep *step = &formula->steps[at];
    int64_t right = step->source == FROM_SLOT ? slots[step->operand] : step->operand;
    if (step->kind == STEP_LOAD) {
      value = right;
    } else if (step->kind < STEP_LOAD) {
      if (step->source == FROM_STACK) {
        INVARIANT(depth > 0);
        right = value;
        value = stack[--depth]; // NOLINT(clang-analyzer-*): every pop follows its push
      }
      if (!exprApply((ExprKind)step->kind, value, right, &value))
        return false;
    } else if (step->kind == STEP_PUSH) {
      INVARIANT(depth < STACK_DEPTH);
      stack[depth++] = value;
    } else if ((value != 0) == (step->kind == STEP_SKIP_IF_TRUE)) {
      at += (int)right;
    }
  }
  *out_value = value;
  return true;
}
