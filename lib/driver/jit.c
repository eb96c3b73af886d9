// Where the compiler meets a device: functions that compile just in time.
#include "lib/driver/jit.h"

#include "lib/abi/schedule.h"
#include "lib/driver/options.h"
#include "lib/driver/search.h"
#include "lib/gpu/backend/backend.h"
#include "lib/support/file.h"
#include "lib/support/integer.h"
#include "runtime/launch/function.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_MODEL_BYTES = 64 << 20 };

static bool hasWork(const Jit *jit, const NormCompileRequest *request) {
  size_t i = normSignatureGetInputCount(normProgramGetSignature(jit->program));
  while (i < request->argumentCount && !normArgumentGetSpanBytes(&request->arguments[i]))
    i++;
  return i < request->argumentCount;
}

static NormCompileOptions optionsFor(const Jit *jit, const NormCompileRequest *request) {
  const NormDeviceInfo *device = normDeviceGetInfo(request->device);
  NormCompileOptions options = jit->options;
  options.structSize = sizeof options;
  options.target = device->target;
  options.simulate = device->kind == NORM_DEVICE_KIND_SIMULATOR;
  options.driverVersion = device->driverVersion;
  if (options.processors == 0)
    options.processors = device->processors;
  return options;
}

static const char *userPinsOf(const Jit *jit, const NormCompileOptions *options) {
  return options->schedule && *options->schedule ? options->schedule : jit->program->pins;
}

// What to pin in place of a choice that a device refuses.
typedef struct {
  bool splitsGrids;   // `split` runs the same passes as a grid, in several kernels
  int64_t maxCluster; // 0 for any
  int64_t cluster;    // replaces a larger one, unless the user pinned that
} Substitutes;

// Pins a substitute for each refused choice, and leaves the rest as the user did. False if nothing
// is replaced.
static bool pinSubstitutes(const char *chosen, const char *userPins, Substitutes with,
                           Text *out_pins) {
  ScheduleList full = {0}, pins = {0};
  normStatusDestroy(scheduleParse(chosen, strlen(chosen), &full));
  normStatusDestroy(scheduleParse(userPins, strlen(userPins), &pins));
  bool isPinned = false;
  for (size_t i = 0; i < full.count; i++) {
    if (with.splitsGrids && full.items[i].kind == SCHEDULE_GRID)
      pins.items[i] = (Schedule){.kind = SCHEDULE_SPLIT};
    else if (with.maxCluster && full.items[i].cluster > with.maxCluster && !pins.items[i].cluster)
      pins.items[i].cluster = with.cluster;
    else
      continue;
    pins.count = pins.count > i ? pins.count : i + 1;
    isPinned = true;
  }
  pins.items[0].form = full.items[0].form;
  schedulePrint(&pins, out_pins);
  return isPinned;
}

// Replaces `executable` by one with the largest clusters that fit the device and hold a row. If
// there is none it stays, and the runtime says what does not fit.
static NormStatus narrowClusters(const Jit *jit, NormCompileOptions options, const Subject *subject,
                                 int64_t most, NormExecutable **executable) {
  const char *userPins = userPinsOf(jit, &options);
  const char *chosen = normExecutableGetVariant(*executable, 0)->schedule;
  NormExecutable *narrow = NULL;
  for (int64_t limit = ceilPowerOfTwo(most + 1) / 2; limit && !narrow; limit /= 2) {
    Text pins = {0};
    bool isPinned = pinSubstitutes(chosen, userPins,
                                   (Substitutes){.maxCluster = most, .cluster = limit}, &pins);
    options.schedule = textString(&pins);
    NormStatus status =
        isPinned ? programCompile(jit->program, &options, subject, &narrow) : normStatusOk();
    textDestroy(&pins);
    if (!statusCatch(status, NORM_DOES_NOT_FIT))
      RETURN_IF_FAILED(status);
  }
  if (narrow) {
    normExecutableRelease(*executable);
    *executable = narrow;
  }
  return normStatusOk();
}

// Replaces `executable` by one that has no grid barrier or smaller clusters, as the request asks.
static NormStatus fitDevice(const Jit *jit, NormCompileOptions options, const Subject *subject,
                            const NormCompileRequest *request, NormExecutable **executable) {
  Text pins = {0};
  NormStatus status = normStatusOk();
  if (request->refusesCooperative &&
      pinSubstitutes(normExecutableGetVariant(*executable, 0)->schedule, userPinsOf(jit, &options),
                     (Substitutes){.splitsGrids = true}, &pins)) {
    options.schedule = textString(&pins);
    normExecutableRelease(*executable);
    status = programCompile(jit->program, &options, subject, executable);
  }
  if (request->maxCluster && normStatusIsOk(status))
    status = narrowClusters(jit, options, subject, request->maxCluster, executable);
  textDestroy(&pins);
  return status;
}

