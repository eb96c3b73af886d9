// A concatenation that is written as a linalg.generic, as StableHLO's lowering does: the body tests
// one loop's index, and extracts from the tensor that it falls into.
#ifndef NORM_FRONTEND_LINALG_CONCATENATION_H
#define NORM_FRONTEND_LINALG_CONCATENATION_H

#include "lib/ir/builder.h"

/// Replaces the uses of such an op, whose branches are selects by now, by a tensor.concat. False
/// for any other op.
bool concatenationRewrite(Arena *arena, Builder *b, MlirOperation op);

#endif
