// The checks on local memory. Each byte remembers its last write and the reads since. Two accesses
// race if one is a write and no barrier orders them, in whichever order the warps happened to run.
#include "lib/check/sim/machine.h"

#include <inttypes.h>
#include <string.h>

/// The time of an async copy's write until it lands: nothing is ordered after that.
static const Time inFlight = UINT32_MAX;

LocalAccess accessBy(const Warp *warp, uint64_t lane, uint32_t site, Time time) {
  LocalAccess access = {.time = time,
                        .site = site,
                        .thread = warp->firstThread + (unsigned)lane,
                        .rank = warp->block->rank};
  // A site that does not fit is better unknown than wrong.
  if (access.site != site)
    access.site = 0;
  return access;
}

static const Warp *warpOf(const Cluster *cluster, LocalAccess access) {
  return &cluster->blocks[access.rank].warps[access.thread / (unsigned)cluster->launch->lanes];
}

bool barriersOrder(const Warp *warp, uint64_t lane, LocalAccess earlier, bool wasWrite) {
  if (earlier.rank == warp->block->rank) {
    if (earlier.time < warp->block->barrierAt)
      return true;
    unsigned other = earlier.thread - warp->firstThread;
    if (other == lane)
      return earlier.time != inFlight;
    if (other < warp->launch->lanes && earlier.time < warp->syncedAt[lane] &&
        earlier.time < warp->syncedAt[other])
      return true;
  }
  if (!warp->waits)
    return false;
  Arrival arrival = warpOf(warp->cluster, earlier)->arrivalTimes[warp->waits % ARRIVAL_HISTORY];
  return earlier.time < (wasWrite ? arrival.writes : arrival.reads);
}

// Whether `earlier`, which may be no access, is ordered before what the lane does now.
static bool isOrdered(const Warp *warp, uint64_t lane, LocalAccess earlier, bool wasWrite) {
  if (!earlier.time)
    return true;
  const Cluster *cluster = warp->cluster;
  bool isHeard = earlier.time < warp->heard[warpOf(cluster, earlier) - cluster->blocks->warps];
  if (earlier.isCounted || (isHeard && !wasWrite))
    return isHeard;
  return barriersOrder(warp, lane, earlier, wasWrite);
}

typedef struct Visit {
  Warp *warp;
  uint64_t lane;
  LocalUse use;
  LocalAccess access;
  size_t offset; ///< Of the byte at hand.
} Visit;

static const char *verbOf(LocalUse use) {
  return use == LOCAL_READ ? "read" : use == LOCAL_ATOMIC ? "atomic access" : "write";
}

static bool reportRace(const Visit *visit, LocalAccess earlier, bool wasWrite) {
  const Warp *warp = visit->warp;
  const char *verb = verbOf(visit->use);
  const char *location = siteAt(warp->launch->program->sites, earlier.site).location;
  if (earlier.time == inFlight)
    return warpFault(warp, visit->lane,
                     "race on byte %zu of local memory: this %s comes before thread %u has waited "
                     "for its async copy at %s",
                     visit->offset, verb, (unsigned)earlier.thread, location);
  Text peer = {0};
  if (earlier.rank != warp->block->rank)
    textAppend(&peer, " of cluster rank %u", (unsigned)earlier.rank);
  warpFault(warp, visit->lane,
            "race on byte %zu of local memory: no barrier separates this %s from the %s by "
            "thread %u%s at %s",
            visit->offset, verb,
            verbOf(wasWrite           ? LOCAL_WRITE
                   : earlier.isAtomic ? LOCAL_ATOMIC
                                      : LOCAL_READ),
            (unsigned)earlier.thread, textString(&peer), location);
  textDestroy(&peer);
  return false;
}

// A read and an atomic of one thread race with different accesses of the others.
static bool supersedes(const Visit *visit, LocalAccess earlier) {
  if (earlier.time && earlier.isAtomic != visit->access.isAtomic)
    return earlier.time < visit->warp->block->barrierAt;
  return isOrdered(visit->warp, visit->lane, earlier, false);
}

