// What the file formats of arrays share: their element types, and the choice of one array by name.
#ifndef NORM_TOOLS_NORM_RUN_STORED_H
#define NORM_TOOLS_NORM_RUN_STORED_H

#include "tools/norm-run/array.h"

#define DAMAGED(...) normStatusCreate(NORM_DAMAGED_DATA, __VA_ARGS__)

typedef struct StoredType {
  const char *npyCode;         // Without the byte order. Null if .npy has none.
  const char *safetensorsName; // Null if the format has none.
  size_t size;                 // Rounded up.
  NormElementType element;
  bool isInNumpy;
  double (*decode)(const unsigned char *bytes, size_t size); // For a type that norm lacks.
} StoredType;

// The first two give null for a type that cannot be read.
const StoredType *storedTypeFromNpy(const char *code);
const StoredType *storedTypeFromSafetensors(const char *name);
const StoredType *storedTypeOf(NormElementType element);

typedef struct StoredLayout {
  const StoredType *type;
  bool isBigEndian;
  bool isFortranOrder;
  bool isRaw; // As NumPy saves a type that it lacks, with a whole byte for 4 bits.
  NormShape shape;
} StoredLayout;

NORM_MUST_USE NormStatus storedGetSize(const StoredLayout *layout, size_t *out_bytes);

// Copies the `size` bytes that storedGetSize counts. Unsigned and extended types are widened or
// narrowed to one that norm has.
NORM_MUST_USE NormStatus storedDecode(const StoredLayout *layout, const char *bytes, size_t size,
                                      Array *out_array);

// Which of a file's arrays is wanted, and for what.
typedef struct ArrayRequest {
  const char *name; // If null: the file's only array, or else the one named as the parameter is.
  const char *parameter;
  NormElementType element; // The parameter's.
} ArrayRequest;

NORM_MUST_USE NormStatus storedChoose(const ArrayRequest *request, const char *const *names,
                                      size_t count, size_t *out_index);

NORM_MUST_USE NormStatus storedOutOfMemory(void);

#endif
