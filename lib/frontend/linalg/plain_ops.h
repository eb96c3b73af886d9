// Ops that front ends use and that other ops of a row program can say.
#ifndef NORM_FRONTEND_LINALG_PLAIN_OPS_H
#define NORM_FRONTEND_LINALG_PLAIN_OPS_H

#include "lib/ir/builder.h"

#include <mlir-c/AffineMap.h>

/// Rewrites each tensor.pad with one value, tensor.bitcast, gather, scatter and insert,
/// affine.apply and scf.if without effects, and the linalg ops that spell out a scan or a
/// concatenation. One that it cannot rewrite stays, to be refused later. False if none changed.
bool plainOpsRewrite(Arena *arena, Builder *b, MlirOperation function);

/// An affine expression on `operands`, the dimensions and then the symbols. They are integers of
/// the type of `like`, which is a scalar or a tensor.
MlirValue buildAffine(Builder *b, MlirAffineMap map, intptr_t result, const MlirValue *operands,
                      MlirValue like);

#endif
