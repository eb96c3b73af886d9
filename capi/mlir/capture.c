#include "capi/mlir/capture.h"

#include "dialect/dialect.h"

void captureBegin(MlirContext context, Capture *out_capture) {
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__norm__(), context);
  *out_capture = (Capture){.context = context};
  out_capture->handler = diagnosticsAttach(&out_capture->diagnostics, context);
}

NormStatus captureEnd(Capture *capture, bool succeeded) {
  mlirContextDetachDiagnosticHandler(capture->context, capture->handler);
  NormStatus status =
      diagnosticsToStatus(&capture->diagnostics, succeeded ? NORM_OK : NORM_INVALID_ARGUMENT);
  diagnosticsDestroy(&capture->diagnostics);
  return status;
}
