// Local layouts, access widths and bank conflicts. The tutorial is in layout.h.

#include "lib/layout/layout.h"
#include "lib/layout/layout_check.h"
#include "lib/support/integer.h"
#include "lib/support/invariant.h"

#include <inttypes.h>

LocalLayout localLayoutRowMajor(int rank) {
  LocalLayout layout = {.kind = LOCAL_PLAIN, .rank = rank};
  for (int d = 0; d < rank; d++)
    layout.order[d] = rank - 1 - d;
  return layout;
}

static bool checkRange(const char *name, int64_t value, int least, LayoutError *out_error) {
  if (value >= least && value <= LAYOUT_MAX_BUFFER_ELEMENTS)
    return true;
  return layoutFail(out_error, "%s must be from %d to %d, but is %" PRId64, name, least,
                    LAYOUT_MAX_BUFFER_ELEMENTS, value);
}

static bool checkPowerOfTwo(const char *name, int64_t value, LayoutError *out_error) {
  if (isPowerOfTwo(value))
    return checkRange(name, value, 1, out_error);
  return layoutFail(out_error, "%s must be a power of two, but is %" PRId64, name, value);
}

bool localLayoutCheck(const LocalLayout *layout, LayoutError *out_error) {
  if (!layoutCheckOrder(layout->order, layout->rank, out_error))
    return false;
  if (layout->kind == LOCAL_PADDED)
    return checkRange("interval", layout->interval, 1, out_error) &&
           checkRange("pad", layout->pad, 0, out_error);
  if (layout->kind == LOCAL_SWIZZLED)
    return checkPowerOfTwo("vec", layout->vec, out_error) &&
           checkRange("per_phase", layout->perPhase, 1, out_error) &&
           checkPowerOfTwo("max_phase", layout->maxPhase, out_error);
  return true;
}

bool localLayoutCheckShape(const LocalLayout *layout, const TileShape *shape,
                           LayoutError *out_error) {
  if (!layoutCheckExtents(layout->rank, shape, out_error))
    return false;
  if (tileShapeCount(shape) > LAYOUT_MAX_BUFFER_ELEMENTS ||
      localLayoutExtent(layout, shape) > LAYOUT_MAX_BUFFER_ELEMENTS)
    return layoutFail(out_error, "a buffer spans at most %d elements", LAYOUT_MAX_BUFFER_ELEMENTS);
  if (layout->kind != LOCAL_SWIZZLED)
    return true;
  int64_t columns = shape->extents[layout->order[0]];
  int64_t period = layout->vec * layout->maxPhase;
  if (isPowerOfTwo(columns) || columns % period == 0)
    return true;
  return layoutFail(out_error,
                    "the swizzle would collide: the fastest dimension has "
                    "extent %" PRId64 ", which is neither a power of two nor a "
                    "multiple of vec * max_phase = %" PRId64,
                    columns, period);
}

int64_t localLayoutOffset(const LocalLayout *layout, const TileShape *shape, const int64_t *index) {
  INVARIANT(layout->rank >= 1 && layout->rank == shape->rank);
  int64_t row = 0;
  for (int i = layout->rank - 1; i > 0; i--)
    row = row * shape->extents[layout->order[i]] + index[layout->order[i]];
  int64_t columns = shape->extents[layout->order[0]];
  int64_t column = index[layout->order[0]];
  if (layout->kind == LOCAL_SWIZZLED)
    column ^= layout->vec * (row / layout->perPhase % layout->maxPhase) % columns;
  int64_t offset = row * columns + column;
  if (layout->kind == LOCAL_PADDED)
    offset += offset / layout->interval * layout->pad;
  return offset;
}

int64_t localLayoutExtent(const LocalLayout *layout, const TileShape *shape) {
  int64_t count = tileShapeCount(shape);
  if (layout->kind == LOCAL_PADDED)
    count += (count - 1) / layout->interval * layout->pad;
  return count;
}

int64_t localLayoutBytes(const LocalLayout *layout, const TileShape *shape,
                         ElementSize elementSize) {
  int64_t bytes = bytesOfElements(elementSize, localLayoutExtent(layout, shape));
  return roundUp(bytes, LAYOUT_ACCESS_BYTES);
}

// Windows

Window windowOfBuffer(const LocalLayout *layout, const TileShape *shape, ElementSize elementSize) {
  Window window = {.layout = *layout, .shape = *shape, .elementSize = elementSize};
  for (int d = 0; d < shape->rank; d++)
    window.tileDims[d] = d;
  return window;
}

