// mlir-opt's driver, with norm's dialect and passes: what norm-opt is made of. Unlike the rest of
// the library, it keeps flags in globals, prints to the standard streams, and may end the process.

#ifndef NORM_OPT_H
#define NORM_OPT_H

#include "norm/Compiler.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Reads mlir-opt's flags, once in a process, and gives the paths that they name, which the caller
/// frees. A bad flag, --help and --version end the process. `*out_input` is NULL if the flags ask
/// for something that needs no input.
NORM_EXPORT void normOptParseFlags(int argc, char **argv, char **out_input, char **out_output);

/// What is done around the passes that the flags name. Any field may be zero.
typedef struct NormOptRequest {
  size_t structSize;
  const char *sourceName;
  const char *function;              ///< The other functions are dropped first.
  const NormCompileOptions *options; ///< They are recorded in the IR first.
  /// Describes the arguments to specialize for, one for each parameter, as for normProgramCompile.
  NormStatus (*describeArguments)(const NormSignature *signature, NormArgument *out_arguments,
                                  void *userData);
  NormWriteCallback write;            ///< Receives the output.
  NormWriteCallback writeExplanation; ///< If set, receives an explanation as well.
  void *userData;
  NormEmitKind emit; ///< The compiler runs up to this stage last.
  int32_t reserved;
} NormOptRequest;

/// Processes `source` as the flags and the request say. False if it has printed an error.
NORM_EXPORT bool normOptRun(const void *source, size_t size, const NormOptRequest *request);

/// Writes the text that MLIR's parser is given for `source`: with the first choice of its tunable
/// parameters put in, and every line where it was. An error starts with "`name`:line:column:".
NORM_EXPORT NORM_MUST_USE NormStatus normOptExpand(const void *source, size_t size,
                                                   const char *name, NormWriteCallback write,
                                                   void *userData);

/// Runs mlir-lsp-server on the standard streams, with norm's dialects, until its client ends it. It
/// takes only plain MLIR; norm-lsp-server adds the parameters. False after an error.
NORM_EXPORT bool normOptServeLanguage(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif
