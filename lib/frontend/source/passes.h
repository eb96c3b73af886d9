// The passes of this folder, for the table in lib/driver/passes.c.
#ifndef NORM_FRONTEND_SOURCE_PASSES_H
#define NORM_FRONTEND_SOURCE_PASSES_H

#include "lib/ir/pass.h" // IWYU pragma: export

extern const PassInfo inlineHelpersPass, markHostPass;

#endif
