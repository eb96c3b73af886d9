// The state of a running launch. Each host thread owns one Cluster and runs the grid's clusters on
// it in turn; a kernel without clusters has clusters of one block. A cooperative launch has one
// host thread, which holds all of its blocks at once. A warp runs until it has to wait.
#ifndef NORM_CHECK_SIM_MACHINE_H
#define NORM_CHECK_SIM_MACHINE_H

#include "lib/check/sim/program.h"
#include "lib/check/sim/regions.h"
#include "lib/gpu/backend/llvm_ir.h"
#include "lib/support/map.h"
#include "norm/DeviceTable.h"

enum { MAX_LANES = 64, MAX_ASYNC_BYTES = 16, ARRIVAL_HISTORY = 4 };

/// What all host threads share, and none changes.
typedef struct Launch {
  const Program *program;
  size_t lanes;
  unsigned threads;
  unsigned warpsPerBlock;
  unsigned clusterSize;
  uint32_t grid[3];
  size_t localBytes;
  bool isDependent;
  bool isCooperative;
  const uint32_t *counters; ///< The runtime's, or NULL. The first is the grid barrier's.
  uint64_t *uniforms;       ///< The program's, each repeated for every lane.
  ARRAY(Region) regions;
  uint64_t implicitArguments; ///< The address of AMD's hidden kernel arguments.
  struct History *history;    ///< Of global memory; it has locks of its own.
} Launch;

/// A cluster's clock, which moves on at each synchronization. It starts at 1.
typedef uint32_t Time;

typedef struct LocalAccess {
  Time time; ///< 0 for no access.
  uint32_t site : 16;
  uint32_t isAtomic : 1; ///< It is kept among the reads, and races with those that are plain.
  uint32_t isCounted : 1;
  uint32_t thread : 10;
  uint32_t rank : 4;
} LocalAccess;

/// The history of one byte of local memory.
typedef struct LocalCell {
  LocalAccess write;
  LocalAccess reads[2]; ///< Since the write, and not ordered one before the other.
} LocalCell;

typedef struct AsyncCopy {
  uint8_t data[MAX_ASYNC_BYTES];
  uint32_t offset;
  uint32_t site;
  uint32_t group;
  uint8_t bytes;
  uint8_t lane;
} AsyncCopy;

/// Lanes that resume at one position.
typedef struct LaneGroup {
  size_t position;
  uint64_t lanes;
} LaneGroup;

typedef enum WarpState {
  WARP_READY,
  WARP_AT_BARRIER,
  WARP_AT_CLUSTER_WAIT,
  WARP_AT_COUNTER,
  WARP_POLLING, ///< It has read an atomic, and lets the others have a turn.
  WARP_DONE,
} WarpState;

/// The accesses that are known to have happened; see knowledge.c. NULL knows of none.
typedef const struct KnowledgeNode *Knowledge;

/// What atomics and fences have taught one thread. The arrays are by SimScope.
typedef struct LaneOrder {
  Knowledge known;
  Knowledge observed[SCOPE_COUNT]; ///< By its atomics, for the next fence that acquires.
  Knowledge released[SCOPE_COUNT]; ///< By its last fence, for its later atomics.
  Time releasedAt[SCOPE_COUNT];
} LaneOrder;

/// The state of a warp at an atomic that changed nothing. If it comes back, the warp is stuck.
typedef struct Poll {
  const Instruction *instruction;
  uint64_t writes; ///< The worker's.
  uint64_t digest; ///< Of the registers.
  uint64_t rounds;
  bool isStuck;
} Poll;

/// What a block's cluster receives wait on.
typedef struct Counter {
  uint32_t phase;
  bool isExpecting;
  uint64_t expected, received; ///< In bytes.
  uint32_t lastSite;           ///< Of a store.
  /// For each warp of the cluster, a time just after its last store: so far, and in ended phases.
  Time *sending, *sent;
} Counter;

/// What a warp's arrival at the cluster's barrier orders before the waits that see it.
typedef struct Arrival {
  Time reads;
  Time writes;
} Arrival;

