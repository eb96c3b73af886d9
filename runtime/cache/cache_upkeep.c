// What looks at the whole cache: its size bound, listing, clearing, records, export and import.

#include "lib/support/file.h"
#include "runtime/cache/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct CacheFile {
  const char *path;
  int64_t bytes;
  struct timespec used;
  bool tuned; // or a note: both are worth more than a plain entry
  bool isNote;
  bool unfinished; // being written, or left by a writer that was killed
} CacheFile;

typedef struct Survey {
  bool onlyRecords;
  Arena arena;
  ARRAY(CacheFile) files;
  int64_t bytes;
} Survey;

//===-- Surveying ------------------------------------------------------------------------------===

// Files may vanish at any time. A file that the cache did not name is left alone.
static bool surveyFile(Survey *survey, const char *folder, const char *name) {
  const char *suffix = cacheSkipDigest(name);
  size_t length = strlen(CACHE_TUNED);
  bool isNote = suffix && !strncmp(suffix, CACHE_NOTES, length);
  bool tuned = isNote || (suffix && !strncmp(suffix, CACHE_TUNED, length));
  if (!tuned && !(suffix && !strncmp(suffix, CACHE_PLAIN, length)))
    return true;
  if (survey->onlyRecords && strcmp(suffix, CACHE_TUNED) != 0)
    return true;
  const char *path = arenaFormat(&survey->arena, "%s/%s", folder, name);
  void *grown =
      arenaGrow(&survey->arena, survey->files.items, survey->files.count, sizeof(CacheFile));
  if (!path || !grown)
    return false;
  survey->files.items = grown;
  struct stat status;
  if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
    return true;
  survey->files.items[survey->files.count++] =
      (CacheFile){path, status.st_size, status.st_mtim, tuned, isNote, suffix[length] != '\0'};
  survey->bytes += status.st_size;
  return true;
}

static bool surveyFolder(Survey *survey, const char *root, const char *name) {
  const char *rest = cacheSkipDigest(name);
  if (!rest || *rest)
    return true;
  const char *folder = arenaFormat(&survey->arena, "%s/%s", root, name);
  DIR *directory = folder ? opendir(folder) : NULL;
  bool enoughMemory = folder != NULL;
  for (const struct dirent *file; directory && enoughMemory && (file = readdir(directory));)
    enoughMemory = surveyFile(survey, folder, file->d_name);
  if (directory)
    closedir(directory);
  return enoughMemory;
}

static NormStatus surveyCache(const NormCache *cache, int (*compare)(const void *, const void *),
                              Survey *survey) {
  DIR *directory = opendir(cache->root);
  if (!directory)
    return errno == ENOENT ? normStatusOk() : fileError("list", cache->root);
  bool enoughMemory = true;
  for (const struct dirent *folder; enoughMemory && (folder = readdir(directory));)
    enoughMemory = surveyFolder(survey, cache->root, folder->d_name);
  closedir(directory);
  if (survey->files.count)
    qsort(survey->files.items, survey->files.count, sizeof(CacheFile), compare);
  return enoughMemory ? normStatusOk() : statusOutOfMemory();
}

static int comparePaths(const void *a, const void *b) {
  return strcmp(((const CacheFile *)a)->path, ((const CacheFile *)b)->path);
}

// The least valuable first.
static int compareWorth(const void *a, const void *b) {
  const CacheFile *left = a;
  const CacheFile *right = b;
  if (left->tuned != right->tuned)
    return left->tuned - right->tuned;
  if (left->used.tv_sec != right->used.tv_sec)
    return left->used.tv_sec < right->used.tv_sec ? -1 : 1;
  return (int)(left->used.tv_nsec - right->used.tv_nsec);
}

//===-- The size bound -------------------------------------------------------------------------===

// Removes the folder too, if that was its last file.
static NormStatus removeFile(const CacheFile *file) {
  if (unlink(file->path) != 0 && errno != ENOENT)
    return fileError("remove", file->path);
  char folder[PATH_MAX];
  (void)snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(file->path, '/') - file->path),
                 file->path);
  rmdir(folder);
  return normStatusOk();
}

// If more than `limit` bytes are there, removes files until no more than `goal` are.
static NormStatus trim(const NormCache *cache, int64_t limit, int64_t goal, int64_t *out_bytes) {
  Survey survey = {0};
  NormStatus status = surveyCache(cache, compareWorth, &survey);
  size_t count = survey.bytes > limit ? survey.files.count : 0;
  for (size_t i = 0; i < count && survey.bytes > goal && normStatusIsOk(status); i++) {
    status = removeFile(&survey.files.items[i]);
    survey.bytes -= survey.files.items[i].bytes;
  }
  *out_bytes = survey.bytes;
  arenaDestroy(&survey.arena);
  return status;
}

// The running total spares a survey at each store. It errs upwards, and a survey corrects it.
static NormStatus updateTotal(const NormCache *cache, int file, const char *path, int64_t bytes) {
  int64_t total = -1;
  if (pread(file, &total, sizeof total, 0) == sizeof total && total >= 0 &&
      total <= cache->maxBytes - bytes)
    total += bytes;
  else
    RETURN_IF_FAILED(trim(cache, cache->maxBytes, cache->maxBytes / 4 * 3, &total));
  return pwrite(file, &total, sizeof total, 0) == sizeof total ? normStatusOk()
                                                               : fileError("write", path);
}

