// What the back end needs to know of one of LLVM's targets and the tools that follow it. The rest
// of the back end asks this table and the chip's capabilities, never which vendor it has.
#ifndef NORM_GPU_BACKEND_TOOLCHAIN_H
#define NORM_GPU_BACKEND_TOOLCHAIN_H

#include "lib/gpu/backend/llvm_ir.h"
#include "lib/gpu/backend/tool.h"
#include "norm/Compiler.h"

struct Job;

typedef struct AtomicScope {
  const char *name;  ///< LLVM's; "" is the whole system.
  unsigned features; ///< What a chip needs to have it.
} AtomicScope;

typedef struct Toolchain {
  const char *dialect; ///< The one that a module may use beside llvm.
  LLVMCallConv kernelConvention;
  AddressSpace allocaSpace;
  AtomicScope scopes[4];
  const char *threadId; ///< The intrinsic.
  /// The assembler makes the line table, and would stop optimizing if it were given one.
  bool takesLineDirectives;

  NormEmitKind assembly, binary;
  const char *outputNames; ///< Of those two, for messages.
  ToolSearch tool;         ///< It makes the binary.

  /// The attribute that names `chip` as the target of a gpu.module.
  const char *(*gpuTarget)(Arena *arena, const Chip *chip);
  void (*setLaunchBounds)(struct Job *job, LLVMValueRef function, const NormKernelInfo *info);
  /// Optimizes the job's module and gives its code. It does not touch MLIR.
  NormStatus (*emit)(struct Job *job);
} Toolchain;

extern const Toolchain nvptxToolchain, amdgpuToolchain;

static inline const Toolchain *toolchainOf(const Chip *chip) {
  static const Toolchain *const tables[] = {[ChipPrimitivesNvvm] = &nvptxToolchain,
                                            [ChipPrimitivesRocdl] = &amdgpuToolchain};
  return tables[chip->primitives];
}

#endif
