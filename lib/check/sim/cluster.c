// Runs one cluster: its warps take turns, and barriers hold and release them.
#include "lib/check/sim/machine.h"

#include <stdlib.h>
#include <string.h>

// The blocks of a cluster have their warps in one array.
static Warp *warpsEnd(const Cluster *cluster) {
  return cluster->blocks->warps + warpsInCluster(cluster->launch);
}

#define FOR_EACH_WARP(warp, cluster)                                                               \
  for (Warp * (warp) = (cluster)->blocks->warps; (warp) < warpsEnd(cluster); (warp)++)

static void allocateWarps(Cluster *cluster, Block *block, Arena *arena) {
  const Launch *launch = cluster->launch;
  for (unsigned i = 0; i < launch->warpsPerBlock; i++) {
    Warp *warp = &block->warps[i];
    warp->cluster = cluster;
    warp->block = block;
    warp->launch = launch;
    warp->firstThread = i * (unsigned)launch->lanes;
    warp->present = lowBits(launch->lanes) & lowBits(launch->threads - warp->firstThread);
    warp->registers =
        ARENA_NEW(arena, uint64_t, launch->program->registerCount * launch->lanes + 1);
    warp->privateMemory = arenaAllocate(arena, launch->lanes, launch->program->privateBytes + 1);
    if (launch->program->hasAtomics)
      warp->order = ARENA_NEW(arena, LaneOrder, launch->lanes);
  }
}

Cluster *clusterCreate(const Launch *launch, Worker *worker) {
  Arena *arena = &worker->arena;
  Cluster *cluster = ARENA_NEW(arena, Cluster, 1);
  Block *blocks = ARENA_NEW(arena, Block, launch->clusterSize);
  Warp *warps = ARENA_NEW(arena, Warp, warpsInCluster(launch));
  *cluster = (Cluster){.launch = launch, .worker = worker, .blocks = blocks};
  for (unsigned rank = 0; rank < launch->clusterSize; rank++) {
    Block *block = &blocks[rank];
    block->rank = rank;
    block->warps = warps + (size_t)rank * launch->warpsPerBlock;
    block->local = ARENA_NEW(arena, uint8_t, launch->localBytes + 1);
    block->cells = ARENA_NEW(arena, LocalCell, launch->localBytes + 1);
    allocateWarps(cluster, block, arena);
    countersAllocate(block, launch, arena);
  }
  return cluster;
}

void clusterRelease(Cluster *cluster) {
  FOR_EACH_WARP (warp, cluster)
    free(warp->copies.items);
}

static void startWarp(Warp *warp) {
  warp->state = WARP_READY;
  warp->position = 0;
  warp->active = warp->present;
  warp->parkedCount = 0;
  warp->pastGridWait = 0;
  warp->fencedAt = warp->arrivals = warp->waits = 0;
  warp->copies.count = 0;
  memset(warp->syncedAt, 0, sizeof warp->syncedAt);
  memset(warp->metAt, 0, sizeof warp->metAt);
  warp->known = NULL;
  warp->poll = (Poll){0};
  if (warp->order)
    memset(warp->order, 0, warp->launch->lanes * sizeof(LaneOrder));
  memset(warp->commits, 0, sizeof warp->commits);
  memset(warp->privateMemory, 0xff, warp->launch->lanes * warp->launch->program->privateBytes);
}

void clusterStart(Cluster *cluster, uint64_t number) {
  const Launch *launch = cluster->launch;
  uint64_t perRow = launch->grid[0] / launch->clusterSize, row = number / perRow;
  *cluster = (Cluster){launch, cluster->worker, cluster->blocks, number, .now = 1};
  for (Block *block = cluster->blocks; block < cluster->blocks + launch->clusterSize; block++) {
    block->id[0] = (uint32_t)(number % perRow) * launch->clusterSize + block->rank;
    block->id[1] = (uint32_t)(row % launch->grid[1]);
    block->id[2] = (uint32_t)(row / launch->grid[1]);
    block->barrierAt = block->waitsNeeded = 0;
    countersReset(block, launch);
    memset(block->cells, 0, launch->localBytes * sizeof(LocalCell));
  }
  FOR_EACH_WARP (warp, cluster)
    startWarp(warp);
}

// Barriers

bool warpCheckWhole(const Warp *warp, const char *what) {
  uint64_t missing = warp->present & ~warp->active;
  return !missing || warpFault(warp, firstLane(missing), "a thread never reaches this %s", what);
}

static bool synchronizeLanes(Warp *warp) {
  if (warp->instruction->operandCount && !warpCheckMask(warp, 0, "warp barrier"))
    return false;
  FOR_EACH_LANE (lane, warp->active)
    warp->syncedAt[lane] = warp->cluster->now;
  if (warp->order)
    orderingShareInWarp(warp);
  return true;
}

static bool arrive(Warp *warp) {
  if (warp->arrivals != warp->waits)
    return warpFault(warp, 0, "a second cluster arrive with no wait since the first");
  if (warp->instruction->detail)
    warp->fencedAt = warp->cluster->now;
  warp->arrivalTimes[++warp->arrivals % ARRIVAL_HISTORY] =
      (Arrival){.reads = warp->cluster->now, .writes = warp->fencedAt};
  if (warp->order)
    orderingArrive(warp);
  return true;
}

