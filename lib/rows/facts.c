#include "lib/rows/facts.h"

#include "lib/abi/signature.h"

#include <string.h>

typedef struct Reader {
  RowProgram *program;
  const char *text;
} Reader;

static Size refuse(const Reader *reader, const char *problem, const char *name) {
  irError(mlirOperationGetLocation(reader->program->function), "in the fact '%s': '%s' %s",
          reader->text, name, problem);
  return NULL;
}

static const Operand *findParameter(const RowProgram *program, const char *name) {
  for (size_t i = 0; i < program->parameters.count; i++) {
    const Operand *operand = program->parameters.items[i];
    if (!strcmp(operand->name, name))
      return operandMemory(operand);
  }
  return NULL;
}

static Size readName(const Reader *reader, const char *name) {
  const Operand *operand = findParameter(reader->program, name);
  if (operand)
    return operand->value;
  for (size_t i = 0; i < reader->program->symbols.count; i++)
    if (!strcmp(reader->program->symbols.items[i]->name, name))
      return reader->program->symbols.items[i];
  return refuse(reader, "is not an argument, a result or a size of the signature", name);
}

static Size readContiguous(Sizes *sizes, const Operand *operand) {
  Size all = sizeConstant(sizes, 1);
  Size packed = all;
  for (int i = operand->rank - 1; i >= 0; i--) {
    Size one = sizeApply(sizes, EXPR_EQ, operand->strides[i], packed);
    all = i == operand->rank - 1 ? one : sizeApply(sizes, EXPR_AND, all, one);
    packed = sizeMul(sizes, packed, operand->sizes[i]);
  }
  return all;
}

static Size readOfTensor(const Reader *reader, const Expr *expr) {
  const Operand *operand = findParameter(reader->program, expr->name);
  if (!operand || !operand->isTensor)
    return refuse(reader, "is not a tensor of this function", expr->name);
  if (expr->kind == EXPR_CONTIGUOUS)
    return readContiguous(&reader->program->sizes, operand);
  if (expr->value < 0 || expr->value >= operand->rank)
    return refuse(reader, "has no such dimension", expr->name);
  return expr->kind == EXPR_SIZE ? operand->sizes[expr->value] : operand->strides[expr->value];
}

static Size readExpr(const Reader *reader, const Expr *expr) {
  Sizes *sizes = &reader->program->sizes;
  if (expr->kind == EXPR_CONSTANT)
    return sizeConstant(sizes, expr->value);
  if (expr->kind == EXPR_NAME)
    return readName(reader, expr->name);
  if (expr->name)
    return readOfTensor(reader, expr);
  Size left = readExpr(reader, expr->left);
  if (left && expr->kind == EXPR_NOT)
    return sizeApplyInt(sizes, EXPR_EQ, left, 0);
  Size right = left ? readExpr(reader, expr->right) : NULL;
  return right ? sizeApply(sizes, expr->kind, left, right) : NULL;
}

Size factsParse(RowProgram *program, const char *text) {
  const Expr *expr = NULL;
  NormStatus status = exprTableRead(program->sizes.printed, program->arena, text, &expr);
  if (!irReport(mlirOperationGetLocation(program->function), normStatusPrefix(status, "in a fact")))
    return NULL;
  return readExpr(&(Reader){program, text}, expr);
}

// Addresses stay names, since kernels are given them; so do floats, whose value is their bits.
static bool tryBind(RowProgram *program, Size atom, Size value) {
  if (!sizeIsAtom(atom) || sizeContains(value, atom))
    return false;
  const Operand *named = atom->kind == EXPR_NAME ? findParameter(program, atom->name) : NULL;
  if (named && (named->isTensor || mlirTypeIsAFloat(named->element)))
    return false;
  sizeBind(&program->sizes, atom, value);
  return true;
}

static void learnEqualities(RowProgram *program, Size fact) {
  if (fact->kind == EXPR_AND) {
    learnEqualities(program, fact->left);
    learnEqualities(program, fact->right);
  } else if (fact->kind == EXPR_EQ) {
    Size left = sizeResolve(&program->sizes, fact->left);
    Size right = sizeResolve(&program->sizes, fact->right);
    // A stride is put in terms of sizes, never the reverse.
    if (right->kind == EXPR_STRIDE && left->kind != EXPR_STRIDE && tryBind(program, right, left))
      return;
    if (!tryBind(program, left, right))
      tryBind(program, right, left);
  }
}

static ExprKind mirrored(ExprKind kind) {
  switch (kind) {
  case EXPR_LT:
    return EXPR_GT;
  case EXPR_LE:
    return EXPR_GE;
  case EXPR_GT:
    return EXPR_LT;
  case EXPR_GE:
    return EXPR_LE;
  default:
    return kind;
  }
}

