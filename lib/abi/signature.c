#include "lib/abi/signature.h"

#include <inttypes.h>
#include <string.h>

#define INVALID(...) normStatusCreate(NORM_INVALID_PROGRAM, __VA_ARGS__)

int signatureFindParameter(const Signature *signature, const char *name) {
  for (int i = 0; i < signature->count; i++)
    if (!strcmp(signature->parameters[i].name, name))
      return i;
  return -1;
}

int signatureFindSymbol(const Signature *signature, const char *name, int *out_dimension) {
  for (int i = 0; i < signature->inputCount; i++) {
    const SignatureParameter *input = &signature->parameters[i];
    for (int d = 0; d < input->rank; d++) {
      if (input->binds[d] && !strcmp(input->sizes[d]->name, name)) {
        *out_dimension = d;
        return i;
      }
    }
  }
  return -1;
}

static bool isKnownName(const Signature *signature, const char *name) {
  int dimension = 0;
  return !strcmp(name, SIGNATURE_WORKSPACE) || signatureFindParameter(signature, name) >= 0 ||
         signatureFindSymbol(signature, name, &dimension) >= 0;
}

NormStatus signatureCheckExpr(const Signature *signature, const Expr *expr) {
  if (expr->left)
    RETURN_IF_FAILED(signatureCheckExpr(signature, expr->left));
  if (expr->right)
    RETURN_IF_FAILED(signatureCheckExpr(signature, expr->right));
  if (!expr->name)
    return normStatusOk();
  if (!strcmp(expr->name, SIGNATURE_FAILURE_RECORD) ||
      !strcmp(expr->name, SIGNATURE_FAILURE_TICKET) || !strcmp(expr->name, SIGNATURE_COUNTERS))
    return INVALID("'%s' can only be a kernel's argument, on its own", expr->name);
  if (!isKnownName(signature, expr->name))
    return INVALID("unknown name '%s'", expr->name);
  if (expr->kind == EXPR_NAME)
    return normStatusOk();
  int index = signatureFindParameter(signature, expr->name);
  int rank = index < 0 ? SIGNATURE_SCALAR : signature->parameters[index].rank;
  if (rank == SIGNATURE_SCALAR)
    return INVALID("'%s' is not a tensor", expr->name);
  if (expr->kind != EXPR_CONTIGUOUS && expr->value >= rank)
    return INVALID("'%s' has rank %d, so it has no dimension %" PRId64, expr->name, rank,
                   expr->value);
  return normStatusOk();
}

//===-- Parsing --------------------------------------------------------------------------------===

static void parseType(ExprParser *parser, SignatureParameter *parameter) {
  const char *element = exprParserName(parser);
  parameter->element = normElementTypeFromName(element, strlen(element));
  if (parameter->element == NORM_ELEMENT_INVALID)
    exprParserFail(parser, "unknown element type '%s'", element);
  parameter->rank = exprParserAccept(parser, "[") ? 0 : SIGNATURE_SCALAR;
  if (parameter->rank == SIGNATURE_SCALAR || exprParserAccept(parser, "]"))
    return;
  do {
    if (parameter->rank == NORM_MAX_RANK) {
      exprParserFail(parser, "'%s' has more than %d dimensions", parameter->name, NORM_MAX_RANK);
      return;
    }
    parameter->sizes[parameter->rank++] = exprParserExpression(parser);
  } while (exprParserAccept(parser, ","));
  exprParserExpect(parser, "]");
}

static int parseOverwritten(ExprParser *parser, const Signature *signature,
                            const SignatureParameter *result) {
  const char *name = exprParserName(parser);
  int index = signatureFindParameter(signature, name);
  if (index < 0 || index >= signature->inputCount) {
    exprParserFail(parser, "'%s' is not an input", name);
    return -1;
  }
  const SignatureParameter *input = &signature->parameters[index];
  if (input->rank != result->rank ||
      elementSizeOf(input->element).bits != elementSizeOf(result->element).bits)
    exprParserFail(parser, "'%s' cannot overwrite '%s', whose rank or element size differs",
                   result->name, name);
  for (int i = signature->inputCount; i < signature->count; i++)
    if (signature->parameters[i].overwrites == index)
      exprParserFail(parser, "'%s' is overwritten twice", name);
  return index;
}

