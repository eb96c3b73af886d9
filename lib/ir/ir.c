#include "lib/ir/ir.h"

#include "dialect/dialect.h"

#include <mlir-c/Diagnostics.h>
#include <stdlib.h>
#include <string.h>

MlirStringRef irString(const char *string) {
  return mlirStringRefCreate(string, strlen(string));
}

bool irStringIs(MlirStringRef string, const char *expected) {
  return mlirStringRefEqual(string, irString(expected));
}

void irAppendToText(MlirStringRef string, void *text) {
  textAppendBytes(text, string.data, string.length);
}

static bool appendLocation(Text *text, MlirLocation location);

static bool appendFusedLocation(Text *text, MlirLocation location) {
  unsigned count = mlirLocationFusedGetNumLocations(location);
  MlirLocation *parts = calloc(count + 1, sizeof *parts);
  if (!parts)
    return false;
  mlirLocationFusedGetLocations(location, parts);
  bool found = false;
  for (unsigned i = 0; i < count && !found; i++)
    found = appendLocation(text, parts[i]);
  free(parts);
  return found;
}

// Appends the first place in a file that `location` has, if it has one.
static bool appendLocation(Text *text, MlirLocation location) {
  if (mlirLocationIsAName(location))
    return appendLocation(text, mlirLocationNameGetChildLoc(location));
  if (mlirLocationIsACallSite(location))
    return appendLocation(text, mlirLocationCallSiteGetCallee(location));
  if (mlirLocationIsAFused(location))
    return appendFusedLocation(text, location);
  if (!mlirLocationIsAFileLineColRange(location))
    return false;
  irAppendToText(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location)), text);
  int line = mlirLocationFileLineColRangeGetStartLine(location);
  if (line > 0)
    textAppend(text, ":%d:%d", line, mlirLocationFileLineColRangeGetStartColumn(location));
  return true;
}

void irAppendPlace(Text *text, MlirLocation location) {
  if (!appendLocation(text, location))
    textAppend(text, "<unknown>");
}

bool irError(MlirLocation location, const char *format, ...) {
  Text text = {0};
  va_list arguments;
  va_start(arguments, format);
  textAppendList(&text, format, arguments);
  va_end(arguments);
  mlirEmitError(location, textString(&text));
  textDestroy(&text);
  return false;
}

bool irErrorWithNote(MlirLocation location, const char *error, MlirLocation noteLocation,
                     const char *note) {
  shimEmitErrorWithNote(location, error, noteLocation, note);
  return false;
}

void irRemark(MlirLocation location, const char *remark) {
  shimEmitRemark(location, remark);
}

bool irReport(MlirLocation location, NormStatus status) {
  if (normStatusIsOk(status))
    return true;
  mlirEmitError(location, normStatusGetMessage(status));
  normStatusDestroy(status);
  return false;
}

// MLIR ends the storage of every non-empty string attribute, op names included, with a NUL.
const char *opName(MlirOperation op) {
  return mlirIdentifierStr(mlirOperationGetName(op)).data;
}

bool opIs(MlirOperation op, const char *name) {
  return op.ptr && !strcmp(opName(op), name);
}

bool opInDialect(MlirOperation op, const char *dialect) {
  size_t length = strlen(dialect);
  return op.ptr && !strncmp(opName(op), dialect, length) && opName(op)[length] == '.';
}

bool opIsWithin(MlirOperation op, MlirOperation outer) {
  do
    op = mlirOperationGetParentOperation(op);
  while (op.ptr && op.ptr != outer.ptr);
  return op.ptr != NULL;
}

MlirValue opResult(MlirOperation op) {
  return op.ptr ? mlirOperationGetResult(op, 0) : noValue;
}

MlirBlock opBlock(MlirOperation op, intptr_t region) {
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region));
}

// The operands of one group of an op with `operandSegmentSizes`: their count and first position.
static intptr_t opSegment(MlirOperation op, intptr_t segment, intptr_t *out_first) {
  MlirAttribute sizes = opAttribute(op, "operandSegmentSizes");
  *out_first = 0;
  for (intptr_t i = 0; i < segment; i++)
    *out_first += mlirDenseI32ArrayGetElement(sizes, i);
  return mlirDenseI32ArrayGetElement(sizes, segment);
}

MlirValue opOptionalOperand(MlirOperation op, intptr_t segment) {
  intptr_t first = 0;
  return opSegment(op, segment, &first) ? mlirOperationGetOperand(op, first) : noValue;
}

void opReplace(MlirOperation op, const MlirValue *replacements) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, i), replacements[i]);
  mlirOperationDestroy(op);
}

MlirOperation opNext(MlirOperation op) {
  return op.ptr ? mlirOperationGetNextInBlock(op) : op;
}

