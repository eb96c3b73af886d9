// A verified module, in a context of its own.
#ifndef NORM_FRONTEND_SOURCE_UNIT_H
#define NORM_FRONTEND_SOURCE_UNIT_H

#include "lib/frontend/source/diagnostics.h"
#include "lib/frontend/source/source.h"

/// Adds norm's dialect, and every dialect that a source may use.
void unitRegisterDialects(MlirDialectRegistry registry);

/// Nothing is shared between units, so each thread can work on one, and all that compiling
/// allocates goes away with it.
typedef struct Unit {
  MlirContext context;
  MlirOperation module;
  Diagnostics diagnostics;
} Unit;

/// Makes a context with no module. `out_unit` must not move until it is destroyed.
void unitCreateEmpty(Unit *out_unit);
NORM_MUST_USE NormStatus unitParse(Unit *unit, const Source *source);

/// Both. The caller destroys `out_unit`, whether or not this fails, and before the source.
NORM_MUST_USE NormStatus unitCreate(const Source *source, Unit *out_unit);
void unitDestroy(Unit *unit);

#endif
