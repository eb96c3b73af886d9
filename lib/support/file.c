#include "lib/support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

NormStatus fileError(const char *action, const char *path) {
  char buffer[128];
  return normStatusCreate(NORM_IO_ERROR, "cannot %s %s: %s", action, path,
                          strerror_r(errno, buffer, sizeof buffer));
}

static NormStatus readAll(int file, const char *path, size_t limit, Text *out_bytes) {
  char buffer[16384];
  while (limit && !out_bytes->failed) {
    ssize_t got = read(file, buffer, limit < sizeof buffer ? limit : sizeof buffer);
    if (got == 0)
      break;
    if (got < 0 && errno != EINTR)
      return fileError("read", path);
    if (got > 0) {
      textAppendBytes(out_bytes, buffer, (size_t)got);
      limit -= (size_t)got;
    }
  }
  return out_bytes->failed ? statusOutOfMemory() : normStatusOk();
}

NormStatus fileRead(const char *path, size_t limit, Text *out_bytes) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return fileError("open", path);
  NormStatus status = readAll(file, path, limit, out_bytes);
  close(file);
  return status;
}

// A failure shows when the file is created.
static void makeParents(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

static bool writeAll(int file, const char *bytes, size_t size) {
  while (size) {
    ssize_t written = write(file, bytes, size);
    if (written < 0 && errno != EINTR)
      return false;
    if (written > 0) {
      bytes += written;
      size -= (size_t)written;
    }
  }
  return true;
}

static NormStatus replace(const char *path, const void *bytes, size_t size, bool syncs) {
  char temporary[PATH_MAX];
  if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= PATH_MAX) {
    errno = ENAMETOOLONG;
    return fileError("write", path);
  }
  makeParents(temporary);
  int file = mkostemp(temporary, O_CLOEXEC);
  if (file < 0)
    return fileError("write", path);
  bool written = writeAll(file, bytes, size) && (!syncs || fsync(file) == 0);
  if (close(file) == 0 && written && rename(temporary, path) == 0)
    return normStatusOk();
  NormStatus status = fileError("write", path);
  unlink(temporary);
  return status;
}

NormStatus fileReplace(const char *path, const void *bytes, size_t size) {
  return replace(path, bytes, size, false);
}

// Not every folder can be opened or synced, and the file is whole in any case.
static void syncFolderOf(const char *path) {
  char copy[PATH_MAX];
  (void)snprintf(copy, sizeof copy, "%s", path);
  int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0)
    return;
  fsync(folder);
  close(folder);
}

NormStatus fileReplaceDurably(const char *path, const void *bytes, size_t size) {
  RETURN_IF_FAILED(replace(path, bytes, size, true));
  syncFolderOf(path);
  return normStatusOk();
}
