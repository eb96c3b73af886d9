// The steps that compute a strip of some vertices, from memory and from stored vertices. Everything
// in between lives only in a strip-sized buffer, which stays in the cache.
#ifndef NORM_CHECK_REFERENCE_ROUTINE_H
#define NORM_CHECK_REFERENCE_ROUTINE_H

#include "lib/check/reference/runs.h"

enum { ROUTINE_MAX_ROOTS = 32 };

typedef struct Routine Routine;

/// One thread's buffers for a routine.
typedef struct Workbench {
  Runs *runs; ///< The caller writes the first: where the strip lies in the roots.
  Strip *strips;
  Strip roots[ROUTINE_MAX_ROOTS];
} Workbench;

/// The roots have one shape. A stored vertex is read if it has its values, and else computed. The
/// routine and its workbenches live in the graph's scratch arena.
Routine *routineCreate(Graph *graph, Vertex *const *roots, int rootCount);
Workbench routineCreateWorkbench(Graph *graph, const Routine *routine);

/// Computes the workbench's `roots`.
void routineExecute(const Routine *routine, Workbench *bench);

Strip stripCreate(Arena *arena, int64_t length);

#endif
