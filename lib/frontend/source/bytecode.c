#include "lib/frontend/source/bytecode.h"

#include "lib/frontend/source/isolate.h"
#include "lib/frontend/source/nesting.h"
#include "lib/frontend/source/unit.h"

// What reading may take, and how much more for each MiB of bytecode.
enum { SECONDS = 3, SECONDS_PER_MIB = 8, MEMORY_MIB = 512, MEMORY_PER_MIB = 256 };

// The generic form shows every attribute as it is. Weights are left out, since they can be most of
// a file.
static void print(MlirOperation module, Text *out_text) {
  enum { MOST_ELEMENTS = 1 << 16 };
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsEnableDebugInfo(flags, true, false);
  mlirOpPrintingFlagsPrintGenericOpForm(flags);
  mlirOpPrintingFlagsElideLargeElementsAttrs(flags, MOST_ELEMENTS);
  mlirOpPrintingFlagsElideLargeResourceString(flags, 0);
  mlirOperationPrintWithFlags(module, flags, irAppendToText, out_text);
  mlirOpPrintingFlagsDestroy(flags);
}

// Whether unknown dialects are allowed is for the real reading to say. `out_text` may be NULL.
static NormStatus parse(const Source *source, Text *out_text) {
  Unit unit;
  unitCreateEmpty(&unit);
  mlirContextSetAllowUnregisteredDialects(unit.context, true);
  NormStatus status = unitParse(&unit, source);
  if (normStatusIsOk(status) && out_text)
    print(unit.module, out_text);
  unitDestroy(&unit);
  return status;
}

static NormStatus checkText(const Source *source, const Text *text) {
  if (text->failed)
    return statusOutOfMemory();
  const char *place = NULL;
  RETURN_IF_FAILED(normStatusPrefix(nestingCheck(text->data, &place), "%s: error", source->name));
  Source printed = {.name = "<text>", .bytes = text->data, .size = text->length};
  return normStatusPrefix(parse(&printed, NULL),
                          "%s: error: the bytecode is damaged, for its text does not parse",
                          source->name);
}

static NormStatus check(const Source *source) {
  Text text = {0};
  NormStatus status = parse(source, &text);
  if (normStatusIsOk(status))
    status = checkText(source, &text);
  textDestroy(&text);
  return status;
}

NormStatus bytecodeCheck(const Source *source) {
  if (!sourceIsBytecode(source))
    return normStatusOk();
  size_t mebibytes = source->size >> 20;
  IsolatedLimits limits = {.seconds = SECONDS + SECONDS_PER_MIB * mebibytes,
                           .bytes = (MEMORY_MIB + MEMORY_PER_MIB * mebibytes) << 20};
  bool hasCrashed = false;
  RETURN_IF_FAILED(isolateRun(check, source, limits, &hasCrashed));
  if (!hasCrashed)
    return normStatusOk();
  return normStatusCreate(NORM_INVALID_PROGRAM,
                          "%s: error: the bytecode is damaged, or far past a limit: MLIR's reader "
                          "crashed on it, or ran out of time or memory",
                          source->name);
}

void bytecodeServe(void) {
  isolateServe(check);
}
