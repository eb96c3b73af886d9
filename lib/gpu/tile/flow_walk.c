// Abstract execution of a Flow: the state is the set of accesses that may still be pending.

#include "lib/gpu/tile/flow.h"

#include "lib/ir/arith_ops.h"

typedef struct State {
  ARRAY(Pending) pending;
  // Whether the cluster's barrier may be, and may not be, between an arrival and its wait.
  bool mayBeOpen, mayBeClosed;
} State;

typedef struct Walk {
  const Flow *flow;
  FlowVisitor visitor;
  const Step *misplaced;
} Walk;

static void walkSteps(Walk *walk, const Step *first, State *state, const Iteration *iteration);

static bool areIdentical(const Pending *a, const Pending *b) {
  return a->step == b->step && slotsAreIdentical(a->slot, b->slot) &&
         a->isInFlight == b->isInFlight && a->commits == b->commits && a->isFenced == b->isFenced &&
         a->hasArrived == b->hasArrived && a->isSent == b->isSent;
}

static bool addPending(Walk *walk, State *state, Pending pending) {
  for (size_t i = 0; i < state->pending.count; i++)
    if (areIdentical(&state->pending.items[i], &pending))
      return false;
  ARRAY_PUSH(walk->flow->arena, state->pending, pending);
  return true;
}

// Returns whether `into` grew.
static bool join(Walk *walk, State *into, const State *from) {
  bool grew = from->mayBeOpen > into->mayBeOpen || from->mayBeClosed > into->mayBeClosed;
  into->mayBeOpen |= from->mayBeOpen;
  into->mayBeClosed |= from->mayBeClosed;
  for (size_t i = 0; i < from->pending.count; i++)
    grew |= addPending(walk, into, from->pending.items[i]);
  return grew;
}

static State copyOf(Walk *walk, const State *state) {
  State copy = {0};
  join(walk, &copy, state);
  return copy;
}

// Synchronization

// Applies one step to one access; returns false if that settles it.
static bool synchronize(const Walk *walk, StepKind kind, MlirOperation op, Pending *pending) {
  if (pending->isInFlight) {
    if (kind == STEP_COMMIT && pending->commits <= walk->flow->mostPending)
      pending->commits++;
    if (kind == STEP_ASYNC_WAIT && pending->commits > opInteger(op, "pending", 0))
      *pending = (Pending){.step = pending->step, .slot = pending->slot};
    return true;
  }
  if (kind == STEP_RECEIVE)
    return !pending->isSent;
  if (pending->step && pending->step->isCounted)
    return true;
  if (kind == STEP_ARRIVE)
    pending->hasArrived |= !pending->step || !op.ptr || !opHasAttribute(op, "relaxed");
  if (kind == STEP_BARRIER) {
    pending->isFenced = true;
    return walk->flow->hasRemote;
  }
  return kind != STEP_CLUSTER_WAIT || !pending->hasArrived;
}

// A null `op` stands for the fence before `step`.
static void walkSynchronization(Walk *walk, const Step *step, StepKind kind, MlirOperation op,
                                State *state) {
  if (kind == STEP_ARRIVE || kind == STEP_CLUSTER_WAIT) {
    bool arrives = kind == STEP_ARRIVE;
    if ((arrives ? state->mayBeOpen : state->mayBeClosed) && !walk->misplaced)
      walk->misplaced = step;
    state->mayBeOpen = arrives;
    state->mayBeClosed = !arrives;
  }
  size_t kept = 0;
  for (size_t i = 0; i < state->pending.count; i++)
    if (synchronize(walk, kind, op, &state->pending.items[i]))
      state->pending.items[kept++] = state->pending.items[i];
  state->pending.count = kept;
}

static void walkFence(Walk *walk, const Step *step, State *state) {
  if (step->fence == FENCE_BLOCK)
    walkSynchronization(walk, step, STEP_BARRIER, noOp, state);
  if (step->fence == FENCE_CLUSTER) {
    walkSynchronization(walk, step, STEP_ARRIVE, noOp, state);
    walkSynchronization(walk, step, STEP_CLUSTER_WAIT, noOp, state);
  }
}

