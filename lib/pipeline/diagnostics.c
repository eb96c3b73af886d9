#include "lib/pipeline/diagnostics.h"

#include <stdlib.h>
#include <string.h>

// Enough to see what is wrong; a damaged file can give thousands.
enum { MAX_ERROR_BYTES = 1 << 14 };

static bool appendLocation(Text *text, MlirLocation location);

static bool appendFusedLocation(Text *text, MlirLocation location) {
  unsigned count = mlirLocationFusedGetNumLocations(location);
  MlirLocation *parts = calloc(count + 1, sizeof *parts);
  if (!parts)
    return false;
  mlirLocationFusedGetLocations(location, parts);
  bool found = false;
  for (unsigned i = 0; i < count && !found; i++)
    found = appendLocation(text, parts[i]);
  free(parts);
  return found;
}

// Appends the first place in a file that `location` has, if it has one.
static bool appendLocation(Text *text, MlirLocation location) {
  if (mlirLocationIsAName(location))
    return appendLocation(text, mlirLocationNameGetChildLoc(location));
  if (mlirLocationIsACallSite(location))
    return appendLocation(text, mlirLocationCallSiteGetCallee(location));
  if (mlirLocationIsAFused(location))
    return appendFusedLocation(text, location);
  if (!mlirLocationIsAFileLineColRange(location))
    return false;
  irAppendToText(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location)), text);
  int line = mlirLocationFileLineColRangeGetStartLine(location);
  if (line > 0)
    textAppend(text, ":%d:%d", line, mlirLocationFileLineColRangeGetStartColumn(location));
  return true;
}

static void appendPlace(Text *text, MlirLocation location) {
  if (!appendLocation(text, location))
    textAppend(text, "<unknown>");
}

static void appendDiagnostic(Text *text, MlirDiagnostic diagnostic, const char *severity) {
  if (text->length > 0)
    textAppend(text, "\n");
  appendPlace(text, mlirDiagnosticGetLocation(diagnostic));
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
  appendPlace(&place, location);
  status = normStatusPrefix(status, "%s: error", textString(&place));
  textDestroy(&place);
  return status;
}
