#include "runtime/executable/signature.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(SIGNATURE_MAX_PARAMETERS == NORM_MAX_PARAMETERS, "one limit");
_Static_assert(SIGNATURE_SCALAR == NORM_RANK_SCALAR, "one rank for scalars");

int signatureSlotOf(const NormSignature *signature, const Expr *leaf) {
  int index = signatureFindParameter(&signature->syntax, leaf->name);
  if (index < 0) {
    int dimension = 0;
    index = signatureFindSymbol(&signature->syntax, leaf->name, &dimension);
    return index < 0 ? SLOT_WORKSPACE
                     : signature->parameters[index].firstSlot + SLOT_SIZES + dimension;
  }
  const Parameter *parameter = &signature->parameters[index];
  switch (leaf->kind) {
  case EXPR_SIZE:
    return parameter->firstSlot + SLOT_SIZES + (int)leaf->value;
  case EXPR_STRIDE:
    return parameter->firstSlot + SLOT_SIZES + parameter->info.rank + (int)leaf->value;
  case EXPR_CONTIGUOUS:
    return parameter->firstSlot + SLOT_CONTIGUOUS;
  default:
    return parameter->firstSlot + SLOT_VALUE;
  }
}

NormStatus signatureCompile(const NormSignature *signature, ExprTable *known, Arena *arena,
                            const char *text, Formula *out_formula) {
  if (!text)
    return INVALID_ARGUMENT("an expression is NULL");
  const Expr *expr = NULL;
  RETURN_IF_FAILED(exprTableRead(known, arena, text, &expr));
  RETURN_IF_FAILED(
      normStatusPrefix(signatureCheckExpr(&signature->syntax, expr), "in \"%.200s\"", text));
  return formulaCompile(signature, arena, expr, out_formula);
}

//===-- Explaining values ----------------------------------------------------------------------===

typedef struct Explanation {
  const NormSignature *signature;
  const Environment *environment;
  Text *text;
  int count;
  bool told[ENVIRONMENT_SLOTS];
} Explanation;

static void explainLeaf(Explanation *explanation, const Expr *leaf) {
  const Signature *syntax = &explanation->signature->syntax;
  int slot = signatureSlotOf(explanation->signature, leaf);
  if (explanation->told[slot])
    return;
  explanation->told[slot] = true;
  textAppend(explanation->text, "%s", explanation->count++ ? " and " : ", where ");
  exprPrint(leaf, explanation->text);
  int64_t value = explanation->environment->slots[slot];
  int parameter = signatureFindParameter(syntax, leaf->name);
  if (leaf->kind == EXPR_NAME && parameter >= 0 && syntax->parameters[parameter].rank >= 0)
    textAppend(explanation->text, " is at 0x%" PRIx64, (uint64_t)value);
  else
    textAppend(explanation->text, " is %" PRId64, value);
  int dimension = 0;
  int binder = signatureFindSymbol(syntax, leaf->name, &dimension);
  if (binder >= 0)
    textAppend(explanation->text, " (dimension %d of '%s')", dimension,
               syntax->parameters[binder].name);
}

static void explain(Explanation *explanation, const Expr *expr) {
  if (expr->name)
    explainLeaf(explanation, expr);
  if (expr->left)
    explain(explanation, expr->left);
  if (expr->right)
    explain(explanation, expr->right);
}

void signatureExplain(const NormSignature *signature, const Formula *formula,
                      const Environment *environment, Text *out_text) {
  Explanation explanation = {.signature = signature, .environment = environment, .text = out_text};
  exprPrint(formula->expr, out_text);
  explain(&explanation, formula->expr);
}

NormStatus signatureCannotEvaluate(const NormSignature *signature, const Formula *formula,
                                   const Environment *environment) {
  Text text = {0};
  signatureExplain(signature, formula, environment, &text);
  NormStatus status = INVALID_ARGUMENT("overflow or division by zero in %s", textString(&text));
  textDestroy(&text);
  return status;
}

//===-- The public object ----------------------------------------------------------------------===

