// A function's variants: which of them suit the device, which one a call takes, and adding more.

#include "runtime/src/function.h"

#include "norm/Cache.h"
#include "runtime/src/growable.h"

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
  Choice *choice = calloc(1, sizeof *choice + count * (sizeof(void *) + sizeof(NormResources)));
  if (!choice)
    return NULL;
  choice->executable = normExecutableRetain(executable);
  choice->variant = variant;
  choice->kernels = (void **)(choice + 1);
  choice->resources = (NormResources *)(choice->kernels + count);
  return choice;
}

// Takes the variants of the one target that suits the device best.
static NormStatus addChoices(NormFunction *function, NormExecutable *executable, bool capturing) {
  int best = deviceRateExecutable(function->device, executable);
  Choice *_Atomic *end = &function->choices;
  while (*end)
    end = &(*end)->next;
  for (size_t i = 0; best && i < executable->variants.count; i++) {
    const Variant *variant = &executable->variants.items[i];
    if (deviceRateVariant(function->device, &variant->info) != best)
      continue;
    Choice *choice = createChoice(executable, variant);
    if (!choice)
      return statusOutOfMemory();
    choice->onlyForCaptures = capturing && function->options.tunes && !variant->info.tuned;
    *end = choice;
    end = &choice->next;
  }
  return normStatusOk();
}

// NULL if every guard holds.
static const Formula *findFalseGuard(Choice *choice, const Frame *frame) {
  const Formula *guards = choice->variant->guards;
  size_t count = choice->variant->info.guardCount;
  size_t suspect = atomic_load_explicit(&choice->lastFalseGuard, memory_order_relaxed);
  if (count && !formulaHolds(&guards[suspect], frame->slots))
    return &guards[suspect];
  for (size_t i = 0; i < count; i++) {
    if (i != suspect && !formulaHolds(&guards[i], frame->slots)) {
      atomic_store_explicit(&choice->lastFalseGuard, i, memory_order_relaxed);
      return &guards[i];
    }
  }
  return NULL;
}

static Choice *findChoice(const Call *call) {
  Choice *choice = call->function->choices;
  while (choice &&
         ((choice->onlyForCaptures && !call->capturing) || findFalseGuard(choice, &call->frame)))
    choice = choice->next;
  return choice;
}

// The last variant is the most general one, or the one that was just compiled.
static NormStatus noChoice(NormFunction *function, const Frame *frame) {
  Choice *last = function->choices;
  while (last->next)
    last = last->next;
  Text text = {0};
  signatureExplain(function->executable->signature, findFalseGuard(last, frame), frame, &text);
  NormStatus status = INVALID_ARGUMENT("no variant takes these arguments; the last one needs %s",
                                       textString(&text));
  textDestroy(&text);
  return status;
}

//===-- Loading --------------------------------------------------------------------------------===

static NormStatus findKernels(NormDevice *device, Choice *choice) {
  for (size_t i = 0; i < choice->variant->kernels.count; i++) {
    const NormKernelInfo *kernel = &choice->variant->kernels.items[i];
    choice->resources[i] = kernel->resources;
    RETURN_IF_FAILED(device->table.getKernel(device->self, choice->module, kernel,
                                             &choice->kernels[i], &choice->resources[i]));
  }
  return normStatusOk();
}

static NormStatus loadLocked(NormDevice *device, Choice *choice) {
  if (choice->variant->kernels.count) {
    RETURN_IF_FAILED(
        device->table.loadModule(device->self, &choice->variant->info, &choice->module));
    NormStatus status = findKernels(device, choice);
    if (!normStatusIsOk(status)) {
      device->table.unloadModule(device->self, choice->module);
      return status;
    }
  }
  choice->loaded = true;
  return normStatusOk();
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
  return normStatusOk();
}

//===-- Compiling ------------------------------------------------------------------------------===

static NormStatus askCallback(const Call *call, NormExecutable **out_executable) {
  NormFunction *function = call->function;
  NormArgument *arguments = calloc(call->count + 1, sizeof *arguments);
  if (!arguments)
    return statusOutOfMemory();
  const Parameter *parameters = function->executable->signature->parameters;
  for (size_t i = 0; i < call->count; i++)
    arguments[i] = bindNormalize(&parameters[i], &call->arguments[i], &call->frame);
  NormCompileRequest request = {function->device, arguments, call->count, call->stream,
                                call->capturing};
  NormStatus status =
      function->options.compile(function->options.userData, &request, out_executable);
  free(arguments);
  return status;
}

static NormExecutable *askCache(const Call *call) {
  const NormFunction *function = call->function;
  const NormFunctionOptions *options = &function->options;
  if (!options->cache)
    return NULL;
  NormExecutable *found =
      normCacheFind(options->cache, function->device, options->cacheKey, options->cacheKeyBytes,
                    function->executable->signature, call->arguments, call->count);
  if (!found || !options->tunes || call->capturing || found->variants.items[0].info.tuned)
    return found;
  normExecutableRelease(found);
  return NULL;
}

