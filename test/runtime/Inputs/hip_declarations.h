// Compiles only if our declarations agree with HIP's.

#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

// Releases differ in whether this is const, which the ABI does not see.
typedef __typeof__(_Generic(&hipMemcpyHtoDAsync,
                       hipError_t (*)(void *, void *, size_t, hipStream_t): (void *)0,
                       default: (const void *)0)) HipHostSource;

#define DRIVER_TYPE(ours, cuda, hip) hip
#include "runtime/drivers/driver.h"

#define SAME_TYPE(field, symbol, result, parameters)                                               \
  _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result parameters), #symbol);
#define SAME_COMMON_TYPE(field, cuda, hip, parameters) SAME_TYPE(field, hip, unsigned, parameters)
#define SAME_VALUE(name, value, theirs) _Static_assert((int)name == (int)theirs, #name);
#define SAME_COMMON_VALUE(name, value, cuda, hip) SAME_VALUE(name, value, hip)

DRIVER_SYMBOLS(SAME_COMMON_TYPE)
HIP_SYMBOLS(SAME_TYPE)
DRIVER_CONSTANTS(SAME_COMMON_VALUE)
HIP_CONSTANTS(SAME_VALUE)
#if HIP_VERSION >= HIP_RELEASE(5, 5)
HIP_COOPERATIVE_SYMBOLS(SAME_TYPE)
#endif
#if HIP_VERSION_MAJOR >= 6
DRIVER_USER_OBJECT_SYMBOLS(SAME_COMMON_TYPE)
DRIVER_USER_OBJECT_CONSTANTS(SAME_COMMON_VALUE)
#endif

_Static_assert(sizeof(hipDeviceProp_t) <= HIP_PROPERTIES_BYTES, "our buffer holds it");
_Static_assert(offsetof(hipDeviceProp_t, gcnArchName) ==
                   (HIP_VERSION_MAJOR >= 6 ? HIP_6_CHIP_OFFSET : HIP_5_CHIP_OFFSET),
               "the chip's name");
_Static_assert((int)hipMemoryTypeDevice ==
                   (HIP_VERSION_MAJOR >= 6 ? HIP_6_MEMORY_DEVICE : HIP_5_MEMORY_DEVICE),
               "the type of a device's memory");
_Static_assert(HIP_VERSION == HIP_RELEASE(HIP_VERSION_MAJOR, HIP_VERSION_MINOR) + HIP_VERSION_PATCH,
               "the release's number");
