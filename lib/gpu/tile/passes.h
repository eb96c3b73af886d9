// lib/gpu/tile makes explicit what a tile kernel leaves open. In comes a kernel from the emitter or
// from its author. Out goes one in which each tile has a layout, reductions, scans and conversions
// are shuffles and local memory, barriers are in place, and each buffer has an offset. Each pass
// has a file of its name.
#ifndef NORM_GPU_TILE_PASSES_H
#define NORM_GPU_TILE_PASSES_H

#include "lib/ir/pass.h" // IWYU pragma: export

extern const PassInfo numberAssertsPass;
extern const PassInfo assignLayoutsPass;
extern const PassInfo checkLimitsPass;
extern const PassInfo expandConversionsPass;
extern const PassInfo expandReductionsPass;
extern const PassInfo placeBarriersPass;
extern const PassInfo placeBuffersPass;

#endif
