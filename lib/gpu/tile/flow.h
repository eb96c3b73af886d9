// A kernel reduced to what matters for local memory: accesses, synchronization and the control flow
// around them. Barriers can be tried out on it without touching the IR.
#ifndef NORM_GPU_TILE_FLOW_H
#define NORM_GPU_TILE_FLOW_H

#include "lib/gpu/tile/local_access.h"
#include "lib/gpu/tile/slot.h"
#include "lib/gpu/tile/uniformity.h"

typedef enum StepKind {
  STEP_ACCESS,
  STEP_BARRIER,
  STEP_ARRIVE,
  STEP_CLUSTER_WAIT,
  STEP_RECEIVE,
  STEP_COMMIT,
  STEP_ASYNC_WAIT,
  STEP_BRANCH,
  STEP_LOOP,
  STEP_EXIT,
} StepKind;

typedef enum Fence { FENCE_NONE, FENCE_BLOCK, FENCE_CLUSTER } Fence;

/// An allocation that is accessed.
typedef struct Buffer {
  MlirOperation alloc;
  size_t number;
  int64_t bytes, slotCount;
  /// Negative until it is placed; till then it overlaps no other.
  int64_t offset;
  /// The numbers of the first and last steps at which its contents matter.
  size_t first, last;
  /// Whether it holds the partial results of a reduction.
  bool isScratch;
} Buffer;

typedef struct Step {
  StepKind kind;
  MlirOperation op; ///< The kernel, for STEP_EXIT.
  /// Steps are numbered in the order of the text; `last` is the last one that this step holds.
  size_t number, last;
  struct Step *parent, *next, *regions[2];
  /// How the decision to execute this step varies.
  Variation variation;
  /// A barrier that is to be added before the step.
  Fence fence;

  /// STEP_ACCESS
  LocalAccess *access;
  Buffer *buffer;
  bool isRemote, isCounted, isAsync, hasUniformSlot;
  /// STEP_LOOP: the iterations after which every buffer index in it may repeat.
  int64_t period;
} Step;

typedef struct Flow {
  Arena *arena;
  ARRAY(Step *) steps;
  ARRAY(Buffer *) buffers;
  bool hasRemote;
  /// The most groups that any norm.async_wait leaves unfinished.
  int64_t mostPending;
} Flow;

Flow flowCreate(Arena *arena, MlirOperation kernel, int laneCount);

/// An execution of a step that other threads may not have finished. A null step is the start of the
/// kernel, which other blocks may not have reached.
typedef struct Pending {
  const Step *step;
  Slot slot;
  /// A copy that has not been waited for, and the commits since it started.
  bool isInFlight;
  int commits;
  /// Whether a block's barrier, or a cluster's arrival, has followed.
  bool isFenced, hasArrived;
  /// Whether the next norm.cluster_receive settles it: a counted store, or a load before one.
  bool isSent;
} Pending;

typedef struct FlowVisitor {
  void *context;
  /// Called for each access or exit, with everything that is pending there on some path.
  void (*pair)(void *context, const Pending *earlier, const Pending *later);
} FlowVisitor;

/// Follows every path. Returns a step at which the cluster would arrive twice without a wait, or
/// wait without having arrived, or NULL.
const Step *flowWalk(const Flow *flow, FlowVisitor visitor);

#endif
