// The type and attribute classes, and what the ops' verifiers ask of them.
#ifndef NORM_DIALECT_TYPES_H
#define NORM_DIALECT_TYPES_H

#include "dialect/NormDialect.h"
#include "lib/layout/layout.h"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/IR/TypeUtilities.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#define GET_ATTRDEF_CLASSES
#include "dialect/Attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialect/Types.h.inc"

namespace mlir::norm {

using EmitError = function_ref<InFlightDiagnostic()>;

bool isElementType(Type type);
/// The element types among the floats of 8 bits or fewer.
bool isTinyFloat(Type type);
/// Rounded up.
int64_t elementBytes(Type type);

/// Types that follow from others. Each returns some type for any input, so that a verifier and not
/// the parser reports a wrong one.
Type pointerTo(Type values);
Type maskFor(Type values);
Type oneBufferOf(Type buffers);

TileShape toTileShape(ArrayRef<int64_t> shape);
Layout toLayout(LayoutAttr attribute);
std::optional<LocalLayout> toLocalLayout(Attribute attribute);

/// Nothing unless `type` is a tile with a layout that fits it.
std::optional<Distribution> distributionOf(Type type);
/// Checks a tile's rank and, if it has one, its layout.
LogicalResult verifyTile(RankedTensorType tile, EmitError emitError);

/// Whether `op` is in a kernel, or in a helper of kernels. (Helpers.cpp)
bool isInKernel(Operation *op);

} // namespace mlir::norm

#endif
