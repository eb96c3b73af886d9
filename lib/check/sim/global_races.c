// Races on global memory. Two accesses to a byte race if one is a write, they are not both atomic
// in a scope that holds both threads, and nothing orders them, in whichever order the warps
// happened to run. Stores of the same value are let through, since a scalar is stored by every
// thread, and so are two stores that both declare that they collide.
//
// Only memory that the launch can write has a history. It is kept by pages, made when they are
// first touched. A page's cells are as wide as its accesses allow, so a 16-byte store is one check.
// A cell remembers its last write and two other accesses, as far apart as can be. So a report is
// always right, but a write that races with only some of many readers may go unseen.
#include "lib/check/sim/machine.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum { PAGE_BYTES = 1024, WIDEST_CELL = 16, OTHERS = 2 };

typedef struct GlobalAccess {
  LocalAccess within; ///< Its cluster.
  uint64_t cluster : 59;
  uint64_t scope : 2;
  uint64_t writes : 1;
  uint64_t isRepeated : 1; ///< Other threads stored the same value.
  uint64_t collides : 1;
} GlobalAccess;

typedef struct Page {
  atomic_bool isLocked;
  uint8_t cellShift;
  GlobalAccess *writes; ///< NULL until the page is touched.
  GlobalAccess *others; ///< OTHERS a cell; NULL until one is needed.
} Page;

/// The pages of a writable region. One that several have is that of the first.
typedef struct PageRange {
  uint64_t first, count;
  Page *pages;
} PageRange;

typedef struct History {
  ARRAY(PageRange) ranges;
  pthread_mutex_t arenaLock;
  Arena *arena;
} History;

History *historyCreate(Launch *launch, Arena *arena) {
  History *history = ARENA_NEW(arena, History, 1);
  *history = (History){.arenaLock = PTHREAD_MUTEX_INITIALIZER, .arena = arena};
  Region *regions = launch->regions.items, *end = regions + launch->regions.count;
  for (const Region *written = regions; written < end; written++) {
    if (!written->isWritable || !written->span)
      continue;
    uint64_t first = written->base / PAGE_BYTES;
    uint64_t count = (written->base + written->span - 1) / PAGE_BYTES - first + 1;
    ARRAY_PUSH(arena, history->ranges, (PageRange){first, count, ARENA_NEW(arena, Page, count)});
    for (Region *region = regions; region < end; region++)
      region->isWatched |= region->base < written->base + written->span &&
                           written->base < region->base + region->span;
  }
  return history;
}

// Pages

static Page *findPage(const History *history, uint64_t address) {
  for (size_t i = 0; i < history->ranges.count; i++) {
    const PageRange *range = &history->ranges.items[i];
    if (address / PAGE_BYTES - range->first < range->count)
      return &range->pages[address / PAGE_BYTES - range->first];
  }
  return NULL;
}

/// One lane's access to one page.
typedef struct Visit {
  Warp *warp;
  uint64_t lane;
  const Region *region;
  GlobalAccess access;
  Page *page;
  uint8_t *place;      ///< Of the cell at hand.
  const uint8_t *data; ///< What a store puts there.
} Visit;

// `each` entries for every cell of 2^shift bytes, copied from `old` if there is one. NULL after a
// fault.
static GlobalAccess *createCells(const Visit *visit, const GlobalAccess *old, size_t each,
                                 unsigned shift) {
  History *history = visit->warp->launch->history;
  size_t count = (size_t)PAGE_BYTES >> shift;
  pthread_mutex_lock(&history->arenaLock);
  GlobalAccess *cells = ARENA_NEW(history->arena, GlobalAccess, count * each);
  pthread_mutex_unlock(&history->arenaLock);
  if (!cells)
    visit->warp->cluster->fault = statusOutOfMemory();
  for (size_t i = 0; cells && old && i < count; i++)
    memcpy(&cells[i * each], &old[(i << shift >> visit->page->cellShift) * each],
           each * sizeof *old);
  return cells;
}

