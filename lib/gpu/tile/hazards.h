// Which accesses to local memory need a barrier between them, and where those barriers go.
#ifndef NORM_GPU_TILE_HAZARDS_H
#define NORM_GPU_TILE_HAZARDS_H

#include "lib/gpu/tile/flow.h"

/// The barrier that two steps would need if they touched the same memory.
Fence hazardFence(const Pending *earlier, const Pending *later);

bool buffersOverlap(const Buffer *a, const Buffer *b);

/// Two steps that lack a barrier; `later` is NULL if there are none.
typedef struct Hazard {
  const Step *earlier, *later;
  Fence fence;
} Hazard;

/// Sets the fences of `flow` so that no hazard is left and no fence can be left out. Each goes as
/// late as it can, and outside as much control flow as it can. Returns a hazard whose barrier would
/// fall in divergent control flow, if there is one.
Hazard hazardsResolve(const Flow *flow);

/// Builds the fences that hazardsResolve chose. If it returned a hazard, or if a barrier is one
/// that not all threads reach, reports that instead and returns false.
bool hazardsBuildFences(Builder *b, const Flow *flow, Hazard unresolved);

#endif
