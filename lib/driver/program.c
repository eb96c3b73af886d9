#include "lib/driver/program.h"

#include "lib/driver/entry.h"
#include "lib/driver/options.h"
#include "lib/driver/passes.h"
#include "lib/frontend/source/bytecode.h"
#include "lib/frontend/source/function.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_CHOICES_PARSED = 64 };

NormStatus textDeliver(Text *text, NormWriteCallback write, void *userData) {
  bool failed = text->failed;
  if (!failed)
    write(textString(text), text->length, userData);
  textDestroy(text);
  return failed ? statusOutOfMemory() : normStatusOk();
}

static NormStatus parseFunction(const Source *source, const char *name, Unit *unit,
                                MlirOperation *out_function) {
  RETURN_IF_FAILED(unitParse(unit, source));
  RETURN_IF_FAILED(functionFind(unit->module, name, out_function));
  if (!functionInlineCalls(*out_function))
    return diagnosticsToStatus(&unit->diagnostics, NORM_INVALID_PROGRAM);
  return normStatusOk();
}

static NormStatus openParsed(const NormProgram *program, const char *name, Unit *unit,
                             MlirOperation *out_function) {
  if (unitRestore(unit, UNIT_PARSED))
    return functionFind(unit->module, name, out_function);
  RETURN_IF_FAILED(parseFunction(&program->source, name, unit, out_function));
  unitKeep(unit, UNIT_PARSED);
  return normStatusOk();
}

// No option bears on this stage, so it serves every compile. It may replace the function's op.
static NormStatus analyse(Unit *unit, MlirOperation *function) {
  const char *name = opString(*function, "sym_name");
  RETURN_IF_FAILED(
      diagnosticsToStatus(&unit->diagnostics, passesRun(unit->module, STAGE_SIGNATURE)));
  unitKeep(unit, UNIT_ANALYSED);
  return functionFind(unit->module, name, function);
}

static NormStatus borrow(const NormProgram *program, Unit *out_unit) {
  *out_unit = (Unit){0};
  if (!program->source.bytes)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "'%s' is compiled already, and has no source",
                            normProgramGetName(program));
  unitBorrow((UnitHome *)&program->home, out_unit);
  return normStatusOk();
}

NormStatus programOpen(const NormProgram *program, Unit *out_unit, MlirOperation *out_function) {
  RETURN_IF_FAILED(borrow(program, out_unit));
  return openParsed(program, normProgramGetName(program), out_unit, out_function);
}

static NormStatus openIsolated(const NormProgram *program, Unit *out_unit,
                               MlirOperation *out_function) {
  RETURN_IF_FAILED(borrow(program, out_unit));
  const char *name = normProgramGetName(program);
  if (unitRestore(out_unit, UNIT_ANALYSED))
    return functionFind(out_unit->module, name, out_function);
  RETURN_IF_FAILED(openParsed(program, name, out_unit, out_function));
  functionIsolate(*out_function);
  return program->isRowProgram ? analyse(out_unit, out_function) : normStatusOk();
}

// Parsed text needs its bytes no longer.
static NormStatus openChoice(const NormProgram *program, const char *pins, Unit *out_unit,
                             MlirOperation *out_function) {
  Source source = {.name = program->source.name, .template = program->source.template};
  int choice = 0;
  *out_unit = (Unit){0};
  RETURN_IF_FAILED(templateChoose(source.template, pins, &choice));
  RETURN_IF_FAILED(sourceExpand(&source, choice));
  unitCreateEmpty(out_unit);
  NormStatus status = parseFunction(&source, normProgramGetName(program), out_unit, out_function);
  free(source.bytes);
  RETURN_IF_FAILED(status);
  functionIsolate(*out_function);
  Text text = {0};
  templatePrintChoice(source.template, choice, &text);
  opSetAttribute(*out_function, "schedule",
                 mlirStringAttrGet(out_unit->context, irString(textString(&text))));
  textDestroy(&text);
  return normStatusOk();
}

bool programHasParameters(const NormProgram *program) {
  return program->source.template && !program->isRowProgram;
}

NormStatus programPrepare(const NormProgram *program, const NormCompileOptions *options,
                          NormEmitKind kind, const Subject *subject, Unit *out_unit) {
  MlirOperation function = noOp;
  NormCompileOptions rest = *options;
  if (programHasParameters(program)) {
    RETURN_IF_FAILED(openChoice(program, options->schedule, out_unit, &function));
    rest.schedule = NULL;
  } else {
    RETURN_IF_FAILED(openIsolated(program, out_unit, &function));
  }
  RETURN_IF_FAILED(optionsRecord(out_unit->module, &rest, optionsDefaultChip(kind)));
  Subject whole = *subject;
  whole.use.onlyWidths = options->onlyWidths;
  if (subject->arguments)
    return argumentsRecord(function, normProgramGetSignature(program), &whole);
  return subject->guardCount ? optionsRecordGuard(function, subject->guards, subject->guardCount)
                             : normStatusOk();
}

