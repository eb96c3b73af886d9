// Which values, and so which branches, may differ between threads.
#ifndef NORM_GPU_TILE_UNIFORMITY_H
#define NORM_GPU_TILE_UNIFORMITY_H

#include "lib/ir/ir.h"
#include "lib/support/map.h"

/// A tile counts as uniform if all the threads that hold one element agree on it. Nothing is known
/// of block ids: they count as uniform, and the simulator checks a cluster's barriers.
typedef enum Variation { UNIFORM, VARIES_BY_BLOCK, VARIES_BY_THREAD } Variation;

typedef struct Uniformity {
  Map variations;
} Uniformity;

/// The result lives in `arena`, and describes the values that `kernel` has now.
Uniformity uniformityAnalyze(Arena *arena, MlirOperation kernel, int laneCount);

Variation variationOf(const Uniformity *uniformity, MlirValue value);
/// How the choice that an scf.if, scf.for or scf.while makes varies.
Variation variationOfControl(const Uniformity *uniformity, MlirOperation op);

#endif
