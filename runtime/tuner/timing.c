// Times a call, and the copy that it is compared with, in one way: a graph of launches that rotate
// over several sets of buffers, so that the cache serves none of them, replayed between events.

#include "runtime/tuner/timing.h"

#include "lib/abi/element.h"
#include "lib/support/growable.h"
#include "lib/support/invariant.h"

#include <stdlib.h>
#include <string.h>

enum {
  ROTATED_BYTES = 256 * 1000 * 1000,
  FEWEST_SETS = 2,
  MOST_SETS = 64,
  FEWEST_LAUNCHES = 8,
  WARM_UP_REPLAYS = 3,
  TIMED_REPLAYS = 15,
  VECTOR_BYTES = 16,
  // A tensor with less than this share of the largest one's elements is not full-size.
  FULL_SIZE_SHARE = 16,
  NOISE_BYTES = 1 << 20,
};

int benchCountSets(int64_t movedBytes) {
  int64_t sets = ceilDiv(ROTATED_BYTES, maxInt(movedBytes, 1));
  return (int)minInt(maxInt(sets, FEWEST_SETS), MOST_SETS);
}

static NormStream swapSpareStream(NormDevice *device, NormStream stream) {
  pthread_mutex_lock(&device->lock);
  NormStream spare = device->spareStream;
  device->spareStream = stream;
  pthread_mutex_unlock(&device->lock);
  return spare;
}

// Benches hand one stream on. With CUDA's driver 580, once a process has copied device memory on a
// second new stream, each of its kernels takes 0.35 us longer for good.
NormStatus benchTakeStream(Bench *bench) {
  assertsPause(bench->device, &bench->pause);
  bench->stream = swapSpareStream(bench->device, NULL);
  return bench->stream ? normStatusOk() : normStreamCreate(bench->device, &bench->stream);
}

static NormStatus benchOpen(Bench *bench, int64_t movedBytes, size_t extraBytes) {
  if (!normDeviceHasGraphs(bench->device))
    return normStatusCreate(NORM_UNAVAILABLE, "%s cannot time kernels", bench->device->info.name);
  bench->sets = benchCountSets(movedBytes);
  size_t bytes = 0;
  if (__builtin_mul_overflow(bench->setBytes, bench->sets, &bytes) ||
      __builtin_add_overflow(bytes, extraBytes, &bytes))
    bytes = SIZE_MAX;
  RETURN_IF_FAILED(benchTakeStream(bench));
  void *memory = NULL;
  NormStatus status = normDeviceAllocate(bench->device, bytes, &memory);
  bench->memory = memory;
  return normStatusPrefix(status, "for %d sets of buffers to time", bench->sets);
}

void benchClose(Bench *bench) {
  if (bench->stream) {
    normStatusDestroy(normStreamSynchronize(bench->device, bench->stream));
    normStreamDestroy(bench->device, swapSpareStream(bench->device, bench->stream));
  }
  normDeviceFree(bench->device, bench->memory);
  assertsResume(bench->device, &bench->pause);
}

char *benchSet(const Bench *bench, int index) {
  INVARIANT(index >= 0 && index <= bench->sets); // What the sets share lies after the last.
  return bench->memory ? bench->memory + (size_t)index * bench->setBytes : NULL;
}

int benchLaunches(const Bench *bench) {
  return (int)maxInt(bench->sets, FEWEST_LAUNCHES);
}

NormStatus benchCapture(Bench *bench, NormGraph **out_graph) {
  RETURN_IF_FAILED(normStreamBeginCapture(bench->device, bench->stream));
  NormStatus status = normStatusOk();
  for (int i = 0; i < benchLaunches(bench) && normStatusIsOk(status); i++)
    status = bench->launch(bench, benchSet(bench, i % bench->sets));
  NormStatus ended = normStreamEndCapture(bench->device, bench->stream, out_graph);
  if (normStatusIsOk(status))
    return ended;
  normStatusDestroy(ended);
  return status;
}

static int compareTimes(const void *a, const void *b) {
  double left = *(const double *)a;
  double right = *(const double *)b;
  return (left > right) - (left < right);
}

double timingQuantile(double *times, size_t count, double share) {
  INVARIANT(count >= 1 && share >= 0 && share < 1);
  qsort(times, count, sizeof *times, compareTimes);
  return times[(size_t)((double)count * share)];
}

static NormStatus benchReplay(Bench *bench, NormGraph *graph, double *out_microseconds) {
  NormDevice *device = bench->device;
  double times[TIMED_REPLAYS];
  for (int i = -WARM_UP_REPLAYS; i < TIMED_REPLAYS; i++)
    RETURN_IF_FAILED(
        device->table.timeGraph(device->self, bench->stream, graph, &times[maxInt(i, 0)]));
  *out_microseconds = timingQuantile(times, TIMED_REPLAYS, 0.5) / benchLaunches(bench);
  return normStatusOk();
}

