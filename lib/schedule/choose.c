// Tries every kind, thread count and cluster size that the pins allow, derives the other fields,
// and keeps the candidate with the least cost. A cost is roughly the fraction of time lost against
// a copy; the terms follow sweeps on an H100, and scale with the chip's table.
#include "lib/schedule/choose.h"

#include "lib/base/integer.h"

#include <inttypes.h>
#include <math.h>

enum {
  MANY = 1 << 24,          // Stands in for a count with no useful bound.
  SMALL_BLOCK = 128,       // Narrow rows share a block of at least this many threads.
  OVERHEAD_REGISTERS = 24, // Indices, addresses and temporaries.
  BYTES_IN_FLIGHT = 64,    // A thread's loads, where there is work for every thread.
};

static const double doesNotFit = 1e9;

typedef struct Chooser {
  const Plan *plan;
  const Chip *chip;
  Schedule pins;
  int64_t rows;       // All rows, kept ones included.
  int64_t width;      // Elements a row.
  int passes;         // Over a resident row.
  int loopedPasses;   // Over one that is read again each time.
  int64_t fullVector; // The vector that costs are reckoned with.
} Chooser;

static int64_t likelyValue(Sizes *sizes, Size size) {
  Range range = sizeRange(sizes, size);
  return maxInt(range.max < (1 << 30) ? range.max : maxInt(range.min, MANY), 1);
}

static int64_t pinnedOr(int64_t pin, int64_t otherwise) {
  return pin ? pin : otherwise;
}

static double distance(double a, double b) {
  return fabs(log2(a / b));
}

static double excess(double value, double limit) {
  return value > limit ? log2(value / limit) : 0;
}

// The steps of the row index that there are to share among blocks.
static int64_t rowSteps(const Chooser *c) {
  return c->plan->isTransposed ? ceilDiv(c->rows, c->fullVector) : c->rows;
}

static int64_t chooseRows(const Chooser *c, int64_t threads) {
  const Plan *plan = c->plan;
  int64_t lanes = c->chip->lanes;
  if (!plan->groups[GROUP_ROWS].axes || !isPowerOfTwo(threads))
    return 1;
  int64_t block = plan->part->walker || plan->isTransposed || threads < lanes ? 256 : SMALL_BLOCK;
  int64_t rows = maxInt(block / threads, plan->isTransposed ? lanes : 1);
  rows = maxInt(minInt(rows, c->chip->maxThreadsPerBlock / threads), 1);
  // With few rows, smaller blocks reach more processors. Along memory, keep whole cache lines.
  int64_t least = maxInt(lanes / threads, 1);
  if (plan->isTransposed)
    least = maxInt(least, minInt(8, ceilPowerOfTwo(rowSteps(c))));
  while (rows > least && rowSteps(c) < rows * plan->target->processors)
    rows /= 2;
  return rows;
}

// The registers that hold a thread's share of the data.
static int64_t dataRegisters(const Chooser *c, const Schedule *s, int64_t elements) {
  const Plan *plan = c->plan;
  int64_t bytes = maxInt(plan->loadedBytes, 1) * maxInt(s->stages, 1);
  if (plan->part->walker && scheduleIsResident(s))
    bytes += plan->sharedBytes + 4 * (int64_t)plan->part->accumulators.count;
  return ceilDiv(elements * bytes, 4);
}

// How many bytes a thread should load at once: fewer where that is what it takes to fill the chip.
static double wantedBytes(const Chooser *c) {
  double total = (double)c->rows * (double)c->width * (double)maxInt(c->plan->loadedBytes, 1);
  double each = total / (double)(c->plan->target->processors * c->chip->maxThreadsPerProcessor / 2);
  double least = (double)(c->fullVector * maxInt(c->plan->loadedBytes, 1));
  return fmax(least, fmin(each, BYTES_IN_FLIGHT));
}

