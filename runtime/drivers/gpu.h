// What CUDA and HIP devices share. A vendor supplies the few operations in which they differ.

#ifndef NORM_RUNTIME_DRIVERS_GPU_H
#define NORM_RUNTIME_DRIVERS_GPU_H

#include "norm/DeviceTable.h"
#include "runtime/drivers/driver.h"

#include <pthread.h>

typedef struct Gpu Gpu;

typedef struct {
  const char *name;
  size_t offset; // in Driver
} GpuSymbol;

// Every operation after `leave` is called with the device current.
typedef struct {
  NormDeviceKind kind;
  const char *name;             // "cuda"
  const char *title;            // "CUDA"
  const char *oldestRelease;    // that has all of `symbols`
  const char *variable;         // names another library to load
  const char *const *libraries; // tried in order, up to a NULL
  const char *stem;       // a loaded library whose file name starts so is taken first; may be NULL
  const char *deviceFile; // exists where the machine has such a GPU; may be NULL
  const GpuSymbol *symbols;           // up to a NULL name
  const GpuSymbol *userObjectSymbols; // likewise
  int userObjectsFrom; // the first version in which queued replays hold a graph's user objects
  DriverResult alsoNoDevice; // what else initialization may say where there is no GPU
  unsigned coherentHostFlag; // asks for host memory that sees a running kernel's writes

  void (*describeError)(const Gpu *gpu, DriverResult result, const char **name, const char **text);
  // Fills in the target and the limits.
  NormStatus (*open)(Gpu *gpu);
  void (*close)(Gpu *gpu);
  // Makes the device current. `previous` starts at -1, and stays so if there is nothing to undo.
  DriverResult (*enter)(Gpu *gpu, int *previous);
  void (*leave)(Gpu *gpu, int previous);

  NormStatus (*loadModule)(Gpu *gpu, const NormVariantInfo *variant, void **out_module);
  // Whether queued work can no longer be using a module or a graph that is to be destroyed. It is
  // NULL where the driver sees to that.
  bool (*outwaitQueued)(Gpu *gpu);
  // Allows what the kernel needs, and counts its resident blocks. May be NULL.
  NormStatus (*prepareKernel)(Gpu *gpu, void *kernel, const NormKernelInfo *info,
                              NormResources *resources);
  NormStatus (*launch)(Gpu *gpu, NormStream stream, const NormDispatch *dispatch,
                       void **parameters);
  NormStatus (*launchCopy)(Gpu *gpu, NormStream stream, void *destination, const void *source,
                           size_t vectors, int threads);
  int (*locate)(Gpu *gpu, const void *memory);
} GpuVendor;

struct Gpu {
  const GpuVendor *vendor;
  void *library;
  Driver driver;
  NormDeviceInfo info;
  int handle; // the driver's name for the device
  int deviceCount;
  bool hasUserObjects;
  bool readsHostMemory; // also memory that is not pinned

  // CUDA only.
  CudaContext context;
  pthread_mutex_t copyLock;
  void *copyModule;
  void *copyKernel;
};

extern const GpuVendor cudaVendor;
extern const GpuVendor hipVendor;

NormStatus gpuOpen(const GpuVendor *vendor, int ordinal, NormDevice **out_device);

// Loads and starts the driver, and describes the device in `gpu->info`.
NormStatus gpuConnect(Gpu *gpu);

// Converts a driver's result. The format names what was being done: "loading kernel '%s'".
NormStatus gpuCheck(const Gpu *gpu, DriverResult result, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// The same for a launch. One that `lacksRoom` has the code NORM_DOES_NOT_FIT.
NormStatus gpuCheckLaunch(const Gpu *gpu, DriverResult result, const NormKernelInfo *kernel,
                          bool lacksRoom);

NormStatus gpuGetAttribute(const Gpu *gpu, unsigned attribute, int32_t *out_value);

#endif
