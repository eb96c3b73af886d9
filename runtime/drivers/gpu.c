// The device table of a GPU, written once over the functions that CUDA and HIP have in common.

#include "runtime/drivers/gpu.h"

#include "runtime/drivers/device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

//===-- Scopes ---------------------------------------------------------------------------------===

// The device is current from the opening of a scope to its closing.
typedef struct {
  Gpu *gpu;
  int previous;
  bool relaxed;
  unsigned captureMode;
} Scope;

static NormStatus scopeOpen(Scope *scope, void *self) {
  *scope = (Scope){.gpu = self, .previous = -1};
  DriverResult result = scope->gpu->vendor->enter(scope->gpu, &scope->previous);
  return gpuCheck(scope->gpu, result, "making the device current");
}

// While any stream is being captured, the driver refuses allocation and loading, and spoils the
// capture, unless the thread declares that they are no part of it.
static NormStatus scopeOpenBesideCapture(Scope *scope, void *self) {
  RETURN_IF_FAILED(scopeOpen(scope, self));
  scope->captureMode = DRIVER_CAPTURE_RELAXED;
  scope->relaxed = scope->gpu->driver.exchangeCaptureMode(&scope->captureMode) == DRIVER_SUCCESS;
  return normStatusOk();
}

// Passes on the status of what was done in the scope.
static NormStatus scopeClose(Scope *scope, NormStatus status) {
  if (scope->relaxed)
    scope->gpu->driver.exchangeCaptureMode(&scope->captureMode);
  if (scope->previous >= 0)
    scope->gpu->vendor->leave(scope->gpu, scope->previous);
  return status;
}

// Releasing has nobody to report to, and fails only on a device that is already lost.
static void release(Gpu *gpu, DriverResult (*destroy)(void *), void *handle) {
  Scope scope;
  NormStatus status = scopeOpenBesideCapture(&scope, gpu);
  if (normStatusIsOk(status))
    destroy(handle);
  normStatusDestroy(scopeClose(&scope, status));
}

// For what queued work may still use. If that work cannot be waited for, the object stays.
static void releaseAfterQueued(Gpu *gpu, DriverResult (*destroy)(void *), void *handle) {
  Scope scope;
  NormStatus status = scopeOpenBesideCapture(&scope, gpu);
  if (normStatusIsOk(status) && (!gpu->vendor->outwaitQueued || gpu->vendor->outwaitQueued(gpu)))
    destroy(handle);
  normStatusDestroy(scopeClose(&scope, status));
}

//===-- Memory ---------------------------------------------------------------------------------===

static NormStatus gpuAllocate(void *self, size_t bytes, void **out_memory) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpenBesideCapture(&scope, self));
  DriverResult result = scope.gpu->driver.allocate(out_memory, bytes);
  return scopeClose(&scope, gpuCheck(self, result, "allocating %zu bytes", bytes));
}

static void gpuFree(void *self, void *memory) {
  Gpu *gpu = self;
  release(gpu, gpu->driver.free, memory);
}

static NormStatus gpuAllocateHost(void *self, size_t bytes, void **out_memory) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpenBesideCapture(&scope, self));
  unsigned flags = DRIVER_HOST_PORTABLE | DRIVER_HOST_MAPPED | scope.gpu->vendor->coherentHostFlag;
  DriverResult result = scope.gpu->driver.allocateHost(out_memory, bytes, flags);
  return scopeClose(&scope, gpuCheck(self, result, "allocating %zu bytes of pinned memory", bytes));
}

static void gpuFreeHost(void *self, void *memory) {
  Gpu *gpu = self;
  release(gpu, gpu->driver.freeHost, memory);
}

static NormStatus gpuCopy(void *self, NormStream stream, NormCopyKind kind, void *destination,
                          const void *source, size_t bytes) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpen(&scope, self));
  const Driver *driver = &scope.gpu->driver;
  DriverResult result;
  if (kind == NORM_COPY_TO_DEVICE)
    result = driver->copyToDevice(destination, source, bytes, stream);
  else if (kind == NORM_COPY_TO_HOST)
    result = driver->copyToHost(destination, (void *)source, bytes, stream);
  else
    result = driver->copyOnDevice(destination, (void *)source, bytes, stream);
  return scopeClose(&scope, gpuCheck(self, result, "copying %zu bytes", bytes));
}

