#include "lib/support/growable.h"

#include <string.h>

enum { LARGEST_STRUCT = 4096 };

static NormStatus readSize(const void *theirs, const char *type, size_t *out_size) {
  memcpy(out_size, theirs, sizeof *out_size);
  if (*out_size >= sizeof *out_size && *out_size <= LARGEST_STRUCT)
    return normStatusOk();
  return normStatusCreate(NORM_INVALID_ARGUMENT, "structSize is %zu; set it to sizeof(%s)",
                          *out_size, type);
}

NormStatus growableRead(void *ours, size_t size, const void *theirs, const char *type) {
  size_t theirSize = 0;
  memset(ours, 0, size);
  RETURN_IF_FAILED(readSize(theirs, type, &theirSize));
  for (size_t i = size; i < theirSize; i++)
    if (((const char *)theirs)[i])
      return normStatusCreate(NORM_INVALID_ARGUMENT,
                              "%s sets a field that this version of norm does not have", type);
  memcpy(ours, theirs, theirSize < size ? theirSize : size);
  memcpy(ours, &size, sizeof size);
  return normStatusOk();
}

NormStatus growableWrite(void *theirs, const void *ours, size_t size, const char *type) {
  size_t theirSize = 0;
  RETURN_IF_FAILED(readSize(theirs, type, &theirSize));
  memset(theirs, 0, theirSize);
  memcpy(theirs, ours, theirSize < size ? theirSize : size);
  memcpy(theirs, &theirSize, sizeof theirSize);
  return normStatusOk();
}
