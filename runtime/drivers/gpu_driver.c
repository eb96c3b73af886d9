// Loading a GPU's driver, and putting its errors into words.

#include "lib/support/status.h"
#include "runtime/drivers/gpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The errors after which cuda.h says that the process must end. Two are newer than the oldest
// header that our constants are tested against.
static bool isFault(DriverResult result) {
  enum { CUDA_CONTAINED = 226, CUDA_TENSOR_MEMORY_LEAK = 721 };
  return result == DRIVER_ILLEGAL_ADDRESS || result == DRIVER_TIMEOUT || result == DRIVER_ASSERT ||
         (result >= CUDA_STACK_ERROR && result <= DRIVER_LAUNCH_FAILED) ||
         result == CUDA_CONTAINED || result == CUDA_TENSOR_MEMORY_LEAK ||
         result == CUDA_CLIENT_TERMINATED || result == CUDA_EXTERNAL_DEVICE;
}

static const char *adviceFor(DriverResult result) {
  if (isFault(result))
    return "; the device has faulted, and the process must restart to use it again";
  switch (result) {
  case DRIVER_NOT_INITIALIZED:
    return "; a process that forks after it has used a GPU cannot use one in the child";
  case DRIVER_NO_BINARY:
    return "; the code is for another chip";
  case DRIVER_INVALID_HANDLE:
    return "; check that the stream belongs to the device that holds the tensors";
  case DRIVER_OUT_OF_RESOURCES:
    return "; the block needs more registers or local memory than the chip has";
  case DRIVER_OUT_OF_MEMORY:
    return "; free some of the device's memory, or use smaller tensors";
  case CUDA_INVALID_IMAGE:
    return "; if a newer toolkit made the code, update the driver or compile it again here";
  case CUDA_NO_JIT:
  case CUDA_UNSUPPORTED_PTX:
    return "; update the driver, or put ptxas on the PATH";
  case CUDA_DRIVER_MISMATCH:
  case CUDA_NOT_COMPATIBLE:
    return "; libcuda does not match the kernel's driver: install both from one release";
  default:
    return "";
  }
}

NormStatus gpuCheck(const Gpu *gpu, DriverResult result, const char *format, ...) {
  if (result == DRIVER_SUCCESS)
    return normStatusOk();
  char action[512];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(action, sizeof action, format, arguments);
  va_end(arguments);
  const char *name = NULL;
  const char *text = NULL;
  gpu->vendor->describeError(gpu, result, &name, &text);
  return normStatusCreate(result == DRIVER_OUT_OF_MEMORY ? NORM_OUT_OF_MEMORY : NORM_DEVICE_ERROR,
                          "%s: %s failed: %s (%s, %u)%s", gpu->info.name, action,
                          text ? text : "unknown error", name ? name : "unnamed", result,
                          adviceFor(result));
}