static void parseParameter(ExprParser *parser, Signature *signature, bool isResult) {
  SignatureParameter parameter = {.name = exprParserName(parser), .overwrites = -1};
  if (!strcmp(parameter.name, SIGNATURE_WORKSPACE))
    exprParserFail(parser, "the name '%s' is reserved", parameter.name);
  if (signatureFindParameter(signature, parameter.name) >= 0)
    exprParserFail(parser, "the name '%s' is used twice", parameter.name);
  exprParserExpect(parser, ":");
  parseType(parser, &parameter);
  if (isResult && parameter.rank == SIGNATURE_SCALAR)
    exprParserFail(parser, "result '%s' must be a tensor, such as %s[]", parameter.name,
                   normElementTypeGetName(parameter.element));
  if (isResult && exprParserAccept(parser, "in"))
    parameter.overwrites = parseOverwritten(parser, signature, &parameter);
  if (signature->count == SIGNATURE_MAX_PARAMETERS)
    exprParserFail(parser, "more than %d inputs and results", SIGNATURE_MAX_PARAMETERS);
  if (normStatusIsOk(parser->status))
    signature->parameters[signature->count++] = parameter;
}

static void parseList(ExprParser *parser, Signature *signature, bool isResult) {
  exprParserExpect(parser, "(");
  if (exprParserAccept(parser, ")"))
    return;
  do
    parseParameter(parser, signature, isResult);
  while (exprParserAccept(parser, ","));
  exprParserExpect(parser, ")");
}

static void bindSymbols(Signature *signature) {
  for (int i = 0; i < signature->inputCount; i++) {
    SignatureParameter *input = &signature->parameters[i];
    for (int d = 0; d < input->rank; d++)
      input->binds[d] =
          input->sizes[d]->kind == EXPR_NAME && !isKnownName(signature, input->sizes[d]->name);
  }
}

// Shapes must be known before any memory exists.
static bool dependsOnShapesAlone(const Signature *signature, const Expr *expr) {
  if (!expr || expr->kind == EXPR_CONSTANT)
    return true;
  if (!expr->name)
    return dependsOnShapesAlone(signature, expr->left) &&
           dependsOnShapesAlone(signature, expr->right);
  int index = signatureFindParameter(signature, expr->name);
  if (index < 0)
    return strcmp(expr->name, SIGNATURE_WORKSPACE) != 0;
  const SignatureParameter *parameter = &signature->parameters[index];
  if (expr->kind == EXPR_NAME)
    return parameter->rank == SIGNATURE_SCALAR && !normElementTypeIsFloat(parameter->element);
  return expr->kind == EXPR_SIZE && index < signature->inputCount;
}

static NormStatus checkSize(const Signature *signature, const Expr *size) {
  RETURN_IF_FAILED(signatureCheckExpr(signature, size));
  if (size->kind == EXPR_CONSTANT && size->value < 0)
    return INVALID("a size cannot be negative");
  if (!dependsOnShapesAlone(signature, size))
    return INVALID("a size may use only symbols, integer scalars and the sizes of inputs");
  return normStatusOk();
}

// Each parameter has one colon.
static size_t countColons(const char *text, size_t length) {
  size_t count = 0;
  for (size_t i = 0; i < length && count < SIGNATURE_MAX_PARAMETERS; i++)
    count += text[i] == ':';
  return count;
}

NormStatus signatureParse(Arena *arena, const char *text, size_t length, Signature *out_signature) {
  Signature signature = {.parameters =
                             ARENA_NEW(arena, SignatureParameter, countColons(text, length) + 1)};
  if (!signature.parameters)
    return statusOutOfMemory();
  ExprParser parser = {.arena = arena, .text = text, .length = length};
  parseList(&parser, &signature, false);
  signature.inputCount = signature.count;
  exprParserExpect(&parser, "->");
  parseList(&parser, &signature, true);
  RETURN_IF_FAILED(exprParserFinish(&parser));
  bindSymbols(&signature);
  for (int i = 0; i < signature.count; i++) {
    const SignatureParameter *parameter = &signature.parameters[i];
    for (int d = 0; d < parameter->rank; d++)
      RETURN_IF_FAILED(normStatusPrefix(checkSize(&signature, parameter->sizes[d]),
                                        "in dimension %d of '%s'", d, parameter->name));
  }
  *out_signature = signature;
  return normStatusOk();
}
