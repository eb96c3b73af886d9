// MLIR's reader trusts its input: one wrong byte can make it abort, hang, or build types that its
// parser would refuse. So bytecode is first read apart and printed, and that text must meet the
// limits of any text, and parse.
#ifndef NORM_FRONTEND_SOURCE_BYTECODE_H
#define NORM_FRONTEND_SOURCE_BYTECODE_H

#include "lib/frontend/source/source.h"

/// Succeeds at once for text.
NORM_MUST_USE NormStatus bytecodeCheck(const Source *source);

/// What the library does when it is run as a program; see isolate.h.
_Noreturn void bytecodeServe(void);

#endif
