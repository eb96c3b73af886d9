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

static Contest contestOf(const Plan *plan, size_t kernel, const Schedule *heuristic) {
  Contest contest = {.work = workloadOf(plan, 0), .isLater = kernel > 0};
  if (!geometryProblem(plan, heuristic))
    contest.heuristicCost = spaceLosses(&contest.work, heuristic).total;
  return contest;
}

// A later kernel that is small only finishes what an earlier one left, and one with a gate seldom
// reads anything.
static bool isWorthRanking(const Contest *contest) {
  const Workload *work = &contest->work;
  return hasKnownSizes(work->plan) && !partGate(work->plan->part) &&
         (!contest->isLater || work->bytes >= work->figures->exchangedBytes);
}

static Candidate assess(const Forest *forest, const Contest *contest, const Schedule *schedule) {
  Candidate candidate = {.schedule = *schedule};
  if (geometryProblem(contest->work.plan, schedule))
    return candidate;
  candidate.features = featuresOf(contest, schedule);
  if (forest && isWorthRanking(contest) && forestCovers(forest, &candidate.features))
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

// A resident block loads, computes and stores in turn, so others must keep memory busy meanwhile.
// Those of the largest clusters also wait long for each other.
static bool hasTooFewNeighbours(const Workload *work, const Schedule *s) {
  const Target *target = work->plan->target;
  if (!scheduleIsResident(s) || work->plan->part->walker)
    return false;
  Footprint f = spaceFootprint(work, s);
  int64_t resident = maxInt(f.resident, s->occupancy);
  int64_t least = s->cluster > target->chip->maxPortableClusterSize ? 4 : 2;
  return resident < least && f.blocks > (double)(2 * resident * target->processors);
}

// Narrow vectors give more threads, which is sure to pay only where there is little work.
static bool narrowsInVain(const Workload *work, const Schedule *schedule) {
  enum { LITTLE_BYTES = 2 << 20 };
  return schedule->vector < work->plan->vector && work->bytes >= LITTLE_BYTES;
}

// Where blocks share a row, the next kernel's threads load all their partial results at once. A
// phase with very many shares needs more kernels to finish them.
static bool hasTooManyShares(const Workload *work, const Schedule *s) {
  enum { MOST_VALUES = 128, MOST_SHARES_A_PROCESSOR = 6 };
  const Plan *plan = work->plan;
  if (plan->part->sharer)
    return s->split > MOST_SHARES_A_PROCESSOR * plan->target->processors;
  return ceilDiv(s->split, s->threads) * (plan->isTransposed ? s->vector : 1) * maxInt(s->box, 1) *
             plan->merged->reductionCount >
         MOST_VALUES;
}

// Blocks that share rows are long, so a second wave that is mostly empty costs nearly a full one.
static bool leavesTail(const Workload *work, const Schedule *s) {
  if (s->kind != SCHEDULE_SPLIT || !work->plan->part->levelCount)
    return false;
  Footprint f = spaceFootprint(work, s);
  double wave = (double)(work->plan->target->processors * maxInt(f.resident, s->occupancy));
  return f.blocks > wave && f.blocks < 1.6 * wave;
}

static bool maySpill(const Workload *work, const Schedule *schedule) {
  return spaceFootprint(work, schedule).safeResident < maxInt(schedule->occupancy, 1);
}

// It is sure to launch, quick to compile, and safe where the forest is wrong.
static bool suitsUntuned(const Workload *work, const Schedule *schedule) {
  return schedule->kind != SCHEDULE_GRID && schedule->cluster <= work->plan->target->safeCluster &&
         !crowdsRange(work, schedule) && !waitsInTheOpen(work, schedule) &&
         geometryOf(work->plan, schedule).threadElements <= QUICK_ELEMENTS &&
         !narrowsInVain(work, schedule) && !hasTooManyShares(work, schedule) &&
         !leavesTail(work, schedule) && !(workloadIsRagged(work) && maySpill(work, schedule));
}

// Such a block is worth its risk only where the cost model, too, expects it to be far ahead.
static bool isCramped(const Workload *work, const Schedule *schedule) {
  return hasTooFewNeighbours(work, schedule) || maySpill(work, schedule);
}

const char *rankImprove(const Forest *forest, const Plan *plan, size_t kernel, Schedule *schedule) {
  Contest contest = contestOf(plan, kernel, schedule);
  const Workload *work = &contest.work;
  Candidate heuristic = assess(forest, &contest, schedule);
  double margin = forestMargin(forest, &heuristic.features);
  if (heuristic.predicted <= margin)
    return NULL;
  ScheduleArray space = spaceOf(work, &(Schedule){0});
  Candidate best = heuristic;
  // Away from its data a forest can be far off, so the cost model keeps a veto.
  const CostFigures *k = work->figures;
  for (const Schedule *s = space.items; s < space.items + space.count; s++) {
    if (!suitsUntuned(work, s))
      continue;
    double allowed = isCramped(work, s) ? 1 / k->crampedMargin : 1 + k->forestTrust;
    if (1 + spaceLosses(work, s).total > (1 + contest.heuristicCost) * allowed)
      continue;
    Candidate candidate = assess(forest, &contest, s);
    if (candidate.predicted > 0 && candidate.predicted < best.predicted)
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
  Contest contest = contestOf(work.plan, listing->kernel, space.items);
  candidates->items = calloc(space.count, sizeof(Candidate));
  if (!candidates->items)
    return irReport(mlirOperationGetLocation(listing->function), statusOutOfMemory());
  for (size_t i = 0; i < space.count; i++) {
    space.items[i].form = candidates->current.items[listing->kernel].form;
    if (fitsAll(batch, &space.items[i]))
      candidates->items[candidates->count++] = assess(scheduled->forest, &contest, &space.items[i]);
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
