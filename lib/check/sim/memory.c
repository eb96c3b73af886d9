// Loads, stores, atomics and async copies. No address is used before it has been checked.
#include "lib/check/sim/machine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/// One lane's access.
typedef struct Access {
  uint64_t lane;
  uint64_t pointer;
  size_t bytes;
  uint64_t alignment;
  bool writes;
  const Region *watched; ///< Set once the access is known to lie in a region that may have races.
} Access;

static const char *verb(const Access *access) {
  return access->writes ? "write" : "read";
}

static uint64_t addressOf(const Access *access) {
  return access->pointer & lowBits(POINTER_TAG_SHIFT);
}

static bool checkAlignment(const Warp *warp, const Access *access) {
  uint64_t excess = access->pointer & (access->alignment - 1);
  return !excess || warpFault(warp, access->lane,
                              "misaligned %s of %zu bytes, %" PRIu64 " past a multiple of %" PRIu64,
                              verb(access), access->bytes, excess, access->alignment);
}

// Global memory

// The region that the pointer was derived from, or NULL.
static const Region *originOf(const Launch *launch, const Access *access) {
  uint64_t index = (access->pointer >> POINTER_TAG_SHIFT) - 1;
  return index < launch->regions.count ? &launch->regions.items[index] : NULL;
}

// A region that holds the access and starts where its origin does; a writable one if possible.
static const Region *findRegion(const Launch *launch, const Access *access) {
  const Region *origin = originOf(launch, access), *found = NULL;
  if (origin && (origin->isWritable || !access->writes) &&
      regionContains(origin, addressOf(access), access->bytes))
    return origin;
  if (!origin && access->pointer != addressOf(access))
    return NULL;
  for (size_t i = 0; i < launch->regions.count && !(found && found->isWritable); i++) {
    const Region *region = &launch->regions.items[i];
    if ((!origin || region->base == origin->base) &&
        regionContains(region, addressOf(access), access->bytes))
      found = region;
  }
  return found;
}

static void reportOutOfBounds(const Warp *warp, const Access *access) {
  const Region *origin = originOf(warp->launch, access);
  Text place = {0};
  if (origin)
    regionDescribeMiss(origin, addressOf(access), access->bytes, &place);
  else
    textAppend(&place, "at an address that is in no operand");
  warpFault(warp, access->lane, "out-of-bounds %s of %zu bytes %s", verb(access), access->bytes,
            textString(&place));
  textDestroy(&place);
}

static uint8_t *globalBytes(const Warp *warp, Access *access) {
  const Region *region = findRegion(warp->launch, access);
  access->watched = region && region->isWatched ? region : NULL;
  if (!region)
    reportOutOfBounds(warp, access);
  else if (access->writes && !region->isWritable)
    warpFault(warp, access->lane, "write to %s, which is read-only", region->name);
  else if (warp->launch->isDependent && !region->isConstant &&
           !hasLane(warp->pastGridWait, access->lane))
    warpFault(warp, access->lane, "%s of %s before the grid wait of a dependent launch",
              verb(access), region->name);
  else if (checkAlignment(warp, access))
    return (uint8_t *)(uintptr_t)addressOf(access); // NOLINT(performance-no-int-to-ptr)
  return NULL;
}

static uint8_t *privateBytes(const Warp *warp, const Access *access, uint64_t offset) {
  size_t size = warp->launch->program->privateBytes;
  if (offset < size && access->bytes <= size - offset)
    return warp->privateMemory + access->lane * size + offset;
  warpFault(warp, access->lane, "out-of-bounds %s of %zu bytes in the thread's %zu private bytes",
            verb(access), access->bytes, size);
  return NULL;
}

// The host's copy of the bytes, or NULL after a fault.
static uint8_t *resolve(Warp *warp, Access *access, unsigned space, LocalUse use) {
  uint64_t tag = space == SPACE_GENERIC ? access->pointer >> POINTER_TAG_SHIFT : 0;
  bool isLocal = space == SPACE_LOCAL || space == SPACE_CLUSTER || tag == TAG_LOCAL;
  if (!isLocal && space != SPACE_PRIVATE && tag != TAG_PRIVATE)
    return globalBytes(warp, access);
  if (!checkAlignment(warp, access))
    return NULL;
  uint64_t offset = tag ? addressOf(access) : access->pointer;
  if (!isLocal)
    return privateBytes(warp, access, offset);
  // A pointer to the block's own memory has no bits for a peer.
  if (space == SPACE_LOCAL && offset >> PEER_SHIFT)
    offset = (uint64_t)signExtend(offset, 32) | UINT64_C(1) << 63;
  return localAccess(warp, access->lane, offset, access->bytes, use);
}

