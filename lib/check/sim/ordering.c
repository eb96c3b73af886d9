// The order that atomics and fences give. A fence that releases notes what its thread has done and
// knows, and the thread's later atomic writes leave that at their address. An atomic read picks up
// what lies there, and the next fence that acquires makes it known. All four must have a scope that
// holds both threads. Barriers pass on what their threads know.
#include "lib/check/sim/machine.h"

/// A block's agents: all of it, each warp, each thread, and each thread's atomic accesses alone.
enum { AGENT_BLOCK, AGENT_WARPS, AGENT_THREADS = 1024, AGENT_ATOMICS = 2048 };

static uint64_t blockNumber(const Warp *warp) {
  return warp->cluster->number * warp->launch->clusterSize + warp->block->rank;
}

static uint64_t agentOf(const Warp *warp, uint64_t withinBlock) {
  return blockNumber(warp) << AGENT_BITS | withinBlock;
}

static uint64_t threadAgent(const Warp *warp, uint64_t lane, uint64_t kind) {
  return agentOf(warp, kind + warp->firstThread + lane);
}

static bool knows(const Launch *launch, Knowledge knowledge, uint64_t block, LocalAccess earlier,
                  bool wasAtomic) {
  const uint64_t agents[] = {AGENT_BLOCK, AGENT_WARPS + earlier.thread / launch->lanes,
                             AGENT_THREADS + earlier.thread, AGENT_ATOMICS + earlier.thread};
  for (size_t i = 0; knowledge && i < COUNT_OF(agents) - !wasAtomic; i++)
    if (earlier.time < knowledgeTime(launch, knowledge, block << AGENT_BITS | agents[i]))
      return true;
  return false;
}

bool orderingKnows(const Warp *warp, uint64_t lane, uint64_t cluster, LocalAccess earlier,
                   bool wasAtomic) {
  uint64_t block = cluster * warp->launch->clusterSize + earlier.rank;
  return knows(warp->launch, warp->known, block, earlier, wasAtomic) ||
         knows(warp->launch, warp->order[lane].known, block, earlier, wasAtomic);
}

// Fences

static void release(Warp *warp, uint64_t lane) {
  LaneOrder *order = &warp->order[lane];
  Knowledge all = knowledgeJoin(warp->cluster, warp->known, order->known);
  for (int scope = SCOPE_BLOCK; scope <= warp->instruction->scope; scope++) {
    order->released[scope] = all;
    order->releasedAt[scope] = warp->cluster->now;
  }
}

static void acquire(Warp *warp, uint64_t lane) {
  LaneOrder *order = &warp->order[lane];
  for (int scope = SCOPE_BLOCK; scope <= warp->instruction->scope; scope++)
    order->known = knowledgeJoin(warp->cluster, order->known, order->observed[scope]);
}

void orderingFence(Warp *warp) {
  FOR_EACH_LANE (lane, warp->active) {
    if (warp->instruction->acquires)
      acquire(warp, lane);
    if (warp->instruction->releases)
      release(warp, lane);
  }
}

// Atomics

// An address keeps apart what was released to each block, to each cluster and to the device.
static const void *audienceOf(const Warp *warp, int scope) {
  const uint64_t numbers[] = {[SCOPE_BLOCK] = blockNumber(warp),
                              [SCOPE_CLUSTER] = warp->cluster->number,
                              [SCOPE_DEVICE] = 0};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return (const void *)(uintptr_t)(numbers[scope] * SCOPE_COUNT + (uint64_t)scope);
}

static void observe(Warp *warp, uint64_t lane, const Map *audiences) {
  Knowledge *observed = warp->order[lane].observed;
  for (int scope = SCOPE_BLOCK; scope <= warp->instruction->scope; scope++)
    observed[scope] =
        knowledgeJoin(warp->cluster, observed[scope], mapGet(audiences, audienceOf(warp, scope)));
}

// Whoever sees the write also comes after the write itself.
static void publish(Warp *warp, uint64_t lane, Map *audiences) {
  const Cluster *cluster = warp->cluster;
  const LaneOrder *order = &warp->order[lane];
  for (int scope = SCOPE_BLOCK; scope <= warp->instruction->scope && order->releasedAt[scope];
       scope++) {
    const void *audience = audienceOf(warp, scope);
    Knowledge all = knowledgeJoin(cluster, mapGet(audiences, audience), order->released[scope]);
    all = knowledgeAdd(cluster, all, threadAgent(warp, lane, AGENT_THREADS),
                       order->releasedAt[scope]);
    all = knowledgeAdd(cluster, all, threadAgent(warp, lane, AGENT_ATOMICS), cluster->now + 1);
    mapSet(&cluster->worker->arena, audiences, audience, all);
  }
}

void orderingBeginAtomic(Warp *warp, uint64_t lane) {
  if (warp->instruction->releases)
    release(warp, lane);
}

// An update passes on what was released before it, and a store does not.
void orderingEndAtomic(Warp *warp, uint64_t lane, const void *place) {
  Worker *worker = warp->cluster->worker;
  SimOpcode opcode = warp->instruction->opcode;
  Map *audiences = mapGet(&worker->releases, place);
  if (!audiences) {
    audiences = ARENA_NEW(&worker->arena, Map, 1);
    mapSet(&worker->arena, &worker->releases, place, audiences);
  }
  if (opcode == SIM_STORE)
    *audiences = (Map){0};
  observe(warp, lane, audiences);
  if (warp->instruction->acquires)
    acquire(warp, lane);
  if (opcode != SIM_LOAD)
    publish(warp, lane, audiences);
}

// Barriers

static Knowledge joinLanes(const Warp *warp, Knowledge all) {
  all = knowledgeJoin(warp->cluster, all, warp->known);
  FOR_EACH_LANE (lane, warp->active)
    all = knowledgeJoin(warp->cluster, all, warp->order[lane].known);
  return all;
}

void orderingShareInWarp(Warp *warp) {
  const Cluster *cluster = warp->cluster;
  Knowledge all = joinLanes(warp, NULL);
  FOR_EACH_LANE (lane, warp->active)
    all = knowledgeAdd(cluster, all, threadAgent(warp, lane, AGENT_THREADS), cluster->now);
  FOR_EACH_LANE (lane, warp->active)
    warp->order[lane].known = all;
}

void orderingShareInBlock(Block *block) {
  Warp *warps = block->warps, *end = warps + warps->launch->warpsPerBlock;
  Knowledge all = NULL;
  for (const Warp *warp = warps; warp < end; warp++)
    all = joinLanes(warp, all);
  all = knowledgeAdd(warps->cluster, all, agentOf(warps, AGENT_BLOCK), block->barrierAt);
  for (Warp *warp = warps; warp < end; warp++) {
    warp->known = all;
    FOR_EACH_LANE (lane, warp->active)
      warp->order[lane].known = NULL;
  }
}

void orderingArrive(Warp *warp) {
  Cluster *cluster = warp->cluster;
  uint64_t agent = agentOf(warp, AGENT_WARPS + warp->firstThread / warp->launch->lanes);
  if (warp->fencedAt)
    cluster->arrived =
        knowledgeAdd(cluster, joinLanes(warp, cluster->arrived), agent, warp->fencedAt);
}

void orderingWait(Warp *warp) {
  warp->known = knowledgeJoin(warp->cluster, warp->known, warp->cluster->arrived);
}
