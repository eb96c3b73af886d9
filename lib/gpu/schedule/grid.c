#include "lib/gpu/schedule/grid.h"

#include "lib/gpu/schedule/choose.h"
#include "lib/support/integer.h"

#include <inttypes.h>

enum {
  PROCESSOR_THREADS = 512, // Each then has 128 registers, most of which can hold chunks.
  SPARE_REGISTERS = 16,    // Beyond a loop's: for widening a held chunk, and for the results.
  FEWEST_REGISTERS = 24,
  EXECUTION_UNITS = 4, // In an AMD compute unit.
};

// The blocks that the most rows need, for each share of a row.
static int64_t mostSteps(const Plan *plan, const Schedule *s) {
  int64_t rows = sizeRange(&plan->program->sizes, geometryOf(plan, s).counts[GROUP_ROWS]).max;
  return ceilDiv(maxInt(minInt(rows, INT32_MAX), 1), s->rows);
}

static int64_t blocksOnProcessor(const Plan *plan, const Schedule *s, int64_t registers) {
  int64_t localBytes = minInt(geometryLocalBytes(plan, s), INT32_MAX / 2);
  return chipResidentBlocks(plan->target->chip, (int)(s->threads * s->rows), (int)registers,
                            (int)localBytes);
}

const char *gridProblem(const Plan *plan, const Schedule *s) {
  INVARIANT(s->kind == SCHEDULE_GRID);
  Arena *arena = plan->program->arena;
  if (!plan->target->mayCooperate)
    return "outlined code is launched by its host, so it cannot have a grid barrier";
  if (!plan->part->levelCount || plan->part->sharer)
    return "kind=grid needs a kernel that finishes a reduction along its rows";
  if (!s->split || !s->occupancy)
    return "kind=grid needs a split count and an occupancy";
  int64_t steps = mostSteps(plan, s);
  int64_t resident =
      plan->target->processors * minInt(s->occupancy, blocksOnProcessor(plan, s, FEWEST_REGISTERS));
  if (sizeRange(&plan->program->sizes, plan->groups[GROUP_ROWS].size).max == UNBOUNDED)
    return "the number of rows has no known bound, so their blocks cannot all be resident";
  if (steps * s->split <= resident)
    return NULL;
  return arenaFormat(arena,
                     "it has up to %" PRId64 " blocks, and only %" PRId64 " are sure to be "
                     "resident together",
                     steps * s->split, resident);
}

// What each thread may have while `occupancy` blocks stay resident.
static int64_t registersAt(const Plan *plan, const Schedule *s) {
  const Chip *chip = plan->target->chip;
  int64_t registers = chip->maxRegistersPerThread;
  while (registers > FEWEST_REGISTERS &&
         chipResidentBlocks(chip, (int)(s->threads * s->rows), (int)registers, 0) < s->occupancy)
    registers--;
  return registers;
}

// The first pass loads the held chunks after its loop, and the last is done with them before its
// own. Only a pass between those has them and a loop's chunk at once.
static int64_t chooseHeld(const Workload *work, Schedule s, const Footprint *f) {
  int64_t chunk = ceilDiv(f->geometry.threadElements * work->elementBytes, 4);
  int64_t others = f->registers + SPARE_REGISTERS - (work->loopedPasses > 2 ? 0 : chunk);
  if (work->loopedPasses < 2 || work->loopedPasses > FEW_PASSES)
    return 0;
  s.held = minInt(maxInt(registersAt(work->plan, &s) - others, 0) / maxInt(chunk, 1),
                  ceilDiv(f->chunks, s.split));
  while (s.held && geometryProblem(work->plan, &s))
    s.held--;
  return s.held;
}

void gridComplete(const Workload *work, Schedule *s) {
  const Plan *plan = work->plan;
  const Chip *chip = plan->target->chip;
  int64_t processors = plan->target->processors, threads = s->threads * s->rows;
  int64_t steps = mostSteps(plan, s);
  Footprint f = footprintOf(work, s);
  int64_t most = maxInt(blocksOnProcessor(plan, s, FEWEST_REGISTERS), 1);
  int64_t wanted = pinnedOr(s->occupancy, minInt(PROCESSOR_THREADS / threads, most));
  // Across rows, each thread combines a few shares of a whole vector of them.
  int64_t combined = 8 * f.geometry.shape.extents[TILE_THREADS];
  int64_t shares = minInt(minInt(processors * maxInt(wanted, 1) / steps, f.chunks), combined);
  s->split = pinnedOr(s->split, maxInt(shares, 1));
  s->occupancy = pinnedOr(s->occupancy, minInt(ceilDiv(steps * s->split, processors), most));
  if (chipHas(chip, ChipWaveLimit) && s->occupancy > 1)
    s->wavesPerEu = pinnedOr(
        s->wavesPerEu, ceilDiv(s->occupancy * ceilDiv(threads, chip->lanes), EXECUTION_UNITS));
  s->held = pinnedOr(s->held, chooseHeld(work, *s, &f));
}
