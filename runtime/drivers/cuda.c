// What is CUDA's own: primary contexts, PTX, clusters and dependent launch.

#include "lib/support/status.h"
#include "runtime/drivers/gpu.h"

#include <stdio.h>
#include <string.h>

enum { MAX_PORTABLE_CLUSTER = 8, JIT_LOG_BYTES = 4096 };

static void cudaDescribeError(const Gpu *gpu, DriverResult result, const char **name,
                              const char **text) {
  gpu->driver.cuda.getErrorName(result, name);
  gpu->driver.cuda.getErrorString(result, text);
}

static NormStatus cudaOpen(Gpu *gpu) {
  NormDeviceInfo *info = &gpu->info;
  int32_t major = 0;
  int32_t minor = 0;
  int32_t value = 0;
  RETURN_IF_FAILED(gpuGetAttribute(gpu, CUDA_MAJOR, &major));
  RETURN_IF_FAILED(gpuGetAttribute(gpu, CUDA_MINOR, &minor));
  (void)snprintf(info->target, sizeof info->target, "sm_%d%d", major, minor);
  RETURN_IF_FAILED(gpuGetAttribute(gpu, CUDA_PROCESSORS, &info->processors));
  RETURN_IF_FAILED(gpuGetAttribute(gpu, CUDA_MAX_LOCAL, &info->maxLocalBytes));
  for (unsigned axis = 0; axis < 3; axis++) {
    RETURN_IF_FAILED(gpuGetAttribute(gpu, CUDA_MAX_GRID_X + axis, &value));
    info->maxGrid[axis] = value;
  }
  RETURN_IF_FAILED(gpuGetAttribute(gpu, CUDA_PAGEABLE_ACCESS, &value));
  gpu->readsHostMemory = value != 0;
  CudaContext context = NULL;
  RETURN_IF_FAILED(
      gpuCheck(gpu, gpu->driver.cuda.retainContext(&context, gpu->handle), "creating a context"));
  gpu->context = context;
  return normStatusOk();
}

static void cudaClose(Gpu *gpu) {
  if (gpu->context)
    gpu->driver.cuda.releaseContext(gpu->handle);
}

static DriverResult cudaEnter(Gpu *gpu, int *previous) {
  CudaContext current = NULL;
  DriverResult result = gpu->driver.cuda.getContext(&current);
  if (result != DRIVER_SUCCESS || current == gpu->context)
    return result;
  result = gpu->driver.cuda.pushContext(gpu->context);
  if (result == DRIVER_SUCCESS)
    *previous = 0;
  return result;
}

static void cudaLeave(Gpu *gpu, int previous) {
  (void)previous;
  CudaContext ours = NULL;
  gpu->driver.cuda.popContext(&ours);
}

static NormStatus loadImage(Gpu *gpu, const void *image, const char *what, void **out_module) {
  char log[JIT_LOG_BYTES] = "";
  unsigned options[] = {CUDA_JIT_ERROR_LOG, CUDA_JIT_ERROR_LOG_BYTES, CUDA_JIT_LINE_INFO};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void *values[] = {log, (void *)(uintptr_t)(sizeof log - 1), (void *)1};
  // Only PTX can match: a cubin has a zero byte among its first few.
  unsigned count = strstr(image, "\t.loc\t") ? 3 : 2;
  DriverResult result = gpu->driver.cuda.loadModule(out_module, image, count, options, values);
  NormStatus status = gpuCheck(gpu, result, "loading %s", what);
  if (normStatusIsOk(status) || !log[0])
    return status;
  NormStatus withLog =
      normStatusCreate(normStatusGetCode(status), "%s\n%s", normStatusGetMessage(status), log);
  normStatusDestroy(status);
  return withLog;
}

static NormStatus cudaLoadModule(Gpu *gpu, const NormVariantInfo *variant, void **out_module) {
  return loadImage(gpu, variant->code, variant->format == NORM_CODE_PTX ? "PTX" : "a cubin",
                   out_module);
}

