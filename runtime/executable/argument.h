#ifndef NORM_RUNTIME_EXECUTABLE_ARGUMENT_H
#define NORM_RUNTIME_EXECUTABLE_ARGUMENT_H

#include "norm/Signature.h"

/// Gives a tensor row-major strides. False if they overflow.
bool argumentPack(NormArgument *tensor);

/// The bits of the nearest value of a float type, ties to even. A type with no infinity saturates.
uint64_t argumentEncodeReal(NormElementType type, double value);

#endif
