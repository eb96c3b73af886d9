// Finding and storing entries.

#include "runtime/cache/cache.h"

#include "lib/support/file.h"
#include "lib/support/growable.h"
#include "runtime/drivers/device.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DEFAULT_MAX_BYTES = 512 << 20, PEEK_BYTES = 4096, CHIP_DIGITS = 24 };

static const char *readVariable(const char *name) {
  const char *value = secure_getenv(name);
  return value && *value ? value : NULL;
}

static NormStatus chooseDirectory(NormCache *cache, const char *given) {
  const char *bases[] = {given && *given ? given : NULL, readVariable("NORM_CACHE_DIR"),
                         readVariable("XDG_CACHE_HOME"), readVariable("HOME")};
  static const char *const suffixes[] = {"", "", "/norm", "/.cache/norm"};
  for (size_t i = 0; i < COUNT_OF(bases); i++) {
    if (!bases[i])
      continue;
    if (i == 1 && !strcmp(bases[i], "off"))
      return normStatusCreate(NORM_UNAVAILABLE, "there is no cache, since NORM_CACHE_DIR is 'off'");
    if (snprintf(cache->directory, sizeof cache->directory, "%s%s", bases[i], suffixes[i]) >=
        CACHE_LONGEST_DIRECTORY)
      return INVALID_ARGUMENT("the cache directory's name is too long");
    (void)snprintf(cache->root, sizeof cache->root, "%s/v1", cache->directory);
    return normStatusOk();
  }
  return normStatusCreate(NORM_UNAVAILABLE, "there is no cache directory; set NORM_CACHE_DIR");
}

static const CacheTable table = {normCacheRetain, normCacheRelease, normCacheFind, normCacheStore};

NormStatus normCacheOpen(const NormCacheOptions *options, NormCache **out_cache) {
  *out_cache = NULL;
  NormCacheOptions ours = {0};
  if (options)
    RETURN_IF_FAILED(GROWABLE_READ(NormCacheOptions, &ours, options));
  if (ours.maxBytes < 0)
    return INVALID_ARGUMENT("the cache's size bound is negative");
  NormCache *cache = calloc(1, sizeof *cache);
  if (!cache)
    return statusOutOfMemory();
  cache->table = &table;
  atomic_init(&cache->references, 1);
  cache->maxBytes = ours.maxBytes ? ours.maxBytes : DEFAULT_MAX_BYTES;
  NormStatus status = chooseDirectory(cache, ours.directory);
  if (normStatusIsOk(status))
    *out_cache = cache;
  else
    free(cache);
  return status;
}

NormCache *normCacheRetain(NormCache *cache) {
  atomic_fetch_add(&cache->references, 1);
  return cache;
}

void normCacheRelease(NormCache *cache) {
  if (cache && atomic_fetch_sub(&cache->references, 1) == 1)
    free(cache);
}

const char *normCacheGetDirectory(const NormCache *cache) {
  return cache->directory;
}

const char *cacheSkipDigest(const char *name) {
  return strspn(name, "0123456789abcdef") == DIGEST_DIGITS ? name + DIGEST_DIGITS : NULL;
}

static Digest chipDigest(const void *key, size_t keyBytes, const char *target, bool simulated) {
  char text[256];
  (void)snprintf(text, sizeof text, "%s %d %s", digestSha256(key, keyBytes).digits, simulated,
                 target);
  return digestSha256(text, strlen(text));
}

// Within a chip, schedules depend on the processor count and the local memory, and a CUDA driver's
// major version decides which code it loads.
static Digest folderOf(const NormDevice *device, const void *key, size_t keyBytes) {
  const NormDeviceInfo *info = &device->info;
  char text[64];
  (void)snprintf(text, sizeof text, "%d %d %d", info->processors, info->maxLocalBytes,
                 info->kind == NORM_DEVICE_KIND_CUDA ? info->driverVersion / 1000 : 0);
  Digest folder = chipDigest(key, keyBytes, info->target, info->kind == NORM_DEVICE_KIND_SIMULATOR);
  memcpy(folder.digits + CHIP_DIGITS, digestSha256(text, strlen(text)).digits,
         DIGEST_DIGITS - CHIP_DIGITS);
  return folder;
}

//===-- Finding --------------------------------------------------------------------------------===

NormExecutable *cacheReadEntry(const char *path) {
  NormBundle *bundle = NULL;
  normStatusDestroy(normBundleReadFile(path, &bundle));
  bool whole = bundle && bundle->count == 1 && bundle->executables[0]->variants.count == 1;
  NormExecutable *executable = whole ? normExecutableRetain(bundle->executables[0]) : NULL;
  normBundleDestroy(bundle);
  return executable;
}

