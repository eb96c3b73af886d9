#include "lib/gpu/tile/register_layout.h"

#include "lib/support/invariant.h"

typedef struct Search {
  const LayoutNeeds *needs;
  Layout trial, best;
  int64_t bestRegisters;
} Search;

bool layoutMeetsNeeds(const Layout *layout, const LayoutNeeds *needs) {
  LayoutError error;
  for (size_t i = 0; i < needs->shapes.count; i++)
    if (!layoutCheckShape(layout, &needs->shapes.items[i], &error))
      return false;
  for (size_t i = 0; i < needs->slices.count; i++) {
    const RegisterSlice *slice = &needs->slices.items[i];
    Distribution whole = layoutDistribute(layout, &slice->whole);
    Distribution part = layoutDistribute(layout, &slice->part);
    if (!layoutFindRegisters(&whole, &part, slice->offsets, NULL))
      return false;
  }
  return true;
}

static void consider(Search *search) {
  const LayoutNeeds *needs = search->needs;
  int64_t registers = 0;
  for (size_t i = 0; i < needs->shapes.count; i++)
    registers += layoutDistribute(&search->trial, &needs->shapes.items[i]).registerCount;
  if (registers < search->bestRegisters && layoutMeetsNeeds(&search->trial, needs)) {
    search->best = search->trial;
    search->bestRegisters = registers;
  }
}

static bool spanFits(const LayoutNeeds *needs, int64_t dim, int64_t span) {
  for (size_t i = 0; i < needs->shapes.count; i++) {
    int64_t extent = needs->shapes.items[i].extents[dim];
    if (extent % span != 0 && span % extent != 0)
      return false;
  }
  return true;
}

// Shares `threads` among the dimensions from position `i` of the order on. Of equally good trials
// the first wins, so they run from the most wanted to the least.
static void shareThreads(Search *search, int i, int64_t threads) {
  Layout *trial = &search->trial;
  if (i == trial->rank) {
    if (threads == 1)
      consider(search);
    return;
  }
  int64_t dim = trial->order[i];
  for (int64_t count = threads; count >= 1; count--) {
    if (threads % count != 0 || !spanFits(search->needs, dim, count * trial->elements[dim]))
      continue;
    trial->threads[dim] = count;
    shareThreads(search, i + 1, threads / count);
  }
}

bool layoutChoose(const LayoutNeeds *needs, Layout *out_layout) {
  INVARIANT(needs->shapes.count >= 1 && needs->threadCount >= 1);
  int rank = needs->shapes.items[0].rank;
  for (size_t i = 0; i < needs->shapes.count; i++)
    if (tileShapeCount(&needs->shapes.items[i]) > needs->threadCount * LAYOUT_MAX_REGISTERS)
      return false;
  Search search = {.needs = needs, .trial = layoutUnit(rank), .bestRegisters = INT64_MAX};
  search.trial.order[0] = needs->fastestDim;
  for (int d = rank - 1, i = 1; d >= 0; d--)
    if (d != needs->fastestDim)
      search.trial.order[i++] = d;
  for (int64_t length = needs->vectorLength; length >= 1; length /= 2) {
    search.trial.elements[needs->fastestDim] = length;
    shareThreads(&search, 0, needs->threadCount);
  }
  *out_layout = search.best;
  return search.bestRegisters != INT64_MAX;
}
