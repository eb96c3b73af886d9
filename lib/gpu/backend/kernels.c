// What a launch must know of each kernel, and what LLVM should: its bounds and its thread ids.
#include "lib/gpu/backend/job.h"

#include "lib/ir/ir.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SYMBOL_LENGTH = 200, LOCAL_ALIGNMENT = 16 };

// Symbols

static bool isReservedInPtx(const char *name) {
  static const char *const words[] = {"WARP_SZ", "A7", "function_name", "inlined_at"};
  for (size_t i = 0; i < COUNT_OF(words); i++)
    if (!strcmp(name, words[i]))
      return true;
  return false;
}

// A name is kept if both assemblers take it. LLVM makes the new ones unique.
static void respell(Job *job, LLVMValueRef global) {
  size_t length;
  const char *name = LLVMGetValueName2(global, &length);
  size_t kept = length < MAX_SYMBOL_LENGTH ? length : MAX_SYMBOL_LENGTH;
  char *spelling = arenaCopyString(&job->arena, name, kept);
  for (size_t i = 0; i < kept; i++)
    if (!isascii(spelling[i]) || !isalnum(spelling[i]))
      spelling[i] = '_';
  if (!isalpha(spelling[0]) || isReservedInPtx(spelling))
    spelling = arenaFormat(&job->arena, "norm_%s", spelling);
  LLVMSetValueName2(global, spelling, strlen(spelling));
}

// Geometry

static int64_t llvmAttribute(LLVMValueRef function, const char *name, int64_t fallback) {
  LLVMAttributeRef attribute = LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                                             name, (unsigned)strlen(name));
  if (!attribute)
    return fallback;
  unsigned length;
  const char *text = LLVMGetStringAttributeValue(attribute, &length);
  char *rest;
  int64_t x = length ? strtoll(text, &rest, 10) : 0;
  // Blocks and clusters have one dimension.
  return length && (!*rest || !strcmp(rest, ",1") || !strcmp(rest, ",1,1")) ? x : -1;
}

static int64_t staticLocalBytes(const Job *job, LLVMValueRef function) {
  uint64_t total = 0;
  FOR_EACH_GLOBAL (global, job->module) {
    if (llvmSpaceOf(global) != SPACE_LOCAL || !llvmIsUsedIn(global, function))
      continue;
    uint64_t bytes =
        LLVMABISizeOfType(LLVMGetModuleDataLayout(job->module), LLVMGlobalGetValueType(global));
    total += -total % LOCAL_ALIGNMENT + (bytes < INT32_MAX ? bytes : INT32_MAX);
  }
  return (int64_t)total;
}

static NormStatus readThreads(Job *job, LLVMValueRef function, MlirOperation op,
                              NormKernelInfo *info) {
  const Chip *chip = job->chip;
  int64_t threads = opInteger(op, "norm.threads", llvmAttribute(function, "nvvm.reqntid", 0));
  int64_t cluster = opInteger(op, "norm.cluster", llvmAttribute(function, "nvvm.cluster_dim", 1));
  if (threads < 1 || threads > chip->maxThreadsPerBlock)
    return jobError(job, function, "kernel @%s needs a norm.threads attribute from 1 to %d",
                    llvmName(function), chip->maxThreadsPerBlock);
  if (cluster < 1 || cluster > chip->maxClusterSize)
    return jobError(job, function,
                    "kernel @%s has clusters of %" PRId64 " blocks, but %s allows %d",
                    llvmName(function), cluster, chip->name, chip->maxClusterSize);
  if (llvmAttribute(function, "nvvm.reqntid", threads) != threads ||
      llvmAttribute(function, "nvvm.cluster_dim", cluster) != cluster)
    return jobError(job, function, "the nvvm and norm attributes of @%s give different geometries",
                    llvmName(function));
  info->threads = (int32_t)threads;
  info->cluster = (int32_t)cluster;
  return normStatusOk();
}

