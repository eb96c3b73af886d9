// A verified module, in a context of its own.
#ifndef NORM_FRONTEND_SOURCE_UNIT_H
#define NORM_FRONTEND_SOURCE_UNIT_H

#include "lib/frontend/source/diagnostics.h"
#include "lib/frontend/source/source.h"

/// Adds norm's dialect, and every dialect that a source may use.
void unitRegisterDialects(MlirDialectRegistry registry);

/// The points at which a unit can keep a copy of its module.
typedef enum UnitForm { UNIT_PARSED, UNIT_ANALYSED, UNIT_FORM_COUNT } UnitForm;

/// Where a unit waits between uses. Any thread may borrow from it.
typedef struct UnitHome {
  struct Unit *_Atomic idle;
} UnitHome;

/// Nothing is shared between units, so each thread can work on one, and all that compiling
/// allocates goes away with it.
typedef struct Unit {
  MlirContext context;
  MlirOperation module;
  Diagnostics diagnostics;
  MlirDiagnosticHandlerID handler;
  MlirOperation kept[UNIT_FORM_COUNT];
  UnitHome *home; // NULL unless it was borrowed.
  int loans;
} Unit;

/// Makes a context with no module. `out_unit` must not move until it is destroyed.
void unitCreateEmpty(Unit *out_unit);
NORM_MUST_USE NormStatus unitParse(Unit *unit, const Source *source);

/// Both. The caller destroys `out_unit`, whether or not this fails, and before the source.
NORM_MUST_USE NormStatus unitCreate(const Source *source, Unit *out_unit);

/// A borrowed unit goes home instead, with its context and what it keeps, if there is room there.
void unitDestroy(Unit *unit);

/// As unitCreateEmpty, but gives the unit that waits at `home`, if there is one.
void unitBorrow(UnitHome *home, Unit *out_unit);
/// Destroys the unit that waits there.
void unitHomeClear(UnitHome *home);

/// Keeps a copy of the module, for later borrowers.
void unitKeep(Unit *unit, UnitForm form);
/// Gives a unit with no module a copy of what it keeps. False if it keeps none in that form.
bool unitRestore(Unit *unit, UnitForm form);

#endif
