#include "test/runtime/stand_in.h"

#include "runtime/drivers/driver.h"

#include <elf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
  INVALID_VALUE = 1,
  INVALID_CONTEXT = 201,
  INVALID_PTX = 218,
  NOT_FOUND = 500,
  CAPTURE_UNSUPPORTED = 900,
  CAPTURE_INVALIDATED = 901,
  INVALID_CLUSTER_SIZE = 912,
};
enum { MOST_DEVICES = 4, MOST_OBJECTS = 1 << 16, STATIC_LOCAL = 48 << 10, MAX_LOCAL = 227 << 10 };
enum { OBJECT_BYTES = 256 };
#define MEMORY_BYTES ((size_t)80 << 30)

#ifdef STAND_IN_ROCM_5
enum { HIP_VERSION = HIP_RELEASE(5, 6) };
#else
enum { HIP_VERSION = HIP_RELEASE(6, 3) };
#endif

StandIn standIn = {.deviceCount = 2,
                   .largestCluster = 16,
                   .largestStreamCluster = 16,
                   .largestStreamGrid = UINT32_MAX,
                   .hipVersion = HIP_VERSION,
                   .largestAllocation = (size_t)8 << 30};

// Objects are never reused, so a stale handle is recognized. One struct serves every kind.
typedef struct Object {
  enum { GONE, MEMORY, MODULE, KERNEL, STREAM, EVENT, GRAPH } kind;
  int device;
  enum { ON_DEVICE, PINNED, MANAGED } place; // of memory; every device reaches the last two
  char *bytes;                               // memory, or a module's image
  size_t size;
  struct Object *module; // a kernel's
  const StandInKernel *twin;
  int attributes[16];
  struct Operation *queue; // a stream's or a graph's
  struct Object *capture;  // the graph that a stream is recording
  bool spoiled;
  double time;
} Object;

typedef struct Operation {
  struct Operation *next;
  enum { COPY, FILL, LAUNCH, RECORD, DELAY, HOLD } kind; // HOLD is a user object
  void *to;
  const void *from;
  size_t size;
  int value;
  Object *object;
  StandInLaunch launch;
} Operation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Object objects[MOST_OBJECTS];
static Object *nextObject = objects + MOST_DEVICES; // the default streams come first
static char contexts[MOST_DEVICES];
static int captures;
static int replays;
static double now;
static _Thread_local int current[8] = {-1};
static _Thread_local int depth;
static _Thread_local unsigned captureMode;

int standInGetCurrent(void) {
  return current[depth];
}

static Object *create(int kind) {
  if (nextObject == objects + MOST_OBJECTS)
    abort();
  *nextObject = (Object){.kind = kind, .device = current[depth]};
  standIn.live += kind != KERNEL;
  return nextObject++;
}

// The graph holds it, and so does each replay that is queued.
typedef struct UserObject {
  int holders;
  void (*destroy)(void *);
  void *data;
} UserObject;

static void dropUserObject(UserObject *object) {
  if (--object->holders)
    return;
  object->destroy(object->data);
  free(object);
}

static unsigned destroy(Object *object, unsigned kind) {
  if (!object || object->kind != kind)
    abort();
  while (object->queue) {
    Operation *operation = object->queue;
    object->queue = operation->next;
    if (operation->kind == HOLD)
      dropUserObject(operation->to);
    free(operation);
  }
  free(object->bytes);
  *object = (Object){.kind = GONE};
  standIn.live--;
  return 0;
}

static Object *findMemory(uint64_t address) {
  for (Object *object = objects; object < nextObject; object++)
    if (object->kind == MEMORY && address - (uintptr_t)object->bytes < object->size)
      return object;
  return NULL;
}

void *standInReach(int device, uint64_t address, size_t bytes) {
  Object *memory = findMemory(address);
  size_t offset = memory ? address - (uintptr_t)memory->bytes : 0;
  if (memory && (memory->device == device || memory->place != ON_DEVICE) &&
      bytes <= memory->size - offset)
    return memory->bytes + offset;
  standIn.fault = DRIVER_ILLEGAL_ADDRESS;
  return NULL;
}

