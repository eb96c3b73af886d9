// Register layouts. The tutorial is in layout.h.

#include "lib/layout/layout.h"

#include "lib/layout/layout_check.h"
#include "lib/support/integer.h"
#include "lib/support/invariant.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

// Saturates, so that checks can compare absurd counts with their limits.
static int64_t product(const int64_t *counts, int rank) {
  int64_t result = 1;
  for (int d = 0; d < rank; d++)
    if (__builtin_mul_overflow(result, counts[d], &result))
      return INT64_MAX;
  return result;
}

int64_t tileShapeCount(const TileShape *shape) {
  return product(shape->extents, shape->rank);
}

Layout layoutUnit(int rank) {
  INVARIANT(rank >= 0 && rank <= LAYOUT_MAX_RANK);
  Layout layout = {.rank = rank};
  for (int d = 0; d < rank; d++) {
    layout.elements[d] = layout.threads[d] = layout.blocks[d] = 1;
    layout.order[d] = rank - 1 - d;
  }
  return layout;
}

int64_t layoutBlockCount(const Layout *layout) {
  return product(layout->blocks, layout->rank);
}

// Checks

bool layoutFail(LayoutError *out_error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(out_error->text, sizeof out_error->text, format, arguments);
  va_end(arguments);
  return false;
}

bool layoutCheckOrder(const int64_t *order, int rank, LayoutError *out_error) {
  if (rank < 1 || rank > LAYOUT_MAX_RANK)
    return layoutFail(out_error, "a layout has 1 to %d dimensions, not %d", LAYOUT_MAX_RANK, rank);
  bool seen[LAYOUT_MAX_RANK] = {false};
  for (int i = 0; i < rank; i++) {
    if (order[i] < 0 || order[i] >= rank || seen[order[i]])
      return layoutFail(out_error, "order must list each dimension from 0 to %d once", rank - 1);
    seen[order[i]] = true;
  }
  return true;
}

bool layoutCheckExtents(int rank, const TileShape *shape, LayoutError *out_error) {
  if (shape->rank != rank)
    return layoutFail(out_error, "the layout has rank %d, but the shape has %d", rank, shape->rank);
  for (int d = 0; d < rank; d++)
    if (shape->extents[d] < 1)
      return layoutFail(out_error, "dimension %d must have a static, positive extent", d);
  return true;
}

static bool checkCounts(const char *name, const int64_t *counts, int rank, int limit,
                        LayoutError *out_error) {
  for (int d = 0; d < rank; d++)
    if (counts[d] < 1)
      return layoutFail(out_error, "%s[%d] must be positive, but is %" PRId64, name, d, counts[d]);
  if (product(counts, rank) > limit)
    return layoutFail(out_error, "%s multiply to %" PRId64 ", but the limit is %d", name,
                      product(counts, rank), limit);
  return true;
}

bool layoutCheck(const Layout *layout, LayoutError *out_error) {
  int rank = layout->rank;
  return layoutCheckOrder(layout->order, rank, out_error) &&
         checkCounts("elements", layout->elements, rank, LAYOUT_MAX_REGISTERS, out_error) &&
         checkCounts("threads", layout->threads, rank, LAYOUT_MAX_THREADS, out_error) &&
         checkCounts("blocks", layout->blocks, rank, LAYOUT_MAX_BLOCKS, out_error);
}

static DistributedDim fitDim(const Layout *layout, int dim, int64_t extent) {
  INVARIANT(extent >= 1);
  DistributedDim fit = {.elements = gcdInt(layout->elements[dim], extent)};
  extent /= fit.elements;
  fit.threads = gcdInt(layout->threads[dim], extent);
  extent /= fit.threads;
  fit.blocks = gcdInt(layout->blocks[dim], extent);
  fit.repeats = extent / fit.blocks;
  fit.threadCopies = layout->threads[dim] / fit.threads;
  fit.blockCopies = layout->blocks[dim] / fit.blocks;
  return fit;
}

bool layoutCheckShape(const Layout *layout, const TileShape *shape, LayoutError *out_error) {
  if (!layoutCheckExtents(layout->rank, shape, out_error))
    return false;
  int64_t registers[LAYOUT_MAX_RANK];
  for (int d = 0; d < shape->rank; d++) {
    int64_t extent = shape->extents[d];
    int64_t span = layout->elements[d] * layout->threads[d] * layout->blocks[d];
    if (extent % span != 0 && span % extent != 0)
      return layoutFail(out_error,
                        "dimension %d has extent %" PRId64 ", which is neither "
                        "a multiple nor a divisor of the layout's %" PRId64,
                        d, extent, span);
    DistributedDim fit = fitDim(layout, d, extent);
    registers[d] = fit.elements * fit.repeats;
  }
  int64_t count = product(registers, shape->rank);
  if (count > LAYOUT_MAX_REGISTERS)
    return layoutFail(out_error,
                      "each thread would hold %" PRId64 " elements, but the "
                      "limit is %d; loop over smaller tiles",
                      count, LAYOUT_MAX_REGISTERS);
  return true;
}

// Distributions

