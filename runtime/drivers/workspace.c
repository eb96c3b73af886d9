#include "runtime/drivers/workspace.h"

#include <stdlib.h>

// In CUDA and in HIP, this handle is a different stream in each thread.
enum { PER_THREAD_STREAM = 2 };

// A workspace and a graph share it, and either may go first.
typedef struct GraphWatch {
  atomic_int holders;
} GraphWatch;

struct Workspace {
  Workspace *next;
  NormStream stream;
  pthread_t thread;
  uint64_t capture;
  GraphWatch *watch; // NULL where the end of the graph cannot be known
  pthread_mutex_t lock;
  void *memory;
  size_t bytes;
  void *counters; // NULL until a call needs them
};

static bool serves(const Workspace *workspace, NormStream stream, uint64_t capture) {
  return workspace->stream == stream && workspace->capture == capture &&
         ((uintptr_t)stream != PER_THREAD_STREAM ||
          pthread_equal(workspace->thread, pthread_self()));
}

static void dropWatch(void *userData) {
  GraphWatch *watch = userData;
  if (watch && atomic_fetch_sub(&watch->holders, 1) == 1)
    free(watch);
}

static GraphWatch *watchCapture(NormDevice *device, NormStream stream) {
  GraphWatch *watch = device->table.watchCapture ? malloc(sizeof *watch) : NULL;
  if (!watch)
    return NULL;
  atomic_init(&watch->holders, 2);
  if (device->table.watchCapture(device->self, stream, dropWatch, watch))
    return watch;
  free(watch);
  return NULL;
}

static Workspace *findAbandonedOrAdd(Workspace **list) {
  for (Workspace *workspace = *list; workspace; workspace = workspace->next)
    if (workspace->watch && workspace->watch->holders == 1)
      return workspace;
  Workspace *added = malloc(sizeof *added);
  if (!added)
    return NULL;
  *added = (Workspace){.next = *list};
  pthread_mutex_init(&added->lock, NULL);
  *list = added;
  return added;
}

static Workspace *findOrAdd(NormDevice *device, NormStream stream, uint64_t capture) {
  Workspace **list = capture ? &device->captureWorkspaces : &device->streamWorkspaces;
  for (Workspace *workspace = *list; workspace; workspace = workspace->next)
    if (serves(workspace, stream, capture))
      return workspace;
  Workspace *taken = findAbandonedOrAdd(list);
  if (!taken)
    return NULL;
  dropWatch(taken->watch);
  taken->watch = capture ? watchCapture(device, stream) : NULL;
  taken->stream = stream;
  taken->thread = pthread_self();
  taken->capture = capture;
  return taken;
}

// Queued work may still use the old memory, and freeing it would wait for the device. Doubling
// keeps all that is set aside smaller than what is in use.
static NormStatus grow(NormDevice *device, Workspace *workspace, size_t bytes) {
  size_t larger = bytes > 2 * workspace->bytes ? bytes : 2 * workspace->bytes;
  void *memory = NULL;
  NormStatus status = normDeviceAllocate(device, larger, &memory);
  if (normStatusGetCode(status) == NORM_OUT_OF_MEMORY && larger > bytes) {
    normStatusDestroy(status);
    larger = bytes;
    status = normDeviceAllocate(device, larger, &memory);
  }
  RETURN_IF_FAILED(normStatusPrefix(status, "for the workspace"));
  if (workspace->memory)
    deviceKeepMemory(device, workspace->memory);
  workspace->memory = memory;
  workspace->bytes = larger;
  return normStatusOk();
}

// On a stream of its own, so that a graph neither relies on a replay for it nor repeats it.
static NormStatus clearCounters(NormDevice *device, void *counters) {
  NormStream stream = NULL;
  RETURN_IF_FAILED(normStreamCreate(device, &stream));
  NormStatus status = device->table.fill(device->self, stream, counters, 0, NORM_COUNTER_BYTES);
  if (normStatusIsOk(status))
    status = deviceWait(device, stream);
  if (stream)
    device->table.destroyStream(device->self, stream);
  return status;
}