// One plain launch comes first, so that nothing is loaded during the capture.
static NormStatus benchTime(Bench *bench, double *out_microseconds) {
  RETURN_IF_FAILED(bench->launch(bench, benchSet(bench, 0)));
  RETURN_IF_FAILED(normStreamSynchronize(bench->device, bench->stream));
  NormGraph *graph = NULL;
  NormStatus status = benchCapture(bench, &graph);
  if (normStatusIsOk(status))
    status = benchReplay(bench, graph, out_microseconds);
  normGraphDestroy(bench->device, graph);
  return status;
}

//===-- A call ---------------------------------------------------------------------------------===

// A broadcast element is moved once.
static int64_t distinctElements(const NormArgument *tensor) {
  int64_t count = normArgumentGetSpanBytes(tensor) > 0;
  for (int d = 0; count && d < tensor->rank; d++)
    count *= tensor->strides[d] ? tensor->sizes[d] : 1;
  return count;
}

static const NormArgument *findLargest(const NormArgument *arguments, size_t count) {
  const NormArgument *largest = arguments;
  for (const NormArgument *next = arguments; next < arguments + count; next++) {
    int64_t more = distinctElements(next) - distinctElements(largest);
    if (more > 0 || (more == 0 && next->rank > largest->rank))
      largest = next;
  }
  return largest;
}

// A weight has the trailing sizes of the data. With a single row it is as large as the data.
static bool isWeight(const NormArgument *tensor, const NormArgument *largest) {
  int missing = largest->rank - tensor->rank;
  return missing > 0 && memcmp(tensor->sizes, largest->sizes + missing,
                               (size_t)tensor->rank * sizeof(int64_t)) == 0;
}

int64_t timingCountMovedBytes(const NormArgument *arguments, size_t count) {
  const NormArgument *largest = findLargest(arguments, count);
  int64_t bytes = 0;
  for (const NormArgument *next = arguments; next < arguments + count; next++) {
    int64_t elements = distinctElements(next);
    if (elements && !isWeight(next, largest) &&
        elements >= ceilDiv(distinctElements(largest), FULL_SIZE_SHARE))
      bytes += bytesOfElements(elementSizeOf(next->element), elements);
  }
  return bytes;
}

// Weights that are only read stay in the cache in real use too, so the sets share them. Every copy
// keeps its original's alignment, and so its variant. Returns the size of a set.
size_t timedCallLayOut(TimedCall *timed, const NormSignature *signature) {
  const NormArgument *largest = findLargest(timed->originals, timed->count);
  int64_t end = 0;
  for (size_t i = 0; i < timed->count; i++) {
    const NormArgument *tensor = &timed->originals[i];
    const NormParameter *info = &signature->parameters[i].info;
    int64_t span = normArgumentGetSpanBytes(tensor);
    bool onlyRead = (int)i < signature->syntax.inputCount && info->overwrittenBy < 0;
    if (!span || (onlyRead && isWeight(tensor, largest))) {
      timed->offsets[i] = -1;
    } else if (info->overwrites >= 0) {
      timed->offsets[i] = timed->offsets[info->overwrites];
    } else {
      timed->offsets[i] = end + (int64_t)((uintptr_t)tensor->data % ALLOCATION_ALIGNMENT);
      end = roundUp(timed->offsets[i] + span, ALLOCATION_ALIGNMENT);
    }
  }
  return (size_t)end;
}

static NormStatus fillSets(const Bench *bench, const TimedCall *timed, int inputCount) {
  for (int set = 0; set < bench->sets; set++) {
    for (int i = 0; i < inputCount; i++) {
      const NormArgument *input = &timed->originals[i];
      if (timed->offsets[i] >= 0)
        RETURN_IF_FAILED(normDeviceCopy(bench->device, bench->stream,
                                        benchSet(bench, set) + timed->offsets[i], input->data,
                                        (size_t)normArgumentGetSpanBytes(input)));
    }
  }
  return normStatusOk();
}

void timedCallPlace(TimedCall *timed, char *set) {
  for (size_t i = 0; i < timed->count; i++) {
    timed->arguments[i] = timed->originals[i];
    if (timed->offsets[i] >= 0)
      timed->arguments[i].data = set + timed->offsets[i];
  }
}

NormStatus timedCallLaunch(Bench *bench, char *set) {
  TimedCall *timed = bench->context;
  Call *call = &timed->call;
  timedCallPlace(timed, set);
  const Choice *choice = call->choice;
  RETURN_IF_FAILED(
      callPrepare(call->function, bench->stream, timed->arguments, timed->count, call));
  if (call->choice != choice)
    return INVALID_ARGUMENT("the call cannot be timed: copies of its tensors take another variant");
  return callDispatch(call, timed->workspace);
}