static int64_t chooseUnroll(const Chooser *c, const Schedule *s) {
  Schedule single = *s;
  single.unroll = 1;
  single.vector = c->fullVector;
  Geometry geometry = geometryOf(c->plan, &single);
  int64_t steps = likelyValue(&c->plan->program->sizes, geometry.counts[GROUP_COLUMNS]);
  int64_t whole = ceilDiv(steps, geometry.chunk);
  if (scheduleIsResident(s))
    return minInt(whole, MAX_THREAD_ELEMENTS + 1);
  double each = (double)geometry.threadElements * (double)maxInt(c->plan->loadedBytes, 1);
  return maxInt(minInt(minInt(whole, 8), llround(wantedBytes(c) / each)), 1);
}

static int64_t threadRegisters(const Chooser *c, const Schedule *s, const Geometry *geometry) {
  int64_t overhead = OVERHEAD_REGISTERS + (c->plan->part->walker ? 12 : 0);
  return dataRegisters(c, s, minInt(geometry->threadElements, MANY)) + overhead;
}

static int64_t residentBlocks(const Chooser *c, const Schedule *s, const Geometry *geometry) {
  int64_t registers = minInt(threadRegisters(c, s, geometry), c->chip->maxRegistersPerThread);
  return chipResidentBlocks(c->chip, (int)(s->threads * s->rows), (int)registers, 0);
}

static int64_t chunkCount(const Chooser *c, const Geometry *geometry) {
  return ceilDiv(likelyValue(&c->plan->program->sizes, geometry->counts[GROUP_COLUMNS]),
                 geometry->chunk);
}

// Enough shares to fill the chip a few times over, so that the last blocks end together.
static int64_t chooseSplit(const Chooser *c, const Schedule *s, const Geometry *geometry) {
  int64_t wanted = 4 * c->plan->target->processors * maxInt(residentBlocks(c, s, geometry), 1);
  int64_t chunks = chunkCount(c, geometry);
  int64_t split = minInt(chunks, ceilDiv(wanted, ceilDiv(rowSteps(c), s->rows)));
  return maxInt(ceilDiv(chunks, ceilDiv(chunks, minInt(split, 1024))), 2);
}

static Schedule complete(const Chooser *c, ScheduleKind kind, int64_t threads, int64_t cluster) {
  const Plan *plan = c->plan;
  Schedule s = c->pins;
  s.kind = kind;
  s.threads = threads;
  s.cluster = cluster > 1 ? cluster : s.cluster;
  s.rows = pinnedOr(s.rows, chooseRows(c, threads));
  s.vector = pinnedOr(s.vector, plan->vector);
  if (plan->part->walker)
    s.stages = pinnedOr(s.stages, scheduleIsResident(&s) ? 2 : 1);
  s.unroll = pinnedOr(s.unroll, chooseUnroll(c, &s));
  Geometry geometry = geometryOf(plan, &s);
  if (kind == SCHEDULE_SPLIT && plan->part->levelCount)
    s.split = pinnedOr(s.split, chooseSplit(c, &s, &geometry));
  if (plan->part->walker) {
    int64_t resident = maxInt(residentBlocks(c, &s, &geometry), 1);
    s.occupancy = pinnedOr(s.occupancy, resident);
    s.blocks = pinnedOr(s.blocks, plan->target->processors * s.occupancy);
  }
  return s;
}

// Threads that hold nothing, and accesses that cover less than a few cache lines together.
static double shapeCost(const Chooser *c, const Schedule *s, const Geometry *geometry) {
  double held = (double)(geometry->threadElements / (c->plan->isTransposed ? s->vector : 1) *
                         s->threads * scheduleCluster(s));
  double covered = held * (double)chunkCount(c, geometry);
  double cost = 0.3 * fmin(fmax(covered / (double)c->width - 1, 0), 100);
  int64_t neighbours = c->plan->isTransposed ? s->rows : s->threads;
  int64_t available = c->plan->isTransposed ? rowSteps(c) : ceilDiv(c->width, s->vector);
  cost += 0.04 * excess((double)minInt(available, 16), (double)neighbours);
  return cost + 0.05 * excess(c->chip->lanes, (double)(s->threads * s->rows));
}