// Loads and stores. Hosts are little-endian, like the chips.

static inline uint64_t readElement(const uint8_t *from, size_t bytes) {
  if (bytes == sizeof(uint32_t)) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word;
  }
  uint64_t value = 0;
  for (size_t i = 0; i < bytes; i++)
    value |= (uint64_t)from[i] << 8 * i;
  return value;
}

static inline void writeElement(uint8_t *to, size_t bytes, uint64_t value) {
  if (bytes == sizeof(uint32_t)) {
    uint32_t word = (uint32_t)value;
    memcpy(to, &word, sizeof word);
    return;
  }
  // In one piece, since another thread may be reading a failure record.
  if (bytes == sizeof value) {
    memcpy(to, &value, sizeof value);
    return;
  }
  for (size_t i = 0; i < bytes; i++)
    to[i] = (uint8_t)(value >> 8 * i);
}

static void loadElements(const Warp *warp, uint8_t *const *places) {
  size_t size = warp->instruction->elementBytes;
  for (size_t i = 0; i < warp->instruction->resultCount; i++) {
    uint64_t *values = warpResult(warp, i);
    FOR_EACH_LANE (lane, warp->active)
      values[lane] = readElement(places[lane] + i * size, size);
  }
}

// Writes some of the lane's elements of the store at hand.
static void storeElements(const Warp *warp, uint64_t lane, size_t first, size_t count,
                          uint8_t *to) {
  size_t size = warp->instruction->elementBytes;
  for (size_t i = 0; i < count; i++)
    writeElement(to + i * size, size, warpOperand(warp, 1 + first + i)[lane]);
}

static bool storeLane(Warp *warp, const Access *access, uint8_t *place) {
  enum { AT_ONCE = 16 };
  size_t size = warp->instruction->elementBytes, count = warp->instruction->operandCount - 1U;
  if (!access->watched) {
    storeElements(warp, access->lane, 0, count, place);
    return true;
  }
  for (size_t first = 0; first < count; first += AT_ONCE) {
    uint8_t data[AT_ONCE * sizeof(uint64_t)];
    size_t taken = count - first < AT_ONCE ? count - first : AT_ONCE;
    storeElements(warp, access->lane, first, taken, data);
    if (!historyVisit(warp, access->lane, access->watched, place + first * size, taken * size,
                      data))
      return false;
  }
  return true;
}

static uint64_t updateReal(const Warp *warp, uint64_t old, uint64_t operand) {
  const Instruction *instruction = warp->instruction;
  if (instruction->elementBytes > 2)
    return laneApply(instruction->function, old, operand, 0,
                     warp->launch->program->chip->defaultNan);
  SmallFloat format = instruction->isBf16 ? SMALL_BF16 : SMALL_F16;
  LaneFunction *widen = laneOpInfo(LANE_WIDEN)->function;
  uint64_t wide = laneApply(instruction->function, laneApply(widen, old, 0, 0, format),
                            laneApply(widen, operand, 0, 0, format), 0, 0);
  return laneApply(laneOpInfo(LANE_NARROW)->function, wide, 0, 0, format);
}

// Returns whether that changed the memory.
static bool updateLane(const Warp *warp, uint64_t lane, uint8_t *place) {
  const Instruction *instruction = warp->instruction;
  size_t size = instruction->elementBytes;
  uint64_t old = warpResult(warp, 0)[lane] = readElement(place, size);
  writeElement(place, size,
               instruction->isReal
                   ? updateReal(warp, old, warpOperand(warp, 1)[lane])
                   : laneApply(instruction->function, old, warpOperand(warp, 1)[lane],
                               warpOperand(warp, 2)[lane], 8 * size));
  return readElement(place, size) != old;
}

// Checks the lane's access, and makes it if it is a store. Returns its place, or NULL after a
// fault.
static uint8_t *accessLane(Warp *warp, uint64_t lane) {
  const Instruction *instruction = warp->instruction;
  bool stores = instruction->opcode == SIM_STORE;
  size_t count = stores ? instruction->operandCount - 1U : instruction->resultCount;
  Access access = {.lane = lane,
                   .pointer = warpOperand(warp, 0)[lane],
                   .bytes = count * instruction->elementBytes,
                   .alignment = instruction->detail,
                   .writes = instruction->opcode != SIM_LOAD};
  LocalUse use = stores                              ? LOCAL_WRITE
                 : instruction->scope && warp->order ? LOCAL_ATOMIC
                                                     : LOCAL_READ;
  uint8_t *place = resolve(warp, &access, instruction->space, use);
  if (place && stores)
    return storeLane(warp, &access, place) ? place : NULL;
  if (place && access.watched &&
      !historyVisit(warp, lane, access.watched, place, access.bytes, NULL))
    return NULL;
  return place;
}

