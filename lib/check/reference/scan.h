// Running totals along the rows of a matrix, with the error that a kernel's order may give.
#ifndef NORM_CHECK_REFERENCE_SCAN_H
#define NORM_CHECK_REFERENCE_SCAN_H

#include "lib/check/reference/graph.h"

/// `code` is that of a reduction, or OP_EXP for the logarithm of a sum of exponentials. Floats must
/// have their compute type, and are left unrounded.
Vertex *scanRows(Graph *graph, Opcode code, Vertex *matrix, bool isExclusive);

#endif
