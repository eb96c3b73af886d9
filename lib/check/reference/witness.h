// A kernel may choose among equal indices in a scatter, and among elements whose bounds overlap in
// a selection. One interval for all the choices would also pass what lies between them. So where a
// result shows the choice, the vertex checks that it is allowed, and then makes the same one.
#ifndef NORM_CHECK_REFERENCE_WITNESS_H
#define NORM_CHECK_REFERENCE_WITNESS_H

#include "lib/check/reference/graph.h"

/// `got` is what a kernel gave for `result`. Call this before any sweep.
void witnessOffer(Graph *graph, Vertex *result, Vertex *got);

/// With no kernel to follow: each vertex makes one of its choices.
void witnessChooseAny(Graph *graph);

#endif
