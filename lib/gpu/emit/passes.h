// The passes of this folder, for the table in lib/driver/passes.c.
#ifndef NORM_GPU_EMIT_PASSES_H
#define NORM_GPU_EMIT_PASSES_H

#include "lib/ir/pass.h" // IWYU pragma: export

extern const PassInfo emitTilePass;

/// Gives what norm-schedule and then norm-emit-tile would, for callers that want no text between.
extern const PassInfo scheduleAndEmitPass;

#endif
