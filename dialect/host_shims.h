// What the C API lacks for reading a host compiler's linalg, and for handing buffers back to it.
#ifndef NORM_DIALECT_HOST_SHIMS_H
#define NORM_DIALECT_HOST_SHIMS_H

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Bufferization, shim_bufferization);

/// An array with the affine map of each operand; null unless `op` is a structured op.
MlirAttribute shimLinalgIndexingMaps(MlirOperation op);

/// `op` is a structured op.
bool shimLinalgLoopReduces(MlirOperation op, intptr_t loop);

/// Whether `op` has MLIR's function interface.
bool shimOpIsFunction(MlirOperation op);
/// These three read and change such an op's arguments or results. A null attribute is none.
intptr_t shimFunctionCount(MlirOperation op, bool ofResults);
MlirAttribute shimFunctionAttribute(MlirOperation op, bool ofResult, intptr_t index,
                                    const char *name);
void shimFunctionSetAttribute(MlirOperation op, bool ofResult, intptr_t index, const char *name,
                              MlirAttribute value);

/// Whether `op` has no uses and no side effects.
bool shimOpIsDead(MlirOperation op);
/// Whether `op`, with all that it holds, does nothing but give its results.
bool shimOpHasNoEffects(MlirOperation op);

#ifdef __cplusplus
}
#endif

#endif
