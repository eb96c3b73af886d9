// What the tile passes share.
#ifndef NORM_GPU_TILE_TILE_PASS_H
#define NORM_GPU_TILE_TILE_PASS_H

#include "lib/ir/pass.h"
#include "lib/target/chip.h"

/// Stops at the first kernel for which `visit` returns false.
bool tileForEachKernel(Pass *pass, bool (*visit)(Pass *pass, MlirOperation kernel));

/// Reports the first tile or buffer whose layout is left out, and then returns false.
bool tileRequireLayouts(Pass *pass, MlirOperation kernel);

/// The bytes of local memory that a block may have: the chip's, or norm.max_local_memory.
int64_t tileLocalLimit(const Pass *pass, const Chip *chip);

/// A bit for each axis of a norm.reduce or a norm.scan.
unsigned tileAxisBits(MlirOperation reduce);
/// The type of `tile`, with extent 1 along each dimension whose bit is set.
MlirType tileReducedType(MlirType tile, unsigned axes);

/// A block's barrier, or a cluster's arrival and wait. Returns the op that waits.
MlirOperation tileBuildBarrier(Builder *b, bool acrossCluster);

#endif
