#include "test/runtime/fixtures.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static NormDevice *device;
static int32_t *pair;

static NormCache *openCache(const char *directory, int64_t maxBytes) {
  NormCache *cache = NULL;
  EXPECT_OK(
      normCacheOpen(&(NormCacheOptions){sizeof(NormCacheOptions), directory, maxBytes}, &cache));
  return cache;
}

static NormExecutable *forSize(int64_t count, bool tuned) {
  char guard[32];
  (void)snprintf(guard, sizeof guard, "N == %d", (int)count);
  return executableOf(
      (Recipe){.guard = guard, .tuned = tuned, .schedule = tuned ? "tuned" : "plain"});
}

static NormStatus compileExact(void *userData, const NormCompileRequest *request,
                               NormExecutable **out_executable) {
  (void)userData;
  *out_executable = forSize(request->arguments[0].sizes[0], false);
  return normStatusOk();
}

// Calls a new function once. Returns "compiled", or the schedule of what the cache gave.
static const char *source(NormCache *cache, const char *key, int64_t count) {
  NormFunctionOptions options = {sizeof options, compileExact, .cache = cache, .cacheKey = key,
                                 .cacheKeyBytes = strlen(key)};
  NormExecutable *executable = emptyExecutable("add");
  NormFunction *function = NULL;
  EXPECT_OK(normFunctionCreate(device, executable, &options, &function));
  NormPlan plan = planOf(function, pair, count);
  EXPECT(plan.compiled != plan.cached);
  bool tuned = !strcmp(scheduleOf(plan), "tuned");
  normFunctionDestroy(function);
  normExecutableRelease(executable);
  if (plan.compiled)
    return "compiled";
  return tuned ? "tuned" : "plain";
}

static void storeTuned(NormCache *cache, int64_t count) {
  NormExecutable *executable = forSize(count, true);
  EXPECT_OK(normCacheStore(cache, device, "key", 3, executable));
  normExecutableRelease(executable);
}

typedef struct Listing {
  int count;
  int damaged;
  int64_t bytes;
  char lastPath[PATH_MAX];
} Listing;

static void note(const NormCacheEntry *entry, void *userData) {
  Listing *listing = userData;
  listing->count++;
  listing->damaged += !entry->executable;
  listing->bytes += entry->bytes;
  (void)snprintf(listing->lastPath, sizeof listing->lastPath, "%s", entry->path);
}

static Listing list(NormCache *cache) {
  Listing listing = {0};
  EXPECT_OK(normCacheList(cache, note, &listing));
  return listing;
}

static void choosesItsDirectory(void) {
  const char *cases[][2] = {
      {"HOME", "base/.cache/norm"}, {"XDG_CACHE_HOME", "base/norm"}, {"NORM_CACHE_DIR", "base"}};
  for (int i = 0; i < 3; i++)
    unsetenv(cases[i][0]);
  NormCache *cache = NULL;
  EXPECT_ERROR(normCacheOpen(NULL, &cache), NORM_UNAVAILABLE, "set NORM_CACHE_DIR");
  for (int i = 0; i < 3; i++) {
    setenv(cases[i][0], "base", 1);
    EXPECT_OK(normCacheOpen(NULL, &cache));
    EXPECT_TEXT(normCacheGetDirectory(cache), cases[i][1]);
    normCacheRelease(cache);
  }
  EXPECT(access("base", F_OK) != 0);
}

static void findsByKeyChipAndGuard(void) {
  NormCache *cache = openCache("a folder/find", 0);
  EXPECT_TEXT(source(cache, "key", 5), "compiled");
  EXPECT_TEXT(source(cache, "key", 5), "plain");
  EXPECT_TEXT(source(cache, "key", 6), "compiled");
  EXPECT_TEXT(source(cache, "other", 5), "compiled");
  storeTuned(cache, 5);
  EXPECT_TEXT(source(cache, "key", 5), "tuned");
  NormExecutable *any = normCacheFind(cache, device, "key", 3, NULL, NULL, 0);
  EXPECT_TEXT(normSignatureGetText(normExecutableGetSignature(any)), ADD_SIGNATURE);
  normExecutableRelease(any);
  NormDevice *amd = openStandIn("hip");
  EXPECT(!normCacheFind(cache, amd, "key", 3, NULL, NULL, 0));
  normDeviceRelease(amd);
  EXPECT(list(cache).count == 4);
  EXPECT(close(creat("a folder/find/v1/notes", S_IRUSR)) == 0);
  EXPECT_OK(normCacheClear(cache));
  EXPECT(list(cache).count == 0 && access("a folder/find/v1/notes", F_OK) == 0);
  normCacheRelease(cache);
}