static NormStatus gpuFill(void *self, NormStream stream, void *destination, uint8_t byte,
                          size_t bytes) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpen(&scope, self));
  DriverResult result = scope.gpu->driver.fill(destination, byte, bytes, stream);
  return scopeClose(&scope, gpuCheck(self, result, "filling %zu bytes", bytes));
}

static int gpuLocate(void *self, const void *memory) {
  Gpu *gpu = self;
  return gpu->vendor->locate(gpu, memory);
}

//===-- Kernels --------------------------------------------------------------------------------===

static NormStatus gpuLoadModule(void *self, const NormVariantInfo *variant, void **out_module) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpenBesideCapture(&scope, self));
  return scopeClose(&scope, scope.gpu->vendor->loadModule(self, variant, out_module));
}

static void gpuUnloadModule(void *self, void *module) {
  Gpu *gpu = self;
  releaseAfterQueued(gpu, gpu->driver.unloadModule, module);
}

// These figures only inform, so one that the driver will not give keeps the compiler's value.
static void readResources(const Gpu *gpu, void *kernel, const NormKernelInfo *info,
                          NormResources *resources) {
  const Driver *driver = &gpu->driver;
  int value = 0;
  if (driver->getKernelAttribute(&value, DRIVER_KERNEL_REGISTERS, kernel) == DRIVER_SUCCESS)
    resources->registers = value;
  if (driver->getKernelAttribute(&value, DRIVER_KERNEL_SPILLS, kernel) == DRIVER_SUCCESS)
    resources->spillBytes = value;
  if (driver->getKernelAttribute(&value, DRIVER_KERNEL_STATIC_LOCAL, kernel) == DRIVER_SUCCESS)
    resources->localBytes = value + info->dynamicLocalBytes;
  size_t dynamic = (size_t)info->dynamicLocalBytes;
  if (driver->getOccupancy(&value, kernel, info->threads, dynamic) == DRIVER_SUCCESS)
    resources->blocksPerProcessor = value;
  if (info->cluster == 1)
    resources->residentBlocks = resources->blocksPerProcessor * gpu->info.processors;
}

static NormStatus findKernel(Gpu *gpu, void *module, const NormKernelInfo *info, void **out_kernel,
                             NormResources *resources) {
  // A later chip that can load the code may have less local memory than the one that it is for.
  int32_t most = gpu->info.maxLocalBytes;
  if (info->dynamicLocalBytes > most)
    return normStatusCreate(
        NORM_DEVICE_ERROR, "'%s' needs %d bytes of local memory, but %s has %d; compile it for %s",
        info->name, info->dynamicLocalBytes, gpu->info.name, most, gpu->info.target);
  DriverResult result = gpu->driver.getKernel(out_kernel, module, info->name);
  RETURN_IF_FAILED(gpuCheck(gpu, result, "finding kernel '%s'", info->name));
  if (gpu->vendor->prepareKernel)
    RETURN_IF_FAILED(gpu->vendor->prepareKernel(gpu, *out_kernel, info, resources));
  readResources(gpu, *out_kernel, info, resources);
  return normStatusOk();
}

static NormStatus gpuGetKernel(void *self, void *module, const NormKernelInfo *info,
                               void **out_kernel, NormResources *resources) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpenBesideCapture(&scope, self));
  return scopeClose(&scope, findKernel(self, module, info, out_kernel, resources));
}

NormStatus gpuCheckLaunch(const Gpu *gpu, DriverResult result, const NormKernelInfo *kernel,
                          bool lacksRoom) {
  NormStatus status = gpuCheck(gpu, result, "launching '%s'", kernel->name);
  if (!lacksRoom)
    return status;
  NormStatus unfit = normStatusCreate(NORM_DOES_NOT_FIT, "%s", normStatusGetMessage(status));
  normStatusDestroy(status);
  return unfit;
}

static NormStatus gpuLaunch(void *self, NormStream stream, const NormDispatch *dispatch) {
  void *parameters[NORM_MAX_KERNEL_ARGUMENTS];
  for (size_t i = 0; i < dispatch->slotCount; i++)
    parameters[i] = (void *)&dispatch->slots[i];
  Scope scope;
  RETURN_IF_FAILED(scopeOpen(&scope, self));
  return scopeClose(&scope, scope.gpu->vendor->launch(self, stream, dispatch, parameters));
}

