// Our declarations of the CUDA driver and of HIP, which are loaded at run time. The two mirror
// each other, so most functions have one row that names both.
//
// A test checks every row and constant against the vendors' headers. It defines DRIVER_TYPE to
// select a vendor's own types in place of ours.

#ifndef NORM_RUNTIME_DRIVERS_DRIVER_H
#define NORM_RUNTIME_DRIVERS_DRIVER_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
  unsigned id;
  _Alignas(8) union {
    char bytes[64];
    unsigned cluster[3];
    int allowed;
  } value;
} CudaLaunchAttribute;

typedef struct {
  unsigned grid[3];
  unsigned block[3];
  unsigned localBytes;
  void *stream;
  CudaLaunchAttribute *attributes;
  unsigned attributeCount;
} CudaLaunchConfig;

#ifndef DRIVER_TYPE
#define DRIVER_TYPE(ours, cuda, hip) ours
#endif

typedef unsigned DriverResult;
typedef DRIVER_TYPE(void *, CUdeviceptr, hipDeviceptr_t) DriverPointer;
typedef DRIVER_TYPE(void *, CUstream, hipStream_t) DriverStream;
typedef DRIVER_TYPE(void *, CUevent, hipEvent_t) DriverEvent;
typedef DRIVER_TYPE(void *, CUmodule, hipModule_t) DriverModule;
typedef DRIVER_TYPE(void *, CUfunction, hipFunction_t) DriverKernel;
typedef DRIVER_TYPE(void *, CUgraph, hipGraph_t) DriverGraph;
typedef DRIVER_TYPE(void *, CUgraphExec, hipGraphExec_t) DriverGraphExec;
typedef DRIVER_TYPE(void *, CUgraphNode, hipGraphNode_t) DriverGraphNode;
typedef DRIVER_TYPE(void *, CUuserObject, struct hipUserObject *) DriverUserObject;
typedef DRIVER_TYPE(uint64_t, cuuint64_t, unsigned long long) DriverCaptureId;
typedef DRIVER_TYPE(void *, CUcontext, void *) CudaContext;
typedef DRIVER_TYPE(CudaLaunchConfig, CUlaunchConfig, void) CudaConfig;
typedef DRIVER_TYPE(void, void, hipDeviceProp_t) HipProperties;
// HIP gained the const in ROCm 7.
typedef DRIVER_TYPE(const void *, const void *, HipHostSource) DriverHostSource;

