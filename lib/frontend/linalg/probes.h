// The numbers on which the step of a fold is tried. They are the same in every compile.
#ifndef NORM_FRONTEND_LINALG_PROBES_H
#define NORM_FRONTEND_LINALG_PROBES_H

#include "lib/frontend/linalg/formula.h"

typedef struct Probes {
  const Formula *formula; ///< Its constants are where its behaviour may change, so they are drawn.
  uint64_t state;
  int style;
  double largest; ///< The greatest finite magnitude in this trial.
} Probes;

/// Starts a trial. Trials take turns to draw ordinary numbers, a few small ones that often tie,
/// numbers of very different sizes, and numbers around the formula's constants.
void probesBeginTrial(Probes *probes);
/// A finite number of this type.
Number probesDraw(Probes *probes, MlirType type);
/// From 0 to `count` - 1.
size_t probesChoose(Probes *probes, size_t count);

/// Whether two results of this trial differ by no more than the rounding of doubles explains.
bool probesAgree(const Probes *probes, Number a, Number b);

#endif
