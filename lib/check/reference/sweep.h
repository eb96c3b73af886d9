// Evaluating vertices, on all processors. Each reduction is one sweep over its operand, which is
// recomputed from the inputs, so no full-size tensor is ever held in f64.
#ifndef NORM_CHECK_REFERENCE_SWEEP_H
#define NORM_CHECK_REFERENCE_SWEEP_H

#include "lib/check/reference/routine.h"

/// The work of a sweep is cut up by its shape alone, so no outcome depends on the threads.
enum { SWEEP_MAX_TASKS = 256 };

typedef struct Visit {
  int task;   ///< One task's strips come in row-major order, on one thread.
  int worker; ///< No two threads share one.
  const Runs *runs;
  const Strip *roots;
} Visit;

typedef void (*Visitor)(void *context, const Visit *visit);

/// Shows every element of the roots, which have one shape, to `visitor`, from several threads.
void sweepVertices(Graph *graph, Vertex *const *roots, int rootCount, Visitor visitor,
                   void *context);

/// Shows each row of a matrix to `visitor`, whole, from several threads.
typedef void (*RowVisitor)(void *context, int64_t row, const Strip *values);
void sweepRows(Graph *graph, Vertex *matrix, RowVisitor visitor, void *context);

enum { FOLD_MAX_STATES = ROUTINE_MAX_ROOTS / 2 };

/// A loop over some axes, in row-major order, whose states get their next values in each step.
typedef struct Fold {
  int count;
  Axes axes;
  Vertex *states[FOLD_MAX_STATES];
  Vertex *nexts[FOLD_MAX_STATES];
  Strip totals[FOLD_MAX_STATES]; ///< Packed, without the axes: the first values, then the last.
} Fold;
void sweepFold(Graph *graph, const Fold *fold);

/// All the values of a vertex, packed, in the graph's arena.
Strip sweepWhole(Graph *graph, Vertex *vertex);

/// The value of a vertex with one element.
Interval sweepSingle(Graph *graph, Vertex *vertex);

/// Writes the middle of each of `vertex`'s intervals to `target`, a memory vertex of the same
/// shape.
void sweepInto(Graph *graph, Vertex *vertex, const Vertex *target);

/// Writes `vertex`'s intervals to the `values` of `target`, which has the same shape and is packed.
void sweepIntervals(Graph *graph, Vertex *vertex, const Vertex *target);

#endif
