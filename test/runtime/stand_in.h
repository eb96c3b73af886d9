// A library that stands in for libcuda and libamdhip64. It keeps the rules of the real drivers that
// the runtime could break: a current context, pointers and streams that belong to one device, what
// a capture forbids, attributes that must be set before a launch, and no use after a fork.
//
// Work is queued, and runs when something waits. The streams then take turns, one operation each,
// so calls that wrongly share a workspace corrupt each other. A kernel runs as the C function of
// the same name in stand_in_kernels.c; any other kernel does nothing.
#ifndef NORM_TEST_RUNTIME_STAND_IN_H
#define NORM_TEST_RUNTIME_STAND_IN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STAND_IN_EXPORT __attribute__((visibility("default")))

enum { STAND_IN_SLOTS = 8, STAND_IN_PROCESSORS = 132, STAND_IN_KERNEL_MICROSECONDS = 3 };

typedef struct StandInLaunch {
  unsigned grid[3];
  unsigned threads;
  unsigned localBytes;
  unsigned cluster;
  bool dependent;
  bool cooperative;
  int device;
  uint64_t slots[STAND_IN_SLOTS];
} StandInLaunch;

typedef struct StandIn {
  // Set by tests.
  int deviceCount;
  int hipVersion;
  unsigned initResult;
  size_t largestAllocation;
  unsigned largestCluster;       // on the device, as in a MIG slice
  unsigned largestStreamCluster; // on all but the default stream, as in a green context
  unsigned largestStreamGrid;    // likewise, of a cooperative launch
  // Read by tests.
  int initializedBy; // a process id
  int live;          // contexts, allocations, modules, streams, events and graphs
  int allocations;   // ever
  int loads;         // ever
  int launches;      // ever
  int refusals;      // of clusters and cooperative launches, ever
  int queued;
  unsigned fault; // sticks, as on a real device
  StandInLaunch last;
  char lastImage[4096];
} StandIn;

STAND_IN_EXPORT extern StandIn standIn;

/// The calling thread's device, or -1 if it has none.
STAND_IN_EXPORT int standInGetCurrent(void);

/// Runs what is queued, as a GPU does while the host is elsewhere.
STAND_IN_EXPORT void standInRunQueued(void);

typedef struct StandInKernel {
  const char *name;
  const char *parameters; // the width of each in bytes, as a digit
  /// Returns its time in microseconds.
  double (*run)(const StandInLaunch *launch);
} StandInKernel;

const StandInKernel *standInFindKernel(const char *name);

/// The memory at an address, or NULL, with a fault, unless `device` has all of it.
void *standInReach(int device, uint64_t address, size_t bytes);

#endif