int64_t windowOffset(const Window *window, const Distribution *tile, int64_t block, int64_t thread,
                     int64_t reg) {
  int64_t index[LAYOUT_MAX_RANK] = {0};
  for (int d = 0; d < window->shape.rank; d++) {
    int dim = window->tileDims[d];
    index[d] = window->offsets[d] + layoutThreadIndex(tile, dim, block, thread) +
               layoutRegisterIndex(tile, dim, reg);
  }
  return localLayoutOffset(&window->layout, &window->shape, index);
}

int64_t windowRegister(const Window *window, const Distribution *tile, int64_t position) {
  INVARIANT(position >= 0 && position < tile->registerCount);
  int64_t reg = 0;
  for (int i = 0; i < window->shape.rank; i++) {
    const DistributedDim *dim = &tile->dims[window->tileDims[window->layout.order[i]]];
    int64_t count = dim->elements * dim->repeats;
    reg += position % count * dim->registerStride;
    position /= count;
  }
  return reg;
}

// The length of the aligned runs that a thread holds along buffer dimension d.
static int64_t runAlong(const Window *window, const Distribution *tile, int d) {
  const DistributedDim *dim = &tile->dims[window->tileDims[d]];
  int64_t run = dim->elements;
  if (dim->threads * dim->blocks == 1)
    run *= dim->repeats;
  run = gcdInt(run, window->shape.extents[d]);
  return gcdInt(gcdInt(run, window->offsets[d]), window->steps[d]);
}

int64_t windowAccessWidth(const Window *window, const Distribution *tile) {
  INVARIANT(isPowerOfTwo(window->elementSize.bits) &&
            window->elementSize.bits <= 8 * LAYOUT_ACCESS_BYTES);
  const LocalLayout *layout = &window->layout;
  int64_t width = 1;
  for (int i = 0; i < layout->rank; i++) {
    int d = (int)layout->order[i];
    int64_t run = runAlong(window, tile, d);
    width *= run;
    if (run != window->shape.extents[d])
      break;
  }
  if (layout->kind == LOCAL_PADDED && layout->pad != 0)
    width = gcdInt(width, gcdInt(layout->interval, layout->pad));
  if (layout->kind == LOCAL_SWIZZLED && layout->maxPhase > 1 &&
      layout->vec < window->shape.extents[layout->order[0]])
    width = gcdInt(width, layout->vec);
  return gcdInt(width, elementsInBytes(window->elementSize, LAYOUT_ACCESS_BYTES));
}

// Banks

// Accesses are aligned to their size, so two that share any bank share their
// first one, and it is enough to look at that.
static int waysAtOnce(const int64_t *addresses, int64_t count) {
  INVARIANT(count <= LAYOUT_BANK_COUNT);
  int64_t words[LAYOUT_BANK_COUNT][LAYOUT_BANK_COUNT];
  int used[LAYOUT_BANK_COUNT] = {0};
  int ways = 1;
  for (int64_t lane = 0; lane < count; lane++) {
    if (addresses[lane] < 0)
      continue;
    int64_t word = addresses[lane] / LAYOUT_BANK_BYTES;
    int64_t bank = word % LAYOUT_BANK_COUNT;
    int i = 0;
    while (i < used[bank] && words[bank][i] != word)
      i++;
    if (i == used[bank])
      words[bank][used[bank]++] = word;
    ways = used[bank] > ways ? used[bank] : ways;
  }
  return ways;
}

// The banks serve 128 bytes at once: 32 narrow lanes, or fewer wide ones.
int layoutBankWays(const int64_t *addresses, int64_t count, int64_t bytes) {
  INVARIANT(bytes <= LAYOUT_ACCESS_BYTES);
  int64_t words = bytes > LAYOUT_BANK_BYTES ? bytes / LAYOUT_BANK_BYTES : 1;
  int64_t group = LAYOUT_BANK_COUNT / words;
  int worst = 1;
  for (int64_t first = 0; first < count; first += group) {
    int64_t rest = count - first;
    int ways = waysAtOnce(addresses + first, rest < group ? rest : group);
    worst = ways > worst ? ways : worst;
  }
  return worst;
}

int windowBankWays(const Window *window, const Distribution *tile, int64_t width, bool isStore) {
  INVARIANT(width >= 1 && tile->threadCount <= LAYOUT_MAX_THREADS);
  int64_t addresses[LAYOUT_MAX_THREADS];
  int worst = 1;
  for (int64_t position = 0; position < tile->registerCount; position += width) {
    int64_t reg = windowRegister(window, tile, position);
    for (int64_t thread = 0; thread < tile->threadCount; thread++)
      addresses[thread] =
          isStore && !layoutIsOwner(tile, thread)
              ? -1
              : byteOfElement(window->elementSize, windowOffset(window, tile, 0, thread, reg));
    int ways =
        layoutBankWays(addresses, tile->threadCount, bytesOfElements(window->elementSize, width));
    worst = ways > worst ? ways : worst;
  }
  return worst;
}
