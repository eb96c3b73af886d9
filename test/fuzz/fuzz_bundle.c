// A bundle that was accepted can be written, and what is written is accepted.
#include "runtime/executable/bundle.h"
#include "test/fuzz/fuzz.h"

static void read(const void *bytes, size_t size) {
  NormBundle *bundle = NULL;
  if (!succeeds(normBundleRead(bytes, size, &bundle)))
    return;
  Text written = {0};
  NormBundle *again = NULL;
  REQUIRE(succeeds(bundleEncode(bundle, &written)));
  REQUIRE(succeeds(normBundleRead(written.data, written.length, &again)));
  for (size_t i = 0; i < bundle->count; i++)
    succeeds(normBundleAdd(again, bundle->executables[i]));
  normBundleDestroy(again);
  normBundleDestroy(bundle);
  textDestroy(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  read(data, size);
  char *sealed = sealedBundleOf(data, size);
  read(sealed, size);
  free(sealed);
  return 0;
}
