#include "runtime/launch/choices.h"

#include "lib/support/invariant.h"
#include "runtime/executable/rating.h"

#include <stdlib.h>

NormStatus choicesRequireCode(const NormDevice *device, const NormExecutable *executable) {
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

NormStatus choicesAdd(NormFunction *function, Choice *_Atomic *list, NormExecutable *executable,
                      bool awaitsTuning) {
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

Choice *choicesFind(const Call *call, Choice *choice) {
  while (choice && ((choice->onlyForCaptures && !call->capturing) ||
                    findFalseGuard(choice, &call->environment)))
    choice = choice->next;
  return choice;
}

// The last variant is the most general one, or the one that was just compiled.
NormStatus choicesExplainMiss(NormFunction *function, Choice *last,
                              const Environment *environment) {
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

NormStatus choiceLoad(NormFunction *function, Choice *choice) {
  if (choice->loaded)
    return normStatusOk();
  pthread_mutex_lock(&function->loadLock);
  NormStatus status = choice->loaded ? normStatusOk() : loadLocked(function->device, choice);
  pthread_mutex_unlock(&function->loadLock);
  return status;
}

NormStatus normFunctionPreload(NormFunction *function) {
  for (Choice *choice = function->choices; choice; choice = choice->next)
    RETURN_IF_FAILED(choiceLoad(function, choice));
  for (Choice *choice = function->ranges; choice; choice = choice->next)
    RETURN_IF_FAILED(choiceLoad(function, choice));
  return normStatusOk();
}

void choicesDestroy(NormDevice *device, Choice *choice) {
  while (choice) {
    Choice *next = choice->next;
    releaseModules(device, choice);
    normExecutableRelease(choice->executable);
    free(choice);
    choice = next;
  }
}
