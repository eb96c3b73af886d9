#include "lib/gpu/tile/buffer_layout.h"

#include "lib/gpu/tile/local_access.h"
#include "lib/support/integer.h"

enum { BANK_ROW_BYTES = LAYOUT_BANK_COUNT * LAYOUT_BANK_BYTES };

// Conflicts repeat, so a few warps and instructions are enough to judge a layout, and one of each
// to reject most.
typedef struct Sample {
  int64_t threads, instructions;
} Sample;
static const Sample samples[] = {{32, 1}, {128, 16}};

typedef struct Cost {
  int64_t conflicts, instructions, bytes;
} Cost;

typedef struct Search {
  Arena *arena;
  ARRAY(MlirValue) views;
  ARRAY(LocalAccess) accesses;
  bool isIndexed;
  TileShape shape;
  ElementSize elementSize;
  LocalLayout best;
  Cost bestCost;
} Search;

static int64_t bankRowElements(const Search *search) {
  return elementsInBytes(search->elementSize, BANK_ROW_BYTES);
}

static bool usesView(const Search *search, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    for (size_t v = 0; v < search->views.count; v++)
      if (mlirValueEqual(mlirOperationGetOperand(op, i), search->views.items[v]))
        return true;
  return false;
}

// In the order of the text, so that of two equal layouts the first access's wins.
static void collectUses(Search *search, MlirValue buffer) {
  ARRAY_PUSH(search->arena, search->views, buffer);
  OpArray ops = opCollect(search->arena, enclosingKernel(valueDefinition(buffer)), NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (!usesView(search, op))
      continue;
    if (!isLocalAccess(op)) {
      ARRAY_PUSH(search->arena, search->views, opResult(op));
      continue;
    }
    LocalAccess access = localAccessOf(search->arena, op);
    search->isIndexed |= access.index.ptr != NULL;
    ARRAY_PUSH(search->arena, search->accesses, access);
  }
}

static bool isCheaper(Cost a, Cost b) {
  if (a.conflicts != b.conflicts)
    return a.conflicts < b.conflicts;
  return a.instructions != b.instructions ? a.instructions < b.instructions : a.bytes < b.bytes;
}

static int64_t countConflicts(const Search *search, Sample sample) {
  int64_t conflicts = 0;
  for (size_t i = 0; i < search->accesses.count; i++) {
    const LocalAccess *access = &search->accesses.items[i];
    Distribution part = access->tile;
    part.threadCount = minInt(part.threadCount, sample.threads);
    part.registerCount = minInt(part.registerCount, sample.instructions * access->width);
    int ways = windowBankWays(&access->window, &part, access->width, access->isWrite);
    conflicts += (ways - 1) * access->tile.registerCount;
  }
  return conflicts;
}

static void consider(Search *search, const LocalLayout *layout) {
  LayoutError error;
  if (!localLayoutCheckShape(layout, &search->shape, &error))
    return;
  Cost cost = {.bytes = localLayoutBytes(layout, &search->shape, search->elementSize)};
  for (size_t i = 0; i < search->accesses.count; i++) {
    LocalAccess *access = &search->accesses.items[i];
    access->window.layout = *layout;
    access->width = localAccessWidth(access);
    cost.instructions += access->tile.registerCount / access->width;
  }
  for (size_t i = 0; i < COUNT_OF(samples) && isCheaper(cost, search->bestCost); i++)
    cost.conflicts = countConflicts(search, samples[i]);
  if (isCheaper(cost, search->bestCost)) {
    search->best = *layout;
    search->bestCost = cost;
  }
}

static void considerSwizzles(Search *search, LocalLayout layout, int64_t vec) {
  int64_t columns = search->shape.extents[layout.order[0]];
  int64_t rows = tileShapeCount(&search->shape) / columns;
  layout.kind = LOCAL_SWIZZLED;
  layout.vec = vec;
  for (layout.maxPhase = 2; vec * layout.maxPhase <= minInt(columns, bankRowElements(search));
       layout.maxPhase *= 2)
    for (layout.perPhase = 1; layout.perPhase < minInt(rows, BANK_ROW_BYTES); layout.perPhase *= 2)
      consider(search, &layout);
}

static void considerPadding(Search *search, LocalLayout layout, int64_t pad) {
  layout.kind = LOCAL_PADDED;
  layout.pad = pad;
  int64_t units[] = {search->shape.extents[layout.order[0]], bankRowElements(search)};
  for (size_t i = 0; i < COUNT_OF(units); i++)
    for (layout.interval = units[i]; layout.interval < tileShapeCount(&search->shape);
         layout.interval *= 2)
      // No more than a quarter of the buffer is spent on padding.
      if (4 * pad <= layout.interval)
        consider(search, &layout);
}

// The buffer's dimensions in the order of one access's tile.
static LocalLayout plainLayoutFor(const LocalAccess *access) {
  LocalLayout layout = localLayoutRowMajor(access->shape.rank);
  for (int i = 0; i < layout.rank; i++)
    for (int d = 0; d < layout.rank; d++)
      if (access->window.tileDims[d] == access->tile.layout.order[i])
        layout.order[i] = d;
  return layout;
}

static void considerVariants(Search *search, const LocalLayout *plain) {
  consider(search, plain);
  for (int64_t unit = bankRowElements(search) / 2; unit >= 1; unit /= 2) {
    considerSwizzles(search, *plain, unit);
    considerPadding(search, *plain, unit);
  }
}

// Each access's own order, and then the first one's with each dimension moved to the front.
static void searchLayouts(Search *search) {
  for (size_t i = 0; i < search->accesses.count; i++) {
    LocalLayout plain = plainLayoutFor(&search->accesses.items[i]);
    consider(search, &plain);
  }
  LocalLayout layout = plainLayoutFor(&search->accesses.items[0]);
  for (int i = 0; i < layout.rank; i++) {
    int64_t dim = layout.order[i];
    layout.order[i] = layout.order[0];
    layout.order[0] = dim;
    considerVariants(search, &layout);
  }
}

void bufferChooseLayout(Arena *arena, MlirValue buffer) {
  MlirType type = mlirValueGetType(buffer);
  Search search = {.arena = arena,
                   .shape = tileShapeOf(type),
                   .elementSize = elementUnpacked(tileElementSize(type)),
                   .bestCost.conflicts = INT64_MAX};
  search.best = localLayoutRowMajor(search.shape.rank);
  collectUses(&search, buffer);
  if (search.accesses.count && !search.isIndexed)
    searchLayouts(&search);
  for (size_t i = 0; i < search.views.count; i++) {
    LocalTypeParts parts;
    localTypeParts(mlirValueGetType(search.views.items[i]), &parts);
    parts.layout = localLayoutToAttribute(mlirTypeGetContext(type), &search.best);
    mlirValueSetType(search.views.items[i], localTypeGet(&parts));
  }
}
