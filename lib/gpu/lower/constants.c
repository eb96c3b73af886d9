// Constants, and the module's globals.
#include "dialect/dialect.h"
#include "lib/gpu/lower/memory.h"
#include "lib/support/integer.h"

#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

static bool hasSymbol(Lowering *l, const char *name) {
  FOR_EACH_OP (op, mlirOperationGetBlock(l->original)) {
    const char *symbol = opString(op, "sym_name");
    if (symbol && strcmp(symbol, name) == 0)
      return true;
  }
  return false;
}

const char *unusedSymbol(Lowering *l, const char *wanted) {
  const char *name = wanted;
  for (int suffix = 2; hasSymbol(l, name); suffix++)
    name = arenaFormat(l->arena, "%s_%d", wanted, suffix);
  return name;
}

MlirValue addGlobal(Lowering *l, GlobalSpec spec) {
  Builder *b = l->b;
  const char *name = unusedSymbol(
      l, arenaFormat(l->arena, "%s_%s", opString(l->function, "sym_name"), spec.suffix));
  MlirLLVMLinkage linkage = spec.isExternal ? MlirLLVMLinkageExternal : MlirLLVMLinkageInternal;
  MlirAttribute contents =
      spec.contents ? mlirStringAttrGet(b->context, mlirStringRefCreate(spec.contents, spec.bytes))
                    : noAttribute;
  b->at = (InsertionPoint){mlirOperationGetBlock(l->function), l->function};
  buildOp(b, (OpSpec){
                 .name = "llvm.mlir.global",
                 .regions = 1,
                 .attributes = ATTRIBUTES(
                     {"sym_name", attributeFromString(b, name)},
                     {"global_type",
                      mlirTypeAttrGet(mlirLLVMArrayTypeGet(b->i8, (unsigned)spec.bytes))},
                     {"linkage", mlirLLVMLinkageAttrGet(b->context, linkage)},
                     {"addr_space", attributeI32(b, spec.addressSpace)},
                     {"alignment", attributeI64(b, LAYOUT_ACCESS_BYTES)},
                     {"constant", attributeUnit(b, spec.contents != NULL)}, {"value", contents}),
             });
  return codeLeaf(
      l->c, "llvm.mlir.addressof", codePointerType(l->c, spec.addressSpace),
      ATTRIBUTES({"global_name", mlirFlatSymbolRefAttrGet(b->context, irString(name))}));
}

/// The elements of a dense or dense_resource attribute.
typedef struct Data {
  const unsigned char *bytes;
  int64_t count;
  int elementBytes; // MLIR gives a nibble a whole one.
  bool isSplat;
  bool isBits; // Booleans, eight to a byte.
} Data;

static bool readData(Lowering *l, MlirAttribute attribute, Data *out_data) {
  MlirType type = mlirAttributeGetType(attribute);
  bool isDense = mlirAttributeIsADenseElements(attribute);
  size_t size = 0;
  Data data = {.bytes = shimElementsData(attribute, &size),
               .count = mlirElementsAttrGetNumElements(attribute),
               .elementBytes = elementWholeBytes(elementUnpacked(tileElementSize(type))),
               .isSplat = isDense && mlirDenseElementsAttrIsSplat(attribute),
               .isBits = isDense && typeBits(type) == 1};
  *out_data = data;
  if (data.count > INT32_MAX / data.elementBytes)
    return builderFail(l->b, "constant data may take at most 2 GiB");
  if (!isDense && size != (size_t)(data.count * data.elementBytes))
    return builderFail(l->b, "the constant's data is missing, or is not dense data of its size");
  return true;
}

static uint64_t dataBits(const Data *data, int64_t position) {
  if (data->isSplat)
    position = 0;
  if (data->isBits)
    return data->bytes[position / 8] >> position % 8 & 1;
  uint64_t bits = 0;
  memcpy(&bits, data->bytes + position * data->elementBytes, (size_t)data->elementBytes);
  return bits;
}

static MlirValue addData(Lowering *l, const Data *data, ElementSize element) {
  size_t size = (size_t)bytesOfElements(element, maxInt(data->count, 1));
  char *contents = ARENA_NEW(l->arena, char, size);
  for (int64_t i = 0; i < data->count; i++) {
    uint64_t bits = dataBits(data, i);
    if (elementIsNibble(element))
      ((unsigned char *)contents)[i / 2] |= (unsigned char)((bits & 0xf) << i % 2 * 4);
    else
      memcpy(contents + byteOfElement(element, i), &bits, (size_t)data->elementBytes);
  }
  return addGlobal(l, (GlobalSpec){.suffix = "data",
                                   .addressSpace = GLOBAL_ADDRESS_SPACE,
                                   .bytes = size,
                                   .contents = contents});
}

/// Threads hold different elements of such a constant, so each reads its own from memory.
static void gatherConstant(Lowering *l, MlirValue result, const Data *data, Tile *tile) {
  Address base = {.pointer = addData(l, data, elementUnpacked(tileElementSize(tile->type)))};
  Distribution distribution = distributionOf(result);
  for (int64_t reg = 0; reg < tile->count; reg++) {
    Element offset = {0};
    for (int d = 0; d < distribution.shape.rank; d++) {
      offset = affineScale(l, l->b->i32, offset, distribution.shape.extents[d]);
      offset = affineAdd(l, l->b->i32, offset, registerIndex(l, &distribution, d, reg));
    }
    Transfer transfer = {.address = addressAdvance(l, base, offset, data->elementBytes),
                         .bytes = data->elementBytes,
                         .alignment = data->elementBytes};
    MlirValue value = transferLoad(l, &transfer, (CacheHints){.invariant = true});
    tileSet(tile, reg, transferElement(l, tile->type, value, 0));
  }
}

static void lowerArithConstant(Lowering *l, MlirOperation op) {
  MlirType type = mlirValueGetType(opResult(op));
  MlirAttribute value = opAttribute(op, "value");
  if (!mlirTypeIsAShaped(type))
    value = mlirDenseElementsAttrSplatGet(codeVectorType(type, 1), value);
  Data data;
  if (!readData(l, value, &data))
    return;
  if (data.isSplat) {
    tileBindUniform(l, opResult(op), elementOfBits(l, typeElement(type), dataBits(&data, 0)));
    return;
  }
  Tile *tile = tileCreate(l, type);
  if (mlirTypeIsATensor(type))
    gatherConstant(l, opResult(op), &data, tile);
  for (int64_t reg = 0; mlirTypeIsAVector(type) && reg < tile->count; reg++)
    tileSet(tile, reg, elementOfBits(l, tile->type, dataBits(&data, reg)));
  tileBind(l, opResult(op), tile);
}

bool lowerConstant(Lowering *l, MlirOperation op) {
  Data data;
  if (opIs(op, "arith.constant"))
    lowerArithConstant(l, op);
  else if (!opIs(op, "norm.constant_buffer"))
    return false;
  else if (readData(l, opAttribute(op, "value"), &data))
    tileBindUniform(l, opResult(op),
                    (Element){.value = addData(l, &data,
                                               tileElementSize(pointerTypeElement(
                                                   mlirValueGetType(opResult(op)))))});
  return true;
}
