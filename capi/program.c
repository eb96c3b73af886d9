// Making programs, and asking what this build is.
#include "lib/driver/program.h"

#include "lib/frontend/source/bytecode.h"
#include "lib/frontend/source/function.h"

#include <string.h>

const char *normGetVersion(void) {
  return NORM_VERSION;
}

const char *normGetTarget(size_t index) {
  const Chip *chip = chipAt(index);
  return chip ? chip->name : NULL;
}

NormStatus normProgramCreate(const void *source, size_t size, const NormProgramOptions *options,
                             NormProgram **out_program) {
  return programCreateFromSource(source, size, false, options, out_program);
}

static NormStatus listFunctions(const Source *source, Unit *unit, NormWriteCallback visit,
                                void *userData) {
  RETURN_IF_FAILED(bytecodeCheck(source));
  RETURN_IF_FAILED(unitCreate(source, unit));
  if (!functionsKeepCompiled(unit->module))
    return diagnosticsToStatus(&unit->diagnostics, NORM_INVALID_PROGRAM);
  FOR_EACH_OP (op, opBlock(unit->module, 0))
    if (functionIsPublic(op))
      visit(opString(op, "sym_name"), strlen(opString(op, "sym_name")), userData);
  return normStatusOk();
}

NormStatus normSourceListFunctions(const void *source, size_t size,
                                   const NormProgramOptions *options, NormWriteCallback visit,
                                   void *userData) {
  NormProgramOptions own = {0};
  RETURN_IF_FAILED(OPTIONS_READ(NormProgramOptions, &own, options));
  Source copy;
  Unit unit = {0};
  NormStatus status = sourceCreate(source, size, own.sourceName, &copy);
  if (normStatusIsOk(status))
    status = listFunctions(&copy, &unit, visit, userData);
  unitDestroy(&unit);
  sourceDestroy(&copy);
  return status;
}
