// A function's variants: which of them suit the device, which one a call takes, and adding more.

#include "runtime/launch/function.h"

#include "lib/support/digest.h"
#include "lib/support/growable.h"
#include "lib/support/invariant.h"
#include "norm/Bundle.h"
#include "runtime/executable/rating.h"

#include <stdlib.h>
#include <string.h>

//===-- The list of choices --------------------------------------------------------------------===

static NormStatus requireCode(const NormDevice *device, const NormExecutable *executable) {
  if (deviceRateExecutable(device, executable))
    return normStatusOk();
  Text targets = {0};
  executableListTargets(executable, &targets);
  return deviceHasNoCode(device, executable->name, &targets);
}

static Choice *createChoice(NormExecutable *executable, const Variant *variant) {
  size_t count = variant->kernels.count;
  Choice *choice =
      calloc(1, sizeof *choice + (2 * count + 1) * sizeof(void *) + count * sizeof(NormResources));
  if (!choice)
    return NULL;
  choice->executable = normExecutableRetain(executable);
  choice->variant = variant;
  choice->modules = (void **)(choice + 1);
  choice->kernels = choice->modules + count + 1;
  choice->resources = (NormResources *)(choice->kernels + count);
  return choice;
}

// Takes the variants of the one target that suits the device best.
static NormStatus addChoices(NormFunction *function, Choice *_Atomic *list,
                             NormExecutable *executable, bool awaitsTuning) {
  int best = deviceRateExecutable(function->device, executable);
  Choice *_Atomic *end = list;
  while (*end)
    end = &(*end)->next;
  for (size_t i = 0; best && i < executable->variants.count; i++) {
    const Variant *variant = &executable->variants.items[i];
    if (deviceRateVariant(function->device, &variant->info) != best)
      continue;
    Choice *choice = createChoice(executable, variant);
    if (!choice)
      return statusOutOfMemory();
    choice->onlyForCaptures = awaitsTuning && !variant->info.tuned;
    choice->followsRange = function->ranges && list != &function->ranges;
    *end = choice;
    end = &choice->next;
  }
  return normStatusOk();
}

// NULL if every guard holds.
static const Formula *findFalseGuard(Choice *choice, const Environment *environment) {
  const Formula *guards = choice->variant->guards;
  size_t count = choice->variant->info.guardCount;
  size_t suspect = atomic_load_explicit(&choice->lastFalseGuard, memory_order_relaxed);
  if (count && !formulaHolds(&guards[suspect], environment->slots))
    return &guards[suspect];
  for (size_t i = 0; i < count; i++) {
    if (i != suspect && !formulaHolds(&guards[i], environment->slots)) {
      atomic_store_explicit(&choice->lastFalseGuard, i, memory_order_relaxed);
      return &guards[i];
    }
  }
  return NULL;
}

static Choice *findChoice(const Call *call, Choice *choice) {
  while (choice && ((choice->onlyForCaptures && !call->capturing) ||
                    findFalseGuard(choice, &call->environment)))
    choice = choice->next;
  return choice;
}

// The last variant is the most general one, or the one that was just compiled.
static NormStatus noChoice(NormFunction *function, Choice *last, const Environment *environment) {
  INVARIANT(last);
  while (last->next)
    last = last->next;
  Text text = {0};
  signatureExplain(function->executable->signature, findFalseGuard(last, environment), environment,
                   &text);
  NormStatus status = INVALID_ARGUMENT("no variant takes these arguments; the last one needs %s",
                                       textString(&text));
  textDestroy(&text);
  return status;
}

//===-- Loading --------------------------------------------------------------------------------===

static NormStatus loadModule(NormDevice *device, Choice *choice, const void *code, size_t bytes) {
  NormVariantInfo info = choice->variant->info;
  info.code = code;
  info.codeBytes = bytes;
  RETURN_IF_FAILED(
      device->table.loadModule(device->self, &info, &choice->modules[choice->moduleCount]));
  choice->moduleCount++;
  return normStatusOk();
}

static NormStatus loadKernels(NormDevice *device, Choice *choice) {
  const Variant *variant = choice->variant;
  if (variant->kernels.count)
    RETURN_IF_FAILED(loadModule(device, choice, variant->info.code, variant->info.codeBytes));
  for (size_t i = 0; i < variant->kernels.count; i++) {
    const NormKernelInfo *kernel = &variant->kernels.items[i];
    if (kernel->code)
      RETURN_IF_FAILED(loadModule(device, choice, kernel->code, kernel->codeBytes));
    void *module = choice->modules[kernel->code ? choice->moduleCount - 1 : 0];
    choice->resources[i] = kernel->resources;
    RETURN_IF_FAILED(device->table.getKernel(device->self, module, kernel, &choice->kernels[i],
                                             &choice->resources[i]));
  }
  return normStatusOk();
}

