#include "lib/gpu/schedule/workload.h"

#include "lib/support/integer.h"

#include <math.h>

enum { MANY = 1 << 24, NO_BOUND = 1 << 30, REGISTER_BYTES = 4, KEEPER_MARGIN = 8 };

static int64_t likelyValue(Sizes *sizes, Size size) {
  Range range = sizeRange(sizes, size);
  if (range.max < NO_BOUND)
    return maxInt(range.max, 1);
  return range.min > 1024 ? minInt(range.min, INT64_C(1) << 40) * 2 : MANY;
}

// Other values, such as those of a group within a row, are computed once for a vector.
static bool isForEachElement(const Plan *plan, const Node *node) {
  const Dimension *along = planVectorDimension(plan);
  return !along || ((node->varies | node->spans) & along->axes);
}

// A value is computed again in each pass, from the first that can to the last that needs it.
static double countInstructions(const Plan *plan, const Passes *passes) {
  int *last = ARENA_NEW(plan->program->arena, int, plan->program->nodes.count);
  for (size_t i = 0; i < plan->outputs.count; i++) {
    const Output *output = &plan->outputs.items[i];
    last[output->value->id] = planOutputReadyAt(plan, passes, output);
  }
  double count = (double)plan->part->accumulators.count;
  for (size_t i = plan->part->nodes.count; i-- > 0;) {
    const Node *node = plan->part->nodes.items[i];
    int first = passes->of[node->id];
    int until = plan->inPiece[node->id] ? (int)maxInt(last[node->id], first) : first;
    for (int j = 0; j < node->inputCount; j++)
      last[node->inputs[j]->id] = (int)maxInt(last[node->inputs[j]->id], until);
    if (plan->inPiece[node->id] || planIsRowReduction(plan, node))
      count += nodeCost(node) * (double)minInt(until - first + 1, FEW_PASSES) /
               (isForEachElement(plan, node) ? 1 : (double)plan->vector);
  }
  return count;
}

// Whether a mask or a float that is made from an index is needed in more than one pass.
static bool keepsIndices(const Plan *plan, const Passes *passes) {
  uint64_t *needs = ARENA_NEW(plan->program->arena, uint64_t, plan->program->nodes.count);
  bool *isKept = ARENA_NEW(plan->program->arena, bool, plan->program->nodes.count);
  for (size_t i = 0; i < plan->outputs.count; i++) {
    const Output *output = &plan->outputs.items[i];
    needs[output->value->id] |= UINT64_C(1) << planOutputReadyAt(plan, passes, output) % 64;
  }
  for (size_t i = plan->part->nodes.count; i-- > 0;) {
    const Node *node = plan->part->nodes.items[i];
    bool inPiece = plan->inPiece[node->id];
    if (node->kind == NODE_INDEX && inPiece && isKept[node->id])
      return true;
    uint64_t own = inPiece ? needs[node->id] : UINT64_C(1) << passes->of[node->id] % 64;
    bool isInteger = !mlirTypeIsAFloat(node->type) && typeBits(node->type) > 1;
    for (int j = 0; j < node->inputCount; j++) {
      needs[node->inputs[j]->id] |= own;
      isKept[node->inputs[j]->id] |= isInteger ? isKept[node->id] : (own & (own - 1)) != 0;
    }
  }
  return false;
}

// By node id: the first pass that needs its value, and the last pass that computes something from
// it.
typedef struct Lifetimes {
  int *first, *last;
} Lifetimes;

static void noteUse(Lifetimes *lives, const Node *node, int pass) {
  lives->first[node->id] = (int)minInt(lives->first[node->id], pass);
  lives->last[node->id] = (int)maxInt(lives->last[node->id], pass);
}

static Lifetimes findLifetimes(const Plan *plan, const Passes *passes) {
  size_t count = plan->program->nodes.count;
  Lifetimes lives = {ARENA_NEW(plan->program->arena, int, count),
                     ARENA_NEW(plan->program->arena, int, count)};
  for (size_t id = 0; id < count; id++)
    lives.first[id] = passes->count;
  for (size_t i = 0; i < plan->outputs.count; i++) {
    const Output *output = &plan->outputs.items[i];
    noteUse(&lives, output->value, planOutputReadyAt(plan, passes, output));
  }
  for (size_t i = plan->part->nodes.count; i-- > 0;) {
    const Node *node = plan->part->nodes.items[i];
    int pass = planIsRowReduction(plan, node) ? passes->of[node->id] : lives.first[node->id];
    for (int j = 0; j < node->inputCount; j++)
      noteUse(&lives, node->inputs[j], pass);
    if (node->kind == NODE_LOAD && !plan->isLate[node->id] && !planIsSharedLoad(plan, node))
      lives.first[node->id] = 0;
  }
  return lives;
}

