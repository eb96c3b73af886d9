// Chooses the row programs of a graph that is not MLIR, such as PyTorch's. The host describes its
// nodes, learns which of them belong together, and writes each region's program itself.

#ifndef NORM_REGIONS_H
#define NORM_REGIONS_H

#include "norm/Runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Values never change; later versions may add more.
typedef enum NormNodeRole {
  NORM_NODE_HOST = 0,    ///< An input, or work that the host does.
  NORM_NODE_BARRIER = 1, ///< The same, but no region has nodes on both sides of it.
  NORM_NODE_FREE = 2,    ///< A view or a constant, which every user repeats for itself.
  NORM_NODE_WORK = 3,    ///< Belongs to one region.
} NormNodeRole;

typedef struct NormNode {
  NormNodeRole role;
  int32_t cost;     ///< Of work: about how many instructions it takes for each element.
  int64_t elements; ///< Of the value, or of the operand if the node reduces that.
  size_t operandCount;
  const int32_t *operands; ///< Earlier nodes that it must follow.
} NormNode;

/// Whether these work nodes, in increasing order, make a row program.
typedef bool (*NormRegionTest)(const int32_t *nodes, size_t count, void *userData);

/// Gives each work node the index of its region's last node, and -1 to the other nodes and to work
/// that `accepts` refuses even alone. No path leaves a region and comes back to it, so each can run
/// as one call.
NORM_EXPORT NORM_MUST_USE NormStatus normFindRegions(const NormNode *nodes, size_t count,
                                                     NormRegionTest accepts, void *userData,
                                                     int32_t *out_regions);

#ifdef __cplusplus
}
#endif

#endif
