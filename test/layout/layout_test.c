// The layout algebra against worked examples, and against brute force on random layouts.

#include "test/expect.h"
#include "test/gpu/tile/tile_harness.h"

static int64_t indexAlong(const Distribution *tile, int dim, int64_t who, int64_t reg) {
  return layoutThreadIndex(tile, dim, who / tile->threadCount, who % tile->threadCount) +
         layoutRegisterIndex(tile, dim, reg);
}

static int64_t elementOf(const Distribution *tile, int64_t who, int64_t reg) {
  int64_t element = 0;
  for (int d = 0; d < tile->shape.rank; d++)
    element = element * tile->shape.extents[d] + indexAlong(tile, d, who, reg);
  return element;
}

static void testTutorial(void) {
  Layout layout = {2, {1, 2}, {2, 2}, {1, 1}, {1, 0}};
  Distribution tile = layoutDistribute(&layout, &(TileShape){2, {2, 8}});
  const int64_t owners[] = {0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 3, 3, 2, 2, 3, 3};
  EXPECT(tile.registerCount == 4 && !layoutIsReplicated(&tile));
  for (int64_t thread = 0; thread < 4; thread++)
    for (int64_t reg = 0; reg < 4; reg++)
      EXPECT(owners[elementOf(&tile, thread, reg)] == thread);
  Distribution column = layoutDistribute(&layout, &(TileShape){2, {2, 1}});
  EXPECT(column.registerCount == 1 && layoutIsOwner(&column, 2) && !layoutIsOwner(&column, 1));
}

static void testSwizzledRow(void) {
  LocalLayout layout = {LOCAL_SWIZZLED, 2, {1, 0}, .vec = 2, .perPhase = 1, .maxPhase = 4};
  const int64_t inMemory[] = {10, 11, 8, 9, 14, 15, 12, 13};
  for (int64_t i = 0; i < 8; i++)
    EXPECT(localLayoutOffset(&layout, &(TileShape){2, {4, 8}}, (int64_t[]){1, inMemory[i] - 8}) ==
           8 + i);
}

static int columnReadWays(LocalLayout local) {
  TileShape shape = {2, {32, 32}};
  Distribution tile = layoutDistribute(&(Layout){2, {1, 1}, {32, 1}, {1, 1}, {0, 1}}, &shape);
  Window window = windowOfBuffer(&local, &shape, (ElementSize){32});
  return windowBankWays(&window, &tile, 1, false);
}

static void testBanks(void) {
  EXPECT(columnReadWays(localLayoutRowMajor(2)) == 32);
  EXPECT(columnReadWays((LocalLayout){LOCAL_PADDED, 2, {1, 0}, .interval = 32, .pad = 1}) == 1);
  EXPECT(columnReadWays((LocalLayout){LOCAL_PADDED, 2, {1, 0}, .interval = 32, .pad = 4}) == 4);
  EXPECT(columnReadWays((LocalLayout){LOCAL_SWIZZLED, 2, {1, 0}, 0, 0, 1, 1, 32}) == 1);
  EXPECT(layoutBankWays((int64_t[]){0, 0, 2, -1}, 4, 2) == 1);
  EXPECT(layoutBankWays((int64_t[]){0, 128, 256}, 3, 16) == 3);
}

static Distribution pickTile(Random *random, int rank, int64_t blocks) {
  Layout layout = pickLayout(random, rank, PICK_OF(random, 1, 4, 6, 16, 24), blocks);
  TileShape shape = {.rank = rank};
  for (int d = 0; d < rank; d++)
    shape.extents[d] = pickExtent(random, &layout, d);
  return layoutDistribute(&layout, &shape);
}

static void testEachElementHasOneOwner(const Distribution *tile) {
  int64_t count = tileShapeCount(&tile->shape), blockCopies = 1;
  int *owners = calloc((size_t)count, sizeof(int));
  for (int d = 0; d < tile->shape.rank; d++)
    blockCopies *= tile->dims[d].blockCopies;
  for (int64_t who = 0; who < tile->threadCount * tile->blockCount; who++)
    for (int64_t reg = 0; reg < tile->registerCount; reg++)
      owners[elementOf(tile, who, reg)] += layoutIsOwner(tile, who % tile->threadCount);
  for (int64_t i = 0; i < count; i++)
    EXPECT(owners[i] == blockCopies);
  free(owners);
}

