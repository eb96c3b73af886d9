#include "lib/frontend/source/foreign.h"

#include "dialect/driver.h"
#include "lib/frontend/source/unit.h"

#include <string.h>

// `errors` are the parser's, each of which starts with its place.
static NormStatus advise(const char *errors) {
  static const char marker[] = "' not found for custom op '";
  const char *op = strstr(errors, marker);
  const char *afterPlace = strstr(errors, ": error: Dialect `");
  if (!op || !afterPlace)
    return normStatusOk();
  op += strlen(marker);
  int length = (int)strcspn(op, "'");
  bool isFunction = length > 5 && !strncmp(op + length - 5, ".func", 5);
  return normStatusCreate(
      NORM_INVALID_PROGRAM, "%.*s: error: norm does not have the dialect of '%.*s'; %s",
      (int)(afterPlace - errors), errors, length, op,
      isFunction ? "give the program as a func.func that ends in func.return"
                 : "lower it to linalg first. To outline around it, give norm-opt the generic form "
                   "(--mlir-print-op-generic) with --allow-unregistered-dialect, or load norm's "
                   "plugin into a tool that has the dialect");
}

NormStatus foreignCheck(const Source *source) {
  if (sourceIsBytecode(source))
    return normStatusOk();
  Unit unit;
  unitCreateEmpty(&unit);
  // Such a dialect's types and attributes come before its ops, and would stop the parser first.
  mlirContextSetAllowUnregisteredDialects(unit.context, true);
  unit.module = shimParseModule(unit.context, mlirStringRefCreate(source->bytes, source->size),
                                irString(source->name));
  NormStatus status = advise(textString(&unit.diagnostics.errors));
  unitDestroy(&unit);
  return status;
}