//===-- Queues ---------------------------------------------------------------------------------===

// A copy takes a microsecond.
static void run(const Operation *operation) {
  now += operation->kind == COPY;
  if (operation->kind == COPY)
    memcpy(operation->to, operation->from, operation->size);
  else if (operation->kind == FILL)
    memset(operation->to, operation->value, operation->size);
  else if (operation->kind == RECORD)
    operation->object->time = now;
  else if (operation->kind == HOLD)
    dropUserObject(operation->to);
  else if (operation->kind == DELAY)
    now += operation->value;
  else if (operation->object->module->kind == MODULE)
    now += operation->object->twin->run(&operation->launch);
  else
    standIn.fault = DRIVER_LAUNCH_FAILED;
}

static unsigned drain(void) {
  while (standIn.queued) {
    for (Object *stream = objects; stream < nextObject; stream++) {
      Operation *operation = stream->kind == GRAPH ? NULL : stream->queue;
      if (!operation)
        continue;
      stream->queue = operation->next;
      standIn.queued--;
      run(operation);
      free(operation);
    }
  }
  return standIn.fault;
}

static Object *streamOf(void *handle) {
  Object *stream = (uintptr_t)handle <= 2 ? &objects[current[depth]] : handle;
  bool valid = stream != handle || (stream->kind == STREAM && stream->device == current[depth]);
  return valid ? stream : NULL;
}

static unsigned enqueue(void *handle, Operation contents) {
  Object *stream = streamOf(handle);
  if (!stream)
    return DRIVER_INVALID_HANDLE;
  Operation **end = stream->capture ? &stream->capture->queue : &stream->queue;
  while (*end)
    end = &(*end)->next;
  *end = malloc(sizeof **end);
  if (!*end)
    abort();
  **end = contents;
  (*end)->next = NULL;
  standIn.queued += !stream->capture;
  return 0;
}

static unsigned spoilCaptures(void) {
  for (Object *stream = objects; stream < nextObject; stream++)
    if (stream->capture)
      stream->capture->spoiled = true;
  return CAPTURE_UNSUPPORTED;
}

static bool isForbidden(void) {
  return captures && captureMode != DRIVER_CAPTURE_RELAXED;
}

void standInRunQueued(void) {
  pthread_mutex_lock(&lock);
  drain();
  pthread_mutex_unlock(&lock);
}

//===-- Operations -----------------------------------------------------------------------------===

static unsigned initialize(void) {
  if (!standIn.initializedBy)
    standIn.initializedBy = getpid();
  return standIn.initializedBy == getpid() ? standIn.initResult : DRIVER_NOT_INITIALIZED;
}

static unsigned allocate(void **out, size_t size, int place) {
  if (isForbidden())
    return spoilCaptures();
  if (size > standIn.largestAllocation || posix_memalign(out, 256, size))
    return DRIVER_OUT_OF_MEMORY;
  Object *memory = create(MEMORY);
  memory->bytes = *out;
  memory->size = size;
  memory->place = place;
  standIn.allocations++;
  return 0;
}

// Every object takes some of the device's memory, so that one which is never freed shows.
static unsigned describeMemory(size_t *out_free, size_t *out_total) {
  *out_free = *out_total = MEMORY_BYTES;
  *out_free -= (size_t)standIn.live * OBJECT_BYTES;
  for (const Object *object = objects; object < nextObject; object++)
    *out_free -= object->size;
  return 0;
}

static unsigned release(Object *object, unsigned kind) {
  if (isForbidden())
    return spoilCaptures();
  drain();
  return destroy(object, kind);
}

static unsigned copy(void *to, const void *from, size_t size, void *stream, bool toDevice,
                     bool fromDevice) {
  bool valid = (!toDevice || findMemory((uintptr_t)to + size - 1)) &&
               (!fromDevice || findMemory((uintptr_t)from + size - 1));
  return valid ? enqueue(stream, (Operation){.kind = COPY, .to = to, .from = from, .size = size})
               : INVALID_VALUE;
}

