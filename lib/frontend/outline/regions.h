// Divides the work of a host's graph into row programs, where the host's nodes are free to move.
#ifndef NORM_FRONTEND_OUTLINE_REGIONS_H
#define NORM_FRONTEND_OUTLINE_REGIONS_H

#include "norm/Regions.h"

/// The work of normFindRegions, on a graph that has been checked.
void regionsFind(const NormNode *nodes, int32_t count, NormRegionTest accepts, void *userData,
                 int32_t *out_regions);

#endif
