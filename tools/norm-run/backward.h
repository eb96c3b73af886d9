// What --backward adds to a run. The function that is checked, timed and tuned is the backward, and
// the forward runs once for each shape to give it the saved values.
#ifndef NORM_TOOLS_NORM_RUN_BACKWARD_H
#define NORM_TOOLS_NORM_RUN_BACKWARD_H

#include "tools/norm-run/buffers.h"
#include "tools/norm-run/command_line.h"
#include "tools/norm-run/values.h"

typedef struct Backward {
  NormGradient *gradient; // Null without --backward.
  NormFunction *forward;  // Made at its first use.
} Backward;

void backwardDestroy(Backward *backward);

// The backward's inputs that a user may give: all but the saved values.
size_t backwardCountGiven(const Backward *backward);

// Writes the inputs of `buffers`, which are the backward's. With --check, it checks the forward
// too.
NORM_MUST_USE NormStatus backwardFill(Backward *backward, const RunOptions *options,
                                      NormCache *cache, const Values *values, Buffers *buffers);

#endif
