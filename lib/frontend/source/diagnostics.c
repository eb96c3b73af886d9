#include "lib/frontend/source/diagnostics.h"

#include <stdlib.h>
#include <string.h>

// Enough to see what is wrong; a damaged file can give thousands.
enum { MAX_ERROR_BYTES = 1 << 14 };

static void appendDiagnostic(Text *text, MlirDiagnostic diagnostic, const char *severity) {
  if (text->length > 0)
    textAppend(text, "\n");
  irAppendPlace(text, mlirDiagnosticGetLocation(diagnostic));
  textAppend(text, ": %s", severity);
  mlirDiagnosticPrint(diagnostic, irAppendToText, text);
  for (intptr_t i = 0; i < mlirDiagnosticGetNumNotes(diagnostic); i++)
    appendDiagnostic(text, mlirDiagnosticGetNote(diagnostic, i), "note: ");
}

static MlirLogicalResult collect(MlirDiagnostic diagnostic, void *data) {
  Diagnostics *diagnostics = data;
  if (!pthread_equal(diagnostics->thread, pthread_self()))
    return mlirLogicalResultFailure();
  MlirDiagnosticSeverity severity = mlirDiagnosticGetSeverity(diagnostic);
  if (severity == MlirDiagnosticRemark)
    appendDiagnostic(&diagnostics->remarks, diagnostic, "");
  else if (diagnostics->onlyRemarks)
    return mlirLogicalResultFailure();
  else if (severity == MlirDiagnosticError && diagnostics->errors.length < MAX_ERROR_BYTES)
    appendDiagnostic(&diagnostics->errors, diagnostic, "error: ");
  return mlirLogicalResultSuccess();
}

MlirDiagnosticHandlerID diagnosticsAttach(Diagnostics *diagnostics, MlirContext context) {
  diagnostics->thread = pthread_self();
  return mlirContextAttachDiagnosticHandler(context, collect, diagnostics, NULL);
}

void diagnosticsDestroy(Diagnostics *diagnostics) {
  textDestroy(&diagnostics->errors);
  textDestroy(&diagnostics->remarks);
}

NormStatus diagnosticsToStatus(const Diagnostics *diagnostics, NormStatusCode code) {
  if (code == NORM_OK)
    return normStatusOk();
  if (diagnostics->errors.failed)
    return statusOutOfMemory();
  if (diagnostics->errors.length == 0)
    return normStatusCreate(NORM_INTERNAL, "the compiler failed and gave no reason");
  return normStatusCreate(code, "%s", textString(&diagnostics->errors));
}

NormStatus diagnosticsLocate(NormStatus status, MlirLocation location) {
  if (normStatusIsOk(status))
    return status;
  Text place = {0};
  irAppendPlace(&place, location);
  status = normStatusPrefix(status, "%s: error", textString(&place));
  textDestroy(&place);
  return status;
}