static void collectInto(Arena *arena, MlirOperation root, const char *name, OpArray *found) {
  for (intptr_t i = 0; i < mlirOperationGetNumRegions(root); i++)
    for (MlirBlock block = opBlock(root, i); block.ptr; block = mlirBlockGetNextInRegion(block))
      FOR_EACH_OP (op, block) {
        if (!name || opIs(op, name))
          ARRAY_PUSH(arena, *found, op);
        collectInto(arena, op, name, found);
      }
}

OpArray opCollect(Arena *arena, MlirOperation root, const char *name) {
  OpArray found = {0};
  collectInto(arena, root, name, &found);
  return found;
}

MlirAttribute opAttribute(MlirOperation op, const char *name) {
  return mlirOperationGetAttributeByName(op, irString(name));
}

bool opHasAttribute(MlirOperation op, const char *name) {
  return opAttribute(op, name).ptr != NULL;
}

int64_t opInteger(MlirOperation op, const char *name, int64_t fallback) {
  MlirAttribute attribute = opAttribute(op, name);
  bool isInteger = attribute.ptr && mlirAttributeIsAInteger(attribute);
  return isInteger ? mlirIntegerAttrGetValueInt(attribute) : fallback;
}

const char *opString(MlirOperation op, const char *name) {
  return attributeString(opAttribute(op, name));
}

void opSetAttribute(MlirOperation op, const char *name, MlirAttribute value) {
  if (value.ptr)
    mlirOperationSetAttributeByName(op, irString(name), value);
  else
    mlirOperationRemoveAttributeByName(op, irString(name));
}

const char *attributeString(MlirAttribute attribute) {
  if (!attribute.ptr || !mlirAttributeIsAString(attribute))
    return NULL;
  MlirStringRef string = mlirStringAttrGetValue(attribute);
  return string.length ? string.data : "";
}

intptr_t attributeIntegers(MlirAttribute attribute, int64_t *out_values, intptr_t capacity) {
  if (!attribute.ptr || !mlirAttributeIsADenseI64Array(attribute))
    return 0;
  intptr_t count = mlirDenseArrayGetNumElements(attribute);
  for (intptr_t i = 0; i < count && i < capacity; i++)
    out_values[i] = mlirDenseI64ArrayGetElement(attribute, i);
  return count;
}

MlirOperation valueDefinition(MlirValue value) {
  return mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value) : noOp;
}

bool valueHasUses(MlirValue value) {
  return !mlirOpOperandIsNull(mlirValueGetFirstUse(value));
}

MlirType valueElementType(MlirValue value) {
  return typeElement(mlirValueGetType(value));
}

MlirType typeElement(MlirType type) {
  return mlirTypeIsAShaped(type) ? mlirShapedTypeGetElementType(type) : type;
}

int typeRank(MlirType type) {
  bool ranked = mlirTypeIsAShaped(type) && mlirShapedTypeHasRank(type);
  return ranked ? (int)mlirShapedTypeGetRank(type) : 0;
}

int typeShape(MlirType type, int64_t *out_sizes) {
  int rank = typeRank(type);
  for (int i = 0; i < rank; i++)
    out_sizes[i] = mlirShapedTypeGetDimSize(type, i);
  return rank;
}

MlirType typeWithElement(MlirType type, MlirType element) {
  if (!mlirTypeIsAShaped(type))
    return element;
  int64_t sizes[typeRank(type) + 1];
  int rank = typeShape(type, sizes);
  if (mlirTypeIsAVector(type))
    return mlirVectorTypeGet(rank, sizes, element);
  return mlirRankedTensorTypeGet(rank, sizes, element, mlirRankedTensorTypeGetEncoding(type));
}

int typeBits(MlirType type) {
  MlirType element = typeElement(type);
  if (mlirTypeIsAInteger(element))
    return (int)mlirIntegerTypeGetWidth(element);
  if (mlirTypeIsAFloat(element))
    return (int)mlirFloatTypeGetWidth(element);
  return mlirTypeIsAIndex(element) ? 64 : 0;
}

NormElementType typeToElementType(MlirType type) {
  MlirType element = typeElement(type);
  if (mlirTypeIsAIndex(element))
    return NORM_I64;
  Text name = {0};
  mlirTypePrint(element, irAppendToText, &name);
  NormElementType found = normElementTypeFromName(textString(&name), name.length);
  textDestroy(&name);
  return found;
}

const char *typeText(Arena *arena, MlirType type) {
  Text text = {0};
  mlirTypePrint(type, irAppendToText, &text);
  const char *copy = arenaCopyString(arena, textString(&text), text.length);
  textDestroy(&text);
  return copy;
}
