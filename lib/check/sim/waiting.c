// Threads that wait for others by reading an atomic again and again, as a grid barrier does. A warp
// that reads one gives up its turn. If it comes back to the same instruction with the same
// registers, and nothing has been written meanwhile, it would do so for ever: it sleeps until
// something is.
#include "lib/check/sim/machine.h"

#include <inttypes.h>

static uint64_t digestRegisters(const Warp *warp) {
  uint64_t digest = warp->active;
  for (size_t i = 0; i < warp->launch->program->registerCount * warp->launch->lanes; i++) {
    digest = (digest ^ warp->registers[i]) * UINT64_C(0x9e3779b97f4a7c15);
    digest ^= digest >> 32;
  }
  return digest;
}

// A loop may hold several atomics, so the state to compare with is renewed ever more rarely.
static void notePoll(Warp *warp) {
  Poll *poll = &warp->poll;
  warp->state = WARP_POLLING;
  if (poll->writes != warp->cluster->worker->writes) {
    *poll = (Poll){.writes = warp->cluster->worker->writes};
    return;
  }
  uint64_t digest = digestRegisters(warp);
  poll->isStuck = poll->instruction == warp->instruction && poll->digest == digest;
  poll->rounds++;
  if (poll->rounds & (poll->rounds - 1))
    return;
  poll->instruction = warp->instruction;
  poll->digest = digest;
}

static void noteGridBarrier(Cluster *cluster, const Instruction *instruction) {
  if (instruction->opcode != SIM_LOAD) {
    cluster->gridArrivals++;
    return;
  }
  cluster->gridWaits = cluster->gridArrivals;
  cluster->gridSite = instruction->site;
}

void warpNoteAtomic(Warp *warp, const void *place, bool changedMemory) {
  if (warp->launch->isCooperative && place == warp->launch->counters)
    noteGridBarrier(warp->cluster, warp->instruction);
  if (changedMemory)
    warp->cluster->worker->writes++;
  else
    notePoll(warp);
}

void warpResumePolling(Warp *warp) {
  if (!warp->poll.isStuck || warp->poll.writes != warp->cluster->worker->writes)
    warp->state = WARP_READY;
}

bool warpReportPolling(const Warp *warp) {
  return warpFault(warp, firstLane(warp->active),
                   "a thread waits here for ever, since no thread that can run changes the value%s",
                   warp->launch->isCooperative
                       ? ""
                       : "; without a grid barrier, later blocks may not have started");
}

bool clusterCheckGridBarrier(Cluster *cluster, const Cluster *leader) {
  if (cluster->gridWaits == leader->gridWaits)
    return true;
  const Warp *warp = cluster->blocks->warps;
  Text what = {0};
  textAppend(&what,
             "a block never arrives at this grid barrier: after %" PRIu64 " of them it %s at %s",
             cluster->gridWaits, warp->state == WARP_DONE ? "has exited" : "waits",
             siteAt(cluster->launch->program->sites, warp->instruction->site).location);
  clusterFault(cluster, cluster->blocks, 0, leader->gridSite, textString(&what));
  textDestroy(&what);
  return false;
}
