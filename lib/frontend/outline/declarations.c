#include "lib/frontend/outline/declarations.h"

#include "dialect/host_shims.h"
#include "lib/abi/expr.h"
#include "lib/ir/tensor_ops.h"

#include <string.h>

static const char overwrittenBy[] = "norm.overwritten_by";

typedef struct Parameter {
  bool isResult;
  intptr_t position; // Negative for none.
} Parameter;

static const Parameter noParameter = {.position = -1};

static MlirAttribute attributeOf(MlirOperation function, Parameter parameter, const char *name) {
  return shimFunctionAttribute(function, parameter.isResult, parameter.position, name);
}

// A null `value` removes the attribute.
static void setAttributeOf(MlirOperation function, Parameter parameter, const char *name,
                           MlirAttribute value) {
  shimFunctionSetAttribute(function, parameter.isResult, parameter.position, name, value);
}

static const char *nameOf(Arena *arena, MlirOperation function, Parameter parameter) {
  const char *name = attributeString(attributeOf(function, parameter, "norm.name"));
  return name ? name
              : arenaFormat(arena, "%s%d", parameter.isResult ? "result" : "arg",
                            (int)parameter.position);
}

// What the host returns in this position; null if it returns in several places.
static MlirValue returnedValue(MlirOperation host, intptr_t position) {
  MlirValue value = noValue;
  for (MlirBlock block = opBlock(host, 0); block.ptr; block = mlirBlockGetNextInRegion(block)) {
    MlirOperation end = mlirBlockGetTerminator(block);
    if (!end.ptr || mlirOperationGetNumSuccessors(end) ||
        mlirOperationGetNumOperands(end) != shimFunctionCount(host, true))
      continue;
    if (value.ptr)
      return noValue;
    value = mlirOperationGetOperand(end, position);
  }
  return value;
}

// The parameter of a row program that is this one of the host's.
static Parameter counterpart(MlirOperation host, Parameter parameter, Outlined program) {
  MlirValue value = parameter.isResult ? returnedValue(host, parameter.position)
                                       : mlirBlockGetArgument(opBlock(host, 0), parameter.position);
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(program.call); i++)
    if (!parameter.isResult && mlirValueEqual(value, mlirOperationGetOperand(program.call, i)))
      return (Parameter){false, i};
  for (intptr_t i = 0; i < mlirOperationGetNumResults(program.call); i++)
    if (mlirValueEqual(value, mlirOperationGetResult(program.call, i)))
      return (Parameter){true, i};
  return noParameter;
}

static void handOverNames(MlirOperation host, Outlined program, bool results) {
  for (Parameter ours = {results, 0}; ours.position < shimFunctionCount(host, results);
       ours.position++) {
    MlirAttribute name = attributeOf(host, ours, "norm.name");
    Parameter theirs = name.ptr ? counterpart(host, ours, program) : noParameter;
    if (theirs.position >= 0)
      setAttributeOf(program.function, theirs, "norm.name", name);
  }
}

// Facts

static Parameter findNamed(Arena *arena, MlirOperation host, const char *name) {
  for (int results = 0; results < 2; results++)
    for (Parameter p = {results, 0}; p.position < shimFunctionCount(host, results); p.position++)
      if (!strcmp(nameOf(arena, host, p), name))
        return p;
  return noParameter;
}

// A signature calls the dynamic sizes of the arguments d0, d1 and so on. Makes `size` say which.
static Parameter findSymbol(Arena *arena, MlirOperation host, Expr *size) {
  int symbol = 0;
  for (Parameter p = {false, 0}; p.position < shimFunctionCount(host, false); p.position++) {
    MlirType type = mlirValueGetType(mlirBlockGetArgument(opBlock(host, 0), p.position));
    for (int dim = 0; mlirTypeIsARankedTensor(type) && dim < typeRank(type); dim++)
      if (mlirShapedTypeIsDynamicDim(type, dim) &&
          !strcmp(size->name, arenaFormat(arena, "d%d", symbol++))) {
        *size = (Expr){.kind = EXPR_SIZE, .value = dim};
        return p;
      }
  }
  return noParameter;
}

// `expr` in the names of a row program, or NULL if that lacks one of them.
static const Expr *translate(Arena *arena, MlirOperation host, Outlined program, const Expr *expr) {
  Expr *copy = ARENA_NEW(arena, Expr, 1);
  *copy = *expr;
  if (expr->name) {
    Parameter ours = findNamed(arena, host, expr->name);
    if (ours.position < 0 && expr->kind == EXPR_NAME)
      ours = findSymbol(arena, host, copy);
    Parameter theirs = ours.position < 0 ? ours : counterpart(host, ours, program);
    if (theirs.position < 0)
      return NULL;
    copy->name = nameOf(arena, program.function, theirs);
  }
  if ((expr->left && !(copy->left = translate(arena, host, program, expr->left))) ||
      (expr->right && !(copy->right = translate(arena, host, program, expr->right))))
    return NULL;
  return copy;
}

static const char *textOf(Arena *arena, const Expr *expr) {
  Text text = {0};
  exprPrint(expr, &text);
  const char *copy = arenaCopyString(arena, textString(&text), text.length);
  textDestroy(&text);
  return copy;
}

static void addFact(Pass *pass, MlirOperation function, const Expr *fact) {
  MlirAttribute known = opAttribute(function, "norm.facts");
  ARRAY(const char *) facts = {0};
  for (intptr_t i = 0; known.ptr && i < mlirArrayAttrGetNumElements(known); i++)
    ARRAY_PUSH(pass->arena, facts, attributeString(mlirArrayAttrGetElement(known, i)));
  ARRAY_PUSH(pass->arena, facts, textOf(pass->arena, fact));
  opSetAttribute(function, "norm.facts",
                 attributeFromStrings(pass->builder, facts.items, facts.count));
}

