// What the libFuzzer targets share. A target aborts where a property does not hold.
#ifndef NORM_TEST_FUZZ_FUZZ_H
#define NORM_TEST_FUZZ_FUZZ_H

#include "lib/support/digest.h"
#include "lib/support/status.h"
#include "norm/Runtime.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTNEXTLINE(readability-identifier-naming)
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void requireAt(bool holds, const char *what) {
  if (holds)
    return;
  (void)fprintf(stderr, "this does not hold: %s\n", what);
  abort();
}

#define REQUIRE(condition) requireAt(condition, #condition)

/// Takes the status. A failure must say something.
static inline bool succeeds(NormStatus status) {
  bool isOk = normStatusIsOk(status);
  REQUIRE(isOk || *normStatusGetMessage(status));
  normStatusDestroy(status);
  return isOk;
}

/// A copy with a zero byte after it. The caller frees it.
static inline char *copyOf(const uint8_t *data, size_t size) {
  char *copy = calloc(size + 1, 1);
  REQUIRE(copy);
  memcpy(copy, data, size);
  return copy;
}

/// A copy whose length and checksum are right, so that mutations reach the fields behind them.
static inline char *sealedBundleOf(const uint8_t *data, size_t size) {
  enum { CHECKSUM_AT = 12, LENGTH_AT = 16, HEADER_BYTES = 24 };
  char *bytes = copyOf(data, size);
  if (size < HEADER_BYTES)
    return bytes;
  uint64_t length = size - HEADER_BYTES;
  uint32_t checksum = digestCrc32(bytes + HEADER_BYTES, length);
  memcpy(bytes + CHECKSUM_AT, &checksum, sizeof checksum);
  memcpy(bytes + LENGTH_AT, &length, sizeof length);
  return bytes;
}

/// In the targets, toolFail jumps here, and `lastAllocation` is what toolResize gave last.
extern jmp_buf onToolFailure;
extern void *lastAllocation;

#endif