static void releaseModules(NormDevice *device, Choice *choice) {
  while (choice->moduleCount) {
    void *module = choice->modules[--choice->moduleCount];
    if (choice->captured)
      deviceKeepModule(device, module);
    else
      device->table.unloadModule(device->self, module);
  }
}

static NormStatus loadLocked(NormDevice *device, Choice *choice) {
  NormStatus status = loadKernels(device, choice);
  if (normStatusIsOk(status))
    choice->loaded = true;
  else
    releaseModules(device, choice);
  return status;
}

static NormStatus load(NormFunction *function, Choice *choice) {
  if (choice->loaded)
    return normStatusOk();
  pthread_mutex_lock(&function->loadLock);
  NormStatus status = choice->loaded ? normStatusOk() : loadLocked(function->device, choice);
  pthread_mutex_unlock(&function->loadLock);
  return status;
}

NormStatus normFunctionPreload(NormFunction *function) {
  for (Choice *choice = function->choices; choice; choice = choice->next)
    RETURN_IF_FAILED(load(function, choice));
  for (Choice *choice = function->ranges; choice; choice = choice->next)
    RETURN_IF_FAILED(load(function, choice));
  return normStatusOk();
}

//===-- Compiling ------------------------------------------------------------------------------===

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

static const CacheTable *tableOf(const NormCache *cache) {
  return *(const CacheTable *const *)cache;
}

static NormExecutable *askCache(const Call *call, const Supply *supply) {
  const NormFunction *function = call->function;
  NormCache *cache = function->options.cache;
  if (!cache)
    return NULL;
  return tableOf(cache)->find(cache, function->device, supply->key, supply->keyBytes,
                              function->executable->signature, call->arguments, call->count);
}

// A cache that is full or read-only must not fail the call.
static void tellCache(const NormFunction *function, const Supply *supply,
                      const NormExecutable *executable) {
  NormCache *cache = function->options.cache;
  if (cache)
    normStatusDestroy(
        tableOf(cache)->store(cache, function->device, supply->key, supply->keyBytes, executable));
}

// A record that must wait makes this a call that awaits tuning.
static NormStatus askForRecord(const Call *call, Supply *supply, NormExecutable **out_executable) {
  NormStatus status =
      supply->recall ? askCallback(call, supply->recall, out_executable) : normStatusOk();
  if (normStatusGetCode(status) != NORM_UNAVAILABLE)
    return status;
  normStatusDestroy(status);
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
  RETURN_IF_FAILED(requireCode(function->device, executable));
  RETURN_IF_FAILED(
      addChoices(function, supply->list, executable, call->capturing && supply->tunes));
  call->choice = findChoice(call, *supply->list);
  if (!call->choice)
    return noChoice(function, *supply->list, &call->environment);
  if (function->hooks.compileRange)
    widthsLearn(&function->widths, function->executable->signature, call->choice->variant,
                &call->environment);
  return normStatusOk();
}

// Another thread may have compiled what is needed while this one waited.
static NormStatus compileLocked(Call *call, Supply *supply) {
  call->choice = findChoice(call, *supply->list);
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
    return noChoice(function, function->choices, &call->environment);
  return compile(call, (Supply){&function->choices, options->compile, function->hooks.recall,
                                options->cacheKey, options->cacheKeyBytes, options->tunes});
}

// Ranges have a key of their own, or a cache that knows many widths would supply them all.
static NormStatus takeRange(Call *call) {
  NormFunction *function = call->function;
  call->choice = findChoice(call, function->ranges);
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
  Choice *range = bytes > 0 ? findChoice(call, call->function->ranges) : NULL;
  if (range && workspaceOf(range, &call->environment) < bytes)
    call->choice = range;
}

NormStatus functionChoose(Call *call) {
  NormFunction *function = call->function;
  call->compiled = call->cached = call->capturing = false;
  call->choice = findChoice(call, function->choices);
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
  return load(function, call->choice);
}

//===-- The object -----------------------------------------------------------------------------===

