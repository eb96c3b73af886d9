// Philox4x32-10, as norm.random defines its elements.
#ifndef NORM_CHECK_REFERENCE_PHILOX_H
#define NORM_CHECK_REFERENCE_PHILOX_H

#include "lib/check/reference/runs.h"

/// Words (i32) or uniform numbers (f32). `words` are the seed, the offset and the stream: each has
/// one i64, or is NULL for 0.
Vertex *philoxCreate(Graph *graph, NormElementType element, const Shape *shape,
                     Vertex *const *words);

/// The step of a routine.
void philoxDraw(const Vertex *random, const Runs *runs, const Strip *operands, Strip *out);

#endif
