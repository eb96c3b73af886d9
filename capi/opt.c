// mlir-opt does the work, so all of its flags apply. A request wraps the passes that they name:
//
//   norm-prepare, <the passes on the command line>, <the compiler's passes>, norm-write-code
#include "norm/Opt.h"

#include "dialect/driver.h"
#include "lib/driver/entry.h"
#include "lib/driver/graph.h"
#include "lib/driver/options.h"
#include "lib/driver/passes.h"
#include "lib/driver/program.h"
#include "lib/frontend/source/bytecode.h"
#include "lib/frontend/source/foreign.h"
#include "lib/frontend/source/function.h"

#include <mlir-c/Transforms.h>

#include <stdio.h>
#include <string.h>

typedef struct Driver {
  NormOptRequest request;
  NormCompileOptions options;
  Diagnostics diagnostics;
} Driver;

static MlirDialectRegistry createRegistry(void) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  unitRegisterDialects(registry);
  return registry;
}

void normOptParseFlags(int argc, char **argv, char **out_input, char **out_output) {
  mlirRegisterTransformsPasses();
  passesRegister();
  MlirDialectRegistry registry = createRegistry();
  shimOptParseFlags(argc, argv, registry, out_input, out_output);
  mlirDialectRegistryDestroy(registry);
}

// Consumes `status`. A message that has its place already goes out as it is.
static bool report(NormStatus status) {
  if (normStatusIsOk(status))
    return true;
  const char *message = normStatusGetMessage(status);
  fprintf(stderr, "%s%s\n", strstr(message, ": error: ") ? "" : "norm-opt: error: ", message);
  normStatusDestroy(status);
  return false;
}

static NormStatus recordDescribed(const Driver *driver, MlirOperation function,
                                  MlirOperation analyzedModule) {
  MlirOperation analyzed = noOp;
  RETURN_IF_FAILED(functionFind(analyzedModule, opString(function, "sym_name"), &analyzed));
  NormExecutable *interface = NULL;
  RETURN_IF_FAILED(entryReadInterface(analyzed, &interface));
  const NormSignature *signature = normExecutableGetSignature(interface);
  NormArgument arguments[NORM_MAX_PARAMETERS] = {0};
  NormStatus status =
      driver->request.describeArguments(signature, arguments, driver->request.userData);
  if (normStatusIsOk(status))
    status = argumentsRecord(
        function, signature,
        &(Subject){.arguments = arguments, .count = normSignatureGetParameterCount(signature)});
  normExecutableRelease(interface);
  return status;
}

// The signature comes from a copy, so that the passes on the command line see the IR as written.
static bool recordArguments(const Driver *driver, MlirOperation module, MlirOperation function) {
  MlirOperation copy = mlirOperationClone(module);
  bool succeeded = passesRun(copy, STAGE_SIGNATURE) == NORM_OK &&
                   report(recordDescribed(driver, function, copy));
  mlirOperationDestroy(copy);
  return succeeded;
}

static bool compiles(const Driver *driver) {
  return driver->request.emit != NORM_EMIT_NONE;
}

static bool prepare(const Driver *driver, MlirOperation module) {
  const NormOptRequest *request = &driver->request;
  MlirOperation function = noOp;
  if (request->function || request->describeArguments) {
    if (!report(functionFind(module, request->function, &function)) ||
        !functionInlineCalls(function))
      return false;
    functionIsolate(function);
  } else if (compiles(driver) && !functionsKeepCompiled(module)) {
    return false;
  }
  const Chip *chip = compiles(driver) ? optionsDefaultChip(request->emit) : NULL;
  return report(optionsRecord(module, &driver->options, chip)) &&
         (!request->describeArguments || recordArguments(driver, module, function));
}

static bool writesCode(const Driver *driver) {
  return driver->request.emit > NORM_EMIT_LLVM;
}

static bool writeCode(const Driver *driver, MlirOperation module) {
  const NormOptRequest *request = &driver->request;
  if (request->emit == NORM_EMIT_GRAPH)
    return graphWrite(module, request->write, request->userData) == NORM_OK;
  const char *remarks = textString(&driver->diagnostics.remarks);
  return report(loweredEmit(module, request->emit, remarks, request->write, request->userData));
}

static bool writeExplanation(const Driver *driver, MlirOperation module) {
  MlirOperation copy = mlirOperationClone(module);
  bool succeeded =
      (passesStageOf(driver->request.emit) == STAGE_LLVM ||
       passesRun(copy, STAGE_LLVM) == NORM_OK) &&
      report(loweredEmit(copy, NORM_EMIT_EXPLANATION, textString(&driver->diagnostics.remarks),
                         driver->request.writeExplanation, driver->request.userData));
  mlirOperationDestroy(copy);
  return succeeded;
}

static void runPrepare(MlirOperation module, MlirExternalPass pass, void *driver) {
  if (!prepare(driver, module))
    mlirExternalPassSignalFailure(pass);
}

static void runWriteCode(MlirOperation module, MlirExternalPass pass, void *data) {
  const Driver *driver = data;
  if ((writesCode(driver) && !writeCode(driver, module)) ||
      (driver->request.writeExplanation && !writeExplanation(driver, module)))
    mlirExternalPassSignalFailure(pass);
}

static void ignore(void *driver) {
  (void)driver;
}

static void *share(void *driver) {
  return driver;
}

typedef struct Hook {
  const char *name;
  void (*run)(MlirOperation module, MlirExternalPass pass, void *driver);
} Hook;

