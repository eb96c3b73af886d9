// The dialect's attributes and types. Types are made from their text, to get the parser's checks.
#include "norm/Mlir.h"

#include "capi/mlir/capture.h"
#include "dialect/tile_types.h"
#include "lib/support/growable.h"

#include <inttypes.h>
#include <string.h>

static NormStatus checkRank(int64_t rank) {
  if (rank >= 1 && rank <= NORM_MAX_RANK)
    return normStatusOk();
  return normStatusCreate(NORM_INVALID_ARGUMENT, "the rank must be from 1 to %d, not %" PRId64,
                          NORM_MAX_RANK, rank);
}

static NormStatus layoutFailure(const LayoutError *error) {
  return normStatusCreate(NORM_INVALID_ARGUMENT, "invalid layout: %s", error->text);
}

static void loadDialect(MlirContext context) {
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__norm__(), context);
}

NormStatus normRegisterLayoutAttrGet(MlirContext context, const NormRegisterLayout *layout,
                                     MlirAttribute *out_attribute) {
  NormRegisterLayout given;
  RETURN_IF_FAILED(GROWABLE_READ(NormRegisterLayout, &given, layout));
  RETURN_IF_FAILED(checkRank(given.rank));
  Layout own = {.rank = (int)given.rank};
  for (int d = 0; d < own.rank; d++) {
    own.elements[d] = given.elements[d];
    own.threads[d] = given.threads[d];
    own.blocks[d] = given.blocks[d] ? given.blocks[d] : 1;
    own.order[d] = given.order[d];
  }
  LayoutError error;
  if (!layoutCheck(&own, &error))
    return layoutFailure(&error);
  loadDialect(context);
  *out_attribute = layoutToAttribute(context, &own);
  return normStatusOk();
}

bool normAttributeIsARegisterLayout(MlirAttribute attribute) {
  Layout layout;
  return layoutFromAttribute(attribute, &layout);
}

NormStatus normRegisterLayoutAttrRead(MlirAttribute attribute, NormRegisterLayout *out_layout) {
  Layout own;
  if (!layoutFromAttribute(attribute, &own))
    return normStatusCreate(NORM_INVALID_ARGUMENT, "the attribute is not a #norm.layout");
  NormRegisterLayout layout = {.structSize = sizeof layout, .rank = own.rank};
  for (int d = 0; d < own.rank; d++) {
    layout.elements[d] = own.elements[d];
    layout.threads[d] = own.threads[d];
    layout.blocks[d] = own.blocks[d];
    layout.order[d] = own.order[d];
  }
  return GROWABLE_WRITE(NormRegisterLayout, out_layout, &layout);
}

_Static_assert((int)NORM_LOCAL_PLAIN == LOCAL_PLAIN && (int)NORM_LOCAL_PADDED == LOCAL_PADDED &&
                   (int)NORM_LOCAL_SWIZZLED == LOCAL_SWIZZLED,
               "the kinds are converted by a cast");

NormStatus normLocalLayoutAttrGet(MlirContext context, const NormLocalLayout *layout,
                                  MlirAttribute *out_attribute) {
  NormLocalLayout given;
  RETURN_IF_FAILED(GROWABLE_READ(NormLocalLayout, &given, layout));
  RETURN_IF_FAILED(checkRank(given.rank));
  if (given.kind > NORM_LOCAL_SWIZZLED)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "%d is not a kind of local layout", given.kind);
  LocalLayout own = {.kind = (LocalKind)given.kind,
                     .rank = given.rank,
                     .interval = given.interval,
                     .pad = given.pad,
                     .vec = given.vec,
                     .perPhase = given.perPhase,
                     .maxPhase = given.maxPhase};
  memcpy(own.order, given.order, sizeof own.order);
  LayoutError error;
  if (!localLayoutCheck(&own, &error))
    return layoutFailure(&error);
  loadDialect(context);
  *out_attribute = localLayoutToAttribute(context, &own);
  return normStatusOk();
}

bool normAttributeIsALocalLayout(MlirAttribute attribute) {
  LocalLayout layout;
  return localLayoutFromAttribute(attribute, &layout);
}

NormStatus normLocalLayoutAttrRead(MlirAttribute attribute, NormLocalLayout *out_layout) {
  LocalLayout own;
  if (!localLayoutFromAttribute(attribute, &own))
    return normStatusCreate(NORM_INVALID_ARGUMENT, "the attribute is not a local layout");
  NormLocalLayout layout = {.structSize = sizeof layout,
                            .kind = (NormLocalLayoutKind)own.kind,
                            .rank = own.rank,
                            .interval = own.interval,
                            .pad = own.pad,
                            .vec = own.vec,
                            .perPhase = own.perPhase,
                            .maxPhase = own.maxPhase};
  memcpy(layout.order, own.order, (size_t)own.rank * sizeof *own.order);
  return GROWABLE_WRITE(NormLocalLayout, out_layout, &layout);
}

// Destroys `text`.
static NormStatus parseType(MlirContext context, Text *text, MlirType *out_type) {
  Capture capture;
  captureBegin(context, &capture);
  *out_type = mlirTypeParseGet(context, irString(textString(text)));
  textDestroy(text);
  return captureEnd(&capture, out_type->ptr != NULL);
}

NormStatus normPointerTypeGet(MlirType element, MlirType *out_type) {
  Text text = {0};
  textAppend(&text, "!norm.ptr<");
  mlirTypePrint(element, irAppendToText, &text);
  textAppend(&text, ">");
  return parseType(mlirTypeGetContext(element), &text, out_type);
}

bool normTypeIsAPointer(MlirType type) {
  return type.ptr && pointerTypeElement(type).ptr;
}

MlirType normPointerTypeGetElementType(MlirType type) {
  return pointerTypeElement(type);
}

NormStatus normLocalTypeGet(intptr_t rank, const int64_t *shape, MlirType element,
                            MlirAttribute layout, int64_t buffers, MlirType *out_type) {
  RETURN_IF_FAILED(checkRank(rank));
  Text text = {0};
  textAppend(&text, "!norm.local<");
  for (intptr_t d = 0; d < rank; d++)
    textAppend(&text, "%" PRId64 "x", shape[d]);
  mlirTypePrint(element, irAppendToText, &text);
  if (layout.ptr) {
    textAppend(&text, ", ");
    mlirAttributePrint(layout, irAppendToText, &text);
  }
  if (buffers != 0)
    textAppend(&text, ", buffers = %" PRId64, buffers);
  textAppend(&text, ">");
  return parseType(mlirTypeGetContext(element), &text, out_type);
}

bool normTypeIsALocal(MlirType type) {
  LocalTypeParts parts;
  return type.ptr && localTypeParts(type, &parts);
}

static LocalTypeParts partsOf(MlirType type) {
  LocalTypeParts parts = {0};
  localTypeParts(type, &parts);
  return parts;
}

NormShape normLocalTypeGetShape(MlirType type) {
  TileShape own = partsOf(type).shape;
  NormShape shape = {.rank = own.rank};
  memcpy(shape.sizes, own.extents, (size_t)own.rank * sizeof *own.extents);
  return shape;
}

MlirType normLocalTypeGetElementType(MlirType type) {
  return partsOf(type).element;
}

MlirAttribute normLocalTypeGetLayout(MlirType type) {
  return partsOf(type).layout;
}

int64_t normLocalTypeGetBufferCount(MlirType type) {
  return partsOf(type).buffers;
}
