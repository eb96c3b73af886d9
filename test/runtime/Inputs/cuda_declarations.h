// Compiles only if our declarations agree with the toolkit's.

// This also declares the older entry points, which every driver still exports.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#define DRIVER_TYPE(ours, cuda, hip) cuda
#include "runtime/drivers/driver.h"

#define SAME_TYPE(field, symbol, result, parameters)                                               \
  _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result parameters), #symbol);
#define SAME_COMMON_TYPE(field, cuda, hip, parameters) SAME_TYPE(field, cuda, unsigned, parameters)
#define SAME_VALUE(name, value, theirs, ...) _Static_assert((int)name == (int)theirs, #name);
#define SAME_PLACE(Ours, field, Theirs, theirField)                                                \
  _Static_assert(offsetof(Ours, field) == offsetof(Theirs, theirField) &&                          \
                     sizeof(Ours) == sizeof(Theirs),                                               \
                 #field);

DRIVER_SYMBOLS(SAME_COMMON_TYPE)
CUDA_SYMBOLS(SAME_TYPE)
DRIVER_CONSTANTS(SAME_VALUE)
CUDA_CONSTANTS(SAME_VALUE)
DRIVER_USER_OBJECT_SYMBOLS(SAME_COMMON_TYPE)
DRIVER_USER_OBJECT_CONSTANTS(SAME_VALUE)

_Static_assert(sizeof(CUdeviceptr) == sizeof(void *), "we pass pointers for these");
SAME_PLACE(CudaLaunchAttribute, id, CUlaunchAttribute, id)
SAME_PLACE(CudaLaunchAttribute, value.cluster[2], CUlaunchAttribute, value.clusterDim.z)
SAME_PLACE(CudaLaunchAttribute, value.allowed, CUlaunchAttribute,
           value.programmaticStreamSerializationAllowed)
SAME_PLACE(CudaLaunchConfig, grid[2], CUlaunchConfig, gridDimZ)
SAME_PLACE(CudaLaunchConfig, block[0], CUlaunchConfig, blockDimX)
SAME_PLACE(CudaLaunchConfig, localBytes, CUlaunchConfig, sharedMemBytes)
SAME_PLACE(CudaLaunchConfig, stream, CUlaunchConfig, hStream)
SAME_PLACE(CudaLaunchConfig, attributes, CUlaunchConfig, attrs)
SAME_PLACE(CudaLaunchConfig, attributeCount, CUlaunchConfig, numAttrs)
