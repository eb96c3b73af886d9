// Tiles that are made from indices and scalars alone, such as offsets and masks. They need no
// layout of their own: each user gets them computed afresh in its layout.
#ifndef NORM_GPU_TILE_RECOMPUTE_H
#define NORM_GPU_TILE_RECOMPUTE_H

#include "lib/ir/builder.h"
#include "lib/support/map.h"

typedef struct Recomputation {
  Arena *arena;
  /// The ops that give such tiles and have no layout, in order, and their copies.
  OpArray ops;
  Map copies;
} Recomputation;

/// Finds them, and puts a norm.convert_layout between them and every other user.
Recomputation recomputationStart(Arena *arena, Builder *b, MlirOperation kernel);
bool isRecomputed(const Recomputation *recomputation, MlirValue value);
/// Once the conversions have their layouts, replaces them with copies, and erases the originals.
void recomputationFinish(Recomputation *recomputation, MlirOperation kernel);

/// The last dimension along which a tile of offsets visibly steps by one, or -1.
int offsetsContiguousDim(MlirValue offsets);

#endif
