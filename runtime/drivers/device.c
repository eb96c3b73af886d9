#include "runtime/drivers/device.h"

#include "lib/support/growable.h"
#include "runtime/drivers/asserts.h"
#include "runtime/drivers/gpu.h"
#include "runtime/drivers/workspace.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_MAX_GRID_YZ = 65535, LAST_ORDINAL = 4095 };

// What must outlive its owner. One of the three is set.
typedef struct Kept {
  struct Kept *next;
  void *module;
  void *memory;
  NormDevice *peer;
} Kept;

//===-- Opening and closing --------------------------------------------------------------------===

static NormStatus checkTable(const NormDeviceTable *table) {
  if (!table->allocate || !table->free || !table->copy || !table->fill || !table->loadModule ||
      !table->unloadModule || !table->getKernel || !table->launch)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "the device table lacks a required function");
  int streams = !!table->createStream + !!table->destroyStream + !!table->synchronize;
  int graphs = !!table->getCapture + !!table->beginCapture + !!table->endCapture +
               !!table->launchGraph + !!table->destroyGraph + !!table->timeGraph +
               !!table->launchCopy;
  if (streams % 3 || graphs % 7 || (graphs && !streams))
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "the device table has only some of the stream or graph functions");
  if (!table->allocateHost != !table->freeHost)
    return INVALID_ARGUMENT("the device table has only one of allocateHost and freeHost");
  return normStatusOk();
}

static NormStatus readInfo(NormDeviceInfo *ours, const NormDeviceInfo *info) {
  RETURN_IF_FAILED(GROWABLE_READ(NormDeviceInfo, ours, info));
  if (ours->kind < NORM_DEVICE_KIND_CUDA || ours->kind > NORM_DEVICE_KIND_SIMULATOR)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "unknown device kind %d", (int)ours->kind);
  ours->name[sizeof ours->name - 1] = '\0';
  ours->target[sizeof ours->target - 1] = '\0';
  ours->product[sizeof ours->product - 1] = '\0';
  for (int axis = 0; axis < 3; axis++)
    if (ours->maxGrid[axis] <= 0 || ours->maxGrid[axis] > UINT32_MAX)
      ours->maxGrid[axis] = axis == 0 ? INT32_MAX : DEFAULT_MAX_GRID_YZ;
  return normStatusOk();
}

static NormStatus createDevice(const NormDeviceTable *table, void *self, const NormDeviceInfo *info,
                               const void *driver, NormDevice **out_device) {
  NormDeviceInfo ours;
  RETURN_IF_FAILED(checkTable(table));
  RETURN_IF_FAILED(readInfo(&ours, info));
  NormDevice *device = malloc(sizeof *device);
  if (!device)
    return statusOutOfMemory();
  *device = (NormDevice){.references = 1, .table = *table, .self = self, .info = ours};
  NormStatus status = assertsOpen(device, driver);
  if (!normStatusIsOk(status)) {
    free(device);
    return status;
  }
  pthread_mutex_init(&device->lock, NULL);
  pthread_mutex_init(&device->tuningLock, NULL);
  *out_device = device;
  return normStatusOk();
}

NormStatus deviceCreate(const NormDeviceTable *table, void *self, const NormDeviceInfo *info,
                        const void *driver, NormDevice **out_device) {
  *out_device = NULL;
  NormDeviceTable ours;
  NormStatus status = GROWABLE_READ(NormDeviceTable, &ours, table);
  if (normStatusIsOk(status))
    status = createDevice(&ours, self, info, driver, out_device);
  if (!normStatusIsOk(status) && table->close)
    table->close(self);
  return status;
}

NormStatus normDeviceCreate(const NormDeviceTable *table, void *self, const NormDeviceInfo *info,
                            NormDevice **out_device) {
  return deviceCreate(table, self, info, NULL, out_device);
}

// The ordinal in "cuda" or "cuda:N", or -1 if the name is not this vendor's.
static int parseOrdinal(const GpuVendor *vendor, const char *name) {
  size_t length = strlen(vendor->name);
  if (strncmp(name, vendor->name, length) != 0)
    return -1;
  const char *rest = name + length;
  if (!*rest)
    return 0;
  if (rest[0] != ':' || rest[1] < '0' || rest[1] > '9')
    return -1;
  char *end = NULL;
  long ordinal = strtol(rest + 1, &end, 10);
  return *end || ordinal > LAST_ORDINAL ? -1 : (int)ordinal;
}

