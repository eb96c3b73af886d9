// The tools end the process on bad input. Here they return to the target.
#include "test/fuzz/fuzz.h"
#include "tools/common/tool.h"

enum { LARGEST_ALLOCATION = 1 << 20 };

jmp_buf onToolFailure;
void *lastAllocation;

void toolFail(const char *format, ...) {
  (void)format;
  longjmp(onToolFailure, 1);
}

void *toolResize(void *memory, size_t count, size_t size) {
  if (count > LARGEST_ALLOCATION / size)
    toolFail("out of host memory");
  lastAllocation = realloc(memory, count ? count * size : 1);
  return lastAllocation;
}
