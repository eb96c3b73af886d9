// dialect defines norm's ops, types and attributes in TableGen, with their parsers and verifiers.
// It is the project's only C++, so it also wraps the parts of MLIR that its C API does not reach.
// This header gives C the dialect's handle and the most common of those.
#ifndef NORM_DIALECT_DIALECT_H
#define NORM_DIALECT_DIALECT_H

#include <mlir-c/IR.h>
#include <mlir-c/Pass.h>

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Norm, norm);

/// Registers the pass that `create(data)` makes, under its own name. `data` must be static.
void shimRegisterPass(MlirPass (*create)(const void *data), const void *data);

/// The bytes of a dense or dense_resource attribute, which live as long as the context; none for
/// any other attribute or a missing resource. A dense splat has one element, and dense i1s are
/// bits.
const void *shimElementsData(MlirAttribute attribute, size_t *out_size);

/// The bits of an #arith.fastmath; 0 for a null attribute or any other.
unsigned shimFastMathFlags(MlirAttribute attribute);

/// Whether `op` is a func.func that a kernel calls, directly or not, or whose type has a pointer, a
/// local buffer or a tile with a layout.
bool shimIsHelper(MlirOperation op);

void shimEmitRemark(MlirLocation location, const char *remark);
void shimEmitErrorWithNote(MlirLocation location, const char *error, MlirLocation noteLocation,
                           const char *note);

#ifdef __cplusplus
}
#endif

#endif
