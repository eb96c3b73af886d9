// The classes of the tile ops.
#ifndef NORM_DIALECT_TILE_OPS_H
#define NORM_DIALECT_TILE_OPS_H

#include "dialect/Types.h"

#include <mlir/IR/SymbolTable.h>

#define GET_OP_CLASSES
#include "dialect/TileOps.h.inc"

namespace mlir::norm {

/// What a thread holds of a vector or a tile with a layout; 0 for any other type.
int64_t registerCountOf(Type type);
/// i32, with the shape and layout of `values`.
Type indicesFor(Type values);

} // namespace mlir::norm

#endif
