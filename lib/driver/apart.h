// The kernels of one function, taken from tiles to binaries on a thread each.
#ifndef NORM_DRIVER_APART_H
#define NORM_DRIVER_APART_H

#include "lib/driver/passes.h"
#include "lib/frontend/source/unit.h"
#include "lib/gpu/backend/backend.h"

typedef NormStatusCode (*PassRunner)(MlirOperation module, Stage last);

/// `unit` holds tile kernels, which `lower` takes to the llvm dialect. Each kernel gets a binary of
/// its own; the first one's is the code's. Where the kernels are better compiled together, or must
/// be, `out_code` is left with none.
NORM_MUST_USE NormStatus apartCompile(Unit *unit, PassRunner lower, const Chip *chip,
                                      int driverVersion, BackendCode *out_code);

#endif
