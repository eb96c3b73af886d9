// What the backward gets from the forward, and what it computes again.
//
// It may read the arguments, the results, and values that are far smaller than what they were
// reduced from. It takes the small ones nearest to their uses, and a result wherever that means no
// more bytes to read. No other tensor is ever written for it, but for a copy of an argument that
// the program overwrites.
#ifndef NORM_FRONTEND_AUTODIFF_SAVING_H
#define NORM_FRONTEND_AUTODIFF_SAVING_H

#include "lib/frontend/autodiff/reverse.h"

typedef ARRAY(MlirValue) ValueArray;

typedef struct Saving {
  Reverse *r;
  ValueArray gradients; ///< What the backward returns.
  Map overwritten;      ///< The arguments that a result overwrites.
  bool savesNothing;
  /// savingChoose sets these: what is saved, in the program's order, and all that the backward
  /// reads or computes.
  ValueArray saved;
  Map needed;
} Saving;

/// Fills `r->small`.
void savingFindSmall(Reverse *r);
void savingChoose(Saving *s);

#endif
