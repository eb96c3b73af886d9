#include "lib/gpu/lower/memory.h"

#include "lib/support/integer.h"
#include "lib/support/invariant.h"

Address addressAdvance(Lowering *l, Address base, Element index, int bytes) {
  if (index.value.ptr)
    base.pointer = codeAdvance(l->c, base.pointer, index.value, bytes);
  base.bytes = (int64_t)((uint64_t)base.bytes + (uint64_t)index.addend * (uint64_t)bytes);
  return base;
}

MlirValue addressValue(Lowering *l, Address address) {
  return codeAdvanceBytes(l->c, address.pointer, address.bytes);
}

static MlirType typeInMemory(Lowering *l, int bytes) {
  INVARIANT(isPowerOfTwo(bytes) && bytes <= LAYOUT_ACCESS_BYTES);
  return bytes > 4 ? codeVectorType(l->b->i32, bytes / 4) : codeIntegerType(l->c, 8 * bytes);
}

MlirValue transferLoad(Lowering *l, const Transfer *transfer, CacheHints hints) {
  MlirValue value = codePinned(l->c, "llvm.load", typeInMemory(l, transfer->bytes),
                               VALUES(addressValue(l, transfer->address)),
                               ATTRIBUTES({"alignment", attributeI64(l->b, transfer->alignment)},
                                          {"nontemporal", attributeUnit(l->b, hints.streaming)},
                                          {"invariant", attributeUnit(l->b, hints.invariant)}));
  return transfer->bytes < 4 ? codeResize(l->c, value, l->b->i32, false) : value;
}

void transferStore(Lowering *l, const Transfer *transfer, CacheHints hints) {
  MlirValue value = codeCast(l->c, "llvm.trunc", transfer->value, typeInMemory(l, transfer->bytes));
  MlirAttribute message = attributeFromString(l->b, hints.collides ? "collides" : NULL);
  codeOp(l->c,
         (OpSpec){.name = "llvm.store",
                  .operands = VALUES(value, addressValue(l, transfer->address)),
                  .attributes = ATTRIBUTES({"alignment", attributeI64(l->b, transfer->alignment)},
                                           {"nontemporal", attributeUnit(l->b, hints.streaming)},
                                           {"norm.message", message})});
}

MlirValue transferFromElements(Lowering *l, MlirType type, const Element *elements, int bytes) {
  ElementSize size = tileElementSize(type);
  INVARIANT(bytes <= LAYOUT_ACCESS_BYTES && 8 * bytes % size.bits == 0);
  MlirValue words[LAYOUT_ACCESS_BYTES / 4];
  wordsFromElements(l, type, elements, elementsInBytes(size, bytes), words);
  return bytes > 4 ? codeVector(l->c, (ValueList){words, (size_t)bytes / 4}) : words[0];
}

Element transferElement(Lowering *l, MlirType type, MlirValue value, int index) {
  int bits = tileElementSize(type).bits;
  MlirValue words[2] = {value};
  for (int i = 0; mlirTypeIsAVector(mlirValueGetType(value)) && i < wordCount(type, 1); i++)
    words[i] = codeExtract(l->c, value, index * bits / 32 + i);
  return elementFromWords(l, type, words, index * bits % 32 / bits);
}
