// One run of the back end, and its stages in the order in which they run.
#ifndef NORM_GPU_BACKEND_JOB_H
#define NORM_GPU_BACKEND_JOB_H

#include "lib/gpu/backend/backend.h"
#include "lib/gpu/backend/llvm_ir.h"
#include "lib/gpu/backend/sites.h"
#include "lib/gpu/backend/toolchain.h"
#include "lib/support/status.h"

#include <llvm-c/TargetMachine.h>
#include <pthread.h>
#include <string.h>

/// backendCompile frees all of it, so a stage may return, or run out of memory, at any point.
typedef struct Job {
  const Chip *chip;
  const Toolchain *toolchain;
  BackendOutput output;
  bool keepsLines; ///< The module has norm.line_info.
  BackendCode *code;
  Arena arena;
  MlirOperation source; ///< A copy of the llvm part of the caller's module.
  SiteTable sites;
  Text errors;      ///< From MLIR and LLVM.
  pthread_t thread; ///< Jobs on other threads may report to the same context.
  LLVMContextRef context;
  LLVMModuleRef module;
  LLVMTargetMachineRef machine;
  LLVMMemoryBufferRef emitted;
} Job;

/// The op that defines a function or a global which still has its name; a null op if none does.
MlirOperation jobFindSource(const Job *job, LLVMValueRef global);

/// An error at the source location of an instruction, a function or a global, or at none.
NORM_MUST_USE __attribute__((format(printf, 3, 4))) NormStatus jobError(const Job *job,
                                                                        LLVMValueRef place,
                                                                        const char *format, ...);

/// Makes `job->module` from `module`: verified, with every call that can be inlined gone.
NORM_MUST_USE NormStatus jobTranslate(Job *job, MlirModule module);
NORM_MUST_USE NormStatus jobRunPasses(Job *job, const char *pipeline);

/// Refuses what LLVM could not compile for the chip.
NORM_MUST_USE NormStatus jobCheck(Job *job);

/// Lists the kernels in `job->code`, and gives each a symbol and its launch bounds.
NORM_MUST_USE NormStatus jobPrepareKernels(Job *job);

/// Replaces the sites in the debug information by source lines, or by nothing.
void jobResolveLines(Job *job);

// A toolchain's `emit` is made of the rest.

/// `morePasses` is "", or a comma and the passes that follow the common ones.
NORM_MUST_USE NormStatus jobOptimize(Job *job, const char *morePasses);

/// For NVIDIA, after the last pass: gives nontemporal accesses their cache hint.
void jobSpellStreaming(Job *job);
/// The same: keeps the time to generate code in proportion to the length of a kernel.
void jobRespellLongKernels(Job *job);
/// The same: leaves nothing that ptxas is known to compile wrongly.
void jobAvoidPtxasFaults(Job *job);
/// For those two: a copy of 32 or 64 bits that hides it from LLVM, and costs nothing.
LLVMValueRef ptxBuildCopy(LLVMBuilderRef builder, LLVMValueRef value, unsigned bits);

static inline bool startsWith(const char *string, const char *prefix) {
  return !strncmp(string, prefix, strlen(prefix));
}

/// Makes `job->emitted`.
NORM_MUST_USE NormStatus jobGenerate(Job *job, LLVMCodeGenFileType type);

/// These two put `job->emitted` in `job->code`: as it is, or through an outside program.
NORM_MUST_USE NormStatus jobKeepEmitted(Job *job, NormCodeFormat format);
NORM_MUST_USE NormStatus jobRunTool(Job *job, const char *const *arguments, NormCodeFormat format,
                                    Text *log);

/// Works out the blocks a processor from a kernel's other resources.
void kernelSetOccupancy(const Chip *chip, NormKernelInfo *info);

#endif