bool programIsPinned(const NormProgram *program, const NormCompileOptions *options) {
  return *program->pins || (options->schedule && *options->schedule) ||
         (options->tune && options->tune->candidateCount);
}

static NormStatus readInterface(NormProgram *program, const char *name, Unit *unit) {
  MlirOperation function = noOp;
  RETURN_IF_FAILED(openParsed(program, name, unit, &function));
  program->hasReference = functionGetReference(function).ptr != NULL;
  program->isRowProgram = opIs(function, "func.func");
  const char *pins = opString(function, "norm.schedule");
  functionIsolate(function);
  RETURN_IF_FAILED(optionsRecord(unit->module, &(NormCompileOptions){0}, NULL));
  if (program->isRowProgram)
    RETURN_IF_FAILED(analyse(unit, &function));
  RETURN_IF_FAILED(entryReadInterface(function, &program->interface));
  program->pins = strdup(pins ? pins : "");
  return program->pins ? normStatusOk() : statusOutOfMemory();
}

static NormStatus parse(NormProgram *program, const char *name) {
  Unit unit;
  unitBorrow(&program->home, &unit);
  NormStatus status = readInterface(program, name, &unit);
  unitDestroy(&unit);
  if (!normStatusIsOk(status))
    unitHomeClear(&program->home);
  return status;
}

// A kernel can be tuned even if its first choice of parameters does not verify.
static bool parseOtherChoice(NormProgram *program, const char *name) {
  Source *source = &program->source;
  TemplatePins open;
  normStatusDestroy(templateParsePins(source->template, NULL, &open));
  int choice = source->choice;
  for (int i = 0; i < MOST_CHOICES_PARSED && !program->interface; i++) {
    choice = templateNextChoice(source->template, &open, choice + 1);
    if (choice < 0)
      break;
    NormStatus status = sourceExpand(source, choice);
    normStatusDestroy(normStatusIsOk(status) ? parse(program, name) : status);
  }
  return program->pins != NULL;
}

static NormStatus initialize(NormProgram *program, const void *source, size_t size, bool isTrusted,
                             const NormProgramOptions *givenOptions) {
  NormProgramOptions options = {0};
  RETURN_IF_FAILED(OPTIONS_READ(NormProgramOptions, &options, givenOptions));
  RETURN_IF_FAILED(sourceCreate(source, size, options.sourceName, &program->source));
  program->identity = programIdentify(&program->source);
  if (options.cache && programReadNote(program, options.cache, options.function))
    return normStatusOk();
  if (!isTrusted)
    RETURN_IF_FAILED(bytecodeCheck(&program->source));
  NormStatus status = parse(program, options.function);
  if (!normStatusIsOk(status) &&
      !(program->source.template && parseOtherChoice(program, options.function)))
    return status;
  normStatusDestroy(status);
  if (options.cache)
    programWriteNote(program, options.cache, options.function);
  return normStatusOk();
}

NormStatus programCreateFromSource(const void *source, size_t size, bool isTrusted,
                                   const NormProgramOptions *options, NormProgram **out_program) {
  *out_program = NULL;
  NormProgram *program = calloc(1, sizeof *program);
  if (!program)
    return statusOutOfMemory();
  atomic_init(&program->references, 1);
  NormStatus status = initialize(program, source, size, isTrusted, options);
  if (normStatusIsOk(status))
    *out_program = program;
  else
    normProgramRelease(program);
  return status;
}

NormStatus normProgramCreateFromExecutable(NormExecutable *executable, NormProgram **out_program) {
  *out_program = calloc(1, sizeof **out_program);
  if (!*out_program)
    return statusOutOfMemory();
  atomic_init(&(*out_program)->references, 1);
  (*out_program)->interface = normExecutableRetain(executable);
  return normStatusOk();
}

NormProgram *normProgramRetain(NormProgram *program) {
  atomic_fetch_add(&program->references, 1);
  return program;
}

void normProgramRelease(NormProgram *program) {
  if (!program || atomic_fetch_sub(&program->references, 1) != 1)
    return;
  normExecutableRelease(program->interface);
  unitHomeClear(&program->home);
  sourceDestroy(&program->source);
  free(program->pins);
  free(program);
}

const char *normProgramGetName(const NormProgram *program) {
  return normExecutableGetName(program->interface);
}

const NormSignature *normProgramGetSignature(const NormProgram *program) {
  return normExecutableGetSignature(program->interface);
}
