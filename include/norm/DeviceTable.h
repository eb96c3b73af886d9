// The table of functions behind every device. CUDA and HIP are built in; the simulator, or a
// scripted device for a test, is installed through normDeviceCreate.

#ifndef NORM_DEVICE_TABLE_H
#define NORM_DEVICE_TABLE_H

#include "norm/Device.h"
#include "norm/Executable.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum NormCopyKind {
  NORM_COPY_TO_DEVICE,
  NORM_COPY_TO_HOST,
  NORM_COPY_ON_DEVICE,
} NormCopyKind;

/// One kernel launch. The runtime has checked the grid: no 0, within the device's limits, and x a
/// multiple of the cluster size. Everything here lives only during the call.
typedef struct NormDispatch {
  void *kernel; ///< From `getKernel`.
  const NormKernelInfo *info;
  uint32_t grid[3];
  const uint64_t *slots; ///< One for each kernel parameter, which is the slot's low bytes.
  size_t slotCount;
  /// The whole call, for a device that checks accesses.
  const NormSignature *signature;
  const NormArgument *arguments;
  size_t argumentCount;
  void *workspace;
  size_t workspaceBytes;
  NormFailureRecord *failureRecord; ///< NULL unless the call has asserts.
  void *counters;                   ///< NULL unless a launch of the call passes them.
} NormDispatch;

/// What `locate` gives for memory that belongs to no one device.
#define NORM_LOCATION_ANY (-1)
#define NORM_LOCATION_HOST (-2)

/// What `getKernel` gives as `residentBlocks` where the device has room for no cluster of a kernel.
#define NORM_NO_CLUSTER_FITS (-1)

/// `self` is what normDeviceCreate was given. Any thread may call any function. No size is 0.
typedef struct NormDeviceTable {
  size_t structSize;
  void (*close)(void *self);
  NormStatus (*allocate)(void *self, size_t bytes, void **out_memory);
  void (*free)(void *self, void *memory);
  NormStatus (*copy)(void *self, NormStream stream, NormCopyKind kind, void *destination,
                     const void *source, size_t bytes);
  NormStatus (*fill)(void *self, NormStream stream, void *destination, uint8_t byte, size_t bytes);
  /// `variant` outlives this call only.
  NormStatus (*loadModule)(void *self, const NormVariantInfo *variant, void **out_module);
  void (*unloadModule)(void *self, void *module);
  /// The kernel lives as long as its module. `resources` holds what the compiler knew; the device
  /// overwrites what it knows better.
  NormStatus (*getKernel)(void *self, void *module, const NormKernelInfo *info, void **out_kernel,
                          NormResources *resources);
  /// NORM_DOES_NOT_FIT means that the stream has no room for the kernel's clusters, or for all
  /// blocks of a cooperative kernel, and that nothing was queued. The runtime then looks for a
  /// variant that needs less.
  NormStatus (*launch)(void *self, NormStream stream, const NormDispatch *dispatch);

  // Streams: all or none. A device with none finishes its work before each call returns, and
  // every launch gets a fresh workspace of the exact size.
  NormStatus (*createStream)(void *self, NormStream *out_stream);
  void (*destroyStream)(void *self, NormStream stream);
  NormStatus (*synchronize)(void *self, NormStream stream);

  // Graphs and timing: all or none, and only with streams.
  /// Gives 0 if the stream is not being captured, and else a number that no other capture has.
  NormStatus (*getCapture)(void *self, NormStream stream, uint64_t *out_capture);
  NormStatus (*beginCapture)(void *self, NormStream stream);
  NormStatus (*endCapture)(void *self, NormStream stream, NormGraph **out_graph);
  NormStatus (*launchGraph)(void *self, NormStream stream, NormGraph *graph);
  void (*destroyGraph)(void *self, NormGraph *graph);
  /// Replays the graph, waits for it, and gives its time on the device.
  NormStatus (*timeGraph)(void *self, NormStream stream, NormGraph *graph,
                          double *out_microseconds);
  /// The plain copy that kernels are compared with: 16-byte vectors, in blocks of `threads`.
  NormStatus (*launchCopy)(void *self, NormStream stream, void *destination, const void *source,
                           size_t vectors, int threads);

  // Where a pointer lives. Both are optional; `openPeer` is set where there are several devices.
  /// Gives the ordinal of the device that owns `memory`, or a NORM_LOCATION value.
  int (*locate)(void *self, const void *memory);
  NormStatus (*openPeer)(void *self, int ordinal, NormDevice **out_device);

  // Host memory that kernels and `fill` can reach at the same address: both or neither. Programs
  // with asserts need it, except on a simulator, which is taken to reach all of the host's memory.
  NormStatus (*allocateHost)(void *self, size_t bytes, void **out_memory);
  void (*freeHost)(void *self, void *memory);

  /// Optional, with graphs. Has `onGone` called once, from any thread, when the graph that the
  /// stream is capturing and all that was made from it have been destroyed and have finished. After
  /// false it is never called, and the capture's workspace stays until the device is released.
  bool (*watchCapture)(void *self, NormStream stream, void (*onGone)(void *), void *userData);
} NormDeviceTable;

/// Copies `table` and `info`. The device owns `self` even if this fails: `close` is called once.
/// Limits that `info` leaves at 0 are taken as NVIDIA's.
NORM_EXPORT NORM_MUST_USE NormStatus normDeviceCreate(const NormDeviceTable *table, void *self,
                                                      const NormDeviceInfo *info,
                                                      NormDevice **out_device);

#ifdef __cplusplus
}
#endif

#endif
