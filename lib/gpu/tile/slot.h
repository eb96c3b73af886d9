// What is known of the index that selects one of an allocation's buffers.
//
// Indices that rotate are periodic, so a loop is examined once for each iteration of one period,
// with the iteration's number known modulo that period.
#ifndef NORM_GPU_TILE_SLOT_H
#define NORM_GPU_TILE_SLOT_H

#include "lib/ir/ir.h"

/// An iteration of a loop, within those of the loops around it.
typedef struct Iteration {
  MlirOperation loop;
  int64_t number, period;
  const struct Iteration *outer;
} Iteration;

/// The index is `symbol + offset`, modulo the number of buffers. A zeroed Slot may be any index.
typedef struct Slot {
  bool isKnown;
  /// Null for 0. It changes only when `anchor` executes again.
  MlirValue symbol;
  MlirOperation anchor;
  int64_t offset;
} Slot;

/// `iteration` is NULL outside loops. Each period must be a multiple of `bufferCount` to be of use.
Slot slotOf(MlirValue index, int64_t bufferCount, const Iteration *iteration);

/// What remains known of a slot in the next iteration of `loop`.
Slot slotAfterIteration(Slot slot, MlirOperation loop);

bool slotsAreIdentical(Slot a, Slot b);
bool slotsAreDisjoint(Slot a, Slot b);

#endif