// A folder can hold hundreds of entries, so most are dismissed by their first page.
static bool isRuledOut(const char *path, const NormSignature *signature,
                       const Environment *environment) {
  Text start = {0};
  normStatusDestroy(fileRead(path, PEEK_BYTES, &start));
  bool ruledOut = !start.length || bundleRulesOut(start.data, start.length, signature, environment);
  textDestroy(&start);
  return ruledOut;
}

static bool takesCall(const NormExecutable *executable, const NormSignature *signature,
                      const Environment *environment) {
  if (strcmp(executable->signature->text, signature->text) != 0)
    return false;
  const Variant *variant = &executable->variants.items[0];
  for (size_t i = 0; i < variant->info.guardCount; i++)
    if (!formulaHolds(&variant->guards[i], environment->slots))
      return false;
  return true;
}

NormExecutable *cacheReadIfServes(const char *path, const NormSignature *signature,
                                  const Environment *environment) {
  if (environment && isRuledOut(path, signature, environment))
    return NULL;
  NormExecutable *executable = cacheReadEntry(path);
  if (executable && (!environment || takesCall(executable, signature, environment)))
    return executable;
  normExecutableRelease(executable);
  return NULL;
}

static NormExecutable *tryEntry(const char *path, const NormSignature *signature,
                                const Environment *environment) {
  NormExecutable *executable = cacheReadIfServes(path, signature, signature ? environment : NULL);
  if (executable)
    utimensat(AT_FDCWD, path, NULL, 0);
  return executable;
}

static NormExecutable *searchFolder(const char *folder, const char *suffix,
                                    const NormSignature *signature,
                                    const Environment *environment) {
  DIR *directory = opendir(folder);
  if (!directory)
    return NULL;
  NormExecutable *found = NULL;
  for (const struct dirent *file; !found && (file = readdir(directory));) {
    const char *rest = cacheSkipDigest(file->d_name);
    char path[PATH_MAX];
    if (rest && !strcmp(rest, suffix) &&
        snprintf(path, sizeof path, "%s/%s", folder, file->d_name) < PATH_MAX)
      found = tryEntry(path, signature, environment);
  }
  closedir(directory);
  return found;
}

NormExecutable *normCacheFind(NormCache *cache, const NormDevice *device, const void *key,
                              size_t keyBytes, const NormSignature *signature,
                              const NormArgument *arguments, size_t count) {
  Environment environment;
  if (signature && !statusSucceeds(bindCall(signature, arguments, count, &environment)))
    return NULL;
  char folder[PATH_MAX];
  (void)snprintf(folder, sizeof folder, "%s/%s", cache->root,
                 folderOf(device, key, keyBytes).digits);
  NormExecutable *tuned = searchFolder(folder, CACHE_TUNED, signature, &environment);
  return tuned ? tuned : searchFolder(folder, CACHE_PLAIN, signature, &environment);
}

//===-- Storing --------------------------------------------------------------------------------===

static NormStatus writeEntry(NormCache *cache, const Digest *folder, NormExecutable *entry) {
  const NormVariantInfo *info = &entry->variants.items[0].info;
  Text guard = {0};
  for (size_t i = 0; i < info->guardCount; i++)
    textAppend(&guard, "%s\n", info->guards[i]);
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/%s/%s%s", cache->root, folder->digits,
                 digestSha256(guard.data, guard.length).digits,
                 info->tuned ? CACHE_TUNED : CACHE_PLAIN);
  textDestroy(&guard);
  Text bytes = {0};
  NormStatus status = bundleEncode(&(NormBundle){&entry, 1}, &bytes);
  if (normStatusIsOk(status))
    status = (info->tuned ? fileReplaceDurably : fileReplace)(path, bytes.data, bytes.length);
  if (normStatusIsOk(status))
    status = cacheAccount(cache, (int64_t)bytes.length);
  textDestroy(&bytes);
  return status;
}

NormStatus cacheStoreIn(NormCache *cache, const Digest *folder, const char *name,
                        const NormExecutable *executable) {
  for (size_t i = 0; i < executable->variants.count; i++) {
    NormExecutable *entry = NULL;
    RETURN_IF_FAILED(executableExtract(executable, i, name, &entry));
    NormStatus status = writeEntry(cache, folder, entry);
    normExecutableRelease(entry);
    RETURN_IF_FAILED(status);
  }
  return normStatusOk();
}

NormStatus normCacheStore(NormCache *cache, const NormDevice *device, const void *key,
                          size_t keyBytes, const NormExecutable *executable) {
  Digest folder = folderOf(device, key, keyBytes);
  return cacheStoreIn(cache, &folder, executable->name, executable);
}
