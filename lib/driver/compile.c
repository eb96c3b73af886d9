#include "lib/driver/program.h"

#include "lib/driver/apart.h"
#include "lib/driver/entry.h"
#include "lib/driver/graph.h"
#include "lib/driver/options.h"
#include "lib/driver/passes.h"
#include "lib/frontend/source/function.h"
#include "lib/gpu/backend/toolchain.h"
#include "lib/gpu/emit/passes.h"
#include "lib/support/integer.h"
#include "runtime/executable/signature.h"

#include <string.h>

NormStatus argumentsCheckCount(const NormSignature *signature, size_t count) {
  size_t needed = normSignatureGetParameterCount(signature);
  if (count == needed)
    return normStatusOk();
  return normStatusCreate(NORM_INVALID_ARGUMENT, "%s takes %zu inputs and results, and got %zu",
                          normSignatureGetText(signature), needed, count);
}

static bool hasTypeOf(const NormArgument *tensor, const NormArgument *model) {
  return tensor->element == model->element && tensor->rank == model->rank &&
         memcmp(tensor->sizes, model->sizes, (size_t)model->rank * sizeof(int64_t)) == 0 &&
         normArgumentGetSpanBytes(tensor) >= 0;
}

static void packUnusedStrides(NormArgument *tensor) {
  for (int d = tensor->rank - 1; d >= 0; d--) {
    if (tensor->sizes[d] > 1)
      continue;
    if (d == tensor->rank - 1)
      tensor->strides[d] = 1;
    else
      __builtin_mul_overflow(maxInt(tensor->sizes[d + 1], 1), tensor->strides[d + 1],
                             &tensor->strides[d]);
  }
}

NormStatus argumentsRecord(MlirOperation function, const NormSignature *signature,
                           const Subject *subject) {
  const NormArgument *arguments = subject->arguments;
  size_t count = subject->count;
  RETURN_IF_FAILED(argumentsCheckCount(signature, count));
  NormArgument seen[NORM_MAX_PARAMETERS];
  memcpy(seen, arguments, count * sizeof *seen);
  RETURN_IF_FAILED(normSignatureInferResults(signature, seen, count));
  for (size_t i = 0; i < count; i++) {
    if (i >= normSignatureGetInputCount(signature) && !hasTypeOf(&arguments[i], &seen[i]))
      return normStatusCreate(NORM_INVALID_ARGUMENT, "the result '%s' does not match %s",
                              normSignatureGetParameter(signature, i)->name,
                              normSignatureGetText(signature));
    if (i >= normSignatureGetInputCount(signature))
      RETURN_IF_FAILED(bindCheckPairs(normSignatureGetParameter(signature, i), &arguments[i]));
    seen[i] = arguments[i];
    packUnusedStrides(&seen[i]);
  }
  optionsRecordArguments(function, seen, count, subject->use);
  return normStatusOk();
}

typedef struct Compilation {
  const NormProgram *program;
  NormCompileOptions options;
  Subject subject;
  NormEmitKind kind;
  Unit unit;
} Compilation;

static NormStatus prepare(Compilation *compilation) {
  return programPrepare(compilation->program, &compilation->options, compilation->kind,
                        &compilation->subject, &compilation->unit);
}

static PassRunner runnerOf(const Compilation *compilation) {
  return compilation->program->isRowProgram ? passesRunAfterSignature : passesRun;
}

// Takes the program's function through the passes that `kind` needs.
static NormStatus runPasses(Compilation *compilation) {
  Unit *unit = &compilation->unit;
  NormStatusCode code = runnerOf(compilation)(unit->module, passesStageOf(compilation->kind));
  return diagnosticsToStatus(&unit->diagnostics, code);
}

static const Chip *chipOf(MlirOperation module) {
  return chipFind(opString(module, "norm.target"));
}

static const char *remarksOf(const Compilation *compilation) {
  return compilation->options.explain ? textString(&compilation->unit.diagnostics.remarks) : "";
}

static NormStatus compileCode(MlirOperation module, BackendOutput output, BackendCode *out_code) {
  return backendCompile(mlirModuleFromOperation(module), chipOf(module), output, out_code);
}

static NormStatus compileLoadable(Compilation *compilation, BackendCode *out_code) {
  const NormCompileOptions *options = &compilation->options;
  Unit *unit = &compilation->unit;
  const Chip *chip = chipOf(unit->module);
  bool isText = options->ptx && chipHas(chip, ChipDriverAssembles);
  // An explanation lists the remarks pass by pass.
  if (compilation->subject.isAwaited && !options->simulate && !isText && !options->explain) {
    if (compilation->program->isRowProgram && !passRun(&scheduleAndEmitPass, unit->module))
      return diagnosticsToStatus(&unit->diagnostics, NORM_DOES_NOT_FIT);
    RETURN_IF_FAILED(
        apartCompile(unit, runnerOf(compilation), chip, (int)options->driverVersion, out_code));
    if (out_code->kernelCount)
      return normStatusOk();
  }
  RETURN_IF_FAILED(runPasses(compilation));
  if (options->simulate || isText)
    return compileCode(unit->module, options->simulate ? BackendSimulator : BackendAssembly,
                       out_code);
  return backendCompileForDriver(mlirModuleFromOperation(unit->module), chip,
                                 (int)options->driverVersion, out_code);
}

