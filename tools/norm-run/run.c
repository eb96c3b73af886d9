// For each shape: make the inputs. Then for each schedule: compile, launch, check, time, report.
#include "tools/norm-run/run.h"

#include "tools/common/tool.h"
#include "tools/norm-run/backward.h"
#include "tools/norm-run/buffers.h"
#include "tools/norm-run/command_line.h"
#include "tools/norm-run/npy.h"
#include "tools/norm-run/report.h"
#include "tools/norm-run/values.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Run {
  RunOptions options;
  NormCache *cache; // May be null.
  NormProgram *program;
  Backward backward;
  double loadSeconds; // Not yet counted in a report.
  Values *values;
  Views *views;
  NormDevice *device;
  NormStream stream;
  NormFunction **functions; // One for each schedule.
  int functionCount;
  const Buffers *buffers; // Of the current shape.
  int64_t point;          // How many shapes came before it.
  bool hasPrinted;
  bool hasFailed;
  bool mustStop;
} Run;

static void openDevice(Run *run) {
  toolRequire(normDeviceOpenOrSimulate(run->options.device, &run->device));
  const NormDeviceInfo *info = normDeviceGetInfo(run->device);
  bool isSimulator = info->kind == NORM_DEVICE_KIND_SIMULATOR;
  if (isSimulator && !run->options.device)
    toolNote("there is no GPU, so this runs on the simulator (%s)", info->name);
  if (isSimulator && run->options.bench)
    toolFail("--bench needs a GPU: the simulator checks kernels, and does not model their time");
  toolRequire(normStreamCreate(run->device, &run->stream));
}

static void loadBundle(Run *run, FileContents file) {
  NormBundle *bundle = NULL;
  NormExecutable *executable = NULL;
  NormStatus status = normBundleRead(file.bytes, file.size, &bundle);
  if (normStatusIsOk(status))
    status = normBundleFind(bundle, run->options.shared.function, run->device, &executable);
  toolRequire(normStatusPrefix(status, "%s", inputFileName(run->options.path)));
  toolRequire(normProgramCreateFromExecutable(executable, &run->program));
  normBundleDestroy(bundle);
}

// A run needs no cache, so one that cannot be had is no error.
static void openCache(Run *run) {
  if (!run->options.tuning.skipsCache)
    normStatusDestroy(normCacheOpen(NULL, &run->cache));
}

static void takeBackward(Run *run) {
  run->backward.gradient = gradientCreate(&run->options.gradient, run->program);
  normProgramRelease(run->program);
  run->program = normProgramRetain(normGradientGetBackward(run->backward.gradient));
}

// A source is read before the device is opened, so that its errors come at once.
static void loadProgram(Run *run) {
  FileContents file = inputFileRead(run->options.path, NORM_MAX_SOURCE_BYTES);
  bool isBundle = normBundleHasMagic(file.bytes, file.size);
  if (isBundle && run->options.tuning.isOn)
    toolFail("a bundle is compiled already, so it cannot be tuned");
  if (isBundle && run->options.gradient.isOn)
    toolFail("a bundle is compiled already; if it holds a backward, name that with --function");
  if (isBundle)
    openDevice(run);
  else
    openCache(run);
  double start = toolNow();
  if (isBundle)
    loadBundle(run, file);
  else
    run->program = programCreate(run->options.path, file, run->options.shared.function, run->cache);
  if (run->options.gradient.isOn)
    takeBackward(run);
  run->loadSeconds = toolNow() - start;
  free(file.bytes);
}

static bool isSeveralRuns(const Run *run) {
  return run->views->isSweep || run->functionCount > 1;
}

static void readArguments(Run *run) {
  const RunOptions *options = &run->options;
  const NormSignature *signature = normProgramGetSignature(run->program);
  run->views = viewsCreate(signature, &options->shared);
  size_t givenCount = run->backward.gradient ? backwardCountGiven(&run->backward)
                                             : normSignatureGetInputCount(signature);
  run->values =
      valuesCreate(signature, givenCount, &options->inputs, &options->expected, &options->outputs);
  run->functionCount = options->shared.schedules.count > 1 ? options->shared.schedules.count : 1;
  if (options->outputs.count > 0 && isSeveralRuns(run))
    toolFail("--output needs one shape and one schedule");
  if (options->check && !run->values->hasExpected && !normProgramHasReference(run->program))
    toolFail("--check has nothing to check '%s' against: give --expect, or name a row program as "
             "the `reference` of its norm.entry",
             normProgramGetName(run->program));
  if (options->json + options->csv + options->print + run->values->writesStandardOutput > 1)
    toolFail("only one of --json, --csv, --print and --output - can have standard output");
}