static unsigned synchronize(void *handle) {
  const Object *stream = streamOf(handle);
  if (!stream)
    return DRIVER_INVALID_HANDLE;
  return stream->capture ? spoilCaptures() : drain();
}

static unsigned beginCapture(Object *stream) {
  if (!stream || stream->capture)
    return CAPTURE_UNSUPPORTED;
  stream->capture = create(GRAPH);
  captures++;
  return 0;
}

static unsigned endCapture(Object *stream, void **out) {
  Object *graph = stream->capture;
  if (!graph)
    return INVALID_VALUE;
  stream->capture = NULL;
  captures--;
  *out = graph->spoiled ? NULL : graph;
  return *out ? 0 : destroy(graph, GRAPH) + CAPTURE_INVALIDATED;
}

static unsigned getCapture(const Object *stream, unsigned *state, uint64_t *id) {
  if (!stream)
    return DRIVER_INVALID_HANDLE;
  *state = stream->capture != NULL;
  if (stream->capture)
    *id = (uint64_t)(stream->capture - objects);
  return 0;
}

static unsigned instantiate(void **out, Object *graph) {
  Object *instance = *out = create(GRAPH);
  instance->queue = graph->queue;
  graph->queue = NULL;
  return 0;
}

// Every fourth replay is slow, as noise that a median must ignore.
static unsigned launchGraph(const Object *graph, void *stream) {
  unsigned result = enqueue(stream, (Operation){.kind = DELAY, .value = ++replays % 4 ? 0 : 1000});
  for (const Operation *operation = graph->queue; operation && !result;
       operation = operation->next) {
    result = enqueue(stream, *operation);
    if (operation->kind == HOLD)
      ((UserObject *)operation->to)->holders++;
  }
  return result;
}

static unsigned createUserObject(UserObject **out, UserObject contents) {
  *out = malloc(sizeof **out);
  if (!*out)
    abort();
  **out = contents;
  return 0;
}

static unsigned holdUserObject(Object *graph, UserObject *object) {
  Operation *operation = malloc(sizeof *operation);
  if (!operation)
    abort();
  *operation = (Operation){graph->queue, HOLD, .to = object};
  graph->queue = operation;
  return 0;
}

// An image is ELF, which ends with one of its header tables, or else text.
static size_t measureImage(const char *image) {
  if (strncmp(image, ELFMAG, SELFMAG) != 0)
    return strlen(image);
  Elf64_Ehdr header;
  memcpy(&header, image, sizeof header);
  size_t sections = header.e_shoff + (size_t)header.e_shnum * header.e_shentsize;
  size_t segments = header.e_phoff + (size_t)header.e_phnum * header.e_phentsize;
  return sections > segments ? sections : segments;
}

static unsigned load(void **out, const char *image, char *log, size_t logSize) {
  if (isForbidden())
    return spoilCaptures();
  if (!strcmp(image, "invalid")) {
    (void)snprintf(log, logSize, "ptxas application ptx input, line 1; fatal");
    return INVALID_PTX;
  }
  Object *module = *out = create(MODULE);
  module->size = measureImage(image);
  module->bytes = malloc(module->size + 1);
  if (!module->bytes)
    abort();
  memcpy(module->bytes, image, module->size);
  (void)snprintf(standIn.lastImage, sizeof standIn.lastImage, "%s", image);
  standIn.loads++;
  return 0;
}

static unsigned getKernel(void **out, Object *module, const char *name) {
  if (!memmem(module->bytes, module->size, name, strlen(name)))
    return NOT_FOUND;
  Object *kernel = *out = create(KERNEL);
  kernel->module = module;
  kernel->twin = standInFindKernel(name);
  kernel->attributes[DRIVER_KERNEL_REGISTERS] = 40;
  kernel->attributes[DRIVER_KERNEL_STATIC_LOCAL] = 128;
  kernel->attributes[DRIVER_KERNEL_SPILLS] = 8;
  kernel->attributes[CUDA_KERNEL_MAX_DYNAMIC_LOCAL] = STATIC_LOCAL;
  return 0;
}

