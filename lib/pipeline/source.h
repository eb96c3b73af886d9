// From bytes to a verified module, in a context of its own.
#ifndef NORM_PIPELINE_SOURCE_H
#define NORM_PIPELINE_SOURCE_H

#include "lib/pipeline/diagnostics.h"
#include "lib/pipeline/template.h"

/// Text or bytecode that is safe to give to MLIR's parser.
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

/// Replaces the bytes of a source that has a template.
NORM_MUST_USE NormStatus sourceExpand(Source *source, int choice);

/// Adds norm's dialect, and every dialect that a source may use.
void sourceRegisterDialects(MlirDialectRegistry registry);

/// Nothing is shared between units, so each thread can work on one, and all that compiling
/// allocates goes away with it.
typedef struct Unit {
  MlirContext context;
  MlirOperation module;
  Diagnostics diagnostics;
} Unit;

/// Makes a context with no module. `out_unit` must not move until it is destroyed.
void unitCreateEmpty(Unit *out_unit);

/// The caller destroys `out_unit`, whether or not this fails, and before the source.
NORM_MUST_USE NormStatus unitCreate(const Source *source, Unit *out_unit);
void unitDestroy(Unit *unit);

#endif
