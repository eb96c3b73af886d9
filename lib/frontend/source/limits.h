// Refuses the programs that would take the stack, the memory or minutes. docs/reference/limits.md
// states each limit.
#ifndef NORM_FRONTEND_SOURCE_LIMITS_H
#define NORM_FRONTEND_SOURCE_LIMITS_H

#include "lib/ir/pass.h" // IWYU pragma: export

enum {
  MAX_CALL_DEPTH = 128,
  MAX_INLINED_OPS = 200000,
};

/// Whether all the calls of a module can be inlined. If not, it has reported an error.
bool limitsAllowInlining(MlirOperation module);

#endif
