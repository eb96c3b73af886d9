// Gives each part a schedule, a batch of parts that share it, and its room in the workspace.
#include "lib/abi/signature.h"
#include "lib/gpu/schedule/choose.h"
#include "lib/gpu/schedule/cost.h"
#include "lib/gpu/schedule/rank.h"
#include "lib/gpu/schedule/scheduled.h"
#include "lib/support/integer.h"

enum {
  WORKSPACE_GRANULE = 256,
  WIDEST_FINISH = 512, // The most values in a row of a finish that rides along.
  FINISH_LOADS = 9,    // What one of its threads should combine.
  SECTOR_ROWS = 8,     // Its neighbouring threads take at least so many rows, if memory runs so.
  SMALL_FILL = 1 << 20,
  RIDER_BLOCK = 128, // Threads. Smaller blocks do not keep memory busy.
};

Size scheduledReserve(Scheduled *scheduled, Size bytes) {
  Sizes *sizes = &scheduled->program->sizes;
  Size start = sizeName(sizes, SIGNATURE_WORKSPACE);
  sizeConstrain(sizes, start, (Range){0, UNBOUNDED, VECTOR_BYTES});
  Size address = sizeAdd(sizes, start, scheduled->workspaceBytes);
  Size granules = sizeApplyInt(sizes, EXPR_CDIV, bytes, WORKSPACE_GRANULE);
  scheduled->workspaceBytes = sizeAdd(sizes, scheduled->workspaceBytes,
                                      sizeApplyInt(sizes, EXPR_MUL, granules, WORKSPACE_GRANULE));
  return address;
}

static void placeTemporary(Scheduled *scheduled, const Operand *operand) {
  INVARIANT(operand->isTemporary);
  RowProgram *program = scheduled->program;
  Size address = scheduledReserve(scheduled, operandBytes(program, operand));
  ARRAY_PUSH(program->arena, scheduled->placements, (Placement){operand->value, address});
  sizeBind(&program->sizes, operand->value, address);
}

// Now that the schedule says how many blocks walk over the rows, their partial results have a size.
static void placePartials(Scheduled *scheduled, const Plan *plan, const Schedule *schedule) {
  INVARIANT(plan->part->walker && schedule->blocks > 0);
  Sizes *sizes = &scheduled->program->sizes;
  Geometry geometry = geometryOf(plan, schedule);
  Size kept = sizeApplyInt(sizes, EXPR_MAX, geometry.counts[GROUP_KEPT], 1);
  Size clusters = sizeConstant(sizes, schedule->blocks / scheduleCluster(schedule));
  Size share = sizeApplyInt(sizes, EXPR_MAX, sizeApply(sizes, EXPR_DIV, clusters, kept), 1);
  Size steps = sizeApplyInt(sizes, EXPR_CDIV, geometry.counts[GROUP_ROWS], schedule->rows);
  // Sums that lie in the workspace have no second level, so more blocks share the rows instead.
  if (!scheduleIsResident(schedule) && geometryDrifts(plan, steps, share)) {
    Size rounds =
        sizeApply(sizes, EXPR_CDIV, steps, sizeApplyInt(sizes, EXPR_MUL, share, MOST_SUMMED_TURNS));
    share = sizeMul(sizes, share, sizeApplyInt(sizes, EXPR_MAX, rounds, 1));
  }
  bool fillsAll = sizeRange(sizes, steps).min >= sizeRange(sizes, share).max;
  sizeBind(sizes, plan->part->walker->size,
           fillsAll ? share : sizeApply(sizes, EXPR_MIN, steps, share));
  for (size_t i = 0; i < plan->part->accumulators.count; i++)
    placeTemporary(scheduled, plan->part->accumulators.items[i].partials.operand);
}

// The workspace of a part whose schedule is known.
static void placeOutputs(Scheduled *scheduled, const Plan *plan, const Schedule *schedule) {
  const Part *part = plan->part;
  Sizes *sizes = &scheduled->program->sizes;
  if (part->sharer)
    sizeBind(sizes, part->sharer->size, sizeConstant(sizes, maxInt(schedule->split, 1)));
  for (size_t i = 0; part->sharer && i < part->stores.count; i++)
    placeTemporary(scheduled, part->stores.items[i].access.operand);
  if (part->walker)
    placePartials(scheduled, plan, schedule);
}

