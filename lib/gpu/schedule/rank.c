#include "lib/gpu/schedule/rank.h"

#include "lib/gpu/schedule/scheduled.h"
#include "lib/support/file.h"
#include "lib/support/integer.h"

#include <stdlib.h>
#include <string.h>

static NormStatus loadForest(Arena *arena, const char *path, const Chip *chip, Forest *out_forest) {
  Text file = {0};
  NormStatus status = fileRead(path, FOREST_MAX_BYTES, &file);
  const char *bytes = arenaCopyString(arena, textString(&file), file.length);
  size_t size = file.length;
  textDestroy(&file);
  RETURN_IF_FAILED(status);
  RETURN_IF_FAILED(normStatusPrefix(forestRead(bytes, size, out_forest), "%s", path));
  if (strcmp(out_forest->target, chip->name) != 0)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "%s is a model of %s, but the target is %s",
                            path, out_forest->target, chip->name);
  return normStatusOk();
}

bool rankFindForest(Pass *pass, const Chip *chip, const Forest **out_forest) {
  const char *path = opString(pass->module, "norm.model");
  const ForestFile *own = forestFiles;
  while (own->bytes && strcmp(own->target, chip->name) != 0)
    own++;
  *out_forest = NULL;
  if (path ? !strcmp(path, "none") : !own->bytes)
    return true;
  Forest *forest = ARENA_NEW(pass->arena, Forest, 1);
  *out_forest = forest;
  return irReport(mlirOperationGetLocation(pass->module),
                  path ? loadForest(pass->arena, path, chip, forest)
                       : forestReadBuiltIn(own, forest));
}

// As in a bucket of row counts, where the last one has only a lower bound.
static bool isNarrowlyBounded(RowProgram *program, AxisSet axes) {
  Range range = sizeRange(&program->sizes, axisSetSize(program, axes));
  return range.min > 1024 || (range.min > 0 && range.max <= 4 * range.min);
}

static bool hasKnownSizes(const Plan *plan) {
  return isNarrowlyBounded(plan->program, plan->columns) &&
         isNarrowlyBounded(plan->program, plan->part->domain & ~plan->columns);
}

static bool checksIndices(const Part *part) {
  for (size_t i = 0; i < part->stores.count; i++)
    if (part->stores.items[i].access.operand->checksIndices)
      return true;
  return false;
}

// A forest that was never told of phases knows neither them, nor crossings, nor clusters that loop.
// None has a feature for what the first test asks about.
static bool isFamiliar(const Forest *forest, const Plan *plan, const Schedule *schedule) {
  if (plan->hasJumps || checksIndices(plan->part) || plan->scan || plan->hasStates ||
      partIsCrossed(plan->part))
    return false;
  bool isPlain = !plan->part->isPhase && !plan->crossing &&
                 (schedule->kind != SCHEDULE_LOOPED || schedule->cluster <= 1);
  return schedule->kind != SCHEDULE_GRID && !schedule->box &&
         (isPlain || forestHas(forest, FEATURE_gathers));
}

static Candidate assess(const Forest *forest, const Workload *work, const Schedule *schedule) {
  Candidate candidate = {.schedule = *schedule};
  if (geometryProblem(work->plan, schedule))
    return candidate;
  Workload plain = workloadAsPlain(*work);
  candidate.features = featuresOf(&plain, schedule);
  if (forest && hasKnownSizes(work->plan) && isFamiliar(forest, work->plan, schedule) &&
      forestCovers(forest, &candidate.features))
    candidate.predicted = forestPredict(forest, &candidate.features);
  return candidate;
}

// The largest clusters are slow once they must share processors. The forest misjudges that between
// the widths that it was trained on, which is where ranges end.
static bool crowdsRange(const Workload *work, const Schedule *schedule) {
  const Plan *plan = work->plan;
  Range width = sizeRange(&plan->program->sizes, axisSetSize(plan->program, plan->columns));
  return width.min < width.max && schedule->cluster > plan->target->chip->maxPortableClusterSize &&
         work->rowSteps > plan->target->processors / schedule->cluster;
}

// Nothing hides the waits of a walker with one warp for each of a processor's schedulers, nor the
// exchanges of a cluster that loops over row after row and has very many partial results.
static bool waitsInTheOpen(const Workload *work, const Schedule *s) {
  enum { SCHEDULERS = 4, MOST_PARTIALS = 256 };
  const Plan *plan = work->plan;
  int64_t warps = ceilDiv(s->threads * s->rows, plan->target->chip->lanes);
  if (plan->part->walker)
    return work->bytes > work->figures->exchangedBytes && s->occupancy * warps <= SCHEDULERS;
  return s->kind == SCHEDULE_LOOPED && warps * s->cluster * plan->reductionCount > MOST_PARTIALS &&
         work->rowSteps * s->cluster > plan->target->processors;
}

