// runtime/drivers puts CUDA, HIP and any other NormDeviceTable behind one kind of object. In comes
// a device's name or a table of functions. Out goes a NormDevice, which has memory, streams and
// graphs, keeps the workspaces of calls, and collects the asserts that fail in its kernels.
#ifndef NORM_RUNTIME_DRIVERS_DEVICE_H
#define NORM_RUNTIME_DRIVERS_DEVICE_H

#include "lib/support/status.h"
#include "lib/support/text.h"
#include "norm/DeviceTable.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct AssertLog AssertLog;
typedef struct Workspace Workspace;

struct NormDevice {
  atomic_int references;
  NormDeviceTable table;
  void *self;
  NormDeviceInfo info;
  AssertLog *asserts;

  pthread_mutex_t tuningLock; // held while a search uses the device
  pthread_mutex_t lock;       // guards the lists
  Workspace *streamWorkspaces;
  Workspace *captureWorkspaces;
  struct Kept *kept;
  struct CopyTime *copyTimes;
  NormStream spareStream; // for the next bench, or NULL
};

/// The copy floor for one size.
typedef struct CopyTime {
  struct CopyTime *next;
  int64_t bytes;
  double microseconds;
} CopyTime;

/// normDeviceCreate, for a GPU that other devices may reach through the same `driver`.
NORM_MUST_USE NormStatus deviceCreate(const NormDeviceTable *table, void *self,
                                      const NormDeviceInfo *info, const void *driver,
                                      NormDevice **out_device);

/// Host memory that the device's kernels can reach.
NORM_MUST_USE NormStatus deviceAllocateHost(NormDevice *device, size_t bytes, void **out_memory);
void deviceFreeHost(NormDevice *device, void *memory);

/// Waits for the stream, and leaves a failed assert for the caller's next call.
NORM_MUST_USE NormStatus deviceWait(NormDevice *device, NormStream stream);

/// Puts off unloading a module, or freeing memory, until the device closes.
void deviceKeepModule(NormDevice *device, void *module);
void deviceKeepMemory(NormDevice *device, void *memory);

/// Another device of the same kind. It lives at least as long as `device`.
NORM_MUST_USE NormStatus deviceGetPeer(NormDevice *device, int ordinal, NormDevice **out_peer);

/// 0 if the stream is not being captured.
NORM_MUST_USE NormStatus deviceGetCapture(NormDevice *device, NormStream stream,
                                          uint64_t *out_capture);

#endif
