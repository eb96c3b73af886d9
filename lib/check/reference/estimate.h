// Intervals forget that two values share an error, so along a chain they may grow even where the
// true error shrinks: a row divided by its sum doubles them, and Sinkhorn's 20 rounds would pass
// anything. So a long chain is also run a few times with each shared value set to one end of its
// bounds. These runs make far larger errors than a kernel does, and a result passes near them. That
// is an estimate, unlike the reference's other bounds.
#ifndef NORM_CHECK_REFERENCE_ESTIMATE_H
#define NORM_CHECK_REFERENCE_ESTIMATE_H

#include "lib/check/reference/import.h"

/// What `value` is bound to in the importer's run.
Vertex *estimateTakeEnd(Importer *importer, MlirValue value, Vertex *vertex);

/// Narrows the float results of a function that has a long loop or a long chain of sums.
void estimateNarrow(Importer *importer);

#endif
