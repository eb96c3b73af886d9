// A warp's instruction loop, and the way its lanes part and rejoin.
#include "lib/check/sim/machine.h"

#include <stdarg.h>

bool clusterFault(Cluster *cluster, const Block *block, unsigned thread, uint32_t site,
                  const char *what) {
  const Program *program = cluster->launch->program;
  cluster->fault =
      normStatusCreate(NORM_DEVICE_ERROR, "%s: %s (kernel @%s, block (%u, %u, %u), thread %u)",
                       siteAt(program->sites, site).location, what, program->name, block->id[0],
                       block->id[1], block->id[2], thread);
  return false;
}

bool warpFault(const Warp *warp, uint64_t lane, const char *format, ...) {
  Text what = {0};
  va_list arguments;
  va_start(arguments, format);
  textAppendList(&what, format, arguments);
  va_end(arguments);
  clusterFault(warp->cluster, warp->block, warp->firstThread + (unsigned)lane,
               warp->instruction->site, textString(&what));
  textDestroy(&what);
  return false;
}

uint64_t warpTest(const Warp *warp, size_t operand) {
  const uint64_t *values = warpOperand(warp, operand);
  uint64_t mask = 0;
  for (size_t lane = 0; lane < warp->launch->lanes; lane++)
    mask |= (uint64_t)(values[lane] != 0) << lane;
  return mask & warp->active;
}

// Control flow

static void park(Warp *warp, size_t position, uint64_t lanes) {
  if (!lanes)
    return;
  unsigned at = warp->parkedCount;
  while (at > 0 && warp->parked[at - 1].position < position)
    at--;
  if (at > 0 && warp->parked[at - 1].position == position) {
    warp->parked[at - 1].lanes |= lanes;
    return;
  }
  for (unsigned i = warp->parkedCount++; i > at; i--)
    warp->parked[i] = warp->parked[i - 1];
  warp->parked[at] = (LaneGroup){position, lanes};
}

// Goes on with the lanes that are furthest behind.
static void resume(Warp *warp) {
  if (!warp->parkedCount) {
    warp->state = WARP_DONE;
    return;
  }
  LaneGroup group = warp->parked[--warp->parkedCount];
  warp->position = group.position;
  warp->active = group.lanes;
}

static void jump(Warp *warp, uint64_t lanes) {
  park(warp, warp->instruction->detail, lanes);
  park(warp, warp->position, warp->active & ~lanes);
  resume(warp);
}

// Instructions that involve one lane each

static void runLanewise(const Warp *warp) {
  const Instruction *instruction = warp->instruction;
  const uint64_t *a = warpOperand(warp, 0), *b = warpOperand(warp, 1), *c = warpOperand(warp, 2);
  uint64_t *result = warpResult(warp, 0), spare[MAX_LANES];
  uint64_t *out = warp->active == warp->present ? result : spare;
  for (size_t i = 0; i < warp->launch->lanes; i += LANE_GROUP)
    instruction->function(out + i, a + i, b + i, c + i, instruction->detail);
  if (out != result) {
    FOR_EACH_LANE (lane, warp->active)
      result[lane] = spare[lane];
  }
}

static uint64_t idOf(const Warp *warp, SimId id, uint64_t lane) {
  const Launch *launch = warp->launch;
  switch (id) {
  case ID_THREAD:
    return warp->firstThread + lane;
  case ID_THREADS:
    return launch->threads;
  case ID_LANE:
    return lane;
  case ID_LANES:
    return launch->lanes;
  case ID_ACTIVE_LANES:
    return warp->active;
  case ID_BLOCK_X:
  case ID_BLOCK_Y:
  case ID_BLOCK_Z:
    return warp->block->id[id - ID_BLOCK_X];
  case ID_GRID_X:
  case ID_GRID_Y:
  case ID_GRID_Z:
    return launch->grid[id - ID_GRID_X];
  case ID_CLUSTER_RANK:
    return warp->block->rank;
  case ID_CLUSTER_SIZE:
    return launch->clusterSize;
  case ID_CLUSTER:
    return warp->block->id[0] / launch->clusterSize;
  case ID_CLUSTERS:
    return launch->grid[0] / launch->clusterSize;
  case ID_IMPLICIT_ARGUMENTS:
    return launch->implicitArguments;
  }
  return SIM_GARBAGE;
}

static bool checkAssumption(const Warp *warp) {
  uint64_t wrong = warp->active & ~warpTest(warp, 0);
  if (!wrong)
    return true;
  const char *message = siteAt(warp->launch->program->sites, warp->instruction->site).message;
  return warpFault(warp, firstLane(wrong), "false assumption%s%s", *message ? ": " : "", message);
}

static bool checkDivisor(const Warp *warp) {
  uint64_t zeros = warp->active & ~warpTest(warp, 0);
  return !zeros || warpFault(warp, firstLane(zeros), "integer division by zero");
}

static bool step(Warp *warp) {
  switch (warp->instruction->opcode) {
  case SIM_LANEWISE:
    runLanewise(warp);
    return true;
  case SIM_ID:
    FOR_EACH_LANE (lane, warp->active)
      warpResult(warp, 0)[lane] = idOf(warp, (SimId)warp->instruction->detail, lane);
    return true;
  case SIM_JUMP:
    jump(warp, warp->active);
    return true;
  case SIM_JUMP_UNLESS:
    jump(warp, warp->active & ~warpTest(warp, 0));
    return true;
  case SIM_RETURN:
    resume(warp);
    return true;
  case SIM_TRAP:
    return warpFault(warp, firstLane(warp->active), "a trap, or code that is marked unreachable");
  case SIM_ASSUME:
    return checkAssumption(warp);
  case SIM_CHECK_DIVISOR:
    return checkDivisor(warp);
  case SIM_LOAD:
  case SIM_STORE:
  case SIM_ATOMIC:
    return warpAccess(warp);
  case SIM_PRINT:
    return warpPrint(warp);
  case SIM_ASYNC_COPY:
    return warpStartCopies(warp);
  case SIM_ASYNC_COMMIT:
    FOR_EACH_LANE (lane, warp->active)
      warp->commits[lane]++;
    return true;
  case SIM_ASYNC_WAIT:
    warpFinishCopies(warp);
    return true;
  case SIM_GRID_WAIT:
    warp->pastGridWait |= warp->active;
    return true;
  case SIM_FENCE:
  case SIM_BARRIER:
  case SIM_WARP_BARRIER:
  case SIM_CLUSTER_ARRIVE:
  case SIM_CLUSTER_WAIT:
    return warpSynchronize(warp);
  case SIM_COUNTERS:
    return warpUseCounters(warp);
  default:
    return warpExchange(warp);
  }
}

bool warpRun(Warp *warp) {
  const Instruction *code = warp->launch->program->code.items;
  while (warp->state == WARP_READY) {
    warp->instruction = &code[warp->position++];
    if (!step(warp))
      return false;
  }
  return true;
}
