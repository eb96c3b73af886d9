#include "runtime/src/formula.h"

#include "runtime/src/signature.h"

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

NormStatus formulaCompile(const NormSignature *signature, Arena *arena, const Expr *expr,
                          Formula *out_formula) {
  Compiler compiler = {.signature = signature};
  compile(&compiler, expr);
  compiler.steps = ARENA_NEW(arena, FormulaStep, (size_t)compiler.count);
  if (!compiler.steps)
    return statusOutOfMemory();
  compiler.count = 0;
  compile(&compiler, expr);
  *out_formula = (Formula){compiler.steps, compiler.count, expr};
  return normStatusOk();
}

bool formulaEvaluate(const Formula *formula, const int64_t *slots, int64_t *out_value) {
  int64_t stack[STACK_DEPTH];
  int depth = 0;
  int64_t value = 0;
  const FormulaStep *end = formula->steps + formula->stepCount;
  for (const FormulaStep *step = formula->steps; step < end; step++) {
    int64_t right = step->source == FROM_SLOT ? slots[step->operand] : step->operand;
    if (step->kind == STEP_LOAD) {
      value = right;
    } else if (step->kind < STEP_LOAD) {
      if (step->source == FROM_STACK) {
        right = value;
        value = stack[--depth]; // NOLINT(clang-analyzer-*): every pop follows its push
      }
      if (!exprApply((ExprKind)step->kind, value, right, &value))
        return false;
    } else if (step->kind == STEP_PUSH) {
      stack[depth++] = value;
    } else if ((value != 0) == (step->kind == STEP_SKIP_IF_TRUE)) {
      step += right;
    }
  }
  *out_value = value;
  return true;
}
