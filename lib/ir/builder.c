#include "lib/ir/builder.h"

Builder builderCreate(MlirContext context) {
  return (Builder){
      .context = context,
      .location = mlirLocationUnknownGet(context),
      .i1 = mlirIntegerTypeGet(context, 1),
      .i8 = mlirIntegerTypeGet(context, 8),
      .i16 = mlirIntegerTypeGet(context, 16),
      .i32 = mlirIntegerTypeGet(context, 32),
      .i64 = mlirIntegerTypeGet(context, 64),
      .index = mlirIndexTypeGet(context),
      .f16 = mlirF16TypeGet(context),
      .bf16 = mlirBF16TypeGet(context),
      .f32 = mlirF32TypeGet(context),
      .f64 = mlirF64TypeGet(context),
  };
}

void builderSetBefore(Builder *b, MlirOperation op) {
  b->at = (InsertionPoint){mlirOperationGetBlock(op), op};
  b->location = mlirOperationGetLocation(op);
}

void builderSetAfter(Builder *b, MlirOperation op) {
  builderSetBefore(b, op);
  b->at.before = opNext(op);
}

void builderSetAtStart(Builder *b, MlirBlock block) {
  b->at = (InsertionPoint){block, mlirBlockGetFirstOperation(block)};
}

void builderSetAtEnd(Builder *b, MlirBlock block) {
  b->at = (InsertionPoint){block, noOp};
}

bool builderFail(Builder *b, const char *format, ...) {
  if (b->failed)
    return false;
  b->failed = true;
  Text text = {0};
  va_list arguments;
  va_start(arguments, format);
  textAppendList(&text, format, arguments);
  va_end(arguments);
  irError(b->location, "%s", textString(&text));
  textDestroy(&text);
  return false;
}

static void addAttribute(Builder *b, MlirOperationState *state, NamedAttribute attribute) {
  if (!attribute.value.ptr)
    return;
  MlirIdentifier name = mlirIdentifierGet(b->context, irString(attribute.name));
  MlirNamedAttribute named = mlirNamedAttributeGet(name, attribute.value);
  mlirOperationStateAddAttributes(state, 1, &named);
}

static void addOperands(Builder *b, MlirOperationState *state, const OpSpec *spec) {
  MlirValue present[spec->operands.count + 1];
  int32_t segments[spec->operands.count + 1];
  intptr_t count = 0;
  for (size_t i = 0; i < spec->operands.count; i++) {
    segments[i] = spec->operands.items[i].ptr != NULL;
    if (segments[i])
      present[count++] = spec->operands.items[i];
  }
  if (count)
    mlirOperationStateAddOperands(state, count, present);
  if (spec->optionalOperands)
    addAttribute(b, state,
                 (NamedAttribute){"operandSegmentSizes",
                                  attributeI32Array(b, segments, spec->operands.count)});
}

MlirOperation buildOp(Builder *b, OpSpec spec) {
  MlirOperationState state = mlirOperationStateGet(irString(spec.name), b->location);
  addOperands(b, &state, &spec);
  for (size_t i = 0; i < spec.results.count; i++)
    if (spec.results.items[i].ptr)
      mlirOperationStateAddResults(&state, 1, &spec.results.items[i]);
  for (size_t i = 0; i < spec.attributes.count; i++)
    addAttribute(b, &state, spec.attributes.items[i]);
  for (int i = 0; i < spec.regions; i++) {
    MlirRegion region = mlirRegionCreate();
    mlirOperationStateAddOwnedRegions(&state, 1, &region);
  }
  if (spec.successorCount)
    mlirOperationStateAddSuccessors(&state, (intptr_t)spec.successorCount, spec.successors);
  MlirOperation op = mlirOperationCreate(&state);
  mlirBlockInsertOwnedOperationBefore(b->at.block, b->at.before, op);
  return op;
}

MlirValue buildValue(Builder *b, const char *name, MlirType type, ValueList operands,
                     AttributeList attributes) {
  return opResult(buildOp(b, (OpSpec){.name = name,
                                      .operands = operands,
                                      .results = TYPES(type),
                                      .attributes = attributes}));
}

MlirBlock builderEnterNewBlock(Builder *b, MlirOperation op, intptr_t region, TypeList arguments) {
  MlirBlock block = mlirBlockCreate(0, NULL, NULL);
  for (size_t i = 0; i < arguments.count; i++)
    mlirBlockAddArgument(block, arguments.items[i], b->location);
  mlirRegionAppendOwnedBlock(mlirOperationGetRegion(op, region), block);
  builderSetAtEnd(b, block);
  return block;
}

MlirAttribute attributeI32(Builder *b, int64_t value) {
  return mlirIntegerAttrGet(b->i32, value);
}

MlirAttribute attributeI64(Builder *b, int64_t value) {
  return mlirIntegerAttrGet(b->i64, value);
}

MlirAttribute attributeI32Array(Builder *b, const int32_t *values, size_t count) {
  return mlirDenseI32ArrayGet(b->context, (intptr_t)count, values);
}

MlirAttribute attributeI64Array(Builder *b, const int64_t *values, size_t count) {
  return mlirDenseI64ArrayGet(b->context, (intptr_t)count, values);
}

MlirAttribute attributeUnit(Builder *b, bool present) {
  return present ? mlirUnitAttrGet(b->context) : noAttribute;
}

MlirAttribute attributeFromString(Builder *b, const char *string) {
  return string ? mlirStringAttrGet(b->context, irString(string)) : noAttribute;
}

MlirAttribute attributeFromStrings(Builder *b, const char *const *strings, size_t count) {
  MlirAttribute items[count + 1];
  for (size_t i = 0; i < count; i++)
    items[i] = attributeFromString(b, strings[i]);
  return mlirArrayAttrGet(b->context, (intptr_t)count, items);
}

MlirAttribute attributeParse(Builder *b, const char *text) {
  return mlirAttributeParseGet(b->context, irString(text));
}
