#include "lib/frontend/source/source.h"

#include "lib/frontend/source/nesting.h"
#include "norm/Compiler.h"

#include <stdlib.h>
#include <string.h>

enum { BYTECODE_ALIGNMENT = 4096 };

static bool startsWith(const char *bytes, size_t size, const char *prefix) {
  return size >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

bool sourceIsBytecode(const Source *source) {
  return startsWith(source->bytes, source->size, "ML\xefR");
}

static NormStatus failAt(const Source *source, const char *place, NormStatus cause) {
  size_t line = 1;
  const char *lineStart = source->bytes;
  for (const char *c = source->bytes; c < place; c++) {
    if (*c == '\n') {
      line++;
      lineStart = c + 1;
    }
  }
  return normStatusPrefix(cause, "%s:%zu:%td: error", source->name, line, place - lineStart + 1);
}

static NormStatus checkNesting(const Source *source) {
  const char *place = NULL;
  NormStatus status = nestingCheck(source->bytes, &place);
  return normStatusIsOk(status) ? status : failAt(source, place, status);
}

static NormStatus checkText(const Source *source) {
  const char *zero = memchr(source->bytes, 0, source->size);
  if (!zero)
    return checkNesting(source);
  bool isUtf16 = startsWith(source->bytes, source->size, "\xff\xfe") ||
                 startsWith(source->bytes, source->size, "\xfe\xff");
  return failAt(source, zero,
                normStatusCreate(NORM_INVALID_PROGRAM, "%s",
                                 isUtf16 ? "the file is in UTF-16; save it as UTF-8"
                                         : "a zero byte; this is neither MLIR text nor bytecode"));
}

NormStatus sourceExpand(Source *source, int choice) {
  Text text = {0};
  NormStatus status = templateExpand(source->template, choice, &text);
  if (normStatusIsOk(status)) {
    free(source->bytes);
    source->size = text.length;
    source->bytes = textTake(&text);
    source->choice = choice;
  }
  textDestroy(&text);
  return status;
}

static NormStatus readText(Source *source) {
  RETURN_IF_FAILED(checkText(source));
  RETURN_IF_FAILED(templateCreate(source->bytes, source->name, &source->template));
  if (!source->template)
    return normStatusOk();
  int choice = 0;
  RETURN_IF_FAILED(templateChoose(source->template, NULL, &choice));
  return sourceExpand(source, choice);
}

NormStatus sourceCreate(const void *bytes, size_t size, const char *name, Source *out_source) {
  static const char byteOrderMark[] = "\xef\xbb\xbf";
  *out_source = (Source){.name = strdup(name ? name : "<source>")};
  if (!out_source->name)
    return statusOutOfMemory();
  if (size > NORM_MAX_SOURCE_BYTES)
    return normStatusCreate(NORM_INVALID_PROGRAM, "%s has %zu bytes, and the limit is %zu",
                            out_source->name, size, NORM_MAX_SOURCE_BYTES);
  size_t skipped = startsWith(bytes, size, byteOrderMark) ? strlen(byteOrderMark) : 0;
  out_source->size = size - skipped;
  void *copy = NULL;
  if (posix_memalign(&copy, BYTECODE_ALIGNMENT, out_source->size + 1) != 0)
    return statusOutOfMemory();
  out_source->bytes = copy;
  if (size > 0)
    memcpy(copy, (const char *)bytes + skipped, out_source->size);
  out_source->bytes[out_source->size] = '\0';
  return sourceIsBytecode(out_source) ? normStatusOk() : readText(out_source);
}

void sourceDestroy(Source *source) {
  templateDestroy(source->template);
  free(source->name);
  free(source->bytes);
}
