// A growing string. `Text text = {0};` is empty. A failed allocation is sticky and shows at the
// end, so appends need no checks.
#ifndef NORM_SUPPORT_TEXT_H
#define NORM_SUPPORT_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct Text {
  char *data;
  size_t length;
  size_t capacity;
  bool failed;
} Text;

void textAppendBytes(Text *text, const void *bytes, size_t length);
__attribute__((format(printf, 2, 3))) void textAppend(Text *text, const char *format, ...);
__attribute__((format(printf, 2, 0))) void textAppendList(Text *text, const char *format,
                                                          va_list arguments);

/// The NUL-terminated contents, valid until the next change.
const char *textString(const Text *text);

/// Hands the contents to the caller to `free`, and empties `text`. NULL if memory ran out.
char *textTake(Text *text);

void textDestroy(Text *text);

#endif
