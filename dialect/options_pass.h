// norm-set-options and the named pipelines. MLIR's C API cannot give a pass options.
#ifndef NORM_DIALECT_OPTIONS_PASS_H
#define NORM_DIALECT_OPTIONS_PASS_H

#include "norm/Compiler.h"

#include <mlir-c/Pass.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The pass's body. False after a diagnostic.
typedef bool (*ShimRecordOptions)(MlirOperation module, const NormCompileOptions *options);

/// A pass with a copy of `options`.
MlirPass shimCreateOptionsPass(ShimRecordOptions record, const NormCompileOptions *options);

/// Registers a pipeline that takes that pass's options, and is that pass and what `add` adds.
void shimRegisterPipeline(const char *name, const char *summary, ShimRecordOptions record,
                          void (*add)(MlirOpPassManager manager));

#ifdef __cplusplus
}
#endif

#endif
