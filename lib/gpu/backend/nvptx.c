// NVIDIA's toolchain: LLVM writes PTX, and ptxas makes a cubin.
#include "lib/gpu/backend/job.h"

#include <stdlib.h>
#include <string.h>

static const char *gpuTarget(Arena *arena, const Chip *chip) {
  return arenaFormat(arena, "#nvvm.target<O = 3, chip = \"%s\", features = \"+ptx%d\">", chip->name,
                     chip->ptxVersion);
}

static void setLaunchBounds(Job *job, LLVMValueRef function, const NormKernelInfo *info) {
  llvmSetAttribute(function, "nvvm.reqntid", arenaFormat(&job->arena, "%d", info->threads));
  if (info->cluster > 1)
    llvmSetAttribute(function, "nvvm.cluster_dim", arenaFormat(&job->arena, "%d", info->cluster));
}

// The number just before the first `unit` in `text`; 0 if there is none.
static int32_t numberBefore(const char *text, const char *unit) {
  const char *start = strstr(text, unit);
  if (!start)
    return 0;
  while (start > text && start[-1] >= '0' && start[-1] <= '9')
    start--;
  return (int32_t)strtol(start, NULL, 10);
}

//   ptxas info    : Function properties for NAME
//       0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
//   ptxas info    : Used 32 registers, used 1 barriers, 128 bytes smem
static void readPtxasLog(const Chip *chip, const char *log, NormKernelInfo *info) {
  static const char heading[] = "Function properties for ";
  size_t length = strlen(info->name);
  for (const char *at = strstr(log, heading); at; at = strstr(at, heading)) {
    at += strlen(heading);
    if (strncmp(at, info->name, length) != 0 || at[length] != '\n')
      continue;
    info->resources.spillBytes = numberBefore(at, " bytes stack frame");
    info->resources.registers = numberBefore(at, " registers");
    kernelSetOccupancy(chip, info);
  }
}

static bool isTooOld(const char *log) {
  return strstr(log, "Unsupported .version") || strstr(log, "is not defined for option 'gpu-name'");
}

static NormStatus assemble(Job *job) {
  const char *arguments[] = {NULL,
                             "--verbose",
                             "--gpu-name",
                             backendCodeTarget(job->code, job->chip),
                             job->keepsLines ? "--generate-line-info" : NULL,
                             NULL};
  RETURN_IF_FAILED(toolFind(&job->toolchain->tool, &job->arena, &arguments[0]));
  Text log = {0};
  NormStatus status = jobRunTool(job, arguments, NORM_CODE_CUBIN, &log);
  for (size_t i = 0; normStatusIsOk(status) && i < job->code->kernelCount; i++)
    readPtxasLog(job->chip, textString(&log), &job->code->kernels[i].info);
  if (!normStatusIsOk(status) && isTooOld(textString(&log))) {
    normStatusDestroy(status);
    status = normStatusCreate(NORM_UNAVAILABLE, "%s is too old for %s, which needs PTX %d.%d",
                              arguments[0], job->chip->name, job->chip->ptxVersion / 10,
                              job->chip->ptxVersion % 10);
  } else if (!normStatusIsOk(status)) {
    NormStatus cause = status;
    status = normStatusCreate(
        normStatusGetCode(cause),
        "%s\nNORM_PTXAS can name another ptxas; if it is empty, the driver compiles the PTX",
        normStatusGetMessage(cause));
    normStatusDestroy(cause);
  }
  textDestroy(&log);
  return status;
}

bool backendDriverLoads(const BackendCode *code, int driverVersion) {
  static const char mark[] = "Cuda compilation tools, release ";
  const char *at = code->format == NORM_CODE_CUBIN && driverVersion > 0
                       ? memmem(code->bytes, code->size, mark, strlen(mark))
                       : NULL;
  return !at || strtol(at + strlen(mark), NULL, 10) <= driverVersion / 1000;
}

static NormStatus emit(Job *job) {
  RETURN_IF_FAILED(jobOptimize(job, ""));
  jobAvoidPtxasFaults(job);
  jobSpellStreaming(job);
  jobRespellLongKernels(job);
  RETURN_IF_FAILED(jobGenerate(job, LLVMAssemblyFile));
  if (job->output != BackendAssembly) {
    NormStatus status = assemble(job);
    if (job->output == BackendBinary || !statusCatch(status, NORM_UNAVAILABLE))
      return status;
  }
  return jobKeepEmitted(job, NORM_CODE_PTX);
}

const Toolchain nvptxToolchain = {
    .dialect = "nvvm",
    .kernelConvention = LLVMPTXKernelCallConv,
    .allocaSpace = SPACE_GENERIC,
    .scopes = {{"", 0}, {"device", 0}, {"block", 0}, {"cluster", ChipClusters}},
    .threadId = "llvm.nvvm.read.ptx.sreg.tid.x",
    .takesLineDirectives = true,
    .assembly = NORM_EMIT_PTX,
    .binary = NORM_EMIT_CUBIN,
    .outputNames = "ptx or cubin",
    .tool = {"NORM_PTXAS", (const char *const[]){"ptxas", NULL},
             (const char *const[]){"$CUDA_HOME/bin", "$CUDA_PATH/bin", "/usr/local/cuda/bin", NULL},
             "a cubin needs ptxas, which was not found: install the CUDA Toolkit"},
    .gpuTarget = gpuTarget,
    .setLaunchBounds = setLaunchBounds,
    .emit = emit,
};