// X(field, CUDA symbol, HIP symbol, parameters). Each returns a DriverResult.
#define DRIVER_SYMBOLS(X)                                                                          \
  X(init, cuInit, hipInit, (unsigned))                                                             \
  X(getVersion, cuDriverGetVersion, hipRuntimeGetVersion, (int *))                                 \
  X(getDeviceCount, cuDeviceGetCount, hipGetDeviceCount, (int *))                                  \
  X(getDevice, cuDeviceGet, hipDeviceGet, (int *, int))                                            \
  X(getDeviceName, cuDeviceGetName, hipDeviceGetName, (char *, int, int))                          \
  X(getDeviceMemory, cuDeviceTotalMem_v2, hipDeviceTotalMem, (size_t *, int))                      \
  X(getDeviceAttribute, cuDeviceGetAttribute, hipDeviceGetAttribute, (int *, unsigned, int))       \
  X(allocate, cuMemAlloc_v2, hipMalloc, (DriverPointer *, size_t))                                 \
  X(free, cuMemFree_v2, hipFree, (DriverPointer))                                                  \
  X(allocateHost, cuMemHostAlloc, hipHostMalloc, (void **, size_t, unsigned))                      \
  X(freeHost, cuMemFreeHost, hipHostFree, (void *))                                                \
  X(copyToDevice, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync,                                        \
    (DriverPointer, DriverHostSource, size_t, DriverStream))                                       \
  X(copyToHost, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync,                                          \
    (void *, DriverPointer, size_t, DriverStream))                                                 \
  X(copyOnDevice, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync,                                        \
    (DriverPointer, DriverPointer, size_t, DriverStream))                                          \
  X(fill, cuMemsetD8Async, hipMemsetD8Async, (DriverPointer, unsigned char, size_t, DriverStream)) \
  X(createStream, cuStreamCreate, hipStreamCreateWithFlags, (DriverStream *, unsigned))            \
  X(destroyStream, cuStreamDestroy_v2, hipStreamDestroy, (DriverStream))                           \
  X(synchronizeStream, cuStreamSynchronize, hipStreamSynchronize, (DriverStream))                  \
  X(beginCapture, cuStreamBeginCapture_v2, hipStreamBeginCapture, (DriverStream, unsigned))        \
  X(endCapture, cuStreamEndCapture, hipStreamEndCapture, (DriverStream, DriverGraph *))            \
  X(getCapture, cuStreamGetCaptureInfo, hipStreamGetCaptureInfo,                                   \
    (DriverStream, unsigned *, DriverCaptureId *))                                                 \
  X(exchangeCaptureMode, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode,    \
    (unsigned *))                                                                                  \
  X(instantiateGraph, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags,                   \
    (DriverGraphExec *, DriverGraph, unsigned long long))                                          \
  X(launchGraph, cuGraphLaunch, hipGraphLaunch, (DriverGraphExec, DriverStream))                   \
  X(destroyGraph, cuGraphDestroy, hipGraphDestroy, (DriverGraph))                                  \
  X(destroyGraphExec, cuGraphExecDestroy, hipGraphExecDestroy, (DriverGraphExec))                  \
  X(createEvent, cuEventCreate, hipEventCreateWithFlags, (DriverEvent *, unsigned))                \
  X(destroyEvent, cuEventDestroy_v2, hipEventDestroy, (DriverEvent))                               \
  X(recordEvent, cuEventRecord, hipEventRecord, (DriverEvent, DriverStream))                       \
  X(synchronizeEvent, cuEventSynchronize, hipEventSynchronize, (DriverEvent))                      \
  X(getElapsed, cuEventElapsedTime, hipEventElapsedTime, (float *, DriverEvent, DriverEvent))      \
  X(unloadModule, cuModuleUnload, hipModuleUnload, (DriverModule))                                 \
  X(getKernel, cuModuleGetFunction, hipModuleGetFunction,                                          \
    (DriverKernel *, DriverModule, const char *))                                                  \
  X(getKernelAttribute, cuFuncGetAttribute, hipFuncGetAttribute, (int *, unsigned, DriverKernel))  \
  X(getOccupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor,                                     \
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, (int *, DriverKernel, int, size_t))

// Likewise, but a driver may lack these. HIP's come with ROCm 5.3.
#define DRIVER_USER_OBJECT_SYMBOLS(X)                                                              \
  X(getCapturedGraph, cuStreamGetCaptureInfo_v2, hipStreamGetCaptureInfo_v2,                       \
    (DriverStream, unsigned *, DriverCaptureId *, DriverGraph *, const DriverGraphNode **,         \
     size_t *))                                                                                    \
  X(createUserObject, cuUserObjectCreate, hipUserObjectCreate,                                     \
    (DriverUserObject *, void *, void (*)(void *), unsigned, unsigned))                            \
  X(retainUserObject, cuGraphRetainUserObject, hipGraphRetainUserObject,                           \
    (DriverGraph, DriverUserObject, unsigned, unsigned))