static bool handOverFact(Pass *pass, MlirOperation host, OutlinedArray programs, const Expr *fact) {
  if (fact->kind == EXPR_AND)
    return handOverFact(pass, host, programs, fact->left) &&
           handOverFact(pass, host, programs, fact->right);
  bool isTaken = false;
  for (size_t i = 0; i < programs.count; i++) {
    const Expr *translated = translate(pass->arena, host, programs.items[i], fact);
    if (translated)
      addFact(pass, programs.items[i].function, translated);
    isTaken |= translated != NULL;
  }
  return isTaken || irError(mlirOperationGetLocation(host),
                            "the fact '%s' can be neither used nor checked: no row program that is "
                            "outlined from this function takes or gives all that it names",
                            textOf(pass->arena, fact));
}

static bool handOverFacts(Pass *pass, MlirOperation host, OutlinedArray programs) {
  MlirAttribute facts = opAttribute(host, "norm.facts");
  for (intptr_t i = 0; facts.ptr && i < mlirArrayAttrGetNumElements(facts); i++) {
    const char *text = attributeString(mlirArrayAttrGetElement(facts, i));
    const Expr *fact = NULL;
    if (!irReport(mlirOperationGetLocation(host),
                  exprParse(pass->arena, text, strlen(text), &fact)) ||
        !handOverFact(pass, host, programs, fact))
      return false;
  }
  return true;
}

// In place

// Whether the host may still read the elements of `value`, or of a view of it, after `call`.
static bool isReadAfter(MlirValue value, MlirOperation call) {
  for (MlirOpOperand use = mlirValueGetFirstUse(value); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    bool isView = opIs(user, "tensor.extract_slice") || opIs(user, "tensor.cast") ||
                  opIs(user, "tensor.expand_shape") || opIs(user, "tensor.collapse_shape");
    if (isView && isReadAfter(opResult(user), call))
      return true;
    if (opIs(user, "tensor.dim"))
      continue;
    while (user.ptr && !mlirBlockEqual(mlirOperationGetBlock(user), mlirOperationGetBlock(call)))
      user = mlirOperationGetParentOperation(user);
    if (user.ptr && mlirOperationIsBeforeInBlock(call, user))
      return true;
  }
  return false;
}

static bool handOverInPlace(Pass *pass, MlirOperation host, OutlinedArray programs,
                            Parameter argument) {
  MlirAttribute by = attributeOf(host, argument, overwrittenBy);
  if (!by.ptr)
    return true;
  MlirValue value = mlirBlockGetArgument(opBlock(host, 0), argument.position);
  MlirLocation location = mlirValueGetLocation(value);
  Parameter result = {true, (intptr_t)mlirIntegerAttrGetValueInt(by)};
  if (result.position >= shimFunctionCount(host, true))
    return irError(location, "%s must be a result's number, below %d", overwrittenBy,
                   (int)shimFunctionCount(host, true));
  const char *reason = "no one row program takes the argument and gives the result";
  for (const Outlined *p = programs.items; p < programs.items + programs.count; p++) {
    Parameter from = counterpart(host, argument, *p);
    Parameter to = counterpart(host, result, *p);
    if (from.position < 0 || to.position < 0)
      continue;
    reason = "the host reads the argument after the row program that gives the result";
    if (isReadAfter(value, p->call))
      break;
    setAttributeOf(p->function, from, overwrittenBy, attributeI64(pass->builder, to.position));
    return true;
  }
  return irError(location, "'%s' cannot overwrite '%s' as %s says: %s",
                 nameOf(pass->arena, host, result), nameOf(pass->arena, host, argument),
                 overwrittenBy, reason);
}

bool declarationsOverwrite(Pass *pass, Outlined program, intptr_t argument, intptr_t result) {
  for (Parameter p = {false, 0}; p.position < shimFunctionCount(program.function, false);
       p.position++) {
    MlirAttribute by = attributeOf(program.function, p, overwrittenBy);
    if (by.ptr && (p.position == argument || mlirIntegerAttrGetValueInt(by) == result))
      return false;
  }
  if (isReadAfter(mlirOperationGetOperand(program.call, argument), program.call))
    return false;
  setAttributeOf(program.function, (Parameter){false, argument}, overwrittenBy,
                 attributeI64(pass->builder, result));
  return true;
}

void declarationsKeep(Outlined program, intptr_t argument) {
  setAttributeOf(program.function, (Parameter){false, argument}, overwrittenBy, noAttribute);
}

bool declarationsHandOver(Pass *pass, MlirOperation host, OutlinedArray programs) {
  for (const Outlined *p = programs.items; p < programs.items + programs.count; p++) {
    handOverNames(host, *p, false);
    handOverNames(host, *p, true);
    opSetAttribute(p->function, "norm.schedule", opAttribute(host, "norm.schedule"));
  }
  for (Parameter argument = {false, 0}; argument.position < shimFunctionCount(host, false);
       argument.position++)
    if (!handOverInPlace(pass, host, programs, argument))
      return false;
  if (!handOverFacts(pass, host, programs))
    return false;
  declarationsRemove(host);
  return true;
}

void declarationsRemove(MlirOperation function) {
  opSetAttribute(function, "norm.facts", noAttribute);
  opSetAttribute(function, "norm.schedule", noAttribute);
  for (Parameter argument = {false, 0}; argument.position < shimFunctionCount(function, false);
       argument.position++)
    setAttributeOf(function, argument, overwrittenBy, noAttribute);
}
