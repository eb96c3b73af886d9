// The state of a running launch. Each host thread owns one Cluster and runs the grid's clusters on
// it in turn; a kernel without clusters has clusters of one block. A warp runs until it has to
// wait.
#ifndef NORM_CHECK_SIM_MACHINE_H
#define NORM_CHECK_SIM_MACHINE_H

#include "lib/check/sim/program.h"
#include "lib/check/sim/regions.h"
#include "lib/gpu/backend/llvm_ir.h"
#include "norm/DeviceTable.h"

#include <pthread.h>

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
  uint64_t *uniforms; ///< The program's, each repeated for every lane.
  ARRAY(Region) regions;
  uint64_t implicitArguments; ///< The address of AMD's hidden kernel arguments.
  pthread_mutex_t *atomics;
} Launch;

/// A cluster's clock, which moves on at each synchronization. It starts at 1.
typedef uint32_t Time;

typedef struct LocalAccess {
  Time time; ///< 0 for no access.
  uint32_t site : 17;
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
  WARP_DONE,
} WarpState;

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
  Time fencedAt;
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

typedef struct Cluster {
  const Launch *launch;
  Block *blocks;
  Time now;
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
bool warpExchange(const Warp *warp);

// memory.c

bool warpAccess(Warp *warp);
bool warpStartCopies(Warp *warp);
void warpFinishCopies(Warp *warp);

// local_memory.c

typedef enum LocalUse { LOCAL_READ, LOCAL_WRITE, LOCAL_COPY, LOCAL_SEND } LocalUse;

/// Checks and records an access; returns its bytes, or NULL after a fault.
uint8_t *localAccess(Warp *warp, uint64_t lane, uint64_t address, size_t bytes, LocalUse use);
/// Writes the data of a copy that localAccess has announced.
void localLand(Warp *warp, const AsyncCopy *copy);

// counters.c

/// False if memory ran out.
bool countersAllocate(Block *block, const Launch *launch, Arena *arena);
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
/// NULL if memory ran out. It lives in `arena`, but for what clusterRelease frees.
Cluster *clusterCreate(const Launch *launch, Arena *arena);
void clusterRelease(Cluster *cluster);
/// Runs the grid's cluster of that number. The caller takes `cluster->fault`.
bool clusterRun(Cluster *cluster, uint64_t number);

// launch.c

NORM_MUST_USE NormStatus launchRun(const Program *program, const NormDispatch *dispatch);

#endif
