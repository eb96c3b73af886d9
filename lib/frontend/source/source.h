// lib/frontend/source takes a program as it was given, before MLIR sees it. In comes text or
// bytecode, which may be damaged or far too large. Out goes a verified module in a context of its
// own (unit.h) and the function to compile (function.h), or an error that names the place.
#ifndef NORM_FRONTEND_SOURCE_SOURCE_H
#define NORM_FRONTEND_SOURCE_SOURCE_H

#include "lib/frontend/source/template.h"
#include "lib/support/status.h"

/// Text that is safe to give to MLIR's parser, or bytecode, for which see bytecode.h.
typedef struct Source {
  char *name;
  char *bytes; // Aligned as bytecode needs, and followed by a 0 byte.
  size_t size;
  Template *template; // If it declares parameters; the bytes are then those of `choice`.
  int choice;
} Source;

/// Copies the bytes, less a byte-order mark, and checks them against the limits. `name` may be
/// NULL. The caller destroys `out_source`, whether or not this fails.
NORM_MUST_USE NormStatus sourceCreate(const void *bytes, size_t size, const char *name,
                                      Source *out_source);
void sourceDestroy(Source *source);

bool sourceIsBytecode(const Source *source);

/// Replaces the bytes of a source that has a template.
NORM_MUST_USE NormStatus sourceExpand(Source *source, int choice);

#endif
