#include "tools/norm-run/safetensors.h"

#include "tools/common/tool.h"

#include <jansson.h>

#include <stdlib.h>
#include <string.h>

enum { LENGTH_BYTES = 8 };

// No header has 4 GiB, so the upper half of its length is zero.
bool safetensorsMatches(const char *bytes, size_t size) {
  return size > LENGTH_BYTES && memcmp(bytes + 4, "\0\0\0\0{", 5) == 0;
}

static NormStatus readShape(const json_t *sizes, NormShape *out_shape) {
  if (!json_is_array(sizes))
    return DAMAGED("'shape' is not a list of sizes");
  if (json_array_size(sizes) > NORM_MAX_RANK)
    return DAMAGED("the array has more than %d dimensions", NORM_MAX_RANK);
  for (size_t d = 0; d < json_array_size(sizes); d++) {
    const json_t *size = json_array_get(sizes, d);
    if (!json_is_integer(size) || json_integer_value(size) < 0)
      return DAMAGED("'shape' is not a list of sizes");
    out_shape->sizes[out_shape->rank++] = json_integer_value(size);
  }
  return normStatusOk();
}

static NormStatus readArray(json_t *entry, const char *data, size_t size, Array *out_array) {
  const char *type = NULL;
  json_t *sizes = NULL;
  json_int_t start = 0, end = 0;
  json_error_t error;
  if (json_unpack_ex(entry, &error, 0, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &sizes,
                     "data_offsets", &start, &end) != 0)
    return DAMAGED("its entry in the header is malformed: %s", error.text);
  StoredLayout layout = {.type = storedTypeFromSafetensors(type)};
  if (!layout.type)
    return DAMAGED("norm has no element type for '%s'; save the array as F32", type);
  TOOL_TRY(readShape(sizes, &layout.shape));
  size_t needed = 0;
  TOOL_TRY(storedGetSize(&layout, &needed));
  if (start < 0 || end < start || (size_t)(end - start) != needed)
    return DAMAGED("its shape needs %zu bytes, and 'data_offsets' is [%lld, %lld]", needed, start,
                   end);
  if ((size_t)end > size)
    return DAMAGED("the file is cut short: the array ends at byte %lld of %zu bytes of data", end,
                   size);
  return storedDecode(&layout, data + start, needed, out_array);
}

static NormStatus chooseAndRead(json_t *header, const char *data, size_t size,
                                const ArrayRequest *request, Array *out_array) {
  const char **names = calloc(json_object_size(header) + 1, sizeof *names);
  if (!names)
    return storedOutOfMemory();
  size_t count = 0, index = 0;
  for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at))
    if (strcmp(json_object_iter_key(at), "__metadata__") != 0)
      names[count++] = json_object_iter_key(at);
  NormStatus status = storedChoose(request, names, count, &index);
  if (normStatusIsOk(status))
    status =
        normStatusPrefix(readArray(json_object_get(header, names[index]), data, size, out_array),
                         "array '%s'", names[index]);
  free(names);
  return status;
}

NormStatus safetensorsParse(const char *bytes, size_t size, const ArrayRequest *request,
                            Array *out_array) {
  uint64_t length = 0;
  memcpy(&length, bytes, LENGTH_BYTES);
  if (length > size - LENGTH_BYTES)
    return DAMAGED("the file ends inside its header");
  json_error_t error;
  json_t *header =
      json_loadb(bytes + LENGTH_BYTES, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
  if (!header)
    return DAMAGED("the header is not valid JSON, at its byte %d: %s", error.position, error.text);
  size_t dataOffset = LENGTH_BYTES + length;
  NormStatus status =
      chooseAndRead(header, bytes + dataOffset, size - dataOffset, request, out_array);
  json_decref(header);
  return status;
}
