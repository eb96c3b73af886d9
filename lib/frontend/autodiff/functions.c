// The arguments and the results of the forward and the backward, and the text that explains them.
#include "lib/frontend/autodiff/job.h"

#include "lib/frontend/decompose/decompose.h"
#include "lib/ir/scf_ops.h"

// The backward's parameters

static void addParameter(Job *job, const char *name, MlirType type, NormGradientLink link) {
  if (job->ofBackward.count == NORM_MAX_PARAMETERS) {
    builderFail(job->b, "the backward of '%s' would have more than %d arguments and results",
                jobName(job), NORM_MAX_PARAMETERS);
    return;
  }
  job->d->links[job->ofBackward.count] = link;
  interfaceAdd(job->arena, &job->ofBackward, name, type, link.kind == NORM_LINK_ARGUMENT_GRADIENT);
}

static MlirValue addArgument(Job *job, const char *name, MlirType type, NormGradientLink link) {
  addParameter(job, name, type, link);
  return mlirBlockAddArgument(job->body, type, mlirOperationGetLocation(job->backward));
}

static void requireSameSizes(Builder *b, MlirValue argument, MlirValue model) {
  TensorShape shape = tensorShapeOf(model);
  for (int dim = 0; dim < shape.rank; dim++) {
    if (shape.sizes[dim] != DYNAMIC_SIZE)
      continue;
    MlirValue expected = buildTensorDim(b, model, dim), size = buildTensorDim(b, argument, dim);
    buildAssert(b, buildCompareInt(b, INT_EQ, expected, size), "the sizes must be equal");
  }
}

// Keeps the ops below a value that relate dynamic sizes, so that the backward checks them too.
static void keepSizes(Job *job, Map *seen, MlirValue value) {
  MlirOperation op = valueDefinition(value);
  if (!op.ptr || mapGet(seen, value.ptr))
    return;
  mapSet(job->arena, seen, value.ptr, seen);
  if (valueIsTensor(value) && !mlirShapedTypeHasStaticShape(mlirValueGetType(value)))
    requireSameSizes(job->b, value, value);
  else
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
      keepSizes(job, seen, mlirOperationGetOperand(op, i));
}

// Steps of 8 bits or fewer are too coarse for a gradient.
static MlirType gradientType(Builder *b, MlirType type) {
  TensorShape shape = {0};
  shape.rank = typeShape(type, shape.sizes);
  return tensorTypeOf(shape, typeBits(type) < 16 ? b->f32 : typeElement(type));
}

static const char *gradientName(const Job *job, size_t parameter) {
  return arenaFormat(job->arena, "d%s", job->program.items[parameter].name);
}

void jobSeed(Job *job) {
  Reverse *r = &job->reverse;
  Map seen = {0};
  for (size_t i = 0; i < job->program.count; i++) {
    const Parameter *parameter = &job->program.items[i];
    if (!parameter->isResult) {
      addParameter(job, parameter->name, parameter->type,
                   (NormGradientLink){NORM_LINK_SIZES, (int32_t)i});
      continue;
    }
    MlirValue result =
        mlirOperationGetOperand(r->terminator, (intptr_t)(i - jobArgumentCount(job)));
    if (!job->chosen[i] || !valueIsTensor(result) ||
        mlirShapedTypeHasStaticShape(mlirValueGetType(result)))
      keepSizes(job, &seen, result);
    if (!job->chosen[i])
      continue;
    MlirValue gradient =
        addArgument(job, gradientName(job, i), gradientType(job->b, parameter->type),
                    (NormGradientLink){NORM_LINK_RESULT_GRADIENT, (int32_t)i});
    requireSameSizes(job->b, gradient, result);
    gradientAddValue(r, result, gradient, (Sum){0});
  }
}

static void buildGradients(Job *job) {
  for (size_t i = 0; i < jobArgumentCount(job); i++) {
    if (!job->chosen[i])
      continue;
    MlirValue argument = mlirBlockGetArgument(job->body, (intptr_t)i);
    job->b->location = mlirValueGetLocation(argument);
    if (gradientIsZero(gradientOf(&job->reverse, argument)))
      textAppend(&job->d->explanation,
                 "zero: %s, because no result that brings a gradient varies with %s\n",
                 gradientName(job, i), job->program.items[i].name);
    MlirType element = typeElement(gradientType(job->b, mlirValueGetType(argument)));
    ARRAY_PUSH(job->arena, job->saving.gradients, gradientBuild(&job->reverse, argument, element));
  }
}