// Too few blocks to reach every processor, where there is work for them.
static double idleCost(const Chooser *c, const Schedule *s, const Geometry *geometry) {
  double shares = (double)(s->kind == SCHEDULE_SPLIT ? pinnedOr(s->split, chunkCount(c, geometry))
                                                     : scheduleCluster(s));
  double blocks = (double)ceilDiv(rowSteps(c), s->rows) * shares;
  double rowBytes = (double)c->width * (double)maxInt(c->plan->loadedBytes, 1);
  double blockBytes = rowBytes * (double)c->rows / blocks;
  // One processor moves about 64 KiB in the time that a launch takes anyway.
  double busy = fmin(blocks / (double)c->plan->target->processors, 1);
  double cost = (1 - busy) * blockBytes / (1 << 17);
  // A block that walks a row must have company, or enough threads, to hide its latency.
  double threads = blocks * (double)(s->threads * s->rows) / (double)c->plan->target->processors;
  if (!scheduleIsResident(s) && (double)chunkCount(c, geometry) > shares)
    cost += 0.15 * excess(c->chip->maxThreadsPerProcessor, threads);
  return cost;
}

static double kindCost(const Chooser *c, const Schedule *s) {
  bool reduces = c->plan->part->levelCount > 0;
  double rereads = 0.5 * (c->loopedPasses - 1);
  double bytes = (double)c->rows * (double)c->width * (double)maxInt(c->plan->loadedBytes, 1);
  switch (s->kind) {
  case SCHEDULE_CLUSTER:
    return (c->passes > 1 ? 0.04 : 0.2) + 0.01 * log2((double)s->cluster) * c->passes;
  case SCHEDULE_LOOPED:
    return (reduces ? 0.03 : 0.1) + rereads + (c->plan->part->walker ? 1 : 0);
  case SCHEDULE_SPLIT:
    // Each further kernel costs about the time to move 4 MiB.
    return reduces ? 0.04 + rereads + c->loopedPasses * fmin((1 << 22) / bytes, 0.7) : 0.005;
  default:
    return 0;
  }
}

static double registerCost(const Chooser *c, const Schedule *s, const Geometry *geometry) {
  int64_t registers = threadRegisters(c, s, geometry);
  int64_t resident = residentBlocks(c, s, geometry);
  if (!resident || registers > c->chip->maxRegistersPerThread)
    return 10 + log2((double)registers);
  double bytes = (double)(geometry->threadElements * maxInt(c->plan->loadedBytes, 1));
  double cost = 0.02 * distance(bytes, wantedBytes(c)) + 0.05 * excess((double)registers, 96);
  // A block that is alone on its processor leaves memory idle at each barrier.
  if (resident == 1 && !c->plan->part->walker)
    cost += 0.04 * c->passes;
  return cost + 0.008 * excess((double)(s->threads * s->rows), 256);
}

static double costOf(const Chooser *c, const Schedule *s) {
  if (geometryProblem(c->plan, s))
    return doesNotFit + 1 / (double)(s->threads * scheduleCluster(s));
  Schedule nominal = *s;
  nominal.vector = c->fullVector;
  Geometry geometry = geometryOf(c->plan, &nominal);
  int64_t localBytes = geometryLocalBytes(c->plan, &nominal);
  double cost = localBytes > c->plan->target->localBytes ? 100 + log2((double)localBytes) : 0;
  return cost + shapeCost(c, &nominal, &geometry) + idleCost(c, &nominal, &geometry) +
         kindCost(c, &nominal) + registerCost(c, &nominal, &geometry);
}

static bool kindIsAllowed(const Chooser *c, ScheduleKind kind) {
  const Schedule *pins = &c->pins;
  if (pins->kind)
    return kind == pins->kind;
  if (pins->cluster > 1 || pins->split > 1)
    return kind == (pins->cluster > 1 ? SCHEDULE_CLUSTER : SCHEDULE_SPLIT);
  return (kind != SCHEDULE_CLUSTER || (c->chip->maxClusterSize > 1 && !pins->cluster)) &&
         (kind != SCHEDULE_SPLIT || (!c->plan->part->walker && !pins->split));
}