typedef struct Warp {
  struct Cluster *cluster;
  struct Block *block;
  const Launch *launch;
  uint64_t *registers;
  uint8_t *privateMemory;
  unsigned firstThread;
  uint64_t present; ///< The lanes that exist.

  WarpState state;
  const Instruction *instruction; ///< The one at hand, or the one at which it waits.
  size_t position;                ///< Of the next.
  uint64_t active;
  LaneGroup parked[MAX_LANES]; ///< The lanes that went another way, lowest position last.
  unsigned parkedCount;

  uint64_t pastGridWait;
  Time syncedAt[MAX_LANES]; ///< Each lane's last warp barrier.
  Time metAt[MAX_LANES];    ///< Each lane's last vote or exchange.
  Time fencedAt;
  Knowledge known;  ///< To all of its lanes.
  LaneOrder *order; ///< For each lane, in a program with atomics.
  Poll poll;
  uint32_t arrivals; ///< At the cluster's barrier.
  uint32_t waits;
  Arrival arrivalTimes[ARRIVAL_HISTORY];
  const Counter *awaited;
  uint64_t awaitedParity;
  /// For each warp of the cluster: its reads and counted stores before this time are complete.
  Time *heard;
  ARRAY(AsyncCopy) copies; ///< In flight.
  size_t copyCapacity;
  uint32_t commits[MAX_LANES];
} Warp;

typedef struct Block {
  uint32_t id[3];
  unsigned rank;
  Warp *warps;
  uint8_t *local;
  LocalCell *cells;
  Time barrierAt;
  /// The cluster waits that it must finish before it exits, and the peer's access that needs them.
  uint32_t waitsNeeded;
  LocalAccess lastVisit;
  bool hasCounters;
  uint64_t countersAt;
  Counter counters[COUNTERS];
  Time *clocks; ///< The storage of its counters' and warps' times.
} Block;

/// What one host thread's clusters share. A program with atomics has only one.
typedef struct Worker {
  Arena arena;     ///< It jumps out when memory runs out.
  Map releases;    ///< By the address of an atomic: what has been released to it.
  uint64_t writes; ///< How often its threads may have changed memory.
} Worker;

typedef struct Cluster {
  const Launch *launch;
  Worker *worker;
  Block *blocks;
  uint64_t number;
  Time now;
  Knowledge arrived; ///< What has been published at its barrier.
  /// Its arrivals at the grid barrier, those at which it has waited, and where it last did.
  uint64_t gridArrivals, gridWaits;
  uint32_t gridSite;
  NormStatus fault;
} Cluster;

