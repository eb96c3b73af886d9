// What the kernels of the tests do, for the stand-in driver.

#include "test/runtime/stand_in.h"

#include "norm/Executable.h"

#include <stdlib.h>
#include <string.h>

// (to, from, count, addend): to[i] = from[i] + addend, or with from[count - 1 - i].
static double map(const StandInLaunch *launch, bool reverse) {
  size_t count = launch->slots[2];
  size_t threads = (size_t)launch->grid[0] * launch->threads;
  int32_t *to = standInReach(launch->device, launch->slots[0], count * sizeof *to);
  const int32_t *from = standInReach(launch->device, launch->slots[1], count * sizeof *from);
  for (size_t i = 0; to && from && i < count && i < threads; i++)
    to[i] = from[reverse ? count - 1 - i : i] + (int32_t)launch->slots[3];
  return STAND_IN_KERNEL_MICROSECONDS;
}

static double add(const StandInLaunch *launch) {
  return map(launch, false);
}

static double reverse(const StandInLaunch *launch) {
  return map(launch, true);
}

// (to, from, count, addend, behaviour, microseconds): adds, but for these behaviours.
static double scripted(const StandInLaunch *launch) {
  enum { FAULTS = 1, IDLES, SPOILS_ITS_INPUT, SLOWS_DOWN, LAUNCHES_AT_FULL_SPEED = 300 };
  static int launches;
  uint64_t behaviour = launch->slots[4];
  if (behaviour == FAULTS)
    standInReach(launch->device, 0, 1);
  if (behaviour == SPOILS_ITS_INPUT)
    *(int32_t *)standInReach(launch->device, launch->slots[1], sizeof(int32_t)) = -1;
  if (behaviour != IDLES)
    map(launch, false);
  bool isSlowed = behaviour == SLOWS_DOWN && ++launches > LAUNCHES_AT_FULL_SPEED;
  return (double)launch->slots[5] * (isSlowed ? 2 : 1);
}

// (to, from, count, addend, record, ticket): adds. An addend of 1 fails assert 0, and 2 assert 1.
static double checked(const StandInLaunch *launch) {
  uint64_t addend = launch->slots[3];
  uint64_t ticket = launch->slots[5];
  NormFailureRecord *record = standInReach(launch->device, launch->slots[4], sizeof *record);
  if (record && (addend == 1 || addend == 2) && !record->failed && record->reported != ticket)
    record->failed = ticket + addend - 1;
  return map(launch, false);
}

// (to, from, count, addend, counters, scratch): reverses and adds, in one launch. It faults unless
// that is cooperative and the counters are zero.
static double together(const StandInLaunch *launch) {
  static const char zeros[NORM_COUNTER_BYTES];
  const void *counters = standInReach(launch->device, launch->slots[4], sizeof zeros);
  if (!launch->cooperative || !counters || memcmp(counters, zeros, sizeof zeros) != 0)
    standIn.fault = 719;
  StandInLaunch wide = *launch;
  wide.grid[0] = UINT32_MAX;
  return map(&wide, true);
}

// (to): each block writes its rank in its cluster.
static double rank(const StandInLaunch *launch) {
  int32_t *to = standInReach(launch->device, launch->slots[0], launch->grid[0] * sizeof *to);
  for (unsigned block = 0; to && block < launch->grid[0]; block++)
    to[block] = (int32_t)(block % launch->cluster);
  return STAND_IN_KERNEL_MICROSECONDS;
}

// Blocks of 256 are the fastest, at 2 microseconds.
static double copy(const StandInLaunch *launch) {
  size_t bytes = 16 * launch->slots[2];
  void *to = standInReach(launch->device, launch->slots[0], bytes);
  const void *from = standInReach(launch->device, launch->slots[1], bytes);
  if ((size_t)launch->grid[0] * launch->threads < launch->slots[2])
    standIn.fault = 719;
  else if (to && from)
    memcpy(to, from, bytes);
  return 2 + abs((int)launch->threads - 256) / 128.0;
}

static double nothing(const StandInLaunch *launch) {
  (void)launch;
  return STAND_IN_KERNEL_MICROSECONDS;
}

const StandInKernel *standInFindKernel(const char *name) {
  static const StandInKernel kernels[] = {{"add_kernel", "8884", add},
                                          {"reverse_kernel", "8884", reverse},
                                          {"roomy_kernel", "8884", add},
                                          {"dependent_kernel", "8884", add},
                                          {"scripted_kernel", "888488", scripted},
                                          {"checked_kernel", "888488", checked},
                                          {"together_kernel", "888488", together},
                                          {"rank_kernel", "8", rank},
                                          {"norm_copy", "888", copy},
                                          {"record_kernel", "88888888", nothing},
                                          {NULL, "", nothing}};
  const StandInKernel *kernel = kernels;
  while (kernel->name && strcmp(kernel->name, name) != 0)
    kernel++;
  return kernel;
}