static NormStatus gpuLaunchCopy(void *self, NormStream stream, void *destination,
                                const void *source, size_t vectors, int threads) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpenBesideCapture(&scope, self));
  return scopeClose(
      &scope, scope.gpu->vendor->launchCopy(self, stream, destination, source, vectors, threads));
}

//===-- Streams and graphs ---------------------------------------------------------------------===

static NormStatus gpuCreateStream(void *self, NormStream *out_stream) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpenBesideCapture(&scope, self));
  DriverResult result = scope.gpu->driver.createStream(out_stream, DRIVER_STREAM_NON_BLOCKING);
  return scopeClose(&scope, gpuCheck(self, result, "creating a stream"));
}

static void gpuDestroyStream(void *self, NormStream stream) {
  Gpu *gpu = self;
  release(gpu, gpu->driver.destroyStream, stream);
}

static NormStatus gpuSynchronize(void *self, NormStream stream) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpenBesideCapture(&scope, self));
  DriverResult result = scope.gpu->driver.synchronizeStream(stream);
  return scopeClose(&scope, gpuCheck(self, result, "waiting for a stream"));
}

static NormStatus gpuGetCapture(void *self, NormStream stream, uint64_t *out_capture) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpen(&scope, self));
  unsigned state = DRIVER_NOT_CAPTURING;
  DriverCaptureId id = 0;
  DriverResult result = scope.gpu->driver.getCapture(stream, &state, &id);
  *out_capture = state == DRIVER_NOT_CAPTURING ? 0 : id + 1;
  return scopeClose(&scope, gpuCheck(self, result, "asking whether a stream is being captured"));
}

static DriverResult attachToCapture(const Driver *driver, NormStream stream, void (*onGone)(void *),
                                    void *userData) {
  unsigned state = DRIVER_NOT_CAPTURING;
  DriverCaptureId id = 0;
  DriverGraph graph = NULL;
  const DriverGraphNode *nodes = NULL;
  size_t nodeCount = 0;
  DriverUserObject object = NULL;
  DriverResult result = driver->getCapturedGraph(stream, &state, &id, &graph, &nodes, &nodeCount);
  result = result
               ? result
               : driver->createUserObject(&object, userData, onGone, 1, DRIVER_USER_OBJECT_NO_SYNC);
  return result ? result : driver->retainUserObject(graph, object, 1, DRIVER_USER_OBJECT_MOVE);
}

static bool gpuWatchCapture(void *self, NormStream stream, void (*onGone)(void *), void *userData) {
  Scope scope;
  NormStatus status = scopeOpenBesideCapture(&scope, self);
  if (normStatusIsOk(status))
    status = gpuCheck(self, attachToCapture(&scope.gpu->driver, stream, onGone, userData),
                      "watching a capture");
  bool isWatched = normStatusIsOk(status);
  normStatusDestroy(scopeClose(&scope, status));
  return isWatched;
}

static NormStatus gpuBeginCapture(void *self, NormStream stream) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpen(&scope, self));
  DriverResult result = scope.gpu->driver.beginCapture(stream, DRIVER_CAPTURE_THREAD_LOCAL);
  return scopeClose(&scope, gpuCheck(self, result, "beginning a capture"));
}

static NormStatus gpuEndCapture(void *self, NormStream stream, NormGraph **out_graph) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpen(&scope, self));
  const Driver *driver = &scope.gpu->driver;
  DriverGraph graph = NULL;
  DriverGraphExec instance = NULL;
  DriverResult result = driver->endCapture(stream, &graph);
  if (result == DRIVER_SUCCESS) {
    result = driver->instantiateGraph(&instance, graph, 0);
    driver->destroyGraph(graph);
  }
  *out_graph = instance;
  return scopeClose(&scope, gpuCheck(self, result, "ending a capture"));
}

static NormStatus gpuLaunchGraph(void *self, NormStream stream, NormGraph *graph) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpen(&scope, self));
  DriverResult result = scope.gpu->driver.launchGraph(graph, stream);
  return scopeClose(&scope, gpuCheck(self, result, "launching a graph"));
}