Distribution layoutDistribute(const Layout *layout, const TileShape *shape) {
  INVARIANT(layout->rank == shape->rank);
  Distribution tile = {.layout = *layout, .shape = *shape};
  tile.registerCount = tile.threadCount = tile.blockCount = 1;
  for (int i = 0; i < layout->rank; i++) {
    int d = (int)layout->order[i];
    DistributedDim *dim = &tile.dims[d];
    *dim = fitDim(layout, d, shape->extents[d]);
    dim->registerStride = tile.registerCount;
    dim->threadStride = tile.threadCount;
    dim->blockStride = tile.blockCount;
    tile.registerCount *= dim->elements * dim->repeats;
    tile.threadCount *= layout->threads[d];
    tile.blockCount *= layout->blocks[d];
  }
  return tile;
}

static int64_t registersAlong(const DistributedDim *dim) {
  return dim->elements * dim->repeats;
}

// Which of a thread's registers along one dimension `reg` is.
static int64_t registerDigit(const DistributedDim *dim, int64_t reg) {
  return reg / dim->registerStride % registersAlong(dim);
}

static int64_t digitIndex(const DistributedDim *dim, int64_t digit) {
  int64_t span = dim->elements * dim->threads * dim->blocks;
  return digit / dim->elements * span + digit % dim->elements;
}

int64_t layoutThreadIndex(const Distribution *tile, int dim, int64_t block, int64_t thread) {
  INVARIANT(dim >= 0 && dim < tile->shape.rank);
  const DistributedDim *d = &tile->dims[dim];
  int64_t blockDigit = block / d->blockStride % d->blocks;
  int64_t threadDigit = thread / d->threadStride % d->threads;
  return (blockDigit * d->threads + threadDigit) * d->elements;
}

int64_t layoutRegisterIndex(const Distribution *tile, int dim, int64_t reg) {
  INVARIANT(dim >= 0 && dim < tile->shape.rank);
  return digitIndex(&tile->dims[dim], registerDigit(&tile->dims[dim], reg));
}

bool layoutIsOwner(const Distribution *tile, int64_t thread) {
  for (int d = 0; d < tile->shape.rank; d++) {
    const DistributedDim *dim = &tile->dims[d];
    if (thread / (dim->threadStride * dim->threads) % dim->threadCopies != 0)
      return false;
  }
  return true;
}

bool layoutIsReplicated(const Distribution *tile) {
  return !layoutIsOwner(tile, tile->threadCount - 1);
}

int64_t layoutBroadcastRegister(const Distribution *source, const Distribution *result,
                                int64_t reg) {
  INVARIANT(source->shape.rank <= result->shape.rank);
  INVARIANT(reg >= 0 && reg < result->registerCount);
  int64_t found = 0;
  for (int d = 0; d < source->shape.rank; d++)
    if (source->shape.extents[d] != 1)
      found += registerDigit(&result->dims[d], reg) * source->dims[d].registerStride;
  return found;
}

// Whether the part of an index that depends on the thread is the same in both.
static bool sameStarts(const Distribution *a, const Distribution *b, int dim) {
  for (int64_t thread = 0; thread < a->threadCount; thread++)
    if (layoutThreadIndex(a, dim, 0, thread) != layoutThreadIndex(b, dim, 0, thread))
      return false;
  for (int64_t block = 0; block < LAYOUT_MAX_BLOCKS; block++)
    if (layoutThreadIndex(a, dim, block, 0) != layoutThreadIndex(b, dim, block, 0))
      return false;
  return true;
}

// The inverse of digitIndex, or -1 if no register has that index.
static int64_t findDigit(const DistributedDim *dim, int64_t index) {
  int64_t span = dim->elements * dim->threads * dim->blocks;
  if (index % span >= dim->elements || index / span >= dim->repeats)
    return -1;
  return index / span * dim->elements + index % span;
}

bool layoutFindRegisters(const Distribution *whole, const Distribution *part,
                         const int64_t *offsets, int64_t *out_registers) {
  for (int d = 0; d < part->shape.rank; d++)
    if (!sameStarts(whole, part, d))
      return false;
  for (int64_t reg = 0; reg < part->registerCount; reg++) {
    int64_t found = 0;
    for (int d = 0; d < part->shape.rank; d++) {
      int64_t start = offsets ? offsets[d] : 0;
      int64_t digit = findDigit(&whole->dims[d], start + layoutRegisterIndex(part, d, reg));
      if (digit < 0)
        return false;
      found += digit * whole->dims[d].registerStride;
    }
    if (out_registers)
      out_registers[reg] = found;
  }
  return true;
}

bool layoutSameAlong(const Distribution *a, const Distribution *b, int dim) {
  const DistributedDim *x = &a->dims[dim], *y = &b->dims[dim];
  if (registersAlong(x) != registersAlong(y) || !sameStarts(a, b, dim))
    return false;
  for (int64_t digit = 0; digit < registersAlong(x); digit++)
    if (digitIndex(x, digit) != digitIndex(y, digit))
      return false;
  return true;
}

bool layoutSameBlocks(const Distribution *a, const Distribution *b) {
  for (int d = 0; d < a->shape.rank; d++) {
    const DistributedDim *x = &a->dims[d], *y = &b->dims[d];
    if (x->blocks != y->blocks)
      return false;
    if (x->blocks > 1 &&
        (x->blockStride != y->blockStride || x->elements * x->threads != y->elements * y->threads))
      return false;
  }
  return true;
}
