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
#include "lib/frontend/autodiff/job.h"

#include "lib/frontend/decompose/passes.h"
#include "lib/frontend/source/function.h"
#include "lib/rows/passes.h"

#include <mlir-c/Diagnostics.h>

#include <string.h>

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
                   "cannot differentiate '%s': there is a '%s' already", jobName(job), name);
  mlirOperationMoveAfter(function, job->d->function);
  return true;
}

static MlirLogicalResult ignore(MlirDiagnostic diagnostic, void *data) {
  (void)diagnostic, (void)data;
  return mlirLogicalResultSuccess();
}

// The compiler cannot compute on every tensor that was put together from slices.
static bool readsItsSlices(const Job *job) {
  if (!opCollect(job->arena, job->backward, "tensor.insert_slice").count &&
      !opCollect(job->arena, job->backward, "tensor.concat").count)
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
  bool succeeded = jobRun(job), triesAgain = succeeded && !gathersSlices && !readsItsSlices(job);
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
