#include "lib/abi/element.h"

#include "lib/support/arena.h"
#include "lib/support/integer.h"
#include "lib/support/invariant.h"

#include <string.h>

typedef struct ElementInfo {
  const char *name;
  ElementSize size;
  bool isFloat;
} ElementInfo;

static const ElementInfo elements[] = {
    [NORM_ELEMENT_INVALID] = {"invalid", {0}, false},
    [NORM_F64] = {"f64", {64}, true},
    [NORM_F32] = {"f32", {32}, true},
    [NORM_F16] = {"f16", {16}, true},
    [NORM_BF16] = {"bf16", {16}, true},
    [NORM_F8E4M3FN] = {"f8E4M3FN", {8}, true},
    [NORM_F8E4M3FNUZ] = {"f8E4M3FNUZ", {8}, true},
    [NORM_F8E5M2] = {"f8E5M2", {8}, true},
    [NORM_I64] = {"i64", {64}, false},
    [NORM_I32] = {"i32", {32}, false},
    [NORM_I16] = {"i16", {16}, false},
    [NORM_I8] = {"i8", {8}, false},
    [NORM_I1] = {"i1", {8}, false},
    [NORM_F8E8M0FNU] = {"f8E8M0FNU", {8}, true},
    [NORM_F4E2M1FN] = {"f4E2M1FN", {4}, true},
    [NORM_I4] = {"i4", {4}, false},
};

static const ElementInfo *elementInfo(NormElementType type) {
  return &elements[(size_t)type < COUNT_OF(elements) ? type : NORM_ELEMENT_INVALID];
}

const char *normElementTypeGetName(NormElementType type) {
  return elementInfo(type)->name;
}

NormElementType normElementTypeFromName(const char *name, size_t length) {
  for (size_t i = 0; i < COUNT_OF(elements); i++)
    if (strlen(elements[i].name) == length && !memcmp(elements[i].name, name, length))
      return (NormElementType)i;
  return NORM_ELEMENT_INVALID;
}

size_t normElementTypeGetSize(NormElementType type) {
  return (size_t)bytesOfElements(elementSizeOf(type), 1);
}

int normElementTypeGetBits(NormElementType type) {
  return elementSizeOf(type).bits;
}

bool normElementTypeIsFloat(NormElementType type) {
  return elementInfo(type)->isFloat;
}

ElementSize elementSizeOf(NormElementType type) {
  return elementInfo(type)->size;
}

// Eight elements always fill whole bytes.
int64_t bytesOfElements(ElementSize size, int64_t count) {
  INVARIANT(count >= 0);
  int64_t bytes = 0;
  bool overflows = __builtin_mul_overflow(count / 8, size.bits, &bytes) ||
                   __builtin_add_overflow(bytes, ceilDiv(count % 8 * size.bits, 8), &bytes);
  return overflows ? -1 : bytes;
}

int64_t elementsInBytes(ElementSize size, int64_t bytes) {
  return bytes / size.bits * 8 + bytes % size.bits * 8 / size.bits;
}

int64_t byteOfElement(ElementSize size, int64_t index) {
  return (index >> 3) * size.bits + (index & 7) * size.bits / 8;
}

int64_t elementAlignment(ElementSize size) {
  return ceilDiv(size.bits, 8);
}

int elementWholeBytes(ElementSize size) {
  INVARIANT(size.bits % 8 == 0);
  return size.bits / 8;
}
