// Compiling ahead of time, and showing what the compiler makes.
#include "lib/driver/program.h"
#include "lib/gpu/tile/explain.h"

#include <string.h>

NormStatus normProgramCompile(const NormProgram *program, const NormCompileOptions *options,
                              const NormArgument *arguments, size_t count,
                              NormExecutable **out_executable) {
  *out_executable = NULL;
  NormCompileOptions own = {0};
  RETURN_IF_FAILED(OPTIONS_READ(NormCompileOptions, &own, options));
  return programCompile(program, &own, &(Subject){.arguments = arguments, .count = count},
                        out_executable);
}

NormStatus normProgramEmit(const NormProgram *program, const NormCompileOptions *options,
                           const NormArgument *arguments, size_t count, NormEmitKind kind,
                           NormWriteCallback write, void *userData) {
  if (kind < NORM_EMIT_TILE || kind > NORM_EMIT_GRAPH)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "%d is not a kind of output", kind);
  NormCompileOptions own = {0};
  RETURN_IF_FAILED(OPTIONS_READ(NormCompileOptions, &own, options));
  return programEmit(program, &own, &(Subject){.arguments = arguments, .count = count}, kind, write,
                     userData);
}

static NormStatus drawType(Unit *unit, const char *text, const Chip *chip, Text *out_drawing) {
  MlirType type = mlirTypeParseGet(unit->context, irString(text));
  if (!type.ptr)
    return diagnosticsToStatus(&unit->diagnostics, NORM_INVALID_ARGUMENT);
  return tileDrawLayout(type, chip->lanes, out_drawing);
}

NormStatus normLayoutDraw(const char *type, const char *target, NormWriteCallback write,
                          void *userData) {
  const Chip *chip = optionsDefaultChip(NORM_EMIT_NONE);
  if (target)
    RETURN_IF_FAILED(optionsFindChip(target, &chip));
  Unit unit;
  unitCreateEmpty(&unit);
  Text drawing = {0};
  Source source; // Only for its checks.
  NormStatus status = sourceCreate(type, strlen(type), "<type>", &source);
  sourceDestroy(&source);
  if (normStatusIsOk(status))
    status = drawType(&unit, type, chip, &drawing);
  unitDestroy(&unit);
  if (normStatusIsOk(status))
    return textDeliver(&drawing, write, userData);
  textDestroy(&drawing);
  return status;
}
