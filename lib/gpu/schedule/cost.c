#include "lib/gpu/schedule/cost.h"

#include "lib/support/integer.h"

#include <math.h>

enum { MANY = 1 << 24, NO_BOUND = 1 << 30, KIB = 1 << 10 };

// Times are in microseconds, and rates in bytes loaded in one, with as many stored.
static const double launchTime = 1.2;
static const double clusterExchangeTime = 0.12;  // Beyond that of a block's.
static const double rateForEachProcessor = 11e3; // When all of them run.
static const double rateOfOneProcessor = 12e3;   // When few do, after a first burst.
static const double burstBytes = 8 * KIB;

static int64_t likelyValue(Sizes *sizes, Size size) {
  Range range = sizeRange(sizes, size);
  if (range.max < NO_BOUND)
    return maxInt(range.max, 1);
  return range.min > KIB ? minInt(range.min, INT64_C(1) << 40) * 2 : MANY;
}

Workload workloadOf(const Plan *plan, int64_t vector) {
  RowProgram *program = plan->program;
  // A batch-invariant schedule is the one for many rows, whatever divides their number.
  bool invariant = plan->target->batchInvariant && plan->part->levelCount;
  Size rowCount = axisSetSize(program, plan->part->domain & ~plan->columns);
  int64_t rows = invariant ? MANY : likelyValue(&program->sizes, rowCount);
  if (!vector)
    vector = invariant && plan->isTransposed ? 8 : plan->vector;
  Workload work = {.plan = plan,
                   .rowSteps = plan->isTransposed ? ceilDiv(rows, vector) : rows,
                   .width = likelyValue(&program->sizes, axisSetSize(program, plan->columns)),
                   .vector = vector,
                   .elementBytes = maxInt(plan->loadedBytes, 1),
                   .passes = planPasses(plan).count,
                   .loopedPasses = (int)maxInt(planPasses(plan->merged).count, 1)};
  work.bytes = (double)rows * (double)work.width * (double)work.elementBytes;
  return work;
}

// The data that a thread holds, and the indices, addresses and temporaries around it.
static int64_t estimateRegisters(const Workload *work, const Schedule *s,
                                 const Geometry *geometry) {
  const Plan *plan = work->plan;
  int64_t elements = minInt(geometry->threadElements, MANY);
  int64_t sums = (int64_t)plan->part->accumulators.count;
  int64_t bytes = work->elementBytes * maxInt(s->stages, 1);
  // Across rows, each element of a vector has row values and partial results of its own.
  int64_t ofRows = plan->part->isPhase && plan->isTransposed
                       ? s->vector * (plan->rowValues + plan->reductionCount)
                       : 0;
  if (!scheduleIsResident(s) || ofRows)
    return ceilDiv(elements * bytes, 4) + 24 + 8 * sums + ofRows;
  if (sums) {
    // Each reduction keeps a widened value of each element. A staged row is read again, not kept,
    // but needs its slots' addresses.
    int64_t held = (s->localStages ? 1 : bytes) + 5 * (int64_t)plan->reductionCount;
    if (plan->isTransposed)
      return ceilDiv(elements * held, 4) + s->unroll * (sums + plan->vectorLoads) +
             s->vector * plan->rowValues + 18;
    held += plan->sharedBytes + 4 * sums;
    return ceilDiv(elements * held, 4) + (geometry->edgeCount ? 32 : 18) + (s->localStages ? 8 : 0);
  }
  if (elements <= FEW_ELEMENTS)
    return ceilDiv(elements * (maxInt(bytes, 4) + plan->sharedBytes), 4) + 16;
  // A long row lends the weights the registers that it has finished with. Across rows, each
  // element of a vector has statistics of its own. Under misaligned rows, weights come in pairs of
  // vectors.
  int64_t weights = (plan->sharedBytes > 2 && elements < 64 ? 8 : 0) +
                    plan->vectorLoads * s->unroll + (geometry->anchor ? 4 * plan->sharedBytes : 0);
  return ceilDiv(elements * bytes, 4) + (plan->hasLongOps ? 44 : 28) + weights +
         (plan->isTransposed ? s->vector * plan->reductionCount : 0);
}

// A cluster must lie within one group of processors, and the groups are uneven. On an H100,
// clusters of 4 or 8 reach 120 of the 132.
int64_t reachableProcessors(const Plan *plan, int64_t cluster) {
  int64_t processors = plan->target->processors;
  return cluster > 2 ? maxInt(processors * 10 / 11, cluster) : processors;
}

