#include "lib/gpu/schedule/scheduled.h"

#include "lib/abi/signature.h"
#include "lib/gpu/schedule/choose.h"
#include "lib/gpu/schedule/cost.h"
#include "lib/gpu/schedule/rank.h"
#include "lib/rows/facts.h"
#include "lib/support/integer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  WORKSPACE_GRANULE = 256,
  LARGEST_GROUP = 1 << 14, // The elements of a group that is reduced within a row.
};

static bool readTarget(Pass *pass, MlirOperation function, Target *target) {
  const Chip *chip = passChip(pass);
  if (!chip)
    return false;
  int64_t limit = opInteger(pass->module, "norm.max_local_memory", chip->maxLocalBytes);
  *target =
      (Target){.chip = chip,
               .processors = minInt(
                   maxInt(opInteger(pass->module, "norm.processors", chip->processors), 1), 2047),
               .localBytes = minInt(limit, chip->maxLocalBytes),
               .safeCluster = opInteger(pass->module, "norm.processors", 0) >= chip->processors
                                  ? chip->maxClusterSize
                                  : chip->maxPortableClusterSize,
               .batchInvariant = opHasAttribute(pass->module, "norm.batch_invariant"),
               .mayCooperate = !opHasAttribute(function, "norm.outlined"),
               .dependentLaunch = opHasAttribute(pass->module, "norm.dependent_launch")};
  return true;
}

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
  Sizes *sizes = &scheduled->program->sizes;
  Size bytes = operandBytes(scheduled->program, operand);
  sizeBind(sizes, operand->value, scheduledReserve(scheduled, bytes));
}

// Now that the schedule says how many blocks walk over the rows, their partial results have a size.
static void placePartials(Scheduled *scheduled, const Plan *plan, const Schedule *schedule) {
  Sizes *sizes = &scheduled->program->sizes;
  Geometry geometry = geometryOf(plan, schedule);
  Size kept = sizeApplyInt(sizes, EXPR_MAX, geometry.counts[GROUP_KEPT], 1);
  Size clusters = sizeConstant(sizes, schedule->blocks / scheduleCluster(schedule));
  Size share = sizeApplyInt(sizes, EXPR_MAX, sizeApply(sizes, EXPR_DIV, clusters, kept), 1);
  Size steps = sizeApplyInt(sizes, EXPR_CDIV, geometry.counts[GROUP_ROWS], schedule->rows);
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
      a->mayHaveEdges != b->mayHaveEdges)
    return false;
  for (int group = GROUP_COLUMNS; group < a->groupCount; group++)
    if (!sizeEqual(&a->program->sizes, a->groups[group].size, b->groups[group].size))
      return false;
  return true;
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

static Batch *findBatch(Scheduled *scheduled, const Plan *plan, const ScheduleList *pins,
                        bool mayChoose) {
  size_t count = scheduled->batches.count;
  for (size_t i = 0; i < count; i++)
    if (areAlike(scheduled->batches.items[i].plans.items[0], plan))
      return &scheduled->batches.items[i];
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
  // The forest is trained on first kernels. A pin, like batch invariance, asks for a fixed rule.
  if (scheduled->forest && !count && !pins->count && !scheduled->target.batchInvariant) {
    const char *reason = rankImprove(scheduled->forest, plan, &batch.schedule);
    batch.reason = reason ? reason : batch.reason;
  }
  ARRAY_PUSH(scheduled->program->arena, scheduled->batches, batch);
  return &scheduled->batches.items[count];
}

static bool scheduleParts(Scheduled *scheduled, PartArray parts, const ScheduleList *pins,
                          bool mayChoose) {
  RowProgram *program = scheduled->program;
  scheduled->workspaceBytes = sizeConstant(&program->sizes, 0);
  for (size_t i = 0; i < parts.count; i++) {
    const StoreArray *stores = &parts.items[i]->stores;
    for (size_t j = 0; j < stores->count && !parts.items[i]->sharer; j++)
      if (stores->items[j].access.operand->isTemporary)
        placeTemporary(scheduled, stores->items[j].access.operand);
    const Plan *plan = planOfPart(program, parts.items[i], &scheduled->target);
    Batch *batch = findBatch(scheduled, plan, pins, mayChoose);
    if (!batch || !checkFits(scheduled, plan, &batch->schedule))
      return false;
    ARRAY_PUSH(program->arena, batch->plans, plan);
    placeOutputs(scheduled, plan, &batch->schedule);
    Workload work = workloadOf(plan, batch->schedule.vector);
    scheduled->time += costTime(&work, &batch->schedule);
    scheduled->invitesPhases |= costInvitesPhases(&work, &batch->schedule);
    batch->waves +=
        footprintOf(&work, &batch->schedule).blocks *
        (double)(batch->schedule.threads * batch->schedule.rows) /
        (double)(scheduled->target.processors * scheduled->target.chip->maxThreadsPerProcessor);
    const char *slow =
        mayChoose && batch->plans.count == 1 ? costExplain(&work, &batch->schedule) : NULL;
    if (slow)
      batch->reason = arenaFormat(program->arena, "%s (slow: %s)", batch->reason, slow);
  }
  if (pins->count > scheduled->batches.count && pins->count > 1)
    return irError(functionLocation(scheduled),
                   "the schedule '%s' has %zu entries, but the function takes %zu",
                   opString(program->function, "norm.schedule"), pins->count,
                   scheduled->batches.count);
  return true;
}