static NormStatus checkCandidate(void *tuning, const NormTuneTensors *tensors);

static void createFunctions(Run *run) {
  Tuning *tuning = &run->options.tuning;
  if (run->values->hasExpected)
    tuning->options.check = checkCandidate;
  if (!run->device)
    openDevice(run);
  run->functions = (NormFunction **)toolAllocateZeroed((size_t)run->functionCount, sizeof(void *));
  for (int i = 0; i < run->functionCount; i++) {
    NormCompileOptions options = sharedOptionsForCompiler(&run->options.shared, i);
    options.cache = run->cache;
    options.alwaysSpecialize = true;
    options.tune = tuning->isOn ? &tuning->options : NULL;
    toolRequire(
        normFunctionCreateFromProgram(run->device, run->program, &options, &run->functions[i]));
  }
}

static NormStatus compile(Run *run, NormFunction *function, const Buffers *buffers,
                          Report *report) {
  NormPlan plan = {.structSize = sizeof plan};
  run->options.tuning.report = report;
  double start = toolNow() - run->loadSeconds;
  NormStatus status = normFunctionPlan(function, buffers->onDevice, buffers->count, &plan);
  report->compileMilliseconds = (toolNow() - start) * 1e3;
  run->loadSeconds = 0;
  if (normStatusIsOk(status))
    report->plan = plan;
  if (report->tunes)
    tuningFinish(&run->options.tuning, normDeviceHasGraphs(run->device));
  TOOL_TRY(status);
  report->schedule = normExecutableGetVariant(plan.executable, plan.variant)->schedule;
  if (!run->options.shared.explain)
    return normStatusOk();
  FILE *stream = run->options.json || run->values->writesStandardOutput ? stderr : stdout;
  TOOL_TRY(normExecutableExplain(plan.executable, plan.variant, plan.resources, toolWriteToStream,
                                 stream));
  if (run->backward.gradient)
    fputs(normGradientGetExplanation(run->backward.gradient), stream);
  return normStatusOk();
}

static NormStatus compareExpected(const Run *run, const Buffers *buffers, size_t index) {
  NormArgument expected;
  TOOL_TRY(valuesGetView(run->values, index, &buffers->onHost[index], &expected));
  // Integers compare as the result's type holds them, so that 0xff matches an i8 of -1.
  Array narrowed = {.view = expected};
  if (!normElementTypeIsFloat(buffers->onHost[index].element))
    narrowed = arrayConvert(&expected, buffers->onHost[index].element);
  NormStatus status = normProgramCompare(run->program, &run->options.checkOptions, buffers->onHost,
                                         buffers->count, index, &narrowed.view);
  free(narrowed.storage);
  return normStatusPrefix(status, "--expect %.60s", run->values->items[index].text);
}

static NormStatus checkResults(const Run *run, const Buffers *buffers) {
  TOOL_TRY(buffersCheckUntouched(buffers));
  for (size_t i = buffers->inputCount; i < buffers->count; i++)
    if (run->values->items[i].kind != VALUE_OPEN)
      TOOL_TRY(compareExpected(run, buffers, i));
  if (!run->options.check || !normProgramHasReference(run->program))
    return normStatusOk();
  const NormCheckOptions *options = &run->options.checkOptions;
  if (run->backward.gradient)
    TOOL_TRY(normGradientCheck(run->backward.gradient, options, buffers->onHost, buffers->count));
  return normProgramCheck(run->program, options, buffers->onHost, buffers->count);
}

