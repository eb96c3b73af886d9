#include "norm/Element.h"

#include "lib/support/arena.h"

#include <string.h>

typedef struct ElementInfo {
  const char *name;
  size_t size;
  bool isFloat;
} ElementInfo;

static const ElementInfo elements[] = {
    [NORM_ELEMENT_INVALID] = {"invalid", 0, false},
    [NORM_F64] = {"f64", 8, true},
    [NORM_F32] = {"f32", 4, true},
    [NORM_F16] = {"f16", 2, true},
    [NORM_BF16] = {"bf16", 2, true},
    [NORM_F8E4M3FN] = {"f8E4M3FN", 1, true},
    [NORM_F8E4M3FNUZ] = {"f8E4M3FNUZ", 1, true},
    [NORM_F8E5M2] = {"f8E5M2", 1, true},
    [NORM_I64] = {"i64", 8, false},
    [NORM_I32] = {"i32", 4, false},
    [NORM_I16] = {"i16", 2, false},
    [NORM_I8] = {"i8", 1, false},
    [NORM_I1] = {"i1", 1, false},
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
  return elementInfo(type)->size;
}

bool normElementTypeIsFloat(NormElementType type) {
  return elementInfo(type)->isFloat;
}