#define FOR_EACH_LANE(lane, mask)                                                                  \
  for (uint64_t lane##Rest = (mask), (lane) = 0;                                                   \
       lane##Rest && ((lane) = (uint64_t)__builtin_ctzll(lane##Rest), true);                       \
       lane##Rest &= lane##Rest - 1)

static inline size_t warpsInCluster(const Launch *launch) {
  return (size_t)launch->clusterSize * launch->warpsPerBlock;
}

static inline unsigned firstLane(uint64_t mask) {
  return (unsigned)__builtin_ctzll(mask);
}

static inline bool hasLane(uint64_t mask, uint64_t lane) {
  return lane < MAX_LANES && mask >> lane & 1;
}

/// The lanes of a result, or of an operand, of the instruction at hand.
static inline uint64_t *warpResult(const Warp *warp, size_t index) {
  return warp->registers + (size_t)warp->instruction->registers[index] * warp->launch->lanes;
}

static inline const uint64_t *warpOperand(const Warp *warp, size_t index) {
  Register at = warp->instruction->registers[warp->instruction->resultCount + index];
  return at < 0 ? warp->launch->uniforms + (size_t)~at * warp->launch->lanes
                : warp->registers + (size_t)at * warp->launch->lanes;
}

// Each function below that returns a bool returns false once it has recorded a fault.

// execute.c

/// Runs a ready warp until it waits or ends.
bool warpRun(Warp *warp);
/// The active lanes in which an operand is not 0.
uint64_t warpTest(const Warp *warp, size_t operand);
/// Records a fault of one lane at the instruction at hand, or at another site.
__attribute__((format(printf, 3, 4))) bool warpFault(const Warp *warp, uint64_t lane,
                                                     const char *format, ...);
bool clusterFault(Cluster *cluster, const Block *block, unsigned thread, uint32_t site,
                  const char *what);

// cross_lane.c

/// Checks that the lanes of the operand's mask, and no others, are at this instruction.
bool warpCheckMask(const Warp *warp, size_t operand, const char *what);
bool warpExchange(Warp *warp);

// memory.c

bool warpAccess(Warp *warp);
bool warpStartCopies(Warp *warp);
void warpFinishCopies(Warp *warp);
/// The aligned bytes at a generic pointer; NULL after a fault.
const uint8_t *warpPeek(Warp *warp, uint64_t lane, uint64_t pointer, size_t bytes);

// print.c

bool warpPrint(Warp *warp);

// local_memory.c

typedef enum LocalUse { LOCAL_READ, LOCAL_WRITE, LOCAL_ATOMIC, LOCAL_COPY, LOCAL_SEND } LocalUse;

LocalAccess accessBy(const Warp *warp, uint64_t lane, uint32_t site, Time time);
/// Whether its own thread or a barrier puts `earlier`, an access by the warp's cluster, before what
/// the lane does now.
bool barriersOrder(const Warp *warp, uint64_t lane, LocalAccess earlier, bool wasWrite);
/// Checks and records an access; returns its bytes, or NULL after a fault.
uint8_t *localAccess(Warp *warp, uint64_t lane, uint64_t address, size_t bytes, LocalUse use);
/// Writes the data of a copy that localAccess has announced.
void localLand(Warp *warp, const AsyncCopy *copy);

// global_races.c

/// Marks the regions that are to be watched. The history lives in `arena`.
struct History *historyCreate(Launch *launch, Arena *arena);
/// Checks and records the lane's access to a watched region. With `data`, it also stores that.
bool historyVisit(Warp *warp, uint64_t lane, const Region *region, uint8_t *place, size_t bytes,
                  const uint8_t *data);

// knowledge.c. Values are immutable, and live in the worker's arena.

/// `agent`'s accesses before `time`, besides those of `knowledge`.
Knowledge knowledgeAdd(const Cluster *cluster, Knowledge knowledge, uint64_t agent, Time time);
Knowledge knowledgeJoin(const Cluster *cluster, Knowledge a, Knowledge b);
/// The time before which `agent`'s accesses are known.
Time knowledgeTime(const Launch *launch, Knowledge knowledge, uint64_t agent);
/// The agents of one block have numbers that differ only in this many low bits.
enum { AGENT_BITS = 12 };

// ordering.c, for programs with atomics

void orderingFence(Warp *warp);
/// These two surround the lane's part in the atomic access at hand.
void orderingBeginAtomic(Warp *warp, uint64_t lane);
void orderingEndAtomic(Warp *warp, uint64_t lane, const void *place);
/// These pass on what threads know: among the active lanes, a block, and a cluster.
void orderingShareInWarp(Warp *warp);
void orderingShareInBlock(Block *block);
void orderingArrive(Warp *warp);
void orderingWait(Warp *warp);
/// Whether the lane has acquired an access by that cluster.
bool orderingKnows(const Warp *warp, uint64_t lane, uint64_t cluster, LocalAccess earlier,
                   bool wasAtomic);

// waiting.c, for programs with atomics

/// Notes an atomic access to `place`, and ends the warp's turn if memory is as it was.
void warpNoteAtomic(Warp *warp, const void *place, bool changedMemory);
/// Makes a polling warp ready, unless it would only find the same again.
void warpResumePolling(Warp *warp);
bool warpReportPolling(const Warp *warp);
/// Checks that `cluster` has waited at the grid barrier as often as `leader`.
bool clusterCheckGridBarrier(Cluster *cluster, const Cluster *leader);

// counters.c

void countersAllocate(Block *block, const Launch *launch, Arena *arena);
void countersReset(Block *block, const Launch *launch);
bool warpUseCounters(Warp *warp);
/// Makes a warp that is at a counter ready, if its phase has ended.
void countersRelease(Warp *waiter);
/// At the cluster's barrier, a warp learns what every block has received.
void countersPassBarrier(Warp *waiter);
bool countersReportWait(const Warp *waiter);
bool countersCheckExit(Cluster *cluster, const Block *block);

// cluster.c

bool warpAdvanceClock(Warp *warp);
/// Checks that all of the warp's lanes are at the instruction at hand.
bool warpCheckWhole(const Warp *warp, const char *what);
bool warpSynchronize(Warp *warp);
/// It lives in the worker's arena, but for what clusterRelease frees.
Cluster *clusterCreate(const Launch *launch, Worker *worker);
void clusterRelease(Cluster *cluster);
/// Makes it the grid's cluster of that number.
void clusterStart(Cluster *cluster, uint64_t number);
/// Gives each warp a turn, and sets `out_moved` if any took it. The caller takes `cluster->fault`.
bool clusterStep(Cluster *cluster, bool *out_moved);
/// Checks a cluster in which no warp can move.
bool clusterFinish(Cluster *cluster);

// launch.c

NORM_MUST_USE NormStatus launchRun(const Program *program, const NormDispatch *dispatch);

#endif
