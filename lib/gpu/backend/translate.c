// From MLIR's llvm dialect to an LLVM module for the chip.
#include "lib/gpu/backend/job.h"

#include "dialect/llvm_shims.h"
#include "lib/ir/ir.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <mlir-c/Diagnostics.h>
#include <string.h>

static bool belongsToChip(const Job *job, MlirOperation op) {
  return opInDialect(op, "llvm") || opInDialect(op, job->toolchain->dialect);
}

static NormStatus checkOp(Job *job, MlirOperation op) {
  MlirType type = shimFindForeignType(op);
  if (belongsToChip(job, op) && !type.ptr)
    return normStatusOk();
  const char *place = siteDescribe(&job->arena, mlirOperationGetLocation(op));
  if (belongsToChip(job, op))
    return normStatusCreate(NORM_INVALID_PROGRAM,
                            "%s: error: '%s' names the type %s, which LLVM lacks", place,
                            opName(op), typeText(&job->arena, type));
  return normStatusCreate(NORM_INVALID_PROGRAM, "%s: error: '%s' cannot be compiled for %s", place,
                          opName(op), job->chip->name);
}

static NormStatus copySource(Job *job, MlirModule module) {
  MlirLocation location = mlirOperationGetLocation(mlirModuleGetOperation(module));
  job->source = mlirModuleGetOperation(mlirModuleCreateEmpty(location));
  FOR_EACH_OP (op, mlirModuleGetBody(module))
    if (opInDialect(op, "llvm"))
      mlirBlockAppendOwnedOperation(opBlock(job->source, 0), mlirOperationClone(op));
  OpArray ops = opCollect(&job->arena, job->source, NULL);
  for (size_t i = 0; i < ops.count; i++)
    RETURN_IF_FAILED(checkOp(job, ops.items[i]));
  return normStatusOk();
}

static MlirLogicalResult keepError(MlirDiagnostic diagnostic, void *data) {
  Job *job = data;
  if (!pthread_equal(job->thread, pthread_self()))
    return mlirLogicalResultFailure();
  if (mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError && !job->errors.length) {
    MlirLocation location = mlirDiagnosticGetLocation(diagnostic);
    textAppend(&job->errors, "%s: error: ", siteAt(job->sites, siteOfLocation(location)).location);
    mlirDiagnosticPrint(diagnostic, irAppendToText, &job->errors);
  }
  return mlirLogicalResultSuccess();
}

static NormStatus translate(Job *job) {
  MlirContext context = mlirOperationGetContext(job->source);
  MlirDiagnosticHandlerID handler =
      mlirContextAttachDiagnosticHandler(context, keepError, job, NULL);
  job->module = shimTranslateToLLVM(job->source, job->context);
  mlirContextDetachDiagnosticHandler(context, handler);
  if (!job->module)
    return normStatusCreate(NORM_INVALID_PROGRAM, "%s", textString(&job->errors));
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(job->machine);
  LLVMSetTarget(job->module, job->chip->triple);
  LLVMSetModuleDataLayout(job->module, layout);
  LLVMDisposeTargetData(layout);
  return normStatusOk();
}

static LLVMValueRef findBrokenFunction(LLVMModuleRef module) {
  FOR_EACH_FUNCTION (function, module)
    if (!LLVMIsDeclaration(function) && LLVMVerifyFunction(function, LLVMReturnStatusAction))
      return function;
  return NULL;
}

static NormStatus verify(Job *job) {
  char *message = NULL;
  NormStatus status = normStatusOk();
  if (LLVMVerifyModule(job->module, LLVMReturnStatusAction, &message))
    status = jobError(job, findBrokenFunction(job->module), "invalid LLVM IR: %.*s",
                      (int)strcspn(message, "\n"), message);
  LLVMDisposeMessage(message);
  return status;
}

NormStatus jobRunPasses(Job *job, const char *pipeline) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(job->module, pipeline, job->machine, options);
  LLVMDisposePassBuilderOptions(options);
  if (!error)
    return normStatusOk();
  char *message = LLVMGetErrorMessage(error);
  NormStatus status = normStatusCreate(NORM_INTERNAL, "LLVM's passes failed: %s", message);
  LLVMDisposeErrorMessage(message);
  return status;
}

static unsigned attributeKind(const char *name) {
  return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

// Only the chip table says what the code is for, and every helper function goes into its callers.
static NormStatus inlineHelpers(Job *job) {
  static const char *const overrides[] = {"target-cpu", "target-features"};
  const LLVMAttributeIndex self = LLVMAttributeFunctionIndex;
  bool hasHelpers = false;
  FOR_EACH_FUNCTION (function, job->module) {
    for (size_t i = 0; i < COUNT_OF(overrides); i++)
      LLVMRemoveStringAttributeAtIndex(function, self, overrides[i],
                                       (unsigned)strlen(overrides[i]));
    if (LLVMIsDeclaration(function))
      continue;
    LLVMSetLinkage(function, llvmIsKernel(function) ? LLVMExternalLinkage : LLVMInternalLinkage);
    if (llvmIsKernel(function))
      continue;
    hasHelpers = true;
    LLVMRemoveEnumAttributeAtIndex(function, self, attributeKind("noinline"));
    LLVMRemoveEnumAttributeAtIndex(function, self, attributeKind("optnone"));
    LLVMAddAttributeAtIndex(
        function, self, LLVMCreateEnumAttribute(job->context, attributeKind("alwaysinline"), 0));
  }
  return hasHelpers ? jobRunPasses(job, "always-inline,globaldce") : normStatusOk();
}

NormStatus jobTranslate(Job *job, MlirModule module) {
  RETURN_IF_FAILED(copySource(job, module));
  job->sites = sitesAssign(&job->arena, job->source);
  RETURN_IF_FAILED(translate(job));
  RETURN_IF_FAILED(verify(job));
  return inlineHelpers(job);
}
