// Whether strided views share a byte. Views must be valid and not empty.

#ifndef NORM_RUNTIME_EXECUTABLE_OVERLAP_H
#define NORM_RUNTIME_EXECUTABLE_OVERLAP_H

#include "norm/Signature.h"

typedef enum {
  OVERLAP_NONE,
  OVERLAP_SOME,
  OVERLAP_UNKNOWN, // the strides are too irregular to decide in bounded time
} Overlap;

Overlap overlapBetween(const NormArgument *a, const NormArgument *b);

// Whether two elements of one view have the same address.
Overlap overlapWithin(const NormArgument *view);

#endif
