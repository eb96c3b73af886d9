// What the C API lacks for reading linalg's structured ops.
#ifndef NORM_DIALECT_LINALG_SHIMS_H
#define NORM_DIALECT_LINALG_SHIMS_H

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

/// An array with the affine map of each operand; null unless `op` is a structured op.
MlirAttribute shimLinalgIndexingMaps(MlirOperation op);

/// `op` is a structured op.
bool shimLinalgLoopReduces(MlirOperation op, intptr_t loop);

/// Whether `op` has no uses and no side effects.
bool shimOpIsDead(MlirOperation op);

#ifdef __cplusplus
}
#endif

#endif