int stagedBytes(const Plan *plan, const Schedule *schedule) {
  return schedule->localStages ? (int)minInt(geometryLocalBytes(plan, schedule), NO_BOUND) : 0;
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
  int64_t columns =
      elements / (plan->isTransposed ? s.vector : 1) * s.threads * scheduleCluster(&s);
  // With no bound, the steps must follow from the width that stands in for it.
  int64_t steps = sizeRange(&plan->program->sizes, f.geometry.counts[GROUP_COLUMNS]).max;
  f.chunks = steps < NO_BOUND ? ceilDiv(maxInt(steps, 1), f.geometry.chunk)
                              : ceilDiv(work->width, columns);
  f.filled = fmin((double)work->width / ((double)columns * (double)f.chunks), 1);
  f.blockBytes =
      (double)(elements * s.threads * minInt(s.rows, work->rowSteps) * work->elementBytes) *
      f.filled;
  return f;
}

// How many times `value` must be halved to come down to `limit`.
static double excess(double value, double limit) {
  return value > limit ? log2(value / limit) : 0;
}

typedef struct Candidate {
  const Workload *work;
  const Plan *plan;
  const Schedule *s;
  Footprint f;
  double processors;
  double blocks;    // In the grid.
  double floorTime; // The copy's.
} Candidate;

// Idle threads, and neighbouring threads that cover less than a few cache lines together.
static double shapeCost(const Candidate *c) {
  const Schedule *s = c->s;
  bool across = c->plan->isTransposed;
  int64_t available = across ? c->work->rowSteps : ceilDiv(c->work->width, c->work->vector);
  int64_t wanted = across ? 8 : 32;
  if (!across && !scheduleIsResident(s))
    wanted = 256;
  int64_t threads = s->threads * s->rows;
  // Across rows, tiny blocks cost more to start than they gain by reaching more processors.
  double tiny =
      across ? 0.03 * excess((double)minInt(available * s->threads, 128), (double)threads) : 0;
  return tiny + (across ? 0.04 : 0.1) * fmin(1 / c->f.filled - 1, 100) +
         0.02 * excess((double)minInt(available, wanted), (double)(across ? s->rows : s->threads)) *
             (across ? 3 : 1) +
         0.05 * excess((double)roundUp(threads, c->plan->target->chip->lanes), (double)threads) +
         0.004 * excess((double)threads, 256) + 0.002 * log2((double)c->f.geometry.threadElements);
}

// What is lost where neighbouring threads cover only this many bytes together.
static double segmentCost(double bytes) {
  return 0.45 * fmax(64 / bytes - 1, 0) + 0.04 * excess(128, bytes);
}

// A tile must be long both ways, and its threads meet at a barrier in the middle.
static double crossingCost(const Candidate *c) {
  const Plan *plan = c->plan;
  if (!plan->crossedBytes)
    return 0;
  const Schedule *s = c->s;
  double all = (double)(plan->loadedBytes + plan->storedBytes);
  double across = (double)c->f.geometry.layout.threads[geometryCrossing(plan)];
  double along = (double)((plan->isTransposed ? s->rows : s->threads) * VECTOR_BYTES);
  double share = fmin((double)plan->crossedBytes / all, 1);
  return 2 * share * segmentCost(across * (double)plan->crossedElementBytes) +
         2 * (1 - share) * segmentCost(along);
}

// A thread of a phase fetches its row's values, and leaves its partial results, once for all the
// vectors that it takes.
static double phaseCost(const Candidate *c) {
  const Plan *plan = c->plan;
  if (!plan->part->isPhase || (plan->part->levelCount && !plan->part->sharer))
    return 0;
  double shares =
      c->s->kind == SCHEDULE_SPLIT ? (double)(c->s->split ? c->s->split : c->f.chunks) : 1;
  double vectors = (double)c->s->unroll * fmax((double)c->f.chunks / shares, 1);
  double each = plan->isTransposed ? 0.1 : 0.02;
  double cost = each * (double)(plan->rowValues + plan->reductionCount) / vectors;
  if (!plan->part->sharer)
    return cost;
  // The finish has few blocks, so it reads partial results slowly.
  double partials =
      shares * 4 * plan->reductionCount / (double)(c->work->width * c->work->elementBytes);
  return cost + 6 * partials + 0.4 * excess(shares, 128) / c->floorTime;
}

static double residentBlocks(const Candidate *c) {
  return (double)(c->s->occupancy ? c->s->occupancy : c->f.resident);
}

// `bytes` is what each block has on its way from memory, and `needed` what a processor should have.
static double starvation(const Candidate *c, double bytes, double needed) {
  double together = fmin(residentBlocks(c), fmax(c->blocks / c->processors, 1));
  return 0.15 * excess(fmin(needed, c->work->bytes / c->processors), together * bytes);
}

// Asynchronous copies are slow where a warp spans several rows, above all if it leaves gaps.
static double copyCost(const Candidate *c) {
  if (!c->s->localStages)
    return 0;
  return 0.012 + (c->s->threads < c->plan->target->chip->lanes ? 1.03 - c->f.filled : 0);
}

