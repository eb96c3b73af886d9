#include "lib/gpu/tile/hazards.h"

#include "lib/gpu/tile/tile_pass.h"

// What conflicts

Fence hazardFence(const Pending *earlier, const Pending *later) {
  const Step *first = earlier->step, *second = later->step;
  // A peer's memory is there only from its start to its exit.
  if (!first || second->kind == STEP_EXIT)
    return (first ? first->isRemote : second->isRemote) ? FENCE_CLUSTER : FENCE_NONE;
  // No barrier orders a copy that has not been waited for.
  if (earlier->isInFlight || !(first->access->isWrite || second->access->isWrite))
    return FENCE_NONE;
  if (first->isRemote || second->isRemote)
    return FENCE_CLUSTER;
  return earlier->isFenced ? FENCE_NONE : FENCE_BLOCK;
}

static bool boxesAreDisjoint(const LocalAccess *a, const LocalAccess *b) {
  const Window *x = &a->window, *y = &b->window;
  for (int d = 0; d < x->shape.rank; d++)
    if (!x->steps[d] && !y->steps[d] &&
        (x->offsets[d] + a->shape.extents[x->tileDims[d]] <= y->offsets[d] ||
         y->offsets[d] + b->shape.extents[y->tileDims[d]] <= x->offsets[d]))
      return true;
  return false;
}

// Whether the thread that accesses an element follows from its place in the buffer, in the same way
// for both accesses.
static bool threadsAgreeAlong(const LocalAccess *a, const LocalAccess *b, int d) {
  const DistributedDim *x = &a->tile.dims[a->window.tileDims[d]];
  const DistributedDim *y = &b->tile.dims[b->window.tileDims[d]];
  if (x->threads != y->threads)
    return false;
  if (x->threads == 1)
    return true;
  int64_t span = x->elements * x->threads;
  return x->threadStride == y->threadStride && x->elements == y->elements &&
         a->window.steps[d] % span == 0 && b->window.steps[d] % span == 0 &&
         (a->window.offsets[d] - b->window.offsets[d]) % span == 0;
}

static bool staysInThread(const Step *first, const Step *second) {
  const LocalAccess *a = first->access, *b = second->access;
  if (first->isRemote || second->isRemote || a->index.ptr || b->index.ptr ||
      (!a->isWrite && layoutIsReplicated(&a->tile)) ||
      (!b->isWrite && layoutIsReplicated(&b->tile)))
    return false;
  for (int d = 0; d < a->window.shape.rank; d++)
    if (!threadsAgreeAlong(a, b, d))
      return false;
  return true;
}

bool buffersOverlap(const Buffer *a, const Buffer *b) {
  return a->offset >= 0 && b->offset >= 0 && a->offset < b->offset + b->bytes &&
         b->offset < a->offset + a->bytes;
}

static bool mayCollide(const Pending *earlier, const Pending *later) {
  const Step *first = earlier->step, *second = later->step;
  if (!first || second->kind == STEP_EXIT)
    return true;
  if (first->buffer != second->buffer)
    return buffersOverlap(first->buffer, second->buffer);
  return !(first->access->isAtomic && second->access->isAtomic) &&
         !(opHasAttribute(first->op, "disjoint") && opHasAttribute(second->op, "disjoint")) &&
         !slotsAreDisjoint(earlier->slot, later->slot) &&
         !boxesAreDisjoint(first->access, second->access) && !staysInThread(first, second);
}

// Where barriers go

typedef struct Search {
  /// If set, only a hazard between these steps counts.
  const Hazard *wanted;
  Hazard found;
} Search;

static void noteHazard(void *context, const Pending *earlier, const Pending *later) {
  Search *search = context;
  const Hazard *wanted = search->wanted;
  if (search->found.later ||
      (wanted && (wanted->earlier != earlier->step || wanted->later != later->step)))
    return;
  Fence fence = hazardFence(earlier, later);
  if (fence != FENCE_NONE && mayCollide(earlier, later))
    search->found = (Hazard){earlier->step, later->step, fence};
}

static Hazard findHazard(const Flow *flow, const Hazard *wanted) {
  Search search = {.wanted = wanted};
  flowWalk(flow, (FlowVisitor){&search, noteHazard});
  return search.found;
}

