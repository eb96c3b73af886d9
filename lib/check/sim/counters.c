// Counted stores, and the counters that blocks wait on for them. A counter's phase ends when the
// bytes that it was told to expect have come. A warp that waits for the phase learns when each
// sender last sent, which orders that sender's earlier reads and counted stores.
#include "lib/check/sim/machine.h"

#include <inttypes.h>
#include <string.h>

void countersAllocate(Block *block, const Launch *launch, Arena *arena) {
  size_t count = warpsInCluster(launch);
  block->clocks = ARENA_NEW(arena, Time, (2 * COUNTERS + launch->warpsPerBlock) * count);
  for (size_t i = 0; i < launch->warpsPerBlock; i++)
    block->warps[i].heard = block->clocks + (2 * (size_t)COUNTERS + i) * count;
}

void countersReset(Block *block, const Launch *launch) {
  size_t count = warpsInCluster(launch);
  memset(block->clocks, 0, (2 * COUNTERS + launch->warpsPerBlock) * count * sizeof(Time));
  block->hasCounters = false;
  for (size_t i = 0; i < COUNTERS; i++)
    block->counters[i] = (Counter){.sending = block->clocks + 2 * i * count,
                                   .sent = block->clocks + (2 * i + 1) * count};
}

// NULL after a fault.
static Counter *findCounter(const Warp *warp, uint64_t lane, uint64_t address) {
  uint64_t peer = address >> PEER_SHIFT;
  Block *block = warp->block;
  if (peer && peer <= warp->launch->clusterSize)
    block = &warp->cluster->blocks[peer - 1];
  uint64_t offset = (address & lowBits(PEER_SHIFT)) - block->countersAt;
  if (block->hasCounters && offset % COUNTER_BYTES == 0 && offset / COUNTER_BYTES < COUNTERS)
    return &block->counters[offset / COUNTER_BYTES];
  warpFault(warp, lane, "no counter has been opened at this address in cluster rank %u",
            block->rank);
  return NULL;
}

static void endPhaseIfDue(const Launch *launch, Counter *counter) {
  if (!counter->isExpecting || counter->received != counter->expected)
    return;
  memcpy(counter->sent, counter->sending, warpsInCluster(launch) * sizeof(Time));
  counter->isExpecting = false;
  counter->received = 0;
  counter->phase++;
}

// The write makes a race of any other use of these bytes.
static bool openCounters(Warp *warp, uint64_t lane) {
  uint64_t address = warpOperand(warp, 0)[lane];
  warp->block->hasCounters = true;
  warp->block->countersAt = address;
  return localAccess(warp, lane, address, (size_t)COUNTERS * COUNTER_BYTES, LOCAL_COPY);
}

static bool expect(Warp *warp, uint64_t lane) {
  Counter *counter = findCounter(warp, lane, warpOperand(warp, 0)[lane]);
  if (!counter)
    return false;
  if (counter->isExpecting)
    return warpFault(warp, lane, "a counter is told twice what to expect");
  counter->isExpecting = true;
  counter->expected = warpOperand(warp, 1)[lane];
  endPhaseIfDue(warp->launch, counter);
  return true;
}

static bool send(Warp *warp, uint64_t lane) {
  size_t words = warp->instruction->operandCount - 2U;
  uint64_t address = warpOperand(warp, 0)[lane];
  if (address % (4 * words))
    return warpFault(warp, lane, "misaligned counted store of %zu bytes", 4 * words);
  uint8_t *bytes = localAccess(warp, lane, address, 4 * words, LOCAL_SEND);
  Counter *counter = bytes ? findCounter(warp, lane, warpOperand(warp, 1)[lane]) : NULL;
  if (!counter)
    return false;
  for (size_t i = 0; i < words; i++)
    memcpy(bytes + 4 * i, &(uint32_t){(uint32_t)warpOperand(warp, 2 + i)[lane]}, 4);
  counter->sending[warp - warp->cluster->blocks->warps] = warp->cluster->now + 1;
  counter->received += 4 * words;
  counter->lastSite = warp->instruction->site;
  endPhaseIfDue(warp->launch, counter);
  return true;
}

bool warpUseCounters(Warp *warp) {
  AssemblyKind kind = (AssemblyKind)warp->instruction->detail;
  if (kind == ASSEMBLY_AWAIT) {
    unsigned lane = firstLane(warp->active);
    warp->awaited = findCounter(warp, lane, warpOperand(warp, 0)[lane]);
    warp->awaitedParity = warpOperand(warp, 1)[lane];
    warp->state = WARP_AT_COUNTER;
    return warp->awaited && warpCheckWhole(warp, "cluster receive");
  }
  bool (*run)(Warp *, uint64_t) = kind == ASSEMBLY_OPEN_COUNTERS ? openCounters
                                  : kind == ASSEMBLY_EXPECT      ? expect
                                                                 : send;
  FOR_EACH_LANE (lane, warp->active)
    if (!run(warp, lane))
      return false;
  return warpAdvanceClock(warp);
}

static void hear(Warp *warp, const Time *times) {
  for (size_t i = 0; i < warpsInCluster(warp->launch); i++)
    warp->heard[i] = times[i] > warp->heard[i] ? times[i] : warp->heard[i];
}

void countersRelease(Warp *waiter) {
  if (waiter->awaited->phase % 2 == waiter->awaitedParity)
    return;
  hear(waiter, waiter->awaited->sent);
  waiter->state = WARP_READY;
}

void countersPassBarrier(Warp *waiter) {
  for (unsigned rank = 0; rank < waiter->launch->clusterSize; rank++)
    hear(waiter, waiter->cluster->blocks[rank].warps->heard);
}

bool countersReportWait(const Warp *waiter) {
  return warpFault(waiter, 0, "this cluster receive waits for %" PRIu64 " bytes, and gets %" PRIu64,
                   waiter->awaited->expected, waiter->awaited->received);
}

bool countersCheckExit(Cluster *cluster, const Block *block) {
  for (size_t i = 0; i < COUNTERS; i++)
    if (block->counters[i].received)
      return clusterFault(cluster, block, 0, block->counters[i].lastSite,
                          "the block exits with no cluster receive for this counted store to it");
  return true;
}