// Accesses and control flow

static void walkAccess(Walk *walk, const Step *step, State *state, const Iteration *iteration) {
  Pending later = {.step = step, .isInFlight = step->isAsync};
  if (step->hasUniformSlot)
    later.slot = slotOf(step->access->slot, step->buffer->slotCount, iteration);
  for (size_t i = 0; i < state->pending.count; i++)
    walk->visitor.pair(walk->visitor.context, &state->pending.items[i], &later);
  addPending(walk, state, later);
  for (size_t i = 0; step->isCounted && i < state->pending.count; i++) {
    const Step *earlier = state->pending.items[i].step;
    state->pending.items[i].isSent |=
        earlier && earlier->access && (earlier->isCounted || !earlier->access->isWrite);
  }
}

static void walkBranch(Walk *walk, const Step *step, State *state, const Iteration *iteration) {
  State other = copyOf(walk, state);
  walkSteps(walk, step->regions[0], state, iteration);
  // Where threads part ways, both regions run, unordered.
  if (step->regions[1] &&
      step->regions[1]->variation >= (walk->flow->hasRemote ? VARIES_BY_BLOCK : VARIES_BY_THREAD))
    for (size_t i = 0; i < state->pending.count; i++)
      addPending(walk, &other, state->pending.items[i]);
  walkSteps(walk, step->regions[1], &other, iteration);
  join(walk, state, &other);
}

static bool runsAtLeastOnce(MlirOperation loop) {
  int64_t from = 0, to = 0;
  return matchInt(mlirOperationGetOperand(loop, 0), &from) &&
         matchInt(mlirOperationGetOperand(loop, 1), &to) && from >= 0 && from < to;
}

// Turns the state at the start of an iteration into that at the start of the next.
static void walkIteration(Walk *walk, const Step *step, State *state, State *exit,
                          const Iteration *iteration) {
  walkSteps(walk, step->regions[0], state, iteration);
  join(walk, exit, state);
  walkSteps(walk, step->regions[1], state, iteration);
  for (size_t i = 0; i < state->pending.count; i++)
    state->pending.items[i].slot = slotAfterIteration(state->pending.items[i].slot, step->op);
}

static void walkLoop(Walk *walk, const Step *step, State *state, const Iteration *outer) {
  State *starts = ARENA_NEW(walk->flow->arena, State, (size_t)step->period);
  State exit = {0}, next = copyOf(walk, state);
  if (opIs(step->op, "scf.for") && !runsAtLeastOnce(step->op))
    join(walk, &exit, state);
  for (int64_t number = 0; join(walk, &starts[number], &next);
       number = (number + 1) % step->period) {
    next = copyOf(walk, &starts[number]);
    walkIteration(walk, step, &next, &exit, &(Iteration){step->op, number, step->period, outer});
  }
  *state = exit;
}

static void walkSteps(Walk *walk, const Step *first, State *state, const Iteration *iteration) {
  for (const Step *step = first; step; step = step->next) {
    walkFence(walk, step, state);
    bool isEmpty = step->last == step->number;
    if (step->kind == STEP_ACCESS || step->kind == STEP_EXIT)
      walkAccess(walk, step, state, iteration);
    else if (step->kind != STEP_BRANCH && step->kind != STEP_LOOP)
      walkSynchronization(walk, step, step->kind, step->op, state);
    else if (!isEmpty && step->kind == STEP_BRANCH)
      walkBranch(walk, step, state, iteration);
    else if (!isEmpty)
      walkLoop(walk, step, state, iteration);
  }
}

const Step *flowWalk(const Flow *flow, FlowVisitor visitor) {
  Walk walk = {flow, visitor, NULL};
  State state = {.mayBeClosed = true};
  if (flow->hasRemote)
    addPending(&walk, &state, (Pending){0});
  walkSteps(&walk, flow->steps.items[0], &state, NULL);
  return walk.misplaced;
}
