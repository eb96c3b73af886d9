#include "tools/norm-run/stored.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the host is taken to be little-endian");

static double decodeUnsigned(const unsigned char *bytes, size_t size) {
  uint32_t value = 0;
  memcpy(&value, bytes, size);
  return value;
}

static double decodeExtended(const unsigned char *bytes, size_t size) {
  long double value = 0;
  memcpy(&value, bytes, size < sizeof value ? size : sizeof value);
  return (double)value;
}

// Each of norm's types comes before any other that is read as it.
static const StoredType types[] = {
    {"f2", "F16", 2, NORM_F16, true, NULL},
    {"f4", "F32", 4, NORM_F32, true, NULL},
    {"f8", "F64", 8, NORM_F64, true, NULL},
    {NULL, "BF16", 2, NORM_BF16, false, NULL},
    {NULL, "F8_E4M3", 1, NORM_F8E4M3FN, false, NULL},
    {NULL, "F8_E4M3FNUZ", 1, NORM_F8E4M3FNUZ, false, NULL},
    {"f1", "F8_E5M2", 1, NORM_F8E5M2, false, NULL},
    {NULL, "F8_E8M0", 1, NORM_F8E8M0FNU, false, NULL},
    {NULL, "F4", 1, NORM_F4E2M1FN, false, NULL},
    {NULL, NULL, 1, NORM_I4, false, NULL},
    {"i1", "I8", 1, NORM_I8, true, NULL},
    {"i2", "I16", 2, NORM_I16, true, NULL},
    {"i4", "I32", 4, NORM_I32, true, NULL},
    {"i8", "I64", 8, NORM_I64, true, NULL},
    {"b1", "BOOL", 1, NORM_I1, true, NULL},
    {"u1", "U8", 1, NORM_F64, true, decodeUnsigned},
    {"u2", "U16", 2, NORM_F64, true, decodeUnsigned},
    {"u4", "U32", 4, NORM_F64, true, decodeUnsigned},
    {"u8", "U64", 8, NORM_I64, true, NULL},
    {"f16", NULL, 16, NORM_F64, true, decodeExtended},
    {0},
};

const StoredType *storedTypeFromNpy(const char *code) {
  for (const StoredType *type = types; type->size; type++)
    if (type->npyCode && strcmp(type->npyCode, code) == 0)
      return type;
  return NULL;
}

const StoredType *storedTypeFromSafetensors(const char *name) {
  for (const StoredType *type = types; type->size; type++)
    if (type->safetensorsName && strcmp(type->safetensorsName, name) == 0)
      return type;
  return NULL;
}

const StoredType *storedTypeOf(NormElementType element) {
  const StoredType *type = types;
  while (type->size && type->element != element)
    type++;
  return type;
}

NormStatus storedOutOfMemory(void) {
  return normStatusCreate(NORM_OUT_OF_MEMORY, "out of host memory");
}

static bool holdsNibbles(const StoredLayout *layout) {
  return normElementTypeGetBits(layout->type->element) == 4;
}

NormStatus storedGetSize(const StoredLayout *layout, size_t *out_bytes) {
  NormArgument view =
      normArgumentTensor(NULL, NORM_I8, layout->shape.rank, layout->shape.sizes, NULL);
  int64_t count = normArgumentGetElementCount(&view);
  if (count < 0 || __builtin_mul_overflow((size_t)count, layout->type->size, out_bytes))
    return DAMAGED("the shape has too many elements");
  if (holdsNibbles(layout) && !layout->isRaw)
    *out_bytes -= *out_bytes / 2;
  return normStatusOk();
}

static void swapBytes(unsigned char *data, size_t count, size_t size) {
  for (unsigned char *item = data; item < data + count * size; item += size) {
    for (size_t i = 0; i < size / 2; i++) {
      unsigned char byte = item[i];
      item[i] = item[size - 1 - i];
      item[size - 1 - i] = byte;
    }
  }
}

// Takes `data`, and returns its elements in the host's order and in a type that norm has.
static void *decodeData(const StoredLayout *layout, unsigned char *data, size_t count) {
  const StoredType *type = layout->type;
  if (layout->isBigEndian)
    swapBytes(data, count, type->size);
  for (size_t i = 0; type->element == NORM_I1 && i < count; i++)
    data[i] = data[i] != 0;
  for (size_t i = 0; holdsNibbles(layout) && layout->isRaw && i < count; i++)
    data[i / 2] = (unsigned char)(i % 2 ? data[i / 2] | data[i] << 4 : data[i] & 0xf);
  if (!type->decode)
    return data;
  double *values = calloc(count + 1, sizeof *values);
  for (size_t i = 0; values && i < count; i++)
    values[i] = type->decode(data + i * type->size, type->size);
  free(data);
  return values;
}

NormStatus storedDecode(const StoredLayout *layout, const char *bytes, size_t size,
                        Array *out_array) {
  const StoredType *type = layout->type;
  void *data = malloc(size + 1);
  if (data)
    data = decodeData(layout, memcpy(data, bytes, size), size / type->size);
  if (!data)
    return storedOutOfMemory();
  NormArgument view =
      normArgumentTensor(data, type->element, layout->shape.rank, layout->shape.sizes, NULL);
  for (int d = 0; layout->isFortranOrder && size > 0 && d < view.rank; d++)
    view.strides[d] = d == 0 ? 1 : view.strides[d - 1] * view.sizes[d - 1];
  *out_array = (Array){view, data, .isUnsigned = type->npyCode && type->npyCode[0] == 'u'};
  return normStatusOk();
}

typedef struct NameList {
  char text[1024];
} NameList;

static NameList listNames(const char *const *names, size_t count) {
  enum { MOST_LISTED = 8 };
  NameList list = {""};
  char *end = list.text;
  for (size_t i = 0; i < count && i < MOST_LISTED; i++)
    end += sprintf(end, "%s'%.100s'", i ? ", " : "", names[i]);
  if (count > MOST_LISTED)
    sprintf(end, " and %zu more", count - MOST_LISTED);
  return list;
}

NormStatus storedChoose(const ArrayRequest *request, const char *const *names, size_t count,
                        size_t *out_index) {
  *out_index = 0;
  if (count == 0)
    return DAMAGED("the file holds no array");
  if (count == 1 && !request->name)
    return normStatusOk();
  const char *name = request->name ? request->name : request->parameter;
  size_t matches = 0;
  for (size_t i = 0; i < count; i++) {
    if (strcmp(names[i], name) == 0) {
      *out_index = i;
      matches++;
    }
  }
  if (matches == 1)
    return normStatusOk();
  if (matches > 1)
    return DAMAGED("the file holds %zu arrays that are named '%s'", matches, name);
  return normStatusCreate(NORM_INVALID_ARGUMENT,
                          "no array is named '%s'; write FILE:ARRAY to choose from %s", name,
                          listNames(names, count).text);
}
