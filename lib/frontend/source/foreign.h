// Ops of dialects that norm does not have, whose own syntax it cannot read.
#ifndef NORM_FRONTEND_SOURCE_FOREIGN_H
#define NORM_FRONTEND_SOURCE_FOREIGN_H

#include "lib/frontend/source/source.h"

/// For a source that did not parse: a failure that says what to do if such an op is in its way.
/// One in the generic form is in its way only if `refusesGenericForm`.
NORM_MUST_USE NormStatus foreignCheck(const Source *source, bool refusesGenericForm);

#endif
