// tensor.gather, tensor.scatter and tensor.insert, as the ops that a row program has for them.
#ifndef NORM_FRONTEND_LINALG_INDEXED_OPS_H
#define NORM_FRONTEND_LINALG_INDEXED_OPS_H

#include "lib/ir/builder.h"

/// Each builds at the insertion point and replaces the uses of `op`. False if it cannot.
bool rewriteTensorGather(Arena *arena, Builder *b, MlirOperation op);
bool rewriteTensorScatter(Arena *arena, Builder *b, MlirOperation op);
bool rewriteTensorInsert(Arena *arena, Builder *b, MlirOperation op);

#endif
