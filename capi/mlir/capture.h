// Catches the errors that this thread causes in a host's context, for as long as a call lasts.
#ifndef NORM_CAPI_MLIR_CAPTURE_H
#define NORM_CAPI_MLIR_CAPTURE_H

#include "lib/frontend/source/diagnostics.h"

typedef struct Capture {
  MlirContext context;
  MlirDiagnosticHandlerID handler;
  Diagnostics diagnostics;
} Capture;

/// Also loads norm's dialect. `out_capture` must not move until it ends.
void captureBegin(MlirContext context, Capture *out_capture);

/// Unless the call `succeeded`, gives a failure with the errors that were caught.
NORM_MUST_USE NormStatus captureEnd(Capture *capture, bool succeeded);

#endif