// A block that walks over rows computes such a value once, and holds it throughout.
static bool isSameForAllTurns(const Plan *plan, const Node *node) {
  return plan->part->walker && !(node->domain & plan->part->walked);
}

static int64_t nodeBytes(const Node *node) {
  return ceilDiv(typeBits(node->type), 8);
}

static Keeping findKeeping(const Plan *plan, const Passes *passes) {
  Lifetimes lives = findLifetimes(plan, passes);
  int64_t *bytesAfter = ARENA_NEW(plan->program->arena, int64_t, (size_t)passes->count + 1);
  bool *isHeld = nodeNewMarks(plan->program);
  Keeping keeping = {.instructions = (double)plan->part->accumulators.count};
  int64_t throughout = 0;
  for (size_t i = plan->part->nodes.count; i-- > 0;) {
    const Node *node = plan->part->nodes.items[i];
    bool inPiece = plan->inPiece[node->id], isEach = isForEachElement(plan, node);
    if (isSameForAllTurns(plan, node)) {
      throughout += inPiece && isEach && isHeld[node->id] ? nodeBytes(node) : 0;
      continue;
    }
    for (int j = 0; j < node->inputCount; j++)
      isHeld[node->inputs[j]->id] = true;
    if (inPiece || planIsRowReduction(plan, node))
      keeping.instructions += nodeCost(node) / (isEach ? 1 : (double)plan->vector);
    for (int pass = lives.first[node->id]; inPiece && isEach && pass < lives.last[node->id]; pass++)
      bytesAfter[pass] += nodeBytes(node);
  }
  for (int pass = 0; pass < passes->count; pass++)
    keeping.bytes = maxInt(keeping.bytes, bytesAfter[pass] + throughout);
  return keeping;
}

static double runLength(Sizes *sizes, Run run) {
  return run.length ? (double)likelyValue(sizes, run.length) : 0;
}

Workload workloadOf(const Plan *plan, int64_t vector) {
  RowProgram *program = plan->program;
  Sizes *sizes = &program->sizes;
  // A batch-invariant schedule is the one for many rows, whatever divides their number and however
  // they lie.
  bool invariant = plan->target->batchInvariant && plan->part->levelCount;
  Size rowCount = axisSetSize(program, plan->part->domain & ~plan->columns);
  int64_t rows = invariant ? MANY : likelyValue(sizes, rowCount);
  if (!vector)
    vector = invariant && plan->isTransposed ? 8 : plan->vector;
  Size width = axisSetSize(program, plan->columns);
  Passes passes = planPasses(plan), looped = planPasses(plan->merged);
  const Plan *split = schedulePlan(&(Schedule){.kind = SCHEDULE_SPLIT}, plan);
  Workload work = {.plan = plan,
                   .figures = plan->target->chip->figures,
                   .rowSteps = plan->isTransposed ? ceilDiv(rows, vector) : rows,
                   .width = likelyValue(sizes, width),
                   .vector = vector,
                   .elementBytes = maxInt(plan->loadedBytes, 1),
                   .widestBytes = (double)VECTOR_BYTES / (double)plan->widestVector,
                   .passes = passes.count,
                   .loopedPasses = (int)maxInt(looped.count, 1),
                   .splitPasses = (int)maxInt(planPasses(split).count, 1),
                   .keepsIndices = plan->hasIndices && keepsIndices(plan, &passes),
                   .instructions = countInstructions(plan, &passes),
                   .keeping = findKeeping(plan, &passes),
                   .loopedInstructions = countInstructions(plan->merged, &looped),
                   .run = invariant ? MANY : runLength(sizes, plan->run),
                   .crossingRun = runLength(sizes, plan->crossingRun)};
  int64_t kept = invariant ? 1 : likelyValue(sizes, plan->groups[GROUP_KEPT].size);
  work.walkedSteps = fmax((double)work.rowSteps / (double)kept, 1);
  double share = (double)sizeRange(sizes, width).min / (double)work.width;
  work.narrowest = share > 0.5 ? share : workloadIsBounded(&work) && share > 0 ? 0.5 : 1;
  work.bytes = (double)rows * (double)work.width * (double)work.elementBytes;
  work.isAwkward = work.bytes >= work.figures->boxedBytes && geometryStreams(plan)->areAwkward;
  return work;
}

bool workloadIsBounded(const Workload *work) {
  RowProgram *program = work->plan->program;
  return sizeRange(&program->sizes, axisSetSize(program, work->plan->columns)).max < NO_BOUND;
}

static int64_t registersFor(int64_t elements, int64_t bytes) {
  return ceilDiv(elements * bytes, REGISTER_BYTES);
}