// Saving

// The forward's result that is `value`; -1 if there is none.
static int findResult(const Job *job, MlirValue value) {
  MlirOperation terminator = job->reverse.terminator;
  for (intptr_t i = 0; valueDefinition(value).ptr && i < mlirOperationGetNumOperands(terminator);
       i++)
    if (mlirValueEqual(mlirOperationGetOperand(terminator, i), value))
      return (int)(jobArgumentCount(job) + (size_t)i);
  return -1;
}

static void explainSaved(Job *job, MlirValue value, const char *name, bool isResult) {
  Text *text = &job->d->explanation;
  MlirOperation op = valueDefinition(value);
  textAppend(text, "saves: %s, %s", name, typeText(job->arena, mlirValueGetType(value)));
  if (!op.ptr) {
    textAppend(text, ", because the backward needs this argument and the program overwrites it\n");
  } else if (isResult) {
    textAppend(text, ", because it is a result, and computing it again would read no less\n");
  } else {
    textAppend(text, " from the %s at ", opName(op));
    irAppendPlace(text, mlirOperationGetLocation(op));
    textAppend(text, ", because it is small and spares a reduction\n");
  }
}

// Returns the backward's new argument.
static MlirValue save(Job *job, MlirValue value, ValueArray *returned) {
  int position = findResult(job, value);
  bool isResult = position >= 0;
  if (!isResult) {
    const char *name = mapGet(&job->reverse.small, value.ptr);
    if (!name)
      name = arenaFormat(job->arena, "old_%s",
                         job->program.items[mlirBlockArgumentGetArgNumber(value)].name);
    position = (int)job->ofForward.count;
    interfaceAdd(job->arena, &job->ofForward, name, mlirValueGetType(value), true);
    ARRAY_PUSH(job->arena, *returned, (MlirValue){mapGet(&job->twins, value.ptr)});
  }
  const char *name = job->ofForward.items[position].name;
  explainSaved(job, value, name, isResult);
  return addArgument(job, name, mlirValueGetType(value),
                     (NormGradientLink){NORM_LINK_VALUE, position});
}

static void linkArguments(Job *job) {
  const char *separator = "reads: ";
  for (size_t i = 0; i < jobArgumentCount(job); i++) {
    MlirValue argument = mlirBlockGetArgument(job->body, (intptr_t)i);
    if (valueIsTensor(argument) && (!mapGet(&job->saving.needed, argument.ptr) ||
                                    mapGet(&job->saving.overwritten, argument.ptr)))
      continue;
    job->d->links[i].kind = NORM_LINK_VALUE;
    textAppend(&job->d->explanation, "%s%s", separator, job->program.items[i].name);
    separator = ", ";
  }
  textAppend(&job->d->explanation, *separator == ','
                                       ? ", and only the sizes of any other argument\n"
                                       : "reads: only the sizes of the arguments\n");
}

static void explainRecomputed(Job *job, OpArray ops) {
  size_t count = 0, reductions = 0;
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (!mlirOperationGetNumResults(op) || !mapGet(&job->saving.needed, opResult(op).ptr) ||
        !valueHasUses(opResult(op)) || !mapGet(&job->reverse.active, opResult(op).ptr))
      continue;
    count++;
    reductions += opIs(op, "norm.reduce") || opIsNorm(op);
  }
  if (count)
    textAppend(&job->d->explanation,
               "computes again: %zu ops of the program, %zu of them reductions, because no other "
               "tensor is written for the backward\n",
               count, reductions);
}

static void replaceReturn(Builder *b, MlirOperation function, ValueArray values) {
  MlirOperation old = mlirBlockGetTerminator(opBlock(function, 0));
  builderSetBefore(b, old);
  buildOp(b, (OpSpec){.name = "func.return", .operands = {values.items, values.count}});
  mlirOperationDestroy(old);
}

