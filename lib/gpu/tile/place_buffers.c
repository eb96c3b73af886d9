// Gives each local buffer its offset, and the kernel its total. Buffers whose contents are never
// needed at the same time may share memory:
//
//   %a = norm.local_alloc : <64x64xf32>       %a = norm.local_alloc offset 0
//   ... last load from %a ...           ->    ...
//   %b = norm.local_alloc : <64x64xf32>       %b = norm.local_alloc offset 0
//   norm.local_store %v, %b                   norm.barrier
//                                             norm.local_store %v, %b
//
// Sharing is free where a barrier already lies between the two. A new barrier is worth it only for
// large buffers, or when the kernel would not fit otherwise. The counters of
// norm.cluster_receive come last.

#include "lib/gpu/tile/explain.h"
#include "lib/gpu/tile/hazards.h"
#include "lib/gpu/tile/passes.h"
#include "lib/gpu/tile/tile_pass.h"
#include "lib/support/integer.h"

#include <inttypes.h>
#include <stdlib.h>

// A reduction waits on its barriers, so its scratch memory must be so many times larger.
enum { WORTH_A_BARRIER_BYTES = 2048, SCRATCH_RELUCTANCE = 8 };

typedef enum Sharing { SHARING_FREE, SHARING_NEEDS_BARRIER, SHARING_IMPOSSIBLE } Sharing;

typedef struct Placement {
  Flow flow;
  /// For each pair of buffers.
  Sharing *sharing;
  /// Largest first.
  Buffer **sorted;
} Placement;

static Sharing *sharingOf(const Placement *placement, const Buffer *a, const Buffer *b) {
  if (a->number > b->number)
    return sharingOf(placement, b, a);
  return &placement->sharing[a->number * placement->flow.buffers.count + b->number];
}

static void noteSharing(void *context, const Pending *earlier, const Pending *later) {
  if (!earlier->step || !later->step->buffer)
    return;
  Sharing *sharing = sharingOf(context, earlier->step->buffer, later->step->buffer);
  if (earlier->isInFlight)
    *sharing = SHARING_IMPOSSIBLE;
  else if (*sharing == SHARING_FREE && hazardFence(earlier, later) != FENCE_NONE)
    *sharing = SHARING_NEEDS_BARRIER;
}

static int compareSizes(const void *first, const void *second) {
  const Buffer *a = *(Buffer *const *)first, *b = *(Buffer *const *)second;
  if (a->bytes != b->bytes)
    return a->bytes > b->bytes ? -1 : 1;
  return a->number < b->number ? -1 : 1;
}

static Placement placementCreate(Arena *arena, MlirOperation kernel, int laneCount) {
  Placement placement = {.flow = flowCreate(arena, kernel, laneCount)};
  size_t count = placement.flow.buffers.count;
  Buffer **buffers = placement.flow.buffers.items;
  placement.sharing = ARENA_NEW(arena, Sharing, count * count + 1);
  placement.sorted = ARENA_NEW(arena, Buffer *, count + 1);
  for (size_t i = 0; i < count; i++) {
    placement.sorted[i] = buffers[i];
    for (size_t j = 0; j < i; j++)
      if (buffers[i]->first <= buffers[j]->last && buffers[j]->first <= buffers[i]->last)
        *sharingOf(&placement, buffers[i], buffers[j]) = SHARING_IMPOSSIBLE;
  }
  qsort((void *)placement.sorted, count, sizeof(Buffer *), compareSizes);
  flowWalk(&placement.flow, (FlowVisitor){&placement, noteSharing});
  return placement;
}

static bool mayShare(const Placement *placement, const Buffer *a, const Buffer *b,
                     int64_t worthABarrier) {
  Sharing sharing = *sharingOf(placement, a, b);
  int64_t saving =
      minInt(a->bytes, b->bytes) / (a->isScratch && b->isScratch ? SCRATCH_RELUCTANCE : 1);
  return sharing == SHARING_FREE || (sharing == SHARING_NEEDS_BARRIER && saving >= worthABarrier);
}