static void testFoundRegisters(Random *random, const Distribution *whole) {
  Layout layout = whole->layout;
  int64_t dim = pick(random, layout.rank), found[LAYOUT_MAX_REGISTERS];
  layout.elements[dim] = PICK_OF(random, 1, 2, 4);
  LayoutError error;
  if (!layoutCheckShape(&layout, &whole->shape, &error))
    return;
  Distribution part = layoutDistribute(&layout, &whole->shape);
  bool isFound = layoutFindRegisters(whole, &part, NULL, found);
  EXPECT(isFound || layout.elements[dim] != whole->layout.elements[dim]);
  for (int64_t who = 0; isFound && who < part.threadCount * part.blockCount; who++)
    for (int64_t reg = 0; reg < part.registerCount; reg++)
      EXPECT(elementOf(&part, who, reg) == elementOf(whole, who, found[reg]));
}

static Window pickWindow(Random *random, const Distribution *tile) {
  int rank = tile->shape.rank;
  int64_t dims[LAYOUT_MAX_RANK] = {0};
  Window window = {.layout = {.kind = (LocalKind)pick(random, 3), .rank = rank},
                   .shape.rank = rank};
  window.elementSize.bits = (int)PICK_OF(random, 8, 16, 32, 64);
  window.layout.interval = PICK_OF(random, 3, 8, 16);
  window.layout.pad = PICK_OF(random, 0, 1, 2, 8);
  window.layout.vec = PICK_OF(random, 1, 2, 8);
  window.layout.perPhase = PICK_OF(random, 1, 2, 3);
  window.layout.maxPhase = PICK_OF(random, 1, 2, 4);
  pickOrder(random, rank, window.layout.order);
  pickOrder(random, rank, dims);
  for (int d = 0; d < rank; d++) {
    window.tileDims[d] = (int)dims[d];
    window.offsets[d] = PICK_OF(random, 0, 0, 0, 1, 4);
    window.shape.extents[d] = tile->shape.extents[dims[d]] + window.offsets[d];
  }
  return window;
}

// Runs are consecutive and aligned, and no two elements share a place.
static void testWindow(const Window *window, const Distribution *tile) {
  int64_t extent = localLayoutExtent(&window->layout, &window->shape);
  int64_t width = windowAccessWidth(window, tile);
  bool *isTaken = calloc((size_t)extent, sizeof(bool));
  for (int64_t thread = 0; thread < tile->threadCount; thread++) {
    for (int64_t at = 0, previous = 0; at < tile->registerCount; at++) {
      int64_t offset = windowOffset(window, tile, 0, thread, windowRegister(window, tile, at));
      EXPECT(at % width ? offset == previous + 1 : offset % width == 0);
      EXPECT(offset < extent && isTaken[offset] != layoutIsOwner(tile, thread));
      isTaken[offset % extent] = true;
      previous = offset;
    }
  }
  free(isTaken);
}

static void testWidths(void) {
  TileShape shape = {2, {16, 2}};
  Distribution tile = layoutDistribute(&(Layout){2, {4, 2}, {4, 1}, {1, 1}, {0, 1}}, &shape);
  LocalLayout plain = localLayoutRowMajor(2);
  Window window = windowOfBuffer(&plain, &shape, (ElementSize){16});
  EXPECT(windowAccessWidth(&window, &tile) == 8);
  window.steps[0] = 2;
  EXPECT(windowAccessWidth(&window, &tile) == 4);
}

int main(void) {
  testTutorial();
  testSwizzledRow();
  testBanks();
  testWidths();
  Random random = 1;
  for (int i = 0; i < 5000; i++) {
    Distribution tile = pickTile(&random, 1 + i % 3, PICK_OF(&random, 1, 1, 2, 6));
    testEachElementHasOneOwner(&tile);
    testFoundRegisters(&random, &tile);
    Window window = pickWindow(&random, &tile);
    LayoutError error;
    if (localLayoutCheckShape(&window.layout, &window.shape, &error))
      testWindow(&window, &tile);
  }
  return EXIT_SUCCESS;
}