static NormStatus compileUntuned(const Jit *jit, const NormCompileRequest *request,
                                 bool widthsChange, NormExecutable **out_executable) {
  NormCompileOptions options = optionsFor(jit, request);
  if (jit->tune.candidateCount)
    options.schedule = jit->tune.candidates[0];
  Subject subject = {.arguments = request->arguments,
                     .count = request->argumentCount,
                     .use.widthsChange = widthsChange,
                     .isAwaited = true};
  RETURN_IF_FAILED(programCompile(jit->program, &options, &subject, out_executable));
  if (!(request->maxCluster || request->refusesCooperative) || !jit->program->isRowProgram)
    return normStatusOk();
  subject.use.isSearch = !programIsPinned(jit->program, &jit->options);
  return executableFinish(fitDevice(jit, options, &subject, request, out_executable),
                          out_executable);
}

static NormStatus compileVariant(void *data, const NormCompileRequest *request,
                                 NormExecutable **out_executable) {
  const Jit *jit = data;
  NormCompileOptions options = optionsFor(jit, request);
  if (options.tune && !request->capturing && !request->maxCluster && !request->refusesCooperative &&
      hasWork(jit, request)) {
    NormStatus status = searchRun(jit->program, &options, request, jit->key.digits, out_executable);
    if (normStatusIsOk(status))
      return recordLabel(jit, &options, out_executable);
    if (!statusCatch(status, NORM_OUT_OF_MEMORY))
      return status;
  }
  return compileUntuned(jit, request, false, out_executable);
}

// Pins that suit this width may not suit all of its range.
static NormStatus compileRange(void *data, const NormCompileRequest *request,
                               NormExecutable **out_executable) {
  NormStatus status = compileUntuned(data, request, true, out_executable);
  if (!statusCatch(status, NORM_DOES_NOT_FIT))
    return status;
  return compileUntuned(data, request, false, out_executable);
}

static NormStatus recall(void *data, const NormCompileRequest *request,
                         NormExecutable **out_executable) {
  const Jit *jit = data;
  NormCompileOptions options = optionsFor(jit, request);
  return hasWork(jit, request) ? recordsRecall(jit, &options, request, out_executable)
                               : normStatusOk();
}

static void destroyJit(void *data) {
  Jit *jit = data;
  normProgramRelease(jit->program);
  arenaDestroy(&jit->arena);
  free(jit);
}

// These two are false if memory runs out.
static bool keepString(Arena *arena, const char **text) {
  return !*text || (*text = arenaCopyString(arena, *text, strlen(*text)));
}

static bool keepStrings(Arena *arena, const char *const **list, size_t count) {
  const char **copies = ARENA_NEW(arena, const char *, count + 1);
  for (size_t i = 0; copies && i < count; i++) {
    copies[i] = (*list)[i] ? (*list)[i] : "";
    if (!keepString(arena, &copies[i]))
      return false;
  }
  *list = copies;
  return copies != NULL;
}

static NormStatus checkTuning(const Jit *jit) {
  const NormTuneOptions *tune = &jit->tune;
  if ((tune->candidateCount && !tune->candidates) || (tune->skippedCount && !tune->skipped))
    return normStatusCreate(NORM_INVALID_ARGUMENT, "a list of candidates has a count, but is NULL");
  if (!tune->check && !jit->program->hasReference)
    return normStatusCreate(
        NORM_INVALID_ARGUMENT,
        "'%s' cannot be tuned with nothing to check it against: name a row "
        "program as the `reference` of its norm.entry, or give expected results",
        normProgramGetName(jit->program));
  if (tune->candidateCount && jit->options.schedule)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "give either a schedule to pin or a list of candidates, not both");
  if (tune->candidateCount > 1 && jit->options.batchInvariant)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "a choice among candidates would make a row's bits depend on the row "
                            "count, so it cannot be batch-invariant");
  return normStatusOk();
}

static NormStatus keepOptions(Jit *jit) {
  NormTuneOptions *tune = &jit->tune;
  if (jit->options.tune) {
    RETURN_IF_FAILED(GROWABLE_READ(NormTuneOptions, tune, jit->options.tune));
    RETURN_IF_FAILED(checkTuning(jit));
    jit->options.tune = tune;
  }
  bool isKept = keepString(&jit->arena, &jit->options.schedule) &&
                keepString(&jit->arena, &jit->options.model) &&
                keepStrings(&jit->arena, &tune->candidates, tune->candidateCount) &&
                keepStrings(&jit->arena, &tune->skipped, tune->skippedCount);
  return isKept ? normStatusOk() : statusOutOfMemory();
}

