#include "lib/frontend/autodiff/reverse.h"

#include "lib/ir/ops.h"

static const struct {
  const char *name;
  void (*derive)(Reverse *r, MlirOperation op);
} rules[] = {
    {"norm.argmax", deriveArgExtreme},
    {"norm.argmin", deriveArgExtreme},
    {"norm.broadcast", deriveBroadcast},
    {"norm.gather", deriveGather},
    {"norm.group_norm", deriveNorm},
    {"norm.layer_norm", deriveNorm},
    {"norm.log_softmax", deriveSoftmax},
    {"norm.reduce", deriveReduce},
    {"norm.reverse", deriveReversal},
    {"norm.rms_norm", deriveNorm},
    {"norm.scan", deriveScan},
    {"norm.scatter", deriveScatter},
    {"norm.softmax", deriveSoftmax},
    {"norm.top_k", deriveTopK},
    {"norm.transpose", deriveTranspose},
    {"tensor.cast", deriveCast},
    {"tensor.collapse_shape", deriveReshape},
    {"tensor.concat", deriveConcat},
    {"tensor.expand_shape", deriveReshape},
    {"tensor.extract", deriveExtract},
    {"tensor.extract_slice", deriveExtractSlice},
    {"tensor.from_elements", deriveBroadcast},
    {"tensor.insert_slice", deriveInsertSlice},
    {"tensor.splat", deriveBroadcast},
};

// Activity

bool operandGivesOnlySizes(MlirOperation op, intptr_t position) {
  if (opIs(op, "norm.random"))
    return opOptionalOperand(op, 3).ptr && position + 1 == mlirOperationGetNumOperands(op);
  return opIs(op, "tensor.dim") || opIs(op, "norm.iota") ||
         (opIs(op, "norm.broadcast") && position == 1);
}

bool isActive(const Reverse *r, MlirValue value) {
  return value.ptr && mapGet(&r->active, value.ptr);
}

static bool readsAny(const Map *values, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    if (mapGet(values, mlirOperationGetOperand(op, i).ptr) && !operandGivesOnlySizes(op, i))
      return true;
  return false;
}

// A condition or a position is piecewise constant. Any other integer that was made from a float may
// stand for it, and so stays active: if a gradient reaches it, the program must say what it wants.
static bool passesActivity(const Reverse *r, MlirOperation op, intptr_t result) {
  MlirType element = valueElementType(mlirOperationGetResult(op, result));
  if (valueIsEmpty(mlirOperationGetResult(op, result)) || opIs(op, "norm.stop_gradient") ||
      typeBits(element) == 1 || mlirTypeIsAIndex(element))
    return false;
  if (opIs(op, "norm.argmax") || opIs(op, "norm.argmin"))
    return result == 1;
  if (opIs(op, "norm.gather") || opIs(op, "norm.scatter"))
    return isActive(r, mlirOperationGetOperand(op, 0)) || isActive(r, opOptionalOperand(op, 3));
  return !opIs(op, "norm.random") && !(opIs(op, "norm.top_k") && result == 1);
}

void reverseFindActive(Reverse *r) {
  Arena *arena = r->a->arena;
  FOR_EACH_OP (op, mlirOperationGetBlock(r->terminator)) {
    bool reads = readsAny(&r->active, op);
    bool reduces = opIs(op, "norm.reduce") || opIsNorm(op) || readsAny(&r->reduced, op);
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
      const void *key = mlirOperationGetResult(op, i).ptr;
      mapSet(arena, &r->active, key, reads && passesActivity(r, op, i) ? key : NULL);
      mapSet(arena, &r->reduced, key, reduces ? key : NULL);
    }
  }
}

// Gradients

Gradient *gradientOf(Reverse *r, MlirValue value) {
  Gradient *gradient = mapGet(&r->gradients, value.ptr);
  if (!gradient) {
    gradient = ARENA_NEW(r->a->arena, Gradient, 1);
    mapSet(r->a->arena, &r->gradients, value.ptr, gradient);
  }
  return gradient;
}

void gradientAdd(Reverse *r, MlirValue value, Sum sum) {
  if (!isActive(r, value))
    return;
  Gradient *gradient = gradientOf(r, value);
  sumAddAll(r->a, &gradient->sum, sum);
  gradient->sum = sumShorten(r->a, gradient->sum, value);
}

void gradientAddValue(Reverse *r, MlirValue value, MlirValue gradient, Sum origin) {
  if (!isActive(r, value))
    return;
  if (origin.count)
    sumLeavesZerosIn(r->a, origin, gradient);
  Term term = termOfValue(r->a, gradient);
  gradientAdd(r, value, sumOfTerm(r->a, termMove(r->a, term, ~0U, ~0U, value)));
}