bool warpAdvanceClock(Warp *warp) {
  return ++warp->cluster->now <= INT32_MAX ||
         warpFault(warp, firstLane(warp->active), "more than 2^31 barriers in one cluster");
}

bool warpSynchronize(Warp *warp) {
  if (!warpAdvanceClock(warp))
    return false;
  switch (warp->instruction->opcode) {
  case SIM_WARP_BARRIER:
    return synchronizeLanes(warp);
  case SIM_BARRIER:
    warp->state = WARP_AT_BARRIER;
    return warpCheckWhole(warp, "barrier");
  case SIM_CLUSTER_ARRIVE:
    return warpCheckWhole(warp, "cluster arrive") && arrive(warp);
  case SIM_CLUSTER_WAIT:
    warp->state = WARP_AT_CLUSTER_WAIT;
    return warpCheckWhole(warp, "cluster wait") &&
           (warp->arrivals != warp->waits || warpFault(warp, 0, "a cluster wait with no arrive"));
  default:
    if (warp->instruction->releases && warp->instruction->scope > SCOPE_BLOCK)
      warp->fencedAt = warp->cluster->now;
    orderingFence(warp);
    return true;
  }
}

// A warp that `waiter` waits for, or NULL if it can go on.
static const Warp *findLaggard(const Warp *waiter) {
  if (waiter->state == WARP_AT_CLUSTER_WAIT) {
    FOR_EACH_WARP (warp, waiter->cluster)
      if (warp->arrivals < waiter->arrivals)
        return warp;
    return NULL;
  }
  for (unsigned i = waiter->launch->warpsPerBlock; i--;) {
    const Warp *warp = &waiter->block->warps[i];
    if (warp->state != WARP_AT_BARRIER || warp->instruction != waiter->instruction)
      return warp;
  }
  return NULL;
}

static void release(Warp *waiter) {
  if (waiter->state == WARP_AT_CLUSTER_WAIT) {
    waiter->waits++;
    countersPassBarrier(waiter);
    if (waiter->order)
      orderingWait(waiter);
    waiter->state = WARP_READY;
    return;
  }
  waiter->block->barrierAt = ++waiter->cluster->now;
  if (waiter->order)
    orderingShareInBlock(waiter->block);
  for (unsigned i = 0; i < waiter->launch->warpsPerBlock; i++)
    waiter->block->warps[i].state = WARP_READY;
}

static bool reportDeadlock(const Warp *waiter, const Warp *laggard) {
  Text what = {0};
  textAppend(&what, "a thread never reaches %s: it %s at %s",
             waiter->state == WARP_AT_BARRIER ? "this barrier" : "the arrive for this cluster wait",
             laggard->state == WARP_DONE ? "has exited" : "waits",
             siteAt(waiter->launch->program->sites, laggard->instruction->site).location);
  clusterFault(waiter->cluster, laggard->block, laggard->firstThread, waiter->instruction->site,
               textString(&what));
  textDestroy(&what);
  return false;
}

// A block's memory is gone once its last warp has exited.
static bool checkExit(Cluster *cluster, const Block *block) {
  for (unsigned i = 0; i < cluster->launch->warpsPerBlock; i++)
    if (block->warps[i].waits >= block->waitsNeeded)
      return true;
  Text what = {0};
  textAppend(&what,
             "access to the local memory of cluster rank %u, which may have exited: no cluster "
             "arrive and wait come after it",
             block->rank);
  clusterFault(cluster, &cluster->blocks[block->lastVisit.rank], block->lastVisit.thread,
               block->lastVisit.site, textString(&what));
  textDestroy(&what);
  return false;
}

bool clusterFinish(Cluster *cluster) {
  FOR_EACH_WARP (warp, cluster)
    if (warp->state == WARP_POLLING)
      return warpReportPolling(warp);
  FOR_EACH_WARP (warp, cluster)
    if (warp->state == WARP_AT_COUNTER)
      return countersReportWait(warp);
  FOR_EACH_WARP (warp, cluster)
    if (warp->state != WARP_DONE)
      return reportDeadlock(warp, findLaggard(warp));
  for (unsigned rank = 0; rank < cluster->launch->clusterSize; rank++)
    if (!checkExit(cluster, &cluster->blocks[rank]) ||
        !countersCheckExit(cluster, &cluster->blocks[rank]))
      return false;
  return true;
}

// Every other cluster runs its warps backwards, so that a result which depends on the order of
// their atomics differs in some blocks.
bool clusterStep(Cluster *cluster, bool *out_moved) {
  Warp *warps = cluster->blocks->warps;
  size_t count = (size_t)(warpsEnd(cluster) - warps);
  for (size_t i = 0; i < count; i++) {
    Warp *warp = &warps[cluster->number % 2 ? count - 1 - i : i];
    if (warp->state == WARP_AT_COUNTER)
      countersRelease(warp);
    else if (warp->state == WARP_POLLING)
      warpResumePolling(warp);
    else if (warp->state != WARP_READY && warp->state != WARP_DONE && !findLaggard(warp))
      release(warp);
    if (warp->state != WARP_READY)
      continue;
    *out_moved = true;
    if (!warpRun(warp))
      return false;
  }
  return true;
}
