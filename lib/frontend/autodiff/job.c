#include "lib/frontend/autodiff/job.h"

#include "dialect/host_shims.h"
#include "lib/frontend/linalg/passes.h"
#include "lib/frontend/source/function.h"

#include <mlir-c/Transforms.h>

static bool failAtFunction(const Job *job, const char *cause) {
  return irError(mlirOperationGetLocation(job->d->function), "cannot differentiate '%s': %s",
                 jobName(job), cause);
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
                functionFind(job->module, jobName(job), &job->backward)) ||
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

static void findActive(Job *job) {
  Reverse *r = &job->reverse;
  r->active = r->reduced = (Map){0};
  for (size_t i = 0; i < jobArgumentCount(job); i++)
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

bool jobRun(Job *job) {
  if (!openCopy(job) || !choose(job) || !prepare(job))
    return false;
  OpArray ops = copyForward(job);
  job->ofForward = interfaceRead(job->arena, job->forward);
  builderSetBefore(job->b, job->reverse.terminator);
  jobSeed(job);
  if (!reverseRun(&job->reverse, ops))
    return false;
  jobFinish(job, ops);
  return !job->b->failed && tidy(job);
}