// Drivers start threads of their own, so one that was loaded stays.
static void *openLibrary(const char *name) {
  return dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

// The loader's message starts with the bare name only when no such file was found. For a damaged
// file it starts with the path, and for a missing dependency with the dependency.
static bool isAbsent(const char *name, const char *message) {
  size_t length = strlen(name);
  return strncmp(message, name, length) == 0 && message[length] == ':';
}

typedef struct LoadedSearch {
  const char *stem;
  char path[PATH_MAX];
} LoadedSearch;

static int matchLoaded(struct dl_phdr_info *object, size_t size, void *userData) {
  (void)size;
  LoadedSearch *search = userData;
  const char *slash = strrchr(object->dlpi_name, '/');
  if (strncmp(slash ? slash + 1 : object->dlpi_name, search->stem, strlen(search->stem)) != 0)
    return 0;
  return snprintf(search->path, sizeof search->path, "%s", object->dlpi_name) > 0;
}

// A host such as PyTorch brings its own copy of the library, from any folder and of any version. A
// second copy would know none of the host's streams and memory.
static void *openLoadedLibrary(const char *stem) {
  LoadedSearch search = {.stem = stem};
  if (!stem || !dl_iterate_phdr(matchLoaded, &search))
    return NULL;
  return dlopen(search.path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE | RTLD_NOLOAD);
}

static NormStatus loadLibrary(Gpu *gpu) {
  const GpuVendor *vendor = gpu->vendor;
  const char *chosen = secure_getenv(vendor->variable);
  if (chosen && *chosen) {
    gpu->library = openLibrary(chosen);
    if (gpu->library)
      return normStatusOk();
    return normStatusCreate(NORM_DEVICE_ERROR, "cannot load the %s driver that %s names: %s",
                            vendor->title, vendor->variable, dlerror());
  }
  gpu->library = openLoadedLibrary(vendor->stem);
  if (gpu->library)
    return normStatusOk();
  for (const char *const *name = vendor->libraries; *name; name++) {
    if (**name == '/' && access(*name, F_OK) != 0)
      continue;
    gpu->library = openLibrary(*name);
    if (gpu->library)
      return normStatusOk();
    const char *message = dlerror();
    if (**name == '/' || !isAbsent(*name, message))
      return normStatusCreate(NORM_DEVICE_ERROR, "the %s driver is broken: %s", vendor->title,
                              message);
  }
  if (vendor->deviceFile && access(vendor->deviceFile, F_OK) == 0)
    return normStatusCreate(NORM_DEVICE_ERROR,
                            "there is a GPU (%s), but its driver %s was not found",
                            vendor->deviceFile, vendor->libraries[0]);
  return normStatusCreate(NORM_UNAVAILABLE, "no %s driver: %s was not found", vendor->title,
                          vendor->libraries[0]);
}

// Gives the name of the first that is missing, or NULL.
static const char *loadSymbols(Gpu *gpu, const GpuSymbol *symbols) {
  for (const GpuSymbol *symbol = symbols; symbol->name; symbol++) {
    void *address = dlsym(gpu->library, symbol->name);
    if (!address)
      return symbol->name;
    memcpy((char *)&gpu->driver + symbol->offset, (const void *)&address, sizeof address);
  }
  return NULL;
}

static NormStatus requireSymbols(Gpu *gpu) {
  const char *missing = loadSymbols(gpu, gpu->vendor->symbols);
  if (!missing)
    return normStatusOk();
  return normStatusCreate(
      NORM_DEVICE_ERROR,
      "the %s driver is too old or broken: it lacks %s; install one for %s or later",
      gpu->vendor->title, missing, gpu->vendor->oldestRelease);
}

static NormStatus initializeDriver(Gpu *gpu) {
  const GpuVendor *vendor = gpu->vendor;
  DriverResult result = gpu->driver.init(0);
  if (result == DRIVER_SUCCESS)
    result = gpu->driver.getDeviceCount(&gpu->deviceCount);
  if (result == DRIVER_NO_DEVICE || result == vendor->alsoNoDevice ||
      (result == DRIVER_SUCCESS && gpu->deviceCount == 0))
    return normStatusCreate(NORM_UNAVAILABLE, "the %s driver sees no GPU", vendor->title);
  RETURN_IF_FAILED(gpuCheck(gpu, result, "initializing the %s driver", vendor->title));
  if (gpu->info.ordinal >= gpu->deviceCount)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "there is no device %s: the last one is %s:%d",
                            gpu->info.name, vendor->name, gpu->deviceCount - 1);
  return normStatusOk();
}

NormStatus gpuGetAttribute(const Gpu *gpu, unsigned attribute, int32_t *out_value) {
  DriverResult result = gpu->driver.getDeviceAttribute(out_value, attribute, gpu->handle);
  return gpuCheck(gpu, result, "reading device attribute %u", attribute);
}

static NormStatus describeDevice(Gpu *gpu) {
  const Driver *driver = &gpu->driver;
  NormDeviceInfo *info = &gpu->info;
  size_t memory = 0;
  int nameBytes = sizeof info->product - 1;
  DriverResult result = driver->getDevice(&gpu->handle, info->ordinal);
  result = result ? result : driver->getVersion(&info->driverVersion);
  result = result ? result : driver->getDeviceName(info->product, nameBytes, gpu->handle);
  result = result ? result : driver->getDeviceMemory(&memory, gpu->handle);
  info->memoryBytes = (int64_t)memory;
  return gpuCheck(gpu, result, "describing the device");
}

NormStatus gpuConnect(Gpu *gpu) {
  RETURN_IF_FAILED(loadLibrary(gpu));
  RETURN_IF_FAILED(requireSymbols(gpu));
  RETURN_IF_FAILED(initializeDriver(gpu));
  RETURN_IF_FAILED(describeDevice(gpu));
  gpu->hasUserObjects = gpu->info.driverVersion >= gpu->vendor->userObjectsFrom &&
                        !loadSymbols(gpu, gpu->vendor->userObjectSymbols);
  return gpu->vendor->open(gpu);
}