// Blocks that walk over rows hide the latency of memory by prefetching, and that of their
// reductions behind one another.
static double walkingCost(const Candidate *c) {
  const Schedule *s = c->s;
  double resident = residentBlocks(c);
  double turns =
      (double)ceilDiv(c->work->rowSteps, s->rows) * (double)scheduleCluster(s) / c->blocks;
  double ahead = turns > 1 ? fmax((double)scheduleRowsInFlight(s) - 1, 0.5) : 1;
  double threads = c->work->bytes > 4096 * KIB ? resident * (double)(s->threads * s->rows) : MANY;
  return starvation(c, ahead * c->f.blockBytes, 48 * KIB) + 0.05 * excess(320, threads) +
         0.02 / (resident * resident) + copyCost(c);
}

// While a block waits at a barrier or stores, its loads are not in flight, so the fewer blocks a
// processor holds, the more bytes each must have.
static double flightCost(const Candidate *c) {
  const Schedule *s = c->s;
  double resident = residentBlocks(c);
  double waits = scheduleIsResident(s) ? fmax(c->work->passes - 1, 0.25) : 1;
  double needed = s->cluster > 1 ? (c->plan->sharedBytes ? 96 : 72) * KIB
                                 : fmin(24 * KIB + 60 * KIB * waits / resident, 96 * KIB);
  if (!scheduleIsResident(s) && c->plan->part->levelCount)
    needed = (c->plan->isTransposed ? 56 : 96) * KIB;
  double cost = starvation(c, c->f.blockBytes, needed);
  // The last wave of blocks runs on a chip that is emptying.
  double perProcessor = c->blocks / c->processors;
  if (perProcessor > resident)
    cost += 0.05 * resident / perProcessor;
  return cost + 0.01 * waits * (s->cluster > 1 ? 3 : 1) / (resident * resident);
}

// What adds a fixed time counts only where the whole is short.
static double latencyCost(const Candidate *c) {
  const Schedule *s = c->s;
  double busiest =
      (c->work->bytes / fmin(c->blocks, c->processors) - burstBytes) / rateOfOneProcessor;
  double time = fmax(busiest - (c->floorTime - launchTime), 0);
  double elements = (double)c->f.geometry.threadElements;
  time += 0.05 * excess((double)(s->threads * s->rows), 256);
  if (c->plan->part->walker)
    time += 0.004 * fmax(elements - 8, 0) + 0.01 * (double)(scheduleRowsInFlight(s) - 1) +
            (s->threads >= c->plan->target->chip->lanes ? 0.03 * log2((double)s->rows) : 0);
  else
    time += 0.012 * fmax(elements - FEW_ELEMENTS, 0);
  if (s->cluster > 1)
    time += clusterExchangeTime * fmax(c->work->passes - 1, 1);
  if (s->kind == SCHEDULE_SPLIT && c->plan->part->levelCount && !c->plan->part->sharer)
    time += launchTime * fmax(c->work->loopedPasses - 1, 1);
  return time / c->floorTime;
}

static const double cacheBytes = 20e6;

// Clusters have so few rows under way that the second-level cache may still hold them.
static double rereadCost(const Candidate *c) {
  if (c->s->cluster <= 1)
    return 0.5;
  double underWay = fmin(c->blocks, c->processors * residentBlocks(c)) / c->blocks * c->work->bytes;
  return 0.5 - 0.35 * fmin(cacheBytes / underWay, 1);
}

// Memory that is moved besides the operands, and partial results that cross warps.
static double trafficCost(const Candidate *c) {
  const Schedule *s = c->s;
  const Part *part = c->plan->part;
  double cost =
      s->cluster > 1 ? (part->walker ? 0.04 : 0.004) + 0.003 * log2((double)s->cluster) : 0;
  // Such blocks are too small for what it takes to start a cluster and to exchange across it.
  if (s->cluster > 1 && !c->plan->isTransposed) {
    double share = (double)(c->work->width * c->work->elementBytes) / (double)s->cluster;
    cost += 0.2 * excess(8 * KIB, share) + 0.1 * excess(128, (double)s->threads) +
            0.05 * log2((double)s->rows);
  }
  cost += c->f.geometry.hasBrokenVectors ? 0.4 : 0;
  if (!scheduleIsResident(s))
    cost += rereadCost(c) * (c->work->loopedPasses - 1) + (part->levelCount ? 0.02 : 0) +
            (part->walker ? 1 : 0);
  // Where it gains next to nothing, a split is not worth its workspace.
  if (s->kind == SCHEDULE_SPLIT && part->levelCount)
    cost += 0.015;
  if (s->kind == SCHEDULE_LOOPED && !part->levelCount)
    cost += 0.1;
  if (part->walker) {
    double rowsOfPartials =
        c->blocks / (double)scheduleCluster(s) * (double)part->accumulators.count;
    cost += rowsOfPartials * (double)c->work->width * 8 /
            (rateForEachProcessor * c->processors * c->floorTime);
  }
  if (c->plan->isTransposed && s->kind != SCHEDULE_SPLIT) {
    double warps =
        fmin((double)(s->threads * s->rows) / c->plan->target->chip->lanes, (double)s->threads);
    double each = warps * (double)scheduleCluster(s) * c->plan->reductionCount /
                  (double)(s->unroll * c->f.chunks);
    cost += 0.1 * fmax(each - 1.3, 0) * fmin(c->work->bytes / (8 << 20), 1);
  }
  return cost;
}