// Each reduction keeps a widened value of each element. A staged row is read again, not kept, but
// needs its slots' addresses.
static int64_t walkerRegisters(const Workload *work, const Schedule *s, const Geometry *geometry,
                               int64_t elements, int64_t bytes) {
  const Plan *plan = work->plan;
  const CostFigures *k = work->figures;
  int64_t sums = (int64_t)plan->part->accumulators.count;
  int64_t row = s->localStages ? 1 : bytes,
          widened = (REGISTER_BYTES + 1) * (int64_t)plan->reductionCount;
  int64_t others = k->walkerRegisters + (geometry->edgeCount ? k->edgeRegisters : 0) +
                   (s->localStages ? k->slotRegisters : 0);
  if (planTilesKept(plan))
    others += registersFor(elements, plan->sharedBytes + REGISTER_BYTES * sums);
  if (plan->isTransposed)
    return registersFor(elements, row + minInt(widened, k->acrossWidenedBytes)) + s->unroll * sums +
           others;
  return registersFor(elements, row + widened + plan->sharedBytes + REGISTER_BYTES * sums) + others;
}

// A long row lends the weights the registers that it has finished with. Under misaligned rows,
// weights come in pairs of vectors. With several dimensions, each vector keeps its own offset, and
// many reductions keep some values widened. Weights that change with the rows need an address, and
// what is compared with an index is kept as masks.
static int64_t rowRegisters(const Workload *work, const Schedule *s, const Geometry *geometry,
                            int64_t elements, int64_t bytes) {
  const Plan *plan = work->plan;
  const CostFigures *k = work->figures;
  if (elements <= FEW_ELEMENTS)
    return registersFor(elements, maxInt(bytes, REGISTER_BYTES) + plan->sharedBytes) +
           k->shortRowRegisters;
  int64_t weights = (plan->sharedBytes > 2 && elements < 64 ? 8 : 0) +
                    (plan->vectorLoads + 3 * workloadIsRagged(work)) * s->unroll +
                    (plan->isTransposed ? 0 : elements * maxInt(plan->reductionCount - 3, 0) / 3) +
                    (geometry->anchor ? 4 * plan->sharedBytes : 0);
  bool weightsMove = plan->sharedBytes && plan->groups[GROUP_ROWS].dimensions.count > 1 &&
                     !plan->target->batchInvariant;
  int64_t indices = work->keepsIndices ? elements * maxInt(elements / 64, 1) / 4
                    : plan->hasIndices ? maxInt(elements - 64, 0)
                                       : 0;
  return registersFor(elements, bytes) + weights + indices + (weightsMove ? k->slotRegisters : 0) +
         (plan->hasLongOps || work->keepsIndices ? k->longOpRegisters : k->rowRegisters);
}

static int64_t keeperRegisters(const Workload *work, const Schedule *s, const Geometry *geometry,
                               int64_t elements) {
  const Plan *plan = work->plan;
  const CostFigures *k = work->figures;
  int64_t sums = (int64_t)plan->part->accumulators.count;
  int64_t bytes = work->keeping.bytes + work->elementBytes * (maxInt(s->stages, 1) - 1);
  int64_t others = (sums               ? k->walkerRegisters
                    : plan->hasLongOps ? k->longOpRegisters
                                       : k->rowRegisters + plan->sharedBytes) +
                   (geometry->edgeCount ? k->edgeRegisters : 0) +
                   (s->localStages ? k->slotRegisters : 0);
  int64_t summed = plan->isTransposed && !planTilesKept(plan) ? s->unroll : elements;
  return registersFor(elements, bytes + (sums ? REGISTER_BYTES : 0)) + summed * sums + others;
}

// The data that a thread holds, and the indices, addresses and temporaries around it. An access
// takes a whole register, and across rows each element of a vector has statistics of its own.
static int64_t estimateRegisters(const Workload *work, const Schedule *s,
                                 const Geometry *geometry) {
  const Plan *plan = work->plan;
  const CostFigures *k = work->figures;
  int64_t elements = minInt(geometry->threadElements, MANY);
  int64_t sums = (int64_t)plan->part->accumulators.count;
  int64_t padding = plan->widestVector * REGISTER_BYTES / (VECTOR_BYTES * s->vector);
  int64_t bytes = work->elementBytes * maxInt(s->stages, 1) * maxInt(padding, 1);
  // A scan holds each element's running value until the threads before it have told theirs.
  bytes += plan->scan ? 2 * REGISTER_BYTES : 0;
  int64_t rows = (plan->isTransposed ? s->vector : 1) * maxInt(s->box, 1);
  int64_t ofRows =
      plan->isTransposed || s->box ? rows * (plan->rowValues + plan->reductionCount) : 0;
  // A matrix keeps the results of its first way, and several values for each column of a vector.
  if (partIsCrossed(plan->part))
    return registersFor(elements, 2 * bytes) + 4 * s->vector + k->rowRegisters;
  int64_t indices = work->keepsIndices ? 6 : plan->hasIndices && work->loopedPasses > 1 ? 2 : 0;
  if (!scheduleIsResident(s))
    return ofRows + registersFor(elements, bytes + indices) + k->loopRegisters +
           k->sumRegisters * sums;
  if (s->keep)
    return ofRows + keeperRegisters(work, s, geometry, elements);
  if (sums)
    return ofRows + walkerRegisters(work, s, geometry, elements, bytes);
  return ofRows + rowRegisters(work, s, geometry, elements, bytes);
}

