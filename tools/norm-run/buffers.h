// One call's tensors, on the host and on the device.
//
// Every byte of a buffer that is not an input's element is poisoned: a result, the gaps of a
// strided view, and a guard on each side of a result. So a kernel that skips an element, reads a
// gap or writes beyond its results is caught on any device. A plain input has no guard, so that
// a memory checker sees a read past its end.
#ifndef NORM_TOOLS_NORM_RUN_BUFFERS_H
#define NORM_TOOLS_NORM_RUN_BUFFERS_H

#include "norm/Norm.h"

typedef struct Buffer {
  size_t start; // Where the first element is.
  size_t size;
  unsigned char *host;
  unsigned char *device; // Null for a result in place, which uses its input's.
} Buffer;

typedef struct Buffers {
  const NormSignature *signature;
  NormDevice *device;
  NormStream stream;
  size_t count;
  size_t inputCount;
  bool inputsAreOnDevice;
  Buffer items[NORM_MAX_PARAMETERS];
  NormArgument onHost[NORM_MAX_PARAMETERS]; // The inputs keep their values from before the launch.
  NormArgument onDevice[NORM_MAX_PARAMETERS];
} Buffers;

// `views` are as viewsResolve gives them. The caller destroys `*out_buffers`, even after a failure.
NORM_MUST_USE NormStatus buffersCreate(const NormSignature *signature, const NormArgument *views,
                                       NormDevice *device, NormStream stream,
                                       Buffers **out_buffers);
void buffersDestroy(Buffers *buffers);

// Readies the device for a launch: the inputs as they are on the host, and the results poisoned.
NORM_MUST_USE NormStatus buffersReset(Buffers *buffers);

NORM_MUST_USE NormStatus buffersFetchResults(Buffers *buffers);

// After the results are fetched: NORM_CHECK_FAILED if anything but their elements was written.
NORM_MUST_USE NormStatus buffersCheckUntouched(const Buffers *buffers);

#endif
