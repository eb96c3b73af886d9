#include "tools/common/tool.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *toolName = "norm";

void toolStart(const char *name) {
  toolName = name;
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
}

__attribute__((format(printf, 2, 0))) static void printLine(const char *severity,
                                                            const char *format, va_list arguments) {
  fflush(stdout);
  fprintf(stderr, "%s: %s: ", toolName, severity);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
}

void toolNote(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printLine("note", format, arguments);
  va_end(arguments);
}

void toolError(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printLine("error", format, arguments);
  va_end(arguments);
}

void toolFail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printLine("error", format, arguments);
  va_end(arguments);
  exit(EXIT_FAILURE);
}

bool toolReport(NormStatus status) {
  if (normStatusIsOk(status))
    return true;
  const char *message = normStatusGetMessage(status);
  // A diagnostic starts with its place, where editors look for it.
  if (strstr(message, ": error: ")) {
    fflush(stdout);
    fprintf(stderr, "%s\n", message);
  } else {
    toolError("%s", message);
  }
  normStatusDestroy(status);
  return false;
}

void toolRequire(NormStatus status) {
  if (!toolReport(status))
    exit(EXIT_FAILURE);
}

void toolFlushOutput(void) {
  if (fflush(stdout) != 0 || ferror(stdout))
    toolFail("cannot write '<stdout>': %s", strerror(errno));
}

static void *requireMemory(void *memory, size_t count, size_t size) {
  if (!memory)
    toolFail("out of host memory: cannot allocate %.0f bytes", (double)count * (double)size);
  return memory;
}

void *toolAllocateZeroed(size_t count, size_t size) {
  return requireMemory(calloc(count ? count : 1, size), count, size);
}

void *toolResize(void *memory, size_t count, size_t size) {
  return requireMemory(reallocarray(memory, count ? count : 1, size), count, size);
}

char *toolFormat(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = NULL;
  int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0)
    toolFail("out of host memory");
  return text;
}

void toolAppendToList(char **list, const char *item) {
  char *longer = *list ? toolFormat("%s, %s", *list, item) : toolFormat("%s", item);
  free(*list);
  *list = longer;
}

void toolWriteToStream(const char *bytes, size_t size, void *stream) {
  fwrite(bytes, 1, size, stream);
}

double toolNow(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
