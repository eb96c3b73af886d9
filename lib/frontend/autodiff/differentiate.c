// norm-differentiate: adds a forward and a backward for each public row program.
//
//   func.func @f(%x, %w) -> y {
//     %y = norm.rms_norm %x weight(%w) eps(1.0e-5)
//
// gains, with types and the checks of sizes left out,
//
//   func.func @f_forward(%x, %w) -> (y, rstd) {
//     %y, %rstd = norm.rms_norm %x weight(%w) eps(1.0e-5)
//
//   func.func @f_backward(%x, %w, %dy, %rstd) -> (dx, dw) {
//     %dx, %dw = norm.rms_norm_backward %dy, %x weight(%w) rstd(%rstd)
//
// The backward starts as a copy of the program, and the gradients are added at its end. Then saved
// values replace their ops. Those ops stay where they give a size, which costs a kernel nothing.
#include "lib/frontend/autodiff/autodiff.h"

#include "dialect/host_shims.h"
#include "lib/frontend/autodiff/interface.h"
#include "lib/frontend/autodiff/saving.h"
#include "lib/frontend/decompose/decompose.h"
#include "lib/frontend/decompose/passes.h"
#include "lib/frontend/linalg/passes.h"
#include "lib/frontend/source/function.h"
#include "lib/ir/scf_ops.h"
#include "lib/rows/passes.h"

#include <mlir-c/Diagnostics.h>
#include <mlir-c/Transforms.h>

#include <string.h>

typedef struct Job {
  Derivation *d;
  Arena *arena;
  Builder *b;
  MlirOperation module; // A copy, in which the work is done.
  MlirOperation forward, backward;
  MlirBlock body; // Of the backward.
  Interface program, ofForward, ofBackward;
  bool chosen[NORM_MAX_PARAMETERS];
  Reverse reverse;
  Saving saving;
  Map twins; // From a value of the backward to the same one of the forward.
} Job;

static const char *nameOf(const Job *job) {
  return opString(job->d->function, "sym_name");
}

static bool failAtFunction(const Job *job, const char *cause) {
  return irError(mlirOperationGetLocation(job->d->function), "cannot differentiate '%s': %s",
                 nameOf(job), cause);
}

// Merges equal ops and erases dead ones.
static bool tidy(const Job *job) {
  MlirPassManager manager = mlirPassManagerCreate(job->b->context);
  mlirPassManagerEnableVerifier(manager, false);
  mlirPassManagerAddOwnedPass(manager, mlirCreateTransformsCSE());
  bool succeeded = mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, job->module));
  mlirPassManagerDestroy(manager);
  OpArray ops = opCollect(job->arena, job->module, NULL);
  for (size_t i = ops.count; i-- > 0;)
    if (shimOpIsDead(ops.items[i]))
      mlirOperationDestroy(ops.items[i]);
  return succeeded;
}

// Reading the program

static bool checkOps(const Job *job) {
  if (mlirBlockGetNextInRegion(job->body).ptr)
    return failAtFunction(job, "a row program has one block");
  FOR_EACH_OP (op, job->body) {
    bool nests = mlirOperationGetNumRegions(op) && !opIs(op, "norm.reduce");
    bool isKnown = opInDialect(op, "arith") || opInDialect(op, "math") || opInDialect(op, "norm") ||
                   opInDialect(op, "tensor") || opIs(op, "cf.assert") || opIs(op, "func.return");
    if (nests || !isKnown || !opHasRowTypes(op))
      return irError(mlirOperationGetLocation(op),
                     "'%s' has no gradient, since it is not an op of a row program on these types",
                     opName(op));
  }
  return true;
}

static bool openCopy(Job *job) {
  if (!irReport(mlirOperationGetLocation(job->module),
                functionFind(job->module, nameOf(job), &job->backward)) ||
      !functionInlineCalls(job->backward))
    return false;
  functionIsolate(job->backward);
  job->body = opBlock(job->backward, 0);
  if (!passRun(&fromLinalgPass, job->module) || !checkOps(job))
    return false;
  job->program = interfaceRead(job->arena, job->backward);
  return job->program.count <= NORM_MAX_PARAMETERS ||
         failAtFunction(job, "it has too many arguments and results");
}

