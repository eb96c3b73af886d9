// Short loops with a constant count, which are unrolled.
#ifndef NORM_FRONTEND_LINALG_LOOPS_H
#define NORM_FRONTEND_LINALG_LOOPS_H

#include "lib/ir/builder.h"

enum { MAX_UNROLLED_ITERATIONS = 256 };

/// The iterations of an scf.for, or -1 if its bounds are not constants.
int64_t loopCount(Arena *arena, MlirOperation loop);

/// Unrolls each scf.for and scf.while of a function, or fails `b`. False if it has none.
bool loopsUnroll(Arena *arena, Builder *b, MlirOperation function);

#endif