static NormStatus create(NormDevice *device, NormExecutable *executable,
                         const NormFunctionOptions *options, CompilerHooks hooks,
                         NormFunction **out_function) {
  if (!options->compile)
    RETURN_IF_FAILED(requireCode(device, executable));
  size_t keyBytes = options->cache ? options->cacheKeyBytes : 0;
  NormFunction *function = calloc(1, sizeof *function + keyBytes);
  if (!function)
    return statusOutOfMemory();
  function->device = normDeviceRetain(device);
  function->executable = normExecutableRetain(executable);
  function->options = *options;
  function->hooks = hooks;
  function->options.destroyUserData = NULL;
  if (options->cache)
    tableOf(options->cache)->retain(options->cache);
  if (keyBytes)
    function->options.cacheKey = memcpy(function + 1, options->cacheKey, keyBytes);
  pthread_mutex_init(&function->compileLock, NULL);
  pthread_mutex_init(&function->loadLock, NULL);
  pthread_mutex_init(&function->widths.lock, NULL);
  NormStatus status = addChoices(function, &function->choices, executable, false);
  if (normStatusIsOk(status))
    *out_function = function;
  else
    normFunctionDestroy(function);
  return status;
}

NormStatus functionCreateWithHooks(NormDevice *device, NormExecutable *executable,
                                   const NormFunctionOptions *options, CompilerHooks hooks,
                                   NormFunction **out_function) {
  *out_function = NULL;
  NormFunctionOptions ours = {0};
  if (options)
    RETURN_IF_FAILED(GROWABLE_READ(NormFunctionOptions, &ours, options));
  NormStatus status = create(device, executable, &ours, hooks, out_function);
  if (*out_function)
    (*out_function)->options.destroyUserData = ours.destroyUserData;
  else if (ours.destroyUserData)
    ours.destroyUserData(ours.userData);
  return status;
}

NormStatus normFunctionCreate(NormDevice *device, NormExecutable *executable,
                              const NormFunctionOptions *options, NormFunction **out_function) {
  return functionCreateWithHooks(device, executable, options, (CompilerHooks){0}, out_function);
}

NormStatus normFunctionCreateFromBundle(NormDevice *device, const NormBundle *bundle,
                                        const char *name, NormFunction **out_function) {
  *out_function = NULL;
  NormExecutable *executable = NULL;
  RETURN_IF_FAILED(normBundleFind(bundle, name, device, &executable));
  return normFunctionCreate(device, executable, NULL, out_function);
}

static NormFunction *findPeer(NormFunction *function, int ordinal) {
  while (function && function->device->info.ordinal != ordinal)
    function = function->peer;
  return function;
}

static NormStatus addPeerLocked(NormFunction *function, int ordinal, NormFunction **out_peer) {
  *out_peer = findPeer(function, ordinal);
  if (*out_peer)
    return normStatusOk();
  NormDevice *device = NULL;
  RETURN_IF_FAILED(deviceGetPeer(function->device, ordinal, &device));
  NormStatus status =
      create(device, function->executable, &function->options, function->hooks, out_peer);
  if (*out_peer) {
    (*out_peer)->peer = function->peer;
    function->peer = *out_peer;
  }
  return status;
}

NormStatus functionGetPeer(NormFunction *function, int ordinal, NormFunction **out_peer) {
  *out_peer = findPeer(function, ordinal);
  if (*out_peer)
    return normStatusOk();
  pthread_mutex_lock(&function->loadLock);
  NormStatus status = addPeerLocked(function, ordinal, out_peer);
  pthread_mutex_unlock(&function->loadLock);
  return status;
}

static void destroyChoice(NormDevice *device, Choice *choice) {
  releaseModules(device, choice);
  normExecutableRelease(choice->executable);
  free(choice);
}

static void destroyChoices(NormDevice *device, Choice *choice) {
  while (choice) {
    Choice *next = choice->next;
    destroyChoice(device, choice);
    choice = next;
  }
}

void normFunctionDestroy(NormFunction *function) {
  if (!function)
    return;
  normFunctionDestroy(function->peer);
  destroyChoices(function->device, function->choices);
  destroyChoices(function->device, function->ranges);
  if (function->options.destroyUserData)
    function->options.destroyUserData(function->options.userData);
  if (function->options.cache)
    tableOf(function->options.cache)->release(function->options.cache);
  normExecutableRelease(function->executable);
  normDeviceRelease(function->device);
  pthread_mutex_destroy(&function->compileLock);
  pthread_mutex_destroy(&function->loadLock);
  pthread_mutex_destroy(&function->widths.lock);
  free(function);
}

const NormSignature *normFunctionGetSignature(const NormFunction *function) {
  return function->executable->signature;
}

NormDevice *normFunctionGetDevice(const NormFunction *function) {
  return function->device;
}