static const Hook prepareHook = {"norm-prepare", runPrepare};
static const Hook writeCodeHook = {"norm-write-code", runWriteCode};

static void addHook(MlirOpPassManager manager, const Hook *hook, Driver *driver) {
  MlirExternalPassCallbacks callbacks = {
      .construct = ignore, .destruct = ignore, .clone = share, .run = hook->run};
  MlirStringRef name = irString(hook->name);
  mlirOpPassManagerAddOwnedPass(manager, mlirCreateExternalPass(mlirTypeIDCreate(hook), name, name,
                                                                name, irString("builtin.module"), 0,
                                                                NULL, callbacks, driver));
}

static void printError(MlirStringRef text, void *data) {
  (void)data;
  fwrite(text.data, 1, text.length, stderr);
}

// A pass manager cannot take a pass at its front, so its passes are put back through their text.
static bool prependPrepare(MlirOpPassManager manager, Driver *driver) {
  Text text = {0};
  mlirPrintPassPipeline(manager, irAppendToText, &text);
  const char *passes = strchr(textString(&text), '(');
  bool succeeded = passes && mlirLogicalResultIsSuccess(mlirParsePassPipeline(
                                 manager, irString("builtin.module()"), printError, NULL));
  addHook(manager, &prepareHook, driver);
  if (succeeded && strlen(passes) > 2)
    succeeded = mlirLogicalResultIsSuccess(mlirOpPassManagerAddPipeline(
        manager, mlirStringRefCreate(passes + 1, strlen(passes) - 2), printError, NULL));
  textDestroy(&text);
  return succeeded;
}

static bool extendPipeline(MlirPassManager passManager, MlirContext context, void *data) {
  Driver *driver = data;
  // The hooks run passes of their own, and dialects must not be loaded while passes run.
  mlirContextLoadAllAvailableDialects(context);
  if (driver->options.explain && compiles(driver)) {
    diagnosticsDestroy(&driver->diagnostics);
    driver->diagnostics = (Diagnostics){.onlyRemarks = true};
    diagnosticsAttach(&driver->diagnostics, context);
  }
  MlirOpPassManager manager = mlirPassManagerGetAsOpPassManager(passManager);
  if (!prependPrepare(manager, driver))
    return false;
  if (compiles(driver))
    passesAdd(manager, passesStageOf(driver->request.emit));
  if (compiles(driver) && (writesCode(driver) || driver->request.writeExplanation))
    addHook(manager, &writeCodeHook, driver);
  return true;
}

static void writeIr(MlirStringRef text, void *data) {
  const Driver *driver = data;
  if (!writesCode(driver))
    driver->request.write(text.data, text.length, driver->request.userData);
}

static NormStatus readRequest(const NormOptRequest *given, Driver *driver) {
  const NormOptRequest *request = &driver->request;
  RETURN_IF_FAILED(OPTIONS_READ(NormOptRequest, &driver->request, given));
  RETURN_IF_FAILED(OPTIONS_READ(NormCompileOptions, &driver->options, request->options));
  if (!request->write || request->emit > NORM_EMIT_GRAPH)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "the request needs `write`, and a valid `emit`");
  driver->options.explain |= request->writeExplanation || request->emit == NORM_EMIT_EXPLANATION;
  return normStatusOk();
}

// Where the source declares parameters, the schedule is a choice of them.
static NormStatus applyParameters(Driver *driver, Source *source) {
  if (source->template && driver->options.schedule) {
    int choice = 0;
    RETURN_IF_FAILED(templateChoose(source->template, driver->options.schedule, &choice));
    RETURN_IF_FAILED(sourceExpand(source, choice));
    driver->options.schedule = NULL;
  }
  return optionsCheck(&driver->options);
}

static bool runSource(Driver *driver, const Source *source) {
  const NormOptRequest *request = &driver->request;
  bool isPlain =
      !request->options && !request->function && !request->describeArguments && !compiles(driver);
  ShimOptHooks hooks = {isPlain ? NULL : extendPipeline, writeIr, driver};
  MlirDialectRegistry registry = createRegistry();
  bool succeeded = shimOptRun(mlirStringRefCreate(source->bytes, source->size),
                              irString(source->name), registry, hooks);
  mlirDialectRegistryDestroy(registry);
  if (!succeeded)
    report(foreignCheck(source, false));
  return succeeded;
}

bool normOptRun(const void *source, size_t size, const NormOptRequest *request) {
  Driver driver = {0};
  Source copy = {0};
  bool succeeded = report(readRequest(request, &driver)) &&
                   report(sourceCreate(source, size, driver.request.sourceName, &copy)) &&
                   report(bytecodeCheck(&copy)) && report(applyParameters(&driver, &copy)) &&
                   runSource(&driver, &copy);
  sourceDestroy(&copy);
  diagnosticsDestroy(&driver.diagnostics);
  return succeeded;
}

NormStatus normOptExpand(const void *source, size_t size, const char *name, NormWriteCallback write,
                         void *userData) {
  Source copy;
  NormStatus status = sourceCreate(source, size, name, &copy);
  if (normStatusIsOk(status))
    write(copy.bytes, copy.size, userData);
  sourceDestroy(&copy);
  return status;
}

bool normOptServeLanguage(int argc, char **argv) {
  MlirDialectRegistry registry = createRegistry();
  bool succeeded = shimServeLanguage(argc, argv, registry);
  mlirDialectRegistryDestroy(registry);
  return succeeded;
}