static double countBlocks(const Workload *work, const Schedule *s, const Footprint *f) {
  int64_t shares = scheduleCluster(s);
  if (s->kind == SCHEDULE_SPLIT)
    shares = s->split ? s->split : f->chunks;
  double blocks = (double)ceilDiv(work->rowSteps, s->rows) * (double)shares;
  return s->blocks ? fmin(blocks, (double)s->blocks) : blocks;
}

double costOf(const Workload *work, const Schedule *schedule) {
  const Plan *plan = work->plan;
  Schedule s = *schedule;
  s.vector = work->vector;
  Candidate c = {.work = work,
                 .plan = plan,
                 .s = &s,
                 .f = footprintOf(work, &s),
                 .processors = (double)plan->target->processors};
  int64_t localBytes = geometryLocalBytes(plan, &s);
  if (localBytes > plan->target->localBytes)
    return 100.0 * COST_OF_MISFIT + log2((double)localBytes);
  if (!c.f.resident)
    return COST_OF_MISFIT + log2((double)c.f.registers);
  c.blocks = countBlocks(work, &s, &c.f);
  c.floorTime = launchTime + work->bytes / (rateForEachProcessor * c.processors);
  // Code grows with the registers, and so does the time to compile it.
  double elements = (double)c.f.geometry.threadElements;
  double size = plan->part->walker ? 0.06 * excess(elements, 16) + 0.2 * excess(elements, 32)
                                   : 0.03 * excess(elements, QUICK_ELEMENTS);
  double spills = 0.3 * excess(residentBlocks(&c), (double)c.f.resident);
  return shapeCost(&c) + (plan->part->walker ? walkingCost(&c) : flightCost(&c)) + latencyCost(&c) +
         trafficCost(&c) + crossingCost(&c) + phaseCost(&c) + size + spills;
}

// How much more than its own bytes a part moves, whatever its schedule: memory comes in sectors,
// narrow vectors take more instructions, and small operands pass through the first-level cache.
static double wasteOf(const Plan *plan) {
  double bytes = (double)VECTOR_BYTES / (double)maxInt(plan->widestVector, 1), sectors = 1;
  if (plan->run) {
    Range run = sizeRange(&plan->program->sizes, plan->run);
    double length = (double)likelyValue(&plan->program->sizes, plan->run) * bytes;
    bool isAligned = (double)gcdInt(run.divisor, 64) * bytes >= 64;
    sectors = isAligned ? 1 : fmax((length + 32) / length, 64 / length);
  }
  double narrow = fmax(4 / ((double)plan->vector * bytes), 1) +
                  0.1 * excess(VECTOR_BYTES, (double)plan->vector * bytes);
  double own = (double)maxInt(plan->loadedBytes + plan->storedBytes, 1);
  return fmax(fmax(sectors, narrow), ((double)plan->sharedBytes + own) / (4 * own));
}

double costTime(const Plan *plan, const Schedule *schedule) {
  Workload work = workloadOf(plan, schedule->vector);
  double rate = 2 * rateForEachProcessor * (double)plan->target->processors;
  double moved = work.bytes * (1 + (double)plan->storedBytes / (double)work.elementBytes);
  double rereads =
      scheduleIsResident(schedule) || schedule->cluster > 1 ? 0 : work.loopedPasses - 1;
  double cached = 0.6 * fmin(work.bytes, cacheBytes) * (rereads + plan->part->isBackwards);
  double time = (launchTime + moved * wasteOf(plan) / rate) * (1 + costOf(&work, schedule));
  return fmax(time - cached / rate, launchTime);
}

bool costInvitesPhases(const Plan *plan, const Schedule *schedule) {
  Sizes *sizes = &plan->program->sizes;
  Workload work = workloadOf(plan, schedule->vector);
  if (sizeRange(sizes, axisSetSize(plan->program, plan->columns)).max >= NO_BOUND ||
      work.bytes < 1024 * KIB)
    return false;
  return wasteOf(plan) > 1.15 || (plan->part->levelCount && costOf(&work, schedule) > 0.3);
}