static NormStatus openFirstGpu(NormDevice **out_device) {
  NormStatus cuda = gpuOpen(&cudaVendor, 0, out_device);
  if (normStatusGetCode(cuda) != NORM_UNAVAILABLE)
    return cuda;
  NormStatus status = gpuOpen(&hipVendor, 0, out_device);
  if (normStatusGetCode(status) == NORM_UNAVAILABLE) {
    NormStatus hip = status;
    status = normStatusCreate(NORM_UNAVAILABLE, "%s; %s", normStatusGetMessage(cuda),
                              normStatusGetMessage(hip));
    normStatusDestroy(hip);
  }
  normStatusDestroy(cuda);
  return status;
}

NormStatus normDeviceOpen(const char *name, NormDevice **out_device) {
  *out_device = NULL;
  if (!name)
    return openFirstGpu(out_device);
  const GpuVendor *vendors[] = {&cudaVendor, &hipVendor};
  for (int i = 0; i < 2; i++) {
    int ordinal = parseOrdinal(vendors[i], name);
    if (ordinal >= 0)
      return gpuOpen(vendors[i], ordinal, out_device);
  }
  return normStatusCreate(NORM_INVALID_ARGUMENT,
                          "unknown device '%s'; a GPU is cuda, cuda:N, hip or hip:N", name);
}

NormDevice *normDeviceRetain(NormDevice *device) {
  atomic_fetch_add(&device->references, 1);
  return device;
}

static void releaseKept(NormDevice *device) {
  while (device->kept) {
    Kept *kept = device->kept;
    device->kept = kept->next;
    if (kept->module)
      device->table.unloadModule(device->self, kept->module);
    normDeviceFree(device, kept->memory);
    normDeviceRelease(kept->peer);
    free(kept);
  }
}

void normDeviceRelease(NormDevice *device) {
  if (!device || atomic_fetch_sub(&device->references, 1) > 1)
    return;
  normStreamDestroy(device, device->spareStream);
  workspaceFreeAll(device);
  releaseKept(device);
  assertsClose(device);
  while (device->copyTimes) {
    CopyTime *time = device->copyTimes;
    device->copyTimes = time->next;
    free(time);
  }
  if (device->table.close)
    device->table.close(device->self);
  pthread_mutex_destroy(&device->lock);
  pthread_mutex_destroy(&device->tuningLock);
  free(device);
}

const NormDeviceInfo *normDeviceGetInfo(const NormDevice *device) {
  return &device->info;
}

// With no memory for the record the resource is never released, which is still safe.
static void keep(NormDevice *device, Kept contents) {
  Kept *kept = malloc(sizeof *kept);
  if (!kept)
    return;
  *kept = contents;
  pthread_mutex_lock(&device->lock);
  kept->next = device->kept;
  device->kept = kept;
  pthread_mutex_unlock(&device->lock);
}

void deviceKeepModule(NormDevice *device, void *module) {
  keep(device, (Kept){.module = module});
}

void deviceKeepMemory(NormDevice *device, void *memory) {
  keep(device, (Kept){.memory = memory});
}

NormStatus deviceGetPeer(NormDevice *device, int ordinal, NormDevice **out_peer) {
  *out_peer = NULL;
  pthread_mutex_lock(&device->lock);
  for (const Kept *kept = device->kept; kept; kept = kept->next)
    if (kept->peer && kept->peer->info.ordinal == ordinal)
      *out_peer = kept->peer;
  pthread_mutex_unlock(&device->lock);
  if (*out_peer)
    return normStatusOk();
  RETURN_IF_FAILED(device->table.openPeer(device->self, ordinal, out_peer));
  keep(device, (Kept){.peer = *out_peer});
  return normStatusOk();
}

NormStatus normDeviceCheckAsserts(NormDevice *device) {
  NormStatus status = assertsTakeFailure(device);
  if (!device->table.openPeer)
    return status;
  pthread_mutex_lock(&device->lock);
  for (const Kept *kept = device->kept; kept && normStatusIsOk(status); kept = kept->next)
    if (kept->peer)
      status = assertsTakeFailure(kept->peer);
  pthread_mutex_unlock(&device->lock);
  return status;
}

//===-- Memory ---------------------------------------------------------------------------------===

NormStatus normDeviceAllocate(NormDevice *device, size_t bytes, void **out_memory) {
  void *memory = NULL;
  *out_memory = NULL;
  if (bytes)
    RETURN_IF_FAILED(device->table.allocate(device->self, bytes, &memory));
  *out_memory = memory;
  return normStatusOk();
}

void normDeviceFree(NormDevice *device, void *memory) {
  if (memory)
    device->table.free(device->self, memory);
}