// A cache that is full or read-only must not fail the call.
static void tellCache(const NormFunction *function, const NormExecutable *executable) {
  const NormFunctionOptions *options = &function->options;
  if (options->cache)
    normStatusDestroy(normCacheStore(options->cache, function->device, options->cacheKey,
                                     options->cacheKeyBytes, executable));
}

static NormStatus adopt(Call *call, NormExecutable *executable) {
  NormFunction *function = call->function;
  if (!executable)
    return normStatusCreate(NORM_INTERNAL, "the compile callback gave no executable");
  RETURN_IF_FAILED(executableCheckSameSignature(function->executable, executable));
  RETURN_IF_FAILED(requireCode(function->device, executable));
  RETURN_IF_FAILED(addChoices(function, executable, call->capturing));
  call->choice = findChoice(call);
  return call->choice ? normStatusOk() : noChoice(function, &call->frame);
}

// Another thread may have compiled what is needed while this one waited.
static NormStatus compileLocked(Call *call) {
  call->choice = findChoice(call);
  if (call->choice)
    return normStatusOk();
  NormExecutable *executable = askCache(call);
  call->cached = executable != NULL;
  call->compiled = !call->cached;
  if (call->compiled)
    RETURN_IF_FAILED(askCallback(call, &executable));
  NormStatus status = adopt(call, executable);
  if (call->compiled && normStatusIsOk(status))
    tellCache(call->function, executable);
  normExecutableRelease(executable);
  return status;
}

static NormStatus compile(Call *call) {
  NormFunction *function = call->function;
  if (!function->options.compile)
    return noChoice(function, &call->frame);
  uint64_t capture = 0;
  if (call->stream)
    RETURN_IF_FAILED(deviceGetCapture(function->device, call->stream, &capture));
  call->capturing = capture != 0;
  pthread_mutex_lock(&function->compileLock);
  NormStatus status = compileLocked(call);
  pthread_mutex_unlock(&function->compileLock);
  return status;
}

NormStatus functionChoose(Call *call) {
  call->compiled = call->cached = call->capturing = false;
  call->choice = findChoice(call);
  if (!call->choice)
    RETURN_IF_FAILED(compile(call));
  const NormExecutable *source = call->choice->executable;
  if (source != call->function->executable)
    RETURN_IF_FAILED(executableCheckRequirements(source, &call->frame));
  return load(call->function, call->choice);
}

//===-- The object -----------------------------------------------------------------------------===

static NormStatus create(NormDevice *device, NormExecutable *executable,
                         const NormFunctionOptions *options, NormFunction **out_function) {
  if (!options->compile)
    RETURN_IF_FAILED(requireCode(device, executable));
  size_t keyBytes = options->cache ? options->cacheKeyBytes : 0;
  NormFunction *function = calloc(1, sizeof *function + keyBytes);
  if (!function)
    return statusOutOfMemory();
  function->device = normDeviceRetain(device);
  function->executable = normExecutableRetain(executable);
  function->options = *options;
  function->options.destroyUserData = NULL;
  if (options->cache)
    normCacheRetain(options->cache);
  if (keyBytes)
    function->options.cacheKey = memcpy(function + 1, options->cacheKey, keyBytes);
  pthread_mutex_init(&function->compileLock, NULL);
  pthread_mutex_init(&function->loadLock, NULL);
  NormStatus status = addChoices(function, executable, false);
  if (normStatusIsOk(status))
    *out_function = function;
  else
    normFunctionDestroy(function);
  return status;
}

NormStatus normFunctionCreate(NormDevice *device, NormExecutable *executable,
                              const NormFunctionOptions *options, NormFunction **out_function) {
  *out_function = NULL;
  NormFunctionOptions ours = {0};
  if (options)
    RETURN_IF_FAILED(GROWABLE_READ(NormFunctionOptions, &ours, options));
  NormStatus status = create(device, executable, &ours, out_function);
  if (*out_function)
    (*out_function)->options.destroyUserData = ours.destroyUserData;
  else if (ours.destroyUserData)
    ours.destroyUserData(ours.userData);
  return status;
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
  NormStatus status = create(device, function->executable, &function->options, out_peer);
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
  if (choice->loaded && choice->variant->kernels.count) {
    if (choice->captured)
      deviceKeepModule(device, choice->module);
    else
      device->table.unloadModule(device->self, choice->module);
  }
  normExecutableRelease(choice->executable);
  free(choice);
}

void normFunctionDestroy(NormFunction *function) {
  if (!function)
    return;
  normFunctionDestroy(function->peer);
  for (Choice *choice = function->choices; choice;) {
    Choice *next = choice->next;
    destroyChoice(function->device, choice);
    choice = next;
  }
  if (function->options.destroyUserData)
    function->options.destroyUserData(function->options.userData);
  normCacheRelease(function->options.cache);
  normExecutableRelease(function->executable);
  normDeviceRelease(function->device);
  pthread_mutex_destroy(&function->compileLock);
  pthread_mutex_destroy(&function->loadLock);
  free(function);
}

const NormSignature *normFunctionGetSignature(const NormFunction *function) {
  return function->executable->signature;
}

NormDevice *normFunctionGetDevice(const NormFunction *function) {
  return function->device;
}