static bool areAlike(const Plan *a, const Plan *b) {
  if (a->part->stage != b->part->stage || a->part->walker || b->part->walker ||
      a->part->levelCount != b->part->levelCount || !a->part->sharer != !b->part->sharer ||
      a->isTransposed != b->isTransposed || a->vector != b->vector ||
      a->mayHaveEdges != b->mayHaveEdges || a->storesPairs != b->storesPairs)
    return false;
  for (int group = GROUP_COLUMNS; group < a->groupCount; group++)
    if (!sizeEqual(&a->program->sizes, a->groups[group].size, b->groups[group].size))
      return false;
  return true;
}

// Blocks that share a row take several kernels, or must all start together.
static bool takesRiders(const Batch *batch) {
  return !(scheduleIsSplit(&batch->schedule) && batch->plans.items[0]->part->levelCount);
}

static int64_t widthOf(const Plan *plan) {
  return sizeRange(&plan->program->sizes, plan->groups[GROUP_COLUMNS].size).max;
}

// Whether it only combines a few values for each row, which an earlier kernel left in the
// workspace.
static bool isSmallFinish(const Plan *plan) {
  const Part *part = plan->part;
  if (part->levelCount != 1 || part->walker || part->sharer || plan->scan || plan->hasStates ||
      plan->hasJumps || plan->storesPairs || plan->crossing || plan->careful ||
      plan->target->batchInvariant || widthOf(plan) > WIDEST_FINISH || planPasses(plan).count > 1)
    return false;
  bool readsWorkspace = false;
  for (size_t i = 0; i < part->nodes.count; i++) {
    const Node *node = part->nodes.items[i];
    if (node->kind != NODE_LOAD || !plan->inPiece[node->id])
      continue;
    if (!node->access.operand->isTemporary && !planIsSharedLoad(plan, node))
      return false;
    readsWorkspace |= node->access.operand->isTemporary;
  }
  return readsWorkspace;
}

// Whether it only checks elements, or writes one number everywhere. Beside blocks that walk, few
// others fit on the chip.
static bool isFillOrCheck(const Batch *batch, const Plan *plan) {
  const Part *part = plan->part;
  for (size_t i = 0; i < plan->outputs.count; i++)
    if (!plan->outputs.items[i].value->isUniform &&
        !plan->outputs.items[i].access->operand->failure)
      return false;
  Size elements = axisSetSize(plan->program, part->domain);
  return !part->levelCount && !part->walker && !plan->isTransposed && !plan->crossing &&
         (!batch->plans.items[0]->part->walker ||
          sizeRange(&plan->program->sizes, elements).max <= SMALL_FILL);
}

// Padding, a fill, a finish, or a plain copy into a cache, is too little for a kernel of its own.
static bool mayRide(const Batch *batch, const Plan *plan) {
  if (!takesRiders(batch) || batch->plans.items[0]->part->stage != plan->part->stage)
    return false;
  if (partIsPadding(plan->part) || isFillOrCheck(batch, plan) || isSmallFinish(plan))
    return true;
  for (size_t i = 0; i < plan->outputs.count; i++)
    if (!plan->outputs.items[i].access->jump && !plan->outputs.items[i].access->operand->failure)
      return false;
  return plan->hasJumps && !plan->part->levelCount && !plan->isTransposed && !plan->crossing;
}

static bool overloads(const Plan *plan, const Schedule *s) {
  if (geometryProblem(plan, s))
    return true;
  Workload work = workloadOf(plan, s->vector);
  return costOf(&work, s) >= COST_OF_MISFIT;
}

// A box depends on how each part's own operands lie. And a row that one part can hold may be too
// much for another, which has more operands.
static bool sharesSchedule(const Batch *batch, const Plan *plan) {
  const Schedule *s = &batch->schedule;
  const Plan *first = batch->plans.items[0];
  if (!areAlike(first, plan))
    return false;
  if (s->box)
    return !geometryProblem(plan, s) && geometryLocalBytes(plan, s) <= plan->target->localBytes;
  return !overloads(plan, s) || overloads(first, s);
}