static bool allReach(const Step *step, Fence fence) {
  return step->variation < (fence == FENCE_CLUSTER ? VARIES_BY_BLOCK : VARIES_BY_THREAD);
}

// Tries a fence before the steps around `step`, outermost first, and then before `step`.
static bool resolveAt(const Flow *flow, const Hazard *hazard, Step *step) {
  if (step->parent && resolveAt(flow, hazard, step->parent))
    return true;
  Fence before = step->fence;
  if (before >= hazard->fence || !allReach(step, hazard->fence))
    return false;
  step->fence = hazard->fence;
  if (!findHazard(flow, hazard).later)
    return true;
  step->fence = before;
  return false;
}

// A later fence may have made an earlier one needless. Those in loops cost most, so they go first.
static void pruneFences(const Flow *flow, bool nested) {
  for (size_t i = 0; i < flow->steps.count; i++) {
    Step *step = flow->steps.items[i];
    Fence fence = step->fence;
    if (fence == FENCE_NONE || (step->parent != NULL) != nested)
      continue;
    step->fence = FENCE_NONE;
    if (findHazard(flow, NULL).later)
      step->fence = fence;
  }
}

Hazard hazardsResolve(const Flow *flow) {
  for (size_t i = 0; i < flow->steps.count; i++)
    flow->steps.items[i]->fence = FENCE_NONE;
  for (Hazard hazard = findHazard(flow, NULL); hazard.later; hazard = findHazard(flow, NULL))
    if (!resolveAt(flow, &hazard, flow->steps.items[hazard.later->number]))
      return hazard;
  pruneFences(flow, true);
  pruneFences(flow, false);
  return (Hazard){0};
}

// Diagnostics

static bool reportDivergence(const Step *step, Fence fence, const char *what) {
  const Step *branch = step;
  while (branch->parent && !allReach(branch, fence))
    branch = branch->parent;
  bool byThread = step->variation == VARIES_BY_THREAD;
  return irErrorWithNote(mlirOperationGetLocation(step->op), what,
                         mlirOperationGetLocation(branch->op),
                         byThread ? "the threads of a block may take different paths here"
                                  : "the blocks of a cluster may take different paths here");
}

static bool checkBarriers(const Flow *flow) {
  for (size_t i = 0; i < flow->steps.count; i++) {
    const Step *step = flow->steps.items[i];
    bool isClusters =
        step->kind == STEP_ARRIVE || step->kind == STEP_CLUSTER_WAIT || step->kind == STEP_RECEIVE;
    Fence fence = isClusters ? FENCE_CLUSTER : FENCE_BLOCK;
    if ((isClusters || step->kind == STEP_BARRIER) && !allReach(step, fence))
      return reportDivergence(step, fence, "a barrier is in divergent control flow");
  }
  return true;
}

static bool checkArrivals(const Flow *flow) {
  Search search = {0};
  const Step *step = flowWalk(flow, (FlowVisitor){&search, noteHazard});
  if (!step)
    return true;
  return irError(mlirOperationGetLocation(step->op), "%s",
                 step->fence == FENCE_CLUSTER
                     ? "a cluster barrier is needed here, between norm.cluster_arrive and its wait"
                     : "norm.cluster_arrive and norm.cluster_wait must alternate on every path");
}

bool hazardsBuildFences(Builder *b, const Flow *flow, Hazard unresolved) {
  if (!checkBarriers(flow))
    return false;
  if (unresolved.later)
    return reportDivergence(unresolved.later, unresolved.fence,
                            "this access to local memory needs a barrier, which would be in "
                            "divergent control flow");
  if (!checkArrivals(flow))
    return false;
  for (size_t i = 0; i < flow->steps.count; i++) {
    const Step *step = flow->steps.items[i];
    if (step->fence == FENCE_NONE)
      continue;
    builderSetBefore(b, step->op);
    if (step->kind == STEP_EXIT)
      builderSetAtEnd(b, opBlock(step->op, 0));
    tileBuildBarrier(b, step->fence == FENCE_CLUSTER);
  }
  return true;
}
