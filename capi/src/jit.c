// Where the compiler meets a device: just-in-time functions, and the simulator by name.
#include "capi/src/program.h"

#include "lib/pipeline/options.h"
#include "lib/sim/sim.h"
#include "runtime/src/cache.h"
#include "runtime/src/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_MODEL_BYTES = 64 << 20 };

typedef struct Jit {
  NormProgram *program;
  NormCompileOptions options;
  NormTuneOptions tune;
  Digest key;
  Arena arena; // For what the options point to.
} Jit;

static bool hasWork(const Jit *jit, const NormCompileRequest *request) {
  size_t i = normSignatureGetInputCount(normProgramGetSignature(jit->program));
  while (i < request->argumentCount && !normArgumentGetSpanBytes(&request->arguments[i]))
    i++;
  return i < request->argumentCount;
}

static NormStatus compileVariant(void *data, const NormCompileRequest *request,
                                 NormExecutable **out_executable) {
  const Jit *jit = data;
  const NormDeviceInfo *device = normDeviceGetInfo(request->device);
  NormCompileOptions options = jit->options;
  options.structSize = sizeof options;
  options.target = device->target;
  options.simulate = device->kind == NORM_DEVICE_KIND_SIMULATOR;
  options.driverVersion = device->driverVersion;
  if (options.processors == 0)
    options.processors = device->processors;
  if (options.tune && !request->capturing && hasWork(jit, request)) {
    NormStatus status = searchRun(jit->program, &options, request, jit->key.digits, out_executable);
    if (normStatusGetCode(status) != NORM_OUT_OF_MEMORY)
      return status;
    normStatusDestroy(status);
  }
  if (jit->tune.candidateCount)
    options.schedule = jit->tune.candidates[0];
  return normProgramCompile(jit->program, &options, request->arguments, request->argumentCount,
                            out_executable);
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
// The simulator's code holds the source's name.
static NormStatus makeKey(Jit *jit, bool simulated) {
  const NormCompileOptions *options = &jit->options;
  Text text = {0};
  textAppend(&text, "%s\n%s\n%s\n%s\n%" PRId64 " %" PRId64 " %d %d %d\n",
             jit->program->identity.digits, normProgramGetName(jit->program),
             simulated ? jit->program->source.name : "", options->schedule ? options->schedule : "",
             options->maxLocalMemory, options->processors, options->batchInvariant,
             options->dependentLaunch, options->ptx);
  for (size_t i = 0; i < jit->tune.candidateCount; i++)
    textAppend(&text, "candidate %s\n", jit->tune.candidates[i]);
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
      options->dependentLaunch || options->model || options->tune)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "'%s' is compiled already, so the compiler's options cannot apply",
                            normProgramGetName(program));
  return normFunctionCreate(device, program->interface, NULL, out_function);
}

NormStatus normFunctionCreateFromProgram(NormDevice *device, NormProgram *program,
                                         const NormCompileOptions *options,
                                         NormFunction **out_function) {
  *out_function = NULL;
  NormCompileOptions own = {0};
  RETURN_IF_FAILED(OPTIONS_READ(NormCompileOptions, &own, options));
  RETURN_IF_FAILED(checkOptions(program, own));
  const NormDeviceInfo *info = normDeviceGetInfo(device);
  if (own.target && strcmp(own.target, info->target) != 0)
    return normStatusCreate(NORM_INVALID_ARGUMENT, "the target is %s, but that of %s is %s",
                            own.target, info->name, info->target);
  if (!program->source.bytes)
    return createWithoutCompiler(device, program, &own, out_function);
  Jit *jit = calloc(1, sizeof *jit);
  if (!jit)
    return statusOutOfMemory();
  jit->program = normProgramRetain(program);
  jit->options = own;
  NormStatus status = keepOptions(jit);
  if (normStatusIsOk(status))
    status = makeKey(jit, info->kind == NORM_DEVICE_KIND_SIMULATOR);
  if (!normStatusIsOk(status)) {
    destroyJit(jit);
    return status;
  }
  // An untuned kernel from the cache has no remarks to explain it with.
  NormFunctionOptions callbacks = {.structSize = sizeof callbacks,
                                   .compile = compileVariant,
                                   .destroyUserData = destroyJit,
                                   .userData = jit,
                                   .cache = own.cache,
                                   .cacheKey = jit->key.digits,
                                   .cacheKeyBytes = DIGEST_DIGITS,
                                   .tunes = own.tune || own.explain};
  return normFunctionCreate(device, program->interface, &callbacks, out_function);
}

static NormStatus appendTuned(Jit *jit, NormExecutable *executable) {
  const NormCompileOptions *options = &jit->options;
  RETURN_IF_FAILED(checkOptions(jit->program, *options));
  if (!options->cache || !jit->program->source.bytes)
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "tuning records need a cache and a program's source");
  RETURN_IF_FAILED(keepOptions(jit));
  RETURN_IF_FAILED(makeKey(jit, options->simulate));
  const char *target = options->target ? options->target : optionsDefaultChip(NORM_EMIT_NONE)->name;
  Digest chip = cacheChipDigest(jit->key.digits, DIGEST_DIGITS, target, options->simulate);
  return cacheAppendTuned(options->cache, &chip, executable);
}

NormStatus normProgramFindTuned(NormProgram *program, const NormCompileOptions *options,
                                NormExecutable **out_executable) {
  *out_executable = NULL;
  Jit jit = {.program = program};
  RETURN_IF_FAILED(OPTIONS_READ(NormCompileOptions, &jit.options, options));
  NormExecutable *found = NULL;
  RETURN_IF_FAILED(normExecutableCreate(
      normProgramGetName(program), normSignatureGetText(normProgramGetSignature(program)), &found));
  NormStatus status = appendTuned(&jit, found);
  if (normStatusIsOk(status) && normExecutableGetVariantCount(found))
    *out_executable = found;
  else
    normExecutableRelease(found);
  arenaDestroy(&jit.arena);
  return status;
}

static NormStatus openSimulator(const char *target, NormDevice **out_device) {
  const Chip *chip = optionsDefaultChip(NORM_EMIT_NONE);
  if (target)
    RETURN_IF_FAILED(optionsFindChip(target, &chip));
  return simDeviceOpen(chip, out_device);
}

static bool isOfKind(const char *name, const char *kind) {
  return irStringIs(mlirStringRefCreate(name, strcspn(name, ":")), kind);
}

NormStatus normDeviceOpenOrSimulate(const char *name, NormDevice **out_device) {
  *out_device = NULL;
  if (name && isOfKind(name, "sim")) {
    const char *colon = strchr(name, ':');
    return openSimulator(colon ? colon + 1 : NULL, out_device);
  }
  if (name && !isOfKind(name, "cuda") && !isOfKind(name, "hip"))
    return normStatusCreate(NORM_INVALID_ARGUMENT,
                            "unknown device '%s'; the devices are cuda[:N], hip[:N], sim[:TARGET]",
                            name);
  NormStatus status = normDeviceOpen(name, out_device);
  if (name || normStatusGetCode(status) != NORM_UNAVAILABLE)
    return status;
  normStatusDestroy(status);
  return openSimulator(NULL, out_device);
}
