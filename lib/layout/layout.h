// lib/layout does the arithmetic on layouts for the dialect's verifiers, the tile passes and the
// lowering. In come a layout and a tile's shape. Out go a thread's elements, offsets in local
// memory, or the reason why the two do not fit. It builds no IR.
//
// Layout algebra: which thread holds which element of a tile, and where an
// element lies in local memory. Plain values throughout; nothing allocates.
//
// Register layouts
// ----------------
// A layout gives each dimension a count of consecutive elements, of threads and
// of cluster blocks. With elements = [1, 2], threads = [2, 2], order = [1, 0],
// the threads hold a 2x8 tile as
//
//     0 0 1 1 0 0 1 1
//     2 2 3 3 2 2 3 3
//
// The layout spans 2x4, so it repeats twice along dimension 1 and a thread has
// four registers. Thread numbers, block ranks and register numbers all count
// through the dimensions in `order`, fastest first.
//
// A tile smaller than the span is replicated: in a 2x1 tile, threads 0 and 1
// both hold the first element. The lowest thread that holds an element owns it,
// and only owners store. A Distribution is a layout fitted to one shape. Its
// counts are those of *distinct* elements, threads and blocks, so that along
// each dimension
//
//     index = ((repeat * blocks + block) * threads + thread) * elements + e
//
// where thread = threadNumber / threadStride % threads, and likewise block. An
// index is thus the sum of a part that depends on the thread and a constant
// part that depends on the register.
//
// Local layouts
// -------------
// A buffer's elements are first numbered i = r * C + c, where c runs along the
// fastest dimension, of extent C, and r counts through the others in `order`.
//
//     plain     i
//     padded    i + i / interval * pad
//     swizzled  r * C + (c xor (vec * (r / perPhase % maxPhase) % C))
//
// A Window is the part of a buffer that slices and transposes have selected.
// It keeps the buffer's addressing, so it may cut through a swizzle.

#ifndef NORM_LAYOUT_LAYOUT_H
#define NORM_LAYOUT_LAYOUT_H

#include "lib/abi/element.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  LAYOUT_MAX_RANK = 8,
  LAYOUT_MAX_THREADS = 1024,
  LAYOUT_MAX_BLOCKS = 16,
  /// Tiles are unrolled into registers, so this bounds the code of one op.
  LAYOUT_MAX_REGISTERS = 1024,
  LAYOUT_MAX_BUFFER_ELEMENTS = 1 << 24,
  /// The widest access, and the alignment of every buffer.
  LAYOUT_ACCESS_BYTES = 16,
  LAYOUT_BANK_COUNT = 32,
  LAYOUT_BANK_BYTES = 4,
};

/// Why a check failed, as a phrase for a diagnostic.
typedef struct {
  char text[200];
} LayoutError;

typedef struct {
  int rank;
  int64_t extents[LAYOUT_MAX_RANK];
} TileShape;

int64_t tileShapeCount(const TileShape *shape);

// Registers

typedef struct {
  int rank;
  int64_t elements[LAYOUT_MAX_RANK];
  int64_t threads[LAYOUT_MAX_RANK];
  int64_t blocks[LAYOUT_MAX_RANK];
  int64_t order[LAYOUT_MAX_RANK];
} Layout;

/// One element, thread and block along each dimension; the last is fastest.
Layout layoutUnit(int rank);
int64_t layoutBlockCount(const Layout *layout);

bool layoutCheck(const Layout *layout, LayoutError *out_error);
/// Whether a valid layout can hold a tile of this shape.
bool layoutCheckShape(const Layout *layout, const TileShape *shape, LayoutError *out_error);

typedef struct {
  /// The extent is the product of these four.
  int64_t elements, threads, blocks, repeats;
  /// How many threads and blocks along this dimension hold each element. A
  /// thread owns its elements if, along every dimension,
  /// threadNumber / (threadStride * threads) % threadCopies is 0.
  int64_t threadCopies, blockCopies;
  /// What one step along this dimension adds to a thread number, a block rank
  /// and a register number.
  int64_t threadStride, blockStride, registerStride;
} DistributedDim;

typedef struct {
  Layout layout;
  TileShape shape;
  DistributedDim dims[LAYOUT_MAX_RANK];
  int64_t registerCount, threadCount, blockCount;
} Distribution;

/// The shape must pass layoutCheckShape.
Distribution layoutDistribute(const Layout *layout, const TileShape *shape);

