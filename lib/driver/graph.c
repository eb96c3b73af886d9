#include "lib/driver/graph.h"

#include "lib/driver/program.h"
#include "lib/frontend/source/diagnostics.h"
#include "lib/gpu/schedule/print.h"

static bool runSchedule(Pass *pass) {
  Printer *printer = pass->context;
  const Scheduled *scheduled = scheduledCreate(pass, printer->program->function, true);
  if (scheduled)
    printScheduled(printer, scheduled);
  return scheduled;
}

// It is a pass of its own so that it returns here even when memory runs out.
static bool tryToSchedule(Pass *pass, Printer printer) {
  static const PassInfo info = {.name = "scheduling", .run = runSchedule};
  Diagnostics diagnostics = {0};
  MlirDiagnosticHandlerID handler = diagnosticsAttach(&diagnostics, pass->builder->context);
  bool succeeded = passRunWith(&info, pass->module, &printer);
  mlirContextDetachDiagnosticHandler(pass->builder->context, handler);
  if (!succeeded)
    textAppend(printer.text, "\nno schedule: %s\n", textString(&diagnostics.errors));
  diagnosticsDestroy(&diagnostics);
  return succeeded;
}

static bool printBareParts(Printer *printer) {
  PartArray parts = {0};
  if (!partsForm(printer->program, false, &parts))
    return false;
  for (size_t i = 0; i < parts.count; i++) {
    printPartHeader(printer, parts.items[i], i);
    textAppend(printer->text, "  work:\n");
    printPartBody(printer, parts.items[i]);
  }
  return true;
}

static bool printFunction(Pass *pass, MlirOperation function) {
  Printer printer = {.text = pass->context, .program = programTrace(pass, function)};
  if (!printer.program || !programAlignReductions(printer.program))
    return false;
  printGraph(&printer);
  return tryToSchedule(pass, printer) || printBareParts(&printer);
}

static bool run(Pass *pass) {
  OpArray functions = programFunctions(pass);
  if (!functions.count)
    return irError(mlirOperationGetLocation(pass->module),
                   "there is no row program, and so no graph");
  for (size_t i = 0; i < functions.count; i++) {
    textAppend(pass->context, "%s", i ? "\n" : "");
    if (!printFunction(pass, functions.items[i]))
      return false;
  }
  return true;
}

NormStatusCode graphWrite(MlirOperation module, NormWriteCallback write, void *userData) {
  static const PassInfo info = {.name = "printing the graph", .run = run};
  Text text = {0};
  if (!passRunWith(&info, module, &text)) {
    textDestroy(&text);
    return NORM_INVALID_PROGRAM;
  }
  NormStatus status = textDeliver(&text, write, userData);
  NormStatusCode code = normStatusGetCode(status);
  irReport(mlirOperationGetLocation(module), status);
  return code;
}
