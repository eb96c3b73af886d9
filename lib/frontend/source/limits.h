// Refuses the programs that would take the stack, the memory or minutes. docs/limits.md states each
// limit.
#ifndef NORM_FRONTEND_SOURCE_LIMITS_H
#define NORM_FRONTEND_SOURCE_LIMITS_H

#include "lib/ir/pass.h" // IWYU pragma: export

/// Whether all the calls of a module can be inlined. If not, it has reported an error.
bool limitsAllowInlining(MlirOperation module);

#endif
