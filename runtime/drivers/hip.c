// What is HIP's own: a current device in place of a context, and the chip's name.

#include "lib/support/status.h"
#include "runtime/drivers/gpu.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

// HIP keeps a thread's last error until somebody takes it, and a host would take ours for its own.
static void hipDescribeError(const Gpu *gpu, DriverResult result, const char **name,
                             const char **text) {
  *name = gpu->driver.hip.getErrorName(result);
  *text = gpu->driver.hip.getErrorString(result);
  gpu->driver.hip.takeLastError();
}

// "gfx942:sramecc+:xnack-" names gfx942.
static NormStatus readTarget(Gpu *gpu) {
  _Alignas(8) char properties[HIP_PROPERTIES_BYTES] = "";
  DriverResult (*getProperties)(HipProperties *, int) = gpu->driver.hip.getProperties;
  void *newer = dlsym(gpu->library, HIP_6_PROPERTIES_SYMBOL);
  if (newer)
    memcpy((void *)&getProperties, (const void *)&newer, sizeof newer);
  RETURN_IF_FAILED(
      gpuCheck(gpu, getProperties(properties, gpu->handle), "reading the chip's name"));
  const char *chip = properties + (newer ? HIP_6_CHIP_OFFSET : HIP_5_CHIP_OFFSET);
  if (strncmp(chip, "gfx", 3) != 0)
    return normStatusCreate(NORM_DEVICE_ERROR, "%s: the HIP driver names no AMD chip",
                            gpu->info.name);
  (void)snprintf(gpu->info.target, sizeof gpu->info.target, "%.*s", (int)strcspn(chip, ":"), chip);
  return normStatusOk();
}

// Releases before 5.5 lack some of our symbols. That one has them all, but it cannot be asked
// whether the default stream is being captured, and its hipFree waits for one stream only.
static NormStatus checkRelease(const Gpu *gpu) {
  int version = gpu->info.driverVersion;
  if (version < HIP_RELEASE(5, 0) || version >= HIP_RELEASE(5, 6))
    return normStatusOk();
  return normStatusCreate(
      NORM_DEVICE_ERROR,
      "the HIP driver is too old: it is of ROCm 5.%d; install one for %s or later",
      (version - HIP_RELEASE(5, 0)) / HIP_RELEASE(0, 1), gpu->vendor->oldestRelease);
}

static NormStatus hipOpen(Gpu *gpu) {
  int32_t readsHostMemory = 0;
  RETURN_IF_FAILED(checkRelease(gpu));
  RETURN_IF_FAILED(readTarget(gpu));
  RETURN_IF_FAILED(gpuGetAttribute(gpu, HIP_PAGEABLE_ACCESS, &readsHostMemory));
  gpu->readsHostMemory = readsHostMemory != 0;
  RETURN_IF_FAILED(gpuGetAttribute(gpu, HIP_PROCESSORS, &gpu->info.processors));
  return gpuGetAttribute(gpu, HIP_MAX_LOCAL, &gpu->info.maxLocalBytes);
}

static DriverResult hipEnter(Gpu *gpu, int *previous) {
  int current = 0;
  DriverResult result = gpu->driver.hip.getCurrent(&current);
  if (result != DRIVER_SUCCESS || current == gpu->info.ordinal)
    return result;
  result = gpu->driver.hip.setCurrent(gpu->info.ordinal);
  if (result == DRIVER_SUCCESS)
    *previous = current;
  return result;
}

static void hipLeave(Gpu *gpu, int previous) {
  gpu->driver.hip.setCurrent(previous);
}

static NormStatus hipLoadModule(Gpu *gpu, const NormVariantInfo *variant, void **out_module) {
  DriverResult result = gpu->driver.hip.loadModule(out_module, variant->code);
  return gpuCheck(gpu, result, "loading a code object");
}

// HIP does not promise to keep a module for queued launches, nor before ROCm 6.2 a graph for queued
// replays. hipDeviceSynchronize would spoil every thread's capture, whatever the capture mode.
// hipFree waits for all of the device's streams too, and in the relaxed mode it spoils none.
static bool hipOutwaitQueued(Gpu *gpu) {
  void *memory = NULL;
  if (gpu->driver.allocate(&memory, 1) == DRIVER_SUCCESS &&
      gpu->driver.free(memory) == DRIVER_SUCCESS)
    return true;
  gpu->driver.hip.takeLastError();
  return false;
}

// Releases before 7 may run such a launch at once, where they should capture it.
static NormStatus checkCooperative(Gpu *gpu, NormStream stream, const char *name) {
  int32_t isAble = 0;
  unsigned state = DRIVER_NOT_CAPTURING;
  DriverCaptureId id = 0;
  RETURN_IF_FAILED(gpuGetAttribute(gpu, HIP_COOPERATIVE_LAUNCH, &isAble));
  if (gpu->info.driverVersion < HIP_RELEASE(7, 0))
    RETURN_IF_FAILED(gpuCheck(gpu, gpu->driver.getCapture(stream, &state, &id),
                              "asking whether a stream is being captured"));
  if (isAble && state == DRIVER_NOT_CAPTURING)
    return normStatusOk();
  return normStatusCreate(NORM_DOES_NOT_FIT, "%s cannot launch '%s' cooperatively%s",
                          gpu->info.name, name, isAble ? " in a capture before ROCm 7" : "");
}

