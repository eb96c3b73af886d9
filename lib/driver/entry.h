// From a norm.entry and its kernels' code to the runtime's executable. The caller owns one
// reference to each executable made here.
#ifndef NORM_DRIVER_ENTRY_H
#define NORM_DRIVER_ENTRY_H

#include "lib/gpu/backend/backend.h"
#include "lib/support/status.h"

/// Gives the name, signature and requirements, and no variant. `function` is a norm.entry, or a
/// func.func whose signature has been inferred.
NORM_MUST_USE NormStatus entryReadInterface(MlirOperation function,
                                            NormExecutable **out_executable);

/// Gives the interface and one variant. `remarks` are added to its reason. `known` may be NULL,
/// and is shared if it is the entry's signature.
NORM_MUST_USE NormStatus entryReadExecutable(MlirOperation entry, const NormSignature *known,
                                             const Chip *chip, const BackendCode *code,
                                             const char *remarks, NormExecutable **out_executable);

#endif