static bool choose(Job *job) {
  size_t counts[2] = {0};
  for (size_t i = 0; i < job->program.count; i++) {
    const Parameter *parameter = &job->program.items[i];
    bool can = mlirTypeIsAFloat(typeElement(parameter->type)) &&
               (parameter->isResult || mlirTypeIsARankedTensor(parameter->type));
    const bool *flags = parameter->isResult ? job->d->options.results : job->d->options.inputs;
    size_t position = i - (parameter->isResult ? interfaceArgumentCount(&job->program) : 0);
    job->chosen[i] = flags ? flags[position] : can && !parameter->hasNoGradient;
    if (job->chosen[i] && !can)
      return failAtFunction(
          job, arenaFormat(job->arena, "'%s' is not a tensor of floats, so it has no gradient",
                           parameter->name));
    counts[parameter->isResult] += job->chosen[i];
  }
  return (counts[0] ||
          failAtFunction(job, "no argument gets a gradient; only a tensor of floats can")) &&
         (counts[1] || failAtFunction(job, "no result brings a gradient; only one of floats can"));
}

static size_t argumentCount(const Job *job) {
  return interfaceArgumentCount(&job->program);
}

static void findActive(Job *job) {
  Reverse *r = &job->reverse;
  r->active = r->reduced = (Map){0};
  for (size_t i = 0; i < argumentCount(job); i++)
    if (job->chosen[i] && !valueIsEmpty(mlirBlockGetArgument(job->body, (intptr_t)i)))
      mapSet(job->arena, &r->active, mlirBlockGetArgument(job->body, (intptr_t)i).ptr, r);
  reverseFindActive(r);
}

static bool prepare(Job *job) {
  Reverse *r = &job->reverse;
  r->algebra = (Algebra){.arena = job->arena, .b = job->b, .countType = job->b->f32};
  r->a = &r->algebra;
  r->b = job->b;
  r->terminator = mlirBlockGetTerminator(job->body);
  FOR_EACH_OP (op, job->body)
    if (mlirOperationGetNumResults(op) && valueIsTensor(opResult(op)) &&
        mlirTypeIsAF64(valueElementType(opResult(op))))
      r->algebra.countType = job->b->f64;
  findActive(job);
  if (!reversePrepare(r) || !tidy(job))
    return false;
  findActive(job);
  if (!job->d->options.savesNothing)
    savingFindSmall(r);
  return true;
}

static OpArray copyForward(Job *job) {
  job->forward = mlirOperationClone(job->backward);
  mlirBlockInsertOwnedOperationBefore(opBlock(job->module, 0), job->backward, job->forward);
  MlirBlock body = opBlock(job->forward, 0);
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); i++)
    mapSet(job->arena, &job->twins, mlirBlockGetArgument(job->body, i).ptr,
           mlirBlockGetArgument(body, i).ptr);
  OpArray ops = {0};
  MlirOperation twin = mlirBlockGetFirstOperation(body);
  FOR_EACH_OP (op, job->body) {
    for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
      mapSet(job->arena, &job->twins, mlirOperationGetResult(op, i).ptr,
             mlirOperationGetResult(twin, i).ptr);
    ARRAY_PUSH(job->arena, ops, op);
    twin = opNext(twin);
  }
  return ops;
}

// The backward's parameters

