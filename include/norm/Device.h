// Devices, with their memory, streams and graphs. Every function here is thread-safe, and leaves
// the calling thread's current context or device as it found it.
//
// A kernel whose data breaks one of the program's asserts records that, and goes on. The next call
// that queues work on that GPU or waits for it returns NORM_ASSERT_FAILED, once, with the message
// and place of the earliest failure; the device stays usable. A launch, a replay, a copy or a fill
// that returns this error has queued nothing. A wait, a read or a write has done its work.

#ifndef NORM_DEVICE_H
#define NORM_DEVICE_H

#include "norm/Status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct NormDevice NormDevice;

/// The driver's own handle: a CUstream, cudaStream_t or hipStream_t. NULL is the default stream.
typedef void *NormStream;

typedef struct NormGraph NormGraph;

typedef enum NormDeviceKind {
  NORM_DEVICE_KIND_INVALID = 0,
  NORM_DEVICE_KIND_CUDA = 1,
  NORM_DEVICE_KIND_HIP = 2,
  NORM_DEVICE_KIND_SIMULATOR = 3,
} NormDeviceKind;

typedef struct NormDeviceInfo {
  size_t structSize;
  NormDeviceKind kind;
  int32_t ordinal;
  char name[32];      ///< "cuda:0", "sim:sm_90".
  char target[32];    ///< "sm_90".
  char product[128];  ///< "NVIDIA H100 80GB HBM3".
  int32_t processors; ///< Multiprocessors or compute units.
  int32_t maxLocalBytes;
  int32_t driverVersion; ///< As the driver gives it: 12080 is CUDA 12.8.
  int64_t maxGrid[3];    ///< In blocks.
  int64_t memoryBytes;
} NormDeviceInfo;

/// Opens "cuda", "cuda:N", "hip" or "hip:N", or with NULL the first GPU of either kind. This is
/// the first call that loads a driver, and it uses the device's primary context. The code is
/// NORM_UNAVAILABLE only where there is no such driver or it sees no GPU; a driver that is there
/// but does not work gives another code. The caller owns one reference to the result.
NORM_EXPORT NORM_MUST_USE NormStatus normDeviceOpen(const char *name, NormDevice **out_device);
NORM_EXPORT NormDevice *normDeviceRetain(NormDevice *device);
/// Functions hold references too. The last one frees the kernels and workspaces that captured
/// graphs use, so keep the device for as long as such a graph may be replayed.
NORM_EXPORT void normDeviceRelease(NormDevice *device);

/// It lives as long as the device.
NORM_EXPORT const NormDeviceInfo *normDeviceGetInfo(const NormDevice *device);

/// Returns a failed assert as the next wait or launch would, but neither waits nor queues work. It
/// is for hosts that wait through the driver. It also covers the other GPUs on which this device's
/// functions have run.
NORM_EXPORT NORM_MUST_USE NormStatus normDeviceCheckAsserts(NormDevice *device);

/// The memory is aligned to 256 bytes. 0 bytes give NULL.
NORM_EXPORT NORM_MUST_USE NormStatus normDeviceAllocate(NormDevice *device, size_t bytes,
                                                        void **out_memory);
NORM_EXPORT void normDeviceFree(NormDevice *device, void *memory);

/// These two follow the stream's earlier work, and return when the bytes have arrived.
NORM_EXPORT NORM_MUST_USE NormStatus normDeviceWrite(NormDevice *device, NormStream stream,
                                                     void *destination, const void *hostSource,
                                                     size_t bytes);
NORM_EXPORT NORM_MUST_USE NormStatus normDeviceRead(NormDevice *device, NormStream stream,
                                                    void *hostDestination, const void *source,
                                                    size_t bytes);
/// These two are asynchronous.
NORM_EXPORT NORM_MUST_USE NormStatus normDeviceCopy(NormDevice *device, NormStream stream,
                                                    void *destination, const void *source,
                                                    size_t bytes);
NORM_EXPORT NORM_MUST_USE NormStatus normDeviceFill(NormDevice *device, NormStream stream,
                                                    void *destination, uint8_t byte, size_t bytes);

/// The stream does not synchronize with the default one. A device without streams gives NULL.
NORM_EXPORT NORM_MUST_USE NormStatus normStreamCreate(NormDevice *device, NormStream *out_stream);
/// Waits for the stream's work, and frees its workspace.
NORM_EXPORT void normStreamDestroy(NormDevice *device, NormStream stream);
/// Waits for the stream's work, and reports a fault or a failed assert in any of it.
NORM_EXPORT NORM_MUST_USE NormStatus normStreamSynchronize(NormDevice *device, NormStream stream);
/// Grows the stream's own workspace now, so that launches that need no more do not allocate.
NORM_EXPORT NORM_MUST_USE NormStatus normStreamReserveWorkspace(NormDevice *device,
                                                                NormStream stream, size_t bytes);

/// Whether the functions below work on this device. A capture may as well be the caller's own,
/// made through the driver.
NORM_EXPORT bool normDeviceHasGraphs(const NormDevice *device);
NORM_EXPORT NORM_MUST_USE NormStatus normStreamBeginCapture(NormDevice *device, NormStream stream);
NORM_EXPORT NORM_MUST_USE NormStatus normStreamEndCapture(NormDevice *device, NormStream stream,
                                                          NormGraph **out_graph);
NORM_EXPORT NORM_MUST_USE NormStatus normGraphLaunch(NormDevice *device, NormGraph *graph,
                                                     NormStream stream);
NORM_EXPORT void normGraphDestroy(NormDevice *device, NormGraph *graph);

#ifdef __cplusplus
}
#endif

#endif
