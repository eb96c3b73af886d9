// What a norm.local_load, local_store, local_atomic or async_copy touches, and how wide it can be.
// The lowering, the barrier analysis and --explain all read this one description.
#ifndef NORM_GPU_TILE_LOCAL_ACCESS_H
#define NORM_GPU_TILE_LOCAL_ACCESS_H

#include "lib/ir/tile_ops.h"

/// A run-time i32 that is added to the index along one of the buffer's dimensions.
typedef struct DynamicOffset {
  int dim;
  MlirValue value;
} DynamicOffset;

typedef struct LocalAccess {
  MlirOperation op;
  bool isWrite, isAtomic;

  /// The norm.local_alloc's result, or a host's memref.
  MlirValue root;
  /// Which of the root's buffers, `bufferBytes` apart; null if there is only one.
  MlirValue slot;
  int64_t bufferBytes;
  /// A layout that is left out reads as row-major.
  Window window;
  ARRAY(DynamicOffset) dynamicOffsets;

  /// The extents of the view that is accessed.
  TileShape shape;
  /// Set where each thread accesses its own index of a plain 1-d view; `tile` is then unused. An
  /// atomic has one for each element.
  MlirValue index;
  Distribution tile;

  /// The stored value and the store's or copy's mask, where there are any.
  MlirValue value, mask;
  MlirValue peer;
  bool allPeers;

  /// The elements that one instruction moves; see windowAccessWidth. For a copy it also respects
  /// the global side's contiguity and alignment.
  int64_t width;
} LocalAccess;

bool isLocalAccess(MlirOperation op);

/// While the accessed tile has no layout, `tile` is zeroed and the width is 1.
LocalAccess localAccessOf(Arena *arena, MlirOperation op);

/// The width of a tile's access, for a caller that tries other layouts in `access->window`.
int64_t localAccessWidth(const LocalAccess *access);

#endif