// One lane after the other, each seeing what those before it did.
static bool accessAtomically(Warp *warp) {
  const Instruction *instruction = warp->instruction;
  bool changedMemory = instruction->opcode == SIM_STORE;
  uint8_t *places[MAX_LANES], *place = NULL;
  FOR_EACH_LANE (lane, warp->active) {
    if (!warpAdvanceClock(warp))
      return false;
    orderingBeginAtomic(warp, lane);
    place = places[lane] = accessLane(warp, lane);
    if (!place)
      return false;
    if (instruction->opcode == SIM_ATOMIC)
      changedMemory |= updateLane(warp, lane, place);
    orderingEndAtomic(warp, lane, place);
  }
  if (instruction->opcode == SIM_LOAD)
    loadElements(warp, places);
  warpNoteAtomic(warp, place, changedMemory);
  return warpAdvanceClock(warp);
}

bool warpAccess(Warp *warp) {
  if (warp->instruction->scope && warp->order)
    return accessAtomically(warp);
  uint8_t *places[MAX_LANES];
  FOR_EACH_LANE (lane, warp->active) {
    places[lane] = accessLane(warp, lane);
    if (!places[lane])
      return false;
  }
  loadElements(warp, places);
  warp->cluster->worker->writes += warp->instruction->opcode == SIM_STORE;
  return true;
}

const uint8_t *warpPeek(Warp *warp, uint64_t lane, uint64_t pointer, size_t bytes) {
  Access access = {.lane = lane, .pointer = pointer, .bytes = bytes, .alignment = bytes};
  return resolve(warp, &access, SPACE_GENERIC, LOCAL_READ);
}

// Async copies read when they start, and land when their thread waits for them.

static bool reserveCopies(Warp *warp) {
  if (warp->copies.count + MAX_LANES <= warp->copyCapacity)
    return true;
  size_t capacity = 2 * warp->copyCapacity + MAX_LANES;
  AsyncCopy *grown = realloc(warp->copies.items, capacity * sizeof(AsyncCopy));
  if (!grown) {
    warp->cluster->fault = statusOutOfMemory();
    return false;
  }
  warp->copies.items = grown;
  warp->copyCapacity = capacity;
  return true;
}

static bool startCopy(Warp *warp, uint64_t lane) {
  size_t bytes = warp->instruction->detail;
  Access to = {lane, warpOperand(warp, 0)[lane], bytes, bytes, .writes = true};
  Access from = {lane, warpOperand(warp, 1)[lane], warpOperand(warp, 2)[lane], bytes,
                 .writes = false};
  if (from.bytes > bytes)
    return warpFault(warp, lane, "an async copy of %zu bytes reads %zu", bytes, from.bytes);
  AsyncCopy copy = {.offset = (uint32_t)to.pointer,
                    .site = warp->instruction->site,
                    .group = warp->commits[lane],
                    .bytes = (uint8_t)bytes,
                    .lane = (uint8_t)lane};
  if (from.bytes) {
    uint8_t *source = globalBytes(warp, &from);
    if (!source ||
        (from.watched && !historyVisit(warp, lane, from.watched, source, from.bytes, NULL)))
      return false;
    memcpy(copy.data, source, from.bytes);
  }
  if (!resolve(warp, &to, SPACE_LOCAL, LOCAL_COPY))
    return false;
  warp->copies.items[warp->copies.count++] = copy;
  return true;
}

bool warpStartCopies(Warp *warp) {
  if (!reserveCopies(warp))
    return false;
  FOR_EACH_LANE (lane, warp->active)
    if (!startCopy(warp, lane))
      return false;
  return true;
}

void warpFinishCopies(Warp *warp) {
  size_t kept = 0;
  for (size_t i = 0; i < warp->copies.count; i++) {
    const AsyncCopy *copy = &warp->copies.items[i];
    if (hasLane(warp->active, copy->lane) &&
        copy->group + warpOperand(warp, 0)[copy->lane] < warp->commits[copy->lane])
      localLand(warp, copy);
    else
      warp->copies.items[kept++] = *copy;
  }
  warp->copies.count = kept;
}