// With --expect, the tuner's inputs are the given ones, and every element of a candidate is
// compared.
static NormStatus checkCandidate(void *tuning, const NormTuneTensors *tensors) {
  const Run *run = (const Run *)((char *)tuning - offsetof(Run, options.tuning));
  const Buffers *buffers = run->buffers;
  bool isAnyOpen = false;
  for (size_t i = buffers->inputCount; i < buffers->count; i++) {
    const NormArgument *result = &buffers->onHost[i];
    TOOL_TRY(normDeviceRead(tensors->device, tensors->stream, result->data,
                            tensors->arguments[i].data, (size_t)normArgumentGetSpanBytes(result)));
    if (run->values->items[i].kind == VALUE_OPEN)
      isAnyOpen = true;
    else
      TOOL_TRY(compareExpected(run, buffers, i));
  }
  if (!isAnyOpen || !normProgramHasReference(run->program))
    return normStatusOk();
  return normProgramCheck(run->program, &run->options.checkOptions, buffers->onHost,
                          buffers->count);
}

static void deliverResults(const Run *run, const Buffers *buffers) {
  for (size_t i = buffers->inputCount; i < buffers->count; i++) {
    if (run->values->items[i].output)
      npyWrite(run->values->items[i].output, &buffers->onHost[i]);
    if (run->options.print) {
      printf("%s = ", normSignatureGetParameter(buffers->signature, i)->name);
      arrayPrint(&buffers->onHost[i]);
      putchar('\n');
    }
  }
}

static NormStatus launchAndCheck(const Run *run, NormFunction *function, Buffers *buffers,
                                 Report *report) {
  const RunOptions *options = &run->options;
  bool checks = options->check || run->values->hasExpected;
  TOOL_TRY(normFunctionLaunch(function, run->stream, buffers->onDevice, buffers->count));
  TOOL_TRY(normStreamSynchronize(run->device, run->stream));
  if (options->bench && !checks && !options->print && options->outputs.count == 0)
    return normStatusOk();
  TOOL_TRY(buffersFetchResults(buffers));
  deliverResults(run, buffers);
  NormStatus status = checkResults(run, buffers);
  if (checks && normStatusIsOk(status))
    report->check = "pass";
  return status;
}

static NormStatus bench(const Run *run, NormFunction *function, const Buffers *buffers,
                        Report *report) {
  NormTiming timing = {.structSize = sizeof timing};
  TOOL_TRY(normFunctionTime(function, buffers->onDevice, buffers->count, &timing));
  int64_t sparseBytes = 0;
  TOOL_TRY(
      normProgramCountSparseBytes(run->program, buffers->onHost, buffers->count, &sparseBytes));
  timing.bytes = sparseBytes ? sparseBytes : timing.bytes;
  TOOL_TRY(normDeviceTimeCopy(run->device, timing.bytes, &report->copyMicroseconds));
  report->timing = timing;
  return normStatusOk();
}

static NormStatus runFunction(Run *run, NormFunction *function, Buffers *buffers, Report *report) {
  TOOL_TRY(buffersReset(buffers));
  TOOL_TRY(compile(run, function, buffers, report));
  NormStatus status = launchAndCheck(run, function, buffers, report);
  NormStatusCode code = normStatusGetCode(status);
  bool checks = run->options.check || run->values->hasExpected;
  if (code == NORM_CHECK_FAILED || (checks && code == NORM_DEVICE_ERROR))
    report->check = "fail";
  // After a fault, a GPU refuses all further work from this process.
  run->mustStop = code == NORM_DEVICE_ERROR &&
                  normDeviceGetInfo(run->device)->kind != NORM_DEVICE_KIND_SIMULATOR;
  TOOL_TRY(status);
  return run->options.bench ? bench(run, function, buffers, report) : normStatusOk();
}

static int64_t runNumber(const Run *run, int scheduleIndex) {
  return run->point * run->functionCount + scheduleIndex;
}