// A function's graph, with its facts learnt.
typedef struct Analysis {
  StoreArray stores; // Before they were divided into parts.
  PartArray parts;   // Those of the fused or the joined form.
} Analysis;

// With `specializes`, the guard is worked out first.
static bool analyse(Pass *pass, MlirOperation function, Scheduled *scheduled, ScheduleForm form,
                    bool specializes, bool isFlat, Analysis *out_analysis) {
  RowProgram *program = scheduled->program = programTrace(pass, function);
  if (!program)
    return false;
  program->isFlat = isFlat;
  scheduled->signature = programSignature(program);
  scheduled->requirements = programRequirements(program);
  bool isJoined = false;
  if (!programAlignReductions(program) ||
      (form != FORM_FUSED && !programJoinReductions(program, &isJoined)))
    return false;
  scheduled->form = isJoined ? FORM_JOINED : FORM_FUSED;
  out_analysis->stores = program->stores;
  if (!partsForm(program, false, &out_analysis->parts) ||
      (specializes && !factsSpecialize(program, out_analysis->parts, &scheduled->guard)))
    return false;
  if (!specializes && !scheduled->guard.count)
    scheduled->guard = programStrings(program, "norm.guard");
  StringArray facts = programStrings(program, "norm.facts");
  for (size_t i = 0; i < scheduled->guard.count; i++)
    ARRAY_PUSH(program->arena, facts, scheduled->guard.items[i]);
  return factsLearn(program, facts);
}

static bool groupsFitInBlocks(RowProgram *program, PartArray parts) {
  for (size_t i = 0; i < parts.count; i++) {
    const Part *part = parts.items[i];
    if (part->levelCount > 1 &&
        sizeRange(&program->sizes, axisSetSize(program, part->levels[1])).max > LARGEST_GROUP)
      return false;
  }
  return true;
}

static bool formPhases(RowProgram *program, StoreArray stores, PartArray *out_parts) {
  program->stores = stores;
  programCopyNodes(program);
  return programFinish(program) && partsForm(program, true, out_parts);
}

static bool scheduleInPhases(Scheduled *scheduled, StoreArray stores, const ScheduleList *pins,
                             bool mayChoose) {
  RowProgram *program = scheduled->program;
  PartArray parts = {0};
  program->isFlat = false;
  if (!formPhases(program, stores, &parts))
    return false;
  program->isFlat = !groupsFitInBlocks(program, parts);
  if (program->isFlat && !formPhases(program, stores, &parts))
    return false;
  scheduled->form = FORM_PHASED;
  return scheduleParts(scheduled, parts, pins, mayChoose);
}

static void chooseForm(Scheduled *scheduled, StoreArray stores) {
  scheduled->hadTrial = true;
  Scheduled phased = *scheduled;
  phased.batches.items = NULL;
  phased.batches.count = 0;
  phased.time = 0;
  scheduled->program->isTrial = true;
  bool works = scheduleInPhases(&phased, stores, &(ScheduleList){0}, true);
  scheduled->program->isTrial = false;
  if (!works)
    return;
  if (getenv("NORM_X_TIMES"))
    fprintf(stderr, "fused %.1f phased %.1f\n", scheduled->time, phased.time);
  scheduled->otherForm = FORM_PHASED;
  phased.otherForm = scheduled->form;
  if (phased.time < scheduled->time)
    *scheduled = phased;
}

static bool readPins(MlirOperation function, bool mayChoose, ScheduleList *out_pins) {
  MlirLocation location = mlirOperationGetLocation(function);
  const char *text = opString(function, "norm.schedule");
  if (!text && !mayChoose)
    return irError(location, "the function has no schedule: run norm-schedule");
  return irReport(location, scheduleParse(text ? text : "", text ? strlen(text) : 0, out_pins));
}

Scheduled *scheduledCreate(Pass *pass, MlirOperation function, bool mayChoose) {
  Scheduled *scheduled = ARENA_NEW(pass->arena, Scheduled, 1);
  bool specializes = mayChoose && opHasAttribute(function, "norm.operands");
  ScheduleList pins = {0};
  if (!readTarget(pass, function, &scheduled->target) || !readPins(function, mayChoose, &pins) ||
      (mayChoose && !rankFindForest(pass, scheduled->target.chip, &scheduled->forest)))
    return NULL;
  ScheduleForm form = pins.count || !mayChoose ? scheduleForm(pins.items) : FORM_OPEN;
  Analysis analysis = {0};
  if (!analyse(pass, function, scheduled, form, specializes, false, &analysis))
    return NULL;
  if (form == FORM_PHASED)
    return scheduleInPhases(scheduled, analysis.stores, &pins, mayChoose) ? scheduled : NULL;
  if (!groupsFitInBlocks(scheduled->program, analysis.parts) &&
      !analyse(pass, function, scheduled, form, false, true, &analysis))
    return NULL;
  if (!scheduleParts(scheduled, analysis.parts, &pins, mayChoose))
    return NULL;
  // The order of the sums in phases follows the strides, which batch invariance forbids.
  if (!form && scheduled->invitesPhases && !scheduled->target.batchInvariant)
    chooseForm(scheduled, analysis.stores);
  return scheduled;
}

ScheduleList scheduledList(const Scheduled *scheduled) {
  ScheduleList list = {.count = scheduled->batches.count};
  for (size_t i = 0; i < list.count; i++)
    list.items[i] = scheduled->batches.items[i].schedule;
  list.items[0].form = scheduled->form == FORM_FUSED ? FORM_OPEN : scheduled->form;
  return list;
}
