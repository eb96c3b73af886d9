// The dialect's types and attributes, for C. Layouts cross as the plain structs of layout.h, and
// must pass its checks.
#ifndef NORM_DIALECT_TILE_TYPES_H
#define NORM_DIALECT_TILE_TYPES_H

#include "lib/layout/layout.h" // IWYU pragma: export

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

MlirAttribute layoutToAttribute(MlirContext context, const Layout *layout);
/// False unless `attribute`, which may be null, is a #norm.layout.
bool layoutFromAttribute(MlirAttribute attribute, Layout *out_layout);

MlirAttribute localLayoutToAttribute(MlirContext context, const LocalLayout *layout);
/// False unless `attribute`, which may be null, is a plain, padded or swizzled layout.
bool localLayoutFromAttribute(MlirAttribute attribute, LocalLayout *out_layout);

MlirType pointerTypeGet(MlirType element);
/// A null type unless `type` is a !norm.ptr.
MlirType pointerTypeElement(MlirType type);

typedef struct LocalTypeParts {
  TileShape shape;
  MlirType element;
  MlirAttribute layout; ///< Null if it is left out.
  int64_t buffers;      ///< 0 for a single buffer, which needs no local_view.
} LocalTypeParts;

MlirType localTypeGet(const LocalTypeParts *parts);
/// False unless `type` is a !norm.local.
bool localTypeParts(MlirType type, LocalTypeParts *out_parts);

#ifdef __cplusplus
}
#endif

#endif
