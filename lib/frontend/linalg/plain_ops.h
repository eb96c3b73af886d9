// Ops that front ends use and that other ops of a row program can say.
#ifndef NORM_FRONTEND_LINALG_PLAIN_OPS_H
#define NORM_FRONTEND_LINALG_PLAIN_OPS_H

#include "lib/ir/builder.h"

/// Rewrites each tensor.pad with one value, tensor.bitcast, affine.apply and scf.if without effects
/// in a function. One that it cannot rewrite stays, to be refused later. False if none changed.
bool plainOpsRewrite(Arena *arena, Builder *b, MlirOperation function);

#endif
