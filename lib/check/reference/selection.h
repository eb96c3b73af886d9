// The first k of a stable sort of each row, where the elements are intervals.
#ifndef NORM_CHECK_REFERENCE_SELECTION_H
#define NORM_CHECK_REFERENCE_SELECTION_H

#include "lib/check/reference/graph.h"

enum { SELECTION_MAX_K = 32 };

typedef struct Ranking {
  int k;
  bool ascends;
  bool nanLeads; ///< Otherwise NaN comes last.
} Ranking;

/// Both have k columns. The indices are i64, and take a witness.
Vertex *selectionValues(Graph *graph, Vertex *matrix, Ranking ranking);
Vertex *selectionIndices(Graph *graph, Vertex *matrix, Ranking ranking);

#endif
