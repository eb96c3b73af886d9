// Runs many small generated kernels on one device, several to a compile. Failures of the harness
// itself end the process.
#ifndef NORM_TEST_PROPERTIES_HARNESS_H
#define NORM_TEST_PROPERTIES_HARNESS_H

#include "tools/common/tool.h" // IWYU pragma: export

#include <stdio.h> // IWYU pragma: export

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/// What a result's bytes hold before its kernel runs.
enum { UNWRITTEN_BYTE = 0xa5 };

typedef struct Harness Harness;
typedef struct Trial Trial;

/// One kernel. Its body sees %in and %out, both !norm.ptr<i8> aligned to 16 bytes, and %zero, an
/// i32 that is 0 at run time. The harness owns everything here.
struct Trial {
  char *name;
  int threads, blocks;
  FILE *body;
  unsigned char *input, *output, *expected;
  size_t inputBytes, outputBytes;
  /// Returns false after printing what is wrong. By default the output must equal `expected`.
  bool (*check)(const Harness *harness, const Trial *trial);
  void *context;

  char *text; // What was written to `body`.
  size_t textBytes;
};

struct Harness {
  NormDevice *device;
  uint64_t random;
  int layoutPairs, samples;
  bool isVerbose, assembles;
  Trial *waiting[24];
  size_t waitingCount;
  int passed, failed;
};

/// Takes `name`. The input starts out random, and the expected output unwritten.
Trial *harnessBegin(Harness *harness, char *name, size_t inputBytes, size_t outputBytes);
/// Runs and checks the trials begun so far.
void harnessFlush(Harness *harness);

uint64_t harnessRandom(Harness *harness);
/// From 0 to `limit` - 1.
int harnessBelow(Harness *harness, int limit);

/// Appends a line to the kernel's body.
void trialEmit(Trial *trial, const char *format, ...) TOOL_PRINTF(2);

// The suites.
void tryLayouts(Harness *harness);
void tryAccesses(Harness *harness);
void tryMath(Harness *harness);
void tryConversions(Harness *harness);
void tryArithmetic(Harness *harness);
void tryDivision(Harness *harness);

#endif
