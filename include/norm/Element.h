// The element types of tensors and scalars.
#ifndef NORM_ELEMENT_H
#define NORM_ELEMENT_H

#include "norm/Status.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The highest rank of an argument or result.
#define NORM_MAX_RANK 8

/// Values never change; later versions may add more.
typedef enum NormElementType {
  NORM_ELEMENT_INVALID = 0,
  NORM_F64 = 1,
  NORM_F32 = 2,
  NORM_F16 = 3,
  NORM_BF16 = 4,
  NORM_F8E4M3FN = 5,
  NORM_F8E4M3FNUZ = 6,
  NORM_F8E5M2 = 7,
  NORM_I64 = 8,
  NORM_I32 = 9,
  NORM_I16 = 10,
  NORM_I8 = 11,
  NORM_I1 = 12, ///< One byte, 0 or 1.
  /// A power of two from 2^-127 to 2^127, or NaN.
  NORM_F8E8M0FNU = 13,
  /// These two lie two to a byte, the first in the low half. Sizes and strides count elements.
  NORM_F4E2M1FN = 14,
  NORM_I4 = 15,
} NormElementType;

/// MLIR's name for the type, such as "bf16"; "invalid" for any other value.
NORM_EXPORT const char *normElementTypeGetName(NormElementType type);

/// The type with this MLIR name, or NORM_ELEMENT_INVALID.
NORM_EXPORT NormElementType normElementTypeFromName(const char *name, size_t length);

/// Bytes an element, rounded up; 0 for an invalid type. normArgumentGetSpanBytes sizes a tensor.
NORM_EXPORT size_t normElementTypeGetSize(NormElementType type);

/// The bits that an element takes in memory, which are 8 for an i1; 0 for an invalid type.
NORM_EXPORT int normElementTypeGetBits(NormElementType type);

NORM_EXPORT bool normElementTypeIsFloat(NormElementType type);

#ifdef __cplusplus
}
#endif

#endif
