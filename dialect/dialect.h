// The dialect's handle, and the parts of MLIR that its C API does not reach.
#ifndef NORM_DIALECT_DIALECT_H
#define NORM_DIALECT_DIALECT_H

#include <mlir-c/IR.h>
#include <mlir-c/Pass.h>

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Norm, norm);

/// Registers the pass that `create(data)` makes, under its own name. `data` must be static.
void shimRegisterPass(MlirPass (*create)(const void *data), const void *data);

/// mlir-opt's main, for the dialects in `registry` and the registered passes.
int shimOptMain(int argc, char **argv, MlirDialectRegistry registry);

#ifdef __cplusplus
}
#endif

#endif
