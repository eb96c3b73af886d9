// Values that come from the command line or from a file, before they are converted to a
// parameter's type.
#ifndef NORM_TOOLS_NORM_RUN_ARRAY_H
#define NORM_TOOLS_NORM_RUN_ARRAY_H

#include "norm/Norm.h"

typedef struct Array {
  NormArgument view; // Of host memory inside `storage`.
  void *storage;     // The owner frees it.
  bool isUnsigned;   // An i64 element with its top bit set is large, not negative.
} Array;

// A packed array with the sizes of `like`, and no values yet.
Array arrayAllocate(const NormArgument *like, NormElementType element);

// A packed copy of a tensor in host memory.
Array arrayConvert(const NormArgument *tensor, NormElementType element);

// `array` seen with the sizes of `like`, repeated over leading dimensions. False if its own sizes
// are not the last of those.
bool arrayBroadcast(const Array *array, const NormArgument *like, NormArgument *out_view);

// Readies `array` to be converted to `element`, and fails if that would change an integer: a value
// must fit the type's bits, as a signed or an unsigned number.
NORM_MUST_USE NormStatus arrayPrepare(Array *array, NormElementType element);

// Prints a tensor in host memory as a literal.
void arrayPrint(const NormArgument *tensor);

#endif