// Makes the cells narrow enough for an access to cover whole ones.
static bool fitCells(const Visit *visit, size_t bytes) {
  Page *page = visit->page;
  unsigned shift = (unsigned)__builtin_ctzll((uintptr_t)visit->place | bytes | WIDEST_CELL);
  if (page->writes && page->cellShift <= shift)
    return true;
  GlobalAccess *writes = createCells(visit, page->writes, 1, shift);
  GlobalAccess *others =
      writes && page->others ? createCells(visit, page->others, OTHERS, shift) : NULL;
  if (!writes || (page->others && !others))
    return false;
  page->writes = writes;
  page->others = others;
  page->cellShift = (uint8_t)shift;
  return true;
}

// What races

/// How much two accesses' threads have in common, in the terms of a scope; none for one warp.
static SimScope distance(const Launch *launch, GlobalAccess a, GlobalAccess b) {
  if (a.cluster != b.cluster)
    return SCOPE_DEVICE;
  if (a.within.rank != b.within.rank)
    return SCOPE_CLUSTER;
  return (unsigned)(a.within.thread ^ b.within.thread) < launch->lanes ? SCOPE_NONE : SCOPE_BLOCK;
}

// Lanes that meet in a vote or an exchange have issued their earlier loads, and a warp's accesses
// to one address stay in order. Only a barrier promises that they see each other's stores.
static bool haveMet(const Visit *visit, GlobalAccess earlier) {
  const Warp *warp = visit->warp;
  return !earlier.writes && distance(warp->launch, earlier, visit->access) == SCOPE_NONE &&
         earlier.within.time < warp->metAt[visit->lane] &&
         earlier.within.time < warp->metAt[earlier.within.thread - warp->firstThread];
}

static bool isOrdered(const Visit *visit, GlobalAccess earlier) {
  const Warp *warp = visit->warp;
  if (!earlier.within.time)
    return true;
  if (earlier.cluster == visit->access.cluster &&
      (barriersOrder(warp, visit->lane, earlier.within, earlier.writes) || haveMet(visit, earlier)))
    return true;
  return warp->order &&
         orderingKnows(warp, visit->lane, earlier.cluster, earlier.within, earlier.scope);
}

static bool storesTheSame(const Visit *visit, GlobalAccess earlier) {
  return visit->data && earlier.writes &&
         !memcmp(visit->data, visit->place, (size_t)1 << visit->page->cellShift);
}

static bool mayBeUnordered(const Visit *visit, GlobalAccess earlier) {
  GlobalAccess access = visit->access;
  SimScope apart = distance(visit->warp->launch, earlier, access);
  if ((!earlier.writes && !access.writes) || (earlier.collides && access.collides))
    return true;
  if (earlier.scope && access.scope)
    return earlier.scope >= apart && access.scope >= apart;
  // The reader may be one of the lanes that stored the value.
  return storesTheSame(visit, earlier) || (earlier.isRepeated && !access.writes && !apart);
}

static const char *nameOf(GlobalAccess access) {
  static const char *const names[][2] = {{"read", "write"}, {"atomic read", "atomic write"}};
  return names[access.scope != SCOPE_NONE][access.writes];
}

static bool report(const Visit *visit, GlobalAccess earlier, const char *what) {
  const Launch *launch = visit->warp->launch;
  uint64_t block = earlier.cluster * launch->clusterSize + earlier.within.rank;
  uint64_t row = block / launch->grid[0];
  return warpFault(visit->warp, visit->lane,
                   "race on byte %" PRIu64 " of %s: %s this %s and the %s by thread %u of block "
                   "(%" PRIu64 ", %" PRIu64 ", %" PRIu64 ") at %s",
                   (uintptr_t)visit->place - visit->region->base, visit->region->name, what,
                   nameOf(visit->access), nameOf(earlier), (unsigned)earlier.within.thread,
                   block % launch->grid[0], row % launch->grid[1], row / launch->grid[1],
                   siteAt(launch->program->sites, earlier.within.site).location);
}

