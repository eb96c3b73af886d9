// What --emit=graph writes.
#ifndef NORM_DRIVER_GRAPH_H
#define NORM_DRIVER_GRAPH_H

#include "lib/ir/ir.h"
#include "norm/Compiler.h"

/// Writes the graph and the parts of each row program of a module at STAGE_SIGNATURE. A failure has
/// been reported as a diagnostic. A program that no schedule fits is no error: the text says why.
NormStatusCode graphWrite(MlirOperation module, NormWriteCallback write, void *userData);

#endif
