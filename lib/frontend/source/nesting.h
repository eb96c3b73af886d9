// MLIR's parser and printer recurse, and have no limits of their own. This bounds what text can ask
// of them: how deep brackets go, also through aliases, how long affine expressions are, and how
// high results are numbered.
#ifndef NORM_FRONTEND_SOURCE_NESTING_H
#define NORM_FRONTEND_SOURCE_NESTING_H

#include "lib/support/status.h"

/// On failure, `*out_place` is where in `text` a limit was passed.
NORM_MUST_USE NormStatus nestingCheck(const char *text, const char **out_place);

#endif
