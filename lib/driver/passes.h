// Every pass of the compiler, and the pipeline that they form.
#ifndef NORM_DRIVER_PASSES_H
#define NORM_DRIVER_PASSES_H

#include "lib/ir/pass.h" // IWYU pragma: export
#include "norm/Compiler.h"

extern const PassInfo outlinedToGpuPass;

/// How far the pipeline goes. Text of any stage is valid input to all of it.
typedef enum Stage {
  STAGE_SIGNATURE, // Row programs are decomposed, and have their signatures.
  STAGE_TILE,
  STAGE_LLVM,
  STAGE_NONE, // Marks a pass that runs only when it is asked for by name.
} Stage;

/// The stage that an output is made from.
Stage passesStageOf(NormEmitKind kind);

/// Makes the passes and pipelines known by name to MLIR's command line and pipeline parser. Only
/// the first call does anything.
void passesRegister(void);

/// norm-set-options, with a copy of `options`, for a pass manager to own.
MlirPass passesCreateSetOptions(const NormCompileOptions *options);

/// Adds the passes up to `last` to a pass manager on modules.
void passesAdd(MlirOpPassManager manager, Stage last);

/// The same for a host's module, whose other functions are left alone.
void passesAddForHost(MlirOpPassManager manager, Stage last);

/// Loads what the passes up to `last` build, for a caller that runs one by itself.
void passesLoadDialects(MlirOperation module, Stage last);

/// Runs the passes up to `last`, verifying after each. A failure has been reported as a diagnostic.
NormStatusCode passesRun(MlirOperation module, Stage last);

/// The same for row programs that have been through STAGE_SIGNATURE. From there on the compiler
/// reads only what it wrote, so kernels are verified when they are made and when they are lowered.
/// Those for the simulator are still verified after each pass.
NormStatusCode passesRunAfterSignature(MlirOperation module, Stage last);

#endif