// X(field, symbol, result, parameters)
#define CUDA_SYMBOLS(X)                                                                            \
  X(getErrorName, cuGetErrorName, DriverResult, (DriverResult, const char **))                     \
  X(getErrorString, cuGetErrorString, DriverResult, (DriverResult, const char **))                 \
  X(retainContext, cuDevicePrimaryCtxRetain, DriverResult, (CudaContext *, int))                   \
  X(releaseContext, cuDevicePrimaryCtxRelease_v2, DriverResult, (int))                             \
  X(getContext, cuCtxGetCurrent, DriverResult, (CudaContext *))                                    \
  X(pushContext, cuCtxPushCurrent_v2, DriverResult, (CudaContext))                                 \
  X(popContext, cuCtxPopCurrent_v2, DriverResult, (CudaContext *))                                 \
  X(getPointerAttributes, cuPointerGetAttributes, DriverResult,                                    \
    (unsigned, unsigned *, void **, DriverPointer))                                                \
  X(loadModule, cuModuleLoadDataEx, DriverResult,                                                  \
    (DriverModule *, const void *, unsigned, unsigned *, void **))                                 \
  X(setKernelAttribute, cuFuncSetAttribute, DriverResult, (DriverKernel, unsigned, int))           \
  X(getClusterOccupancy, cuOccupancyMaxActiveClusters, DriverResult,                               \
    (int *, DriverKernel, const CudaConfig *))                                                     \
  X(launch, cuLaunchKernelEx, DriverResult, (const CudaConfig *, DriverKernel, void **, void **))

#define HIP_SYMBOLS(X)                                                                             \
  X(getErrorName, hipGetErrorName, const char *, (DriverResult))                                   \
  X(getErrorString, hipGetErrorString, const char *, (DriverResult))                               \
  X(takeLastError, hipGetLastError, DriverResult, (void))                                          \
  X(getCurrent, hipGetDevice, DriverResult, (int *))                                               \
  X(setCurrent, hipSetDevice, DriverResult, (int))                                                 \
  X(getProperties, hipGetDeviceProperties, DriverResult, (HipProperties *, int))                   \
  X(getPointerAttribute, hipPointerGetAttribute, DriverResult, (void *, unsigned, DriverPointer))  \
  X(loadModule, hipModuleLoadData, DriverResult, (DriverModule *, const void *))                   \
  X(launch, hipModuleLaunchKernel, DriverResult,                                                   \
    (DriverKernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,           \
     DriverStream, void **, void **))

// It came with ROCm 5.5.
#define HIP_COOPERATIVE_SYMBOLS(X)                                                                 \
  X(launchCooperative, hipModuleLaunchCooperativeKernel, DriverResult,                             \
    (DriverKernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,           \
     DriverStream, void **))

// X(our name, value, CUDA's name, HIP's name)
#define DRIVER_CONSTANTS(X)                                                                        \
  X(DRIVER_SUCCESS, 0, CUDA_SUCCESS, hipSuccess)                                                   \
  X(DRIVER_OUT_OF_MEMORY, 2, CUDA_ERROR_OUT_OF_MEMORY, hipErrorOutOfMemory)                        \
  X(DRIVER_NOT_INITIALIZED, 3, CUDA_ERROR_NOT_INITIALIZED, hipErrorNotInitialized)                 \
  X(DRIVER_NO_DEVICE, 100, CUDA_ERROR_NO_DEVICE, hipErrorNoDevice)                                 \
  X(DRIVER_NO_BINARY, 209, CUDA_ERROR_NO_BINARY_FOR_GPU, hipErrorNoBinaryForGpu)                   \
  X(DRIVER_INVALID_HANDLE, 400, CUDA_ERROR_INVALID_HANDLE, hipErrorInvalidHandle)                  \
  X(DRIVER_ILLEGAL_ADDRESS, 700, CUDA_ERROR_ILLEGAL_ADDRESS, hipErrorIllegalAddress)               \
  X(DRIVER_OUT_OF_RESOURCES, 701, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,                              \
    hipErrorLaunchOutOfResources)                                                                  \
  X(DRIVER_TIMEOUT, 702, CUDA_ERROR_LAUNCH_TIMEOUT, hipErrorLaunchTimeOut)                         \
  X(DRIVER_ASSERT, 710, CUDA_ERROR_ASSERT, hipErrorAssert)                                         \
  X(DRIVER_LAUNCH_FAILED, 719, CUDA_ERROR_LAUNCH_FAILED, hipErrorLaunchFailure)                    \
  X(DRIVER_GRID_TOO_LARGE, 720, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,                           \
    hipErrorCooperativeLaunchTooLarge)                                                             \
  X(DRIVER_NOT_SUPPORTED, 801, CUDA_ERROR_NOT_SUPPORTED, hipErrorNotSupported)                     \
  X(DRIVER_HOST_PORTABLE, 1, CU_MEMHOSTALLOC_PORTABLE, hipHostMallocPortable)                      \
  X(DRIVER_HOST_MAPPED, 2, CU_MEMHOSTALLOC_DEVICEMAP, hipHostMallocMapped)                         \
  X(DRIVER_STREAM_NON_BLOCKING, 1, CU_STREAM_NON_BLOCKING, hipStreamNonBlocking)                   \
  X(DRIVER_CAPTURE_THREAD_LOCAL, 1, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,                           \
    hipStreamCaptureModeThreadLocal)                                                               \
  X(DRIVER_CAPTURE_RELAXED, 2, CU_STREAM_CAPTURE_MODE_RELAXED, hipStreamCaptureModeRelaxed)        \
  X(DRIVER_NOT_CAPTURING, 0, CU_STREAM_CAPTURE_STATUS_NONE, hipStreamCaptureStatusNone)            \
  X(DRIVER_KERNEL_STATIC_LOCAL, 1, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,                            \
    HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)                                                          \
  X(DRIVER_KERNEL_SPILLS, 3, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,                                   \
    HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)                                                           \
  X(DRIVER_KERNEL_REGISTERS, 4, CU_FUNC_ATTRIBUTE_NUM_REGS, HIP_FUNC_ATTRIBUTE_NUM_REGS)