// Narrow vectors give more threads, which is sure to pay only where there is little work.
static bool narrowsInVain(const Workload *work, const Schedule *schedule) {
  enum { LITTLE_BYTES = 2 << 20 };
  return schedule->vector < work->plan->vector && work->bytes >= LITTLE_BYTES;
}

static bool maySpill(const Workload *work, const Schedule *schedule) {
  return spaceFootprint(work, schedule).resident < maxInt(schedule->occupancy, 1);
}

// It is sure to launch, quick to compile, and safe where the forest is wrong.
static bool suitsUntuned(const Workload *work, const Schedule *schedule) {
  return schedule->cluster <= work->plan->target->safeCluster && !crowdsRange(work, schedule) &&
         !waitsInTheOpen(work, schedule) &&
         geometryOf(work->plan, schedule).threadElements <= QUICK_ELEMENTS &&
         !narrowsInVain(work, schedule) && !maySpill(work, schedule);
}

static double ownCost(const Workload *work, const Schedule *schedule) {
  Workload own = *work;
  own.vector = schedule->vector;
  own.rowSteps *= work->plan->isTransposed ? work->vector / schedule->vector : 1;
  return costOf(&own, schedule);
}

const char *rankImprove(const Forest *forest, const Plan *plan, Schedule *schedule) {
  Workload work = workloadOf(plan, 0);
  Candidate heuristic = assess(forest, &work, schedule);
  double margin = forestMargin(forest, &heuristic.features);
  if (heuristic.predicted <= margin)
    return NULL;
  ScheduleArray space = spaceOf(&work, &(Schedule){0});
  Candidate best = heuristic;
  // Away from its data a forest can be far off, so the cost model keeps a veto.
  double cost = costOf(&work, schedule);
  double mostCost = work.isAwkward ? (1 + cost) * work.figures->awkwardMargin - 1
                                   : cost + work.figures->forestTrust;
  for (size_t i = 0; i < space.count; i++) {
    if (!suitsUntuned(&work, &space.items[i]))
      continue;
    Candidate candidate = assess(forest, &work, &space.items[i]);
    if (candidate.predicted > 0 && candidate.predicted < best.predicted &&
        ownCost(&work, &space.items[i]) <= mostCost)
      best = candidate;
  }
  double gain = heuristic.predicted / best.predicted;
  if (gain <= margin)
    return NULL;
  Text text = {0};
  schedulePrint(&(ScheduleList){{*schedule}, 1}, &text);
  const char *reason =
      arenaFormat(plan->program->arena,
                  "the model's choice of %zu; it expects the heuristic's %s to take %.1f%% longer",
                  space.count, textString(&text), 100 * (gain - 1));
  textDestroy(&text);
  *schedule = best.schedule;
  return reason;
}

typedef struct Listing {
  MlirOperation function;
  size_t kernel;
  const Schedule *pins;
  Candidates *candidates;
} Listing;

static bool fitsAll(const Batch *batch, const Schedule *schedule) {
  for (size_t i = 0; i < batch->plans.count; i++)
    if (geometryProblem(batch->plans.items[i], schedule))
      return false;
  return true;
}

static bool list(Pass *pass) {
  const Listing *listing = pass->context;
  Candidates *candidates = listing->candidates;
  const Scheduled *scheduled = scheduledCreate(pass, listing->function, true);
  if (!scheduled)
    return false;
  candidates->current = scheduledList(scheduled);
  candidates->otherForm = scheduled->otherForm;
  if (listing->kernel >= scheduled->batches.count)
    return true;
  const Batch *batch = &scheduled->batches.items[listing->kernel];
  Workload work = workloadOf(batch->plans.items[0], 0);
  ScheduleArray space = spaceOf(&work, listing->pins);
  spaceAddBoxes(&work, listing->pins, &space);
  // The forest compares plain tiles with each other, which says little where a box is better.
  const Forest *forest = space.items[0].box ? NULL : scheduled->forest;
  candidates->items = calloc(space.count, sizeof(Candidate));
  if (!candidates->items)
    return irReport(mlirOperationGetLocation(listing->function), statusOutOfMemory());
  for (size_t i = 0; i < space.count; i++) {
    space.items[i].form = candidates->current.items[listing->kernel].form;
    if (fitsAll(batch, &space.items[i]))
      candidates->items[candidates->count++] = assess(forest, &work, &space.items[i]);
  }
  return true;
}

bool rankCandidates(MlirOperation function, size_t kernel, const Schedule *pins,
                    Candidates *out_candidates) {
  static const PassInfo listPass = {"norm-list-candidates", "List a kernel's candidates", list};
  *out_candidates = (Candidates){0};
  Listing listing = {function, kernel, pins, out_candidates};
  return passRunWith(&listPass, mlirOperationGetParentOperation(function), &listing);
}
