// Finds and runs an outside program that turns one file into another. No shell is involved, and
// its files live in a private folder that is gone when the call returns.
#ifndef NORM_GPU_BACKEND_TOOL_H
#define NORM_GPU_BACKEND_TOOL_H

#include "lib/support/arena.h"
#include "lib/support/status.h"
#include "lib/support/text.h"

/// Lists end with NULL.
typedef struct ToolSearch {
  const char *variable;     ///< If set, this names the program; if empty, there is none.
  const char *const *names; ///< Best first. Each is looked for on PATH and then in `folders`.
  /// "$NAME/rest" is taken from the environment, and skipped if NAME is not set.
  const char *const *folders;
  const char *advice; ///< What to install.
} ToolSearch;

/// NORM_UNAVAILABLE if there is no such program. The path lives in `arena`.
NORM_MUST_USE NormStatus toolFind(const ToolSearch *search, Arena *arena, const char **out_path);

/// Appends what the program prints for "--version".
NORM_MUST_USE NormStatus toolAskVersion(const char *path, Text *version);

/// Runs `arguments` (the path first; at most 8) followed by "INPUT -o OUTPUT", and stops it after
/// NORM_TOOL_TIMEOUT seconds. Appends the output file to `output` and what it printed to `log`.
NORM_MUST_USE NormStatus toolRun(const char *const *arguments, const char *input, size_t inputSize,
                                 Text *output, Text *log);

#endif