#define DRIVER_USER_OBJECT_CONSTANTS(X)                                                            \
  X(DRIVER_USER_OBJECT_NO_SYNC, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC,                              \
    hipUserObjectNoDestructorSync)                                                                 \
  X(DRIVER_USER_OBJECT_MOVE, 1, CU_GRAPH_USER_OBJECT_MOVE, hipGraphUserObjectMove)

// X(our name, value, the vendor's name)
#define CUDA_CONSTANTS(X)                                                                          \
  X(CUDA_STUB_LIBRARY, 34, CUDA_ERROR_STUB_LIBRARY)                                                \
  X(CUDA_INVALID_IMAGE, 200, CUDA_ERROR_INVALID_IMAGE)                                             \
  X(CUDA_NO_JIT, 221, CUDA_ERROR_JIT_COMPILER_NOT_FOUND)                                           \
  X(CUDA_UNSUPPORTED_PTX, 222, CUDA_ERROR_UNSUPPORTED_PTX_VERSION)                                 \
  X(CUDA_STACK_ERROR, 714, CUDA_ERROR_HARDWARE_STACK_ERROR)                                        \
  X(CUDA_DRIVER_MISMATCH, 803, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)                                  \
  X(CUDA_NOT_COMPATIBLE, 804, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE)                           \
  X(CUDA_CLIENT_TERMINATED, 810, CUDA_ERROR_MPS_CLIENT_TERMINATED)                                 \
  X(CUDA_EXTERNAL_DEVICE, 911, CUDA_ERROR_EXTERNAL_DEVICE)                                         \
  X(CUDA_INVALID_CLUSTER, 912, CUDA_ERROR_INVALID_CLUSTER_SIZE)                                    \
  X(CUDA_MAX_GRID_X, 5, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)                                        \
  X(CUDA_MAX_GRID_Y, 6, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)                                        \
  X(CUDA_MAX_GRID_Z, 7, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)                                        \
  X(CUDA_PROCESSORS, 16, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)                                 \
  X(CUDA_MAJOR, 75, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)                                  \
  X(CUDA_MINOR, 76, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)                                  \
  X(CUDA_PAGEABLE_ACCESS, 88, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)                          \
  X(CUDA_MAX_LOCAL, 97, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)                     \
  X(CUDA_POINTER_TYPE, 2, CU_POINTER_ATTRIBUTE_MEMORY_TYPE)                                        \
  X(CUDA_POINTER_MANAGED, 8, CU_POINTER_ATTRIBUTE_IS_MANAGED)                                      \
  X(CUDA_POINTER_ORDINAL, 9, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)                                  \
  X(CUDA_MEMORY_DEVICE, 2, CU_MEMORYTYPE_DEVICE)                                                   \
  X(CUDA_JIT_ERROR_LOG, 5, CU_JIT_ERROR_LOG_BUFFER)                                                \
  X(CUDA_JIT_LINE_INFO, 13, CU_JIT_GENERATE_LINE_INFO)                                             \
  X(CUDA_JIT_ERROR_LOG_BYTES, 6, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)                               \
  X(CUDA_KERNEL_MAX_DYNAMIC_LOCAL, 8, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)             \
  X(CUDA_KERNEL_LARGE_CLUSTERS, 14, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED)           \
  X(CUDA_LAUNCH_COOPERATIVE, 2, CU_LAUNCH_ATTRIBUTE_COOPERATIVE)                                   \
  X(CUDA_LAUNCH_CLUSTER, 4, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)                                 \
  X(CUDA_LAUNCH_DEPENDENT, 6, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)