static NormStatus createCounters(NormDevice *device, void **out_counters) {
  void *counters = NULL;
  NormStatus status = normDeviceAllocate(device, NORM_COUNTER_BYTES, &counters);
  if (normStatusIsOk(status))
    status = clearCounters(device, counters);
  if (normStatusIsOk(status))
    *out_counters = counters;
  else
    normDeviceFree(device, counters);
  return normStatusPrefix(status, "for the counters");
}

static NormStatus leaseFresh(NormDevice *device, WorkspaceNeeds needs, WorkspaceLease *lease) {
  RETURN_IF_FAILED(normDeviceAllocate(device, needs.bytes, &lease->memory));
  return needs.counters ? createCounters(device, &lease->counters) : normStatusOk();
}

static NormStatus leaseKept(NormDevice *device, NormStream stream, uint64_t capture,
                            WorkspaceNeeds needs, WorkspaceLease *lease) {
  pthread_mutex_lock(&device->lock);
  Workspace *workspace = findOrAdd(device, stream, capture);
  pthread_mutex_unlock(&device->lock);
  if (!workspace)
    return statusOutOfMemory();
  pthread_mutex_lock(&workspace->lock);
  lease->workspace = workspace;
  if (needs.bytes > workspace->bytes)
    RETURN_IF_FAILED(grow(device, workspace, needs.bytes));
  if (needs.counters && !workspace->counters)
    RETURN_IF_FAILED(createCounters(device, &workspace->counters));
  lease->memory = needs.bytes ? workspace->memory : NULL;
  lease->counters = needs.counters ? workspace->counters : NULL;
  return normStatusOk();
}

NormStatus workspaceAcquire(NormDevice *device, NormStream stream, uint64_t capture,
                            WorkspaceNeeds needs, WorkspaceLease *out_lease) {
  *out_lease = (WorkspaceLease){0};
  if (!needs.bytes && !needs.counters)
    return normStatusOk();
  NormStatus status = device->table.createStream
                          ? leaseKept(device, stream, capture, needs, out_lease)
                          : leaseFresh(device, needs, out_lease);
  if (!normStatusIsOk(status))
    workspaceRelease(device, *out_lease);
  return status;
}

void workspaceRelease(NormDevice *device, WorkspaceLease lease) {
  if (lease.workspace) {
    pthread_mutex_unlock(&lease.workspace->lock);
    return;
  }
  normDeviceFree(device, lease.memory);
  normDeviceFree(device, lease.counters);
}

NormStatus normStreamReserveWorkspace(NormDevice *device, NormStream stream, size_t bytes) {
  WorkspaceLease lease;
  RETURN_IF_FAILED(workspaceAcquire(device, stream, 0, (WorkspaceNeeds){.bytes = bytes}, &lease));
  workspaceRelease(device, lease);
  return normStatusOk();
}

static void freeList(NormDevice *device, Workspace *workspace) {
  while (workspace) {
    Workspace *next = workspace->next;
    normDeviceFree(device, workspace->memory);
    normDeviceFree(device, workspace->counters);
    dropWatch(workspace->watch);
    pthread_mutex_destroy(&workspace->lock);
    free(workspace);
    workspace = next;
  }
}

void workspaceFreeForStream(NormDevice *device, NormStream stream) {
  pthread_mutex_lock(&device->lock);
  Workspace **link = &device->streamWorkspaces;
  while (*link && !serves(*link, stream, 0))
    link = &(*link)->next;
  Workspace *found = *link;
  if (found) {
    *link = found->next;
    found->next = NULL;
  }
  pthread_mutex_unlock(&device->lock);
  freeList(device, found);
}

void workspaceFreeAll(NormDevice *device) {
  freeList(device, device->streamWorkspaces);
  freeList(device, device->captureWorkspaces);
}
