#include "lib/driver/bindings.h"

#include "lib/ir/arith_ops.h"
#include "lib/ir/tile_ops.h"

#include <string.h>

static const char *const arithmetic[EXPR_OR + 1] = {
    [EXPR_ADD] = "arith.addi",  [EXPR_SUB] = "arith.subi",  [EXPR_MUL] = "arith.muli",
    [EXPR_DIV] = "arith.divsi", [EXPR_MOD] = "arith.remsi", [EXPR_CDIV] = "arith.ceildivsi",
    [EXPR_MIN] = "arith.minsi", [EXPR_MAX] = "arith.maxsi",
};

static const IntPredicate comparisons[EXPR_OR + 1] = {
    [EXPR_EQ] = INT_EQ,  [EXPR_NE] = INT_NE,  [EXPR_LT] = INT_SLT,
    [EXPR_LE] = INT_SLE, [EXPR_GT] = INT_SGT, [EXPR_GE] = INT_SGE,
};

static bool succeeded(Builder *b, NormStatus status) {
  b->failed |= !irReport(b->location, status);
  return !b->failed;
}

bool bindingsCreate(Arena *arena, Builder *b, const char *signature, Bindings *out_bindings) {
  *out_bindings = (Bindings){.arena = arena, .b = b};
  if (!succeeded(b, signatureParse(arena, signature, strlen(signature), &out_bindings->signature)))
    return false;
  out_bindings->parameters =
      ARENA_NEW(arena, Binding, (size_t)out_bindings->signature.count + BINDING_EXTRA_COUNT);
  return true;
}

static int findExtra(const char *name) {
  static const char *const names[BINDING_EXTRA_COUNT] = {
      SIGNATURE_WORKSPACE, SIGNATURE_FAILURE_RECORD, SIGNATURE_FAILURE_TICKET};
  for (int i = 0; i < BINDING_EXTRA_COUNT; i++)
    if (!strcmp(name, names[i]))
      return i;
  return -1;
}

const Expr *bindingsParse(const Bindings *bindings, const char *text) {
  static const Expr zero = {.kind = EXPR_CONSTANT};
  const Expr *expr = NULL;
  bool valid = succeeded(bindings->b, exprParse(bindings->arena, text, strlen(text), &expr)) &&
               (findExtra(text) >= 0 ||
                succeeded(bindings->b, signatureCheckExpr(&bindings->signature, expr)));
  return valid ? expr : &zero;
}

// As in the runtime, a dimension of size 0 or 1 has its packed stride, whatever the buffer says.
static void bindDimensions(Builder *b, const BufferLayout *layout, int rank, Binding *binding) {
  MlirValue one = buildInt(b, b->i64, 1);
  MlirValue packed = one;
  MlirValue contiguous = buildInt(b, b->i1, 1);
  for (int dim = rank - 1; dim >= 0; dim--) {
    MlirValue size = buildIntCast(b, layout->sizes[dim], b->i64);
    MlirValue stride = buildIntCast(b, layout->strides[dim], b->i64);
    stride = buildSelect(b, buildCompareInt(b, INT_SGT, size, one), stride, packed);
    contiguous =
        buildBinary(b, "arith.andi", contiguous, buildCompareInt(b, INT_EQ, stride, packed));
    packed = buildMul(b, buildBinary(b, "arith.maxsi", size, one), stride);
    binding->sizes[dim] = size;
    binding->strides[dim] = stride;
  }
  binding->contiguous = buildCast(b, "arith.extui", contiguous, b->i64);
}

static MlirValue bitsOf(Builder *b, MlirValue scalar) {
  MlirType type = mlirValueGetType(scalar);
  if (!mlirTypeIsAFloat(type) && typeBits(type) > 1)
    return buildIntCast(b, scalar, b->i64);
  MlirType word = mlirIntegerTypeGet(b->context, (unsigned)typeBits(type));
  return buildCast(b, "arith.extui", buildCast(b, "arith.bitcast", scalar, word), b->i64);
}

void bindingsSet(Bindings *bindings, int position, MlirValue value) {
  Builder *b = bindings->b;
  Binding *binding = &bindings->parameters[position];
  MlirType type = mlirValueGetType(value);
  binding->value = value;
  if (!mlirTypeIsAMemRef(type)) {
    binding->number = bitsOf(b, value);
    return;
  }
  BufferLayout layout = buildBufferLayout(b, value);
  MlirValue bytes = buildInt(b, b->index, elementWholeBytes(tileElementSize(type)));
  MlirValue offset = buildMul(b, layout.offset, bytes);
  binding->number = buildIntCast(b, buildAdd(b, layout.base, offset), b->i64);
  bindDimensions(b, &layout, typeRank(type), binding);
}