static NormStatus timeCall(Bench *bench, NormFunction *function, NormTiming *timing) {
  TimedCall *timed = bench->context;
  const NormSignature *signature = function->executable->signature;
  RETURN_IF_FAILED(callPrepare(function, NULL, timed->originals, timed->count, &timed->call));
  bench->device = timed->call.function->device;
  bench->setBytes = timedCallLayOut(timed, signature);
  timing->bytes = timingCountMovedBytes(timed->originals, timed->count);
  RETURN_IF_FAILED(benchOpen(bench, timing->bytes, timed->call.workspaceBytes));
  timed->workspace = benchSet(bench, bench->sets);
  timing->sets = bench->sets;
  timing->launches = benchLaunches(bench);
  RETURN_IF_FAILED(fillSets(bench, timed, signature->syntax.inputCount));
  return benchTime(bench, &timing->microseconds);
}

NormStatus normFunctionTime(NormFunction *function, const NormArgument *arguments, size_t count,
                            NormTiming *out_timing) {
  TimedCall *timed = calloc(1, sizeof *timed);
  if (!timed)
    return statusOutOfMemory();
  timed->originals = arguments;
  timed->count = count;
  Bench bench = {.device = function->device, .launch = timedCallLaunch, .context = timed};
  NormTiming timing = {0};
  NormStatus status = timeCall(&bench, function, &timing);
  benchClose(&bench);
  free(timed);
  RETURN_IF_FAILED(status);
  return GROWABLE_WRITE(NormTiming, out_timing, &timing);
}

//===-- The copy -------------------------------------------------------------------------------===

typedef struct TimedCopy {
  size_t vectors;
  int threads;
} TimedCopy;

static NormStatus launchCopy(Bench *bench, char *set) {
  const TimedCopy *copy = bench->context;
  NormDevice *device = bench->device;
  return device->table.launchCopy(device->self, bench->stream, set + bench->setBytes / 2, set,
                                  copy->vectors, copy->threads);
}

// Zeros draw less power than real data, which would flatter the floor.
static NormStatus fillWithNoise(const Bench *bench) {
  size_t total = bench->setBytes * (size_t)bench->sets;
  size_t filled = total < NOISE_BYTES ? total : NOISE_BYTES;
  uint32_t *noise = malloc(filled);
  if (!noise)
    return statusOutOfMemory();
  uint64_t state = 1;
  for (size_t i = 0; i < filled / sizeof *noise; i++) {
    state = state * UINT64_C(6364136223846793005) + 1;
    noise[i] = (uint32_t)(state >> 32);
  }
  NormStatus status = normDeviceWrite(bench->device, bench->stream, bench->memory, noise, filled);
  free(noise);
  for (; filled < total && normStatusIsOk(status); filled *= 2)
    status = normDeviceCopy(bench->device, bench->stream, bench->memory + filled, bench->memory,
                            total - filled < filled ? total - filled : filled);
  return status;
}

static NormStatus timeCopy(Bench *bench, int64_t bytes, double *out_microseconds) {
  static const int blockSizes[] = {128, 256, 512};
  TimedCopy *copy = bench->context;
  copy->vectors = (size_t)ceilDiv(ceilDiv(bytes, 2), VECTOR_BYTES);
  bench->setBytes = 2 * (size_t)roundUp(ceilDiv(bytes, 2), ALLOCATION_ALIGNMENT);
  RETURN_IF_FAILED(benchOpen(bench, bytes, 0));
  RETURN_IF_FAILED(fillWithNoise(bench));
  for (size_t i = 0; i < COUNT_OF(blockSizes); i++) {
    double microseconds = 0;
    copy->threads = blockSizes[i];
    RETURN_IF_FAILED(benchTime(bench, &microseconds));
    if (i == 0 || microseconds < *out_microseconds)
      *out_microseconds = microseconds;
  }
  return normStatusOk();
}

static bool recallCopy(NormDevice *device, int64_t bytes, double *out_microseconds) {
  pthread_mutex_lock(&device->lock);
  const CopyTime *time = device->copyTimes;
  while (time && time->bytes != bytes)
    time = time->next;
  if (time)
    *out_microseconds = time->microseconds;
  pthread_mutex_unlock(&device->lock);
  return time != NULL;
}

static void rememberCopy(NormDevice *device, int64_t bytes, double microseconds) {
  CopyTime *time = malloc(sizeof *time);
  if (!time)
    return;
  pthread_mutex_lock(&device->lock);
  *time = (CopyTime){device->copyTimes, bytes, microseconds};
  device->copyTimes = time;
  pthread_mutex_unlock(&device->lock);
}

NormStatus normDeviceTimeCopy(NormDevice *device, int64_t bytes, double *out_microseconds) {
  if (bytes <= 0)
    return INVALID_ARGUMENT("there is nothing to time: no bytes are moved");
  if (recallCopy(device, bytes, out_microseconds))
    return normStatusOk();
  TimedCopy copy = {0};
  Bench bench = {.device = device, .launch = launchCopy, .context = &copy};
  NormStatus status = timeCopy(&bench, bytes, out_microseconds);
  benchClose(&bench);
  if (normStatusIsOk(status))
    rememberCopy(device, bytes, *out_microseconds);
  return status;
}