typedef struct Best {
  Schedule schedule;
  double cost;
} Best;

static void tryThreadCounts(const Chooser *c, ScheduleKind kind, int64_t cluster, Best *best) {
  int64_t lanes = c->chip->lanes;
  int64_t most = pinnedOr(c->pins.threads, c->chip->maxThreadsPerBlock / pinnedOr(c->pins.rows, 1));
  // Only a resident row needs its thread count fitted to its width.
  bool fitted = (kind == SCHEDULE_RESIDENT || kind == SCHEDULE_CLUSTER) && !c->plan->isTransposed;
  for (int64_t threads = pinnedOr(c->pins.threads, 1); threads <= most;
       threads += fitted ? minInt(threads, lanes) : threads) {
    Schedule schedule = complete(c, kind, threads, cluster);
    double cost = costOf(c, &schedule);
    if (cost < best->cost)
      *best = (Best){schedule, cost};
  }
}

static const char *explain(const Chooser *c, const Schedule *s) {
  static const char *const reasons[] = {
      [SCHEDULE_RESIDENT] = "a row fits in one block's registers, so it is read once",
      [SCHEDULE_CLUSTER] = "a row is spread over the registers of a cluster, so it is read once",
      [SCHEDULE_LOOPED] = "a block walks along each row, since holding one would cost more",
      [SCHEDULE_SPLIT] = "blocks share each row, since rows alone would leave processors idle",
  };
  RowProgram *program = c->plan->program;
  const char *reason = c->pins.kind ? "the kind was pinned" : reasons[s->kind];
  if (!c->pins.kind && !c->plan->part->levelCount)
    reason = "there is no reduction, so blocks take even shares";
  Sizes *sizes = &program->sizes;
  const char *rows =
      sizeText(sizes, axisSetSize(program, c->plan->part->domain & ~c->plan->columns));
  int passes = scheduleIsResident(s) ? c->passes : c->loopedPasses;
  return arenaFormat(program->arena, "%s rows of %s%s in %d pass%s: %s", rows,
                     sizeText(sizes, axisSetSize(program, c->plan->columns)),
                     c->plan->isTransposed ? ", with vectors across rows," : "", passes,
                     passes == 1 ? "" : "es", reason);
}

const char *scheduleChoose(const Plan *plan, Schedule *schedule) {
  RowProgram *program = plan->program;
  // A batch-invariant schedule is the one for many rows, whatever divides their number.
  bool invariant = plan->target->batchInvariant && plan->part->levelCount;
  Size rows = axisSetSize(program, plan->part->domain & ~plan->columns);
  Chooser c = {.plan = plan,
               .chip = plan->target->chip,
               .pins = *schedule,
               .rows = invariant ? MANY : likelyValue(&program->sizes, rows),
               .width = likelyValue(&program->sizes, axisSetSize(program, plan->columns)),
               .passes = planPasses(plan, false).count,
               .loopedPasses = (int)maxInt(planPasses(plan, true).count, 1),
               .fullVector =
                   pinnedOr(schedule->vector, invariant && plan->isTransposed ? 8 : plan->vector)};
  Best best = {.cost = INFINITY};
  for (ScheduleKind kind = SCHEDULE_RESIDENT; kind <= SCHEDULE_SPLIT; kind++) {
    bool clustered = kind == SCHEDULE_CLUSTER;
    int64_t most =
        clustered ? pinnedOr(c.pins.cluster, maxInt(c.chip->maxPortableClusterSize, 2)) : 1;
    for (int64_t cluster = clustered ? pinnedOr(c.pins.cluster, 2) : 1;
         cluster <= most && kindIsAllowed(&c, kind); cluster *= 2)
      tryThreadCounts(&c, kind, cluster, &best);
  }
  *schedule = best.schedule;
  return explain(&c, schedule);
}