static unsigned launch(Object *kernel, StandInLaunch launch, void *stream, void **parameters) {
  if (kernel->module->kind != MODULE || kernel->device != current[depth])
    return DRIVER_INVALID_HANDLE;
  if (!launch.grid[0] || (int)launch.localBytes > kernel->attributes[CUDA_KERNEL_MAX_DYNAMIC_LOCAL])
    return INVALID_VALUE;
  if (launch.grid[0] % launch.cluster ||
      (launch.cluster > 8 && !kernel->attributes[CUDA_KERNEL_LARGE_CLUSTERS]))
    return INVALID_CLUSTER_SIZE;
  if (launch.cluster > standIn.largestCluster ||
      (stream && launch.cluster > standIn.largestStreamCluster)) {
    standIn.refusals++;
    return INVALID_CLUSTER_SIZE;
  }
  if (launch.cooperative && stream && launch.grid[0] > standIn.largestStreamGrid) {
    standIn.refusals++;
    return DRIVER_GRID_TOO_LARGE;
  }
  for (int i = 0; kernel->twin->parameters[i]; i++)
    memcpy(&launch.slots[i], parameters[i], (size_t)(kernel->twin->parameters[i] - '0'));
  launch.device = kernel->device;
  standIn.last = launch;
  standIn.launches++;
  return enqueue(stream, (Operation){.kind = LAUNCH, .object = kernel, .launch = launch});
}

static StandInLaunch readConfig(const CudaLaunchConfig *config) {
  StandInLaunch launch = {{config->grid[0], config->grid[1], config->grid[2]},
                          config->block[0],
                          config->localBytes,
                          .cluster = 1};
  for (unsigned i = 0; i < config->attributeCount; i++) {
    if (config->attributes[i].id == CUDA_LAUNCH_CLUSTER)
      launch.cluster = config->attributes[i].value.cluster[0];
    if (config->attributes[i].id == CUDA_LAUNCH_COOPERATIVE)
      launch.cooperative = config->attributes[i].value.allowed;
    if (config->attributes[i].id == CUDA_LAUNCH_DEPENDENT)
      launch.dependent = config->attributes[i].value.allowed;
  }
  return launch;
}

static unsigned countClusters(int *out, const Object *kernel, unsigned cluster) {
  *out = cluster > standIn.largestCluster ? 0 : 240 / (int)cluster;
  return cluster > 8 && !kernel->attributes[CUDA_KERNEL_LARGE_CLUSTERS] ? INVALID_CLUSTER_SIZE : 0;
}

// Pinned and managed memory have an ordinal too, and CUDA gives managed memory the device's type.
static unsigned describePointer(unsigned count, const unsigned *names, void **values,
                                void *pointer) {
  const Object *memory = findMemory((uintptr_t)pointer);
  for (unsigned i = 0; i < count; i++) {
    int *value = values[i];
    if (names[i] == CUDA_POINTER_ORDINAL)
      *value = memory ? memory->device : -2;
    else if (names[i] == CUDA_POINTER_MANAGED)
      *value = memory && memory->place == MANAGED;
    else
      *value = memory ? CUDA_MEMORY_DEVICE - (memory->place == PINNED) : 0;
  }
  return 0;
}

// HIP gives managed memory the host's type, and reads through an unknown pointer for its type.
static unsigned describeHipPointer(int *value, unsigned name, void *pointer) {
  const Object *memory = findMemory((uintptr_t)pointer);
  if (name == HIP_POINTER_ORDINAL) {
    *value = memory ? memory->device : -2;
    return memory ? 0 : INVALID_VALUE;
  }
  if (!memory)
    abort();
  int onDevice = standIn.hipVersion < HIP_RELEASE(6, 0) ? HIP_5_MEMORY_DEVICE : HIP_6_MEMORY_DEVICE;
  *value = onDevice - (memory->place != ON_DEVICE);
  return 0;
}

static unsigned describeChip(char *properties, size_t offset) {
  (void)snprintf(properties + offset, 256, "gfx942:sramecc+:xnack-");
  return 0;
}

static unsigned exchangeMode(unsigned *mode) {
  unsigned previous = captureMode;
  captureMode = *mode;
  *mode = previous;
  return 0;
}

