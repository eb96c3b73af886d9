// Chooses one register layout for a set of tiles.
#ifndef NORM_GPU_TILE_REGISTER_LAYOUT_H
#define NORM_GPU_TILE_REGISTER_LAYOUT_H

#include "lib/layout/layout.h"
#include "lib/support/arena.h"

/// A norm.extract or norm.insert, which must not move elements between threads.
typedef struct RegisterSlice {
  TileShape whole, part;
  int64_t offsets[LAYOUT_MAX_RANK];
} RegisterSlice;

typedef struct LayoutNeeds {
  int64_t threadCount;
  /// At least one shape, all of one rank.
  ARRAY(TileShape) shapes;
  ARRAY(RegisterSlice) slices;
  /// The dimension along which neighbouring threads should lie, and the consecutive elements that
  /// each should hold there.
  int fastestDim;
  int64_t vectorLength;
} LayoutNeeds;

bool layoutMeetsNeeds(const Layout *layout, const LayoutNeeds *needs);

/// The layout with the fewest registers, then the longest vectors, then the most threads along the
/// fastest dimensions. False if no layout meets the needs.
bool layoutChoose(const LayoutNeeds *needs, Layout *out_layout);

#endif
