// Moves a run of ops into a function of its own.
#ifndef NORM_FRONTEND_OUTLINE_EXTRACT_H
#define NORM_FRONTEND_OUTLINE_EXTRACT_H

#include "lib/ir/builder.h"
#include "lib/support/map.h"

/// Whether `op` is a scalar, a size or a uniform tensor, which each function that needs it computes
/// for itself.
bool opIsRecomputed(MlirOperation op);

typedef ARRAY(MlirValue) ValueArray;

/// The operands of `op`, and the values from outside that its regions use. They may repeat.
ValueArray opUsedValues(Arena *arena, MlirOperation op);

/// Lives in the arena that it was made in, and until the IR changes.
typedef struct Extraction {
  OpArray members;
  Map isMember;
  OpArray body; ///< The members and the ops recomputed for them, definitions first.
  ValueArray inputs, outputs;
} Extraction;

/// `members` lie in one block, in order, and only recomputed ops use them before the last.
Extraction extractionCreate(Arena *arena, OpArray members);

/// Builds a private function from copies of the ops, at the builder's insertion point.
MlirOperation extractionBuildFunction(Arena *arena, Builder *b, const Extraction *extraction,
                                      const char *name);

/// Replaces the members by a call, and returns that.
MlirOperation extractionReplaceByCall(Builder *b, const Extraction *extraction, const char *name);

#endif
