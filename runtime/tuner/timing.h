// What timing one call and tuning share: sets of buffers, and graphs that rotate over them.
#ifndef NORM_RUNTIME_TUNER_TIMING_H
#define NORM_RUNTIME_TUNER_TIMING_H

#include "runtime/drivers/asserts.h"
#include "runtime/launch/function.h"

enum { ALLOCATION_ALIGNMENT = 256 };

typedef struct Bench {
  NormDevice *device;
  NormStream stream;
  int sets;
  size_t setBytes;
  char *memory;
  NormStatus (*launch)(struct Bench *bench, char *set);
  void *context;
  AssertPause pause;
} Bench;

/// How many sets keep the cache from serving a call that moves these bytes.
int benchCountSets(int64_t movedBytes);
char *benchSet(const Bench *bench, int index);
/// The calls in one graph.
int benchLaunches(const Bench *bench);
NORM_MUST_USE NormStatus benchCapture(Bench *bench, NormGraph **out_graph);
/// From here to benchClose, the calling thread is told of no failed assert.
NORM_MUST_USE NormStatus benchTakeStream(Bench *bench);
/// Gives the stream back, and frees the memory.
void benchClose(Bench *bench);

/// A call whose tensors lie in a bench's sets. It is the context of timedCallLaunch.
typedef struct TimedCall {
  const NormArgument *originals;
  size_t count;
  int64_t offsets[NORM_MAX_PARAMETERS]; // within a set; -1 for what all the sets share
  NormArgument arguments[NORM_MAX_PARAMETERS];
  void *workspace;
  Call call;
} TimedCall;

/// Sets the offsets, and returns the size of a set.
size_t timedCallLayOut(TimedCall *timed, const NormSignature *signature);
/// Points `arguments` at a set.
void timedCallPlace(TimedCall *timed, char *set);
/// `call` must have been prepared once, and keeps its variant.
NORM_MUST_USE NormStatus timedCallLaunch(Bench *bench, char *set);

/// The full-size tensors, once each.
int64_t timingCountMovedBytes(const NormArgument *arguments, size_t count);
/// Sorts the times. A `share` of 0.5 gives the median.
double timingQuantile(double *times, size_t count, double share);

#endif
