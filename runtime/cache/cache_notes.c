// Notes: short texts beside the entries. A file is a line with the text's checksum, then the text.

#include "lib/support/file.h"
#include "runtime/cache/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { LONGEST_NOTE = 1 << 20, HEADER_BYTES = sizeof "norm note 1 00000000\n" - 1 };

typedef struct NotePath {
  char text[PATH_MAX];
} NotePath;

static NotePath pathOf(const NormCache *cache, const void *key, size_t keyBytes, Digest name) {
  NotePath path;
  (void)snprintf(path.text, sizeof path.text, "%s/%s/%s" CACHE_NOTES, cache->root,
                 digestSha256(key, keyBytes).digits, name.digits);
  return path;
}

static void encode(const char *note, Text *bytes) {
  textAppend(bytes, "norm note 1 %08" PRIx32 "\n%s", digestCrc32(note, strlen(note)), note);
}

char *cacheReadNote(NormCache *cache, const void *key, size_t keyBytes, Digest name) {
  NotePath path = pathOf(cache, key, keyBytes, name);
  Text found = {0};
  Text expected = {0};
  normStatusDestroy(fileRead(path.text, LONGEST_NOTE, &found));
  char *note = NULL;
  if (found.length >= HEADER_BYTES) {
    encode(textString(&found) + HEADER_BYTES, &expected);
    if (expected.length == found.length && !memcmp(expected.data, found.data, found.length))
      note = strdup(found.data + HEADER_BYTES);
  }
  if (note)
    utimensat(AT_FDCWD, path.text, NULL, 0);
  textDestroy(&found);
  textDestroy(&expected);
  return note;
}

void cacheWriteNote(NormCache *cache, const void *key, size_t keyBytes, Digest name,
                    const char *note) {
  Text bytes = {0};
  encode(note, &bytes);
  NotePath path = pathOf(cache, key, keyBytes, name);
  NormStatus status =
      bytes.failed ? statusOutOfMemory() : fileReplace(path.text, bytes.data, bytes.length);
  if (normStatusIsOk(status))
    status = cacheAccount(cache, (int64_t)bytes.length);
  normStatusDestroy(status);
  textDestroy(&bytes);
}