/// An element's index along `dim` is the sum of these two.
int64_t layoutThreadIndex(const Distribution *tile, int dim, int64_t block, int64_t thread);
int64_t layoutRegisterIndex(const Distribution *tile, int dim, int64_t reg);

/// Whether `thread` is the first in its block to hold its elements.
bool layoutIsOwner(const Distribution *tile, int64_t thread);
/// Whether several threads of a block hold the same element.
bool layoutIsReplicated(const Distribution *tile);

/// The register of `source` that register `reg` of `result` copies, where
/// `result` has the same layout and stretches the extents that are 1.
int64_t layoutBroadcastRegister(const Distribution *source, const Distribution *result,
                                int64_t reg);

/// Whether every thread holds, in `whole`, its elements of `part`, which lies at
/// `offsets` (NULL: zeros) within it. If so, and `out_registers` is not NULL, it
/// receives the register of `whole` for each register of `part`.
bool layoutFindRegisters(const Distribution *whole, const Distribution *part,
                         const int64_t *offsets, int64_t *out_registers);

/// Whether each thread has the same indices along `dim` in both tiles, in the
/// same order.
bool layoutSameAlong(const Distribution *a, const Distribution *b, int dim);
/// Whether each block holds the same elements of both tiles.
bool layoutSameBlocks(const Distribution *a, const Distribution *b);

// Local memory

typedef enum { LOCAL_PLAIN, LOCAL_PADDED, LOCAL_SWIZZLED } LocalKind;

typedef struct {
  LocalKind kind;
  int rank;
  int64_t order[LAYOUT_MAX_RANK];
  int64_t interval, pad;           // LOCAL_PADDED
  int64_t vec, perPhase, maxPhase; // LOCAL_SWIZZLED
} LocalLayout;

/// The plain layout whose last dimension is fastest.
LocalLayout localLayoutRowMajor(int rank);

bool localLayoutCheck(const LocalLayout *layout, LayoutError *out_error);
/// Whether a valid layout gives each element of this shape its own place.
bool localLayoutCheckShape(const LocalLayout *layout, const TileShape *shape,
                           LayoutError *out_error);

/// Where the element at `index` lies, in elements from the buffer's start.
int64_t localLayoutOffset(const LocalLayout *layout, const TileShape *shape, const int64_t *index);
/// The elements that a buffer spans, padding included.
int64_t localLayoutExtent(const LocalLayout *layout, const TileShape *shape);
/// The same in bytes, rounded up to LAYOUT_ACCESS_BYTES: the distance between the
/// buffers of one allocation.
int64_t localLayoutBytes(const LocalLayout *layout, const TileShape *shape,
                         ElementSize elementSize);

typedef struct {
  /// The whole buffer.
  LocalLayout layout;
  TileShape shape;
  ElementSize elementSize;
  /// The rest is indexed by the buffer's dimensions. tileDims names the
  /// dimension of the accessed tile that runs along each.
  int tileDims[LAYOUT_MAX_RANK];
  /// The window starts at offsets plus a run-time multiple of steps; a step is 0
  /// where the start is static.
  int64_t offsets[LAYOUT_MAX_RANK];
  int64_t steps[LAYOUT_MAX_RANK];
} Window;

Window windowOfBuffer(const LocalLayout *layout, const TileShape *shape, ElementSize elementSize);

/// Where a thread's register lies in the buffer, in elements, with run-time
/// offsets taken as 0.
int64_t windowOffset(const Window *window, const Distribution *tile, int64_t block, int64_t thread,
                     int64_t reg);

/// A thread's registers in the buffer's order: the one at `position`.
int64_t windowRegister(const Window *window, const Distribution *tile, int64_t position);

/// The most elements that one instruction can move, a power of two. For every
/// thread, each aligned run of that many positions (see windowRegister) is
/// consecutive in memory and aligned to its size.
int64_t windowAccessWidth(const Window *window, const Distribution *tile);

/// The most distinct words that one bank must serve at once when `count`
/// consecutive lanes each access `bytes` at `addresses` (negative: the lane does
/// not take part). 1 means that there is no conflict.
int layoutBankWays(const int64_t *addresses, int64_t count, int64_t bytes);

/// The worst layoutBankWays over the instructions that move `tile`, `width`
/// elements at a time. A store involves owners only.
int windowBankWays(const Window *window, const Distribution *tile, int64_t width, bool isStore);

#ifdef __cplusplus
}
#endif

#endif
