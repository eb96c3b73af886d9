// A forest that was accepted predicts a positive time for any features.
#include "lib/gpu/schedule/forest.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Forest forest;
  succeeds(forestRead(data, size, &forest));
  uint32_t checksum = digestCrc32(data, size);
  char *sealed = malloc(size + sizeof checksum);
  REQUIRE(sealed);
  memcpy(sealed, data, size);
  memcpy(sealed + size, &checksum, sizeof checksum);
  if (succeeds(forestRead(sealed, size + sizeof checksum, &forest))) {
    Features features;
    for (int byte = 0; byte < 256; byte += 51) {
      memset(&features, byte, sizeof features);
      (void)forestCovers(&forest, &features);
      REQUIRE(forestPredict(&forest, &features) > 0);
    }
    REQUIRE(strlen(forest.target) < sizeof forest.target);
  }
  free(sealed);
  return 0;
}
