// What the files that turn ops into a row program's graph share.
#ifndef NORM_ROWS_TRACER_H
#define NORM_ROWS_TRACER_H

#include "lib/rows/program.h"

enum { MAX_VALUE_RANK = 16 };

/// Longer expressions of sizes are left to the kernel, and cannot size a tensor.
enum { MAX_SIZE_WEIGHT = 60 };

typedef ARRAY(Cut) CutArray;

/// A value written over a slice of a tensor.
typedef struct Patch {
  Node *node;
  CutArray cuts; // They lead from the tensor's axes to the node's.
  MlirLocation location;
  Size segmentEnd; // If it is one of the segments that a tensor was cut into, where it ends.
} Patch;

/// An SSA value: a node, and which axes its dimensions are. NULL is a dimension of size 1.
typedef struct Traced {
  Node *node;
  int rank;
  Axis *dimensions[MAX_VALUE_RANK];
  Size size;            // For an integer scalar that the host can work out.
  ARRAY(Patch) patches; // In order. `node` shows where none does.
} Traced;

/// What a slice takes of each dimension.
typedef struct Box {
  Size starts[MAX_VALUE_RANK];
  Size sizes[MAX_VALUE_RANK];
  Size steps[MAX_VALUE_RANK];
} Box;

typedef struct Tracer {
  RowProgram *program;
  Sizes *sizes;
  Map values;
  MlirOperation op; // The one being traced.
  MlirLocation location;
} Tracer;

Traced *traceOperand(Tracer *t, intptr_t position);
/// Records the op's result, after checking it against the static sizes of its type.
bool traceResult(Tracer *t, intptr_t position, Traced value);
/// The size that an operand holds; NULL after reporting that the host cannot work it out.
Size traceSize(Tracer *t, intptr_t position);
/// Whether a value has patches that are not a few blocks of one size.
bool traceNeedsSegments(Tracer *t, const Traced *value);
/// Makes one node of any other value and its patches. False after saying why that cannot be done.
bool traceApplyPatches(Tracer *t, Traced *value);
/// Gives `value` a copy of its nodes on new axes if it could not otherwise line up with `shape`.
/// `positions` has the dimension of `shape` for each of its own; NULL means the same ones.
void traceUncross(Tracer *t, const Traced *shape, Traced *value, const int64_t *positions);
/// False, after saying so, once copies have made the graph too large.
bool traceHasRoom(Tracer *t);
/// The element type that nodes use for `type`: index becomes i64.
MlirType traceElement(Tracer *t, MlirType type);
/// Gives `value` new axes for the result's shape; dynamic sizes are the operands from `first` on.
bool traceNewShape(Tracer *t, intptr_t first, Traced *value);

// Segments. These return false after saying why they cannot be done.

/// Makes a value's patches lie end to end along one dimension, and cover it.
bool traceCutIntoSegments(Tracer *t, Traced *value);
/// Gives `value`, which has the axes of `model` or none, the same segments.
bool traceCutLike(Tracer *t, const Traced *model, Traced *value);
/// A value with the dimensions of `shape` and the cuts of `model`, and one of `nodes` in each.
Traced traceFromSegments(Tracer *t, const Traced *model, const Traced *shape, Node *const *nodes);
/// Replaces the node of each segment of `source` by its reduction. If the cut dimension is among
/// those reduced, the first becomes the total, and the result is whole.
bool traceReduceSegments(Tracer *t, const Traced *source, const Node *reduction, Node **nodes,
                         bool *out_isWhole);
/// Narrows `value` to the segment that holds `box`, and counts the box from there.
bool traceEnterSegment(Tracer *t, Traced *value, Box *box);

bool traceElementwise(Tracer *t, ElementOp op);
bool traceConstant(Tracer *t);
bool traceBroadcast(Tracer *t);
bool traceIota(Tracer *t);
bool traceReduce(Tracer *t);

bool traceExpand(Tracer *t);
bool traceCollapse(Tracer *t);
bool traceTranspose(Tracer *t);
bool traceExtractSlice(Tracer *t);
bool traceExtract(Tracer *t);
bool traceInsertSlice(Tracer *t);
bool traceConcat(Tracer *t);

/// Makes the operands of the function's arguments, and traces them.
bool traceArguments(Tracer *t);
/// Makes the operands of its results, and the stores that fill them.
bool traceReturn(Tracer *t);
/// Makes the store that checks an assert's condition.
bool traceElementAssert(Tracer *t);
/// Records a value that no op gives.
void traceBind(Tracer *t, MlirValue value, Traced traced);

#endif