// Only latency counts, so a thread loads all its values at once where they are few.
static Schedule finishSchedule(const Plan *plan, int64_t block) {
  int64_t width = maxInt(widthOf(plan), 1);
  int64_t wanted = ceilPowerOfTwo(plan->isTransposed ? ceilDiv(width, FINISH_LOADS) : width);
  int64_t most = plan->isTransposed ? block / SECTOR_ROWS : plan->target->chip->lanes;
  for (Schedule s = {.vector = 1, .threads = gcdInt(block, wanted)};; s.threads /= 2) {
    s.rows = block / s.threads;
    s.unroll = minInt(ceilDiv(width, s.threads), FINISH_LOADS);
    s.kind = s.unroll * s.threads < width ? SCHEDULE_LOOPED : SCHEDULE_RESIDENT;
    if (s.threads == 1 ||
        (s.threads <= most && geometryLocalBytes(plan, &s) <= plan->target->localBytes))
      return s;
  }
}

static Schedule copySchedule(const Plan *plan, int64_t block) {
  Schedule s = {
      .kind = SCHEDULE_SPLIT, .vector = plan->vector, .unroll = 1, .threads = block, .rows = 1};
  for (; s.threads % 2 == 0 && s.threads / 2 >= widthOf(plan) / s.vector; s.rows *= 2)
    s.threads /= 2;
  return s;
}

const Schedule *batchSchedule(const Batch *batch, const Plan *plan) {
  if (plan == batch->plans.items[0] || sharesSchedule(batch, plan))
    return &batch->schedule;
  Schedule *s = ARENA_NEW(plan->program->arena, Schedule, 1);
  int64_t block = batch->schedule.threads * batch->schedule.rows;
  *s = plan->part->levelCount ? finishSchedule(plan, block) : copySchedule(plan, block);
  return s;
}

static MlirLocation functionLocation(const Scheduled *scheduled) {
  return mlirOperationGetLocation(scheduled->program->function);
}

static bool checkFits(const Scheduled *scheduled, const Plan *plan, const Schedule *schedule) {
  const char *problem = geometryProblem(plan, schedule);
  if (!problem || scheduled->program->isTrial)
    return !problem;
  Text text = {0};
  schedulePrint(&(ScheduleList){{*schedule}, 1}, &text);
  irError(functionLocation(scheduled), "the schedule '%s' does not fit: %s", textString(&text),
          problem);
  textDestroy(&text);
  return false;
}

// A part of a few elements has a block of a few threads, in which a larger rider would crawl.
static void widenForRider(Batch *batch, const Plan *rider) {
  Schedule wide = batch->schedule;
  int64_t block = wide.threads * wide.rows;
  Size elements = axisSetSize(rider->program, rider->part->domain);
  if (batch->plans.items[0]->part->walker || 2 * block > RIDER_BLOCK ||
      sizeRange(&rider->program->sizes, elements).max <= block * rider->target->processors)
    return;
  wide.rows *= ceilPowerOfTwo(ceilDiv(RIDER_BLOCK, block));
  for (size_t i = 0; i < batch->plans.count; i++) {
    const Plan *plan = batch->plans.items[i];
    if (batchSchedule(batch, plan) == &batch->schedule && overloads(plan, &wide))
      return;
  }
  batch->schedule = wide;
}

