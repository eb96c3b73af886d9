// Gets a call its variant: one at hand, or else one from the cache or the compiler.
#include "lib/support/digest.h"
#include "runtime/launch/choices.h"

#include <stdlib.h>

static NormStatus askCallback(const Call *call, CompileCallback callback,
                              NormExecutable **out_executable) {
  NormFunction *function = call->function;
  NormArgument *arguments = calloc(call->count + 1, sizeof *arguments);
  if (!arguments)
    return statusOutOfMemory();
  const Parameter *parameters = function->executable->signature->parameters;
  for (size_t i = 0; i < call->count; i++)
    arguments[i] = bindNormalize(&parameters[i], &call->arguments[i], &call->environment);
  NormCompileRequest request = {.device = function->device,
                                .arguments = arguments,
                                .argumentCount = call->count,
                                .stream = call->stream,
                                .capturing = call->capturing};
  NormStatus status = callback(function->options.userData, &request, out_executable);
  free(arguments);
  return status;
}

// One way to get a variant: specialized, or for a range.
typedef struct Supply {
  Choice *_Atomic *list;
  CompileCallback compile;
  CompileCallback recall; // may be NULL
  const void *key;
  size_t keyBytes;
  bool tunes;
} Supply;

static NormExecutable *askCache(const Call *call, const Supply *supply) {
  const NormFunction *function = call->function;
  NormCache *cache = function->options.cache;
  if (!cache)
    return NULL;
  return cacheTableOf(cache)->find(cache, function->device, supply->key, supply->keyBytes,
                                   function->executable->signature, call->arguments, call->count);
}

// A cache that is full or read-only must not fail the call.
static void tellCache(const NormFunction *function, const Supply *supply,
                      const NormExecutable *executable) {
  NormCache *cache = function->options.cache;
  if (cache)
    normStatusDestroy(cacheTableOf(cache)->store(cache, function->device, supply->key,
                                                 supply->keyBytes, executable));
}

// A record that must wait makes this a call that awaits tuning.
static NormStatus askForRecord(const Call *call, Supply *supply, NormExecutable **out_executable) {
  NormStatus status =
      supply->recall ? askCallback(call, supply->recall, out_executable) : normStatusOk();
  if (!statusCatch(status, NORM_UNAVAILABLE))
    return status;
  supply->tunes = true;
  return normStatusOk();
}

// In order: a tuned entry, a record, an untuned entry, and the compiler.
static NormStatus obtain(Call *call, Supply *supply, NormExecutable **out_executable) {
  NormExecutable *entry = askCache(call, supply);
  bool isTuned = entry && entry->variants.items[0].info.tuned;
  NormStatus status = isTuned ? normStatusOk() : askForRecord(call, supply, out_executable);
  call->cached = entry && !*out_executable && (isTuned || !supply->tunes || call->capturing);
  call->compiled = !call->cached;
  if (call->cached)
    *out_executable = entry;
  else
    normExecutableRelease(entry);
  RETURN_IF_FAILED(status);
  return *out_executable ? normStatusOk() : askCallback(call, supply->compile, out_executable);
}

static NormStatus adopt(Call *call, const Supply *supply, NormExecutable *executable) {
  NormFunction *function = call->function;
  if (!executable)
    return normStatusCreate(NORM_INTERNAL, "the compile callback gave no executable");
  RETURN_IF_FAILED(executableCheckSameSignature(function->executable, executable));
  RETURN_IF_FAILED(choicesRequireCode(function->device, executable));
  RETURN_IF_FAILED(
      choicesAdd(function, supply->list, executable, call->capturing && supply->tunes));
  call->choice = choicesFind(call, *supply->list);
  if (!call->choice)
    return choicesExplainMiss(function, *supply->list, &call->environment);
  if (function->hooks.compileRange)
    widthsLearn(&function->widths, function->executable->signature, call->choice->variant,
                &call->environment);
  return normStatusOk();
}

// Another thread may have compiled what is needed while this one waited.
static NormStatus compileLocked(Call *call, Supply *supply) {
  call->choice = choicesFind(call, *supply->list);
  if (call->choice)
    return normStatusOk();
  NormExecutable *executable = NULL;
  NormStatus status = obtain(call, supply, &executable);
  if (normStatusIsOk(status))
    status = adopt(call, supply, executable);
  if (call->compiled && normStatusIsOk(status))
    tellCache(call->function, supply, executable);
  normExecutableRelease(executable);
  return status;
}

static NormStatus compile(Call *call, Supply supply) {
  NormFunction *function = call->function;
  uint64_t capture = 0;
  if (call->stream)
    RETURN_IF_FAILED(deviceGetCapture(function->device, call->stream, &capture));
  call->capturing = capture != 0;
  pthread_mutex_lock(&function->compileLock);
  NormStatus status = compileLocked(call, &supply);
  pthread_mutex_unlock(&function->compileLock);
  return status;
}

static NormStatus specialize(Call *call) {
  NormFunction *function = call->function;
  const NormFunctionOptions *options = &function->options;
  if (!options->compile)
    return choicesExplainMiss(function, function->choices, &call->environment);
  return compile(call, (Supply){&function->choices, options->compile, function->hooks.recall,
                                options->cacheKey, options->cacheKeyBytes, options->tunes});
}

// Ranges have a key of their own, or a cache that knows many widths would supply them all.
static NormStatus takeRange(Call *call) {
  NormFunction *function = call->function;
  call->choice = choicesFind(call, function->ranges);
  if (call->choice)
    return normStatusOk();
  const NormFunctionOptions *options = &function->options;
  Digest key = digestSha256(options->cacheKey, options->cache ? options->cacheKeyBytes : 0);
  return compile(call, (Supply){.list = &function->ranges,
                                .compile = function->hooks.compileRange,
                                .key = key.digits,
                                .keyBytes = DIGEST_DIGITS});
}

static int64_t workspaceOf(const Choice *choice, const Environment *environment) {
  int64_t bytes = 0;
  return formulaEvaluate(&choice->variant->workspace, environment->slots, &bytes) ? bytes : 0;
}

// The caller may have sized its workspace for the range that served these arguments until now.
static void keepWithinWorkspace(Call *call) {
  int64_t bytes = workspaceOf(call->choice, &call->environment);
  Choice *range = bytes > 0 ? choicesFind(call, call->function->ranges) : NULL;
  if (range && workspaceOf(range, &call->environment) < bytes)
    call->choice = range;
}

NormStatus functionChoose(Call *call) {
  NormFunction *function = call->function;
  call->compiled = call->cached = call->capturing = false;
  call->choice = choicesFind(call, function->choices);
  if (!call->choice) {
    bool isFixed =
        !function->hooks.compileRange || widthsCountCall(&function->widths, &call->environment);
    RETURN_IF_FAILED(isFixed ? specialize(call) : takeRange(call));
  }
  if (call->choice->followsRange)
    keepWithinWorkspace(call);
  const NormExecutable *source = call->choice->executable;
  if (source != function->executable)
    RETURN_IF_FAILED(executableCheckRequirements(source, &call->environment));
  return choiceLoad(function, call->choice);
}
