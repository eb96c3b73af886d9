// A norm's statistics and normalized row, from the exact ones and the error that a kernel may add.
// Nothing here overflows or vanishes, and the error of the mean is tied to the row's spread. So a
// constant row must give zeros, and a row of any size must be normalized.
#ifndef NORM_CHECK_REFERENCE_STATISTICS_H
#define NORM_CHECK_REFERENCE_STATISTICS_H

#include "lib/check/reference/graph.h"

/// `normalized` has the shape of x; the others have size 1 along the axes.
typedef struct RowStatistics {
  Vertex *normalized;
  Vertex *mean; ///< NULL unless the row is centred.
  /// rstd is `rstd * unit`, and not yet rounded. `unit` is NULL for 1.
  Vertex *rstd, *unit;
} RowStatistics;

/// `x` is f32 or f64, widened from the type `given`. `eps` is one number.
RowStatistics referenceStatistics(Graph *graph, Vertex *x, Axes axes, bool centres, Vertex *eps,
                                  NormElementType given);

#endif