static NormStatus readLocalMemory(Job *job, LLVMValueRef function, MlirOperation op,
                                  NormKernelInfo *info) {
  const Chip *chip = job->chip;
  int64_t fixed = staticLocalBytes(job, function);
  int64_t dynamic = opInteger(op, "norm.dynamic_local_bytes", 0);
  if (fixed > chip->staticLocalBytes || dynamic < 0 || dynamic > chip->maxLocalBytes - fixed)
    return jobError(job, function,
                    "kernel @%s has %" PRId64 " static and %" PRId64
                    " dynamic bytes of local memory, but %s allows %d static and %d in all",
                    llvmName(function), fixed, dynamic, chip->name, chip->staticLocalBytes,
                    chip->maxLocalBytes);
  info->dynamicLocalBytes = (int32_t)dynamic;
  info->resources.localBytes = (int32_t)(fixed + dynamic);
  return normStatusOk();
}

// With the range of the thread id, LLVM folds the masks that no thread fails.
static void boundThreadIds(Job *job, LLVMValueRef function, int threads) {
  LLVMValueRef intrinsic = LLVMGetNamedFunction(job->module, job->toolchain->threadId);
  const uint64_t first = 0, end = (uint64_t)threads;
  LLVMAttributeRef range = LLVMCreateConstantRangeAttribute(
      job->context, LLVMGetEnumAttributeKindForName("range", strlen("range")), 32, &first, &end);
  for (LLVMUseRef use = intrinsic ? LLVMGetFirstUse(intrinsic) : NULL; use;
       use = LLVMGetNextUse(use)) {
    LLVMValueRef call = LLVMGetUser(use);
    if (LLVMIsACallInst(call) &&
        LLVMGetBasicBlockParent(LLVMGetInstructionParent(call)) == function)
      LLVMAddCallSiteAttribute(call, LLVMAttributeReturnIndex, range);
  }
}

static NormStatus prepareKernel(Job *job, LLVMValueRef function, BackendKernel *kernel) {
  MlirOperation op = jobFindSource(job, function);
  if (mlirOperationIsNull(op))
    return jobError(job, function, "a kernel needs a name");
  NormKernelInfo *info = &kernel->info;
  info->structSize = sizeof *info;
  RETURN_IF_FAILED(readThreads(job, function, op, info));
  RETURN_IF_FAILED(readLocalMemory(job, function, op, info));
  info->cooperative = opHasAttribute(op, "norm.cooperative");
  info->dependentLaunch = opHasAttribute(op, "norm.dependent_launch");
  if (info->dependentLaunch && !chipHas(job->chip, ChipDependentLaunch))
    return jobError(job, function, "%s has no dependent launch", job->chip->name);
  job->toolchain->setLaunchBounds(job, function, info);
  boundThreadIds(job, function, info->threads);
  kernel->parameterCount = LLVMCountParams(function);
  kernel->sourceName = strdup(llvmName(function));
  if (job->output != BackendSimulator)
    respell(job, function);
  info->name = strdup(llvmName(function));
  return kernel->sourceName && info->name ? normStatusOk() : statusOutOfMemory();
}

static void prepareGlobal(Job *job, LLVMValueRef global) {
  LLVMTypeRef type = LLVMGlobalGetValueType(global);
  bool isDynamic = llvmSpaceOf(global) == SPACE_LOCAL &&
                   !LLVMABISizeOfType(LLVMGetModuleDataLayout(job->module), type);
  if (llvmSpaceOf(global) == SPACE_LOCAL)
    LLVMSetInitializer(global, isDynamic ? NULL : LLVMGetUndef(type));
  LLVMSetVisibility(global, LLVMDefaultVisibility);
  LLVMSetLinkage(global, isDynamic ? LLVMExternalLinkage : LLVMInternalLinkage);
  if (job->output != BackendSimulator)
    respell(job, global);
}

NormStatus jobPrepareKernels(Job *job) {
  size_t count = 0;
  FOR_EACH_FUNCTION (function, job->module)
    count += llvmIsKernel(function);
  BackendCode *code = job->code;
  code->kernels = calloc(count + 1, sizeof(BackendKernel));
  if (!code->kernels)
    return statusOutOfMemory();
  FOR_EACH_FUNCTION (function, job->module)
    if (llvmIsKernel(function))
      RETURN_IF_FAILED(prepareKernel(job, function, &code->kernels[code->kernelCount++]));
  FOR_EACH_GLOBAL (global, job->module)
    prepareGlobal(job, global);
  return normStatusOk();
}