#define HIP_CONSTANTS(X)                                                                           \
  X(HIP_INVALID_DEVICE, 101, hipErrorInvalidDevice)                                                \
  X(HIP_HOST_COHERENT, 0x40000000, hipHostMallocCoherent)                                          \
  X(HIP_COOPERATIVE_LAUNCH, 10, hipDeviceAttributeCooperativeLaunch)                               \
  X(HIP_PROCESSORS, 63, hipDeviceAttributeMultiprocessorCount)                                     \
  X(HIP_MAX_LOCAL, 74, hipDeviceAttributeMaxSharedMemoryPerBlock)                                  \
  X(HIP_PAGEABLE_ACCESS, 65, hipDeviceAttributePageableMemoryAccess)                               \
  X(HIP_POINTER_TYPE, 2, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE)                                        \
  X(HIP_POINTER_ORDINAL, 9, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL)

#define DRIVER_ENUMERATOR(name, value, ...) name = (value),
enum {
  DRIVER_CONSTANTS(DRIVER_ENUMERATOR) CUDA_CONSTANTS(DRIVER_ENUMERATOR)
      HIP_CONSTANTS(DRIVER_ENUMERATOR) DRIVER_USER_OBJECT_CONSTANTS(DRIVER_ENUMERATOR)
};

// ROCm 6 rearranged hipDeviceProp_t, and gave the function that fills the new one a new symbol.
// We read the chip's name alone.
#define HIP_6_PROPERTIES_SYMBOL "hipGetDevicePropertiesR0600"
enum { HIP_5_CHIP_OFFSET = 396, HIP_6_CHIP_OFFSET = 1160, HIP_PROPERTIES_BYTES = 4096 };
// It also renumbered hipMemoryType.
enum { HIP_5_MEMORY_DEVICE = 1, HIP_6_MEMORY_DEVICE = 2 };

/// A release as hipRuntimeGetVersion gives it, less the patch number.
#define HIP_RELEASE(major, minor) ((major) * 10000000 + (minor) * 100000)

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DRIVER_COMMON_FIELD(field, cuda, hip, parameters) DriverResult(*field) parameters;
#define DRIVER_VENDOR_FIELD(field, symbol, result, parameters) result(*field) parameters;
// NOLINTEND(bugprone-macro-parentheses)

typedef struct {
  DRIVER_SYMBOLS(DRIVER_COMMON_FIELD)
  DRIVER_USER_OBJECT_SYMBOLS(DRIVER_COMMON_FIELD)
  union {
    struct {
      CUDA_SYMBOLS(DRIVER_VENDOR_FIELD)
    } cuda;
    struct {
      HIP_SYMBOLS(DRIVER_VENDOR_FIELD)
      HIP_COOPERATIVE_SYMBOLS(DRIVER_VENDOR_FIELD)
    } hip;
  };
} Driver;

#endif