// The key is the same with and without tuning, so that every function finds what one has tuned.
// The simulator's code holds the source's name, and line information its whole path.
static NormStatus makeKey(Jit *jit, const NormDeviceInfo *device) {
  const NormCompileOptions *options = &jit->options;
  bool simulated = device->kind == NORM_DEVICE_KIND_SIMULATOR;
  Text text = {0};
  textAppend(&text, "%s\n%s\n%s\n%s\n%" PRId64 " %" PRId64 " %d %d %d\n",
             jit->program->identity.digits, normProgramGetName(jit->program),
             simulated ? jit->program->source.name : "", options->schedule ? options->schedule : "",
             options->maxLocalMemory, options->processors, options->batchInvariant,
             options->dependentLaunch, options->ptx);
  textAppend(&text, "%d\n", options->onlyWidths);
  if (options->lineInfo) {
    char *path = realpath(jit->program->source.name, NULL);
    textAppend(&text, "lines of %s\n", path ? path : jit->program->source.name);
    free(path);
  }
  for (size_t i = 0; i < jit->tune.candidateCount; i++)
    textAppend(&text, "candidate %s\n", jit->tune.candidates[i]);
  const Chip *chip = chipFind(device->target);
  if (options->cache && chip && !simulated && !(options->ptx && chipHas(chip, ChipDriverAssembles)))
    backendDescribeTool(chip, &text);
  NormStatus status = normStatusOk();
  if (options->model && strcmp(options->model, "none") != 0)
    status = fileRead(options->model, LARGEST_MODEL_BYTES, &text);
  else if (options->model)
    textAppend(&text, "no model");
  if (normStatusIsOk(status) && text.failed)
    status = statusOutOfMemory();
  jit->key = digestSha256(text.data, text.length);
  textDestroy(&text);
  return status;
}

static NormStatus checkOptions(const NormProgram *program, NormCompileOptions options) {
  if (programHasParameters(program)) {
    int choice = 0;
    RETURN_IF_FAILED(templateChoose(program->source.template, options.schedule, &choice));
    options.schedule = NULL;
  }
  return optionsCheck(&options);
}

static NormStatus createWithoutCompiler(NormDevice *device, const NormProgram *program,
                                        const NormCompileOptions *options,
                                        NormFunction **out_function) {
  if (options->schedule || options->maxLocalMemory || options->batchInvariant ||
      options->dependentLaunch || options->lineInfo || options->model || options->tune)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "'%s' is compiled already, so the compiler's options cannot apply",
                            normProgramGetName(program));
  return normFunctionCreate(device, program->interface, NULL, out_function);
}

NormStatus jitCreateFunction(NormDevice *device, NormProgram *program,
                             const NormCompileOptions *options, NormFunction **out_function) {
  RETURN_IF_FAILED(checkOptions(program, *options));
  const NormDeviceInfo *info = normDeviceGetInfo(device);
  if (options->target && strcmp(options->target, info->target) != 0)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "the target is %s, but that of %s is %s",
                            options->target, info->name, info->target);
  if (!program->source.bytes)
    return createWithoutCompiler(device, program, options, out_function);
  Jit *jit = calloc(1, sizeof *jit);
  if (!jit)
    return statusOutOfMemory();
  jit->program = normProgramRetain(program);
  jit->options = *options;
  NormStatus status = keepOptions(jit);
  if (normStatusIsOk(status))
    status = makeKey(jit, info);
  if (!normStatusIsOk(status)) {
    destroyJit(jit);
    return status;
  }
  // An untuned kernel from the cache has no remarks to explain it with.
  NormFunctionOptions callbacks = {.structSize = sizeof callbacks,
                                   .compile = compileVariant,
                                   .destroyUserData = destroyJit,
                                   .userData = jit,
                                   .cache = options->cache,
                                   .cacheKey = jit->key.digits,
                                   .cacheKeyBytes = DIGEST_DIGITS,
                                   .tunes = options->tune || options->explain};
  CompilerHooks hooks = {
      .compileRange = program->isRowProgram && !options->alwaysSpecialize ? compileRange : NULL,
      .recall = options->cache ? recall : NULL};
  return functionCreateWithHooks(device, program->interface, &callbacks, hooks, out_function);
}

static NormStatus appendTuned(Jit *jit, NormExecutable *executable) {
  const NormCompileOptions *options = &jit->options;
  RETURN_IF_FAILED(checkOptions(jit->program, *options));
  if (!options->cache || !jit->program->source.bytes)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "tuning records need a cache and a program's source");
  RETURN_IF_FAILED(keepOptions(jit));
  return recordsAppendAll(jit, executable);
}

NormStatus jitFindTuned(NormProgram *program, const NormCompileOptions *options,
                        NormExecutable **out_executable) {
  Jit jit = {.program = program, .options = *options};
  NormExecutable *found = NULL;
  RETURN_IF_FAILED(
      executableCreateWith(normProgramGetName(program), normProgramGetSignature(program), &found));
  NormStatus status = appendTuned(&jit, found);
  if (normStatusIsOk(status) && normExecutableGetVariantCount(found))
    *out_executable = found;
  else
    normExecutableRelease(found);
  arenaDestroy(&jit.arena);
  return status;
}