static void mendsDamagedEntries(void) {
  NormCache *cache = openCache("damage", 0);
  EXPECT_TEXT(source(cache, "key", 5), "compiled");
  Listing listing = list(cache);
  int64_t sizes[] = {0, 30, listing.bytes - 1, listing.bytes + 1};
  for (int i = 0; i < 4; i++) {
    EXPECT(truncate(listing.lastPath, sizes[i]) == 0 && list(cache).damaged == 1);
    EXPECT_TEXT(source(cache, "key", 5), "compiled");
    EXPECT_TEXT(source(cache, "key", 5), "plain");
  }
  normCacheRelease(cache);
}

static void runsWhereItCannotWrite(void) {
  EXPECT(close(creat("file", S_IRUSR)) == 0);
  NormCache *cache = openCache("file/cache", 0);
  EXPECT_TEXT(source(cache, "key", 5), "compiled");
  EXPECT_TEXT(source(cache, "key", 5), "compiled");
  normCacheRelease(cache);

  cache = openCache("full", 0);
  struct rlimit usual;
  EXPECT(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
  EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max}) == 0);
  const char *found = source(cache, "key", 5);
  EXPECT(setrlimit(RLIMIT_FSIZE, &usual) == 0);
  EXPECT_TEXT(found, "compiled");
  EXPECT(list(cache).count == 0);
  normCacheRelease(cache);
}

// File times move in ticks of a few milliseconds.
static void evictsWhatIsWorthLeast(void) {
  NormCache *cache = openCache("bound", 2000);
  storeTuned(cache, 1);
  EXPECT_TEXT(source(cache, "key", 2), "compiled");
  for (int count = 3; count < 20; count++) {
    usleep(12000);
    EXPECT_TEXT(source(cache, "key", 2), "plain");
    EXPECT_TEXT(source(cache, "key", count), "compiled");
    EXPECT(list(cache).bytes <= 2000);
  }
  EXPECT_TEXT(source(cache, "key", 1), "tuned");
  EXPECT_TEXT(source(cache, "key", 3), "compiled");
  normCacheRelease(cache);
}

static void movesToAnotherCache(void) {
  static Bytes tuned;
  static Bytes plain;
  NormCache *from = openCache("from", 0);
  NormCache *to = openCache("to", 0);
  storeTuned(from, 5);
  EXPECT_TEXT(source(from, "key", 6), "compiled");
  EXPECT_OK(normCacheExport(from, true, collect, &tuned));
  EXPECT_OK(normCacheImport(to, tuned.data, tuned.size));
  EXPECT(list(to).count == 1);
  EXPECT_TEXT(source(to, "key", 5), "tuned");
  EXPECT_ERROR(normCacheImport(to, tuned.data, tuned.size - 1), NORM_DAMAGED_DATA, "cut short");
  NormBundle *bundle = NULL;
  EXPECT_OK(normBundleReadFile(list(to).lastPath, &bundle));
  EXPECT_OK(normBundleWrite(bundle, collect, &plain));
  EXPECT_ERROR(normCacheImport(to, plain.data, plain.size), NORM_DAMAGED_DATA,
               "not a cache's export");
  normBundleDestroy(bundle);
  normCacheRelease(from);
  normCacheRelease(to);
}

// This must come before the parent opens a device.
static void eightProcessesShareOne(void) {
  NormCache *cache = openCache("shared", 0);
  for (int i = 0; i < 8; i++) {
    if (fork() != 0)
      continue;
    device = openStandIn("cuda");
    pair = allocatePair(device);
    for (int count = 1; count <= 20; count++) {
      source(cache, "key", count);
      EXPECT_TEXT(source(cache, "key", count), "plain");
    }
    _Exit(0);
  }
  for (int i = 0, status = -1; i < 8; i++)
    EXPECT(wait(&status) > 0 && status == 0);
  EXPECT(list(cache).count == 20 && list(cache).damaged == 0);
  normCacheRelease(cache);
}

static int removeOne(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

int main(void) {
  char folder[] = P_tmpdir "/norm-cache-XXXXXX";
  EXPECT(mkdtemp(folder) && chdir(folder) == 0);
  choosesItsDirectory();
  eightProcessesShareOne();
  device = openStandIn("cuda");
  pair = allocatePair(device);
  findsByKeyChipAndGuard();
  mendsDamagedEntries();
  runsWhereItCannotWrite();
  evictsWhatIsWorthLeast();
  movesToAnotherCache();
  normDeviceFree(device, pair);
  normDeviceRelease(device);
  EXPECT(nftw(folder, removeOne, 8, FTW_DEPTH | FTW_PHYS) == 0);
}