// Two unordered reads are kept, as far apart as can be, so a write races with one if with any.
static void recordRead(const Visit *visit, LocalCell *cell) {
  const Cluster *cluster = visit->warp->cluster;
  LocalAccess *reads = cell->reads;
  if (supersedes(visit, reads[0]))
    reads[0] = visit->access;
  else if (supersedes(visit, reads[1]) || warpOf(cluster, reads[0]) == warpOf(cluster, reads[1]) ||
           (reads[0].rank == reads[1].rank && reads[0].rank != visit->access.rank))
    reads[1] = visit->access;
}

static bool visitCell(const Visit *visit, LocalCell *cell) {
  if (!isOrdered(visit->warp, visit->lane, cell->write, true))
    return reportRace(visit, cell->write, true);
  if (visit->use == LOCAL_READ || visit->use == LOCAL_ATOMIC) {
    if (!cell->write.time)
      return warpFault(visit->warp, visit->lane,
                       "read of unwritten local memory at byte %zu: nothing writes it, or no "
                       "barrier puts the write first",
                       visit->offset);
    for (size_t i = 0; i < COUNT_OF(cell->reads); i++)
      if (cell->reads[i].isAtomic != visit->access.isAtomic &&
          !isOrdered(visit->warp, visit->lane, cell->reads[i], false))
        return reportRace(visit, cell->reads[i], false);
    recordRead(visit, cell);
    return true;
  }
  for (size_t i = 0; i < COUNT_OF(cell->reads); i++)
    if (!isOrdered(visit->warp, visit->lane, cell->reads[i], false))
      return reportRace(visit, cell->reads[i], false);
  *cell = (LocalCell){.write = visit->access};
  return true;
}

// Neighbouring bytes mostly have the same history, and then the same outcome.
static bool visitCells(Visit visit, LocalCell *cells, size_t bytes) {
  LocalCell before = {0};
  for (size_t i = 0; i < bytes; i++, visit.offset++) {
    LocalCell *cell = &cells[visit.offset];
    if (i && !memcmp(cell, &before, sizeof before)) {
      *cell = cell[-1];
      continue;
    }
    before = *cell;
    if (!visitCell(&visit, cell))
      return false;
  }
  return true;
}

// A peer is sure to be running only between two of the cluster's barriers.
static bool visitPeer(const Visit *visit, Block *peer) {
  const Warp *warp = visit->warp;
  if (!warp->waits)
    return warpFault(warp, visit->lane,
                     "access to the local memory of cluster rank %u, which may not have started: "
                     "no cluster wait comes before it",
                     peer->rank);
  if (visit->use != LOCAL_SEND && warp->arrivals >= peer->waitsNeeded) {
    peer->waitsNeeded = warp->arrivals + 1;
    peer->lastVisit = visit->access;
  }
  return true;
}

uint8_t *localAccess(Warp *warp, uint64_t lane, uint64_t address, size_t bytes, LocalUse use) {
  const Launch *launch = warp->launch;
  uint64_t peer = address >> PEER_SHIFT, offset = address & lowBits(PEER_SHIFT);
  if (peer > launch->clusterSize && peer <= UINT8_MAX) {
    warpFault(warp, lane, "access to cluster rank %" PRIu64 " in a cluster of %u blocks", peer - 1,
              launch->clusterSize);
    return NULL;
  }
  if (peer > launch->clusterSize || offset + bytes > launch->localBytes) {
    warpFault(warp, lane, "out-of-bounds %s of %zu bytes at byte %d of %zu bytes of local memory",
              verbOf(use), bytes, (int32_t)(peer > launch->clusterSize ? address : offset),
              launch->localBytes);
    return NULL;
  }
  Block *block = peer ? &warp->cluster->blocks[peer - 1] : warp->block;
  Time time = use == LOCAL_COPY ? inFlight : warp->cluster->now;
  Visit visit = {warp, lane, use, accessBy(warp, lane, warp->instruction->site, time), offset};
  visit.access.isCounted = use == LOCAL_SEND;
  visit.access.isAtomic = use == LOCAL_ATOMIC;
  if ((block != warp->block || use == LOCAL_SEND) && !visitPeer(&visit, block))
    return NULL;
  return visitCells(visit, block->cells, bytes) ? block->local + offset : NULL;
}

void localLand(Warp *warp, const AsyncCopy *copy) {
  memcpy(warp->block->local + copy->offset, copy->data, copy->bytes);
  for (size_t i = 0; i < copy->bytes; i++)
    warp->block->cells[copy->offset + i].write =
        accessBy(warp, copy->lane, copy->site, warp->cluster->now);
}
