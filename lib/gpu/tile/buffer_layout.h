// Chooses the layouts of local buffers.
#ifndef NORM_GPU_TILE_BUFFER_LAYOUT_H
#define NORM_GPU_TILE_BUFFER_LAYOUT_H

#include "lib/ir/ir.h"

/// Gives an allocation, and its views, the layout with the fewest bank conflicts for its accesses,
/// then the fewest instructions, then the fewest bytes. The accessed tiles must have their layouts.
void bufferChooseLayout(Arena *arena, MlirValue buffer);

#endif