bool workloadGainsByKeeping(const Workload *work, const Schedule *schedule) {
  enum { MOST_KEPT_REGISTERS = 128, LEAST_SAVED = 2 };
  Geometry geometry = geometryOf(work->plan, schedule);
  return scheduleIsResident(schedule) && !scheduleKeeps(schedule, work->plan, &geometry) &&
         work->instructions >= work->keeping.instructions + LEAST_SAVED &&
         registersFor(minInt(geometry.threadElements, MANY), work->keeping.bytes) <=
             MOST_KEPT_REGISTERS;
}

// A cluster must lie within one group of processors, and the groups are uneven.
int64_t reachableProcessors(const Plan *plan, int64_t cluster) {
  int64_t processors = plan->target->processors;
  double reached = (double)processors * plan->target->chip->figures->clusterReach;
  return cluster > 2 ? maxInt((int64_t)(reached + 1e-6), cluster) : processors;
}

int stagedBytes(const Plan *plan, const Schedule *schedule) {
  return schedule->localStages || schedule->box
             ? (int)minInt(geometryLocalBytes(plan, schedule), NO_BOUND)
             : 0;
}

// Each tile has as many blocks as `blocks` allows, and at least one.
static void countKeptTiles(const Workload *work, const Schedule *s, Footprint *f) {
  double tiles = ceil(work->walkedSteps / (double)s->rows), cluster = (double)scheduleCluster(s);
  double turns = (double)work->rowSteps / work->walkedSteps;
  double each = s->blocks ? fmax(floor((double)s->blocks / cluster / tiles), 1) : turns;
  f->steps = tiles * turns;
  f->blocks = tiles * fmin(each, turns) * cluster;
  f->blockBytes *= work->walkedSteps / tiles / (double)minInt(s->rows, work->rowSteps);
}

Footprint footprintOf(const Workload *work, const Schedule *schedule) {
  const Plan *plan = work->plan;
  Schedule s = *schedule;
  s.vector = work->vector;
  Footprint f = {.geometry = geometryOf(plan, &s)};
  int64_t elements = minInt(f.geometry.threadElements, MANY);
  f.registers = estimateRegisters(work, &s, &f.geometry);
  f.resident = chipResidentBlocks(plan->target->chip, (int)(s.threads * s.rows), (int)f.registers,
                                  stagedBytes(plan, &s));
  f.safeResident = f.resident;
  if (s.keep && !plan->part->walker)
    f.safeResident = chipResidentBlocks(plan->target->chip, (int)(s.threads * s.rows),
                                        (int)f.registers + KEEPER_MARGIN, stagedBytes(plan, &s));
  int64_t columns = elements / (plan->isTransposed ? s.vector : 1) / maxInt(s.box, 1) * s.threads *
                    scheduleCluster(&s);
  // With no bound, the steps must follow from the width that stands in for it.
  int64_t steps = sizeRange(&plan->program->sizes, f.geometry.counts[GROUP_COLUMNS]).max;
  f.chunks = steps < NO_BOUND ? ceilDiv(maxInt(steps, 1), f.geometry.chunk)
                              : ceilDiv(work->width, columns);
  f.steps = (double)ceilDiv(work->rowSteps, s.rows);
  double rows = (double)minInt(s.rows, work->rowSteps);
  if (s.box) {
    rows = boxUsedSteps(&f.geometry.box, GROUP_ROWS) / (double)s.box;
    f.steps = fmax(round((double)work->rowSteps / (rows * (double)s.box)), 1);
    double used =
        boxUsedSteps(&f.geometry.box, GROUP_COLUMNS) * (double)(plan->isTransposed ? 1 : s.vector);
    if (!scheduleIsResident(&s))
      f.chunks = maxInt(llround((double)work->width / used), 1);
  }
  f.filled = fmin((double)work->width / ((double)columns * (double)f.chunks), 1);
  f.blockBytes = (double)(elements * s.threads * work->elementBytes) * rows * f.filled;
  f.shares = scheduleIsSplit(&s) ? (double)(s.split ? s.split : f.chunks) : 1;
  f.blocks = f.steps * f.shares * (double)scheduleCluster(&s);
  f.blocks = s.blocks ? fmin(f.blocks, (double)s.blocks) : f.blocks;
  if (planTilesKept(plan))
    countKeptTiles(work, &s, &f);
  return f;
}
