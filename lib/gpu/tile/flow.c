#include "lib/gpu/tile/flow.h"

#include "lib/support/integer.h"

enum { LONGEST_PERIOD = 64 };

typedef struct FlowBuilder {
  Flow flow;
  Uniformity uniformity;
  Map buffers;
} FlowBuilder;

static bool kindOf(MlirOperation op, StepKind *out_kind) {
  static const struct {
    const char *name;
    StepKind kind;
  } kinds[] = {
      {"norm.barrier", STEP_BARRIER},
      {"norm.grid_barrier", STEP_BARRIER},
      {"norm.cluster_arrive", STEP_ARRIVE},
      {"norm.cluster_wait", STEP_CLUSTER_WAIT},
      {"norm.cluster_receive", STEP_RECEIVE},
      {"norm.async_commit", STEP_COMMIT},
      {"norm.async_wait", STEP_ASYNC_WAIT},
      {"scf.if", STEP_BRANCH},
      {"scf.for", STEP_LOOP},
      {"scf.while", STEP_LOOP},
  };
  for (size_t i = 0; i < COUNT_OF(kinds); i++) {
    *out_kind = kinds[i].kind;
    if (opIs(op, kinds[i].name))
      return true;
  }
  *out_kind = STEP_ACCESS;
  return isLocalAccess(op);
}

static Step *addStep(Flow *flow, StepKind kind, MlirOperation op) {
  Step *step = ARENA_NEW(flow->arena, Step, 1);
  size_t number = flow->steps.count;
  *step = (Step){.kind = kind, .op = op, .number = number, .last = number, .period = 1};
  ARRAY_PUSH(flow->arena, flow->steps, step);
  return step;
}

static Buffer *bufferOf(FlowBuilder *builder, const LocalAccess *access) {
  Flow *flow = &builder->flow;
  Buffer *buffer = mapGet(&builder->buffers, access->root.ptr);
  if (buffer)
    return buffer;
  LocalTypeParts parts;
  localTypeParts(mlirValueGetType(access->root), &parts);
  buffer = ARENA_NEW(flow->arena, Buffer, 1);
  *buffer = (Buffer){.alloc = valueDefinition(access->root),
                     .number = flow->buffers.count,
                     .bytes = access->bufferBytes * maxInt(parts.buffers, 1),
                     .slotCount = maxInt(parts.buffers, 1),
                     .offset = -1,
                     .first = SIZE_MAX};
  mapSet(flow->arena, &builder->buffers, access->root.ptr, buffer);
  ARRAY_PUSH(flow->arena, flow->buffers, buffer);
  return buffer;
}

static void describeAccess(FlowBuilder *builder, Step *step) {
  LocalAccess *access = step->access = ARENA_NEW(builder->flow.arena, LocalAccess, 1);
  *access = localAccessOf(builder->flow.arena, step->op);
  step->buffer = bufferOf(builder, access);
  step->isAsync = opIs(step->op, "norm.async_copy");
  step->isRemote = access->peer.ptr || access->allPeers;
  step->isCounted = opHasAttribute(step->op, "counted");
  step->hasUniformSlot =
      access->slot.ptr && variationOf(&builder->uniformity, access->slot) == UNIFORM;
  step->buffer->isScratch |= opHasAttribute(step->op, "disjoint");
  builder->flow.hasRemote |= step->isRemote;
  int64_t slots = step->buffer->slotCount;
  for (Step *outer = step->parent; outer; outer = outer->parent) {
    int64_t period = lcmInt(outer->period, slots);
    outer->period = period <= LONGEST_PERIOD ? period : outer->period;
  }
}

// Returns the link that follows the block's last step.
static Step **addBlock(FlowBuilder *builder, MlirBlock block, Step *parent, Variation variation,
                       Step **link) {
  FOR_EACH_OP (op, block) {
    StepKind kind = STEP_ACCESS;
    if (!kindOf(op, &kind))
      continue;
    Step *step = *link = addStep(&builder->flow, kind, op);
    link = &step->next;
    step->parent = parent;
    step->variation = variation;
    if (kind == STEP_ACCESS)
      describeAccess(builder, step);
    if (kind == STEP_ASYNC_WAIT)
      builder->flow.mostPending = maxInt(builder->flow.mostPending, opInteger(op, "pending", 0));
    for (intptr_t r = 0; r < mlirOperationGetNumRegions(op) && opBlock(op, r).ptr; r++) {
      Variation control = variationOfControl(&builder->uniformity, op);
      addBlock(builder, opBlock(op, r), step, control > variation ? control : variation,
               &step->regions[r]);
    }
    step->last = builder->flow.steps.count - 1;
  }
  return link;
}

// Contents live through every loop that uses them, unless the loop allocates them afresh.
static void extendLifetime(const Step *access) {
  Buffer *buffer = access->buffer;
  const Step *span = access;
  for (const Step *outer = access->parent; outer; outer = outer->parent)
    if (outer->kind == STEP_LOOP && !opIsWithin(buffer->alloc, outer->op))
      span = outer;
  buffer->first = span->number < buffer->first ? span->number : buffer->first;
  buffer->last = span->last > buffer->last ? span->last : buffer->last;
}

Flow flowCreate(Arena *arena, MlirOperation kernel, int laneCount) {
  FlowBuilder builder = {.flow.arena = arena,
                         .uniformity = uniformityAnalyze(arena, kernel, laneCount)};
  Step *first = NULL;
  Step **link = addBlock(&builder, opBlock(kernel, 0), NULL, UNIFORM, &first);
  *link = addStep(&builder.flow, STEP_EXIT, kernel);
  for (size_t i = 0; i < builder.flow.steps.count; i++)
    if (builder.flow.steps.items[i]->kind == STEP_ACCESS)
      extendLifetime(builder.flow.steps.items[i]);
  return builder.flow;
}