static const int cudaAttributes[128] = {[CUDA_MAJOR] = 9,
                                        [CUDA_PROCESSORS] = STAND_IN_PROCESSORS,
                                        [CUDA_MAX_LOCAL] = MAX_LOCAL,
                                        [CUDA_MAX_GRID_X] = INT32_MAX,
                                        [CUDA_MAX_GRID_Y] = 65535,
                                        [CUDA_MAX_GRID_Z] = 65535};
static const int hipAttributes[128] = {
    [HIP_COOPERATIVE_LAUNCH] = 1, [HIP_PROCESSORS] = 304, [HIP_MAX_LOCAL] = 64 << 10};

//===-- Entry points ---------------------------------------------------------------------------===

static unsigned checkState(bool needsDevice) {
  if (standIn.initializedBy != getpid())
    return DRIVER_NOT_INITIALIZED;
  return needsDevice && current[depth] < 0 ? INVALID_CONTEXT : 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DEFINE(name, needsDevice, parameters, ...)                                                 \
  STAND_IN_EXPORT unsigned name parameters {                                                       \
    pthread_mutex_lock(&lock);                                                                     \
    unsigned result = checkState(needsDevice);                                                     \
    result = result ? result : (unsigned)(__VA_ARGS__);                                            \
    pthread_mutex_unlock(&lock);                                                                   \
    return result;                                                                                 \
  }
#define BOTH(cuda, hip, ...) DEFINE(cuda, __VA_ARGS__) DEFINE(hip, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
DEFINE(cuDriverGetVersion, false, (int *v), *v = 13000, 0)
DEFINE(hipRuntimeGetVersion, false, (int *v), *v = standIn.hipVersion, 0)
BOTH(cuDeviceGetCount, hipGetDeviceCount, false, (int *n), *n = standIn.deviceCount, 0)
BOTH(cuDeviceGet, hipDeviceGet, false, (int *d, int ordinal), *d = ordinal, 0)
BOTH(cuDeviceGetName, hipDeviceGetName, false, (char *name, int size, int d),
     snprintf(name, (size_t)size, "Stand-in %d", d) < 0)
BOTH(cuDeviceTotalMem_v2, hipDeviceTotalMem, false, (size_t *n, int d), *n = MEMORY_BYTES, d < 0)
DEFINE(cuMemGetInfo_v2, true, (size_t *n, size_t *all), describeMemory(n, all))
BOTH(cuMemAlloc_v2, hipMalloc, true, (void **p, size_t n), allocate(p, n, ON_DEVICE))
BOTH(cuMemHostAlloc, hipHostMalloc, true, (void **p, size_t n, unsigned flags),
     flags & DRIVER_HOST_MAPPED ? allocate(p, n, PINNED) : INVALID_VALUE)
BOTH(cuMemAllocManaged, hipMallocManaged, true, (void **p, size_t n, unsigned flags),
     flags ? allocate(p, n, MANAGED) : INVALID_VALUE)
BOTH(cuMemFreeHost, hipHostFree, true, (void *p), release(findMemory((uintptr_t)p), MEMORY))
BOTH(cuMemFree_v2, hipFree, true, (void *p), release(findMemory((uintptr_t)p), MEMORY))
BOTH(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, true,
     (void *to, const void *from, size_t n, void *s), copy(to, from, n, s, true, false))
BOTH(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, true,
     (void *to, void *from, size_t n, void *s), copy(to, from, n, s, false, true))
BOTH(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, true,
     (void *to, void *from, size_t n, void *s), copy(to, from, n, s, true, true))
BOTH(cuMemsetD8Async, hipMemsetD8Async, true, (void *to, unsigned char byte, size_t n, void *s),
     enqueue(s, (Operation){.kind = FILL, .to = to, .size = n, .value = byte}))
BOTH(cuStreamCreate, hipStreamCreateWithFlags, true, (void **s, unsigned flags),
     *s = create(STREAM), flags > 1)
BOTH(cuStreamDestroy_v2, hipStreamDestroy, true, (void *s), release(s, STREAM))
BOTH(cuStreamSynchronize, hipStreamSynchronize, true, (void *s), synchronize(s))
BOTH(cuStreamBeginCapture_v2, hipStreamBeginCapture, true, (void *s, unsigned mode),
     mode > 2 ? INVALID_VALUE : beginCapture(s))
BOTH(cuStreamEndCapture, hipStreamEndCapture, true, (void *s, void **g), endCapture(streamOf(s), g))
BOTH(cuStreamGetCaptureInfo, hipStreamGetCaptureInfo, true,
     (void *s, unsigned *state, uint64_t *id), getCapture(streamOf(s), state, id))
BOTH(cuStreamGetCaptureInfo_v2, hipStreamGetCaptureInfo_v2, true,
     (void *s, unsigned *state, uint64_t *id, void **g, void *nodes, size_t *count),
     (void)nodes, *count = 0, *g = streamOf(s)->capture, getCapture(streamOf(s), state, id))
BOTH(cuUserObjectCreate, hipUserObjectCreate, false,
     (UserObject **o, void *data, void (*end)(void *), unsigned n, unsigned flags),
     flags ? createUserObject(o, (UserObject){(int)n, end, data}) : INVALID_VALUE)
BOTH(cuGraphRetainUserObject, hipGraphRetainUserObject, false,
     (void *g, void *o, unsigned n, unsigned flags),
     n == 1 && flags == DRIVER_USER_OBJECT_MOVE ? holdUserObject(g, o) : INVALID_VALUE)
BOTH(cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode, false,
     (unsigned *mode), exchangeMode(mode))
BOTH(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, true,
     (void **e, void *g, unsigned long long flags), flags ? INVALID_VALUE : instantiate(e, g))
BOTH(cuGraphLaunch, hipGraphLaunch, true, (void *e, void *s), launchGraph(e, s))
BOTH(cuGraphDestroy, hipGraphDestroy, false, (void *g), destroy(g, GRAPH))
DEFINE(cuGraphExecDestroy, false, (void *e), destroy(e, GRAPH))
BOTH(cuEventCreate, hipEventCreateWithFlags, true, (void **e, unsigned flags),
     *e = create(EVENT), flags != 0)
BOTH(cuEventDestroy_v2, hipEventDestroy, true, (void *e), destroy(e, EVENT))
BOTH(cuEventRecord, hipEventRecord, true, (void *e, void *s),
     enqueue(s, (Operation){.kind = RECORD, .object = e}))
BOTH(cuEventSynchronize, hipEventSynchronize, true, (void *e), e ? drain() : INVALID_VALUE)
BOTH(cuEventElapsedTime, hipEventElapsedTime, true, (float *ms, Object *a, Object *b),
     *ms = (float)((b->time - a->time) / 1e3), 0)
BOTH(cuModuleGetFunction, hipModuleGetFunction, true, (void **k, void *m, const char *name),
     getKernel(k, m, name))
BOTH(cuFuncGetAttribute, hipFuncGetAttribute, true, (int *v, unsigned a, Object *k),
     *v = k->attributes[a], 0)
BOTH(cuOccupancyMaxActiveBlocksPerMultiprocessor, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor,
     true, (int *n, void *k, int threads, size_t local), *n = local ? 1 : 2048 / threads, !k)

DEFINE(cuDeviceGetAttribute, false, (int *v, unsigned a, int d), *v = cudaAttributes[a], d < 0)
DEFINE(cuDevicePrimaryCtxRetain, false, (void **c, int d), *c = &contexts[d], standIn.live++, 0)
DEFINE(cuDevicePrimaryCtxRelease_v2, false, (int d), standIn.live--, d < 0)
DEFINE(cuCtxGetCurrent, false, (void **c),
       *c = current[depth] < 0 ? NULL : &contexts[current[depth]], 0)
DEFINE(cuCtxPushCurrent_v2, false, (char *c), current[++depth] = (int)(c - contexts), 0)
DEFINE(cuCtxPopCurrent_v2, true, (void **c), *c = &contexts[current[depth--]], 0)
DEFINE(cuPointerGetAttributes, false, (unsigned n, unsigned *names, void **values, void *p),
       describePointer(n, names, values, p))
DEFINE(cuModuleLoadDataEx, true, (void **m, const char *image, unsigned n, unsigned *o, void **v),
       n >= 2 && o[0] == CUDA_JIT_ERROR_LOG ? load(m, image, v[0], (size_t)v[1]) : INVALID_VALUE)
DEFINE(cuModuleUnload, true, (void *m), release(m, MODULE))
DEFINE(cuFuncSetAttribute, true, (Object *k, unsigned a, int v), k->attributes[a] = v, v > MAX_LOCAL)
DEFINE(cuOccupancyMaxActiveClusters, true, (int *n, void *k, const CudaLaunchConfig *c),
       countClusters(n, k, readConfig(c).cluster))
DEFINE(cuLaunchKernelEx, true, (const CudaLaunchConfig *c, void *k, void **p, void **extra),
       extra ? INVALID_VALUE : launch(k, readConfig(c), c->stream, p))

DEFINE(hipDeviceGetAttribute, false, (int *v, unsigned a, int d), *v = hipAttributes[a], d < 0)
DEFINE(hipGetLastError, false, (void), 0)
DEFINE(hipGetDevice, false, (int *d), *d = current[depth] += current[depth] < 0, 0)
DEFINE(hipSetDevice, false, (int d), current[depth] = d, 0)
DEFINE(hipDeviceSynchronize, true, (void), captures ? spoilCaptures() : drain())
DEFINE(hipGetDeviceProperties, false, (char *p, int d), describeChip(p, HIP_5_CHIP_OFFSET) + (d < 0))
#ifndef STAND_IN_ROCM_5
DEFINE(hipGetDevicePropertiesR0600, false, (char *p, int d),
       describeChip(p, HIP_6_CHIP_OFFSET) + (d < 0))
#endif
DEFINE(hipPointerGetAttribute, false, (void *v, unsigned a, void *p),
       describeHipPointer(v, a, p))
BOTH(cuModuleLoadData, hipModuleLoadData, true, (void **m, const char *image), load(m, image, NULL, 0))
DEFINE(hipGraphExecDestroy, false, (void *e), standIn.queued ? INVALID_VALUE : destroy(e, GRAPH))
DEFINE(hipModuleUnload, true, (void *m), destroy(m, MODULE))
BOTH(cuLaunchKernel, hipModuleLaunchKernel, true,
       (void *k, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned height,
        unsigned deep, unsigned local, void *s, void **p, void **extra),
       extra || height * deep != 1 ? INVALID_VALUE
           : launch(k, (StandInLaunch){{x, y, z}, threads, local, .cluster = 1}, s, p))
DEFINE(hipModuleLaunchCooperativeKernel, true,
       (void *k, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned height,
        unsigned deep, unsigned local, void *s, void **p),
       height * deep != 1 ? INVALID_VALUE
           : launch(k, (StandInLaunch){{x, y, z}, threads, local, 1, .cooperative = true}, s, p))
// clang-format on

STAND_IN_EXPORT unsigned cuInit(unsigned flags) {
  pthread_mutex_lock(&lock);
  unsigned result = flags ? INVALID_VALUE : initialize();
  pthread_mutex_unlock(&lock);
  return result;
}

STAND_IN_EXPORT unsigned hipInit(unsigned flags) {
  return cuInit(flags);
}

STAND_IN_EXPORT const char *hipGetErrorName(unsigned result) {
  return result == DRIVER_OUT_OF_MEMORY ? "OUT_OF_MEMORY" : "ERROR";
}

STAND_IN_EXPORT const char *hipGetErrorString(unsigned result) {
  return result == DRIVER_OUT_OF_MEMORY ? "out of memory" : "the stand-in refuses";
}

STAND_IN_EXPORT unsigned cuGetErrorName(unsigned result, const char **name) {
  *name = hipGetErrorName(result);
  return 0;
}

STAND_IN_EXPORT unsigned cuGetErrorString(unsigned result, const char **text) {
  *text = hipGetErrorString(result);
  return 0;
}
