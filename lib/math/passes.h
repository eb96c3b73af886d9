// The pass of this folder, for the table in lib/driver/passes.c.
#ifndef NORM_MATH_PASSES_H
#define NORM_MATH_PASSES_H

#include "lib/ir/pass.h" // IWYU pragma: export

extern const PassInfo expandMathPass;

#endif
