// Shows people what their layouts do.
#ifndef NORM_GPU_TILE_EXPLAIN_H
#define NORM_GPU_TILE_EXPLAIN_H

#include "lib/ir/ir.h"
#include "lib/support/status.h"

/// Emits a remark at each local access of `kernel`, with its width and its bank conflicts.
void tileExplainAccesses(Arena *arena, MlirOperation kernel, int laneCount);

/// Draws which thread holds each element of a tile, or where each element of a local buffer lies
/// and in which bank. Fails for any other type, and for one without a layout that fits.
NORM_MUST_USE NormStatus tileDrawLayout(MlirType type, int laneCount, Text *out_text);

#endif
