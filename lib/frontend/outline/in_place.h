// Lets a row program that replaces a few elements of a tensor write them into the tensor itself.
#ifndef NORM_FRONTEND_OUTLINE_IN_PLACE_H
#define NORM_FRONTEND_OUTLINE_IN_PLACE_H

#include "lib/ir/ir.h"

/// The tensor that `op` writes into at indices from other tensors; a null value for any other op.
MlirValue opScatteredInto(Arena *arena, MlirOperation op);

/// The argument of `function` that only such ops have changed to give this result, or -1.
intptr_t functionUpdatedArgument(Arena *arena, MlirOperation function, intptr_t result);

#endif