// Takes `status`.
static void finishReport(Run *run, Report *report, int index, NormStatus status) {
  tuningResumeIfFaulted(&run->options.tuning);
  report->error = normStatusIsOk(status) ? NULL : normStatusGetMessage(status);
  bool isFirst = !run->hasPrinted;
  run->hasPrinted = true;
  bool isWorthALine = !report->error || report->check || isSeveralRuns(run);
  if (run->options.json)
    reportPrintJson(report);
  else if (run->options.csv)
    reportPrintCsv(report, isFirst);
  else if (run->options.bench && isWorthALine && !run->values->writesStandardOutput)
    reportPrintRow(report, isFirst);
  else if (isWorthALine && !run->values->writesStandardOutput)
    reportPrintText(report, run->functionCount > 1 || report->tunes);
  toolFlushOutput();
  run->hasFailed |= !toolReport(status);
  tuningMarkDone(&run->options.tuning, runNumber(run, index), run->hasFailed);
}

static Report startReport(const Run *run, const NormArgument *views, int scheduleIndex) {
  size_t count = normSignatureGetParameterCount(run->views->signature);
  size_t first = 0;
  while (first + 1 < count && views[first].rank <= 0)
    first++;
  const char *pin = sharedOptionsForCompiler(&run->options.shared, scheduleIndex).schedule;
  return (Report){.function = normProgramGetName(run->program),
                  .device = normDeviceGetInfo(run->device)->name,
                  .shape = viewsFormatShape(&views[first]),
                  .schedule = pin ? pin : "",
                  .tunes = run->options.tuning.isOn};
}

static void runShape(Run *run, const NormArgument *views) {
  Buffers *buffers = NULL;
  NormStatus status =
      buffersCreate(run->views->signature, views, run->device, run->stream, &buffers);
  if (normStatusIsOk(status))
    status =
        run->backward.gradient
            ? backwardFill(&run->backward, &run->options, run->cache, run->values, buffers)
            : valuesFill(run->values, run->program, &run->options.checkOptions, buffers->onHost);
  if (!normStatusIsOk(status)) {
    Report report = startReport(run, views, 0);
    finishReport(run, &report, 0, status);
  }
  run->buffers = buffers;
  for (int i = 0; i < run->functionCount && normStatusIsOk(status) && !run->mustStop; i++) {
    Report report = startReport(run, views, i);
    if (!tuningHasDone(&run->options.tuning, runNumber(run, i)))
      finishReport(run, &report, i, runFunction(run, run->functions[i], buffers, &report));
  }
  buffersDestroy(buffers);
}

static bool resolveShape(Run *run, NormArgument *out_views) {
  if (toolReport(valuesResolve(run->values, run->views, out_views)))
    return true;
  if (run->views->shapeCount == 0 && run->options.inputs.count == 0)
    toolNote("give the sizes with --shape, as in --shape 16x4096, or the tensors with --input");
  run->hasFailed = true;
  return false;
}

static void runAll(Run *run) {
  NormArgument views[NORM_MAX_PARAMETERS] = {0};
  if (run->options.tuning.isOn)
    tuningSupervise(&run->options.tuning);
  run->hasPrinted = tuningHasDone(&run->options.tuning, 0);
  run->hasFailed = tuningHasFailed(&run->options.tuning);
  do {
    if (tuningHasDone(&run->options.tuning, runNumber(run, run->functionCount - 1)) ||
        !resolveShape(run, views))
      continue;
    if (!run->functions)
      createFunctions(run);
    runShape(run, views);
  } while (run->point++, !run->mustStop && viewsAdvance(run->views));
  if (!run->hasFailed)
    outputFilesCommit();
}

static void closeRun(Run *run) {
  for (int i = 0; run->functions && i < run->functionCount; i++)
    normFunctionDestroy(run->functions[i]);
  free((void *)run->functions);
  backwardDestroy(&run->backward);
  if (run->device)
    normStreamDestroy(run->device, run->stream);
  normDeviceRelease(run->device);
  viewsDestroy(run->views);
  valuesDestroy(run->values);
  normProgramRelease(run->program);
  normCacheRelease(run->cache);
}

int runMain(int argc, char **argv) {
  Run run = {0};
  if (runOptionsParse(argc, argv, &run.options)) {
    loadProgram(&run);
    readArguments(&run);
    runAll(&run);
    closeRun(&run);
  }
  runOptionsFree(&run.options);
  toolFlushOutput();
  return run.hasFailed ? EXIT_FAILURE : EXIT_SUCCESS;
}