void gradientAddAll(Reverse *r, MlirValue value, const Gradient *other) {
  if (!isActive(r, value))
    return;
  Gradient *gradient = gradientOf(r, value);
  if (gradient->pierced.count && other->pierced.count)
    gradientSum(r, value);
  if (other->pierced.count) {
    gradient->pierced = other->pierced;
    gradient->holes = other->holes;
  }
  for (size_t i = 0; i < other->patches.count; i++)
    ARRAY_PUSH(r->a->arena, gradient->patches, other->patches.items[i]);
  gradientAdd(r, value, other->sum);
}

// Every term of every part, only for the types and the conditions of their factors.
static Sum allTerms(Reverse *r, const Gradient *gradient) {
  Sum all = {0};
  for (size_t i = 0; i < gradient->patches.count + 2; i++) {
    Sum part = i == 0   ? gradient->sum
               : i == 1 ? gradient->pierced
                        : gradient->patches.items[i - 2].sum;
    for (size_t j = 0; j < part.count; j++)
      ARRAY_PUSH(r->a->arena, all, part.items[j]);
  }
  return all;
}

Sum gradientSum(Reverse *r, MlirValue value) {
  Gradient *gradient = gradientOf(r, value);
  if (!gradientHasSlices(gradient))
    return gradient->sum;
  Sum all = allTerms(r, gradient);
  MlirValue whole = patchesBuild(r, gradient, value, sumComputeType(r->a, all, value));
  *gradient = (Gradient){0};
  gradientAddValue(r, value, whole, all);
  return gradient->sum;
}

MlirValue gradientBuild(Reverse *r, MlirValue value, MlirType element) {
  const Gradient *gradient = gradientOf(r, value);
  if (gradientHasSlices(gradient))
    return patchesBuild(r, gradient, value, element);
  return buildFloatCast(r->b, sumBuild(r->a, gradient->sum, value), element);
}

MlirValue returnedForm(MlirOperation terminator, MlirValue value) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(terminator); i++) {
    MlirValue returned = mlirOperationGetOperand(terminator, i);
    MlirOperation op = valueDefinition(returned);
    bool rounds = opIs(op, "arith.truncf") && mlirValueEqual(mlirOperationGetOperand(op, 0), value);
    if ((rounds || mlirValueEqual(returned, value)) && typeBits(valueElementType(returned)) >= 16)
      return returned;
  }
  return noValue;
}

// The sweep

static bool receivesGradient(const Reverse *r, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    const Gradient *gradient = mapGet(&r->gradients, mlirOperationGetResult(op, i).ptr);
    if (gradient && !gradientIsZero(gradient))
      return true;
  }
  return false;
}

static bool quantizes(MlirOperation op) {
  return opIs(op, "norm.quantize") || opIs(op, "arith.fptosi") || opIs(op, "arith.fptoui") ||
         (opIs(op, "norm.convert") && valueIsFloat(mlirOperationGetOperand(op, 0)) &&
          !valueIsFloat(opResult(op)));
}

static void derive(Reverse *r, MlirOperation op) {
  if (quantizes(op) && !opHasAttribute(op, "norm.straight_through")) {
    builderFail(r->b,
                "'%s' has no gradient: mark it {norm.straight_through}, or put norm.stop_gradient "
                "before it",
                opName(op));
    return;
  }
  for (size_t i = 0; i < COUNT_OF(rules); i++)
    if (opIs(op, rules[i].name)) {
      rules[i].derive(r, op);
      return;
    }
  ElementOp element = elementOpNamed(opName(op));
  if (!element || !elementOpInfo(element)->derivative)
    builderFail(r->b, "'%s' has no gradient; if none is wanted, put norm.stop_gradient after it",
                opName(op));
  else if (!deriveWrittenSoftmax(r, op))
    deriveElementwise(r, op);
}

bool reverseRun(Reverse *r, OpArray ops) {
  for (size_t i = 0; i < ops.count; i++)
    if (opIs(ops.items[i], "norm.reduce"))
      sumsLearn(r->a, ops.items[i]);
  for (size_t i = ops.count; i-- > 0 && !r->b->failed;) {
    r->b->location = mlirOperationGetLocation(ops.items[i]);
    if (receivesGradient(r, ops.items[i]))
      derive(r, ops.items[i]);
  }
  return !r->b->failed;
}
