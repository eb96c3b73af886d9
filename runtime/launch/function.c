// The life of a function, and of its peers on other devices.
#include "runtime/launch/function.h"

#include "lib/support/growable.h"
#include "norm/Bundle.h"
#include "runtime/launch/choices.h"

#include <stdlib.h>
#include <string.h>

static NormStatus create(NormDevice *device, NormExecutable *executable,
                         const NormFunctionOptions *options, CompilerHooks hooks,
                         NormFunction **out_function) {
  if (!options->compile)
    RETURN_IF_FAILED(choicesRequireCode(device, executable));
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
    cacheTableOf(options->cache)->retain(options->cache);
  if (keyBytes)
    function->options.cacheKey = memcpy(function + 1, options->cacheKey, keyBytes);
  pthread_mutex_init(&function->compileLock, NULL);
  pthread_mutex_init(&function->loadLock, NULL);
  pthread_mutex_init(&function->widths.lock, NULL);
  NormStatus status = choicesAdd(function, &function->choices, executable, false);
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

void normFunctionDestroy(NormFunction *function) {
  if (!function)
    return;
  normFunctionDestroy(function->peer);
  choicesDestroy(function->device, function->choices);
  choicesDestroy(function->device, function->ranges);
  if (function->options.destroyUserData)
    function->options.destroyUserData(function->options.userData);
  if (function->options.cache)
    cacheTableOf(function->options.cache)->release(function->options.cache);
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
