// The tools end the process on bad input. Here they return to the target.
#include "lib/frontend/source/source.h"
#include "norm/Opt.h"
#include "test/fuzz/fuzz.h"
#include "tools/common/tool.h"

#include <stdarg.h>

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

void *toolAllocateZeroed(size_t count, size_t size) {
  return memset(toolResize(NULL, count, size), 0, count * size);
}

void toolNote(const char *format, ...) {
  (void)format;
}

char *toolFormat(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = NULL;
  REQUIRE(vasprintf(&text, format, arguments) >= 0);
  va_end(arguments);
  return text;
}

// The library's own is in a file that needs MLIR.
NormStatus normOptExpand(const void *source, size_t size, const char *name, NormWriteCallback write,
                         void *userData) {
  Source copy;
  NormStatus status = sourceCreate(source, size, name, &copy);
  if (normStatusIsOk(status))
    write(copy.bytes, copy.size, userData);
  sourceDestroy(&copy);
  return status;
}