static void gpuDestroyGraph(void *self, NormGraph *graph) {
  Gpu *gpu = self;
  releaseAfterQueued(gpu, gpu->driver.destroyGraphExec, graph);
}

static DriverResult replayBetweenEvents(const Driver *driver, NormStream stream, NormGraph *graph,
                                        DriverEvent events[2], float *out_milliseconds) {
  DriverResult result = driver->createEvent(&events[0], 0);
  result = result ? result : driver->createEvent(&events[1], 0);
  result = result ? result : driver->recordEvent(events[0], stream);
  result = result ? result : driver->launchGraph(graph, stream);
  result = result ? result : driver->recordEvent(events[1], stream);
  result = result ? result : driver->synchronizeEvent(events[1]);
  return result ? result : driver->getElapsed(out_milliseconds, events[0], events[1]);
}

static NormStatus gpuTimeGraph(void *self, NormStream stream, NormGraph *graph,
                               double *out_microseconds) {
  Scope scope;
  RETURN_IF_FAILED(scopeOpenBesideCapture(&scope, self));
  const Driver *driver = &scope.gpu->driver;
  DriverEvent events[2] = {NULL, NULL};
  float milliseconds = 0;
  DriverResult result = replayBetweenEvents(driver, stream, graph, events, &milliseconds);
  for (int i = 0; i < 2 && events[i]; i++)
    driver->destroyEvent(events[i]);
  *out_microseconds = milliseconds * 1e3;
  return scopeClose(&scope, gpuCheck(self, result, "timing a graph"));
}

//===-- Opening and closing --------------------------------------------------------------------===

static NormStatus gpuOpenPeer(void *self, int ordinal, NormDevice **out_device) {
  const Gpu *gpu = self;
  return gpuOpen(gpu->vendor, ordinal, out_device);
}

static void gpuClose(void *self) {
  Gpu *gpu = self;
  if (gpu->copyModule)
    gpuUnloadModule(gpu, gpu->copyModule);
  if (gpu->vendor->close)
    gpu->vendor->close(gpu);
  if (gpu->library)
    dlclose(gpu->library);
  pthread_mutex_destroy(&gpu->copyLock);
  free(gpu);
}

static const NormDeviceTable gpuTable = {
    .structSize = sizeof(NormDeviceTable),
    .close = gpuClose,
    .allocate = gpuAllocate,
    .free = gpuFree,
    .copy = gpuCopy,
    .fill = gpuFill,
    .loadModule = gpuLoadModule,
    .unloadModule = gpuUnloadModule,
    .getKernel = gpuGetKernel,
    .launch = gpuLaunch,
    .createStream = gpuCreateStream,
    .destroyStream = gpuDestroyStream,
    .synchronize = gpuSynchronize,
    .getCapture = gpuGetCapture,
    .beginCapture = gpuBeginCapture,
    .endCapture = gpuEndCapture,
    .launchGraph = gpuLaunchGraph,
    .destroyGraph = gpuDestroyGraph,
    .timeGraph = gpuTimeGraph,
    .launchCopy = gpuLaunchCopy,
    .locate = gpuLocate,
    .allocateHost = gpuAllocateHost,
    .freeHost = gpuFreeHost,
};

NormStatus gpuOpen(const GpuVendor *vendor, int ordinal, NormDevice **out_device) {
  Gpu *gpu = calloc(1, sizeof *gpu);
  if (!gpu)
    return statusOutOfMemory();
  gpu->vendor = vendor;
  pthread_mutex_init(&gpu->copyLock, NULL);
  gpu->info = (NormDeviceInfo){sizeof gpu->info, .kind = vendor->kind, .ordinal = ordinal};
  (void)snprintf(gpu->info.name, sizeof gpu->info.name, "%s:%d", vendor->name, ordinal);
  NormStatus status = gpuConnect(gpu);
  if (!normStatusIsOk(status)) {
    gpuClose(gpu);
    return status;
  }
  NormDeviceTable table = gpuTable;
  if (gpu->deviceCount > 1)
    table.openPeer = gpuOpenPeer;
  if (gpu->hasUserObjects)
    table.watchCapture = gpuWatchCapture;
  return deviceCreate(&table, gpu, &gpu->info, gpu->library, out_device);
}