NormStatus deviceAllocateHost(NormDevice *device, size_t bytes, void **out_memory) {
  if (device->table.allocateHost)
    return device->table.allocateHost(device->self, bytes, out_memory);
  if (device->info.kind != NORM_DEVICE_KIND_SIMULATOR)
    return normStatusCreate(NORM_UNAVAILABLE, "the device table of %s has no allocateHost",
                            device->info.name);
  *out_memory = malloc(bytes);
  return *out_memory ? normStatusOk() : statusOutOfMemory();
}

void deviceFreeHost(NormDevice *device, void *memory) {
  if (device->table.freeHost)
    device->table.freeHost(device->self, memory);
  else
    free(memory);
}

static NormStatus copy(NormDevice *device, NormStream stream, NormCopyKind kind, void *destination,
                       const void *source, size_t bytes) {
  if (!bytes)
    return normStatusOk();
  if (!destination || !source)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "cannot copy %zu bytes %s NULL", bytes,
                            source ? "to" : "from");
  RETURN_IF_FAILED(device->table.copy(device->self, stream, kind, destination, source, bytes));
  return kind == NORM_COPY_ON_DEVICE ? normStatusOk() : normStreamSynchronize(device, stream);
}

NormStatus normDeviceWrite(NormDevice *device, NormStream stream, void *destination,
                           const void *hostSource, size_t bytes) {
  return copy(device, stream, NORM_COPY_TO_DEVICE, destination, hostSource, bytes);
}

NormStatus normDeviceRead(NormDevice *device, NormStream stream, void *hostDestination,
                          const void *source, size_t bytes) {
  return copy(device, stream, NORM_COPY_TO_HOST, hostDestination, source, bytes);
}

NormStatus normDeviceCopy(NormDevice *device, NormStream stream, void *destination,
                          const void *source, size_t bytes) {
  RETURN_IF_FAILED(assertsTakeFailure(device));
  return copy(device, stream, NORM_COPY_ON_DEVICE, destination, source, bytes);
}

NormStatus normDeviceFill(NormDevice *device, NormStream stream, void *destination, uint8_t byte,
                          size_t bytes) {
  if (bytes && !destination)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "cannot fill %zu bytes at NULL", bytes);
  RETURN_IF_FAILED(assertsTakeFailure(device));
  return bytes ? device->table.fill(device->self, stream, destination, byte, bytes)
               : normStatusOk();
}

//===-- Streams and graphs ---------------------------------------------------------------------===

NormStatus normStreamCreate(NormDevice *device, NormStream *out_stream) {
  *out_stream = NULL;
  return device->table.createStream ? device->table.createStream(device->self, out_stream)
                                    : normStatusOk();
}

void normStreamDestroy(NormDevice *device, NormStream stream) {
  if (!stream || !device->table.destroyStream)
    return;
  normStatusDestroy(deviceWait(device, stream));
  workspaceFreeForStream(device, stream);
  device->table.destroyStream(device->self, stream);
}

NormStatus deviceWait(NormDevice *device, NormStream stream) {
  return device->table.synchronize ? device->table.synchronize(device->self, stream)
                                   : normStatusOk();
}

NormStatus normStreamSynchronize(NormDevice *device, NormStream stream) {
  RETURN_IF_FAILED(deviceWait(device, stream));
  return assertsTakeFailure(device);
}

bool normDeviceHasGraphs(const NormDevice *device) {
  return device->table.getCapture != NULL;
}

static NormStatus requireGraphs(const NormDevice *device) {
  if (normDeviceHasGraphs(device))
    return normStatusOk();
  return normStatusCreate(NORM_UNAVAILABLE, "%s has no graphs", device->info.name);
}

NormStatus deviceGetCapture(NormDevice *device, NormStream stream, uint64_t *out_capture) {
  *out_capture = 0;
  return device->table.getCapture ? device->table.getCapture(device->self, stream, out_capture)
                                  : normStatusOk();
}

NormStatus normStreamBeginCapture(NormDevice *device, NormStream stream) {
  RETURN_IF_FAILED(requireGraphs(device));
  return device->table.beginCapture(device->self, stream);
}

NormStatus normStreamEndCapture(NormDevice *device, NormStream stream, NormGraph **out_graph) {
  *out_graph = NULL;
  RETURN_IF_FAILED(requireGraphs(device));
  return device->table.endCapture(device->self, stream, out_graph);
}

NormStatus normGraphLaunch(NormDevice *device, NormGraph *graph, NormStream stream) {
  RETURN_IF_FAILED(requireGraphs(device));
  RETURN_IF_FAILED(assertsTakeFailure(device));
  return device->table.launchGraph(device->self, stream, graph);
}

void normGraphDestroy(NormDevice *device, NormGraph *graph) {
  if (graph)
    device->table.destroyGraph(device->self, graph);
}
