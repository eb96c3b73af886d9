// Every pass of the compiler, and the pipeline that they form.
#ifndef NORM_PIPELINE_PASSES_H
#define NORM_PIPELINE_PASSES_H

#include "lib/ir/pass.h" // IWYU pragma: export
#include "norm/Compiler.h"

extern const PassInfo outlinePass;
extern const PassInfo outlinedToGpuPass;
extern const PassInfo markHostPass;
extern const PassInfo fromLinalgPass;
extern const PassInfo decomposePass;
extern const PassInfo inferSignaturePass;
extern const PassInfo schedulePass;
extern const PassInfo emitTilePass;
extern const PassInfo numberAssertsPass;
extern const PassInfo assignLayoutsPass;
extern const PassInfo checkLimitsPass;
extern const PassInfo expandConversionsPass;
extern const PassInfo expandReductionsPass;
extern const PassInfo placeBarriersPass;
extern const PassInfo placeBuffersPass;
extern const PassInfo expandMathPass;
extern const PassInfo lowerToLlvmPass;

/// How far the pipeline goes. Text of any stage is valid input to all of it.
typedef enum Stage {
  STAGE_SIGNATURE, // Row programs are decomposed, and have their signatures.
  STAGE_TILE,
  STAGE_LLVM,
  STAGE_NONE, // Marks a pass that runs only when it is asked for by name.
} Stage;

/// Makes the passes and pipelines known by name to MLIR's command line and pipeline parser. Only
/// the first call does anything.
void passesRegister(void);

/// norm-set-options, with a copy of `options`, for a pass manager to own.
MlirPass passesCreateSetOptions(const NormCompileOptions *options);

/// Adds the passes up to `last` to a pass manager on modules.
void passesAdd(MlirOpPassManager manager, Stage last);

/// The same for a host's module, whose other functions are left alone.
void passesAddForHost(MlirOpPassManager manager, Stage last);

/// Runs the passes up to `last`, verifying after each. A failure has been reported as a diagnostic.
NormStatusCode passesRun(MlirOperation module, Stage last);

#endif