static bool learnComparison(Sizes *sizes, ExprKind kind, Size size, int64_t bound) {
  Range range = {-UNBOUNDED, UNBOUNDED, 1};
  if (bound <= -UNBOUNDED || bound == UNBOUNDED)
    return true;
  if (kind == EXPR_EQ && bound == 0 && size->kind == EXPR_MOD &&
      size->right->kind == EXPR_CONSTANT && size->right->value > 0) {
    range.divisor = size->right->value;
    return sizeConstrain(sizes, size->left, range);
  }
  if (kind == EXPR_EQ || kind == EXPR_LE || kind == EXPR_LT)
    range.max = bound - (kind == EXPR_LT);
  if (kind == EXPR_EQ || kind == EXPR_GE || kind == EXPR_GT)
    range.min = bound + (kind == EXPR_GT);
  return sizeConstrain(sizes, size, range);
}

// False if the fact cannot hold.
static bool learnRanges(Sizes *sizes, Size fact) {
  fact = sizeResolve(sizes, fact);
  if (fact->kind == EXPR_CONSTANT)
    return fact->value != 0;
  if (fact->kind == EXPR_AND)
    return learnRanges(sizes, fact->left) && learnRanges(sizes, fact->right);
  if (fact->left && fact->right->kind == EXPR_CONSTANT)
    return learnComparison(sizes, fact->kind, fact->left, fact->right->value);
  if (fact->left && fact->left->kind == EXPR_CONSTANT)
    return learnComparison(sizes, mirrored(fact->kind), fact->right, fact->left->value);
  return true;
}

// The signature's requirements hold too, and they include that no size or start is negative.
static bool learnRequirements(RowProgram *program) {
  for (size_t i = 0; i < program->requirements.count; i++) {
    Requirement requirement = program->requirements.items[i];
    if (!learnRanges(&program->sizes, requirement.condition))
      return irError(requirement.location, "the facts contradict what this op needs of its sizes");
  }
  for (int i = 0; i < program->axisCount; i++)
    sizeConstrain(&program->sizes, program->axes[i]->size, (Range){0, UNBOUNDED, 1});
  return true;
}

// A launch checks this of every result whose elements share bytes.
static bool learnPairs(RowProgram *program, const Operand *result) {
  Sizes *sizes = &program->sizes;
  const Size *strides = operandMemory(result)->strides;
  Size last = sizeResolve(sizes, strides[result->rank - 1]);
  bool holds = sizeIs(sizes, last, 1) || tryBind(program, last, sizeConstant(sizes, 1));
  for (int d = 0; holds && d + 1 < result->rank; d++)
    holds = sizeConstrain(sizes, strides[d], (Range){0, UNBOUNDED, 2});
  return holds || irError(result->location,
                          "result '%s' holds %s, two to a byte, so its last stride must be 1 and "
                          "the others even",
                          result->name, typeText(program->arena, result->element));
}

bool factsAreBatchInvariant(const RowProgram *program) {
  return opHasAttribute(mlirOperationGetParentOperation(program->function), "norm.batch_invariant");
}

// "X > low", alone or before "&& X <= high", where X has the atom.
static bool isRangeOver(Size fact, Size atom) {
  fact = fact->kind == EXPR_AND ? fact->left : fact;
  return fact->kind == EXPR_GT && sizeContains(fact->left, atom);
}

// Whether a fact of the guard fixes a size that an earlier one gave a range.
static bool narrowsRange(const Size *guard, size_t index) {
  Size fact = guard[index];
  if (fact->kind != EXPR_EQ || fact->left->kind != EXPR_NAME || fact->right->kind != EXPR_CONSTANT)
    return false;
  for (size_t i = 0; i < index; i++)
    if (isRangeOver(guard[i], fact->left))
      return true;
  return false;
}

bool factsLearn(RowProgram *program, StringArray facts) {
  size_t declared = programStrings(program, "norm.facts").count;
  Size *parsed = ARENA_NEW(program->arena, Size, facts.count);
  for (size_t i = 0; i < facts.count; i++) {
    parsed[i] = factsParse(program, facts.items[i]);
    if (!parsed[i])
      return false;
    if (i >= declared && factsAreBatchInvariant(program) &&
        narrowsRange(parsed + declared, i - declared))
      parsed[i] = sizeConstant(&program->sizes, 1);
    learnEqualities(program, parsed[i]);
  }
  for (size_t i = program->argumentCount; i < program->parameters.count; i++)
    if (operandSharesBytes(program->parameters.items[i]) &&
        !learnPairs(program, program->parameters.items[i]))
      return false;
  for (size_t i = 0; i < facts.count; i++)
    if (!learnRanges(&program->sizes, parsed[i]))
      return irError(mlirOperationGetLocation(program->function),
                     "the fact '%s' contradicts the types or the other facts", facts.items[i]);
  return learnRequirements(program);
}
