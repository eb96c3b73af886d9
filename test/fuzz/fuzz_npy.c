// Every element of an array that was accepted, from .npy, .npz or .safetensors, lies in its
// storage.
#include "test/fuzz/fuzz.h"
#include "tools/norm-run/array_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Array array = {0};
  ArrayRequest request = {.parameter = "x", .element = NORM_BF16};
  if (!succeeds(arrayFileParse((const char *)data, size, &request, &array)))
    return 0;
  int64_t span = normArgumentGetSpanBytes(&array.view);
  REQUIRE(span >= 0);
  (void)digestCrc32(array.view.data, (size_t)span);
  free(array.storage);
  return 0;
}