static bool addParameter(Job *job, const char *name, MlirType type, NormGradientLink link) {
  if (job->ofBackward.count == NORM_MAX_PARAMETERS)
    return builderFail(job->b, "the backward of '%s' would have more than %d arguments and results",
                       nameOf(job), NORM_MAX_PARAMETERS);
  job->d->links[job->ofBackward.count] = link;
  interfaceAdd(job->arena, &job->ofBackward, name, type, link.kind == NORM_LINK_ARGUMENT_GRADIENT);
  return true;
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

static void seed(Job *job) {
  Reverse *r = &job->reverse;
  Map seen = {0};
  for (size_t i = 0; i < job->program.count; i++) {
    const Parameter *parameter = &job->program.items[i];
    if (!parameter->isResult) {
      addParameter(job, parameter->name, parameter->type,
                   (NormGradientLink){NORM_LINK_SIZES, (int32_t)i});
      continue;
    }
    MlirValue result = mlirOperationGetOperand(r->terminator, (intptr_t)(i - argumentCount(job)));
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
  for (size_t i = 0; i < argumentCount(job); i++) {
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
      return (int)(argumentCount(job) + (size_t)i);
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
  char const *separator = "reads: ";
  for (size_t i = 0; i < argumentCount(job); i++) {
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
  ValueArray returned = {0}, arguments = {0};
  MlirOperation end = mlirBlockGetTerminator(opBlock(job->forward, 0));
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(end); i++)
    ARRAY_PUSH(job->arena, returned, mlirOperationGetOperand(end, i));
  linkArguments(job);
  for (size_t i = 0; i < s->saved.count; i++)
    ARRAY_PUSH(job->arena, arguments, save(job, s->saved.items[i], &returned));
  for (size_t i = 0; i < s->saved.count; i++)
    mlirValueReplaceAllUsesOfWith(s->saved.items[i], arguments.items[i]);
  explainRecomputed(job, ops);
  for (size_t i = 0; i < s->saved.count; i++)
    requireSameSizes(job->b, arguments.items[i], s->saved.items[i]);
  return returned;
}

static void chooseSaved(Job *job, OpArray ops) {
  Saving *s = &job->saving;
  s->r = &job->reverse;
  s->savesNothing = job->d->options.savesNothing;
  for (size_t i = 0; i < argumentCount(job); i++)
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

// The whole job

static void nameFunction(Job *job, MlirOperation function, const char *suffix) {
  const char *name = arenaFormat(job->arena, "%s_%s", nameOf(job), suffix);
  opSetAttribute(function, "sym_name", attributeFromString(job->b, name));
  opSetAttribute(function, "sym_visibility", noAttribute);
  opSetAttribute(function, "norm.derived_from", attributeFromString(job->b, nameOf(job)));
  static const char *const stale[] = {"norm.signature", "norm.requires", "norm.operands",
                                      "norm.guard",     "norm.reason",   "norm.outlined"};
  for (size_t i = 0; i < COUNT_OF(stale); i++)
    opSetAttribute(function, stale[i], noAttribute);
}

static bool finish(Job *job, ValueArray returned) {
  for (size_t i = 0, next = 0; i < argumentCount(job); i++)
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
  return !job->b->failed && tidy(job);
}

static bool runJob(Job *job) {
  if (!openCopy(job) || !choose(job) || !prepare(job))
    return false;
  OpArray ops = copyForward(job);
  job->ofForward = interfaceRead(job->arena, job->forward);
  builderSetBefore(job->b, job->reverse.terminator);
  seed(job);
  if (!reverseRun(&job->reverse, ops))
    return false;
  buildGradients(job);
  chooseSaved(job, ops);
  ValueArray returned = saveAll(job, ops);
  eraseDataAsserts(job, ops);
  return finish(job, returned);
}

static MlirOperation findSymbol(MlirOperation module, const char *name) {
  FOR_EACH_OP (op, opBlock(module, 0))
    if (opString(op, "sym_name") && !strcmp(opString(op, "sym_name"), name))
      return op;
  return noOp;
}

static bool moveOut(const Job *job, MlirOperation module, MlirOperation function) {
  const char *name = opString(function, "sym_name");
  MlirOperation other = findSymbol(module, name);
  if (other.ptr)
    return irError(mlirOperationGetLocation(other),
                   "cannot differentiate '%s': there is a '%s' already", nameOf(job), name);
  mlirOperationMoveAfter(function, job->d->function);
  return true;
}

static MlirLogicalResult ignore(MlirDiagnostic diagnostic, void *data) {
  (void)diagnostic, (void)data;
  return mlirLogicalResultSuccess();
}

// The compiler cannot compute on every tensor that slices were inserted into.
static bool readsItsSlices(const Job *job) {
  if (!opCollect(job->arena, job->backward, "tensor.insert_slice").count)
    return true;
  MlirModule module = mlirModuleCreateEmpty(mlirOperationGetLocation(job->module));
  mlirBlockAppendOwnedOperation(mlirModuleGetBody(module), mlirOperationClone(job->backward));
  MlirDiagnosticHandlerID handler =
      mlirContextAttachDiagnosticHandler(job->b->context, ignore, NULL, NULL);
  bool isAccepted = passRun(&decomposePass, mlirModuleGetOperation(module)) &&
                    passRun(&inferSignaturePass, mlirModuleGetOperation(module));
  mlirContextDetachDiagnosticHandler(job->b->context, handler);
  mlirModuleDestroy(module);
  return isAccepted;
}

static bool derive(Pass *pass, Derivation *d, bool gathersSlices) {
  Job *job = ARENA_NEW(pass->arena, Job, 1);
  *job = (Job){
      .d = d, .arena = pass->arena, .b = pass->builder, .module = mlirOperationClone(pass->module)};
  job->reverse.gathersSlices = gathersSlices;
  textDestroy(&d->explanation);
  bool succeeded = runJob(job), triesAgain = succeeded && !gathersSlices && !readsItsSlices(job);
  succeeded = succeeded && !triesAgain && moveOut(job, pass->module, job->backward) &&
              moveOut(job, pass->module, job->forward);
  mlirOperationDestroy(job->module);
  d->forward = job->forward;
  d->backward = job->backward;
  return triesAgain ? derive(pass, d, true) : succeeded;
}

static bool runOnOne(Pass *pass) {
  return derive(pass, pass->context, false);
}

const PassInfo derivePass = {"norm-derive", "Add the forward and the backward of one function",
                             runOnOne};

// What an earlier run has done is not done again, so a second run gives second derivatives.
static bool isDone(MlirOperation module, MlirOperation function) {
  FOR_EACH_OP (op, opBlock(module, 0)) {
    const char *origin = opString(op, "norm.derived_from");
    if (origin && !strcmp(origin, opString(function, "sym_name")))
      return true;
  }
  return false;
}

static bool run(Pass *pass) {
  OpArray functions = {0};
  FOR_EACH_OP (op, opBlock(pass->module, 0))
    if (opIs(op, "func.func") && (functionIsPublic(op) || opHasAttribute(op, "norm.outlined")) &&
        mlirFunctionTypeGetNumResults(mlirTypeAttrGetValue(opAttribute(op, "function_type"))) &&
        !isDone(pass->module, op))
      ARRAY_PUSH(pass->arena, functions, op);
  bool succeeded =
      functions.count > 0 || irError(mlirOperationGetLocation(pass->module),
                                     "there is no public row program to differentiate");
  for (size_t i = 0; succeeded && i < functions.count; i++) {
    Derivation *d = ARENA_NEW(pass->arena, Derivation, 1);
    d->function = functions.items[i];
    succeeded = derive(pass, d, false);
    bool hasZero = strstr(textString(&d->explanation), "zero: ") != NULL;
    if (succeeded && (hasZero || opHasAttribute(pass->module, "norm.explain")))
      irRemark(mlirOperationGetLocation(d->function),
               arenaFormat(pass->arena, "the backward of '%s'\n%.*s",
                           opString(d->function, "sym_name"), (int)d->explanation.length - 1,
                           textString(&d->explanation)));
    textDestroy(&d->explanation);
  }
  return succeeded;
}

const PassInfo differentiatePass = {"norm-differentiate",
                                    "Add a forward and a backward for each row program", run};
