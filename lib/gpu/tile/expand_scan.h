// The part of norm-expand-reductions that expands scans.
#ifndef NORM_GPU_TILE_EXPAND_SCAN_H
#define NORM_GPU_TILE_EXPAND_SCAN_H

#include "lib/gpu/tile/trips.h"

/// Replaces a norm.scan in a kernel with scalar code.
void expandScan(Expansion *e, MlirOperation op);

#endif