static NormStatus readExecutable(Compilation *compilation, const BackendCode *code,
                                 NormExecutable **out_executable) {
  MlirOperation module = compilation->unit.module, entry = noOp;
  RETURN_IF_FAILED(functionFind(module, normProgramGetName(compilation->program), &entry));
  return entryReadExecutable(entry, normProgramGetSignature(compilation->program), chipOf(module),
                             code, remarksOf(compilation), out_executable);
}

static NormStatus buildExecutable(Compilation *compilation, NormExecutable **out_executable) {
  BackendCode code = {0};
  RETURN_IF_FAILED(prepare(compilation));
  RETURN_IF_FAILED(compileLoadable(compilation, &code));
  NormStatus status = readExecutable(compilation, &code, out_executable);
  backendCodeDestroy(&code);
  return status;
}

NormStatus programCompile(const NormProgram *program, const NormCompileOptions *options,
                          const Subject *subject, NormExecutable **out_executable) {
  *out_executable = NULL;
  Compilation compilation = {.program = program, .options = *options, .subject = *subject};
  NormStatus status = buildExecutable(&compilation, out_executable);
  unitDestroy(&compilation.unit);
  return status;
}

static NormStatus explainEntries(MlirOperation module, const BackendCode *code, const char *remarks,
                                 NormWriteCallback write, void *userData) {
  FOR_EACH_OP (op, opBlock(module, 0)) {
    if (!opIs(op, "norm.entry"))
      continue;
    NormExecutable *executable = NULL;
    RETURN_IF_FAILED(entryReadExecutable(op, NULL, chipOf(module), code, "", &executable));
    NormStatus status = normExecutableExplain(executable, 0, NULL, write, userData);
    normExecutableRelease(executable);
    RETURN_IF_FAILED(status);
  }
  Text text = {0};
  textAppend(&text, "%s%s", remarks, *remarks ? "\n" : "");
  return textDeliver(&text, write, userData);
}

static NormStatus chooseOutput(const Chip *chip, NormEmitKind kind, BackendOutput *out_output) {
  *out_output = BackendLoadable;
  if (kind == NORM_EMIT_EXPLANATION)
    return normStatusOk();
  const Toolchain *toolchain = toolchainOf(chip);
  *out_output = kind == toolchain->assembly ? BackendAssembly : BackendBinary;
  if (kind == toolchain->assembly || kind == toolchain->binary)
    return normStatusOk();
  return normStatusCreate(NORM_INVALID_ARGUMENT, "code for %s can only be emitted as %s",
                          chip->name, toolchain->outputNames);
}

NormStatus loweredEmit(MlirOperation module, NormEmitKind kind, const char *remarks,
                       NormWriteCallback write, void *userData) {
  BackendOutput output;
  RETURN_IF_FAILED(chooseOutput(chipOf(module), kind, &output));
  BackendCode code;
  RETURN_IF_FAILED(compileCode(module, output, &code));
  NormStatus status = normStatusOk();
  if (code.kernelCount == 0)
    status =
        diagnosticsLocate(normStatusCreate(NORM_INVALID_PROGRAM, "there is nothing to compile"),
                          mlirOperationGetLocation(module));
  else if (kind == NORM_EMIT_EXPLANATION)
    status = explainEntries(module, &code, remarks, write, userData);
  else
    write(code.bytes, code.size, userData);
  backendCodeDestroy(&code);
  return status;
}

static NormStatus emit(Compilation *compilation, NormWriteCallback write, void *userData) {
  RETURN_IF_FAILED(prepare(compilation));
  RETURN_IF_FAILED(runPasses(compilation));
  MlirOperation module = compilation->unit.module;
  if (compilation->kind == NORM_EMIT_GRAPH)
    return diagnosticsToStatus(&compilation->unit.diagnostics, graphWrite(module, write, userData));
  if (compilation->kind != NORM_EMIT_TILE && compilation->kind != NORM_EMIT_LLVM)
    return loweredEmit(module, compilation->kind, remarksOf(compilation), write, userData);
  Text text = {0};
  mlirOperationPrint(module, irAppendToText, &text);
  return textDeliver(&text, write, userData);
}

NormStatus programEmit(const NormProgram *program, const NormCompileOptions *options,
                       const Subject *subject, NormEmitKind kind, NormWriteCallback write,
                       void *userData) {
  Compilation compilation = {
      .program = program, .options = *options, .subject = *subject, .kind = kind};
  compilation.options.explain = kind == NORM_EMIT_EXPLANATION;
  NormStatus status = emit(&compilation, write, userData);
  unitDestroy(&compilation.unit);
  return status;
}
