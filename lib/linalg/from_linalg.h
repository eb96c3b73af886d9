// What norm-from-linalg would make of an op, for passes that run before it.
#ifndef NORM_LINALG_FROM_LINALG_H
#define NORM_LINALG_FROM_LINALG_H

#include "lib/ir/ir.h"

/// Whether the pass converts or refuses `op`. It leaves linalg on buffers to the host.
bool linalgConverts(MlirOperation op);

/// For such an op: NULL, or why it has no row-level form, worded to follow the op's name.
const char *linalgRefusal(Arena *arena, MlirOperation op);

#endif
