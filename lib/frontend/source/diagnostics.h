// Collects a context's diagnostics as text, one a line: "file:line:column: error: cause".
#ifndef NORM_FRONTEND_SOURCE_DIAGNOSTICS_H
#define NORM_FRONTEND_SOURCE_DIAGNOSTICS_H

#include "lib/ir/ir.h"
#include "lib/support/status.h"

#include <mlir-c/Diagnostics.h>

#include <pthread.h>

typedef struct Diagnostics {
  bool onlyRemarks; // The rest go on to the context's other handlers.
  pthread_t thread;
  Text errors;
  Text remarks;
} Diagnostics;

/// Collects what the calling thread reports, until the handler is detached or the context ends.
MlirDiagnosticHandlerID diagnosticsAttach(Diagnostics *diagnostics, MlirContext context);
void diagnosticsDestroy(Diagnostics *diagnostics);

/// Success for NORM_OK, and else a failure with the errors so far as its message.
NORM_MUST_USE NormStatus diagnosticsToStatus(const Diagnostics *diagnostics, NormStatusCode code);

/// Consumes `status`, and returns it with its message made a diagnostic at `location`.
NORM_MUST_USE NormStatus diagnosticsLocate(NormStatus status, MlirLocation location);

#endif
