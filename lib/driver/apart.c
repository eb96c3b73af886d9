// The threads share the unit's context, which takes locks while they run. Each works on a module of
// its own, with a copy of one kernel.
#include "lib/driver/apart.h"

#include "dialect/llvm_shims.h"
#include "lib/gpu/backend/toolchain.h"
#include "lib/gpu/tile/passes.h"
#include "lib/support/parallel.h"

#include <stdlib.h>
#include <string.h>

typedef struct KernelTask {
  MlirOperation kernel;
  PassRunner lower;
  const Chip *chip;
  int driverVersion;
  BackendCode code;
  NormStatus status;
} KernelTask;

// 0 if the module has code that is not a tile kernel, which one of them may need.
static size_t countKernels(MlirOperation module) {
  size_t count = 0;
  FOR_EACH_OP (op, opBlock(module, 0)) {
    if (opInDialect(op, "llvm"))
      return 0;
    count += opIs(op, "norm.kernel");
  }
  return count;
}

static MlirModule moduleWithCopyOf(MlirOperation kernel) {
  MlirOperation whole = mlirOperationGetParentOperation(kernel);
  MlirModule module = mlirModuleCreateEmpty(mlirOperationGetLocation(whole));
  for (intptr_t i = 0; i < mlirOperationGetNumDiscardableAttributes(whole); i++) {
    MlirNamedAttribute option = mlirOperationGetDiscardableAttribute(whole, i);
    opSetAttribute(mlirModuleGetOperation(module), mlirIdentifierStr(option.name).data,
                   option.attribute);
  }
  mlirBlockAppendOwnedOperation(mlirModuleGetBody(module), mlirOperationClone(kernel));
  return module;
}

static void runTask(void *tasks, size_t index) {
  KernelTask *task = (KernelTask *)tasks + index;
  MlirContext context = mlirOperationGetContext(task->kernel);
  Diagnostics diagnostics = {0};
  MlirDiagnosticHandlerID handler = diagnosticsAttach(&diagnostics, context);
  MlirModule module = moduleWithCopyOf(task->kernel);
  task->status =
      diagnosticsToStatus(&diagnostics, task->lower(mlirModuleGetOperation(module), STAGE_LLVM));
  if (normStatusIsOk(task->status))
    task->status = backendCompileForDriver(module, task->chip, task->driverVersion, &task->code);
  mlirModuleDestroy(module);
  mlirContextDetachDiagnosticHandler(context, handler);
  diagnosticsDestroy(&diagnostics);
}

// Nothing may be loaded or registered while threads share a context.
static void runTasks(MlirOperation module, KernelTask *tasks, size_t count) {
  MlirContext context = mlirOperationGetContext(module);
  passesLoadDialects(module, STAGE_LLVM);
  shimRegisterTranslations(context);
  mlirContextEnableMultithreading(context, true);
  parallelFor(count, runTask, tasks);
  mlirContextEnableMultithreading(context, false);
}

// Two names may be spelt alike for the assembler, and only one module can tell them apart.
static bool haveDistinctSymbols(const KernelTask *tasks, size_t count) {
  for (size_t i = 0; i < count; i++)
    for (size_t j = 0; j < i; j++)
      if (!strcmp(tasks[i].code.kernels->info.name, tasks[j].code.kernels->info.name))
        return false;
  return true;
}

static NormStatus gather(KernelTask *tasks, size_t count, BackendCode *out_code) {
  for (size_t i = 0; i < count; i++) {
    NormStatus status = tasks[i].status;
    tasks[i].status = normStatusOk();
    RETURN_IF_FAILED(status);
  }
  if (!haveDistinctSymbols(tasks, count))
    return normStatusOk();
  BackendKernel *kernels = calloc(count, sizeof *kernels);
  if (!kernels)
    return statusOutOfMemory();
  const BackendCode *first = &tasks->code;
  *out_code = (BackendCode){first->format, first->bytes, first->size, kernels, count, false};
  for (size_t i = 0; i < count; i++) {
    BackendCode *own = &tasks[i].code;
    out_code->isExclusive |= own->isExclusive;
    kernels[i] = *own->kernels;
    kernels[i].info.code = i ? own->bytes : NULL;
    kernels[i].info.codeBytes = i ? own->size : 0;
    *own = (BackendCode){.kernels = own->kernels};
  }
  return normStatusOk();
}

NormStatus apartCompile(Unit *unit, PassRunner lower, const Chip *chip, int driverVersion,
                        BackendCode *out_code) {
  *out_code = (BackendCode){0};
  size_t count = countKernels(unit->module);
  // A driver that is given assembly text compiles one module at a time.
  if (count < 2 || !backendHasTool(chip))
    return normStatusOk();
  // The one pass that sees all kernels at once, and changes the entry.
  if (!passRun(&numberAssertsPass, unit->module))
    return diagnosticsToStatus(&unit->diagnostics, NORM_INVALID_PROGRAM);
  KernelTask *tasks = calloc(count, sizeof *tasks), *next = tasks;
  if (!tasks)
    return statusOutOfMemory();
  FOR_EACH_OP (op, opBlock(unit->module, 0))
    if (opIs(op, "norm.kernel"))
      *next++ =
          (KernelTask){.kernel = op, .lower = lower, .chip = chip, .driverVersion = driverVersion};
  runTasks(unit->module, tasks, count);
  NormStatus status = gather(tasks, count, out_code);
  for (size_t i = 0; i < count; i++) {
    normStatusDestroy(tasks[i].status);
    backendCodeDestroy(&tasks[i].code);
  }
  free(tasks);
  return status;
}
