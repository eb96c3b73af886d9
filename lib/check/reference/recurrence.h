// What the body of a linalg reduction does to a running total, as terms that one operator joins.
#ifndef NORM_CHECK_REFERENCE_RECURRENCE_H
#define NORM_CHECK_REFERENCE_RECURRENCE_H

#include "lib/check/reference/import.h"

extern const char notAReduction[];

typedef struct Recurrence {
  Operator op;
  bool keepsFirstNan;    ///< `op` skips NaN, but a total that starts as one stays so.
  ARRAY(Vertex *) terms; ///< Over the loops; the identity where an iteration leaves one out.
} Recurrence;

/// The body has been imported, with `total` bound to a failure. Fails the graph unless the loop
/// gives the same in any order.
Recurrence recurrenceImport(Importer *importer, const Shape *loops, MlirValue total,
                            MlirValue yielded);

#endif
