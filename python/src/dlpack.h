// The part of DLPack's binary interface, major version 1, through which PyTorch 2.10 and later
// describe a tensor without making Python objects.

#ifndef NORM_PYTHON_DLPACK_H
#define NORM_PYTHON_DLPACK_H

#include <stdint.h>

#define DLPACK_CAPSULE "dlpack_exchange_api"

enum { DLPACK_MAJOR = 1 };
enum { DLPACK_CPU = 1, DLPACK_CUDA = 2, DLPACK_ROCM = 10 };
enum {
  DLPACK_INT = 0,
  DLPACK_UINT = 1,
  DLPACK_FLOAT = 2,
  DLPACK_BFLOAT = 4,
  DLPACK_BOOL = 6,
  DLPACK_E4M3FN = 10,
  DLPACK_E4M3FNUZ = 11,
  DLPACK_E5M2 = 12,
};

/// The arrays are the tensor's own.
typedef struct DlpackTensor {
  char *data;
  int32_t deviceType;
  int32_t deviceIndex;
  int32_t rank;
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  const int64_t *sizes;
  const int64_t *strides;
  uint64_t byteOffset;
} DlpackTensor;

/// Gives 0, or else sets a Python exception.
typedef int (*DlpackDescribe)(void *tensor, DlpackTensor *out_tensor);

typedef struct DlpackExchange {
  uint32_t major;
  uint32_t minor;
  const void *older;
  void (*unused[3])(void);
  DlpackDescribe describe; ///< May be NULL.
} DlpackExchange;

#endif
