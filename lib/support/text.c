#include "lib/support/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Makes room for `extra` more bytes and a NUL.
static bool textReserve(Text *text, size_t extra) {
  size_t needed = text->length + extra + 1;
  if (text->failed || needed <= text->capacity)
    return !text->failed;
  size_t capacity = needed > 2 * text->capacity ? needed + 64 : 2 * text->capacity;
  char *data = realloc(text->data, capacity);
  if (!data) {
    text->failed = true;
    return false;
  }
  text->data = data;
  text->capacity = capacity;
  return true;
}

void textAppendBytes(Text *text, const void *bytes, size_t length) {
  if (!textReserve(text, length))
    return;
  if (length)
    memcpy(text->data + text->length, bytes, length);
  text->length += length;
  text->data[text->length] = '\0';
}

void textAppendList(Text *text, const char *format, va_list arguments) {
  va_list again;
  va_copy(again, arguments);
  int length = vsnprintf(NULL, 0, format, again);
  va_end(again);
  if (length < 0 || !textReserve(text, (size_t)length))
    return;
  (void)vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
  text->length += (size_t)length;
}

void textAppend(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  textAppendList(text, format, arguments);
  va_end(arguments);
}

const char *textString(const Text *text) {
  return text->data ? text->data : "";
}

char *textTake(Text *text) {
  textAppendBytes(text, "", 0);
  char *data = NULL;
  if (!text->failed) {
    data = text->data;
    text->data = NULL;
  }
  textDestroy(text);
  return data;
}

void textDestroy(Text *text) {
  free(text->data);
  *text = (Text){0};
}
