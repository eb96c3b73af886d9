// Which of a part's reductions run within a row, and what becomes of the others.
#ifndef NORM_ROWS_LEVELS_H
#define NORM_ROWS_LEVELS_H

#include "lib/rows/part.h"

/// What becomes of a part's reductions that are not its levels.
typedef struct Leftovers {
  NodeArray overRows; // Only results need them: they become accumulators.
  Node *ahead;        // It does not fit this domain: an earlier part must compute it.
} Leftovers;

/// Sets the levels of a part that has its nodes and its order.
Leftovers partChooseLevels(RowProgram *program, Part *part);

#endif