// `attributes` has room for two.
static CudaLaunchConfig configure(const NormKernelInfo *info, const uint32_t grid[3],
                                  NormStream stream, CudaLaunchAttribute *attributes) {
  unsigned count = 0;
  if (info->cluster > 1)
    attributes[count++] =
        (CudaLaunchAttribute){CUDA_LAUNCH_CLUSTER, {.cluster = {(unsigned)info->cluster, 1, 1}}};
  // A cooperative kernel needs the room that the kernel ahead of it holds.
  if (info->cooperative)
    attributes[count++] = (CudaLaunchAttribute){CUDA_LAUNCH_COOPERATIVE, {.allowed = 1}};
  else if (info->dependentLaunch)
    attributes[count++] = (CudaLaunchAttribute){CUDA_LAUNCH_DEPENDENT, {.allowed = 1}};
  return (CudaLaunchConfig){.grid = {grid[0], grid[1], grid[2]},
                            .block = {(unsigned)info->threads, 1, 1},
                            .localBytes = (unsigned)info->dynamicLocalBytes,
                            .stream = stream,
                            .attributes = count ? attributes : NULL,
                            .attributeCount = count};
}

static bool refusesCluster(DriverResult result) {
  return result == CUDA_INVALID_CLUSTER || result == DRIVER_OUT_OF_RESOURCES;
}

static bool refusesGrid(DriverResult result) {
  return result == DRIVER_GRID_TOO_LARGE || result == DRIVER_NOT_SUPPORTED;
}

static NormStatus countResidentClusters(Gpu *gpu, void *kernel, const NormKernelInfo *info,
                                        NormResources *resources) {
  NormKernelInfo plain = *info;
  plain.dependentLaunch = false;
  CudaLaunchAttribute attributes[2];
  uint32_t grid[3] = {(uint32_t)(info->cluster * gpu->info.processors), 1, 1};
  CudaLaunchConfig config = configure(&plain, grid, NULL, attributes);
  int clusters = 0;
  DriverResult result = gpu->driver.cuda.getClusterOccupancy(&clusters, kernel, &config);
  resources->residentBlocks = !result && clusters ? clusters * info->cluster : NORM_NO_CLUSTER_FITS;
  if (refusesCluster(result))
    return normStatusOk();
  return gpuCheck(gpu, result, "fitting clusters of %d blocks of '%s'", info->cluster, info->name);
}

static NormStatus cudaPrepareKernel(Gpu *gpu, void *kernel, const NormKernelInfo *info,
                                    NormResources *resources) {
  const Driver *driver = &gpu->driver;
  int bytes = info->dynamicLocalBytes;
  if (bytes > 0)
    RETURN_IF_FAILED(
        gpuCheck(gpu, driver->cuda.setKernelAttribute(kernel, CUDA_KERNEL_MAX_DYNAMIC_LOCAL, bytes),
                 "giving '%s' %d bytes of local memory", info->name, bytes));
  if (info->cluster > MAX_PORTABLE_CLUSTER)
    RETURN_IF_FAILED(
        gpuCheck(gpu, driver->cuda.setKernelAttribute(kernel, CUDA_KERNEL_LARGE_CLUSTERS, 1),
                 "allowing '%s' clusters of %d blocks", info->name, info->cluster));
  return info->cluster > 1 ? countResidentClusters(gpu, kernel, info, resources) : normStatusOk();
}

static NormStatus cudaLaunch(Gpu *gpu, NormStream stream, const NormDispatch *dispatch,
                             void **parameters) {
  CudaLaunchAttribute attributes[2];
  CudaLaunchConfig config = configure(dispatch->info, dispatch->grid, stream, attributes);
  DriverResult result = gpu->driver.cuda.launch(&config, dispatch->kernel, parameters, NULL);
  // The stream may be a green context's, which has only some of the processors.
  const NormKernelInfo *info = dispatch->info;
  return gpuCheckLaunch(gpu, result, info,
                        info->cooperative ? refusesGrid(result)
                                          : info->cluster > 1 && refusesCluster(result));
}

// Each thread moves one 16-byte vector.
static const char copyPtx[] = ".version 7.0\n"
                              ".target sm_80\n"
                              ".address_size 64\n"
                              ".visible .entry norm_copy(.param .u64 to, .param .u64 from,\n"
                              "                          .param .u64 vectors) {\n"
                              "  .reg .pred %past;\n"
                              "  .reg .b32 %block, %width, %lane, %w<4>;\n"
                              "  .reg .b64 %index, %count, %to, %from;\n"
                              "  mov.u32 %block, %ctaid.x;\n"
                              "  mov.u32 %width, %ntid.x;\n"
                              "  mov.u32 %lane, %tid.x;\n"
                              "  cvt.u64.u32 %index, %lane;\n"
                              "  mad.wide.u32 %index, %block, %width, %index;\n"
                              "  ld.param.u64 %count, [vectors];\n"
                              "  setp.ge.u64 %past, %index, %count;\n"
                              "  @%past ret;\n"
                              "  ld.param.u64 %from, [from];\n"
                              "  ld.param.u64 %to, [to];\n"
                              "  shl.b64 %index, %index, 4;\n"
                              "  add.u64 %from, %from, %index;\n"
                              "  add.u64 %to, %to, %index;\n"
                              "  ld.global.v4.b32 {%w0, %w1, %w2, %w3}, [%from];\n"
                              "  st.global.v4.b32 [%to], {%w0, %w1, %w2, %w3};\n"
                              "  ret;\n"
                              "}\n";

