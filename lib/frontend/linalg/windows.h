// Scans that are written as windows, as JAX writes cumsum: a row of N elements is padded with N - 1
// identities on one side, and each window of N is reduced.
#ifndef NORM_FRONTEND_LINALG_WINDOWS_H
#define NORM_FRONTEND_LINALG_WINDOWS_H

#include "lib/ir/builder.h"

/// Whether `op` is a linalg op that reduces such windows of a tensor.pad.
bool windowIsScan(Arena *arena, MlirOperation op);

/// Replaces the uses of such an op by a norm.scan. False for any other op.
bool windowRewriteAsScan(Arena *arena, Builder *b, MlirOperation op);

#endif