static void describeParameters(NormSignature *signature) {
  int slot = SLOT_WORKSPACE + 1;
  for (int i = 0; i < signature->syntax.count; i++) {
    const SignatureParameter *syntax = &signature->syntax.parameters[i];
    Parameter *parameter = &signature->parameters[i];
    parameter->info = (NormParameter){.name = syntax->name,
                                      .element = syntax->element,
                                      .rank = syntax->rank,
                                      .overwrites = syntax->overwrites,
                                      .overwrittenBy = -1};
    for (int d = 0; d < syntax->rank; d++)
      parameter->info.sizes[d] =
          syntax->sizes[d]->kind == EXPR_CONSTANT ? syntax->sizes[d]->value : -1;
    if (syntax->overwrites >= 0)
      signature->parameters[syntax->overwrites].info.overwrittenBy = i;
    parameter->elementSize = elementSizeOf(syntax->element);
    parameter->isFloat = normElementTypeIsFloat(syntax->element);
    parameter->firstSlot = slot;
    slot += syntax->rank < 0 ? 1 : SLOT_SIZES + 2 * syntax->rank;
  }
}

static NormStatus initialize(NormSignature *signature, const char *text) {
  Arena *arena = &signature->arena;
  RETURN_IF_FAILED(signatureParse(arena, text, strlen(text), &signature->syntax));
  signature->text = arenaCopyString(arena, text, strlen(text));
  signature->parameters = ARENA_NEW(arena, Parameter, (size_t)signature->syntax.count);
  if (!signature->text || !signature->parameters)
    return statusOutOfMemory();
  describeParameters(signature);
  for (int i = 0; i < signature->syntax.count; i++) {
    const SignatureParameter *syntax = &signature->syntax.parameters[i];
    for (int d = 0; d < syntax->rank; d++)
      if (!syntax->binds[d])
        RETURN_IF_FAILED(
            formulaCompile(signature, arena, syntax->sizes[d], &signature->parameters[i].sizes[d]));
  }
  return normStatusOk();
}

NormStatus normSignatureParse(const char *text, NormSignature **out_signature) {
  *out_signature = NULL;
  if (!text)
    return INVALID_ARGUMENT("the signature is NULL");
  NormSignature *signature = calloc(1, sizeof *signature);
  if (!signature)
    return statusOutOfMemory();
  atomic_init(&signature->references, 1);
  NormStatus status = initialize(signature, text);
  if (normStatusIsOk(status))
    *out_signature = signature;
  else
    normSignatureDestroy(signature);
  return status;
}

void normSignatureDestroy(NormSignature *signature) {
  if (!signature || atomic_fetch_sub(&signature->references, 1) > 1)
    return;
  arenaDestroy(&signature->arena);
  free(signature);
}

const char *normSignatureGetText(const NormSignature *signature) {
  return signature->text;
}

size_t normSignatureGetInputCount(const NormSignature *signature) {
  return (size_t)signature->syntax.inputCount;
}

size_t normSignatureGetParameterCount(const NormSignature *signature) {
  return (size_t)signature->syntax.count;
}

const NormParameter *normSignatureGetParameter(const NormSignature *signature, size_t index) {
  return index < (size_t)signature->syntax.count ? &signature->parameters[index].info : NULL;
}

NormStatus normSignatureCheck(const NormSignature *signature, const NormArgument *arguments,
                              size_t count) {
  Environment environment;
  return bindCall(signature, arguments, count, &environment);
}

NormStatus normSignatureEvaluate(const NormSignature *signature, const char *expression,
                                 const NormArgument *arguments, size_t count, int64_t *out_value) {
  RETURN_IF_FAILED(bindCheckCount(signature, count));
  Environment environment;
  environment.slots[SLOT_WORKSPACE] = 0;
  for (size_t i = 0; i < count; i++)
    RETURN_IF_FAILED(bindShape(&signature->parameters[i], &arguments[i], &environment));
  Arena arena = {0};
  Formula formula = {0};
  NormStatus status = signatureCompile(signature, NULL, &arena, expression, &formula);
  if (normStatusIsOk(status))
    status = signatureEvaluate(signature, &formula, &environment, out_value);
  arenaDestroy(&arena);
  return status;
}