static const Binding *findParameter(const Bindings *bindings, const char *name) {
  const Signature *signature = &bindings->signature;
  int extra = findExtra(name);
  int position = extra < 0 ? signatureFindParameter(signature, name) : signature->count + extra;
  return position < 0 ? NULL : &bindings->parameters[position];
}

const Binding *bindingsFindBase(const Bindings *bindings, const Expr *expr) {
  if (expr->kind == EXPR_ADD) {
    const Binding *left = bindingsFindBase(bindings, expr->left);
    return left ? left : bindingsFindBase(bindings, expr->right);
  }
  const Binding *named = expr->kind == EXPR_NAME ? findParameter(bindings, expr->name) : NULL;
  return named && named->value.ptr && mlirTypeIsAMemRef(mlirValueGetType(named->value)) ? named
                                                                                        : NULL;
}

static MlirValue evaluateName(const Bindings *bindings, const char *name) {
  const Binding *parameter = findParameter(bindings, name);
  if (parameter)
    return parameter->number;
  int dim = 0;
  int position = signatureFindSymbol(&bindings->signature, name, &dim);
  return bindings->parameters[position].sizes[dim];
}

// Both sides of && are evaluated here, so a divisor that the other side rules out must not trap.
static MlirValue evaluateArithmetic(const Bindings *bindings, const Expr *expr) {
  Builder *b = bindings->b;
  MlirValue left = bindingsEvaluate(bindings, expr->left);
  MlirValue right = bindingsEvaluate(bindings, expr->right);
  bool divides = expr->kind == EXPR_DIV || expr->kind == EXPR_MOD || expr->kind == EXPR_CDIV;
  if (divides && (expr->right->kind != EXPR_CONSTANT || !expr->right->value)) {
    MlirValue isZero = buildCompareInt(b, INT_EQ, right, buildInt(b, b->i64, 0));
    right = buildSelect(b, isZero, buildInt(b, b->i64, 1), right);
  }
  if (expr->kind != EXPR_CDIV)
    return buildBinary(b, arithmetic[expr->kind], left, right);
  // Only counts are rounded up, and this form needs no arith-expand in the host's pipeline.
  MlirValue slack = buildSub(b, right, buildInt(b, b->i64, 1));
  return buildBinary(b, "arith.divsi", buildAdd(b, left, slack), right);
}

MlirValue bindingsEvaluate(const Bindings *bindings, const Expr *expr) {
  Builder *b = bindings->b;
  switch (expr->kind) {
  case EXPR_CONSTANT:
    return buildInt(b, b->i64, expr->value);
  case EXPR_NAME:
    return evaluateName(bindings, expr->name);
  case EXPR_SIZE:
    return findParameter(bindings, expr->name)->sizes[expr->value];
  case EXPR_STRIDE:
    return findParameter(bindings, expr->name)->strides[expr->value];
  case EXPR_CONTIGUOUS:
    return findParameter(bindings, expr->name)->contiguous;
  default:
    return arithmetic[expr->kind]
               ? evaluateArithmetic(bindings, expr)
               : buildCast(b, "arith.extui", bindingsTest(bindings, expr), b->i64);
  }
}

MlirValue bindingsTest(const Bindings *bindings, const Expr *expr) {
  Builder *b = bindings->b;
  if (expr->kind == EXPR_AND || expr->kind == EXPR_OR) {
    MlirValue left = bindingsTest(bindings, expr->left);
    MlirValue right = bindingsTest(bindings, expr->right);
    return buildBinary(b, expr->kind == EXPR_AND ? "arith.andi" : "arith.ori", left, right);
  }
  if (expr->kind >= EXPR_EQ && expr->kind <= EXPR_GE) {
    MlirValue left = bindingsEvaluate(bindings, expr->left);
    MlirValue right = bindingsEvaluate(bindings, expr->right);
    return buildCompareInt(b, comparisons[expr->kind], left, right);
  }
  bool negates = expr->kind == EXPR_NOT;
  MlirValue number = bindingsEvaluate(bindings, negates ? expr->left : expr);
  return buildCompareInt(b, negates ? INT_EQ : INT_NE, number, buildInt(b, b->i64, 0));
}