static NormStatus loadCopyKernel(Gpu *gpu) {
  if (gpu->copyKernel)
    return normStatusOk();
  void *handle = NULL;
  if (!gpu->copyModule) {
    RETURN_IF_FAILED(loadImage(gpu, copyPtx, "the copy kernel", &handle));
    gpu->copyModule = handle;
  }
  DriverResult result = gpu->driver.getKernel(&handle, gpu->copyModule, "norm_copy");
  RETURN_IF_FAILED(gpuCheck(gpu, result, "finding the copy kernel"));
  gpu->copyKernel = handle;
  return normStatusOk();
}

static NormStatus cudaLaunchCopy(Gpu *gpu, NormStream stream, void *destination, const void *source,
                                 size_t vectors, int threads) {
  pthread_mutex_lock(&gpu->copyLock);
  NormStatus status = loadCopyKernel(gpu);
  pthread_mutex_unlock(&gpu->copyLock);
  RETURN_IF_FAILED(status);
  NormKernelInfo info = {.name = "norm_copy", .threads = threads, .cluster = 1};
  uint32_t blocks = (uint32_t)((vectors + (size_t)threads - 1) / (size_t)threads);
  NormDispatch dispatch = {.kernel = gpu->copyKernel, .info = &info, .grid = {blocks, 1, 1}};
  void *parameters[] = {(void *)&destination, (void *)&source, &vectors};
  return cudaLaunch(gpu, stream, &dispatch, parameters);
}

// Pinned and managed memory can be reached from every device.
static int cudaLocate(Gpu *gpu, const void *memory) {
  unsigned type = 0;
  unsigned managed = 0;
  int ordinal = 0;
  unsigned names[] = {CUDA_POINTER_TYPE, CUDA_POINTER_MANAGED, CUDA_POINTER_ORDINAL};
  void *values[] = {&type, &managed, &ordinal};
  if (gpu->driver.cuda.getPointerAttributes(3, names, values, (void *)memory) != DRIVER_SUCCESS)
    return NORM_LOCATION_ANY;
  if (type == 0 && !gpu->readsHostMemory)
    return NORM_LOCATION_HOST;
  return type == CUDA_MEMORY_DEVICE && !managed && ordinal >= 0 ? ordinal : NORM_LOCATION_ANY;
}

#define COMMON_SYMBOL(field, cuda, hip, parameters) {#cuda, offsetof(Driver, field)},
#define OWN_SYMBOL(field, symbol, result, parameters) {#symbol, offsetof(Driver, cuda.field)},

const GpuVendor cudaVendor = {
    .kind = NORM_DEVICE_KIND_CUDA,
    .name = "cuda",
    .title = "CUDA",
    .oldestRelease = "CUDA 11.8",
    .variable = "NORM_CUDA_LIBRARY",
    .libraries = (const char *const[]){"libcuda.so.1", NULL},
    .deviceFile = "/dev/nvidiactl",
    .symbols = (const GpuSymbol[]){DRIVER_SYMBOLS(COMMON_SYMBOL) CUDA_SYMBOLS(OWN_SYMBOL){0}},
    .userObjectSymbols = (const GpuSymbol[]){DRIVER_USER_OBJECT_SYMBOLS(COMMON_SYMBOL){0}},
    .alsoNoDevice = CUDA_STUB_LIBRARY,
    .describeError = cudaDescribeError,
    .open = cudaOpen,
    .close = cudaClose,
    .enter = cudaEnter,
    .leave = cudaLeave,
    .loadModule = cudaLoadModule,
    .prepareKernel = cudaPrepareKernel,
    .launch = cudaLaunch,
    .launchCopy = cudaLaunchCopy,
    .locate = cudaLocate,
};
