// The kernels of one module, compiled side by side. An LLVM context serves one thread, so each
// kernel's job reads the checked module from bitcode, and deletes the other kernels.
#include "lib/gpu/backend/job.h"

#include "dialect/llvm_shims.h"
#include "lib/support/parallel.h"

#include <llvm-c/BitReader.h>
#include <string.h>

typedef struct KernelTask {
  const Job *whole;
  BackendCode code; // Its one kernel is the whole's own.
  NormStatus status;
} KernelTask;

// A driver that is given assembly text compiles one module at a time.
bool jobGainsApart(Job *job) {
  if (job->output != BackendApart || job->code->kernelCount < 2)
    return false;
  const char *path = NULL;
  NormStatus status = toolFind(&job->toolchain->tool, &job->arena, &path);
  bool hasTool = normStatusIsOk(status);
  normStatusDestroy(status);
  return hasTool;
}

static NormStatus compileKernel(Job *job, const void *bitcode) {
  if (LLVMParseBitcodeInContext2(job->context, (LLVMMemoryBufferRef)bitcode, &job->module))
    return normStatusCreate(NORM_INTERNAL, "LLVM cannot read the bitcode that it wrote: %s",
                            textString(&job->errors));
  for (LLVMValueRef next = LLVMGetFirstFunction(job->module); next;) {
    LLVMValueRef function = next;
    next = LLVMGetNextFunction(function);
    if (llvmIsKernel(function) && strcmp(llvmName(function), job->code->kernels->info.name) != 0)
      LLVMDeleteFunction(function);
  }
  return job->toolchain->emit(job);
}

static void runTask(void *tasks, size_t index) {
  KernelTask *task = (KernelTask *)tasks + index;
  const Job *whole = task->whole;
  task->status = jobRun(whole->chip, BackendLoadable, compileKernel, whole->emitted, &task->code);
}

// The first kernel's binary is the code's, and each of the others has its own.
static void keepBinary(BackendCode *code, size_t index, const BackendCode *binary) {
  if (index == 0) {
    code->format = binary->format;
    code->bytes = binary->bytes;
    code->size = binary->size;
  } else {
    code->kernels[index].info.code = binary->bytes;
    code->kernels[index].info.codeBytes = binary->size;
  }
}

NormStatus jobEmitApart(Job *job) {
  BackendCode *code = job->code;
  KernelTask *tasks = ARENA_NEW(&job->arena, KernelTask, code->kernelCount);
  for (size_t i = 0; i < code->kernelCount; i++)
    tasks[i] = (KernelTask){.whole = job, .code = {.kernels = &code->kernels[i], .kernelCount = 1}};
  job->emitted = shimWriteExactBitcode(job->module);
  parallelFor(code->kernelCount, runTask, tasks);
  NormStatus status = normStatusOk();
  for (size_t i = 0; i < code->kernelCount; i++) {
    keepBinary(code, i, &tasks[i].code);
    if (normStatusIsOk(status))
      status = tasks[i].status;
    else
      normStatusDestroy(tasks[i].status);
  }
  return status;
}
