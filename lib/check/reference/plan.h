// The steps that compute a strip of some nodes, from memory and from stored nodes. Everything in
// between lives only in a strip-sized buffer, which stays in the cache.
#ifndef NORM_CHECK_REFERENCE_PLAN_H
#define NORM_CHECK_REFERENCE_PLAN_H

#include "lib/check/reference/runs.h"

enum { PLAN_MAX_ROOTS = 3 };

typedef struct Plan Plan;

/// One thread's buffers for a plan.
typedef struct Workbench {
  Runs *runs; ///< The caller writes the first: where the strip lies in the roots.
  Strip *strips;
  Strip roots[PLAN_MAX_ROOTS];
} Workbench;

/// The roots have one shape. A stored node is read if it has its values, and else computed. The
/// plan and its workbenches live in the graph's scratch arena.
Plan *planCreate(Graph *graph, Node *const *roots, int rootCount);
Workbench planCreateWorkbench(Graph *graph, const Plan *plan);

/// Computes the workbench's `roots`.
void planExecute(const Plan *plan, Workbench *bench);

Strip stripCreate(Arena *arena, int64_t length);

#endif