// First fit. Buffers of at least `worthABarrier` bytes share even if that takes a barrier. Returns
// the total.
static int64_t assignOffsets(const Placement *placement, int64_t worthABarrier) {
  int64_t total = 0;
  for (size_t i = 0; i < placement->flow.buffers.count; i++) {
    Buffer *buffer = placement->sorted[i];
    buffer->offset = 0;
    for (size_t j = 0; j < i;) {
      const Buffer *other = placement->sorted[j++];
      if (buffersOverlap(buffer, other) && !mayShare(placement, buffer, other, worthABarrier)) {
        buffer->offset = other->offset + other->bytes;
        j = 0;
      }
    }
    total = maxInt(total, buffer->offset + buffer->bytes);
  }
  return total;
}

// Leaves the offsets of the best policy in the buffers, and returns their total.
static int64_t chooseOffsets(const Placement *placement, int64_t limit) {
  static const int64_t policies[] = {WORTH_A_BARRIER_BYTES, 0};
  int64_t best = INT64_MAX, bestTotal = assignOffsets(placement, best);
  for (size_t i = 0; i < COUNT_OF(policies) && (i == 0 || bestTotal > limit); i++) {
    int64_t total = assignOffsets(placement, policies[i]);
    if (total < bestTotal && !hazardsResolve(&placement->flow).later) {
      best = policies[i];
      bestTotal = total;
    }
  }
  return assignOffsets(placement, best);
}

static bool reportTooLarge(Pass *pass, MlirOperation kernel, const Placement *placement,
                           int64_t total, const Chip *chip) {
  int64_t limit = tileLocalLimit(pass, chip);
  const Buffer *largest = placement->sorted[0];
  const char *error = arenaFormat(
      pass->arena, "the kernel needs %" PRId64 " bytes of local memory, but %s allows %" PRId64,
      total, limit < chip->maxLocalBytes ? "norm.max_local_memory" : chip->name, limit);
  const char *note =
      arenaFormat(pass->arena, "its largest buffer takes %" PRId64 " bytes", largest->bytes);
  return irErrorWithNote(mlirOperationGetLocation(kernel), error,
                         mlirOperationGetLocation(largest->alloc), note);
}

static void recordOffsets(Pass *pass, MlirOperation kernel, const Flow *flow, int64_t total) {
  Builder *b = pass->builder;
  for (size_t i = 0; i < flow->buffers.count; i++)
    opSetAttribute(flow->buffers.items[i]->alloc, "offset",
                   attributeI64(b, flow->buffers.items[i]->offset));
  opSetAttribute(kernel, "local_bytes", attributeI64(b, total));
}

// Views come after their sources, so they go first.
static void eraseUnusedBuffers(Arena *arena, MlirOperation kernel) {
  OpArray ops = opCollect(arena, kernel, NULL);
  for (size_t i = ops.count; i-- > 0;) {
    MlirOperation op = ops.items[i];
    bool isBuffer = opIs(op, "norm.local_alloc") || opIs(op, "norm.local_view") ||
                    opIs(op, "norm.local_slice") || opIs(op, "norm.local_trans");
    if (isBuffer && !valueHasUses(opResult(op)))
      mlirOperationDestroy(op);
  }
}

static bool placeInKernel(Pass *pass, MlirOperation kernel) {
  const Chip *chip = passChip(pass);
  if (!chip || !tileRequireLayouts(pass, kernel))
    return false;
  eraseUnusedBuffers(pass->arena, kernel);
  Placement placement = placementCreate(pass->arena, kernel, chip->lanes);
  bool receives = opCollect(pass->arena, kernel, "norm.cluster_receive").count > 0;
  int64_t counterBytes = receives ? COUNTERS * COUNTER_BYTES : 0;
  int64_t total = chooseOffsets(&placement, tileLocalLimit(pass, chip) - counterBytes);
  if (receives) {
    total = roundUp(total, COUNTER_BYTES);
    opSetAttribute(kernel, "counters", attributeI64(pass->builder, total));
    total += counterBytes;
  }
  if (total > tileLocalLimit(pass, chip))
    return reportTooLarge(pass, kernel, &placement, total, chip);
  recordOffsets(pass, kernel, &placement.flow, total);
  if (opHasAttribute(pass->module, "norm.explain"))
    tileExplainAccesses(pass->arena, kernel, chip->lanes);
  return hazardsBuildFences(pass->builder, &placement.flow, hazardsResolve(&placement.flow));
}

static bool run(Pass *pass) {
  return tileForEachKernel(pass, placeInKernel);
}

const PassInfo placeBuffersPass = {"norm-place-buffers",
                                   "Give local buffers their offsets, reusing memory", run};