static NormStatus launchCooperatively(Gpu *gpu, NormStream stream, const NormDispatch *dispatch,
                                      void **parameters) {
  const NormKernelInfo *info = dispatch->info;
  const uint32_t *grid = dispatch->grid;
  RETURN_IF_FAILED(checkCooperative(gpu, stream, info->name));
  DriverResult result = gpu->driver.hip.launchCooperative(
      dispatch->kernel, grid[0], grid[1], grid[2], (unsigned)info->threads, 1, 1,
      (unsigned)info->dynamicLocalBytes, stream, parameters);
  return gpuCheckLaunch(gpu, result, info, result == DRIVER_GRID_TOO_LARGE);
}

// The hardware counts a grid in threads, in 32 bits.
static NormStatus hipLaunch(Gpu *gpu, NormStream stream, const NormDispatch *dispatch,
                            void **parameters) {
  const NormKernelInfo *info = dispatch->info;
  const uint32_t *grid = dispatch->grid;
  if ((uint64_t)grid[0] * (uint64_t)info->threads > UINT32_MAX)
    return normStatusCreate(
        NORM_INVALID_ARGUMENT,
        "'%s' needs %u blocks of %d threads, but %s allows 2^32 - 1 threads along x", info->name,
        grid[0], info->threads, gpu->info.name);
  if (info->cooperative)
    return launchCooperatively(gpu, stream, dispatch, parameters);
  DriverResult result =
      gpu->driver.hip.launch(dispatch->kernel, grid[0], grid[1], grid[2], (unsigned)info->threads,
                             1, 1, (unsigned)info->dynamicLocalBytes, stream, parameters, NULL);
  return gpuCheckLaunch(gpu, result, info, false);
}

// HIP compiles nothing at load time, so the floor is the driver's own copy.
static NormStatus hipLaunchCopy(Gpu *gpu, NormStream stream, void *destination, const void *source,
                                size_t vectors, int threads) {
  (void)threads;
  DriverResult result = gpu->driver.copyOnDevice(destination, (void *)source, vectors * 16, stream);
  return gpuCheck(gpu, result, "copying %zu bytes", vectors * 16);
}

static bool readPointer(Gpu *gpu, const void *memory, unsigned attribute, int *out_value) {
  if (gpu->driver.hip.getPointerAttribute(out_value, attribute, (void *)memory) == DRIVER_SUCCESS)
    return true;
  gpu->driver.hip.takeLastError();
  return false;
}

// Pinned and managed memory have the ordinal of the device that was current when they were made,
// but every device can reach them. The ordinal is asked for first, because HIP takes a pointer that
// it does not know for an array when it is asked for the type, and reads through it.
static int hipLocate(Gpu *gpu, const void *memory) {
  int ordinal = 0;
  int type = 0;
  if (!readPointer(gpu, memory, HIP_POINTER_ORDINAL, &ordinal) || ordinal < 0)
    return gpu->readsHostMemory ? NORM_LOCATION_ANY : NORM_LOCATION_HOST;
  if (gpu->deviceCount == 1 || !readPointer(gpu, memory, HIP_POINTER_TYPE, &type))
    return NORM_LOCATION_ANY;
  bool isRocm5 = gpu->info.driverVersion < HIP_RELEASE(6, 0);
  return type == (isRocm5 ? HIP_5_MEMORY_DEVICE : HIP_6_MEMORY_DEVICE) ? ordinal
                                                                       : NORM_LOCATION_ANY;
}

#define COMMON_SYMBOL(field, cuda, hip, parameters) {#hip, offsetof(Driver, field)},
#define OWN_SYMBOL(field, symbol, result, parameters) {#symbol, offsetof(Driver, hip.field)},

const GpuVendor hipVendor = {
    .kind = NORM_DEVICE_KIND_HIP,
    .name = "hip",
    .title = "HIP",
    .oldestRelease = "ROCm 5.6",
    .variable = "NORM_HIP_LIBRARY",
    .libraries = (const char *const[]){"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6",
                                       "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so", NULL},
    .stem = "libamdhip64",
    .symbols = (const GpuSymbol[]){DRIVER_SYMBOLS(COMMON_SYMBOL) HIP_SYMBOLS(OWN_SYMBOL)
                                       HIP_COOPERATIVE_SYMBOLS(OWN_SYMBOL){0}},
    .userObjectSymbols = (const GpuSymbol[]){DRIVER_USER_OBJECT_SYMBOLS(COMMON_SYMBOL){0}},
    .userObjectsFrom = HIP_RELEASE(6, 3),
    .alsoNoDevice = HIP_INVALID_DEVICE,
    .coherentHostFlag = HIP_HOST_COHERENT,
    .describeError = hipDescribeError,
    .open = hipOpen,
    .enter = hipEnter,
    .leave = hipLeave,
    .loadModule = hipLoadModule,
    .outwaitQueued = hipOutwaitQueued,
    .launch = hipLaunch,
    .launchCopy = hipLaunchCopy,
    .locate = hipLocate,
};