// Where the file system has no locks, the bound is only less exact. The lock is undone by name,
// since a child that was forked meanwhile would keep it past the close.
NormStatus cacheAccount(NormCache *cache, int64_t bytes) {
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/size", cache->root);
  int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
  if (file < 0)
    return fileError("open", path);
  flock(file, LOCK_EX);
  NormStatus status = updateTotal(cache, file, path, bytes);
  flock(file, LOCK_UN);
  close(file);
  return status;
}

NormStatus normCacheClear(NormCache *cache) {
  int64_t left = 0;
  return trim(cache, -1, -1, &left);
}

//===-- Listing, export and import -------------------------------------------------------------===

NormStatus normCacheList(NormCache *cache,
                         void (*visit)(const NormCacheEntry *entry, void *userData),
                         void *userData) {
  Survey survey = {0};
  NormStatus status = surveyCache(cache, comparePaths, &survey);
  for (size_t i = 0; i < survey.files.count && normStatusIsOk(status); i++) {
    const CacheFile *file = &survey.files.items[i];
    if (file->unfinished || file->isNote)
      continue;
    NormCacheEntry entry = {file->path, file->bytes, cacheReadEntry(file->path)};
    visit(&entry, userData);
    normExecutableRelease(entry.executable);
  }
  arenaDestroy(&survey.arena);
  return status;
}

static bool answers(const NormExecutable *entry, const RecordQuery *query) {
  const NormVariantInfo *info = &entry->variants.items[0].info;
  return !strcmp(entry->name, query->interface->name) &&
         !strcmp(entry->signature->text, query->interface->signature->text) &&
         !strcmp(info->target, query->target) &&
         (info->format == NORM_CODE_SIMULATOR) == query->simulated;
}

NormStatus cacheListRecords(NormCache *cache, const RecordQuery *query, NormBundle *records) {
  const NormSignature *signature = query->interface->signature;
  const NormCompileRequest *call = query->call;
  Environment environment;
  if (call)
    RETURN_IF_FAILED(bindCall(signature, call->arguments, call->argumentCount, &environment));
  Survey survey = {.onlyRecords = true};
  NormStatus status = surveyCache(cache, compareWorth, &survey);
  for (size_t i = survey.files.count; i-- > 0 && normStatusIsOk(status);) {
    NormExecutable *entry =
        cacheReadIfServes(survey.files.items[i].path, signature, call ? &environment : NULL);
    if (entry && answers(entry, query))
      status = bundlePush(records, entry);
    else
      normExecutableRelease(entry);
  }
  arenaDestroy(&survey.arena);
  return status;
}

// An export is a bundle whose functions are called "<folder>/<name>".
typedef struct Export {
  NormBundle *bundle;
  bool onlyTuned;
  NormStatus status;
} Export;

static NormStatus addToExport(NormBundle *bundle, const NormCacheEntry *entry) {
  Text name = {0};
  const char *folder = strrchr(entry->path, '/') - DIGEST_DIGITS;
  textAppend(&name, "%.*s/%s", DIGEST_DIGITS, folder, entry->executable->name);
  NormExecutable *renamed = NULL;
  NormStatus status = name.failed ? statusOutOfMemory()
                                  : executableExtract(entry->executable, 0, name.data, &renamed);
  textDestroy(&name);
  return renamed ? bundlePush(bundle, renamed) : status;
}

static void exportEntry(const NormCacheEntry *entry, void *userData) {
  Export *export = userData;
  if (entry->executable && normStatusIsOk(export->status) &&
      (!export->onlyTuned || entry->executable->variants.items[0].info.tuned))
    export->status = addToExport(export->bundle, entry);
}

NormStatus normCacheExport(NormCache *cache, bool onlyTuned, NormWriteCallback write,
                           void *userData) {
  Export export = {.onlyTuned = onlyTuned};
  RETURN_IF_FAILED(normBundleCreate(&export.bundle));
  NormStatus status = normCacheList(cache, exportEntry, &export);
  if (normStatusIsOk(status))
    status = normStatusIsOk(export.status) ? normBundleWrite(export.bundle, write, userData)
                                           : export.status;
  normBundleDestroy(export.bundle);
  return status;
}

static NormStatus importAll(NormCache *cache, const NormBundle *bundle) {
  for (size_t i = 0; i < bundle->count; i++) {
    const char *rest = cacheSkipDigest(bundle->executables[i]->name);
    if (!rest || *rest != '/')
      return normStatusCreate(NORM_DAMAGED_DATA, "this is a bundle, not a cache's export");
  }
  for (size_t i = 0; i < bundle->count; i++) {
    const NormExecutable *executable = bundle->executables[i];
    Digest folder = {""};
    memcpy(folder.digits, executable->name, DIGEST_DIGITS);
    RETURN_IF_FAILED(
        cacheStoreIn(cache, &folder, executable->name + DIGEST_DIGITS + 1, executable));
  }
  return normStatusOk();
}

NormStatus normCacheImport(NormCache *cache, const void *bytes, size_t size) {
  NormBundle *bundle = NULL;
  RETURN_IF_FAILED(normBundleRead(bytes, size, &bundle));
  NormStatus status = importAll(cache, bundle);
  normBundleDestroy(bundle);
  return status;
}
