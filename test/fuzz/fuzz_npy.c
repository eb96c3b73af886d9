// Every element of an array that was accepted lies in its storage.
#include "test/fuzz/fuzz.h"
#include "tools/norm-run/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Array array = {0};
  if (!succeeds(npyParse(copyOf(data, size), size, &array)))
    return 0;
  int64_t span = normArgumentGetSpanBytes(&array.view);
  REQUIRE(span >= 0);
  (void)digestCrc32(array.view.data, (size_t)span);
  free(array.storage);
  return 0;
}
