// Where a strip's elements lie in a tensor: a list of runs, each along one dimension. A view is
// evaluated by mapping the runs to its source, so no view is ever copied.
#ifndef NORM_CHECK_REFERENCE_RUNS_H
#define NORM_CHECK_REFERENCE_RUNS_H

#include "lib/check/reference/graph.h"

typedef struct Run {
  int length;
  int dim; ///< Any dimension, or 0, if `step` is 0.
  int64_t step;
  int64_t index[SHAPE_MAX_RANK]; ///< Of the first element.
} Run;

typedef struct Runs {
  int count;
  int length; ///< Of all together.
  Run items[STRIP_LENGTH];
} Runs;

/// The indices from `begin` up to `end`, and a position among them.
typedef struct Box {
  int rank;
  int64_t begin[SHAPE_MAX_RANK];
  int64_t end[SHAPE_MAX_RANK];
  int64_t next[SHAPE_MAX_RANK];
  bool finished;
} Box;

/// The last dimension that is longer than 1, or else 0: the one that a box's runs follow.
int shapeInnerDimension(const Shape *shape);

/// Takes the next strip's worth of a box, in row-major order; false if nothing was left.
bool boxTakeRuns(Box *box, int innerDimension, Runs *out_runs);

/// Where a run starts under these strides, and how far apart its elements are.
int64_t runOffset(const Run *run, int rank, const int64_t *strides, int64_t *out_stride);

/// The places in the source of a view or reshape.
void runsThroughView(const Vertex *view, const Runs *runs, Runs *out_runs);

/// Whether a gather reads its source at this offset.
static inline bool offsetIsRead(Interval offset) {
  return intervalIsPoint(offset) && offset.low.integer >= 0;
}
/// The places in a gather's source of the elements that it reads.
void runsThroughGather(const Vertex *gather, const Runs *runs, const Strip *offsets,
                       Runs *out_runs);

/// Marks the elements that lie in an insert's slice.
void runsMarkInserted(const Vertex *insert, const Runs *runs, bool *out_inserted);
/// The places, in one operand of an insert, of the elements that come from it.
void runsThroughInsert(const Vertex *insert, int operand, const Runs *runs, Runs *out_runs);

#endif