// Returns what the forward returns.
static ValueArray saveAll(Job *job, OpArray ops) {
  Saving *s = &job->saving;
  ValueArray returned = {0};
  MlirValue *arguments = ARENA_NEW(job->arena, MlirValue, s->saved.count + 1);
  MlirOperation end = mlirBlockGetTerminator(opBlock(job->forward, 0));
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(end); i++)
    ARRAY_PUSH(job->arena, returned, mlirOperationGetOperand(end, i));
  linkArguments(job);
  for (size_t i = 0; i < s->saved.count; i++)
    arguments[i] = save(job, s->saved.items[i], &returned);
  for (size_t i = 0; i < s->saved.count; i++)
    mlirValueReplaceAllUsesOfWith(s->saved.items[i], arguments[i]);
  explainRecomputed(job, ops);
  for (size_t i = 0; i < s->saved.count; i++)
    requireSameSizes(job->b, arguments[i], s->saved.items[i]);
  return returned;
}

static void chooseSaved(Job *job, OpArray ops) {
  Saving *s = &job->saving;
  s->r = &job->reverse;
  s->savesNothing = job->d->options.savesNothing;
  for (size_t i = 0; i < jobArgumentCount(job); i++)
    if (job->program.items[i].isOverwritten)
      mapSet(job->arena, &s->overwritten, mlirBlockGetArgument(job->body, (intptr_t)i).ptr, s);
  for (size_t i = 0; i < ops.count; i++)
    if (opIsNorm(ops.items[i]) && mapGet(&job->reverse.small, readNorm(ops.items[i]).rstd.ptr))
      normApplyStatistics(job->b, ops.items[i]);
  builderSetBefore(job->b, job->reverse.terminator);
  savingChoose(s);
}

// The forward has checked the data, and the backward would have to read it all to do so again.
static void eraseDataAsserts(Job *job, OpArray ops) {
  Map loaded = {0};
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    bool readsData = false;
    for (intptr_t j = 0; j < mlirOperationGetNumOperands(op); j++) {
      MlirValue operand = mlirOperationGetOperand(op, j);
      readsData |=
          !operandGivesOnlySizes(op, j) && (valueIsTensor(operand) || mapGet(&loaded, operand.ptr));
    }
    for (intptr_t j = 0; readsData && j < mlirOperationGetNumResults(op); j++)
      mapSet(job->arena, &loaded, mlirOperationGetResult(op, j).ptr, job);
    if (readsData && (opIs(op, "cf.assert") || opIs(op, "norm.assert")))
      mlirOperationDestroy(op);
  }
}

// Both functions

static void nameFunction(Job *job, MlirOperation function, const char *suffix) {
  const char *name = arenaFormat(job->arena, "%s_%s", jobName(job), suffix);
  opSetAttribute(function, "sym_name", attributeFromString(job->b, name));
  opSetAttribute(function, "sym_visibility", noAttribute);
  opSetAttribute(function, "norm.derived_from", attributeFromString(job->b, jobName(job)));
  static const char *const stale[] = {"norm.signature", "norm.requires", "norm.operands",
                                      "norm.guard",     "norm.reason",   "norm.outlined"};
  for (size_t i = 0; i < COUNT_OF(stale); i++)
    opSetAttribute(function, stale[i], noAttribute);
}

void jobFinish(Job *job, OpArray ops) {
  buildGradients(job);
  chooseSaved(job, ops);
  ValueArray returned = saveAll(job, ops);
  eraseDataAsserts(job, ops);
  for (size_t i = 0, next = 0; i < jobArgumentCount(job); i++)
    if (job->chosen[i])
      addParameter(job, gradientName(job, i), mlirValueGetType(job->saving.gradients.items[next++]),
                   (NormGradientLink){NORM_LINK_ARGUMENT_GRADIENT, (int32_t)i});
  replaceReturn(job->b, job->forward, returned);
  replaceReturn(job->b, job->backward, job->saving.gradients);
  interfaceWrite(job->b, &job->ofForward, job->forward);
  interfaceWrite(job->b, &job->ofBackward, job->backward);
  interfaceKeepSizeFacts(job->b, &job->program, job->backward);
  opSetAttribute(job->backward, "norm.schedule", noAttribute);
  nameFunction(job, job->forward, "forward");
  nameFunction(job, job->backward, "backward");
}
