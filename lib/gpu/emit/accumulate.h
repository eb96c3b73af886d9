// How a block that walks over rows keeps the error of its sums from growing with their number.
#ifndef NORM_GPU_EMIT_ACCUMULATE_H
#define NORM_GPU_EMIT_ACCUMULATE_H

#include "lib/gpu/emit/emitter.h" // IWYU pragma: export

/// Leaves what the block has gathered in `sum` in the workspace, and returns the value to go on
/// with. `hasFlushed` tells whether it has done so before; null if it does so only once.
MlirValue accumulatorFlush(Emitter *e, const Piece *piece, const Output *output, MlirValue sum,
                           MlirValue hasFlushed);

#endif
