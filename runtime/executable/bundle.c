#include "runtime/executable/bundle.h"

#include "lib/support/file.h"
#include "runtime/executable/rating.h"

#include <stdlib.h>
#include <string.h>

// Bounds what a file that never ends can take.
#define LARGEST_FILE ((size_t)1 << 32)

NormStatus normBundleCreate(NormBundle **out_bundle) {
  *out_bundle = calloc(1, sizeof **out_bundle);
  return *out_bundle ? normStatusOk() : statusOutOfMemory();
}

void normBundleDestroy(NormBundle *bundle) {
  if (!bundle)
    return;
  for (size_t i = 0; i < bundle->count; i++)
    normExecutableRelease(bundle->executables[i]);
  free((void *)bundle->executables);
  free(bundle);
}

NormStatus bundlePush(NormBundle *bundle, NormExecutable *executable) {
  size_t capacity = (size_t)ceilPowerOfTwo((int64_t)bundle->count + 1);
  void *grown = realloc((void *)bundle->executables, capacity * sizeof(NormExecutable *));
  if (!grown) {
    normExecutableRelease(executable);
    return statusOutOfMemory();
  }
  bundle->executables = (NormExecutable **)grown;
  bundle->executables[bundle->count++] = executable;
  return normStatusOk();
}

NormExecutable *normBundleGetExecutable(const NormBundle *bundle, size_t index) {
  return index < bundle->count ? bundle->executables[index] : NULL;
}

//===-- Adding ---------------------------------------------------------------------------------===

// Functions may hold the earlier executable, so it is replaced rather than changed.
static NormStatus merge(const NormExecutable *earlier, const NormExecutable *later,
                        NormExecutable **out_merged) {
  RETURN_IF_FAILED(executableCreateWith(later->name, later->signature, out_merged));
  NormStatus status = earlier ? normExecutableAppend(*out_merged, earlier) : normStatusOk();
  if (normStatusIsOk(status))
    status = normExecutableAppend(*out_merged, later);
  return executableFinish(status, out_merged);
}

static const char *findCommonTarget(const NormExecutable *a, const NormExecutable *b) {
  for (size_t i = 0; i < a->variants.count; i++)
    for (size_t j = 0; j < b->variants.count; j++)
      if (!strcmp(a->variants.items[i].info.target, b->variants.items[j].info.target))
        return a->variants.items[i].info.target;
  return NULL;
}

NormStatus normBundleAdd(NormBundle *bundle, const NormExecutable *executable) {
  NormExecutable **same = NULL;
  for (size_t i = 0; i < bundle->count; i++) {
    const NormExecutable *other = bundle->executables[i];
    if (strcmp(other->name, executable->name) != 0)
      continue;
    const char *target = findCommonTarget(other, executable);
    if (!strcmp(other->signature->text, executable->signature->text))
      same = &bundle->executables[i];
    else if (target)
      return INVALID_ARGUMENT("'%s' has two signatures for %s: %s and %s", other->name, target,
                              other->signature->text, executable->signature->text);
  }
  NormExecutable *merged = NULL;
  RETURN_IF_FAILED(merge(same ? *same : NULL, executable, &merged));
  if (!same)
    return bundlePush(bundle, merged);
  normExecutableRelease(*same);
  *same = merged;
  return normStatusOk();
}

//===-- Reading and writing --------------------------------------------------------------------===

NormStatus normBundleRead(const void *bytes, size_t size, NormBundle **out_bundle) {
  RETURN_IF_FAILED(normBundleCreate(out_bundle));
  NormStatus status = bundleDecode(bytes, size, *out_bundle);
  if (!normStatusIsOk(status)) {
    normBundleDestroy(*out_bundle);
    *out_bundle = NULL;
  }
  return status;
}

NormStatus normBundleReadFile(const char *path, NormBundle **out_bundle) {
  *out_bundle = NULL;
  Text bytes = {0};
  NormStatus status = fileRead(path, LARGEST_FILE, &bytes);
  if (normStatusIsOk(status))
    status = normStatusPrefix(normBundleRead(bytes.data, bytes.length, out_bundle), "%s", path);
  textDestroy(&bytes);
  return status;
}

NormStatus normBundleWrite(const NormBundle *bundle, NormWriteCallback write, void *userData) {
  Text bytes = {0};
  NormStatus status = bundleEncode(bundle, &bytes);
  if (normStatusIsOk(status))
    write(bytes.data, bytes.length, userData);
  textDestroy(&bytes);
  return status;
}

//===-- Finding a function ---------------------------------------------------------------------===

static bool isNamed(const NormBundle *bundle, size_t index, const char *name) {
  return !strcmp(bundle->executables[index]->name, name);
}

static size_t findName(const NormBundle *bundle, const char *name) {
  size_t index = 0;
  while (index < bundle->count && !isNamed(bundle, index, name))
    index++;
  return index;
}

static const char *onlyName(const NormBundle *bundle) {
  for (size_t i = 1; i < bundle->count; i++)
    if (!isNamed(bundle, i, bundle->executables[0]->name))
      return NULL;
  return bundle->count ? bundle->executables[0]->name : NULL;
}

static NormStatus noSuchFunction(const NormBundle *bundle, const char *name) {
  Text names = {0};
  for (size_t i = 0; i < bundle->count; i++)
    if (findName(bundle, bundle->executables[i]->name) == i)
      textAppend(&names, "%s%s", i ? ", " : "", bundle->executables[i]->name);
  const char *list = bundle->count ? textString(&names) : "none";
  NormStatus status =
      name ? INVALID_ARGUMENT("the bundle has no function '%s'; it has %s", name, list)
           : INVALID_ARGUMENT("name one of the bundle's functions; it has %s", list);
  textDestroy(&names);
  return status;
}

static NormStatus noCode(const NormBundle *bundle, const char *name, const NormDevice *device) {
  Text targets = {0};
  for (size_t i = 0; i < bundle->count; i++)
    if (isNamed(bundle, i, name))
      executableListTargets(bundle->executables[i], &targets);
  return deviceHasNoCode(device, name, &targets);
}

NormStatus normBundleFind(const NormBundle *bundle, const char *name, const NormDevice *device,
                          NormExecutable **out_executable) {
  *out_executable = NULL;
  name = name ? name : onlyName(bundle);
  if (!name || findName(bundle, name) == bundle->count)
    return noSuchFunction(bundle, name);
  int best = 0;
  for (size_t i = 0; i < bundle->count; i++) {
    int rating =
        isNamed(bundle, i, name) ? deviceRateExecutable(device, bundle->executables[i]) : 0;
    if (rating > best) {
      best = rating;
      *out_executable = bundle->executables[i];
    }
  }
  return best ? normStatusOk() : noCode(bundle, name, device);
}
