// The parts of MLIR's parser, mlir-opt and mlir-lsp-server that its C API does not reach.
#ifndef NORM_DIALECT_DRIVER_H
#define NORM_DIALECT_DRIVER_H

#include <mlir-c/IR.h>
#include <mlir-c/Pass.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Parses and verifies text or bytecode, with `name` in its locations. Null after an error.
MlirOperation shimParseModule(MlirContext context, MlirStringRef source, MlirStringRef name);

/// Keeps errors from carrying a note with the whole op.
void shimOmitOpsFromDiagnostics(MlirContext context);

/// Lets MLIR's inliner see through func.call, and move norm's ops.
void shimRegisterInlining(MlirDialectRegistry registry);

/// Reads mlir-opt's flags. The caller frees the paths; the input's is null if none is needed.
void shimOptParseFlags(int argc, char **argv, MlirDialectRegistry registry, char **out_input,
                       char **out_output);

typedef struct ShimOptHooks {
  /// Changes a pass manager that holds the passes that the flags name. May be null.
  bool (*extend)(MlirPassManager manager, MlirContext context, void *data);
  /// Receives the printed IR.
  MlirStringCallback write;
  void *data;
} ShimOptHooks;

/// Does the rest of what mlir-opt does. A 0 byte must follow `source`.
bool shimOptRun(MlirStringRef source, MlirStringRef name, MlirDialectRegistry registry,
                ShimOptHooks hooks);

/// Does what mlir-lsp-server does.
bool shimServeLanguage(int argc, char **argv, MlirDialectRegistry registry);

#ifdef __cplusplus
}
#endif

#endif