static Batch *findBatch(Scheduled *scheduled, const Plan *plan, const ScheduleList *pins,
                        bool mayChoose) {
  size_t count = scheduled->batches.count;
  for (size_t i = 0; i < count; i++)
    if (sharesSchedule(&scheduled->batches.items[i], plan))
      return &scheduled->batches.items[i];
  for (size_t i = 0; i < count; i++) {
    Batch *batch = &scheduled->batches.items[i];
    if (!mayRide(batch, plan))
      continue;
    if (mayChoose && scheduleIsOpen(&pins->items[i]) && !scheduled->target.batchInvariant)
      widenForRider(batch, plan);
    return batch;
  }
  if (count == SCHEDULE_MAX_KERNELS) {
    (void)PROGRAM_ERROR(
        scheduled->program, functionLocation(scheduled),
        "the results have more than %d different iteration domains; split the function. Each "
        "uneven segment of a tensor that insert_slice, concat or pad made counts several times",
        SCHEDULE_MAX_KERNELS);
    return NULL;
  }
  Batch batch = {.schedule = pins->items[count]};
  batch.schedule.form = FORM_OPEN;
  if (mayChoose)
    batch.reason = scheduleChoose(plan, &batch.schedule);
  batch.heuristic = batch.schedule;
  // A pin, like batch invariance, asks for a fixed rule.
  if (scheduled->forest && scheduleIsOpen(&pins->items[count]) &&
      !scheduled->target.batchInvariant) {
    const char *reason = rankImprove(scheduled->forest, plan, count, &batch.schedule);
    batch.reason = reason ? reason : batch.reason;
    if (reason)
      scheduleHoldToOneWave(plan, &batch.schedule);
  }
  ARRAY_PUSH(scheduled->program->arena, scheduled->batches, batch);
  return &scheduled->batches.items[count];
}

// Forms are compared by the heuristic's schedules, since the forest chooses against its costs.
static void assess(Scheduled *scheduled, Batch *batch, const Plan *plan) {
  const Schedule *s = batchSchedule(batch, plan);
  const Schedule *heuristic = s == &batch->schedule ? &batch->heuristic : s;
  Workload work = workloadOf(plan, heuristic->vector);
  scheduled->hasOpenWidth |= plan->part->levelCount && !workloadIsBounded(&work);
  if (!geometryProblem(plan, heuristic)) {
    scheduled->time += costTime(&work, heuristic);
    scheduled->invitesPhases |= costInvitesPhases(&work, heuristic);
  }
  const Target *target = &scheduled->target;
  work = workloadOf(plan, s->vector);
  batch->bytes += work.bytes;
  batch->waves += footprintOf(&work, s).blocks * (double)(s->threads * s->rows) /
                  (double)(target->processors * target->chip->maxThreadsPerProcessor);
  const char *slow = batch->reason && batch->plans.count == 1 ? costExplain(&work, s) : NULL;
  if (slow)
    batch->reason = arenaFormat(plan->program->arena, "%s (slow: %s)", batch->reason, slow);
}

static bool writesNothing(RowProgram *program, const Part *part) {
  for (size_t i = 0; i < part->stores.count; i++)
    if (!storeIsIdle(program, &part->stores.items[i]))
      return false;
  return !part->walker;
}

// The facts may leave a part no element to write.
static PartArray withoutIdle(RowProgram *program, PartArray parts) {
  PartArray busy = {0};
  for (size_t i = 0; i < parts.count; i++)
    if (!writesNothing(program, parts.items[i]))
      ARRAY_PUSH(program->arena, busy, parts.items[i]);
  return busy;
}

bool scheduledAddParts(Scheduled *scheduled, PartArray parts, const ScheduleList *pins,
                       bool mayChoose) {
  RowProgram *program = scheduled->program;
  scheduled->workspaceBytes = sizeConstant(&program->sizes, 0);
  parts = withoutIdle(program, parts);
  for (size_t i = 0; i < parts.count; i++) {
    const StoreArray *stores = &parts.items[i]->stores;
    for (size_t j = 0; j < stores->count && !parts.items[i]->sharer; j++)
      if (stores->items[j].access.operand->isTemporary)
        placeTemporary(scheduled, stores->items[j].access.operand);
    const Plan *plan = planOfPart(program, parts.items[i], &scheduled->target);
    Batch *batch = findBatch(scheduled, plan, pins, mayChoose);
    if (!batch)
      return false;
    ARRAY_PUSH(program->arena, batch->plans, plan);
    if (!checkFits(scheduled, plan, batchSchedule(batch, plan)))
      return false;
    placeOutputs(scheduled, plan, &batch->schedule);
    assess(scheduled, batch, plan);
  }
  // Empty tensors take the same pins as others.
  if (parts.count && pins->count > scheduled->batches.count && pins->count > 1)
    return irError(functionLocation(scheduled),
                   "the schedule '%s' has %zu entries, but the function takes %zu",
                   opString(program->function, "norm.schedule"), pins->count,
                   scheduled->batches.count);
  return true;
}
