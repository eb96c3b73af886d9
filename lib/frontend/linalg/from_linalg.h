// lib/frontend/linalg lets a row program be written in upstream dialects. In come linalg ops on
// tensors, and ops such as tensor.pad. Out go elementwise ops on tensors, views, and norm's
// broadcasts and reductions. This header tells passes that run earlier what it would make of an op.
#ifndef NORM_FRONTEND_LINALG_FROM_LINALG_H
#define NORM_FRONTEND_LINALG_FROM_LINALG_H

#include "lib/ir/ir.h"

/// Whether the pass converts or refuses `op`. It leaves linalg on buffers to the host.
bool linalgConverts(MlirOperation op);

/// For such an op: NULL, or why it has no row-level form, worded to follow the op's name.
const char *linalgRefusal(Arena *arena, MlirOperation op);

/// Whether `op` is converted, and reads a tensor at indices that are no view of it.
bool linalgGathers(Arena *arena, MlirOperation op);

#endif
