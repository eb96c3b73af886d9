// A program and its options, as a just-in-time function keeps them; and their tuning records.
#ifndef NORM_DRIVER_JIT_H
#define NORM_DRIVER_JIT_H

#include "lib/driver/program.h"

typedef struct Jit {
  NormProgram *program;
  NormCompileOptions options;
  NormTuneOptions tune;
  Digest key;  // In the cache, of this build's code.
  Arena arena; // For what the options point to.
} Jit;

/// As normFunctionCreateFromProgram and normProgramFindTuned, with options of this version.
NORM_MUST_USE NormStatus jitCreateFunction(NormDevice *device, NormProgram *program,
                                           const NormCompileOptions *options,
                                           NormFunction **out_function);
NORM_MUST_USE NormStatus jitFindTuned(NormProgram *program, const NormCompileOptions *options,
                                      NormExecutable **out_executable);

// A record is a tuned entry of the cache. Its code serves only the build that made it, but its
// schedule serves every build. In these, `options` are the function's, completed for a device.

/// Replaces the winner of a search by a copy that says which program and options it was tuned for.
NORM_MUST_USE NormStatus recordLabel(const Jit *jit, const NormCompileOptions *options,
                                     NormExecutable **winner);

/// CompilerHooks.recall: compiles and checks the schedule of a record whose guard holds.
NORM_MUST_USE NormStatus recordsRecall(const Jit *jit, const NormCompileOptions *options,
                                       const NormCompileRequest *request,
                                       NormExecutable **out_executable);

/// Compiles each record of the options' target for its own guard, and appends those that fit.
NORM_MUST_USE NormStatus recordsAppendAll(const Jit *jit, NormExecutable *executable);

#endif