static bool checkAgainst(const Visit *visit, GlobalAccess earlier) {
  if (!earlier.within.time)
    return true;
  if (earlier.writes && visit->warp->instruction->isInvariant)
    return report(visit, earlier, "the load is declared invariant, so nothing can order");
  if (mayBeUnordered(visit, earlier) || isOrdered(visit, earlier))
    return true;
  return report(visit, earlier,
                earlier.scope && visit->access.scope ? "too narrow a scope lies between"
                                                     : "nothing orders");
}

// Recording

static bool keepOther(const Visit *visit, size_t cell, GlobalAccess access) {
  Page *page = visit->page;
  if (!page->others)
    page->others = createCells(visit, NULL, OTHERS, page->cellShift);
  if (!page->others)
    return false;
  const Launch *launch = visit->warp->launch;
  GlobalAccess *others = &page->others[cell * OTHERS];
  if (isOrdered(visit, others[0]))
    others[0] = access;
  else if (distance(launch, others[0], access) >= distance(launch, others[0], others[1]) ||
           isOrdered(visit, others[1]))
    others[1] = access;
  return true;
}

static bool visitCell(const Visit *visit) {
  Page *page = visit->page;
  size_t cell = (uintptr_t)visit->place % PAGE_BYTES >> page->cellShift;
  GlobalAccess last = page->writes[cell];
  if (!checkAgainst(visit, last))
    return false;
  for (size_t i = 0; page->others && i < OTHERS; i++)
    if (!checkAgainst(visit, page->others[cell * OTHERS + i]))
      return false;
  if (!visit->access.writes)
    return keepOther(visit, cell, visit->access);
  page->writes[cell] = visit->access;
  if (isOrdered(visit, last))
    return true;
  // Unless this store only repeats the last, later accesses must be ordered after both.
  bool isRepeated = !visit->access.scope && (!visit->access.collides || storesTheSame(visit, last));
  page->writes[cell].isRepeated = isRepeated;
  return isRepeated || keepOther(visit, cell, last);
}

static bool visitPage(Visit visit, size_t bytes) {
  if (!fitCells(&visit, bytes))
    return false;
  size_t step = (size_t)1 << visit.page->cellShift;
  for (const uint8_t *end = visit.place + bytes; visit.place < end; visit.place += step) {
    if (!visitCell(&visit))
      return false;
    visit.data = visit.data ? visit.data + step : NULL;
  }
  return true;
}

// A store is made under the lock, so that the next can compare its value.
static bool visitLocked(const Visit *visit, size_t bytes) {
  while (atomic_exchange_explicit(&visit->page->isLocked, true, memory_order_acquire))
    sched_yield();
  bool isFine = visitPage(*visit, bytes);
  if (isFine && visit->data)
    memcpy(visit->place, visit->data, bytes);
  atomic_store_explicit(&visit->page->isLocked, false, memory_order_release);
  return isFine;
}

bool historyVisit(Warp *warp, uint64_t lane, const Region *region, uint8_t *place, size_t bytes,
                  const uint8_t *data) {
  const Instruction *instruction = warp->instruction;
  GlobalAccess access = {accessBy(warp, lane, instruction->site, warp->cluster->now),
                         warp->cluster->number, instruction->scope,
                         .writes = data || instruction->opcode == SIM_ATOMIC,
                         .collides = instruction->collides};
  for (size_t done = 0, taken; done < bytes; done += taken) {
    uintptr_t address = (uintptr_t)place + done;
    size_t rest = PAGE_BYTES - address % PAGE_BYTES;
    taken = bytes - done < rest ? bytes - done : rest;
    Visit visit = {warp,
                   lane,
                   region,
                   access,
                   findPage(warp->launch->history, address),
                   place + done,
                   data ? data + done : NULL};
    if (visit.page && !visitLocked(&visit, taken))
      return false;
  }
  return true;
}
