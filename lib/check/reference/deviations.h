// The room for one rewrite: a kernel may gather sum((x - sum(x) / n)^2) in the same pass as sum(x),
// by merging states of (count, sum, M2).
#ifndef NORM_CHECK_REFERENCE_DEVIATIONS_H
#define NORM_CHECK_REFERENCE_DEVIATIONS_H

#include "lib/check/reference/graph.h"

/// What to sum in place of `terms`, `count` at a time: `terms` itself, unless they are such squares
/// with every step in one type of f32 or wider.
Vertex *deviationsAsMerged(Graph *graph, Vertex *terms, int64_t count);

#endif
