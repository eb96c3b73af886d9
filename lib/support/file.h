#ifndef NORM_SUPPORT_FILE_H
#define NORM_SUPPORT_FILE_H

#include "lib/support/status.h"
#include "lib/support/text.h"

/// "cannot <action> <path>: <errno's text>".
NORM_MUST_USE NormStatus fileError(const char *action, const char *path);

/// Appends the file's first `limit` bytes, or all if it has fewer.
NORM_MUST_USE NormStatus fileRead(const char *path, size_t limit, Text *out_bytes);

/// Writes to "<path>.XXXXXX" and renames that, so a reader sees the old file or the whole new one.
/// Makes any directories that are missing.
NORM_MUST_USE NormStatus fileReplace(const char *path, const void *bytes, size_t size);

/// The same, and waits for the disk, so that a power cut does not lose the file. That takes some
/// milliseconds, and is for what cannot simply be made again.
NORM_MUST_USE NormStatus fileReplaceDurably(const char *path, const void *bytes, size_t size);

#endif
